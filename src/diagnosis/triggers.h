/* When a condition of `watch` fires. A trigger is fed plain readings, and takes its time from them.
 *
 * A condition is met for a *run* of readings, and is due once the run has lasted the hold. A number
 * that is unknown, as the heap's size is during a collection, neither ends a run nor completes it.
 * After firing it cools down, and for twice as long each time that it comes straight back, so that
 * one lasting incident does not push its own first capture out of the folder.
 *
 * A condition that needs a check is only suspected by its signs. Each check that finds nothing puts
 * the next one off for longer, and so does a costly one. */
#pragma once

#include <clrpeek/stats.h>

#include "diagnosis/conditions.h"

enum {
    CP_GROWTH_BUCKETS = 64,
    CP_REASON_SIZE = 400,
};

/* Of a deadlock or an old request. Each has lasted long enough already. */
enum cp_sign {
    CP_SIGN_NONE,
    CP_SIGN_FAINT, /* it cannot be ruled out */
    CP_SIGN_CLEAR,
};

/* Set the first three, and zero the rest. */
struct cp_trigger {
    struct cp_condition condition;
    uint64_t hold_us, cooldown_us;

    uint64_t fired_us, rest_us; /* when it last fired, and how long it cools down from then */

    struct cp_watching {
        uint64_t now_us;
        bool is_met; /* by the latest reading */
        enum cp_sign sign;

        /* The run. It has not begun while it has no readings. */
        uint64_t began_us, readings, readings_met, used_us;
        uint64_t level, limit; /* of the latest reading */

        /* The lowest level in each part of the window, or 0, and the number of the latest part. */
        uint64_t lowest[CP_GROWTH_BUCKETS], bucket;

        struct cp_backoff {
            uint64_t checked_us, wait_us;
        } backoffs[CP_SIGN_CLEAR + 1];
    } watching;
};

/* `sign` counts only for a deadlock or a request's age. */
void cp_trigger_observe(struct cp_trigger *trigger, const struct clrpeek_stats *stats,
                        enum cp_sign sign);

/* Whether to fire now, or for a condition that needs a check, to make that. */
bool cp_trigger_is_due(const struct cp_trigger *trigger);

/* For one that is due and needs no check. */
void cp_trigger_explain(const struct cp_trigger *trigger, char reason[CP_REASON_SIZE]);

static inline uint64_t cp_trigger_held_us(const struct cp_trigger *trigger)
{
    return trigger->watching.now_us - trigger->watching.began_us;
}

/* Each of these two ends the run. The second is for a check that found nothing, and that took so
 * much time on a CPU. */
void cp_trigger_fire(struct cp_trigger *trigger);
void cp_trigger_dismiss(struct cp_trigger *trigger, uint64_t cost_us);

void cp_trigger_end_run(struct cp_trigger *trigger);

/* For another process. It keeps only the cool-down. */
static inline void cp_trigger_restart(struct cp_trigger *trigger)
{
    trigger->watching = (struct cp_watching){0};
}
