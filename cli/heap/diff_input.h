/* One side of `diff`: a process, a core or a saved answer. */
#pragma once

#include "common/inspection.h"

struct diff_side {
    const char *name; /* as it was given */
    const struct clrpeek_summary *summary;
    json_t *target; /* as in any answer; NULL if a saved one has none */
    bool is_saved;
    bool is_live;
    struct clrpeek_snapshot_info outcome; /* only its numbers outlast the target */
    /* Why its live objects could not be counted; the status is 0 if nothing went wrong. */
    struct clrpeek_error live_failure;
};

/* Gives EXIT_COMPLETE, or prints why not. Free the side either way. Without `wants_live` the
 * objects of a target are only counted, which is cheaper. */
enum exit_code diff_side_read(struct diff_side *side, const struct arguments *arguments,
                              const char *name, bool wants_live);

void diff_side_free(struct diff_side *side);
