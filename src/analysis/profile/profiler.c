#include "analysis/profile/profiler.h"

#include <inttypes.h>
#include <stdio.h>

#include "analysis/profile/call_tree.h"
#include "analysis/profile/resolver.h"
#include "base/clock.h"
#include "target/procfs.h"

enum {
    /* About 12 MB. Past this, a new stack is counted at the last frame that the tree has. */
    NODE_MAX = 500 * 1000,
    /* A profile is called partial when more than one sample in this many is broken or lost. */
    TOLERANCE = 100,
    /* A memo is a node's number, and how its stack ended. */
    ENDING_BITS = 2,
    /* After a sample that was read too late, or could have been, others are read at once for this
     * long. */
    HURRY = CP_SECOND,
};

struct clrpeek_profiler {
    struct cp_sampler *sampler;
    struct cp_resolver *resolver;
    struct cp_source *source;
    const struct clrpeek_process *process;
    bool by_thread;
    struct cp_places threads; /* their names, as labels */
    struct cp_places places;
    /* The outermost node of a stack is twice the number of its thread's name, and one more if the
     * thread was idle. The others are locations. */
    struct cp_call_tree tree;
    struct cp_resolved_stack stack; /* has room for the deepest in the tree */

    struct clrpeek_profile profile;
    uint64_t began_ns, crowded_out;
    struct clrpeek_error first_break;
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

static bool push_label(struct clrpeek_profiler *profiler, enum clrpeek_function_kind kind,
                       const char *label)
{
    const struct clrpeek_location *location = cp_places_label(&profiler->places, kind, label);
    return location && cp_vector_push(&profiler->stack.locations, location);
}

/* Adds what is no frame: the way in which the stack ends, and the kernel at its top. */
static bool label_stack(struct clrpeek_profiler *profiler, const struct cp_sample *sample)
{
    struct cp_resolved_stack *stack = &profiler->stack;
    if (sample->in_kernel || !stack->locations.count) {
        if (!push_label(profiler, CLRPEEK_FUNCTION_KERNEL, "[kernel]"))
            return false;
        const struct clrpeek_location **items = stack->locations.items;
        const struct clrpeek_location *kernel = items[stack->locations.count - 1];
        memmove(items + 1, items, (stack->locations.count - 1) * sizeof(*items));
        items[0] = kernel;
    }
    return stack->ending == CP_STACK_WHOLE ||
           push_label(profiler, CLRPEEK_FUNCTION_GAP,
                      stack->ending == CP_STACK_BROKEN ? "[broken stack]" : "[truncated stack]");
}

static bool find_thread_name(struct clrpeek_profiler *profiler, int32_t tid, uint32_t *index)
{
    size_t size = 0;
    CP_AUTO_FREE char *line = cp_proc_read(tid, "comm", &size);
    if (size)
        line[size - 1] = '\0';
    profiler->stack.has_gap |= !size;
    const struct clrpeek_location *name =
        cp_places_label(&profiler->threads, CLRPEEK_FUNCTION_NATIVE, size ? line : "[exited]");
    *index = name ? name->index : 0;
    return name;
}

/* Gives the stack's node, or 0 if memory runs out. */
static uint32_t file_stack(struct clrpeek_profiler *profiler, const struct cp_sample *sample)
{
    struct cp_call_tree *tree = &profiler->tree;
    uint32_t thread = 0;
    if (profiler->by_thread && !find_thread_name(profiler, sample->tid, &thread))
        return 0;
    uint32_t node = cp_call_tree_get(tree, 0, 2 * thread + profiler->stack.is_idle);
    for (size_t i = profiler->stack.locations.count; node && i-- > 0;) {
        uint32_t label = profiler->stack.locations.items[i]->index;
        if (tree->nodes.count >= NODE_MAX && !cp_call_tree_find(tree, node, label)) {
            const struct clrpeek_location *rest =
                cp_places_label(&profiler->places, CLRPEEK_FUNCTION_GAP, "[too many stacks]");
            profiler->crowded_out += sample->weight;
            return rest ? cp_call_tree_get(tree, node, rest->index) : 0;
        }
        node = cp_call_tree_get(tree, node, label);
    }
    return node;
}

static cp_status find_stack(struct clrpeek_profiler *profiler, struct cp_sample *sample,
                            struct clrpeek_error *error)
{
    struct cp_resolved_stack *stack = &profiler->stack;
    cp_status status =
        cp_resolver_resolve(profiler->resolver, profiler->sampler, sample, stack, error);
    if (status || (sample->counts_only_if_whole && stack->ending != CP_STACK_WHOLE))
        return status;
    uint32_t node = label_stack(profiler, sample) ? file_stack(profiler, sample) : 0;
    if (!node)
        return cp_fail_no_memory(error);
    if (stack->ending == CP_STACK_BROKEN && !profiler->profile.broken)
        profiler->first_break = stack->problem;
    if (stack->has_gap || stack->has_fleeting_code || stack->has_callers ||
        stack->ending == CP_STACK_BROKEN)
        profiler->sampler->hurry_until_ns = cp_now() + HURRY;
    cp_resolver_watch(profiler->resolver, cp_now() < profiler->sampler->hurry_until_ns);
    sample->memo = node << ENDING_BITS | stack->ending;
    return CLRPEEK_OK;
}

static cp_status count_sample(void *context, struct cp_sample *sample, struct clrpeek_error *error)
{
    struct clrpeek_profiler *profiler = context;
    cp_status status = sample->memo ? CLRPEEK_OK : find_stack(profiler, sample, error);
    if (status || !sample->memo)
        return status;
    enum cp_stack_ending ending = sample->memo % (1 << ENDING_BITS);
    cp_call_tree_node(&profiler->tree, sample->memo >> ENDING_BITS)->samples += sample->weight;
    profiler->profile.samples += sample->weight;
    profiler->profile.broken += ending == CP_STACK_BROKEN ? sample->weight : 0;
    profiler->profile.truncated += ending == CP_STACK_TRUNCATED ? sample->weight : 0;
    return CLRPEEK_OK;
}

static void witness_sample(void *context, const struct cp_sample *sample)
{
    const struct clrpeek_profiler *profiler = context;
    cp_resolver_witness(profiler->resolver, sample);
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

cp_status cp_profiler_start(const struct cp_runtime *runtime, const struct clrpeek_process *process,
                            const struct cp_native_options *native,
                            const struct clrpeek_profiler_options *options,
                            struct clrpeek_profiler **started, struct clrpeek_error *error)
{
    struct clrpeek_profiler *profiler = calloc(1, sizeof(*profiler));
    if (!profiler)
        return cp_fail_no_memory(error);
    profiler->source = runtime->source;
    profiler->process = process;
    profiler->profile.is_wall = (options->flags & CLRPEEK_PROFILER_WALL) != 0;
    profiler->by_thread = options->flags & CLRPEEK_PROFILER_BY_THREAD;
    profiler->places.omits_lines = options->flags & CLRPEEK_PROFILER_NO_LINES;
    profiler->profile.period_ns = CP_SECOND / options->rate;
    cp_status status = cp_resolver_create(runtime, native, &profiler->places, &profiler->warnings,
                                          &profiler->resolver, error);
    if (!status) {
        cp_resolver_watch(profiler->resolver, false);
        status = open_sampler(profiler, options->flags, error);
    }
    start_clock(profiler);
    if (status)
        cp_profiler_free(profiler);
    else
        *started = profiler;
    return status;
}

cp_status cp_profiler_run(struct clrpeek_profiler *profiler, uint64_t deadline_ns,
                          struct clrpeek_error *error)
{
    CP_WATCH_ALLOCATIONS(&profiler->ran_out);
    cp_status status =
        profiler->sampler->run(profiler->sampler, deadline_ns, count_sample, profiler, error);
    profiler->profile.duration_ns = cp_now() - profiler->began_ns;
    cp_resolver_watch(profiler->resolver, false);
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
                        profile->broken, profiler->first_break.message);
    if (profile->truncated)
        cp_note_warning(
            notes, CP_SAMPLES_LOST, "%" PRIu64 " samples are under [truncated stack]: %s",
            profile->truncated,
            profile->stops_threads
                ? "at most 1 MB of one stack is copied"
                : "the kernel copies at most 64 KB of one stack, and --stop-threads 1 MB");
    note_lost_samples(profiler->sampler, notes);
    if (profiler->crowded_out)
        cp_note_gap(notes, CP_LIMIT_REACHED,
                    "%" PRIu64 " samples end in [too many stacks]; record for less long",
                    profiler->crowded_out);
    if (profiler->places.overflowed)
        cp_note_gap(notes, CP_LIMIT_REACHED,
                    "after %d different lines, the rest are [too many methods]", CP_PLACE_MAX);
    if ((profile->broken + profile->lost) * TOLERANCE > profile->samples)
        cp_notes_escalate(notes, CP_SAMPLES_LOST);
    if (profiler->ran_out)
        cp_note_out_of_memory(notes);
}

const struct clrpeek_profile *cp_profiler_describe(struct clrpeek_profiler *profiler)
{
    struct clrpeek_profile *profile = &profiler->profile;
    profile->lost = 0;
    for (enum cp_loss reason = 0; reason < CP_LOSS_COUNT; reason++)
        profile->lost += count_lost(profiler->sampler, reason);
    cp_notes_deinit(&profiler->report);
    cp_file_watch_report(&profiler->source->watch, &profiler->report);
    cp_notes_merge(&profiler->report, &profiler->source->notes);
    note_losses(profiler, &profiler->report);
    cp_notes_merge(&profiler->report, &profiler->warnings);
    profile->complete = !profiler->report.gaps;
    profile->diagnostics = profiler->report.diagnostics.items;
    profile->diagnostic_count = profiler->report.diagnostics.count;
    profile->warnings = profiler->report.texts.items;
    profile->warning_count = profiler->report.texts.count;
    profile->functions = profiler->places.functions.items;
    profile->function_count = profiler->places.functions.count;
    profile->locations = profiler->places.locations.items;
    profile->location_count = profiler->places.locations.count;
    return profile;
}

const struct clrpeek_process *cp_profiler_process(const struct clrpeek_profiler *profiler)
{
    return profiler->process;
}

void cp_profiler_visit(struct clrpeek_profiler *profiler, clrpeek_sampled_stack_visitor *visit,
                       void *context)
{
    const struct clrpeek_location **locations = profiler->stack.locations.items;
    CP_FOR_EACH(leaf, &profiler->tree.nodes) {
        if (!leaf->samples)
            continue;
        struct clrpeek_sampled_stack stack = {.locations = locations, .samples = leaf->samples};
        const struct cp_call_node *node = leaf;
        for (; node->parent; node = cp_call_tree_node(&profiler->tree, node->parent))
            locations[stack.location_count++] = profiler->places.locations.items[node->label];
        stack.thread = profiler->by_thread
                           ? profiler->threads.locations.items[node->label / 2]->function->name
                           : NULL;
        stack.is_idle = node->label % 2;
        bool is_in_kernel =
            stack.location_count > 1 && locations[0]->function->kind == CLRPEEK_FUNCTION_KERNEL;
        stack.owner = locations[is_in_kernel ? 1 : 0]->function;
        visit(context, &stack);
    }
}

void cp_profiler_clear(struct clrpeek_profiler *profiler)
{
    /* Keeping the nodes spares each sleeping thread another stop. */
    CP_FOR_EACH(node, &profiler->tree.nodes)
        node->samples = 0;
    if (profiler->tree.nodes.count > NODE_MAX / 4) {
        cp_call_tree_deinit(&profiler->tree);
        profiler->sampler->forget_memos = true;
    }
    struct clrpeek_profile *profile = &profiler->profile;
    profile->samples = profile->broken = profile->truncated = profile->duration_ns = 0;
    memset(profiler->sampler->lost, 0, sizeof(profiler->sampler->lost));
    profiler->crowded_out = 0;
    start_clock(profiler);
}

void cp_profiler_free(struct clrpeek_profiler *profiler)
{
    if (!profiler)
        return;
    if (profiler->sampler)
        profiler->sampler->close(profiler->sampler);
    cp_resolver_destroy(profiler->resolver);
    cp_places_deinit(&profiler->threads);
    cp_places_deinit(&profiler->places);
    cp_call_tree_deinit(&profiler->tree);
    cp_vector_deinit(&profiler->stack.locations);
    cp_notes_deinit(&profiler->warnings);
    cp_notes_deinit(&profiler->report);
    free(profiler);
}
