/* Following more threads than we may have descriptors.
 *
 * A sampler takes at most half of the free ones, which leaves the rest for the target's files, the
 * result, and the program that embeds us. An event of perf_event_open lasts only while it is open,
 * but RLIMIT_NOFILE holds for each table of descriptors, and a thread may have its own. So events
 * past that half are handed to threads that do nothing but keep them. */
#pragma once

#include "base/error.h"
#include "base/vector.h"

/* A sampler keeps no descriptor of this number or above. */
int cp_descriptor_ceiling(void);

typedef CP_VECTOR(int) cp_descriptors;

/* Zero all but `ceiling`. */
struct cp_perf_events {
    int ceiling;

    /* Private. */
    cp_descriptors own;
    CP_VECTOR(struct cp_keeper *) keepers;
};

/* Takes `fd`, even on failure. The caller cannot use it afterwards. */
CP_CHECKED cp_status cp_perf_events_keep(struct cp_perf_events *events, int fd,
                                         struct clrpeek_error *error);

/* The records that all have lost so far. They were opened with PERF_FORMAT_LOST alone. */
uint64_t cp_perf_events_count_lost(struct cp_perf_events *events);

void cp_perf_events_deinit(struct cp_perf_events *events);
