/* Leaks of no known shape: collections that only grow. The large ones are picked from the copy of
 * the graph, and their gauges are read during the watch. Only if one rises is the graph searched,
 * for whose it is, what it holds, and whether something will stop it. */
#include "analysis/graph/claims.h"
#include "analysis/graph/pages.h"
#include "analysis/graph/path.h"
#include "analysis/graph/users_field.h"
#include "analysis/report/vitals.h"
#include "base/compare.h"
#include "diagnosis/diagnosis.h"

enum {
    ITEMS_MIN = 500,
    /* An array with room for so many. */
    ARRAY_BYTES_MIN = ITEMS_MIN * sizeof(uint32_t),
    COUNTED_MAX = 4096, /* of those with such an array, and again of the kinds that have none */
    GAUGES_MAX = 128,
    DESCRIBED_MAX = 32,
    NEW_ITEMS_MIN = 8,
    ENTRIES_READ_MAX = 1 << 16,
    /* No collection is emptier than this just after it has made itself more room. */
    FILLED_PERCENT_MIN = 40,
};

static const struct cp_shape *shape_of(const struct cp_graph *graph, uint32_t node)
{
    const struct cp_heap_type *type = graph->heap->types.items[cp_graph_type(graph, node)];
    const struct cp_shape *shape;
    bool is_class = !(type->flags & (CP_HEAP_TYPE_ARRAY | CP_HEAP_TYPE_STRING));
    return is_class &&
                   !graph->runtime->backend->values->shape(graph->runtime, type->id, &shape, NULL)
               ? shape
               : NULL;
}

/* ---- Choosing what to watch ---- */

enum build {
    NO_COLLECTION,
    ON_ARRAY,
    ON_TABLES, /* which have the array */
    ON_LINKS,
};

struct candidate {
    uint32_t node;
    uint64_t count; /* UINT64_MAX if it is unknown, which as a rule is because it has changed */
    bool is_suspect;
};

struct chooser {
    const struct cp_graph *graph;
    CP_VECTOR(struct candidate) candidates;
    size_t counted[ON_LINKS + 1];
    bool lacks_memory;
};

static enum build build_of(const struct cp_shape *shape)
{
    if (!cp_is_collection(shape))
        return NO_COLLECTION;
    if (cp_shape_is(shape, CP_TYPE_CONCURRENT_DICTIONARY))
        return ON_TABLES;
    return cp_shape_field(shape, CP_FIELD_LIST_ITEMS) ||
                   cp_shape_field(shape, CP_FIELD_TABLE_ENTRIES)
               ? ON_ARRAY
               : ON_LINKS;
}

static bool has_long_array(const struct cp_graph *graph, uint32_t node, unsigned depth)
{
    enum {
        FIELDS_MAX = 16
    };
    const struct cp_digraph *links = &graph->links;
    uint32_t first = links->first_edge[node];
    for (uint32_t edge = first; edge < links->first_edge[node + 1] && edge - first < FIELDS_MAX;
         edge++) {
        uint32_t part = links->targets[edge];
        if (part < graph->object_count && (cp_graph_size(graph, part) >= ARRAY_BYTES_MIN ||
                                           (depth && has_long_array(graph, part, depth - 1))))
            return true;
    }
    return false;
}

static void consider(struct chooser *chooser, uint32_t node, bool is_suspect)
{
    const struct cp_graph *graph = chooser->graph;
    struct candidate candidate = {node, .is_suspect = is_suspect};
    struct cp_datum collection = {graph->runtime, cp_graph_address(graph, node),
                                  shape_of(graph, node), NULL};
    if (!cp_collection_count(collection, &candidate.count))
        candidate.count = UINT64_MAX;
    if (is_suspect || candidate.count >= ITEMS_MIN)
        chooser->lacks_memory |= !cp_vector_push(&chooser->candidates, candidate);
}

static void consider_suspect(struct chooser *chooser, uint64_t object)
{
    uint32_t node = cp_graph_find(chooser->graph, object);
    if (node != CP_NO_NODE && cp_is_collection(shape_of(chooser->graph, node)))
        consider(chooser, node, true);
}

/* A few items may hold much. */
static void consider_suspects(struct chooser *chooser, const struct clrpeek_retained *retained)
{
    enum {
        STEPS_MAX = 4
    };
    for (size_t i = 0; i < retained->suspect_count; i++) {
        const struct clrpeek_path *path = retained->suspects[i]->path;
        consider_suspect(chooser, retained->suspects[i]->object);
        for (size_t j = 1; path && j <= cp_min(path->step_count, STEPS_MAX); j++)
            consider_suspect(chooser, path->steps[path->step_count - j]->object);
    }
}

static cp_status consider_all(struct chooser *chooser, struct clrpeek_error *error)
{
    const struct cp_graph *graph = chooser->graph;
    const struct cp_shape **shapes;
    size_t shape_count;
    cp_status status = cp_instances_shapes(graph->heap, &shapes, &shape_count, error);
    uint8_t *builds = cp_arena_new(graph->runtime->arena, uint8_t, graph->size_classes.count);
    if (status || !builds)
        return status ?: cp_fail_no_memory(error);
    for (size_t i = 0; i < graph->size_classes.count; i++) {
        uint32_t type = graph->size_classes.items[i].type;
        builds[i] = (uint8_t)build_of(type < shape_count ? shapes[type] : NULL);
    }
    struct cp_meter meter = cp_graph_meter(graph, "looking for large collections", error);
    for (uint32_t node = 0; !status && node < graph->object_count; node++) {
        enum build build = builds[graph->classes[node]];
        if (build && chooser->counted[build] < COUNTED_MAX &&
            (build == ON_LINKS || has_long_array(graph, node, build == ON_TABLES))) {
            chooser->counted[build]++;
            consider(chooser, node, false);
        }
        status = cp_meter_step(&meter, node, graph->object_count);
    }
    return status;
}

/* Those whose counts are unknown may be small, so they come last. */
static int compare_candidates(const void *a, const void *b)
{
    const struct candidate *left = a, *right = b;
    return cp_compare_numbers(right->is_suspect, left->is_suspect)
               ?: cp_compare_numbers(right->count + 1, left->count + 1)
               ?: cp_compare_numbers(left->node, right->node);
}

static bool is_watched(const struct cp_gauges *gauges, uint32_t node)
{
    CP_FOR_EACH(gauge, &gauges->list) {
        if ((*gauge)->node == node)
            return true;
    }
    return false;
}

cp_status cp_growth_prepare(struct cp_gauges *gauges, const struct clrpeek_retained *retained,
                            struct clrpeek_error *error)
{
    struct chooser chooser = {.graph = gauges->graph};
    CP_NOTES_SCOPE(scope, gauges->graph->runtime);
    CP_IGNORE_HOLES();
    consider_suspects(&chooser, retained);
    cp_status status = consider_all(&chooser, error);
    cp_vector_sort(&chooser.candidates, compare_candidates);
    CP_FOR_EACH(each, &chooser.candidates) {
        if (!status && gauges->list.count < GAUGES_MAX && !is_watched(gauges, each->node))
            chooser.lacks_memory |= !cp_gauges_add(gauges, each->node, each->count);
    }
    cp_vector_deinit(&chooser.candidates);
    cp_notes_deinit(&scope.notes);
    return !status && chooser.lacks_memory ? cp_fail_no_memory(error) : status;
}

/* ---- What it holds ---- */

struct share {
    uint64_t count, bytes;
    uint64_t own_count, new_own_count; /* of the user's that no other of the user's leads to */
};

struct visit {
    uint32_t node;
    bool is_within_own;
};

struct contents {
    const struct cp_graph *graph;
    struct share *shares; /* by type */
    uint64_t bytes;
    /* Entries of a MemoryCache that were read, the old ones and the new ones. */
    uint64_t expiring[2], endless[2];
};

static bool is_new(const struct cp_graph *graph, uint32_t node)
{
    const struct cp_heap_range *range =
        cp_heap_range_at(graph->heap, cp_graph_address(graph, node));
    return range && graph->runtime->backend->heap->young_generations >> range->generation & 1;
}

static void read_entry(struct contents *contents, uint32_t node, const struct cp_shape *shape)
{
    const struct cp_graph *graph = contents->graph;
    struct cp_datum entry = {graph->runtime, cp_graph_address(graph, node), shape, NULL};
    bool age = is_new(graph, node);
    uint64_t deadline, sliding;
    if (contents->expiring[age] + contents->endless[age] < ENTRIES_READ_MAX &&
        cp_datum_number(entry, CP_FIELD_CACHE_DEADLINE, &deadline) &&
        cp_datum_number(entry, CP_FIELD_CACHE_SLIDING, &sliding))
        ((int64_t)deadline >= 0 || sliding ? contents->expiring : contents->endless)[age]++;
}

/* Whether it is one of the user's, or within one. */
static bool add_object(struct contents *contents, struct visit visit)
{
    const struct cp_graph *graph = contents->graph;
    struct share *share = &contents->shares[cp_graph_type(graph, visit.node)];
    share->count++;
    share->bytes += cp_graph_size(graph, visit.node);
    contents->bytes += cp_graph_size(graph, visit.node);
    if (visit.is_within_own)
        return true;
    const struct cp_shape *shape = shape_of(graph, visit.node);
    if (cp_shape_is(shape, CP_TYPE_CACHE_ENTRY))
        read_entry(contents, visit.node, shape);
    if (!cp_is_users_type(shape))
        return false;
    share->own_count++;
    share->new_own_count += is_new(graph, visit.node);
    return true;
}

/* It takes the objects whose shortest root paths lead through the collection. */
static cp_status add_contents(struct contents *contents, const struct cp_search *search,
                              uint32_t collection, struct clrpeek_error *error)
{
    const struct cp_graph *graph = contents->graph;
    const struct cp_digraph *links = &graph->links;
    struct cp_meter meter = cp_graph_meter(graph, "measuring a collection", error);
    CP_VECTOR(struct visit) pending = {0};
    cp_status status = CLRPEEK_OK;
    struct visit visit = {collection, false};
    for (uint64_t done = 0; !status; visit = pending.items[--pending.count]) {
        bool is_within_own = visit.node != collection && add_object(contents, visit);
        for (uint32_t edge = links->first_edge[visit.node];
             !status && edge < links->first_edge[visit.node + 1]; edge++) {
            uint32_t part = links->targets[edge];
            if (part < graph->object_count && search->edges[part] == edge &&
                !cp_vector_push(&pending, (struct visit){part, is_within_own}))
                status = cp_fail_no_memory(error);
        }
        status = status ?: cp_meter_step(&meter, done++, graph->object_count);
        if (!pending.count)
            break;
    }
    cp_vector_deinit(&pending);
    return status;
}

/* What is being added may be of another type than the bulk. Failing a type of the user's, it is the
 * one with the most bytes. */
static void choose_item_type(const struct contents *contents, uint64_t items,
                             struct clrpeek_growth *record)
{
    struct cp_heap *heap = contents->graph->heap;
    const struct share *newest = NULL, *own = NULL, *largest = NULL;
    for (const struct share *each = contents->shares; each < contents->shares + heap->types.count;
         each++) {
        if (each->new_own_count >= (newest ? newest->new_own_count : NEW_ITEMS_MIN))
            newest = each;
        if (each->own_count > (own ? own->own_count : items / 4))
            own = each;
        if (each->count > items / 4 && (!largest || each->bytes > largest->bytes))
            largest = each;
    }
    const struct share *chosen = newest ?: own ?: largest;
    record->item_type =
        chosen ? cp_heap_type_name(heap, (uint32_t)(chosen - contents->shares)) : NULL;
    record->is_users |= newest || own;
}

static cp_status describe_contents(const struct cp_gauges *gauges, struct cp_gauge *gauge,
                                   struct clrpeek_error *error)
{
    struct clrpeek_growth *record = &gauge->record;
    CP_AUTO_PAGES struct share *shares =
        cp_pages_alloc(gauges->graph->heap->types.count, sizeof(*shares));
    struct contents contents = {gauges->graph, .shares = shares};
    cp_status status = shares ? add_contents(&contents, gauges->search, gauge->node, error)
                              : cp_fail_no_memory(error);
    if (status)
        return status;
    uint64_t items = cp_max(cp_min(gauge->count_at_stop, record->first_count), 1);
    record->item_bytes = contents.bytes / items;
    choose_item_type(&contents, items, record);
    bool age = contents.expiring[true] + contents.endless[true] >= NEW_ITEMS_MIN;
    record->is_users |= contents.expiring[age] || contents.endless[age];
    if (!record->bound && contents.expiring[age] && contents.endless[age] < NEW_ITEMS_MIN)
        record->bound = CLRPEEK_BOUND_EXPIRY;
    return CLRPEEK_OK;
}

/* ---- Whose it is ---- */

static bool has_limit(struct cp_datum owner)
{
    struct cp_datum options = cp_datum_follow(owner, CP_FIELD_CACHE_OPTIONS);
    return (int64_t)cp_datum_number_or_zero(options.shape ? options : owner, CP_FIELD_SIZE_LIMIT) >
           0;
}

static bool is_worker(const struct clrpeek_threads *threads, int32_t tid)
{
    for (size_t i = 0; threads && i < threads->thread_count; i++) {
        if (threads->threads[i]->thread->tid == tid)
            return threads->threads[i]->flags & CLRPEEK_ACTIVITY_POOL_WORKER;
    }
    return true;
}

/* Its owner is the nearest object on its path that is not the runtime's own, as a collection that
 * wraps it is. A variable of a method is not meant to last, nor is what a work item alone has. */
static void describe_owner(const struct cp_vitals_work *work, const struct cp_gauges *gauges,
                           struct cp_gauge *gauge, const struct clrpeek_root *root)
{
    enum {
        WRAPPERS_MAX = 4
    };
    const struct cp_graph *graph = gauges->graph;
    struct clrpeek_growth *record = &gauge->record;
    const struct cp_shape *owner = NULL;
    uint32_t node = gauges->search->parents[gauge->node];
    for (unsigned depth = 0; node != graph->object_count && (!owner || depth < WRAPPERS_MAX);
         depth++, node = gauges->search->parents[node]) {
        const struct cp_shape *shape = shape_of(graph, node);
        struct cp_datum object = {graph->runtime, cp_graph_address(graph, node), shape, NULL};
        if (depth < WRAPPERS_MAX && has_limit(object))
            record->bound = CLRPEEK_BOUND_LIMIT;
        if (depth < WRAPPERS_MAX && cp_shape_is(shape, CP_TYPE_CACHE))
            record->holder =
                cp_graph_users_field(graph, node, gauges->search->reached) ?: record->holder;
        for (size_t i = 0; depth < WRAPPERS_MAX && i < work->vitals->hoard_count; i++) {
            if (work->vitals->hoards[i]->object == object.address)
                record->hoard = work->vitals->hoards[i];
        }
        if (!owner && shape && shape->name &&
            (!cp_starts_with(shape->name, "System.") || cp_shape_is(shape, CP_TYPE_TASK)))
            owner = shape;
    }
    bool is_variable = owner ? owner->async_state || cp_shape_is(owner, CP_TYPE_TASK)
                             : root->kind == CLRPEEK_ROOT_STACK;
    record->is_users = (owner ? owner->origin : root->origin) == CLRPEEK_ORIGIN_USER;
    record->is_lasting =
        !is_variable && root->kind != CLRPEEK_ROOT_FINALIZER &&
        (root->kind != CLRPEEK_ROOT_STACK || !is_worker(work->report->threads, root->tid));
}

/* No stop may confirm the path during a watch. Only a name is taken from it. */
static cp_status describe(const struct cp_vitals_work *work, struct cp_gauges *gauges,
                          struct cp_gauge *gauge, struct clrpeek_error *error)
{
    struct clrpeek_growth *record = &gauge->record;
    cp_status status = cp_gauges_search(gauges, error);
    gauge->is_described = true;
    if (status || !cp_bitmap_has(gauges->search->reached, gauge->node))
        return status;
    const struct clrpeek_path *path =
        cp_path_from_search(gauges->graph, gauges->search, gauge->node);
    cp_claims_forget(gauges->graph);
    if (!path)
        return cp_fail_no_memory(error);
    record->holder = cp_path_telling_field(path, work->runtime->arena);
    if (record->first_count * 100 < gauge->capacity * FILLED_PERCENT_MIN)
        record->bound = CLRPEEK_BOUND_ROOM;
    describe_owner(work, gauges, gauge, path->root);
    return describe_contents(gauges, gauge, error);
}

/* ---- The outcome ---- */

static double gain_of(const struct clrpeek_growth *growth)
{
    return ((double)growth->last_count - (double)growth->first_count) *
           (double)cp_max(growth->item_bytes, 1);
}

static int compare_growths(const void *a, const void *b)
{
    const struct clrpeek_growth *left = *(void *const *)a, *right = *(void *const *)b;
    return (gain_of(left) < gain_of(right)) - (gain_of(left) > gain_of(right))
               ?: cp_compare_numbers(left->object, right->object);
}

cp_status cp_growth_conclude(const struct cp_vitals_work *work, struct clrpeek_error *error)
{
    struct cp_gauges *gauges = &work->vigil->gauges;
    const struct clrpeek_growth **list =
        cp_arena_alloc(work->runtime->arena, gauges->list.count, sizeof(*list));
    cp_status status = list ? CLRPEEK_OK : cp_fail_no_memory(error);
    size_t count = 0, described = 0;
    CP_NOTES_SCOPE(scope, work->runtime);
    CP_IGNORE_HOLES();
    for (size_t i = 0; !status && i < gauges->list.count; i++) {
        struct cp_gauge *gauge = gauges->list.items[i];
        if (cp_gauge_is_rising(gauge) && described++ < DESCRIBED_MAX && !gauge->is_described)
            status = describe(work, gauges, gauge, error);
        if (gauge->record.course != CLRPEEK_COURSE_STEADY)
            list[count++] = &gauge->record;
    }
    cp_notes_deinit(&scope.notes);
    if (status)
        return status;
    qsort(list, count, sizeof(*list), compare_growths);
    work->vitals->growths = list;
    work->vitals->growth_count = count;
    return CLRPEEK_OK;
}
