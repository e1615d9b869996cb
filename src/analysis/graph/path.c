#include "analysis/graph/path.h"

#include "analysis/graph/claims.h"
#include "analysis/graph/pages.h"
#include "analysis/roots.h"
#include "base/text.h"

enum {
    MAX_PERIOD = 8,
    MIN_ROUNDS = 3,
    MIN_FOLDED = 8, /* objects in a run */
    /* A path that does not fold keeps this many steps at each end. */
    END_STEPS = 100,
    /* Many paths can share a run of millions of objects, and each has to walk it. Their lengths may
     * add up to this much, and to so many times the heap's objects besides. */
    LENGTH_BUDGET = 1 << 24,
    LENGTH_BUDGET_PER_OBJECT = 2,
};

struct path_maker {
    struct cp_graph *graph;
    struct cp_trail trail;
    CP_VECTOR(const struct clrpeek_step *) steps;
};

struct run {
    uint32_t period;
    size_t rounds;
    bool varies[MAX_PERIOD]; /* in its field */
};

static uint32_t node_at(const struct path_maker *maker, size_t index)
{
    return maker->graph->links.targets[maker->trail.edges[index]];
}

static uint32_t slot_at(const struct path_maker *maker, size_t index)
{
    return cp_graph_slot(maker->graph, maker->trail.edges[index]);
}

static uint32_t type_at(const struct path_maker *maker, size_t index)
{
    return cp_graph_type(maker->graph, node_at(maker, index));
}

/* How many whole rounds of `period` types there are from `start` on, the last object apart. */
static size_t count_rounds(const struct path_maker *maker, size_t start, uint32_t period)
{
    /* The way into a run, such as `head`, is not part of it. */
    size_t end = start + period, last = maker->trail.length - 1;
    if (end >= last || type_at(maker, start - 1) != type_at(maker, end - 1))
        return 1;
    while (end < last && type_at(maker, end) == type_at(maker, end - period))
        end++;
    return (end - start) / period;
}

static struct run find_run(const struct path_maker *maker, size_t start)
{
    for (uint32_t period = 1; start && period <= MAX_PERIOD; period++) {
        struct run run = {.period = period, .rounds = count_rounds(maker, start, period)};
        if (run.rounds < MIN_ROUNDS || run.rounds * period < MIN_FOLDED)
            continue;
        for (uint32_t i = 0; i < period; i++) {
            uint32_t slot = slot_at(maker, start + i);
            for (size_t round = 1; round < run.rounds && !run.varies[i]; round++)
                run.varies[i] = slot_at(maker, start + round * period + i) != slot;
        }
        return run;
    }
    return (struct run){.period = 1, .rounds = 1};
}

static struct clrpeek_step *add_step(struct path_maker *maker, size_t index)
{
    struct cp_graph *graph = maker->graph;
    struct clrpeek_step *step = cp_arena_new(graph->runtime->arena, struct clrpeek_step, 1);
    if (!step || !cp_vector_push(&maker->steps, step))
        return NULL;
    uint32_t node = node_at(maker, index);
    *step = (struct clrpeek_step){
        .object = cp_graph_address(graph, node),
        .type = cp_graph_type_name(graph, node),
        .size = cp_graph_size(graph, node),
        .kind = index ? CLRPEEK_STEP_FIELD : CLRPEEK_STEP_ROOT,
        .period = 1,
        .repeat = 1,
        .origin = cp_graph_type_origin(graph, cp_graph_type(graph, node)),
    };
    return step;
}

static void name_field(const struct path_maker *maker, size_t index, struct clrpeek_step *step)
{
    CP_AUTO_TEXT struct cp_text text = {0};
    step->kind = cp_graph_describe_edge(&text, maker->graph, node_at(maker, index - 1),
                                        maker->trail.edges[index]);
    if (text.length)
        step->field = cp_text_keep(&text, maker->graph->runtime->arena);
}

static bool add_run(struct path_maker *maker, size_t start, const struct run *run)
{
    for (uint32_t i = 0; i < run->period; i++) {
        struct clrpeek_step *step = add_step(maker, start + i);
        if (!step)
            return false;
        if (start && !run->varies[i])
            name_field(maker, start + i, step);
        if (i == 0) {
            step->period = run->period;
            step->repeat = run->rounds;
        }
    }
    return true;
}

static bool add_steps(struct path_maker *maker)
{
    for (size_t index = 0, length = maker->trail.length; index < length;) {
        struct run run = find_run(maker, index);
        if (run.rounds == 1 && maker->steps.count >= END_STEPS && length - index > END_STEPS + 1) {
            struct clrpeek_step *step = add_step(maker, index);
            if (!step)
                return false;
            step->kind = CLRPEEK_STEP_OMITTED;
            step->repeat = length - index - END_STEPS;
            index += step->repeat;
        } else if (add_run(maker, index, &run)) {
            index += run.period * run.rounds;
        } else {
            return false;
        }
    }
    return true;
}

struct clrpeek_path *cp_path_make(struct cp_graph *graph, struct cp_trail trail)
{
    struct cp_arena *arena = graph->runtime->arena;
    struct cp_graph_root *root =
        &graph->roots.items[trail.edges[0] - graph->links.first_edge[graph->object_count]];
    root->record.type = cp_graph_type_name(graph, root->node);
    cp_root_note_doubt(graph->runtime, &root->record);

    struct path_maker maker = {graph, trail, {0}};
    struct clrpeek_path path = {
        .root = &root->record,
        .length = trail.length,
        .count = 1,
        .slot_count = 1,
        .bytes = cp_graph_size(graph, node_at(&maker, trail.length - 1)),
    };
    if (add_steps(&maker)) {
        path.step_count = maker.steps.count;
        path.steps = cp_arena_copy(arena, maker.steps.items, path.step_count * sizeof(*path.steps));
    }
    cp_vector_deinit(&maker.steps);
    struct clrpeek_path *kept = path.steps ? cp_arena_copy(arena, &path, sizeof(path)) : NULL;
    return kept && cp_claims_add(graph, kept, trail) ? kept : NULL;
}

struct clrpeek_path *cp_path_from_search(struct cp_graph *graph, const struct cp_search *search,
                                         uint32_t node)
{
    size_t length = 0;
    for (uint32_t at = node; at != graph->object_count; at = search->parents[at])
        length++;
    CP_AUTO_PAGES uint32_t *edges = cp_pages_new(uint32_t, length);
    if (!edges)
        return NULL;
    for (size_t index = length; index--; node = search->parents[node])
        edges[index] = search->edges[node];
    return cp_path_make(graph, (struct cp_trail){edges, length});
}

cp_status cp_paths_fill(struct cp_graph *graph, const struct cp_path_source *source,
                        size_t max_paths, struct clrpeek_paths *answer, struct clrpeek_error *error)
{
    size_t wanted = max_paths ? cp_min(max_paths, source->count) : source->count, count = 0;
    const struct clrpeek_path **paths =
        cp_arena_new(graph->runtime->arena, const struct clrpeek_path *, wanted + 1);
    if (!paths)
        return cp_fail_no_memory(error);

    struct cp_meter meter = cp_graph_meter(graph, "naming paths", error);
    uint64_t budget = LENGTH_BUDGET + (uint64_t)graph->object_count * LENGTH_BUDGET_PER_OBJECT;
    for (uint64_t spent = 0; count < wanted && spent < budget; count++) {
        cp_status status = cp_meter_poll(&meter, count, wanted);
        if (status)
            return status;
        paths[count] = source->make(source->context, count);
        if (!paths[count])
            return cp_fail_no_memory(error);
        spent += paths[count]->length;
    }
    if (count < wanted)
        cp_note_gap(graph->runtime->notes, CP_LIMIT_REACHED,
                    "the paths are so long that only %zu of %zu are listed", count, source->count);

    cp_claims_settle(graph, paths, count);
    for (size_t i = 0; i < count; i++) {
        if (paths[i])
            paths[answer->path_count++] = paths[i];
    }
    answer->complete = cp_graph_is_complete(graph);
    answer->was_running = graph->whole && !graph->was_still;
    answer->paths = paths;
    answer->path_total = source->count;
    answer->unconfirmed_count = (uint32_t)(count - answer->path_count);
    answer->liveness = source->count      ? CLRPEEK_LIVENESS_ROOTED
                       : answer->complete ? CLRPEEK_LIVENESS_UNROOTED
                                          : CLRPEEK_LIVENESS_UNKNOWN;
    return CLRPEEK_OK;
}
