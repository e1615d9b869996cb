/* The source lines that a frame can stand for, given a store. */
#pragma once

#include "symbols/traces/store.h"

enum {
    CP_PLACES_MAX = 8
};

/* The line is certain if there is exactly one, and `has_others` is false. */
struct cp_places {
    struct cp_source_line lines[CP_PLACES_MAX]; /* distinct; they last as long as the store */
    size_t count;
    bool has_others;       /* it may also stand for code whose line is not in the list */
    bool in_state_machine; /* the lines are those of the named method's MoveNext */
    bool lacks_offsets;    /* it may start a trace in which Mono gives 0 for every offset */
};

/* Says in `notes`, once for each module, why a frame has no line. */
struct cp_places cp_locate_frame(struct cp_store *store, const struct cp_frame_text *frame,
                                 struct cp_notes *notes);
