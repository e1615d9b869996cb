/* The text that replaces a frame's location. Logs repeat their frames, so answers are remembered,
 * in bounded memory. */
#pragma once

#include <time.h>

#include "symbols/traces/store.h"

struct cp_resolver {
    struct cp_store store;
    struct cp_notes notes;
    uint64_t frame_count, resolved_count, uncertain_count;
    bool out_of_memory;

    /* Private. */
    uint64_t last_line_number;
    bool after_async_start, in_trace_without_offsets;
    time_t files_checked;
    struct cp_map answers;
    struct cp_arena answer_arena;
    size_t answer_bytes;
};

/* `folder` is borrowed. The resolver must not move. */
void cp_resolver_init(struct cp_resolver *resolver, const char *folder);
void cp_resolver_deinit(struct cp_resolver *resolver);

/* Forgets what it has read from the store, if that has changed. */
void cp_resolver_refresh(struct cp_resolver *resolver);

/* Takes frames in the order of the log. The text is printable UTF-8, and lasts until the next call.
 * It is empty for a frame that has no line. */
struct cp_name_part cp_resolve_frame(struct cp_resolver *resolver,
                                     const struct cp_frame_text *frame, uint64_t line_number);
