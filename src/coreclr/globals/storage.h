/* Where the static fields of a type are kept. */
#pragma once

#include "coreclr/threads.h"
#include "coreclr/types.h"

/* A field's offset is from one of these, each of which is 0 until the runtime allocates it. */
struct cp_clr_storage {
    uint64_t references; /* a struct is boxed, and so is among them */
    uint64_t numbers;
    uint64_t holder; /* the array that has the references, if it is this type's or thread's own */
};

/* Gives the thread statics of `thread`, or if that is NULL the plain ones. The type must have some
 * of that kind. A failure latches in `reader`. */
struct cp_clr_storage cp_clr_storage_of(struct cp_clr *clr, struct cp_layout_reader *reader,
                                        const struct cp_clr_type *type,
                                        const struct cp_clr_thread *thread);

/* The slot through which the collector reaches a thread's statics, or 0 if handles do that. */
uint64_t cp_clr_thread_storage_slot(struct cp_layout_reader *reader,
                                    const struct cp_clr_thread *thread);

/* How far the static constructor of a type has come. The type must have statics. */
enum clrpeek_static_state cp_clr_class_state(struct cp_layout_reader *reader,
                                             const struct cp_clr_type *type);
