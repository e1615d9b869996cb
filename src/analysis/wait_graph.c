/* Those that can go on are peeled off as in a topological sort. The cycles among the rest are the
 * strongly connected components of Tarjan's algorithm, here without recursion. */
#include "analysis/wait_graph.h"

#include <string.h>

/* The neighbours of node n are those from `others[first[n]]` up to `others[first[n + 1]]`. */
struct adjacency {
    uint32_t *first, *others;
};

struct visit {
    uint32_t order, lowest; /* from 1, in the order of visits */
    uint32_t next_edge, parent;
    bool is_open; /* visited, and in no component yet */
};

struct search {
    struct cp_wait_graph *graph;
    uint32_t count;
    struct adjacency waiters, awaited;
    uint32_t *missing; /* how many more must go on before it can; not 0 for one that is stuck */
    uint32_t *stack, depth;
    struct visit *visits;
    uint32_t visit_count;
};

static void search_deinit(struct search *search)
{
    free(search->waiters.first);
    free(search->waiters.others);
    free(search->awaited.first);
    free(search->awaited.others);
    free(search->missing);
    free(search->stack);
    free(search->visits);
}

static bool list_neighbours(struct search *search, bool is_forward, struct adjacency *list)
{
    const struct cp_wait_graph *graph = search->graph;
    list->first = calloc((size_t)search->count + 1, sizeof(*list->first));
    list->others = calloc(graph->edges.count + 1, sizeof(*list->others));
    if (!list->first || !list->others)
        return false;
    CP_FOR_EACH(edge, &graph->edges)
        list->first[is_forward ? edge->waiter : edge->awaited]++;
    for (uint32_t i = 0; i < search->count; i++)
        list->first[i + 1] += list->first[i];
    for (size_t i = graph->edges.count; i-- > 0;) {
        struct cp_wait_edge edge = graph->edges.items[i];
        uint32_t place = --list->first[is_forward ? edge.waiter : edge.awaited];
        list->others[place] = is_forward ? edge.awaited : edge.waiter;
    }
    return true;
}

/* Fills in `missing`, and says whether any is stuck. Waits up to `lasting` count as endless. */
static bool find_stuck(struct search *search, enum cp_wait_end lasting)
{
    const struct cp_wait_graph *graph = search->graph;
    memset(search->missing, 0, search->count * sizeof(*search->missing));
    CP_FOR_EACH(edge, &graph->edges) {
        const struct cp_waiter *waiter = &graph->waiters.items[edge->waiter];
        uint32_t *missing = &search->missing[edge->waiter];
        if (waiter->end <= lasting)
            *missing = waiter->needs_any ? 1 : *missing + 1;
    }
    uint32_t *freed = search->stack, count = 0;
    for (uint32_t i = 0; i < search->count; i++) {
        if (!search->missing[i])
            freed[count++] = i;
    }
    for (uint32_t next = 0; next < count; next++) {
        const uint32_t *first = &search->waiters.first[freed[next]];
        for (uint32_t i = first[0]; i < first[1]; i++) {
            uint32_t waiter = search->waiters.others[i];
            if (search->missing[waiter] && --search->missing[waiter] == 0)
                freed[count++] = waiter;
        }
    }
    return count < search->count;
}

static bool awaits_itself(const struct search *search, uint32_t node)
{
    for (uint32_t i = search->awaited.first[node]; i < search->awaited.first[node + 1]; i++) {
        if (search->awaited.others[i] == node)
            return true;
    }
    return false;
}

/* A component that takes in a certain deadlock is not a possible one as well. */
static bool close_component(struct search *search, uint32_t root,
                            enum clrpeek_deadlock_verdict verdict)
{
    struct cp_wait_graph *graph = search->graph;
    uint32_t count = 0, node;
    bool is_new = true;
    do {
        node = search->stack[--search->depth];
        search->visits[node].is_open = false;
        is_new &= !graph->waiters.items[node].cycle;
        count++;
    } while (node != root);
    if (!is_new || (count == 1 && !awaits_itself(search, root)))
        return true;

    struct cp_wait_cycle cycle = {verdict, (uint32_t)graph->members.count, count};
    if (!cp_vector_push(&graph->cycles, cycle))
        return false;
    for (uint32_t i = 0; i < count; i++) {
        node = search->stack[search->depth + i];
        graph->waiters.items[node].cycle = (uint32_t)graph->cycles.count;
        if (!cp_vector_push(&graph->members, node))
            return false;
    }
    return true;
}

static uint32_t enter(struct search *search, uint32_t node, uint32_t parent)
{
    uint32_t order = ++search->visit_count;
    search->visits[node] = (struct visit){order, order, search->awaited.first[node], parent, true};
    search->stack[search->depth++] = node;
    return node;
}

static bool search_from(struct search *search, uint32_t root, enum clrpeek_deadlock_verdict verdict)
{
    for (uint32_t node = enter(search, root, root);;) {
        struct visit *visit = &search->visits[node];
        if (visit->next_edge < search->awaited.first[node + 1]) {
            uint32_t awaited = search->awaited.others[visit->next_edge++];
            if (search->missing[awaited] && !search->visits[awaited].order)
                node = enter(search, awaited, node);
            else if (search->visits[awaited].is_open)
                visit->lowest = (uint32_t)cp_min(visit->lowest, search->visits[awaited].order);
            continue;
        }
        if (visit->lowest == visit->order && !close_component(search, node, verdict))
            return false;
        if (node == root)
            return true;
        node = visit->parent;
        search->visits[node].lowest = (uint32_t)cp_min(search->visits[node].lowest, visit->lowest);
    }
}

/* Among those that `find_stuck` left. */
static bool find_cycles(struct search *search, enum clrpeek_deadlock_verdict verdict)
{
    memset(search->visits, 0, search->count * sizeof(*search->visits));
    search->visit_count = 0;
    for (uint32_t i = 0; i < search->count; i++) {
        if (search->missing[i] && !search->visits[i].order && !search_from(search, i, verdict))
            return false;
    }
    return true;
}

static bool judge(struct search *search)
{
    size_t count = search->count;
    search->missing = calloc(count + 1, sizeof(*search->missing));
    search->stack = calloc(count + 1, sizeof(*search->stack));
    if (!search->missing || !search->stack || !list_neighbours(search, false, &search->waiters))
        return false;
    if (!find_stuck(search, CP_WAIT_MAY_END))
        return true;

    search->visits = calloc(count + 1, sizeof(*search->visits));
    if (!search->visits || !list_neighbours(search, true, &search->awaited))
        return false;
    find_stuck(search, CP_WAIT_IS_ENDLESS);
    if (!find_cycles(search, CLRPEEK_DEADLOCK_CERTAIN))
        return false;
    for (size_t i = 0; i < count; i++) {
        struct cp_waiter *waiter = &search->graph->waiters.items[i];
        waiter->is_behind_deadlock = search->missing[i] && !waiter->cycle;
    }
    find_stuck(search, CP_WAIT_MAY_END);
    return find_cycles(search, CLRPEEK_DEADLOCK_POSSIBLE);
}

bool cp_wait_graph_judge(struct cp_wait_graph *graph)
{
    graph->cycles.count = graph->members.count = 0;
    CP_FOR_EACH(waiter, &graph->waiters)
        *waiter = (struct cp_waiter){waiter->end, .needs_any = waiter->needs_any};
    if (graph->waiters.count >= UINT32_MAX || graph->edges.count >= UINT32_MAX)
        return false;
    struct search search = {graph, .count = (uint32_t)graph->waiters.count};
    bool is_done = judge(&search);
    search_deinit(&search);
    return is_done;
}

void cp_wait_graph_deinit(struct cp_wait_graph *graph)
{
    cp_vector_deinit(&graph->waiters);
    cp_vector_deinit(&graph->edges);
    cp_vector_deinit(&graph->cycles);
    cp_vector_deinit(&graph->members);
}
