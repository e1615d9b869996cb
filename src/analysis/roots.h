/* Turns a back end's roots into the records that users see. */
#pragma once

#include "runtime/heap.h"
#include "runtime/roots.h"

enum {
    CP_ROOT_WINDOW_SIZE = 2048
};

/* Set `heap`, and zero the rest. It holds nothing that has to be freed. */
struct cp_root_describer {
    struct cp_heap *heap;

    /* Private: what the last root had, and the next is likely to share. */
    const struct cp_os_thread *thread;
    const char *thread_name;
    const struct clrpeek_frame *frame;
    uint64_t method;
    struct cp_range window;
    uint8_t bytes[CP_ROOT_WINDOW_SIZE];
};

/* Says what holds a root: all but its objects and their types. Call it during the visit. */
void cp_root_describe_holder(struct cp_root_describer *describer, const struct cp_root *root,
                             struct clrpeek_root *record);

/* Notes a gap if the answer rests on a root that may not keep its object alive. */
void cp_root_note_doubt(struct cp_runtime *runtime, const struct clrpeek_root *root);

CP_CHECKED cp_status cp_roots_find(struct cp_runtime *runtime, const struct clrpeek_roots **roots,
                                   struct clrpeek_error *error);
