#include "common/heap_reading.h"

#include "common/progress.h"
#include "common/terminal.h"

/* An estimate deserves no more than two digits. */
static double roughly(double number)
{
    double unit = 1;
    while (number >= 100 * unit)
        unit *= 10;
    return (double)(uint64_t)(number / unit + 0.5) * unit;
}

bool announce_pause(struct inspection *inspection, const struct arguments *arguments,
                    enum clrpeek_work work)
{
    if (!option_given(arguments, "exact") || !inspection->info->is_live)
        return true;
    const struct clrpeek_estimate_options options = {sizeof(options), .work = work};
    uint64_t pause_us;
    if (clrpeek_pause_estimate(inspection->target, &options, &pause_us, &inspection->error))
        return false;
    report_prefixed("clrpeek: note: ", "--exact will stop process %d for about %.0f ms",
                    inspection->info->process->pid, roughly((double)pause_us / 1000));
    return true;
}

bool heap_read(struct inspection *inspection, const struct arguments *arguments,
               struct heap_reading reading)
{
    uint64_t flags = reading.flags | CLRPEEK_SNAPSHOT_AWAIT_HEAP;
    if (option_given(arguments, "exact"))
        flags &= ~(uint64_t)CLRPEEK_SNAPSHOT_PREPARE_WAITS;
    else
        flags |= reading.work == CLRPEEK_WORK_COUNT ? CLRPEEK_SNAPSHOT_BRIEF_COUNT
                                                    : CLRPEEK_SNAPSHOT_BRIEF;
    if (!announce_pause(inspection, arguments, reading.work) ||
        !inspection_hold_with(inspection, arguments, flags))
        return false;
    for (;;) {
        bool is_answered = reading.ask(inspection, reading.context);
        if (inspection->misused || progress_was_interrupted() ||
            !clrpeek_snapshot_describe(inspection->snapshot)->is_worth_retaking)
            return is_answered;
        if (clrpeek_snapshot_retake(&inspection->snapshot, &inspection->error))
            return false;
    }
}
