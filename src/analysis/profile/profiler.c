#include "analysis/profile/profiler.h"

#include <inttypes.h>
#include <stdio.h>

#include "analysis/profile/meter.h"
#include "target/sampling/promptness.h"

enum {
    /* A profile is called partial when more than one sample in this many is broken or lost. */
    TOLERANCE = 100,
    /* After a sample that was read too late, or could have been, others are read at once for this
     * long. */
    HURRY = CP_SECOND,
};

struct clrpeek_profiler {
    struct cp_sampler *sampler;    /* the meter's, if there is one */
    struct cp_weight_meter *meter; /* NULL for a profile of time */
    struct cp_source *source;
    const struct clrpeek_process *process;
    struct cp_stack_table table;

    struct clrpeek_profile profile;
    uint64_t began_ns;
    struct cp_notes warnings, report;
    atomic_bool ran_out; /* of memory; see base/allocation.h */
};

static void start_clock(struct clrpeek_profiler *profiler)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    profiler->profile.began_ns = (uint64_t)now.tv_sec * CP_SECOND + (uint64_t)now.tv_nsec;
    profiler->began_ns = cp_now();
}

static cp_status find_stack(struct clrpeek_profiler *profiler, struct cp_sample *sample,
                            struct clrpeek_error *error)
{
    struct cp_stack_table *table = &profiler->table;
    struct cp_resolved_stack *stack = &table->stack;
    cp_status status =
        cp_resolver_resolve(profiler->table.resolver, profiler->sampler, sample, stack, error);
    if (status || (sample->counts_only_if_whole && stack->ending != CP_STACK_WHOLE))
        return status;
    if ((sample->in_kernel || !stack->locations.count) &&
        !cp_stack_table_extend(
            table, cp_places_label(&table->places, CLRPEEK_FUNCTION_KERNEL, "[kernel]")))
        return cp_fail_no_memory(error);
    if (!(sample->memo = cp_stack_table_file(table, sample->tid, sample->weight)))
        return cp_fail_no_memory(error);
    if (stack->has_gap || stack->has_fleeting_code || stack->has_callers ||
        stack->ending == CP_STACK_BROKEN)
        profiler->sampler->hurry_until_ns = cp_now() + HURRY;
    cp_resolver_watch(profiler->table.resolver, cp_now() < profiler->sampler->hurry_until_ns);
    return CLRPEEK_OK;
}

static cp_status count_sample(void *context, struct cp_sample *sample, struct clrpeek_error *error)
{
    struct clrpeek_profiler *profiler = context;
    cp_status status = sample->memo ? CLRPEEK_OK : find_stack(profiler, sample, error);
    if (status || !sample->memo)
        return status;
    cp_stack_table_count(&profiler->table, sample->memo, sample->weight,
                         sample->weight * profiler->profile.period_ns);
    return CLRPEEK_OK;
}

static void witness_sample(void *context, const struct cp_sample *sample)
{
    const struct clrpeek_profiler *profiler = context;
    cp_resolver_witness(profiler->table.resolver, sample);
}

static cp_status open_sampler(struct clrpeek_profiler *profiler, uint64_t flags,
                              struct clrpeek_error *error)
{
    uint64_t period = profiler->profile.period_ns;
    if (!(flags & (CLRPEEK_PROFILER_WALL | CLRPEEK_PROFILER_STOP_THREADS))) {
        struct clrpeek_error refusal;
        if (!cp_clock_sampler_open(profiler->source, period, &profiler->warnings,
                                   &profiler->sampler, &refusal))
            return CLRPEEK_OK;
        cp_note_warning(&profiler->warnings, CP_REMARK,
                        "%s; so each sample stops its thread for a moment", refusal.message);
    }
    profiler->profile.stops_threads = true;
    cp_status status = cp_stop_sampler_open(profiler->source, period, flags & CLRPEEK_PROFILER_WALL,
                                            &profiler->sampler, error);
    if (!status)
        profiler->sampler->witness = witness_sample;
    return status;
}

static cp_status open_allocation_meter(struct clrpeek_profiler *profiler,
                                       const struct cp_meter_terms *terms,
                                       struct clrpeek_error *error)
{
    struct clrpeek_error refusal;
    cp_status status = cp_burst_meter_open(terms, &profiler->meter, &refusal);
    if (status == CLRPEEK_NO_MEMORY)
        return cp_fail_no_memory(error);
    if (!status)
        return CLRPEEK_OK;
    profiler->profile.lacks_stacks = profiler->table.by_thread = true;
    cp_note_gap(&profiler->warnings, CP_SAMPLES_LOST,
                "there are no stacks, as hardware watchpoints cannot be had (%s); the bytes of "
                "each thread are counted, and their types estimated from its newest objects",
                refusal.message);
    return cp_nursery_meter_open(terms, &profiler->meter, error);
}

static cp_status open_meter(struct clrpeek_profiler *profiler, const struct cp_runtime *runtime,
                            const struct cp_native_options *native, uint64_t flags,
                            struct clrpeek_error *error)
{
    struct clrpeek_profile *profile = &profiler->profile;
    const struct cp_meter_terms terms = {runtime, native, &profiler->table, &profiler->warnings,
                                         profile->period_ns};
    bool is_of_locks = flags & CLRPEEK_PROFILER_LOCKS;
    profile->kind = is_of_locks ? CLRPEEK_PROFILE_OF_LOCKS : CLRPEEK_PROFILE_OF_ALLOCATIONS;
    profile->period_ns = is_of_locks ? profile->period_ns : 0;
    cp_status status = is_of_locks ? cp_lock_meter_open(&terms, &profiler->meter, error)
                                   : open_allocation_meter(profiler, &terms, error);
    profiler->sampler = status ? NULL : &profiler->meter->sampler;
    return status;
}

cp_status cp_profiler_start(const struct cp_runtime *runtime, const struct clrpeek_process *process,
                            const struct cp_native_options *native,
                            const struct clrpeek_profiler_options *options,
                            struct clrpeek_profiler **started, struct clrpeek_error *error)
{
    struct clrpeek_profiler *profiler = calloc(1, sizeof(*profiler));
    if (!profiler)
        return cp_fail_no_memory(error);
    CP_WATCH_ALLOCATIONS(&profiler->ran_out);
    profiler->source = runtime->source;
    profiler->process = process;
    profiler->profile.is_wall = (options->flags & CLRPEEK_PROFILER_WALL) != 0;
    profiler->table.by_thread = options->flags & CLRPEEK_PROFILER_BY_THREAD;
    profiler->table.places.omits_lines = options->flags & CLRPEEK_PROFILER_NO_LINES;
    profiler->profile.period_ns = CP_SECOND / options->rate;
    cp_status status = cp_resolver_create(runtime, native, &profiler->table.places,
                                          &profiler->warnings, &profiler->table.resolver, error);
    if (!status) {
        cp_resolver_watch(profiler->table.resolver, false);
        status = options->flags & CP_METER_FLAGS
                     ? open_meter(profiler, runtime, native, options->flags, error)
                     : open_sampler(profiler, options->flags, error);
    }
    start_clock(profiler);
    if (status)
        cp_profiler_free(profiler);
    else
        *started = profiler;
    return status;
}

static cp_status run_meter(struct cp_weight_meter *meter, uint64_t deadline_ns,
                           struct clrpeek_error *error)
{
    struct cp_promptness promptness = {0};
    cp_promptness_begin(&promptness);
    cp_status status = meter->run(meter, deadline_ns, error);
    cp_promptness_end(&promptness);
    return status;
}

cp_status cp_profiler_run(struct clrpeek_profiler *profiler, uint64_t deadline_ns,
                          struct clrpeek_error *error)
{
    CP_WATCH_ALLOCATIONS(&profiler->ran_out);
    struct cp_sampler *sampler = profiler->sampler;
    cp_status status = profiler->meter
                           ? run_meter(profiler->meter, deadline_ns, error)
                           : sampler->run(sampler, deadline_ns, count_sample, profiler, error);
    profiler->profile.duration_ns = cp_now() - profiler->began_ns;
    cp_resolver_watch(profiler->table.resolver, false);
    return status;
}

static uint64_t count_lost(const struct cp_sampler *sampler, enum cp_loss reason)
{
    return sampler->lost[reason] + sampler->owed[reason];
}

static void note_lost_samples(const struct cp_sampler *sampler, struct cp_notes *notes)
{
    char rival[sizeof("process -2147483648 was tracing or dumping the target")];
    snprintf(rival, sizeof(rival), "process %d was tracing or dumping the target", sampler->rival);
    const char *const reasons[CP_LOSS_COUNT] = {
        [CP_LOSS_OVERRUN] = "they came faster than they were read",
        [CP_LOSS_THROTTLED] = "the kernel throttled them; give a lower --rate",
        [CP_LOSS_WITHHELD] = rival,
        [CP_LOSS_UNSEEN] = "their threads ran too briefly to be caught by stopping them",
        [CP_LOSS_FLEETING] = "their waits ended while they were being read",
    };
    for (enum cp_loss reason = 0; reason < CP_LOSS_COUNT; reason++) {
        if (count_lost(sampler, reason))
            cp_note_warning(notes, CP_SAMPLES_LOST, "%" PRIu64 " samples were lost, as %s",
                            count_lost(sampler, reason), reasons[reason]);
    }
    if (sampler->may_have_lost_more)
        cp_note_gap(notes, CP_SAMPLES_LOST,
                    "the kernel's buffer filled at the end, and before Linux 6.0 it does "
                    "not tell how many samples that cost");
}

/* Says what is missing, and whether so much that it matters. */
static void note_losses(const struct clrpeek_profiler *profiler, struct cp_notes *notes)
{
    const struct clrpeek_profile *profile = &profiler->profile;
    if (profile->broken)
        cp_note_warning(notes, CP_SAMPLES_LOST,
                        "%" PRIu64 " samples are under [broken stack]; in the first, %s",
                        profile->broken, profiler->table.first_break.message);
    if (profile->truncated)
        cp_note_warning(
            notes, CP_SAMPLES_LOST, "%" PRIu64 " samples are under [truncated stack]: %s",
            profile->truncated,
            profile->stops_threads || profile->kind == CLRPEEK_PROFILE_OF_LOCKS
                ? "at most 1 MB of one stack is copied"
            : profiler->meter
                ? "the kernel copies at most 64 KB of one stack"
                : "the kernel copies at most 64 KB of one stack, and --stop-threads 1 MB");
    note_lost_samples(profiler->sampler, notes);
    if (profiler->table.crowded_out)
        cp_note_gap(notes, CP_LIMIT_REACHED,
                    "%" PRIu64 " samples end in [too many stacks]; record for less long",
                    profiler->table.crowded_out);
    if (profiler->table.places.overflowed)
        cp_note_gap(notes, CP_LIMIT_REACHED,
                    "after %d different lines, the rest are [too many methods]", CP_PLACE_MAX);
    if ((profile->broken + profile->lost) * TOLERANCE > profile->samples)
        cp_notes_escalate(notes, CP_SAMPLES_LOST);
    if (profiler->ran_out)
        cp_note_out_of_memory(notes);
}

static void settle(struct clrpeek_profiler *profiler, struct cp_notes *notes)
{
    CP_WATCH_ALLOCATIONS(&profiler->ran_out);
    if (profiler->meter && profiler->meter->settle)
        profiler->meter->settle(profiler->meter, notes);
}

const struct clrpeek_profile *cp_profiler_describe(struct clrpeek_profiler *profiler)
{
    struct clrpeek_profile *profile = &profiler->profile;
    profile->lost = 0;
    for (enum cp_loss reason = 0; reason < CP_LOSS_COUNT; reason++)
        profile->lost += count_lost(profiler->sampler, reason);
    cp_notes_deinit(&profiler->report);
    settle(profiler, &profiler->report);
    profile->samples = profiler->table.samples;
    profile->weight = profiler->table.weight;
    profile->broken = profiler->table.broken;
    profile->truncated = profiler->table.truncated;
    profile->holder_stops = profiler->meter ? profiler->meter->stops : 0;
    cp_file_watch_report(&profiler->source->watch, &profiler->report);
    cp_notes_merge(&profiler->report, &profiler->source->notes);
    note_losses(profiler, &profiler->report);
    cp_notes_merge(&profiler->report, &profiler->warnings);
    profile->complete = !profiler->report.gaps;
    profile->diagnostics = profiler->report.diagnostics.items;
    profile->diagnostic_count = profiler->report.diagnostics.count;
    profile->warnings = profiler->report.texts.items;
    profile->warning_count = profiler->report.texts.count;
    profile->functions = profiler->table.places.functions.items;
    profile->function_count = profiler->table.places.functions.count;
    profile->locations = profiler->table.places.locations.items;
    profile->location_count = profiler->table.places.locations.count;
    return profile;
}

const struct clrpeek_process *cp_profiler_process(const struct clrpeek_profiler *profiler)
{
    return profiler->process;
}

/* Among `count` frames of one kind: the innermost of the user's, or else of a package's, or else
 * the innermost. */
static const struct clrpeek_location *choose_frame(const struct clrpeek_location *const *frames,
                                                   size_t count, enum clrpeek_function_kind kind)
{
    const struct clrpeek_location *best = NULL;
    unsigned best_rank = 0;
    for (size_t i = 0; i < count; i++) {
        static const unsigned ranks[] = {[CLRPEEK_ORIGIN_FRAMEWORK] = 1,
                                         [CLRPEEK_ORIGIN_PACKAGE] = 2,
                                         [CLRPEEK_ORIGIN_UNKNOWN] = 3,
                                         [CLRPEEK_ORIGIN_USER] = 3};
        const struct clrpeek_function *function = frames[i]->function;
        if (function->kind != kind)
            continue;
        bool is_written = function->module && !(function->flags & CLRPEEK_FUNCTION_IS_GENERATED);
        unsigned rank = is_written ? ranks[function->origin] : 1;
        best = rank > best_rank ? frames[i] : best;
        best_rank = (unsigned)cp_max(rank, best_rank);
    }
    return best;
}

static void summarise(const struct clrpeek_profiler *profiler, struct clrpeek_sampled_stack *stack)
{
    const struct clrpeek_location *const *frames = stack->locations;
    size_t count = stack->location_count;
    bool is_of_locks = profiler->profile.kind == CLRPEEK_PROFILE_OF_LOCKS;
    stack->subject =
        choose_frame(frames, count, is_of_locks ? CLRPEEK_FUNCTION_LOCK : CLRPEEK_FUNCTION_TYPE);
    stack->site = choose_frame(frames, count, CLRPEEK_FUNCTION_MANAGED);
    stack->holder = choose_frame(frames, count, CLRPEEK_FUNCTION_HOLDER);
}

void cp_profiler_visit(struct clrpeek_profiler *profiler, clrpeek_sampled_stack_visitor *visit,
                       void *context)
{
    CP_CLEANUP(cp_notes_deinit) struct cp_notes ignored = {0};
    settle(profiler, &ignored);
    const struct clrpeek_location **locations = profiler->table.stack.locations.items;
    CP_FOR_EACH(leaf, &profiler->table.tree.nodes) {
        if (!leaf->samples && !leaf->weight)
            continue;
        struct clrpeek_sampled_stack stack = {
            .locations = locations, .samples = leaf->samples, .weight = leaf->weight};
        const struct cp_call_node *node = leaf;
        for (; node->parent; node = cp_call_tree_node(&profiler->table.tree, node->parent))
            locations[stack.location_count++] = profiler->table.places.locations.items[node->label];
        stack.thread =
            profiler->table.by_thread
                ? profiler->table.threads.locations.items[node->label / 2]->function->name
                : NULL;
        stack.is_idle = node->label % 2;
        bool is_in_kernel =
            stack.location_count > 1 && locations[0]->function->kind == CLRPEEK_FUNCTION_KERNEL;
        stack.owner = locations[is_in_kernel ? 1 : 0]->function;
        if (profiler->meter)
            summarise(profiler, &stack);
        visit(context, &stack);
    }
}

void cp_profiler_clear(struct clrpeek_profiler *profiler)
{
    struct cp_weight_meter *meter = profiler->meter;
    CP_CLEANUP(cp_notes_deinit) struct cp_notes ignored = {0};
    settle(profiler, &ignored);
    if (meter) {
        meter->clear(meter);
        meter->stops = 0;
    }
    profiler->sampler->forget_memos |= cp_stack_table_clear(&profiler->table);
    struct clrpeek_profile *profile = &profiler->profile;
    profile->samples = profile->broken = profile->truncated = profile->duration_ns = 0;
    memset(profiler->sampler->lost, 0, sizeof(profiler->sampler->lost));
    start_clock(profiler);
}

void cp_profiler_free(struct clrpeek_profiler *profiler)
{
    if (!profiler)
        return;
    if (profiler->meter)
        profiler->meter->close(profiler->meter);
    else if (profiler->sampler)
        profiler->sampler->close(profiler->sampler);
    cp_stack_table_deinit(&profiler->table);
    cp_notes_deinit(&profiler->warnings);
    cp_notes_deinit(&profiler->report);
    free(profiler);
}
