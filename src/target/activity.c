#include "target/activity.h"

#include "base/clock.h"

enum {
    /* Our own stops wake every thread, and the runtime has timers. */
    IDLE_USE = 5 * CP_MILLISECOND,
    IDLE_SHARE = 20,
};

static uint64_t cpu_time_of(const struct cp_source *source)
{
    clockid_t clock;
    struct timespec time;
    if (clock_getcpuclockid(source->pid, &clock) != 0 || clock_gettime(clock, &time) != 0)
        return 0;
    return (uint64_t)time.tv_sec * CP_SECOND + (uint64_t)time.tv_nsec;
}

void cp_activity_begin(struct cp_activity *activity, const struct cp_source *source)
{
    *activity = (struct cp_activity){cp_now(), cpu_time_of(source)};
}

bool cp_activity_was_busy(const struct cp_activity *activity, const struct cp_source *source)
{
    uint64_t used = cpu_time_of(source);
    return !used || !activity->used_ns ||
           used - activity->used_ns > IDLE_USE + (cp_now() - activity->began_ns) / IDLE_SHARE;
}
