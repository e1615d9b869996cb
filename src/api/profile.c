#include "analysis/profile/profiler.h"
#include "api/options.h"
#include "api/question.h"
#include "base/clock.h"
#include "export/export.h"
#include "export/flame_folding.h"
#include "print/phrases.h"
#include "runtime/modules.h"

enum {
    DEFAULT_RATE = 99,
    DEFAULT_ALLOCATION_RATE = 499,
};

enum clrpeek_status clrpeek_profiler_start(struct clrpeek_target *target,
                                           const struct clrpeek_profiler_options *options,
                                           struct clrpeek_profiler **profiler,
                                           struct clrpeek_error *error)
{
    const uint64_t known = CLRPEEK_PROFILER_WALL | CLRPEEK_PROFILER_STOP_THREADS |
                           CLRPEEK_PROFILER_BY_THREAD | CLRPEEK_PROFILER_NO_LINES | CP_METER_FLAGS;
    struct clrpeek_profiler_options ours;
    cp_status status = cp_options_copy(options, &ours, sizeof(ours), known, error);
    if (status || (status = cp_runtime_check_limit(target->runtime, error)))
        return status;
    if (!target->source->live)
        return cp_fail(error, CLRPEEK_INVALID, "a core cannot be profiled; give a process id");
    if (ours.rate > CLRPEEK_PROFILER_RATE_MAX)
        return cp_fail(error, CLRPEEK_INVALID, "the rate is above %d", CLRPEEK_PROFILER_RATE_MAX);
    uint64_t meter = ours.flags & CP_METER_FLAGS;
    if (meter == CP_METER_FLAGS ||
        (meter && ours.flags & (CLRPEEK_PROFILER_WALL | CLRPEEK_PROFILER_STOP_THREADS)))
        return cp_fail(error, CLRPEEK_INVALID, "a profile is of time, of allocations or of locks");
    if (!ours.rate)
        ours.rate = meter == CLRPEEK_PROFILER_ALLOCATIONS ? DEFAULT_ALLOCATION_RATE : DEFAULT_RATE;
    return cp_profiler_start(target->runtime, &target->process, &target->native_options, &ours,
                             profiler, error);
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

size_t clrpeek_sampled_stack_fold(const struct clrpeek_sampled_stack *stack,
                                  const struct clrpeek_location **shown)
{
    return cp_sampled_stack_fold(stack, shown);
}

void clrpeek_profiler_clear(struct clrpeek_profiler *profiler)
{
    cp_profiler_clear(profiler);
}

void clrpeek_profiler_free(struct clrpeek_profiler *profiler)
{
    cp_profiler_free(profiler);
}

static void visit_stacks(void *profiler, clrpeek_sampled_stack_visitor *visit, void *context)
{
    cp_profiler_visit(profiler, visit, context);
}

enum clrpeek_status clrpeek_profile_write(struct clrpeek_profiler *profiler, int fd,
                                          const struct clrpeek_profile_write_options *options,
                                          struct clrpeek_error *error)
{
    static void (*const writers[])(struct cp_sink *, const struct cp_recording *) = {
        [CLRPEEK_PROFILE_FLAME_GRAPH] = cp_write_flame_graph,
        [CLRPEEK_PROFILE_FOLDED] = cp_write_folded,
        [CLRPEEK_PROFILE_PPROF] = cp_write_pprof,
        [CLRPEEK_PROFILE_SPEEDSCOPE] = cp_write_speedscope,
    };
    struct clrpeek_profile_write_options ours;
    cp_status status =
        cp_options_copy(options, &ours, sizeof(ours), CLRPEEK_PROFILE_COMMAND_LINE, error);
    if (status)
        return status;
    if (ours.format >= CP_COUNT_OF(writers) || fd < 0)
        return cp_fail(error, CLRPEEK_INVALID, "give a known format and an open descriptor");

    const struct clrpeek_profile *profile = cp_profiler_describe(profiler);
    const struct clrpeek_process *process = cp_profiler_process(profiler);
    const char *program =
        ours.flags & CLRPEEK_PROFILE_COMMAND_LINE ? process->command : process->program;
    char title[64];
    snprintf(title, sizeof(title), "Process %d: %s", process->pid, cp_profile_subject(profile));
    const struct cp_recording recording = {profile, visit_stacks, profiler,
                                           title,   process,      program ? program : ""};
    struct cp_sink out = cp_sink_to_fd(fd, CP_MEDIUM_RAW);
    writers[ours.format](&out, &recording);
    errno = cp_sink_finish(&out);
    return errno ? cp_fail_errno(error, "cannot write the profile") : CLRPEEK_OK;
}

struct code_listing {
    struct cp_runtime *runtime;
    clrpeek_code_visitor *visit;
    void *context;
    bool may_reuse_memory[2]; /* by whether the code is precompiled */
};

static cp_status name_code(void *context, const struct cp_code_range *code)
{
    const struct code_listing *listing = context;
    const char *name = listing->runtime->backend->modules->name_code(listing->runtime, code);
    if (!name)
        name = strcmp(code->kind, "stub") == 0 ? "[stub]" : "[unknown code]";
    struct clrpeek_code record = {code->range.start,
                                  cp_range_size(code->range),
                                  code->kind,
                                  code->tier,
                                  name,
                                  .may_be_freed = code->may_be_freed,
                                  .may_follow_freed =
                                      listing->may_reuse_memory[strcmp(code->kind, "aot") == 0]};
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
    struct cp_question question;
    cp_question_begin(&question, snapshot);
    struct cp_runtime *runtime = snapshot->runtime;
    const struct cp_module_ops *ops = runtime->backend->modules;
    struct code_listing listing = {
        runtime,
        visit,
        context,
        {ops->may_reuse_memory(runtime, false), ops->may_reuse_memory(runtime, true)}};
    status = ops->list_code(runtime, name_code, &listing, error);
    if (status == CLRPEEK_CANCELLED)
        status = cp_fail(error, status, "the visit was cancelled");
    return cp_question_end(&question, status, error);
}
