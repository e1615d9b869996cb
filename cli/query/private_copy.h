/* A core of a live target that only we can reach, so that its addresses stay valid and it runs on.
 *
 * The core is written as `dump` writes one, and loses its name at once. It must lie on a disk:
 * in a tmpfs it would be memory that cannot be reclaimed, and our cgroup may be the target's. */
#pragma once

#include "common/inspection.h"

/* Start with it zeroed. */
struct private_copy {
    bool is_urgent; /* set this not to wait for a collection to end */
    struct clrpeek_target *live;
    struct clrpeek_snapshot_info stop;
    struct original original;
};

/* Turns the inspection of a live target into one of its copy, which has no snapshot yet. It obeys
 * MAX_PAUSE_OPTION. After a failure, call inspection_fail(). */
bool private_copy_make(struct private_copy *copy, struct inspection *inspection,
                       const struct arguments *arguments);

void private_copy_free(struct private_copy *copy);
