/* A hardware watchpoint on one word, for one thread of a running process.
 *
 * perf_event_open gives the thread a debug register (kernel/events/hw_breakpoint.c). Nothing is
 * written to the process, and the register is cleared when our descriptor closes, even if we are
 * killed. Each hit costs the thread a trap. So a watchpoint is armed for only a few samples at a
 * time, after which the kernel disarms it, even if we are suspended or get no CPU. */
#pragma once

#include "target/sampling/perf_ring.h"

struct cp_watchpoint_terms {
    int32_t tid;
    uint64_t address; /* of eight aligned bytes */
    uint64_t period;  /* one hit in this many has the thread's stack */
    size_t ring_size; /* a power of two, and at least CP_WATCHPOINT_RING_LEAST */
    bool logs_hits;   /* the others have its registers, which takes a second debug register */
};

enum {
    CP_WATCHPOINT_RING_LEAST = 2 * CP_PERF_RECORD_MAX
};

struct cp_watchpoint {
    struct cp_watchpoint_terms terms;
    uint64_t allowance; /* samples between two drains */
    /* Set by disarming it, and cleared by a drain. The second is the thread's time on a CPU. */
    uint64_t hits, running_ns;

    /* Private. */
    int sampler, logger;
    struct perf_event_mmap_page *ring;
    uint64_t drained_hits, drained_ns;
    uint64_t granted, samples; /* since it was opened: allowed, and drained */
};

/* It starts disarmed. A ring that cannot be locked in memory is made smaller. */
CP_CHECKED cp_status cp_watchpoint_open(struct cp_watchpoint *watchpoint,
                                        struct cp_watchpoint_terms terms,
                                        struct clrpeek_error *error);

static inline bool cp_watchpoint_is_open(const struct cp_watchpoint *watchpoint)
{
    return watchpoint->ring;
}

/* Not for one that is spent. */
void cp_watchpoint_arm(struct cp_watchpoint *watchpoint);

void cp_watchpoint_disarm(struct cp_watchpoint *watchpoint);

/* Whether it had used up its allowance when it was last disarmed or drained. It must then be opened
 * anew: some kernels would let it trap again, but with no samples and no limit. */
bool cp_watchpoint_is_spent(const struct cp_watchpoint *watchpoint);

/* A hit that was only logged has no stack. The record lasts only for the call. */
typedef void cp_hit_visitor(void *context, const struct cp_sample *hit);

/* Visits the records in their order, and frees their room. */
void cp_watchpoint_drain(struct cp_watchpoint *watchpoint, uint8_t spare[CP_PERF_RECORD_MAX],
                         cp_hit_visitor *visit, void *context);

/* Restores the allowance of an armed one that has just been drained. That spares the thread the two
 * interrupts of disarming and arming it. False if it has run out, or nearly; then disarm it. */
bool cp_watchpoint_renew(struct cp_watchpoint *watchpoint);

/* Accepts a zeroed one, and leaves it so. */
void cp_watchpoint_close(struct cp_watchpoint *watchpoint);

/* What a watchpoint costs its thread on this machine. */
struct cp_watchpoint_costs {
    uint64_t hit_ns;   /* without a stack; a virtual machine makes it several times dearer */
    bool slows_copies; /* some CPUs clear and copy memory the slow way while any is armed */
};

/* Tries one on the calling thread. Some sandboxes accept a watchpoint that never fires. */
CP_CHECKED cp_status cp_watchpoint_measure(bool logs_hits, struct cp_watchpoint_costs *costs,
                                           struct clrpeek_error *error);
