#include "analysis/graph/holder_census.h"

#include "analysis/graph/pages.h"
#include "analysis/graph/search.h"
#include "analysis/graph/users_field.h"
#include "base/compare.h"
#include "print/phrases.h"
#include "runtime/heap_later.h"
#include "runtime/objects.h"

enum {
    /* The first few objects that have a field are told apart, to learn which of them has the bulk.
     */
    OWNERS_MAX = 4,
    BULK_PERCENT = 90,
    /* To find what the user calls a library's object takes passes over the whole graph. */
    TRACED_MAX = 12,
    TRACED_PER_MILLE = 2,
    TRACED_STEPS_MAX = 64,
    CACHE_SIZE = 4096,
};

#define NO_TYPE UINT32_MAX

struct holder {
    struct clrpeek_holder record;
    uint32_t index;
    uint32_t owner_type; /* NO_TYPE for a root */
    uint32_t owners[OWNERS_MAX], owner_count;
    uint64_t owner_bytes[OWNERS_MAX + 1]; /* the last is of all others */
    uint64_t bytes;
};

struct cell {
    struct clrpeek_held record;
    uint32_t holder, type;
};

/* A hash table with the entries that were used last before it. */
struct table {
    struct cp_map map;
    struct cp_map_entry recent[CACHE_SIZE];
};

struct counter {
    struct cp_graph *graph;
    struct cp_arena *arena;
    struct cp_search search;
    const struct cp_shape **owner_shapes; /* by type; NULL for plumbing */

    /* By object: its holder's index and which of that one's owners it lies under, in one number. */
    uint32_t *seats;
    uint64_t *shared; /* the objects that another holder leads to as well */

    CP_VECTOR(struct holder *) holders;
    CP_VECTOR(const struct cell *) cells;
    struct cp_map by_name, by_root;
    struct table by_field, by_cell;
};

static void counter_free(struct counter *counter)
{
    cp_search_deinit(&counter->search);
    cp_pages_free(counter->owner_shapes);
    cp_pages_free(counter->seats);
    cp_pages_free(counter->shared);
    cp_vector_deinit(&counter->holders);
    cp_vector_deinit(&counter->cells);
    cp_map_deinit(&counter->by_name);
    cp_map_deinit(&counter->by_root);
    cp_map_deinit(&counter->by_field.map);
    cp_map_deinit(&counter->by_cell.map);
    free(counter);
}

static uint64_t pair_key(uint32_t high, uint32_t low)
{
    return (uint64_t)high << 32 | low;
}

static void *table_get(struct table *table, uint64_t key)
{
    struct cp_map_entry *entry = &table->recent[((key >> 32) * 61 + key) % CACHE_SIZE];
    if (!entry->value || entry->key != key)
        *entry = (struct cp_map_entry){key, cp_map_get(&table->map, key)};
    return entry->value;
}

static struct holder *holder_of(const struct counter *counter, uint32_t node)
{
    return counter->holders.items[counter->seats[node] / (OWNERS_MAX + 1)];
}

/* ---- Naming holders. Each of these gives NULL if memory runs out. ---- */

/* A pending async method is the class library's box around the program's variables. A delegate has
 * only the class library's fields, whoever declared it. */
static bool is_plumbing(const struct cp_shape *shape)
{
    return !shape || !shape->name || cp_shape_is(shape, CP_TYPE_DELEGATE) ||
           (cp_starts_with(shape->name, "System.") && shape->origin != CLRPEEK_ORIGIN_USER &&
            !cp_shape_is(shape, CP_TYPE_MACHINE_BOX));
}

static struct holder *holder_named(struct counter *counter, const char *name, uint32_t owner_type)
{
    if (!name)
        return NULL;
    uint64_t key = cp_hash_bytes(name, strlen(name));
    struct holder *holder;
    while ((holder = cp_map_get(&counter->by_name, key)) && strcmp(holder->record.path, name) != 0)
        key++;
    if (holder || !(holder = cp_arena_new(counter->arena, struct holder, 1)))
        return holder;
    holder->record.path = cp_arena_strdup(counter->arena, name);
    if (owner_type != NO_TYPE)
        holder->record.owner = cp_heap_type_name(counter->graph->heap, owner_type);
    holder->index = (uint32_t)counter->holders.count;
    holder->owner_type = owner_type;
    bool is_added = holder->record.path && holder->index < UINT32_MAX / (OWNERS_MAX + 1) &&
                    cp_map_put(&counter->by_name, key, holder) &&
                    cp_vector_push(&counter->holders, holder);
    return is_added ? holder : NULL;
}

/* Threads come and go, so a holder's name has none. */
static struct holder *name_root(struct counter *counter, const struct clrpeek_root *root)
{
    CP_AUTO_TEXT struct cp_text text = {0};
    bool is_static = root->kind == CLRPEEK_ROOT_STATIC || root->kind == CLRPEEK_ROOT_THREAD_STATIC;
    if (is_static) {
        cp_text_append(&text, root->name ?: "a static without a name");
    } else if (root->kind == CLRPEEK_ROOT_STACK && root->frame && root->frame->method) {
        cp_text_printf(&text, "a variable of %s", root->frame->method);
    } else if (root->kind == CLRPEEK_ROOT_STACK) {
        cp_text_append(&text, "a thread's stack");
    } else {
        CP_AUTO_FREE char *words = cp_root_words(root);
        cp_text_append_known(&text, words);
    }
    return holder_named(counter, text.failed ? NULL : text.data, NO_TYPE);
}

static struct holder *holder_for_root(struct counter *counter, uint32_t edge)
{
    const struct cp_graph *graph = counter->graph;
    const struct clrpeek_root *root =
        &graph->roots.items[edge - graph->links.first_edge[graph->object_count]].record;
    const uintptr_t parts[] = {root->kind, (uintptr_t)root->name, (uintptr_t)root->handle_kind,
                               (uintptr_t)root->frame};
    uint64_t key = cp_hash_bytes(parts, sizeof(parts));
    struct holder *holder = cp_map_get(&counter->by_root, key);
    if (holder)
        return holder;
    holder = name_root(counter, root);
    return holder && cp_map_put(&counter->by_root, key, holder) ? holder : NULL;
}

static struct holder *holder_for_field(struct counter *counter, uint32_t owner, uint32_t edge,
                                       uint32_t slot)
{
    const struct cp_graph *graph = counter->graph;
    uint32_t type = cp_graph_type(graph, owner);
    struct holder *holder = table_get(&counter->by_field, pair_key(type, slot));
    if (holder)
        return holder;
    CP_AUTO_TEXT struct cp_text text = {0};
    if (slot == CP_SLOT_OF_DEPENDENT) {
        cp_text_printf(&text, "a dependent handle on %s", cp_graph_type_name(graph, owner));
    } else {
        cp_text_printf(&text, "%s.", cp_graph_type_name(graph, owner));
        if (!cp_graph_append_field(&text, graph, owner, edge))
            cp_text_printf(&text, "+%llu", (unsigned long long)slot * CP_POINTER_SIZE);
    }
    holder = holder_named(counter, text.failed ? NULL : text.data, type);
    return holder && cp_map_put(&counter->by_field.map, pair_key(type, slot), holder) ? holder
                                                                                      : NULL;
}

/* ---- The passes over the graph ---- */

static uint32_t seat_under(struct holder *holder, uint32_t owner)
{
    uint32_t rank = 0;
    while (rank < holder->owner_count && holder->owners[rank] != owner)
        rank++;
    if (rank == holder->owner_count && rank < OWNERS_MAX)
        holder->owners[holder->owner_count++] = owner;
    return holder->index * (OWNERS_MAX + 1) + rank;
}

/* Whether an edge of an object leaves what it leads to with that object's own holder. The links of
 * a list or a tree do. */
static bool stays_with_holder(const struct counter *counter, uint32_t from, uint32_t to,
                              uint32_t slot)
{
    uint32_t type = cp_graph_type(counter->graph, from);
    if (slot == CP_SLOT_OF_DEPENDENT)
        return false;
    return !counter->owner_shapes[type] || slot == CP_SLOT_OF_LOADER ||
           type == cp_graph_type(counter->graph, to);
}

/* Its parent has a seat. False if memory runs out. */
static bool seat_object(struct counter *counter, uint32_t node)
{
    const struct cp_graph *graph = counter->graph;
    uint32_t parent = counter->search.parents[node], edge = counter->search.edges[node];
    const char *static_name =
        graph->static_names.count ? cp_map_get(&graph->static_names, edge) : NULL;
    struct holder *holder;
    if (parent == graph->object_count) {
        holder = holder_for_root(counter, edge);
    } else if (static_name) {
        holder = holder_named(counter, static_name, NO_TYPE);
    } else {
        uint32_t slot = cp_graph_slot(graph, edge);
        if (stays_with_holder(counter, parent, node, slot)) {
            counter->seats[node] = counter->seats[parent];
            return true;
        }
        holder = holder_for_field(counter, parent, edge, slot);
    }
    if (holder)
        counter->seats[node] = seat_under(holder, parent);
    return holder;
}

/* Looks at the edges that the search did not take. */
static void mark_shared_targets(struct counter *counter, uint32_t from, uint32_t end)
{
    const struct cp_graph *graph = counter->graph;
    bool is_root = from == graph->object_count;
    uint32_t type = is_root ? NO_TYPE : cp_graph_type(graph, from);
    bool has_own_fields = is_root || counter->owner_shapes[type];
    for (uint32_t edge = graph->links.first_edge[from]; edge < end; edge++) {
        uint32_t to = graph->links.targets[edge];
        if (to == graph->object_count || counter->search.edges[to] == edge)
            continue;
        bool may_stay = !has_own_fields || cp_graph_type(graph, to) == type;
        if (!may_stay || holder_of(counter, from) != holder_of(counter, to))
            cp_bitmap_set(counter->shared, to);
    }
}

static struct cell *cell_for(struct counter *counter, uint32_t holder, uint32_t type)
{
    struct cell *cell = table_get(&counter->by_cell, pair_key(holder, type));
    if (cell || !(cell = cp_arena_new(counter->arena, struct cell, 1)))
        return cell;
    cell->record.type = cp_heap_type_name(counter->graph->heap, type);
    cell->record.is_users = cp_is_users_type(counter->owner_shapes[type]);
    cell->holder = holder;
    cell->type = type;
    return cp_map_put(&counter->by_cell.map, pair_key(holder, type), cell) &&
                   cp_vector_push(&counter->cells, cell)
               ? cell
               : NULL;
}

/* Its parent has been counted. What lies in a shared collection is shared too. */
static bool count_object(struct counter *counter, uint32_t node)
{
    const struct cp_graph *graph = counter->graph;
    struct holder *holder = holder_of(counter, node);
    struct cell *cell = cell_for(counter, holder->index, cp_graph_type(graph, node));
    if (!cell)
        return false;
    uint64_t size = cp_graph_size(graph, node);
    holder->bytes += size;
    holder->owner_bytes[counter->seats[node] % (OWNERS_MAX + 1)] += size;
    cell->record.count++;
    cell->record.bytes += size;
    uint32_t parent = counter->search.parents[node];
    if (cp_bitmap_has(counter->shared, parent) && counter->seats[parent] == counter->seats[node])
        cp_bitmap_set(counter->shared, node);
    if (cp_bitmap_has(counter->shared, node)) {
        cell->record.shared_count++;
        cell->record.shared_bytes += size;
    }
    return true;
}

static cp_status visit_in_order(struct counter *counter, bool (*visit)(struct counter *, uint32_t),
                                const struct cp_meter *meter)
{
    cp_status status = CLRPEEK_OK;
    for (uint32_t i = 0; !status && i < counter->search.count; i++) {
        status = visit(counter, counter->search.order[i])
                     ? cp_meter_step(meter, i, counter->search.count)
                     : cp_fail_no_memory(meter->error);
    }
    return status;
}

/* Of the roots only statics count, since the search prefers them to the others. */
static cp_status mark_shared(struct counter *counter, const struct cp_meter *meter)
{
    const struct cp_graph *graph = counter->graph;
    const uint32_t *first_edge = graph->links.first_edge, root = graph->object_count;
    mark_shared_targets(counter, root, first_edge[root] + graph->static_root_count);
    cp_status status = CLRPEEK_OK;
    for (uint32_t node = 0; !status && node < root; node++) {
        if (cp_bitmap_has(counter->search.reached, node))
            mark_shared_targets(counter, node, first_edge[node + 1]);
        status = cp_meter_step(meter, node, root);
    }
    return status;
}

static cp_status count_all(struct counter *counter, struct clrpeek_error *error)
{
    const struct cp_graph *graph = counter->graph;
    counter->owner_shapes = cp_pages_alloc(graph->heap->types.count, sizeof(void *));
    counter->seats = cp_pages_new(uint32_t, graph->object_count);
    counter->shared = cp_bitmap_new(graph->object_count);
    if (!counter->owner_shapes || !counter->seats || !counter->shared)
        return cp_fail_no_memory(error);
    CP_FOR_EACH(class, &graph->size_classes) {
        const struct cp_shape *shape = cp_graph_class_shape(graph, class->type);
        counter->owner_shapes[class->type] = is_plumbing(shape) ? NULL : shape;
    }
    struct cp_meter meter = cp_graph_meter(graph, "counting by holder", error);
    return cp_search_run(graph, NULL, 0, &counter->search, error)
               ?: visit_in_order(counter, seat_object, &meter)
               ?: mark_shared(counter, &meter)
               ?: visit_in_order(counter, count_object, &meter);
}

/* ---- The answer ---- */

/* A field of the user's that refers to a library's object, or to one that it is a part of. */
static const char *trace_to_users_field(const struct counter *counter, uint32_t node)
{
    const struct cp_graph *graph = counter->graph;
    const char *field = NULL;
    for (unsigned steps = 0, tried = 0; !field && node != graph->object_count &&
                                        steps < TRACED_STEPS_MAX && tried < CP_LIBRARY_PARTS_MAX;
         steps++, node = counter->search.parents[node]) {
        const struct cp_shape *shape = counter->owner_shapes[cp_graph_type(graph, node)];
        if (!shape)
            continue;
        if (shape->origin == CLRPEEK_ORIGIN_USER || cp_shape_is(shape, CP_TYPE_SERVICE_SCOPE))
            break;
        field = cp_graph_users_field(graph, node, counter->search.reached);
        tried++;
    }
    return field;
}

/* CP_NO_NODE unless it is a library's field, of which one object has nearly all. */
static uint32_t find_sole_owner(const struct counter *counter, const struct holder *holder)
{
    const struct cp_shape *shape =
        holder->owner_type == NO_TYPE ? NULL : counter->owner_shapes[holder->owner_type];
    for (uint32_t i = 0; shape && shape->origin != CLRPEEK_ORIGIN_USER && i < holder->owner_count;
         i++) {
        if (holder->owner_bytes[i] * 100 >= holder->bytes * BULK_PERCENT)
            return holder->owners[i];
    }
    return CP_NO_NODE;
}

static int compare_holders(const void *a, const void *b)
{
    const struct holder *left = *(void *const *)a, *right = *(void *const *)b;
    return cp_compare_numbers(right->bytes, left->bytes)
               ?: strcmp(left->record.path, right->record.path);
}

static int compare_cells(const void *a, const void *b)
{
    const struct cell *left = *(void *const *)a, *right = *(void *const *)b;
    return cp_compare_numbers(left->holder, right->holder)
               ?: cp_compare_numbers(right->record.bytes, left->record.bytes)
               ?: strcmp(left->record.type, right->record.type);
}

static bool list_holders(struct counter *counter, struct clrpeek_holders *answer)
{
    const struct clrpeek_held **held =
        cp_arena_alloc(counter->arena, counter->cells.count + 1, sizeof(*held));
    const struct clrpeek_holder **list =
        cp_arena_alloc(counter->arena, counter->holders.count + 1, sizeof(*list));
    if (!held || !list)
        return false;
    cp_vector_sort(&counter->cells, compare_cells);
    CP_FOR_EACH(cell, &counter->cells) {
        struct clrpeek_holder *record = &counter->holders.items[(*cell)->holder]->record;
        if (!record->type_count++)
            record->types = held;
        *held++ = &(*cell)->record;
        answer->live_count += (*cell)->record.count;
        answer->live_bytes += (*cell)->record.bytes;
    }
    cp_vector_sort(&counter->holders, compare_holders);
    unsigned traced = 0;
    CP_FOR_EACH(each, &counter->holders) {
        struct holder *holder = *each;
        uint32_t owner = find_sole_owner(counter, holder);
        bool is_large = holder->bytes * 1000 >= answer->live_bytes * TRACED_PER_MILLE;
        if (owner != CP_NO_NODE && is_large && traced++ < TRACED_MAX)
            holder->record.within = trace_to_users_field(counter, owner);
        list[answer->holder_count++] = &holder->record;
    }
    answer->holders = list;
    return true;
}

/* A reference that was read too late may have led to much. That is likeliest for a field of an old
 * object, as when a delegate or an immutable collection is replaced by a longer one. */
static void check_dropped_references(const struct counter *counter, struct clrpeek_holders *answer,
                                     bool *wants_pages)
{
    const struct cp_graph *graph = counter->graph;
    struct cp_instant *instant = graph->heap->later.instant;
    if (!graph->heap->later.is_surveyed)
        return;
    CP_FOR_EACH(slot, &instant->dropped) {
        uint32_t node = cp_graph_find(graph, slot->start);
        if (node == CP_NO_NODE || !cp_bitmap_has(counter->search.reached, node))
            continue;
        answer->may_lack_objects = true;
        if (!graph->heap->types.items[cp_graph_type(graph, node)]->flags &&
            cp_heap_keeps_place(graph->heap, slot->start)) {
            cp_instant_want(instant, slot->start);
            *wants_pages = true;
        }
    }
    answer->may_lack_objects |= instant->has_dropped_more;
}

cp_status cp_holder_census(struct cp_graph *graph, struct clrpeek_holders *answer,
                           bool *wants_pages, struct clrpeek_error *error)
{
    struct counter *counter = calloc(1, sizeof(*counter));
    if (!counter)
        return cp_fail_no_memory(error);
    counter->graph = graph;
    counter->arena = graph->runtime->arena;
    cp_status status = count_all(counter, error);
    if (!status) {
        answer->may_lack_objects = !graph->whole;
        check_dropped_references(counter, answer, wants_pages);
        status = list_holders(counter, answer) ? CLRPEEK_OK : cp_fail_no_memory(error);
    }
    counter_free(counter);
    return status;
}
