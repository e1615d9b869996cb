/* Leak suspects: what the roots hold directly, or jointly, that retains much of the heap. */
#include "analysis/graph/claims.h"
#include "analysis/graph/pages.h"
#include "analysis/graph/path.h"
#include "analysis/graph/path_groups.h"
#include "analysis/graph/retention.h"
#include "analysis/graph/users_field.h"
#include "diagnosis/diagnosis.h"

enum {
    /* A suspect retains one part in so many of the live bytes, so there are no more of them. */
    MAX_SUSPECTS = 10,
    MIN_SUSPECT_BYTES = 256 * 1024, /* in a tiny heap, the runtime's own tables have such a share */

    /* The accumulation point is found by going down while one object holds nearly everything. */
    DESCENT_PERCENT = 80,
    MAX_DESCENT = 256,
    LINKED_RECURRENCES = 8,

    CONTENT_PERCENT = 25,
    USER_TYPE_PERCENT = 10,
};

struct candidate {
    struct clrpeek_suspect *record;
    uint32_t node;     /* the accumulation point of a single object */
    uint64_t *members; /* the set of several */
};

struct finder {
    const struct cp_retention *retention;
    struct cp_graph *graph;
    uint64_t threshold;
    struct cp_type_share *shares; /* scratch */
    struct candidate candidates[MAX_SUSPECTS];
    size_t count;
    uint64_t *wanted; /* all objects whose paths are needed */
    uint64_t wanted_count;
};

/* 0 if it has no child. */
static uint32_t largest_child(const struct cp_retention *retention, uint32_t position)
{
    uint32_t largest = 0, end = cp_retention_end(retention, position);
    uint64_t most = 0;
    for (uint32_t child = position + 1; child < end; child = cp_retention_end(retention, child)) {
        if (cp_retained_at(retention, child) > most) {
            most = cp_retained_at(retention, child);
            largest = child;
        }
    }
    return largest;
}

/* Each link of a list holds nearly everything too, so there it is what holds the first link. */
static uint32_t find_accumulation_point(const struct cp_retention *retention, uint32_t position)
{
    uint32_t descent[MAX_DESCENT] = {position};
    size_t depth = 1;
    for (; depth < MAX_DESCENT; depth++) {
        uint32_t above = descent[depth - 1], child = largest_child(retention, above);
        if (!child || cp_retained_at(retention, child) * 100 <
                          cp_retained_at(retention, above) * DESCENT_PERCENT)
            break;
        descent[depth] = child;
    }
    for (size_t i = 0; i < depth; i++) {
        unsigned recurrences = 0;
        for (size_t later = i + 1; later < depth; later++)
            recurrences +=
                cp_type_at(retention, descent[later]) == cp_type_at(retention, descent[i]);
        if (recurrences >= LINKED_RECURRENCES)
            return descent[i ? i - 1 : 0];
    }
    if (depth == MAX_DESCENT)
        cp_note_gap(retention->graph->runtime->notes, CP_LIMIT_REACHED,
                    "a suspect's memory was followed down through %d objects, and may pile up "
                    "further on",
                    MAX_DESCENT);
    return descent[depth - 1];
}

static void choose_user_type(struct finder *finder, struct clrpeek_suspect *suspect)
{
    uint64_t most = suspect->accumulation_retained * USER_TYPE_PERCENT / 100;
    for (uint32_t type = 0; type < finder->retention->type_count; type++) {
        const struct cp_type_share *share = &finder->shares[type];
        if (share->retained <= most ||
            cp_graph_type_origin(finder->graph, type) != CLRPEEK_ORIGIN_USER)
            continue;
        most = share->retained;
        suspect->user_type = cp_heap_type_name(finder->graph->heap, type);
        suspect->user_type_count = share->count;
    }
}

/* Takes it from the scratch shares, and clears them. */
static void choose_content(struct finder *finder, struct clrpeek_suspect *suspect)
{
    const struct cp_type_share *shares = finder->shares;
    uint32_t best = 0;
    for (uint32_t type = 1; type < finder->retention->type_count; type++) {
        if (shares[type].retained > shares[best].retained)
            best = type;
    }
    if (shares[best].retained * 100 >= suspect->accumulation_retained * CONTENT_PERCENT) {
        suspect->content_type = cp_heap_type_name(finder->graph->heap, best);
        suspect->content_count = shares[best].count;
        suspect->content_bytes = shares[best].retained;
    }
    choose_user_type(finder, suspect);
    memset(finder->shares, 0, finder->retention->type_count * sizeof(*shares));
}

static struct candidate *add_candidate(struct finder *finder, uint32_t type)
{
    struct candidate *candidate = &finder->candidates[finder->count];
    candidate->record = cp_arena_new(finder->graph->runtime->arena, struct clrpeek_suspect, 1);
    if (!candidate->record)
        return NULL;
    candidate->record->type = cp_heap_type_name(finder->graph->heap, type);
    finder->count++;
    return candidate;
}

static void want_path(struct finder *finder, uint32_t node)
{
    cp_bitmap_set(finder->wanted, node);
    finder->wanted_count++;
}

static bool add_single(struct finder *finder, uint32_t position)
{
    const struct cp_retention *retention = finder->retention;
    struct candidate *candidate = add_candidate(finder, cp_type_at(retention, position));
    if (!candidate)
        return false;
    uint32_t point = find_accumulation_point(retention, position);
    candidate->node = retention->tree.nodes[point];
    want_path(finder, candidate->node);

    struct clrpeek_suspect *suspect = candidate->record;
    suspect->count = 1;
    suspect->retained = cp_retained_at(retention, position);
    suspect->object = cp_address_at(retention, position);
    suspect->accumulation_object = cp_address_at(retention, point);
    suspect->accumulation_type = cp_graph_type_name(finder->graph, candidate->node);
    suspect->accumulation_retained = cp_retained_at(retention, point);
    cp_retention_tally(retention, point, finder->shares);
    choose_content(finder, suspect);
    return true;
}

/* The top-level objects of a type, but for those that are suspects on their own. */
static bool add_several(struct finder *finder, uint32_t type)
{
    const struct cp_retention *retention = finder->retention;
    struct candidate *candidate = add_candidate(finder, type);
    if (!candidate || !(candidate->members = cp_bitmap_new(finder->graph->object_count)))
        return false;

    struct clrpeek_suspect *suspect = candidate->record;
    uint32_t largest = 0;
    for (uint32_t at = 1; at < retention->tree.count; at = cp_retention_end(retention, at)) {
        uint64_t retained = cp_retained_at(retention, at);
        if (cp_type_at(retention, at) != type || retained >= finder->threshold)
            continue;
        if (!largest || retained > cp_retained_at(retention, largest))
            largest = at;
        suspect->count++;
        suspect->retained += retained;
        cp_bitmap_set(candidate->members, retention->tree.nodes[at]);
        want_path(finder, retention->tree.nodes[at]);
        cp_retention_tally(retention, at, finder->shares);
    }
    suspect->object = cp_address_at(retention, largest);
    suspect->accumulation_type = suspect->type;
    suspect->accumulation_retained = suspect->retained;
    choose_content(finder, suspect);
    return true;
}

static bool find_candidates(struct finder *finder)
{
    const struct cp_retention *retention = finder->retention;
    uint32_t type_count = finder->retention->type_count;
    CP_AUTO_PAGES uint64_t *rest = cp_pages_alloc(type_count, sizeof(*rest));
    finder->shares = cp_pages_alloc(type_count, sizeof(*finder->shares));
    finder->wanted = cp_bitmap_new(finder->graph->object_count);
    bool added = rest && finder->shares && finder->wanted;

    for (uint32_t at = 1; added && at < retention->tree.count;
         at = cp_retention_end(retention, at)) {
        if (cp_retained_at(retention, at) >= finder->threshold)
            added = add_single(finder, at);
        else
            rest[cp_type_at(retention, at)] += cp_retained_at(retention, at);
    }
    for (uint32_t type = 0; added && type < type_count; type++) {
        if (rest[type] >= finder->threshold)
            added = add_several(finder, type);
    }
    return added;
}

static cp_status find_path(struct cp_graph *graph, const struct cp_search *search,
                           const struct candidate *candidate, struct clrpeek_error *error)
{
    cp_status status = CLRPEEK_OK;
    if (candidate->members) {
        cp_path_groups groups = {0};
        status = cp_path_groups_make(graph, search, candidate->members, &groups, error);
        if (!status)
            candidate->record->path = cp_path_group_describe(graph, search, &groups.items[0]);
        cp_vector_deinit(&groups);
    } else {
        candidate->record->path = cp_path_from_search(graph, search, candidate->node);
    }
    return status || candidate->record->path ? status : cp_fail_no_memory(error);
}

static const char *name_holder(const struct cp_graph *graph, const struct clrpeek_path *path)
{
    return cp_graph_users_field_along(graph, path)
               ?: cp_path_telling_field(path, graph->runtime->arena);
}

static int compare_candidates(const void *a, const void *b)
{
    const struct clrpeek_suspect *first = ((const struct candidate *)a)->record;
    const struct clrpeek_suspect *second = ((const struct candidate *)b)->record;
    if (first->retained != second->retained)
        return first->retained < second->retained ? 1 : -1;
    return first->object < second->object ? -1 : 1;
}

static void finder_deinit(struct finder *finder)
{
    for (size_t i = 0; i < finder->count; i++)
        cp_pages_free(finder->candidates[i].members);
    cp_pages_free(finder->wanted);
    cp_pages_free(finder->shares);
}

cp_status cp_retention_find_suspects(struct cp_retention *retention,
                                     struct clrpeek_retained *answer, struct clrpeek_error *error)
{
    struct cp_graph *graph = retention->graph;
    uint64_t share = (cp_retained_at(retention, 0) + MAX_SUSPECTS - 1) / MAX_SUSPECTS;
    CP_CLEANUP(finder_deinit)
    struct finder finder = {retention, graph, .threshold = cp_max(share, MIN_SUSPECT_BYTES)};
    const struct clrpeek_suspect **list =
        cp_arena_alloc(graph->runtime->arena, MAX_SUSPECTS, sizeof(*list));
    if (!list || !find_candidates(&finder))
        return cp_fail_no_memory(error);
    cp_retention_deinit(retention);
    qsort(finder.candidates, finder.count, sizeof(*finder.candidates), compare_candidates);

    CP_AUTO_SEARCH struct cp_search search = {0};
    cp_status status = cp_search_run(graph, finder.wanted, finder.wanted_count, &search, error);
    const struct clrpeek_path *paths[CP_COUNT_OF(finder.candidates)];
    for (size_t i = 0; !status && i < finder.count; i++) {
        status = find_path(graph, &search, &finder.candidates[i], error);
        paths[i] = finder.candidates[i].record->path;
    }
    if (!status)
        cp_claims_settle(graph, paths, finder.count);
    for (size_t i = 0; !status && i < finder.count; i++) {
        struct clrpeek_suspect *suspect = finder.candidates[i].record;
        suspect->path = paths[i];
        suspect->holder = paths[i] ? name_holder(graph, paths[i]) : NULL;
        if (!cp_suspect_describe(suspect, answer->live_bytes, graph->runtime->arena))
            status = cp_fail_no_memory(error);
        list[i] = suspect;
    }
    answer->suspects = list;
    answer->suspect_count = finder.count;
    return status;
}
