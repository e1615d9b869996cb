/* Since when each file has been mapped where it is. A zeroed list is empty. */
#pragma once

#include "target/source.h"

struct cp_arrivals {
    struct cp_map by_address;
    struct cp_arena arena;
};

/* Files that are new among the source's regions arrived at `time_ns`. False if memory runs out. */
CP_CHECKED bool cp_arrivals_update(struct cp_arrivals *arrivals, const struct cp_source *source,
                                   uint64_t time_ns);

/* For the file whose start is at `address`. The present time if there is none. */
uint64_t cp_arrivals_find(const struct cp_arrivals *arrivals, uint64_t address);

void cp_arrivals_deinit(struct cp_arrivals *arrivals);
