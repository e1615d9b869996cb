#include "analysis/profile/profiler.h"

#include <inttypes.h>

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
    /* After a sample that may have been read too late, others are read at once for this long. */
    HURRY = CP_SECOND,
};

struct clrpeek_profiler {
    struct cp_sampler *sampler;
    struct cp_resolver *resolver;
    struct cp_source *source;
    bool by_thread;
    struct cp_places threads; /* their names, as labels */
    struct cp_places places;
    /* The outermost node of a stack is the number of its thread's name. The others are locations.
     */
    struct cp_call_tree tree;
    struct cp_resolved_stack stack; /* has room for the deepest in the tree */

    struct clrpeek_profile profile;
    uint64_t began_ns, crowded_out;
    struct clrpeek_error first_break;
    struct cp_notes warnings, report;
};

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
    uint32_t node = cp_call_tree_get(tree, 0, thread);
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
    if (status)
        return status;
    uint32_t node = label_stack(profiler, sample) ? file_stack(profiler, sample) : 0;
    if (!node)
        return cp_fail_no_memory(error);
    if (stack->ending == CP_STACK_BROKEN && !profiler->profile.broken)
        profiler->first_break = stack->problem;
    if (stack->has_gap || stack->ending == CP_STACK_BROKEN)
        profiler->sampler->hurry_until_ns = cp_now() + HURRY;
    cp_resolver_watch(profiler->resolver, cp_now() < profiler->sampler->hurry_until_ns);
    sample->memo = node << ENDING_BITS | stack->ending;
    return CLRPEEK_OK;
}

static cp_status count_sample(void *context, struct cp_sample *sample, struct clrpeek_error *error)
{
    struct clrpeek_profiler *profiler = context;
    cp_status status = sample->memo ? CLRPEEK_OK : find_stack(profiler, sample, error);
    if (status)
        return status;
    enum cp_stack_ending ending = sample->memo % (1 << ENDING_BITS);
    cp_call_tree_node(&profiler->tree, sample->memo >> ENDING_BITS)->samples += sample->weight;
    profiler->profile.samples += sample->weight;
    profiler->profile.broken += ending == CP_STACK_BROKEN ? sample->weight : 0;
    profiler->profile.truncated += ending == CP_STACK_TRUNCATED ? sample->weight : 0;
    return CLRPEEK_OK;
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
        cp_note_warning(&profiler->warnings, "%s; so each sample stops its thread for a moment",
                        refusal.message);
    }
    profiler->profile.stops_threads = true;
    return cp_stop_sampler_open(profiler->source, period, flags & CLRPEEK_PROFILER_WALL,
                                &profiler->sampler, error);
}

cp_status cp_profiler_start(const struct cp_runtime *runtime,
                            const struct cp_native_options *native,
                            const struct clrpeek_profiler_options *options,
                            struct clrpeek_profiler **started, struct clrpeek_error *error)
{
    struct clrpeek_profiler *profiler = calloc(1, sizeof(*profiler));
    if (!profiler)
        return cp_fail_no_memory(error);
    profiler->source = runtime->source;
    profiler->by_thread = options->flags & CLRPEEK_PROFILER_BY_THREAD;
    profiler->places.omits_lines = options->flags & CLRPEEK_PROFILER_NO_LINES;
    profiler->profile.period_ns = CP_SECOND / options->rate;
    cp_status status = cp_resolver_create(runtime, native, &profiler->places, &profiler->warnings,
                                          &profiler->resolver, error);
    if (!status) {
        cp_resolver_watch(profiler->resolver, false);
        status = open_sampler(profiler, options->flags, error);
    }
    profiler->began_ns = cp_now();
    if (status)
        cp_profiler_free(profiler);
    else
        *started = profiler;
    return status;
}

cp_status cp_profiler_run(struct clrpeek_profiler *profiler, uint64_t deadline_ns,
                          struct clrpeek_error *error)
{
    cp_status status =
        profiler->sampler->run(profiler->sampler, deadline_ns, count_sample, profiler, error);
    profiler->profile.duration_ns = cp_now() - profiler->began_ns;
    cp_resolver_watch(profiler->resolver, false);
    return status;
}

/* Says what is missing, and whether so much that it matters. */
static void note_losses(const struct clrpeek_profiler *profiler, struct cp_notes *notes)
{
    const struct clrpeek_profile *profile = &profiler->profile;
    if (profile->broken)
        cp_note_warning(notes, "%" PRIu64 " samples are under [broken stack]; in the first, %s",
                        profile->broken, profiler->first_break.message);
    if (profile->truncated)
        cp_note_warning(
            notes, "%" PRIu64 " samples are under [truncated stack]: %s", profile->truncated,
            profile->stops_threads
                ? "at most 1 MB of one stack is copied"
                : "the kernel copies at most 64 KB of one stack, and --stop-threads 1 MB");
    if (profile->lost)
        cp_note_warning(notes,
                        "%" PRIu64 " samples were lost, as they came faster than they were read",
                        profile->lost);
    if (profiler->crowded_out)
        cp_note_gap(notes, "%" PRIu64 " samples end in [too many stacks]; record for less long",
                    profiler->crowded_out);
    if (profiler->places.overflowed)
        cp_note_gap(notes, "after %d different lines, the rest are [too many methods]",
                    CP_PLACE_MAX);
    notes->incomplete |= (profile->broken + profile->lost) * TOLERANCE > profile->samples;
}

const struct clrpeek_profile *cp_profiler_describe(struct clrpeek_profiler *profiler)
{
    struct clrpeek_profile *profile = &profiler->profile;
    profile->lost = profiler->sampler->lost;
    cp_notes_deinit(&profiler->report);
    cp_notes_merge(&profiler->report, &profiler->source->notes);
    note_losses(profiler, &profiler->report);
    cp_notes_merge(&profiler->report, &profiler->warnings);
    profile->complete = !profiler->report.incomplete;
    profile->warnings = profiler->report.texts.items;
    profile->warning_count = profiler->report.texts.count;
    profile->functions = profiler->places.functions.items;
    profile->function_count = profiler->places.functions.count;
    profile->locations = profiler->places.locations.items;
    profile->location_count = profiler->places.locations.count;
    return profile;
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
                           ? profiler->threads.locations.items[node->label]->function->name
                           : NULL;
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
    profiler->sampler->lost = profiler->crowded_out = 0;
    profiler->began_ns = cp_now();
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
