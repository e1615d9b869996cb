#include "analysis/profile/profiler.h"
#include "api/handles.h"
#include "api/options.h"
#include "base/clock.h"
#include "runtime/modules.h"

enum {
    DEFAULT_RATE = 99
};

enum clrpeek_status clrpeek_profiler_start(struct clrpeek_target *target,
                                           const struct clrpeek_profiler_options *options,
                                           struct clrpeek_profiler **profiler,
                                           struct clrpeek_error *error)
{
    const uint64_t known = CLRPEEK_PROFILER_WALL | CLRPEEK_PROFILER_STOP_THREADS |
                           CLRPEEK_PROFILER_BY_THREAD | CLRPEEK_PROFILER_NO_LINES;
    struct clrpeek_profiler_options ours;
    cp_status status = cp_options_copy(options, &ours, sizeof(ours), known, error);
    if (status || (status = cp_runtime_check_limit(target->runtime, error)))
        return status;
    if (!target->source->live)
        return cp_fail(error, CLRPEEK_INVALID, "a core cannot be profiled; give a process id");
    if (ours.rate > CLRPEEK_PROFILER_RATE_MAX)
        return cp_fail(error, CLRPEEK_INVALID, "the rate is above %d", CLRPEEK_PROFILER_RATE_MAX);
    ours.rate = ours.rate ? ours.rate : DEFAULT_RATE;
    return cp_profiler_start(target->runtime, &target->native_options, &ours, profiler, error);
}

enum clrpeek_status clrpeek_profiler_run(struct clrpeek_profiler *profiler, uint64_t duration_us,
                                         struct clrpeek_error *error)
{
    uint64_t length = cp_min(duration_us, INT64_MAX / 2 / CP_MICROSECOND) * CP_MICROSECOND;
    return cp_profiler_run(profiler, cp_now() + length, error);
}

const struct clrpeek_profile *clrpeek_profiler_describe(struct clrpeek_profiler *profiler)
{
    return cp_profiler_describe(profiler);
}

void clrpeek_profiler_visit(struct clrpeek_profiler *profiler, clrpeek_sampled_stack_visitor *visit,
                            void *context)
{
    cp_profiler_visit(profiler, visit, context);
}

void clrpeek_profiler_clear(struct clrpeek_profiler *profiler)
{
    cp_profiler_clear(profiler);
}

void clrpeek_profiler_free(struct clrpeek_profiler *profiler)
{
    cp_profiler_free(profiler);
}

struct code_listing {
    struct cp_runtime *runtime;
    clrpeek_code_visitor *visit;
    void *context;
};

static cp_status name_code(void *context, const struct cp_code_range *code)
{
    const struct code_listing *listing = context;
    const char *name = listing->runtime->backend->modules->name_code(listing->runtime, code);
    if (!name)
        name = strcmp(code->kind, "stub") == 0 ? "[stub]" : "[unknown code]";
    struct clrpeek_code record = {code->range.start, cp_range_size(code->range), code->kind,
                                  code->tier, name};
    return listing->visit(listing->context, &record) ? CLRPEEK_CANCELLED : CLRPEEK_OK;
}

enum clrpeek_status clrpeek_code_visit(struct clrpeek_snapshot *snapshot,
                                       const struct clrpeek_code_options *options,
                                       clrpeek_code_visitor *visit, void *context,
                                       struct clrpeek_error *error)
{
    struct clrpeek_code_options ours;
    cp_status status = cp_options_copy(options, &ours, sizeof(ours), 0, error);
    if (status || (status = cp_runtime_check_limit(snapshot->runtime, error)))
        return status;
    struct code_listing listing = {snapshot->runtime, visit, context};
    status =
        listing.runtime->backend->modules->list_code(listing.runtime, name_code, &listing, error);
    return status == CLRPEEK_CANCELLED ? cp_fail(error, status, "the visit was cancelled") : status;
}
