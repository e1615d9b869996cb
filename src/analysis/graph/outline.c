/* The dominator tree as a person can take it in. The children of a node are the objects that its
 * objects dominate directly, by type. Those of its own type join it, so a list is one node. */
#include "analysis/graph/pages.h"
#include "analysis/graph/retention.h"

enum {
    SMALLEST_SHARE = 2000, /* a node retains at least one part in so many of the live bytes */
    MAX_DEPTH = 32,
};

struct branch {
    struct clrpeek_dominator *record;
    uint32_t type, depth;
    uint32_t *members; /* positions, until its children are made */
    uint32_t member_count;
};

struct child_type {
    uint64_t retained;
    uint32_t count;
    uint32_t branch; /* 0 if it is too small for one */
};

struct outliner {
    const struct cp_retention *retention;
    struct cp_arena *arena;
    CP_VECTOR(struct branch) branches; /* breadth first */
    struct child_type *by_type;
    uint32_t *types_met;
    size_t types_met_count;
};

typedef void child_visitor(struct outliner *outliner, uint32_t position, uint32_t type);

/* Also counts the branch's own objects. */
static inline void visit_children(struct outliner *outliner, const struct branch *branch,
                                  child_visitor *visit)
{
    const struct cp_retention *retention = outliner->retention;
    uint64_t count = 0, bytes = 0;
    for (uint32_t i = 0; i < branch->member_count; i++) {
        uint32_t member = branch->members[i], end = cp_retention_end(retention, member);
        for (uint32_t at = member; at < end;) {
            uint32_t type = at == member ? branch->type : cp_type_at(retention, at);
            if (type == branch->type) {
                count += at != 0;
                bytes += cp_size_at(retention, at++);
            } else {
                visit(outliner, at, type);
                at = cp_retention_end(retention, at);
            }
        }
    }
    branch->record->count = count;
    branch->record->bytes = bytes;
}

static void weigh_child(struct outliner *outliner, uint32_t position, uint32_t type)
{
    struct child_type *child = &outliner->by_type[type];
    if (!child->count++)
        outliner->types_met[outliner->types_met_count++] = type;
    child->retained += cp_retained_at(outliner->retention, position);
}

static void file_child(struct outliner *outliner, uint32_t position, uint32_t type)
{
    if (outliner->by_type[type].branch) {
        struct branch *branch = &outliner->branches.items[outliner->by_type[type].branch];
        branch->members[branch->member_count++] = position;
    }
}

static struct branch *add_branch(struct outliner *outliner, uint32_t type, uint32_t depth,
                                 const struct child_type *child)
{
    struct branch branch = {cp_arena_new(outliner->arena, struct clrpeek_dominator, 1), type, depth,
                            cp_pages_new(uint32_t, child->count), 0};
    if (!branch.record || !branch.members || !cp_vector_push(&outliner->branches, branch)) {
        cp_pages_free(branch.members);
        return NULL;
    }
    branch.record->retained = child->retained;
    return &outliner->branches.items[outliner->branches.count - 1];
}

static int compare_records(const void *a, const void *b)
{
    const struct clrpeek_dominator *first = *(const struct clrpeek_dominator *const *)a;
    const struct clrpeek_dominator *second = *(const struct clrpeek_dominator *const *)b;
    if (first->retained != second->retained)
        return first->retained < second->retained ? 1 : -1;
    return strcmp(first->type, second->type);
}

static uint64_t largest_member(const struct cp_retention *retention, const struct branch *branch)
{
    uint32_t largest = branch->members[0];
    for (uint32_t i = 1; i < branch->member_count; i++) {
        if (cp_retained_at(retention, branch->members[i]) > cp_retained_at(retention, largest))
            largest = branch->members[i];
    }
    return cp_address_at(retention, largest);
}

/* Takes a copy, since adding branches moves them. */
static bool expand(struct outliner *outliner, struct branch branch)
{
    const struct cp_retention *retention = outliner->retention;
    size_t first = outliner->branches.count;
    visit_children(outliner, &branch, weigh_child);
    for (size_t i = 0; i < outliner->types_met_count; i++) {
        uint32_t type = outliner->types_met[i];
        struct child_type *child = &outliner->by_type[type];
        if (child->retained * SMALLEST_SHARE < cp_retained_at(retention, 0))
            continue;
        if (branch.depth == MAX_DEPTH) {
            cp_note_warning(retention->graph->runtime->notes, CP_LIMIT_REACHED,
                            "the tree of what retains what is cut off %d levels down", MAX_DEPTH);
            break;
        }
        child->branch = (uint32_t)outliner->branches.count;
        struct branch *added = add_branch(outliner, type, branch.depth + 1, child);
        if (!added)
            return false;
        added->record->type = cp_heap_type_name(retention->graph->heap, type);
    }

    size_t count = outliner->branches.count - first;
    if (count)
        visit_children(outliner, &branch, file_child);
    while (outliner->types_met_count)
        outliner->by_type[outliner->types_met[--outliner->types_met_count]] =
            (struct child_type){0};

    const struct clrpeek_dominator **children =
        cp_arena_alloc(outliner->arena, count + 1, sizeof(*children));
    if (!children)
        return false;
    for (size_t i = 0; i < count; i++)
        children[i] = outliner->branches.items[first + i].record;
    qsort(children, count, sizeof(*children), compare_records);
    branch.record->children = children;
    branch.record->child_count = count;
    branch.record->object = branch.depth ? largest_member(retention, &branch) : 0;
    return true;
}

static void outliner_deinit(struct outliner *outliner)
{
    CP_FOR_EACH(branch, &outliner->branches)
        cp_pages_free(branch->members);
    cp_vector_deinit(&outliner->branches);
    cp_pages_free(outliner->by_type);
    cp_pages_free(outliner->types_met);
}

cp_status cp_retention_outline(const struct cp_retention *retention,
                               const struct clrpeek_dominator **outline,
                               struct clrpeek_error *error)
{
    const struct cp_graph *graph = retention->graph;
    CP_CLEANUP(outliner_deinit)
    struct outliner outliner = {
        .retention = retention,
        .arena = graph->runtime->arena,
        .by_type = cp_pages_alloc(retention->type_count, sizeof(*outliner.by_type)),
        .types_met = cp_pages_alloc(retention->type_count, sizeof(*outliner.types_met)),
    };
    struct child_type everything = {.retained = cp_retained_at(retention, 0), .count = 1};
    struct branch *top = add_branch(&outliner, UINT32_MAX, 0, &everything);
    if (!outliner.by_type || !outliner.types_met || !top)
        return cp_fail_no_memory(error);
    top->member_count = 1;
    *outline = top->record;

    struct cp_meter meter = cp_graph_meter(graph, "drawing the tree", error);
    cp_status status = CLRPEEK_OK;
    for (size_t i = 0; !status && i < outliner.branches.count; i++) {
        if (!expand(&outliner, outliner.branches.items[i]))
            return cp_fail_no_memory(error);
        cp_pages_free(outliner.branches.items[i].members);
        outliner.branches.items[i].members = NULL;
        status = cp_meter_poll(&meter, i, outliner.branches.count);
    }
    return status;
}
