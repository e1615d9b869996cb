#include "target/watch.h"

#include "base/clock.h"

cp_status cp_watch_report(const struct cp_watch *watch, const char *activity, uint64_t done,
                          uint64_t total, struct clrpeek_error *error)
{
    if (watch->progress && watch->progress(watch->context, activity, done, total))
        return cp_fail(error, CLRPEEK_CANCELLED, "interrupted while %s", activity);
    return CLRPEEK_OK;
}

cp_status cp_watch_fail_overrun(const struct cp_watch *watch, struct clrpeek_error *error)
{
    while (watch->is_letting_go)
        cp_nap(CP_MILLISECOND);
    return cp_fail(
        error, CLRPEEK_LIMIT,
        "gave up at the pause's limit of %g ms, and let the process go on after %.2f ms; "
        "allow a longer pause, or inspect a core",
        (double)watch->max_pause_ns / CP_MILLISECOND, (double)watch->overrun_ns / CP_MILLISECOND);
}
