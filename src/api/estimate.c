/* How long a question would hold its target. The rates are those of `make bench`, on a heap of
 * small objects, and other heaps are mostly quicker. */
#include "api/handles.h"
#include "api/options.h"
#include "base/allocation.h"
#include "base/parallel.h"
#include "runtime/live_heap.h"
#include "target/procfs.h"

enum {
    /* More of them only wait for the memory. */
    USEFUL_CPUS = 4,
    FIXED_US = 2000,
};

/* For one CPU. */
static const uint64_t MICROSECONDS_PER_MEGABYTE[] = {
    [CLRPEEK_WORK_COUNT] = 250,
    [CLRPEEK_WORK_OBJECTS] = 750,
    [CLRPEEK_WORK_REPORT] = 1500,
    [CLRPEEK_WORK_DUMP] = 1500,
};

/* Where the heap cannot be measured from outside, it is taken to be all that the process uses. */
static uint64_t bytes_to_read(struct clrpeek_target *target, uint32_t work)
{
    uint64_t bytes;
    if (work != CLRPEEK_WORK_DUMP && cp_live_heap_is_possible(target->runtime) &&
        cp_live_heap_measure(target->runtime, &bytes, NULL) == CLRPEEK_OK)
        return bytes;
    struct cp_proc_status status;
    return cp_proc_read_status(target->source->pid, &status) ? status.anonymous_bytes : 0;
}

enum clrpeek_status clrpeek_pause_estimate(struct clrpeek_target *target,
                                           const struct clrpeek_estimate_options *options,
                                           uint64_t *pause_us, struct clrpeek_error *error)
{
    struct clrpeek_estimate_options ours;
    cp_status status = cp_options_copy(options, &ours, sizeof(ours), 0, error);
    if (status)
        return status;
    if (ours.work >= CP_COUNT_OF(MICROSECONDS_PER_MEGABYTE))
        return cp_fail(error, CLRPEEK_INVALID, "this library does not know that kind of work");
    if (target->snapshot)
        return cp_fail(error, CLRPEEK_INVALID, "the target already has a snapshot");

    CP_WATCH_ALLOCATIONS(&target->ran_out);
    *pause_us = target->source->live ? FIXED_US : 0;
    if (target->source->live)
        *pause_us += (bytes_to_read(target, (uint32_t)ours.work) >> 20) *
                     MICROSECONDS_PER_MEGABYTE[ours.work] / cp_min(cp_usable_cpus(), USEFUL_CPUS);
    return CLRPEEK_OK;
}
