#include "target/sampling/promptness.h"

#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"

enum {
    SHORTEST_TURN = 100 * CP_MICROSECOND
};

static bool set_scheduling(const struct cp_scheduling *scheduling)
{
    return syscall(SYS_sched_setattr, 0, scheduling, 0) == 0;
}

void cp_promptness_begin(struct cp_promptness *promptness)
{
    struct cp_scheduling *former = &promptness->former;
    if (syscall(SYS_sched_getattr, 0, former, sizeof(*former), 0) != 0 ||
        former->policy != SCHED_OTHER)
        return;
    struct cp_scheduling short_turns = *former;
    short_turns.runtime_ns = SHORTEST_TURN;
    promptness->is_raised = set_scheduling(&short_turns);
}

void cp_promptness_end(struct cp_promptness *promptness)
{
    if (promptness->is_raised)
        set_scheduling(&promptness->former);
    promptness->is_raised = false;
}
