/* Leaks of known shapes: a thousand or more live objects in one of the places where programs forget
 * them. It works on the copy of the graph alone, so the target may have changed. Candidates are
 * cheap to find, and only if there are any is the graph searched for what is alive. */
#include "analysis/graph/pages.h"
#include "analysis/graph/users_field.h"
#include "analysis/report/vitals.h"
#include "base/compare.h"

enum {
    HOARD_MIN = 1000,
    HOARDS_MAX = 16,
    SAMPLES = 64,    /* of the items, to find their types */
    NEARBY_MAX = 32, /* objects that are looked at around one of those */
    PARTS_MAX = 1 << 20,
};

enum role {
    PLAIN,
    DELEGATE,
    SCOPE,
    BACKLOG,
    REGISTRATION,
    TIMER,
};

typedef CP_VECTOR(uint32_t) nodes;

/* Items that share a token source or a callback. */
struct group {
    uint32_t owner;
    enum clrpeek_hoard_kind kind;
    nodes items;
};

struct finder {
    const struct cp_vitals_work *work;
    struct cp_graph *graph;
    struct cp_arena *arena;
    const struct cp_search *search;
    const struct cp_shape **shapes; /* by type */
    size_t shape_count;
    uint8_t *roles; /* by size class */

    nodes candidates;
    struct cp_map groups_by_key;
    CP_VECTOR(struct group *) groups;
    CP_VECTOR(const struct clrpeek_hoard *) hoards;
    bool lacks_memory;
};

static void finder_deinit(struct finder *finder)
{
    CP_FOR_EACH(group, &finder->groups)
        cp_vector_deinit(&(*group)->items);
    cp_vector_deinit(&finder->groups);
    cp_vector_deinit(&finder->candidates);
    cp_vector_deinit(&finder->hoards);
    cp_map_deinit(&finder->groups_by_key);
}

/* ---- Reading the graph. CP_NO_NODE passes through each of these. ---- */

static const struct cp_shape *shape_of(const struct finder *finder, uint32_t node)
{
    uint32_t type =
        node < finder->graph->object_count ? cp_graph_type(finder->graph, node) : UINT32_MAX;
    return type < finder->shape_count ? finder->shapes[type] : NULL;
}

static bool is_array(const struct finder *finder, uint32_t node)
{
    return node < finder->graph->object_count &&
           finder->graph->heap->types.items[cp_graph_type(finder->graph, node)]->flags &
               CP_HEAP_TYPE_ARRAY;
}

static struct cp_range edges_of(const struct finder *finder, uint32_t node)
{
    const uint32_t *first = finder->graph->links.first_edge;
    return node < finder->graph->object_count ? (struct cp_range){first[node], first[node + 1]}
                                              : (struct cp_range){0};
}

static uint32_t follow(const struct finder *finder, uint32_t node, enum cp_field_id id)
{
    const struct cp_shape *shape = shape_of(finder, node);
    const struct cp_field *field = shape ? cp_shape_field(shape, id) : NULL;
    struct cp_range edges = edges_of(finder, node);
    for (uint32_t edge = (uint32_t)edges.start; field && edge < edges.end; edge++) {
        if (cp_graph_slot(finder->graph, edge) == field->offset / CP_POINTER_SIZE)
            return finder->graph->links.targets[edge];
    }
    return CP_NO_NODE;
}

static void push(struct finder *finder, nodes *list, uint32_t node)
{
    finder->lacks_memory |= node < finder->graph->object_count && !cp_vector_push(list, node);
}

static void push_targets(struct finder *finder, nodes *list, uint32_t node)
{
    struct cp_range edges = edges_of(finder, node);
    for (uint64_t edge = edges.start; edge < edges.end; edge++) {
        if (cp_graph_slot(finder->graph, (uint32_t)edge) != CP_SLOT_OF_LOADER)
            push(finder, list, finder->graph->links.targets[edge]);
    }
}

/* ---- Candidates ---- */

static uint32_t array_of(const struct finder *finder, uint32_t node, enum role role)
{
    uint32_t array = role == DELEGATE ? follow(finder, node, CP_FIELD_DELEGATE_LIST)
                                      : follow(finder, follow(finder, node, CP_FIELD_DISPOSABLES),
                                               CP_FIELD_LIST_ITEMS);
    return is_array(finder, array) ? array : CP_NO_NODE;
}

/* Its arrays, and its other parts unless `links` is NULL. Gives the number of references in those
 * arrays. */
static uint64_t list_queue(struct finder *finder, uint32_t backlog, nodes *arrays, nodes *links)
{
    CP_CLEANUP(cp_map_deinit) struct cp_map seen = {0};
    nodes parts = {0};
    uint64_t count = 0;
    push(finder, &parts, follow(finder, backlog, CP_FIELD_BACKLOG_ITEMS));
    for (size_t i = 0; i < cp_min(parts.count, PARTS_MAX) && !finder->lacks_memory; i++) {
        uint32_t part = parts.items[i];
        if (cp_map_get(&seen, part))
            continue;
        finder->lacks_memory |= !cp_map_put(&seen, part, finder);
        if (is_array(finder, part) && cp_range_size(edges_of(finder, part))) {
            push(finder, arrays, part);
            count += cp_range_size(edges_of(finder, part));
        } else if (cp_shape_is(shape_of(finder, part), CP_TYPE_QUEUE_PART)) {
            push_targets(finder, &parts, part);
            if (links)
                push(finder, links, part);
        }
    }
    cp_vector_deinit(&parts);
    return count;
}

static bool is_candidate(struct finder *finder, uint32_t node, enum role role)
{
    if (role == DELEGATE || role == SCOPE) {
        /* Most delegates have no list, and most scopes are small. */
        return cp_range_size(edges_of(finder, node)) &&
               cp_range_size(edges_of(finder, array_of(finder, node, role))) >= HOARD_MIN;
    }
    nodes arrays = {0};
    bool is_long = role == BACKLOG && list_queue(finder, node, &arrays, NULL) >= HOARD_MIN;
    cp_vector_deinit(&arrays);
    return is_long || role == REGISTRATION || role == TIMER;
}

static enum role role_of(const struct finder *finder, uint32_t type)
{
    const struct cp_shape *shape = type < finder->shape_count ? finder->shapes[type] : NULL;
    bool is_many = cp_heap_count_of(finder->graph->heap, type) >= HOARD_MIN;
    if (cp_shape_is(shape, CP_TYPE_DELEGATE))
        return DELEGATE;
    if (cp_shape_is(shape, CP_TYPE_SERVICE_SCOPE))
        return SCOPE;
    if (cp_shape_is(shape, CP_TYPE_BACKLOG))
        return BACKLOG;
    if (cp_shape_is(shape, CP_TYPE_CANCELLATION_CALLBACK) && is_many)
        return REGISTRATION;
    return cp_shape_is(shape, CP_TYPE_TIMER) && is_many ? TIMER : PLAIN;
}

static cp_status find_candidates(struct finder *finder, struct clrpeek_error *error)
{
    const struct cp_graph *graph = finder->graph;
    struct cp_meter meter = cp_graph_meter(graph, "looking for known leaks", error);
    if (!(finder->roles = cp_arena_new(finder->arena, uint8_t, graph->size_classes.count)))
        return cp_fail_no_memory(error);
    for (size_t i = 0; i < graph->size_classes.count; i++)
        finder->roles[i] = (uint8_t)role_of(finder, graph->size_classes.items[i].type);
    cp_status status = CLRPEEK_OK;
    for (uint32_t node = 0; !status && node < graph->object_count; node++) {
        enum role role = finder->roles[graph->classes[node]];
        if (role && is_candidate(finder, node, role))
            push(finder, &finder->candidates, node);
        status = cp_meter_step(&meter, node, graph->object_count);
    }
    return status;
}

/* ---- What the items are ---- */

/* What an item was made for: the target of a callback, or the state that it is given. */
static void push_payload(struct finder *finder, nodes *list, uint32_t item)
{
    enum role role = finder->roles[finder->graph->classes[item]];
    if (role != REGISTRATION && role != TIMER) {
        push(finder, list, item);
        return;
    }
    push(finder, list,
         follow(finder, item, role == TIMER ? CP_FIELD_TIMER_STATE : CP_FIELD_CANCELLATION_STATE));
    push(finder, list, follow(finder, item, CP_FIELD_CALLBACK));
}

static bool is_plumbing(const struct finder *finder, uint32_t node)
{
    const struct cp_shape *shape = shape_of(finder, node);
    enum role role = finder->roles[finder->graph->classes[node]];
    return !shape || role == REGISTRATION || role == TIMER ||
           cp_shape_is(shape, CP_TYPE_TOKEN_SOURCE) || cp_shape_is(shape, CP_TYPE_TASK);
}

struct nature {
    const char *type;  /* the nearest of the user's own, or else the nearest of any */
    uint32_t callback; /* the last delegate on the way there */
};

/* A closure is the compiler's, and what it has captured is the user's. */
static struct nature nature_of(struct finder *finder, uint32_t item)
{
    struct nature nature = {.callback = CP_NO_NODE};
    nodes nearby = {0};
    bool has_users_callback = false;
    push_payload(finder, &nearby, item);
    for (size_t i = 0; i < cp_min(nearby.count, NEARBY_MAX); i++) {
        uint32_t node = nearby.items[i];
        const struct cp_shape *shape = shape_of(finder, node);
        bool is_delegate = cp_shape_is(shape, CP_TYPE_DELEGATE);
        bool is_named = shape && !is_delegate && !cp_is_generated_type(shape);
        bool is_users = !is_delegate && cp_is_users_type(shape);
        const struct cp_shape *target =
            shape_of(finder, follow(finder, node, CP_FIELD_DELEGATE_TARGET));
        if (is_delegate && !has_users_callback) {
            nature.callback = node;
            has_users_callback = target && target->origin == CLRPEEK_ORIGIN_USER;
        }
        if (is_users || (is_named && !nature.type))
            nature.type = shape->name;
        else if (!shape && !nature.type && i == 0)
            nature.type = cp_graph_type_name(finder->graph, node);
        if (is_users)
            break;
        if (is_delegate)
            push(finder, &nearby, follow(finder, node, CP_FIELD_DELEGATE_TARGET));
        else if (!is_plumbing(finder, node))
            push_targets(finder, &nearby, node);
    }
    cp_vector_deinit(&nearby);
    return nature;
}

static const char *method_of(struct finder *finder, uint32_t delegate)
{
    struct cp_runtime *runtime = finder->graph->runtime;
    CP_NOTES_SCOPE(scope, runtime);
    CP_IGNORE_HOLES();
    const char *name = delegate == CP_NO_NODE
                           ? NULL
                           : runtime->backend->values->delegate_method(
                                 runtime, cp_graph_address(finder->graph, delegate));
    cp_notes_deinit(&scope.notes);
    return name;
}

static uint64_t estimate_bytes(const struct finder *finder, const struct clrpeek_hoard *hoard)
{
    const struct clrpeek_retained *retained = finder->work->report->retained;
    for (size_t i = 0; retained && hoard->item_type && i < retained->type_count; i++) {
        const struct clrpeek_retained_type *type = retained->types[i];
        if (type->live_count && strcmp(type->name, hoard->item_type) == 0)
            return type->retained / type->live_count * cp_min(hoard->count, type->live_count);
    }
    return 0;
}

static struct clrpeek_hoard *add_hoard(struct finder *finder, enum clrpeek_hoard_kind kind,
                                       uint32_t owner, const nodes *items)
{
    struct clrpeek_hoard *hoard = finder->hoards.count < HOARDS_MAX && items->count >= HOARD_MIN
                                      ? cp_arena_new(finder->arena, struct clrpeek_hoard, 1)
                                      : NULL;
    if (!hoard)
        return NULL;
    struct cp_counter types = {0}, callbacks = {0};
    for (size_t i = 0; i < SAMPLES; i++) {
        struct nature nature = nature_of(finder, items->items[i * items->count / SAMPLES]);
        cp_counter_add(&types, nature.type, finder->arena);
        if (kind != CLRPEEK_HOARD_BACKLOG && kind != CLRPEEK_HOARD_SCOPE)
            cp_counter_add(&callbacks, method_of(finder, nature.callback), finder->arena);
    }
    *hoard = (struct clrpeek_hoard){kind, .object = cp_graph_address(finder->graph, owner),
                                    .count = items->count, .item_type = cp_counter_choose(&types),
                                    .callback = cp_counter_choose(&callbacks)};
    hoard->bytes = estimate_bytes(finder, hoard);
    finder->lacks_memory |= !cp_vector_push(&finder->hoards, hoard);
    if (kind != CLRPEEK_HOARD_TIMERS)
        cp_wishes_add(finder->work->wishes, &hoard->holder,
                      kind == CLRPEEK_HOARD_HANDLERS ? CP_HOLDER_DIRECT : CP_HOLDER_TELLING,
                      hoard->object);
    return hoard;
}

/* ---- Each shape ---- */

static void watch_first_item(struct finder *finder, struct clrpeek_persistence *persistence,
                             uint32_t array)
{
    static const struct cp_slot reference = {CP_SLOT_REFERENCE, .size = CP_POINTER_SIZE};
    const struct cp_graph *graph = finder->graph;
    uint32_t edge = graph->links.first_edge[array];
    uint64_t slot =
        cp_graph_address(graph, array) + (uint64_t)cp_graph_slot(graph, edge) * CP_POINTER_SIZE;
    struct cp_datum word = {graph->runtime, slot, NULL, &reference};
    cp_vigil_add_word(finder->work->vigil,
                      cp_datum_bits(word) ? word : (struct cp_datum){.runtime = graph->runtime}, 0,
                      persistence);
}

/* A consumer clears the slot that it takes from, unless a ConcurrentQueue has been enumerated; that
 * one moves the head of a segment. */
static void watch_backlog(struct finder *finder, struct clrpeek_hoard *hoard, const nodes *arrays,
                          const nodes *links)
{
    struct cp_runtime *runtime = finder->graph->runtime;
    struct clrpeek_persistence *persistence =
        cp_arena_new(finder->arena, struct clrpeek_persistence, 1);
    if (!(hoard->persistence = persistence))
        return;
    CP_IGNORE_HOLES();
    for (size_t i = 0; i < cp_min(arrays->count, SAMPLES); i++)
        watch_first_item(finder, persistence, arrays->items[i]);
    for (size_t i = 0; i < cp_min(links->count, SAMPLES); i++) {
        struct cp_datum link = {runtime, cp_graph_address(finder->graph, links->items[i]),
                                shape_of(finder, links->items[i]), NULL};
        if (cp_shape_field(link.shape, CP_FIELD_SEGMENT_ENDS))
            cp_vigil_add_word(
                finder->work->vigil,
                cp_datum_field(cp_datum_field(link, CP_FIELD_SEGMENT_ENDS), CP_FIELD_SEGMENT_HEAD),
                0, persistence);
    }
}

static void add_container(struct finder *finder, uint32_t node, enum role role)
{
    nodes arrays = {0}, links = {0}, items = {0};
    if (role == BACKLOG)
        list_queue(finder, node, &arrays, &links);
    else
        push(finder, &arrays, array_of(finder, node, role));
    CP_FOR_EACH(array, &arrays)
        push_targets(finder, &items, *array);
    enum clrpeek_hoard_kind kind = role == BACKLOG ? CLRPEEK_HOARD_BACKLOG
                                   : role == SCOPE ? CLRPEEK_HOARD_SCOPE
                                                   : CLRPEEK_HOARD_HANDLERS;
    struct clrpeek_hoard *hoard = add_hoard(finder, kind, node, &items);
    if (hoard && role == BACKLOG)
        watch_backlog(finder, hoard, &arrays, &links);
    cp_vector_deinit(&links);
    cp_vector_deinit(&arrays);
    cp_vector_deinit(&items);
}

static void add_to_group(struct finder *finder, uint64_t key, struct group like, uint32_t item)
{
    struct group *group = cp_map_get(&finder->groups_by_key, key);
    if (!group) {
        group = cp_arena_copy(finder->arena, &like, sizeof(like));
        if (!group || !cp_vector_push(&finder->groups, group) ||
            !cp_map_put(&finder->groups_by_key, key, group)) {
            finder->lacks_memory = true;
            return;
        }
    }
    push(finder, &group->items, item);
}

/* One that serves a pending await ends with it, and one with no callback is kept for reuse. */
static void add_callback(struct finder *finder, uint32_t node, enum role role)
{
    uint32_t state =
        follow(finder, node, role == TIMER ? CP_FIELD_TIMER_STATE : CP_FIELD_CANCELLATION_STATE);
    const struct cp_shape *shape = shape_of(finder, state);
    if (follow(finder, node, CP_FIELD_CALLBACK) == CP_NO_NODE || cp_shape_is(shape, CP_TYPE_TASK) ||
        cp_shape_is(shape, CP_TYPE_AWAITED_CHANNEL) || cp_shape_is(shape, CP_TYPE_AWAITED_SOCKET))
        return;
    if (role == TIMER) {
        const char *type = nature_of(finder, node).type;
        uint64_t key = cp_hash_bytes(&type, sizeof(type)) | UINT64_C(1) << 63;
        add_to_group(finder, key, (struct group){node, .kind = CLRPEEK_HOARD_TIMERS}, node);
        return;
    }
    uint32_t owner = follow(finder, node, CP_FIELD_CALLBACK_OWNER);
    uint32_t source = follow(finder, owner, CP_FIELD_REGISTRATIONS_SOURCE);
    owner = source == CP_NO_NODE ? owner : source;
    if (owner < finder->graph->object_count)
        add_to_group(finder, owner, (struct group){owner, .kind = CLRPEEK_HOARD_REGISTRATIONS},
                     node);
}

/* Each call in progress may well have one of its own. */
static void add_group(struct finder *finder, const struct group *group)
{
    const struct clrpeek_chains *chains = finder->work->report->chains;
    if (chains && group->items.count <= chains->method_count)
        return;
    struct clrpeek_hoard *hoard = add_hoard(finder, group->kind, group->owner, &group->items);
    if (!hoard || group->kind != CLRPEEK_HOARD_REGISTRATIONS)
        return;
    uint32_t sample = group->items.items[group->items.count / 2];
    hoard->is_linked =
        cp_shape_is(shape_of(finder, follow(finder, sample, CP_FIELD_CANCELLATION_STATE)),
                    CP_TYPE_LINKED_TOKEN_SOURCE);
}

static void wish_for_survivors(struct finder *finder)
{
    const struct cp_graph *graph = finder->graph;
    const struct clrpeek_vitals *vitals = finder->work->vitals;
    struct clrpeek_tally *survivors = (struct clrpeek_tally *)vitals->survivors;
    const char *const *names = graph->runtime->backend->heap->generation_names;
    CP_FOR_EACH(range, &graph->heap->ranges) {
        if (!survivors || strcmp(names[range->generation], vitals->fragmented_generation) != 0)
            continue;
        size_t node;
        CP_BISECT(node, graph->object_count,
                  cp_graph_address(graph, (uint32_t)node) >= range->range.start);
        for (size_t end = cp_min(node + SAMPLES, graph->object_count); node < end; node++) {
            uint64_t address = cp_graph_address(graph, (uint32_t)node);
            if (address < range->range.end &&
                strcmp(cp_graph_type_name(graph, (uint32_t)node), survivors->name) == 0)
                cp_wishes_add(finder->work->wishes, &survivors->holder, CP_HOLDER_TELLING, address);
        }
    }
}

static int compare_hoards(const void *a, const void *b)
{
    const struct clrpeek_hoard *left = *(void *const *)a, *right = *(void *const *)b;
    return cp_compare_numbers(right->bytes, left->bytes)
               ?: cp_compare_numbers(right->count, left->count);
}

cp_status cp_hoards_find(const struct cp_vitals_work *work, struct cp_graph *graph,
                         struct cp_search *search, struct clrpeek_error *error)
{
    CP_CLEANUP(finder_deinit)
    struct finder finder = {work, graph, work->runtime->arena, .search = search};
    cp_status status = cp_instances_shapes(graph->heap, &finder.shapes, &finder.shape_count, error)
                           ?: find_candidates(&finder, error);
    if (!status && finder.candidates.count)
        status = cp_search_run(graph, NULL, 0, search, error);
    if (status)
        return status;
    wish_for_survivors(&finder);
    CP_FOR_EACH(node, &finder.candidates) {
        enum role role = finder.roles[graph->classes[*node]];
        if (!cp_bitmap_has(search->reached, *node))
            continue;
        if (role == REGISTRATION || role == TIMER)
            add_callback(&finder, *node, role);
        else
            add_container(&finder, *node, role);
    }
    CP_FOR_EACH(group, &finder.groups)
        add_group(&finder, *group);
    cp_vector_sort(&finder.hoards, compare_hoards);
    work->vitals->hoards =
        cp_arena_copy(finder.arena, finder.hoards.items, finder.hoards.count * sizeof(void *));
    work->vitals->hoard_count = work->vitals->hoards ? finder.hoards.count : 0;
    return finder.lacks_memory ? cp_fail_no_memory(error) : CLRPEEK_OK;
}
