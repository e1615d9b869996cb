/* The Semi-NCA algorithm, arranged so that four arrays serve every phase. A "number" is a node's
 * place in a depth-first search; the root has 1, and a node that it does not reach has 0. */
#include "analysis/graph/dominators.h"

#include "analysis/graph/pages.h"

enum {
    ROOT = 1,
    AHEAD = 12, /* how many entries early a load that may miss the cache is started */
};

struct work {
    const struct cp_digraph *graph;
    struct cp_meter meter;
    uint32_t last; /* the highest number */

    /* A bit for each move of the search: set going down, and clear going back. The parents are
     * recovered from it once path compression has overwritten them. */
    uint64_t *moves;

    uint32_t *numbers; /* by node; the others are by number */
    union {
        uint32_t *parents;
        uint32_t *ancestors; /* in the forest of the numbers that are done */
        uint32_t *dominators;
    };
    union {
        uint32_t *cursors; /* of a node that the search is inside: its next edge */
        uint32_t *labels;  /* the least semidominator on the way up to the ancestor */
        uint32_t *jumps;   /* to some higher dominator, so that a climb takes log n steps */
        uint32_t *spans;
    };
    union {
        uint32_t *late_counts; /* of edges from higher numbers */
        uint32_t *late_starts;
        uint32_t *semidominators;
        uint32_t *depths;
        uint32_t *positions;
    };
};

/* On the way back up a long list, the nodes to come are those just below `number`. The cursor of
 * one that is done already is a label, and only wastes a fetch. Unless it is made to inline this,
 * GCC takes it for a function without effect, and drops the call. */
__attribute__((always_inline)) static inline void prefetch_way_back(const struct work *work,
                                                                    uint32_t number)
{
    const struct cp_digraph *graph = work->graph;
    if (number <= 2 * AHEAD)
        return;
    __builtin_prefetch(&graph->targets[work->cursors[number - 2 * AHEAD]]);
    uint32_t edge = work->cursors[number - AHEAD];
    if (edge && edge < cp_digraph_edge_count(graph)) {
        __builtin_prefetch(&graph->first_edge[graph->targets[edge - 1]]);
        __builtin_prefetch(&work->numbers[graph->targets[edge]]);
    }
}

/* Going down, each load waits for the last. But the links of a list were often made at a steady
 * pace, and so lie at a steady distance. */
struct pace {
    uint32_t node, step;
};

static inline void prefetch_way_down(const struct work *work, struct pace *pace, uint32_t node)
{
    const struct cp_digraph *graph = work->graph;
    uint32_t step = node - pace->node, near = node + AHEAD * step, far = near + AHEAD * step;
    if (step == pace->step && near < graph->node_count && far < graph->node_count) {
        __builtin_prefetch(&work->numbers[far]);
        __builtin_prefetch(&graph->first_edge[far]);
        __builtin_prefetch(&graph->targets[graph->first_edge[near]]);
    }
    *pace = (struct pace){node, step};
}

/* Needs no stack: a node is the target of the edge before its parent's cursor. An edge from a lower
 * number offers that number as a semidominator, so only the late ones are left for afterwards. */
static cp_status search(struct work *work)
{
    const uint32_t *first_edge = work->graph->first_edge, *targets = work->graph->targets;
    uint32_t *numbers = work->numbers, *parents = work->parents, *labels = work->labels;
    uint32_t root = cp_digraph_root(work->graph);
    uint32_t current = ROOT, last = ROOT, edge = first_edge[root], end = first_edge[root + 1];
    uint64_t move = 0;
    struct pace pace = {0};

    work->meter.activity = "following references";
    numbers[root] = ROOT;
    while (edge < end || current != ROOT) {
        if (edge == end) {
            uint32_t parent = parents[current];
            labels[current] = parent;
            current = parent;
            move++;
            prefetch_way_back(work, current);
            edge = work->cursors[current];
            uint32_t node = current == ROOT ? root : targets[work->cursors[parents[current]] - 1];
            end = first_edge[node + 1];
            continue;
        }
        uint32_t soon = targets[cp_min((uint64_t)edge + AHEAD, end - 1)];
        __builtin_prefetch(&numbers[soon]);
        __builtin_prefetch(&first_edge[soon]);
        __builtin_prefetch(&first_edge[targets[edge]]);
        uint32_t node = targets[edge++], number = numbers[node];
        if (number > current) {
            labels[number] = cp_min(labels[number], current);
        } else if (number) {
            if (number < current && number != ROOT)
                work->late_counts[number]++;
        } else {
            numbers[node] = ++last;
            parents[last] = current;
            cp_bitmap_set(work->moves, move++);
            if (first_edge[node] == first_edge[node + 1]) {
                labels[last] = current;
                move++;
            } else {
                prefetch_way_down(work, &pace, node);
                work->cursors[current] = edge;
                current = last;
                edge = first_edge[node];
                end = first_edge[node + 1];
            }
            cp_status status = cp_meter_step(&work->meter, last, root);
            if (status)
                return status;
        }
    }
    work->last = last;
    return CLRPEEK_OK;
}

/* Lists the sources of the late edges into the numbers from `low` to `high`. */
static cp_status gather_late_edges(struct work *work, uint32_t low, uint32_t high,
                                   uint32_t *sources)
{
    const struct cp_digraph *graph = work->graph;
    const uint32_t *numbers = work->numbers, *targets = graph->targets;
    uint32_t edge_count = cp_digraph_edge_count(graph);
    work->meter.activity = "reversing references";
    for (uint32_t node = 0; node < graph->node_count; node++) {
        cp_status status = cp_meter_step(&work->meter, node, graph->node_count);
        if (status)
            return status;
        uint32_t source = numbers[node];
        if (source <= low)
            continue;
        uint32_t highest = cp_min(high, source - 1), end = graph->first_edge[node + 1];
        for (uint32_t edge = graph->first_edge[node]; edge < end; edge++) {
            if (edge_count - edge > 2 * AHEAD) {
                __builtin_prefetch(&numbers[targets[edge + 2 * AHEAD]]);
                __builtin_prefetch(&work->late_starts[numbers[targets[edge + AHEAD]]]);
            }
            uint32_t number = numbers[targets[edge]];
            if (number - low <= highest - low)
                sources[--work->late_starts[number]] = source;
        }
    }
    return CLRPEEK_OK;
}

/* The least semidominator among `number` and its ancestors above `limit`. Halves the path. */
static uint32_t least_above(struct work *work, uint32_t number, uint32_t limit)
{
    uint32_t *ancestors = work->ancestors, *labels = work->labels;
    uint32_t least = UINT32_MAX;
    for (; number > limit; number = ancestors[number]) {
        uint32_t ancestor = ancestors[number];
        if (ancestor > limit) {
            labels[number] = cp_min(labels[number], labels[ancestor]);
            ancestors[number] = ancestors[ancestor];
        }
        least = cp_min(least, labels[number]);
    }
    return least;
}

static cp_status settle_semidominators(struct work *work, uint32_t low, uint32_t high,
                                       const uint32_t *sources, uint32_t source_count)
{
    work->meter.activity = "finding shared objects";
    for (uint32_t number = high; number >= low; number--) {
        uint32_t end = number == low ? source_count : work->late_starts[number - 1];
        uint32_t least = work->labels[number];
        for (uint32_t i = work->late_starts[number]; i < end && least != ROOT; i++) {
            if (source_count - i > 2 * AHEAD) {
                __builtin_prefetch(&work->ancestors[sources[i + 2 * AHEAD]]);
                __builtin_prefetch(&work->labels[sources[i + 2 * AHEAD]]);
                __builtin_prefetch(&work->ancestors[work->ancestors[sources[i + AHEAD]]]);
                __builtin_prefetch(&work->labels[work->ancestors[sources[i + AHEAD]]]);
            }
            least = cp_min(least, least_above(work, sources[i], number));
        }
        work->labels[number] = work->semidominators[number] = least;
        cp_status status = cp_meter_step(&work->meter, work->last - number, work->last);
        if (status)
            return status;
    }
    return CLRPEEK_OK;
}

/* Late edges are reversed in rounds, so that a dense graph needs no full second copy. */
static cp_status find_semidominators(struct work *work)
{
    uint32_t capacity = cp_digraph_edge_count(work->graph) / 4 * 3;
    for (uint32_t high = work->last; high > ROOT;) {
        uint32_t low = high + 1, count = 0;
        do {
            low--;
            count += work->late_counts[low];
            work->late_starts[low] = count;
        } while (low - 1 > ROOT && count + work->late_counts[low - 1] <= capacity);

        CP_AUTO_PAGES uint32_t *sources = cp_pages_new(uint32_t, count);
        if (!sources)
            return cp_fail_no_memory(work->meter.error);
        cp_status status = count ? gather_late_edges(work, low, high, sources) : CLRPEEK_OK;
        if (!status)
            status = settle_semidominators(work, low, high, sources, count);
        if (status)
            return status;
        high = low - 1;
    }
    return CLRPEEK_OK;
}

static void recover_parents(struct work *work)
{
    uint32_t current = ROOT, number = ROOT;
    for (uint64_t move = 0; number < work->last; move++) {
        if (cp_bitmap_has(work->moves, move)) {
            work->parents[++number] = current;
            current = number;
        } else {
            current = work->parents[current];
        }
    }
}

/* The dominator is the first of the parent's that is no later than the semidominator. Climbing one
 * at a time would be quadratic on a linked list whose values are also in a table. */
static cp_status find_dominators(struct work *work)
{
    uint32_t *dominators = work->dominators, *jumps = work->jumps, *depths = work->depths;
    work->meter.activity = "finding dominators";
    jumps[ROOT] = ROOT;
    depths[ROOT] = 0;
    for (uint32_t number = ROOT + 1; number <= work->last; number++) {
        uint32_t limit = work->semidominators[number], above = work->parents[number];
        while (above > limit)
            above = jumps[above] >= limit ? jumps[above] : dominators[above];
        dominators[number] = above;

        uint32_t near = jumps[above], far = jumps[near];
        jumps[number] = depths[above] - depths[near] == depths[near] - depths[far] ? far : above;
        depths[number] = depths[above] + 1;
        cp_status status = cp_meter_step(&work->meter, number, work->last);
        if (status)
            return status;
    }
    return CLRPEEK_OK;
}

/* Each node's children are in the order of the search. */
static cp_status find_positions(struct work *work)
{
    uint32_t *spans = work->spans, *positions = work->positions, *dominators = work->dominators;
    cp_status status = CLRPEEK_OK;
    work->meter.activity = "ordering the dominator tree";
    for (uint32_t number = ROOT; number <= work->last; number++)
        spans[number] = 1;
    /* For now a position counts back from the end of the dominator's span. */
    for (uint32_t number = work->last; !status && number > ROOT; number--) {
        spans[dominators[number]] += spans[number];
        positions[number] = spans[dominators[number]] - 1;
        status = cp_meter_step(&work->meter, number, 0);
    }
    positions[ROOT] = 0;
    for (uint32_t number = ROOT + 1; !status && number <= work->last; number++) {
        uint32_t above = dominators[number];
        positions[number] = positions[above] + spans[above] - positions[number];
        status = cp_meter_step(&work->meter, number, 0);
    }
    return status;
}

/* The tree takes over two arrays that have done their work. */
static cp_status lay_out(struct work *work, struct cp_dominator_tree *tree)
{
    const uint32_t *numbers = work->numbers, *positions = work->positions;
    struct cp_dominator_tree made = {work->last, .nodes = work->dominators, .spans = work->numbers};
    for (uint32_t node = 0, count = work->graph->node_count; node < count; node++) {
        if (count - node > AHEAD)
            __builtin_prefetch(&positions[numbers[node + AHEAD]]);
        if (numbers[node])
            made.nodes[positions[numbers[node]]] = node;
        cp_status status = cp_meter_step(&work->meter, node, count);
        if (status)
            return status;
    }
    for (uint32_t number = ROOT; number <= work->last; number++)
        made.spans[positions[number]] = work->spans[number];
    work->dominators = work->numbers = NULL;
    *tree = made;
    return CLRPEEK_OK;
}

static void work_deinit(struct work *work)
{
    cp_pages_free(work->moves);
    cp_pages_free(work->numbers);
    cp_pages_free(work->parents);
    cp_pages_free(work->labels);
    cp_pages_free(work->late_counts);
}

cp_status cp_dominator_tree_build(const struct cp_digraph *graph, const struct cp_meter *meter,
                                  struct cp_dominator_tree *tree)
{
    size_t count = (size_t)graph->node_count + 1;
    CP_CLEANUP(work_deinit)
    struct work work = {
        .graph = graph,
        .meter = *meter,
        .moves = cp_bitmap_new(2 * count),
        .numbers = cp_pages_new(uint32_t, count),
        .parents = cp_pages_new(uint32_t, count),
        .labels = cp_pages_new(uint32_t, count),
        .late_counts = cp_pages_new(uint32_t, count),
    };
    if (!work.moves || !work.numbers || !work.parents || !work.labels || !work.late_counts)
        return cp_fail_no_memory(meter->error);

    cp_status status = search(&work);
    if (!status)
        status = find_semidominators(&work);
    if (status)
        return status;
    recover_parents(&work);
    status = find_dominators(&work);
    if (!status)
        status = find_positions(&work);
    return status ? status : lay_out(&work, tree);
}

void cp_dominator_tree_deinit(struct cp_dominator_tree *tree)
{
    cp_pages_free(tree->nodes);
    cp_pages_free(tree->spans);
    *tree = (struct cp_dominator_tree){0};
}
