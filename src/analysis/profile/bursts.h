/* Watchpoints on one kind of counter, for all threads, armed for as much of the time as is cheap.
 *
 * While a program allocates little they stay armed, and each hit stands for its own bytes. Past a
 * budget they are armed in short bursts at random times, and a hit also stands for its share of the
 * time between two bursts.
 *
 * A burst is a stretch of a thread's own CPU time. It starts only in a thread that is at work, and
 * goes on after any sleep. Otherwise a crowded machine would favour what a thread does first after
 * waking, since our own sleep is just what lets it have the CPU. */
#pragma once

#include "analysis/profile/allocators.h"
#include "analysis/profile/hits.h"
#include "analysis/profile/large_bytes.h"
#include "target/sampling/switch_log.h"

/* For one counter of one thread. */
struct cp_counter_watch {
    struct cp_watchpoint watchpoint; /* may be closed */
    bool is_armed, is_fresh;         /* the second: in the burst that is under way */
    unsigned level;                  /* chooses the period */
    unsigned calm_bursts;            /* that would have fitted a shorter one */
    uint64_t length_ns;              /* that its burst is meant to have; 0 for a standing watch */
    uint64_t cycle_ns;               /* that its burst stands for */
    uint64_t gain;                   /* in that cycle */
    uint64_t active_ns, tried_ns;
    uint64_t unwatched; /* bytes that no watchpoint could have seen; the meter takes them */
};

struct cp_watched_thread {
    struct cp_allocating_thread allocating;
    struct cp_counter_watch watches[CP_COUNTER_KINDS];
    struct cp_switch_log switches;
    struct cp_schedstat usage; /* as of the last review, with the turns of that log */
};

static inline struct cp_watched_thread *cp_watched_thread_of(struct cp_listed_thread *listed)
{
    return CP_CONTAINER_OF(listed, struct cp_watched_thread, allocating.listed);
}

struct cp_bursts {
    enum cp_counter_kind kind;
    struct cp_allocators *allocators;
    struct cp_watchpoint_costs costs;
    struct cp_large_bytes large;

    uint64_t due_ns;               /* of the next step */
    struct cp_estimates estimates; /* the meter adds the hits to them, and scales them */
    size_t open_count;
    struct clrpeek_error refusal; /* the last reason why a thread could not be watched */

    /* Private. */
    size_t places;
    bool is_standing;
    uint64_t stepped_ns, step_delay_ns;
    uint64_t taken; /* the allocators', at the last step */
    double step_cost;
    double drag; /* the part of its CPU time that a thread loses to slow copies while armed */
    /* Sums that fade with time, from which the cost is foreseen. */
    double recent_ns, recent_bytes, recent_turns, recent_cpu_ns, recent_all_bytes, burst_bytes,
        burst_hits;
};

/* Takes the counts of the threads that have no watchpoint, and gives them one if it can. `use` is
 * what those that have one got of the CPUs since the last review. */
void cp_bursts_review(struct cp_bursts *bursts, struct cp_schedstat use);

/* Runs a burst, or ends and renews the standing watch, and appends the hits. False if memory runs
 * out. */
CP_CHECKED bool cp_bursts_step(struct cp_bursts *bursts, struct cp_hits *hits);

/* The same, but it only brings the counts up to date and runs no burst. */
CP_CHECKED bool cp_bursts_flush(struct cp_bursts *bursts, struct cp_hits *hits);
