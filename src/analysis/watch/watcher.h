/* Feeding the triggers of `watch` from a live process, with no stop.
 *
 * The counters are read at every look. Signs cost more the more threads and sockets there are, so
 * each sweep for them is timed, and the next is put off until it has been paid for. */
#pragma once

#include <clrpeek/watch.h>

#include "analysis/stats/meter.h"
#include "analysis/watch/sleepers.h"
#include "target/system/callers.h"

enum {
    CP_WAITERS_MAX = 256
};

/* What lies in a struct clrpeek_check. */
struct cp_check {
    uint64_t pause_us;
    uint64_t cost_us; /* on a CPU */
    bool is_confirmed, has_failed;
    char text[CP_REASON_SIZE]; /* the reason, or why it failed */

    /* For a deadlock, the threads that wait for others. */
    bool has_waiters;
    uint32_t waiter_count;
    int32_t waiters[CP_WAITERS_MAX];
};

struct cp_watched_condition {
    const char *text;
    struct cp_trigger trigger;

    /* Of the current target. */
    struct cp_signs {
        enum cp_sign latest;
        uint64_t next_sweep_us;
        struct cp_dormancy dormancy;
        struct cp_listeners listeners;
        bool has_server, has_streams;
        uint64_t checked_us; /* a request that was too old by then has been seen */
    } signs;
};

/* Its creator fills in the first five. */
struct clrpeek_watcher {
    struct cp_arena arena;
    struct cp_watched_condition *conditions;
    size_t count;
    uint64_t max_pause_us;
    struct clrpeek_target *target;

    const struct cp_runtime *runtime;
    struct clrpeek_meter *meter;
    struct cp_watched_condition *suspected; /* the one that the look wants checked */
    bool follows_capture;

    struct clrpeek_look look;
    struct clrpeek_alarm alarm;
    struct cp_notes notes;
    char reason[CP_REASON_SIZE];
};

/* Each does what its namesake in the public header says. `runtime` may be NULL. */
CP_CHECKED cp_status cp_watcher_attach(struct clrpeek_watcher *watcher,
                                       const struct cp_runtime *runtime,
                                       struct clrpeek_error *error);
CP_CHECKED cp_status cp_watcher_look(struct clrpeek_watcher *watcher, struct clrpeek_error *error);
void cp_watcher_conclude(struct clrpeek_watcher *watcher, const struct cp_check *check);

/* Of this process, or with CLOCK_THREAD_CPUTIME_ID of this thread. */
uint64_t cp_own_cpu_us(clockid_t clock);
