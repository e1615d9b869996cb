/* The counters that a method's machine code increments. Mono makes a set each time it compiles a
 * method, as for another domain, and its API reads only the newest. The older sets stay in use and
 * are never freed, so each is found from the addresses in the code that uses it. */
#pragma once

#include "shared/mono_api.h"

/* MonoProfilerCoverageInfo, in metadata/profiler-private.h. It has an entry for each byte of IL. */
struct cp_counter_set {
    uint32_t count;
    struct cp_counter {
        const unsigned char *instruction; /* NULL where nothing is counted */
        uint32_t hits;
    } counters[];
};

/* NULL if the code names none of the method's counters. */
const struct cp_counter_set *cp_counter_set_find(MonoMethod *method, MonoJitInfo *code);
