/* The frames of Mono's interpreter. In 6.8 they lie on the native stack, and each has a native
 * frame of its own. In 6.12 they lie in fragments on the heap, and share native frames. */
#pragma once

#include "mono/thread_record.h"

struct cp_mono_interpreted {
    uint64_t address, parent;
    uint64_t native_stack; /* an address in the native frame that made it */
    uint64_t method;       /* 0 if the frame stands for no method yet */
    uint64_t domain;
    uint64_t code, ip; /* of the interpreter's own instructions */
    uint64_t jit_info;
    bool is_running; /* then the true ip is in a register, which is not known */
};

/* The length of an interpreted method's code, in 16-bit units. */
static inline uint64_t mono_interpreted_units(struct cp_layout_reader *reader, uint64_t jit_info)
{
    return layout_read(reader, jit_info, MONO_JitInfo_CodeSize) /
           reader->layout->value[MONO_InterpUnitSize];
}

/* Failure latches in the reader. */
struct cp_mono_interpreted cp_mono_interpreted_read(struct cp_layout_reader *reader,
                                                    uint64_t frame);

/* Has the snapshot remember frames that lie on the heap, while the target is stopped. */
CP_CHECKED cp_status cp_mono_interpreter_capture(struct cp_mono *mono,
                                                 struct cp_mono_thread *thread);

/* How far a walk has come. Zeroed at its start. */
struct cp_mono_interpreter_search {
    size_t passed;
};

/* The innermost frame that the native frame over `part` of the stack is running, or 0. The
 * interpreter leaves no LMF record while it runs. Ask for native frames innermost first. */
uint64_t cp_mono_interpreter_find(struct cp_layout_reader *reader,
                                  const struct cp_mono_thread *thread,
                                  struct cp_mono_interpreter_search *search, struct cp_range part);
