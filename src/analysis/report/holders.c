#include "analysis/report/holders.h"

#include "analysis/graph/claims.h"
#include "analysis/graph/pages.h"
#include "analysis/graph/path_groups.h"
#include "diagnosis/diagnosis.h"

enum {
    WISHES_MAX = 32,
    OBJECTS_MAX = 4096,
};

void cp_wishes_add(cp_wishes *wishes, const char **holder, enum cp_holder_choice choice,
                   uint64_t object)
{
    struct cp_wish *wish = NULL;
    CP_FOR_EACH(each, wishes)
        wish = each->holder == holder ? each : wish;
    if (!wish && wishes->count < WISHES_MAX &&
        cp_vector_push(wishes, (struct cp_wish){holder, .choice = choice}))
        wish = &wishes->items[wishes->count - 1];
    if (wish && wish->objects.count < OBJECTS_MAX && !cp_vector_push(&wish->objects, object))
        cp_allocation_failed();
}

void cp_wishes_deinit(cp_wishes *wishes)
{
    CP_FOR_EACH(wish, wishes)
        cp_vector_deinit(&wish->objects);
    cp_vector_deinit(wishes);
}

/* Gives how many were not yet in the set. */
static uint64_t mark_objects(const struct cp_wish *wish, const struct cp_graph *graph,
                             uint64_t *set)
{
    uint64_t count = 0;
    CP_FOR_EACH(address, &wish->objects) {
        uint32_t node = cp_graph_find(graph, *address);
        if (node == CP_NO_NODE || cp_bitmap_has(set, node))
            continue;
        cp_bitmap_set(set, node);
        count++;
    }
    return count;
}

/* `*path` stays NULL if none of its objects is alive. */
static cp_status find_path(const struct cp_wish *wish, struct cp_graph *graph,
                           const struct cp_search *search, const struct clrpeek_path **path,
                           struct clrpeek_error *error)
{
    CP_AUTO_PAGES uint64_t *members = cp_bitmap_new(graph->object_count);
    if (!members)
        return cp_fail_no_memory(error);
    mark_objects(wish, graph, members);
    cp_path_groups groups = {0};
    cp_status status = cp_path_groups_make(graph, search, members, &groups, error);
    if (!status && groups.count &&
        !(*path = cp_path_group_describe(graph, search, &groups.items[0])))
        status = cp_fail_no_memory(error);
    cp_vector_deinit(&groups);
    return status;
}

static const char *name_holder(const struct cp_wish *wish, const struct clrpeek_path *path,
                               struct cp_arena *arena)
{
    if (wish->choice == CP_HOLDER_DIRECT)
        return cp_path_last_field(path, arena);
    return wish->choice == CP_HOLDER_USERS ? cp_path_users_field(path, arena)
                                           : cp_path_telling_field(path, arena);
}

/* It goes no further than the farthest of the objects. */
static cp_status search_for(const cp_wishes *wishes, const struct cp_graph *graph,
                            struct cp_search *search, struct clrpeek_error *error)
{
    CP_AUTO_PAGES uint64_t *wanted = cp_bitmap_new(graph->object_count);
    if (!wanted)
        return cp_fail_no_memory(error);
    uint64_t count = 0;
    CP_FOR_EACH(wish, wishes)
        count += mark_objects(wish, graph, wanted);
    return cp_search_run(graph, wanted, count, search, error);
}

cp_status cp_wishes_meet(cp_wishes *wishes, struct cp_graph *graph, const struct cp_search *search,
                         struct clrpeek_error *error)
{
    const struct clrpeek_path *paths[WISHES_MAX] = {0};
    CP_AUTO_SEARCH struct cp_search own = {0};
    cp_status status = search->order ? CLRPEEK_OK : search_for(wishes, graph, &own, error);
    search = search->order ? search : &own;
    cp_claims_forget(graph);
    for (size_t i = 0; !status && i < wishes->count; i++)
        status = find_path(&wishes->items[i], graph, search, &paths[i], error);
    if (!status)
        cp_claims_settle(graph, paths, wishes->count);
    for (size_t i = 0; !status && i < wishes->count; i++) {
        if (paths[i])
            *wishes->items[i].holder =
                name_holder(&wishes->items[i], paths[i], graph->runtime->arena);
    }
    cp_wishes_deinit(wishes);
    return status;
}
