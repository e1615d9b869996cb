/* Waking up on time. A sampler that gets a CPU only when the target gives one up would always find
 * the target at the same points of its work. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* The kernel's struct sched_attr, from include/uapi/linux/sched/types.h. */
struct cp_scheduling {
    uint32_t size, policy;
    uint64_t flags;
    int32_t nice;
    uint32_t priority;
    uint64_t runtime_ns, deadline_ns, period_ns;
};

/* Zeroed before its first use. */
struct cp_promptness {
    struct cp_scheduling former;
    bool is_raised;
};

/* Until the end, the calling thread asks for short turns on a CPU. From Linux 6.12 those come
 * sooner, and it gets no more time in all. It needs no privilege. */
void cp_promptness_begin(struct cp_promptness *promptness);
void cp_promptness_end(struct cp_promptness *promptness);
