/* Whose the growth of the live objects is.
 *
 * A summary counts each object under the nearest field that holds it. When a cache gains 2,000
 * products, the field `Product.Name` thus gains 2,000 strings, through no fault of its own. So a
 * field that grew only in step with the objects that have it passes its growth on to whoever holds
 * the new ones of those. The growth comes to rest at a root, or at a field that grew by itself.
 *
 * An object that two holders lead to is counted under one, and the next time perhaps under the
 * other. Such gains are first set off against the losses of the same type. */
#include "base/compare.h"
#include "base/map.h"
#include "base/text.h"
#include "base/vector.h"
#include "diagnosis/diagnosis.h"

enum {
    /* A new object may bring so many others in a field, whatever the old ones have there. */
    PARTS_PER_OWNER = 4,
    /* From so many new owners on, their growth is compared with their field's, by this factor. */
    MANY_OWNERS = 8,
    STEP_FACTOR = 4,
    /* How far growth is passed on. Only types that hold each other in a circle get this far. */
    ROUNDS_MAX = 32,
    /* What a holder is said to gain has at least one in so many of its commonest new objects. */
    ITEM_SHARE = 8,

    /* A holder is listed if it gained this share of the live bytes, or this many items. */
    LISTED_PER_MILLE = 5,
    LISTED_BYTES_MIN = 4096,
    LISTED_ITEMS = 500,
};

enum side {
    OLD,
    NEW,
};

enum measure {
    COUNT,
    BYTES,
    MEASURES,
};

/* So many more objects of a type. */
struct item {
    const struct type *type;
    double count;
    bool is_users;
};

struct flow {
    double amounts[MEASURES];
    struct item item;
};

struct type {
    const char *name;
    int64_t live[2][MEASURES], unreached_before[MEASURES];
    int64_t new_count; /* the gains of all holders but the type's own fields */

    /* Of the losses, and of those among them that another holder led to as well. */
    int64_t lost[MEASURES], lost_shared[MEASURES];
    struct flow flow; /* that its fields pass on */
};

struct holder {
    const char *path, *within;
    struct type *owner; /* NULL for a root */
    int64_t totals[2][MEASURES];
    int64_t commonest_gain;
    struct flow flow;
    bool passes_on;
};

struct cell {
    struct holder *holder;
    struct type *type;
    bool is_users;
    int64_t amounts[2][MEASURES], shared[2][MEASURES];
    int64_t gain[MEASURES];
};

struct ledger {
    struct cp_arena arena;
    struct cp_map types_by_name, holders_by_path, cells_by_pair;
    CP_VECTOR(struct holder *) holders;
    CP_VECTOR(struct cell *) cells;
};

static void ledger_deinit(struct ledger *ledger)
{
    cp_map_deinit(&ledger->types_by_name);
    cp_map_deinit(&ledger->holders_by_path);
    cp_map_deinit(&ledger->cells_by_pair);
    cp_vector_deinit(&ledger->holders);
    cp_vector_deinit(&ledger->cells);
    cp_arena_deinit(&ledger->arena);
}

static int64_t least(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static int64_t most(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

/* ---- Matching the sides. Each of these fails only if memory runs out. ---- */

/* Finds or adds a record that starts with its name. */
static void *named(struct ledger *ledger, struct cp_map *map, const char *name, size_t size)
{
    uint64_t key = cp_hash_bytes(name, strlen(name));
    const char **record;
    while ((record = cp_map_get(map, key)) && strcmp(*record, name) != 0)
        key++;
    if (record || !(record = cp_arena_alloc(&ledger->arena, 1, size)))
        return record;
    *record = name;
    return cp_map_put(map, key, record) ? record : NULL;
}

static struct type *type_named(struct ledger *ledger, const char *name)
{
    return named(ledger, &ledger->types_by_name, name, sizeof(struct type));
}

static struct cell *cell_for(struct ledger *ledger, struct holder *holder, struct type *type)
{
    const void *pair[] = {holder, type};
    uint64_t key = cp_hash_bytes(pair, sizeof(pair));
    struct cell *cell;
    while ((cell = cp_map_get(&ledger->cells_by_pair, key)) &&
           (cell->holder != holder || cell->type != type))
        key++;
    if (cell)
        return cell;
    cell = cp_arena_copy(&ledger->arena, &(struct cell){holder, .type = type}, sizeof(*cell));
    return cell && cp_map_put(&ledger->cells_by_pair, key, cell) &&
                   cp_vector_push(&ledger->cells, cell)
               ? cell
               : NULL;
}

static bool add_held(struct ledger *ledger, enum side side, struct holder *holder,
                     const struct clrpeek_held *held)
{
    struct type *type = type_named(ledger, held->type);
    struct cell *cell = type ? cell_for(ledger, holder, type) : NULL;
    if (!cell)
        return false;
    const uint64_t amounts[] = {held->count, held->bytes};
    const uint64_t shared[] = {held->shared_count, held->shared_bytes};
    for (enum measure measure = 0; measure < MEASURES; measure++) {
        cell->amounts[side][measure] += (int64_t)amounts[measure];
        cell->shared[side][measure] += (int64_t)shared[measure];
        cell->gain[measure] = cell->amounts[NEW][measure] - cell->amounts[OLD][measure];
        holder->totals[side][measure] += (int64_t)amounts[measure];
        type->live[side][measure] += (int64_t)amounts[measure];
    }
    cell->is_users |= held->is_users;
    return true;
}

static bool add_side(struct ledger *ledger, enum side side, const struct clrpeek_holders *holders)
{
    for (size_t i = 0; i < holders->holder_count; i++) {
        const struct clrpeek_holder *record = holders->holders[i];
        size_t known = ledger->holders_by_path.count;
        struct holder *holder =
            named(ledger, &ledger->holders_by_path, record->path, sizeof(*holder));
        if (!holder ||
            (ledger->holders_by_path.count > known && !cp_vector_push(&ledger->holders, holder)) ||
            (record->owner && !(holder->owner = type_named(ledger, record->owner))))
            return false;
        holder->within = side == NEW ? record->within : NULL;
        for (size_t j = 0; j < record->type_count; j++) {
            if (!add_held(ledger, side, holder, record->types[j]))
                return false;
        }
    }
    return true;
}

/* What the old side may have taken for garbage. */
static bool add_unreached(struct ledger *ledger, const struct clrpeek_summary *before)
{
    for (size_t i = 0; before->holders->may_lack_objects && i < before->type_count; i++) {
        const struct clrpeek_summary_type *record = before->types[i];
        struct type *type = type_named(ledger, record->name);
        if (!type)
            return false;
        type->unreached_before[COUNT] += (int64_t)record->count - (int64_t)record->live_count;
        type->unreached_before[BYTES] += (int64_t)record->bytes - (int64_t)record->live_bytes;
    }
    return true;
}

/* ---- Objects that are only counted elsewhere ---- */

static int compare_gains(const void *a, const void *b)
{
    const struct cell *left = *(void *const *)a, *right = *(void *const *)b;
    if (left->gain[BYTES] != right->gain[BYTES])
        return left->gain[BYTES] > right->gain[BYTES] ? -1 : 1;
    return strcmp(left->holder->path, right->holder->path)
               ?: strcmp(left->type->name, right->type->name);
}

/* A whole collection changes sides at once, so the largest gains come first. */
static void set_off_moves(struct ledger *ledger, enum measure measure)
{
    CP_FOR_EACH(each, &ledger->cells) {
        struct cell *cell = *each;
        int64_t loss = most(-cell->gain[measure], 0);
        cell->type->lost[measure] += loss;
        cell->type->lost_shared[measure] += least(loss, cell->shared[OLD][measure]);
    }
    CP_FOR_EACH(each, &ledger->cells) {
        struct cell *cell = *each;
        struct type *type = cell->type;
        int64_t shared = cell->shared[NEW][measure];
        int64_t explained = least(type->lost[measure], type->lost_shared[measure] + shared);
        int64_t moved = least(most(cell->gain[measure], 0), explained);
        cell->gain[measure] -= moved;
        type->lost[measure] -= moved;
        type->lost_shared[measure] -= most(moved - shared, 0);
    }
}

/* ---- What each holder gained by itself ---- */

static bool brings_owners(const struct cell *cell)
{
    return cell->gain[COUNT] > 0 && cell->holder->owner != cell->type;
}

static void add_up_gains(struct ledger *ledger)
{
    CP_FOR_EACH(each, &ledger->cells) {
        const struct cell *cell = *each;
        struct holder *holder = cell->holder;
        for (enum measure measure = 0; measure < MEASURES; measure++)
            holder->flow.amounts[measure] += (double)cell->gain[measure];
        holder->commonest_gain = most(holder->commonest_gain, cell->gain[COUNT]);
        cell->type->new_count += brings_owners(cell) ? cell->gain[COUNT] : 0;
    }
}

static bool is_common(const struct holder *holder, double count)
{
    return count * ITEM_SHARE >= (double)holder->commonest_gain;
}

/* The nodes of a linked collection are as many as its items, and may be larger. */
static int rank_as_item(const struct type *type, bool is_users)
{
    if (is_users)
        return 2;
    return !cp_starts_with(type->name, "System.") || !strpbrk(type->name, "<[");
}

/* The cells come in order of bytes gained. */
static void choose_items(struct ledger *ledger)
{
    CP_FOR_EACH(each, &ledger->cells) {
        const struct cell *cell = *each;
        struct item *item = &cell->holder->flow.item;
        if (cell->gain[BYTES] <= 0 || !is_common(cell->holder, (double)most(cell->gain[COUNT], 0)))
            continue;
        if (!item->type ||
            rank_as_item(cell->type, cell->is_users) > rank_as_item(item->type, item->is_users))
            *item = (struct item){cell->type, (double)cell->gain[COUNT], cell->is_users};
    }
}

static bool grew_with_owners(const struct holder *holder)
{
    const struct type *owner = holder->owner;
    double gain = holder->flow.amounts[COUNT];
    if (!owner || !owner->new_count || gain <= 0 || holder->flow.amounts[BYTES] <= 0)
        return false;
    double new_owners = (double)owner->new_count;
    bool are_parts = gain <= PARTS_PER_OWNER * new_owners;
    if (new_owners < MANY_OWNERS) {
        /* One old owner's buffer may have grown, while a few others came. */
        double usual_bytes =
            (double)holder->totals[OLD][BYTES] / (double)most(owner->live[OLD][COUNT], 1);
        return are_parts && (!owner->live[OLD][COUNT] ||
                             holder->flow.amounts[BYTES] <= STEP_FACTOR * new_owners * usual_bytes);
    }
    double new_share_of_owners = new_owners / (double)owner->live[NEW][COUNT];
    double new_share_of_field = gain / (double)holder->totals[NEW][COUNT];
    return are_parts || (new_share_of_field <= STEP_FACTOR * new_share_of_owners &&
                         new_share_of_owners <= STEP_FACTOR * new_share_of_field);
}

/* ---- Passing growth on ---- */

static void add_flow(struct flow *to, const struct flow *from, double share)
{
    for (enum measure measure = 0; measure < MEASURES; measure++)
        to->amounts[measure] += from->amounts[measure] * share;
}

static void send(struct holder *holder)
{
    struct flow *onward = &holder->owner->flow;
    add_flow(onward, &holder->flow, 1);
    if (holder->flow.item.is_users && holder->flow.item.count > onward->item.count)
        onward->item = holder->flow.item;
    memset(holder->flow.amounts, 0, sizeof(holder->flow.amounts));
}

/* The user's type that is nearest to a holder says best what it holds. */
static void receive(const struct cell *cell)
{
    const struct flow *flow = &cell->type->flow;
    struct holder *holder = cell->holder;
    double share = (double)cell->gain[COUNT] / (double)cell->type->new_count;
    add_flow(&holder->flow, flow, share);
    double count = flow->item.count * share;
    if (flow->item.is_users && !holder->flow.item.is_users && is_common(holder, count))
        holder->flow.item = (struct item){flow->item.type, count, true};
}

static void pass_on(struct ledger *ledger)
{
    CP_FOR_EACH(holder, &ledger->holders)
        (*holder)->passes_on = grew_with_owners(*holder);
    for (unsigned round = 0; round < ROUNDS_MAX; round++) {
        bool has_sent = false;
        CP_FOR_EACH(holder, &ledger->holders) {
            if ((*holder)->passes_on && (*holder)->flow.amounts[BYTES] >= 1) {
                send(*holder);
                has_sent = true;
            }
        }
        if (!has_sent)
            return;
        CP_FOR_EACH(cell, &ledger->cells) {
            if (brings_owners(*cell))
                receive(*cell);
        }
        CP_FOR_EACH(cell, &ledger->cells)
            (*cell)->type->flow = (struct flow){0};
    }
}

/* ---- The list ---- */

static int64_t rounded(double amount)
{
    return (int64_t)(amount + (amount < 0 ? -0.5 : 0.5));
}

static bool is_worth_listing(const struct flow *flow, uint64_t live_bytes)
{
    double bytes = flow->amounts[BYTES];
    return bytes >= LISTED_BYTES_MIN && (bytes * 1000 >= (double)live_bytes * LISTED_PER_MILLE ||
                                         flow->item.count >= LISTED_ITEMS);
}

/* Whether half of the gain may have been there before, behind a reference that was not seen. */
static bool may_be_older(const struct flow *flow)
{
    const struct type *type = flow->item.type;
    if (!type)
        return false;
    return flow->item.count >= 1
               ? 2 * (double)type->unreached_before[COUNT] >= flow->item.count
               : 2 * (double)type->unreached_before[BYTES] >= flow->amounts[BYTES];
}

static const struct clrpeek_holder_change *describe(const struct holder *holder,
                                                    struct cp_arena *arena)
{
    const struct flow *flow = &holder->flow;
    struct clrpeek_holder_change change = {
        .path = cp_arena_strdup(arena, holder->path),
        .within = holder->within ? cp_arena_strdup(arena, holder->within) : NULL,
        .type = flow->item.type ? cp_arena_strdup(arena, flow->item.type->name) : NULL,
        .count_delta = rounded(flow->item.count),
        .objects_delta = rounded(flow->amounts[COUNT]),
        .bytes_delta = rounded(flow->amounts[BYTES]),
        .is_uncertain = may_be_older(flow),
    };
    bool is_whole =
        change.path && (change.within || !holder->within) && (change.type || !flow->item.type);
    return is_whole ? cp_arena_copy(arena, &change, sizeof(change)) : NULL;
}

static int compare_bytes(const void *a, const void *b)
{
    const struct clrpeek_holder_change *left = *(void *const *)a, *right = *(void *const *)b;
    if (left->bytes_delta != right->bytes_delta)
        return left->bytes_delta > right->bytes_delta ? -1 : 1;
    return strcmp(left->path, right->path);
}

static int compare_counts(const void *a, const void *b)
{
    const struct clrpeek_holder_change *left = *(void *const *)a, *right = *(void *const *)b;
    if (left->count_delta != right->count_delta)
        return left->count_delta > right->count_delta ? -1 : 1;
    return compare_bytes(a, b);
}

bool cp_holders_compare(const struct clrpeek_summary *before, const struct clrpeek_summary *after,
                        bool by_count, struct clrpeek_diff *diff, struct cp_arena *arena)
{
    CP_CLEANUP(ledger_deinit) struct ledger ledger = {0};
    if (!add_side(&ledger, OLD, before->holders) || !add_side(&ledger, NEW, after->holders) ||
        !add_unreached(&ledger, before))
        return false;
    cp_vector_sort(&ledger.cells, compare_gains);
    set_off_moves(&ledger, COUNT);
    set_off_moves(&ledger, BYTES);
    cp_vector_sort(&ledger.cells, compare_gains);
    add_up_gains(&ledger);
    choose_items(&ledger);
    pass_on(&ledger);

    const struct clrpeek_holder_change **list =
        cp_arena_alloc(arena, ledger.holders.count + 1, sizeof(*list));
    if (!list)
        return false;
    CP_FOR_EACH(holder, &ledger.holders) {
        if (is_worth_listing(&(*holder)->flow, after->holders->live_bytes) &&
            !(list[diff->holder_count++] = describe(*holder, arena)))
            return false;
    }
    qsort(list, diff->holder_count, sizeof(*list), by_count ? compare_counts : compare_bytes);
    diff->holders = list;
    return true;
}
