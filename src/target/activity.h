/* Whether a process has been busy, by the CPU time that all its threads have used. */
#pragma once

#include "target/source.h"

struct cp_activity {
    uint64_t began_ns, used_ns;
};

void cp_activity_begin(struct cp_activity *activity, const struct cp_source *source);

/* Whether it has used more than a little of one CPU since then. True if that cannot be told. */
bool cp_activity_was_busy(const struct cp_activity *activity, const struct cp_source *source);
