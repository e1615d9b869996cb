#include "query/objects/objects_plan.h"

#include <string.h>

#include "query/address.h"
#include "query/objects/parts.h"

/* The target has not been read when a statement is planned, so these are of a typical heap. */
static const double OBJECTS = 1e7, SHARE_OF_TYPE = 1e-3, SHARE_OF_PATTERN = 1e-2,
                    SHARE_OF_PART = 0.3;

/* ---- Planning ---- */

static bool is_comparison(int op)
{
    return op == SQLITE_INDEX_CONSTRAINT_EQ || op == SQLITE_INDEX_CONSTRAINT_GT ||
           op == SQLITE_INDEX_CONSTRAINT_GE || op == SQLITE_INDEX_CONSTRAINT_LT ||
           op == SQLITE_INDEX_CONSTRAINT_LE;
}

static bool is_with_literal(sqlite3_index_info *plan, int constraint)
{
    sqlite3_value *value;
    return sqlite3_vtab_rhs_value(plan, constraint, &value) == SQLITE_OK;
}

/* What a constraint does for a search. A `share` of 0 means that it is of no use. */
struct use {
    double share;  /* of the objects that it leaves */
    bool is_exact; /* SQLite need not check it again */
};

static struct use judge(sqlite3_index_info *plan, int constraint)
{
    int op = plan->aConstraint[constraint].op;
    bool is_equality = op == SQLITE_INDEX_CONSTRAINT_EQ;
    switch (plan->aConstraint[constraint].iColumn) {
    case OBJECTS_ADDRESS:
        if (query_gives_address(plan, constraint))
            return (struct use){1 / OBJECTS, query_collates_by(plan, constraint, "address")};
        if (is_comparison(op) && query_collates_by(plan, constraint, "address"))
            return (struct use){SHARE_OF_PART, false};
        /* It may be a hint; see field_hints.c. A text from the target must not pass for one. */
        if (op == SQLITE_INDEX_CONSTRAINT_ISNOT && is_with_literal(plan, constraint))
            return (struct use){1, false};
        break;
    case OBJECTS_TYPE:
        if (is_equality && query_collates_by(plan, constraint, "binary"))
            return (struct use){SHARE_OF_TYPE, true};
        /* If SQLite 3.40 is spared a pattern in the ON of a RIGHT JOIN, it drops unmatched rows. */
        if (op == SQLITE_INDEX_CONSTRAINT_LIKE || op == SQLITE_INDEX_CONSTRAINT_GLOB)
            return (struct use){SHARE_OF_PATTERN, false};
        break;
    case OBJECTS_GENERATION:
        if (is_comparison(op) && query_collates_by(plan, constraint, "generation"))
            return (struct use){SHARE_OF_PART, true};
        break;
    default:
        break;
    }
    return (struct use){0};
}

static bool is_used(const sqlite3_index_info *plan, enum objects_column column)
{
    return plan->colUsed >> column & 1;
}

/* Objects come by address, or by type and then by address. Gives the flag for the order that
 * SQLite asks for, and tells it if that is met. */
static int plan_order(sqlite3_index_info *plan, bool selects_types, bool selects_one_type)
{
    int terms = 0;
    const struct sqlite3_index_orderby *order = plan->aOrderBy;
    bool by_type = plan->nOrderBy && order[0].iColumn == OBJECTS_TYPE && !order[0].desc;
    terms += by_type;
    if (terms < plan->nOrderBy && order[terms].iColumn == OBJECTS_ADDRESS && !order[terms].desc)
        terms += by_type || selects_one_type || !selects_types;
    plan->orderByConsumed = terms && terms == plan->nOrderBy;
    return plan->orderByConsumed && by_type ? CLRPEEK_SELECT_BY_TYPE : 0;
}

int objects_plan(void *context, sqlite3_index_info *plan)
{
    (void)context;
    char *text = sqlite3_malloc(2 * plan->nConstraint + 1), *end = text;
    if (!text)
        return SQLITE_NOMEM;
    double rows = OBJECTS;
    bool selects_types = false, selects_one_type = false;
    for (int i = 0, count = 0; i < plan->nConstraint; i++) {
        const struct sqlite3_index_constraint *constraint = &plan->aConstraint[i];
        struct use use = constraint->usable ? judge(plan, i) : (struct use){0};
        if (use.share == 0)
            continue;
        rows *= use.share;
        plan->aConstraintUsage[i] = (struct sqlite3_index_constraint_usage){++count, use.is_exact};
        *end++ = (char)('0' + constraint->iColumn);
        *end++ = (char)constraint->op;
        if (constraint->iColumn == OBJECTS_TYPE) {
            selects_types = true;
            selects_one_type |= constraint->op == SQLITE_INDEX_CONSTRAINT_EQ;
        }
    }
    *end = '\0';
    plan->idxStr = text;
    plan->needToFreeIdxStr = true;
    plan->estimatedRows = (sqlite3_int64)rows + 1;
    plan->estimatedCost = rows + 1;

    plan->idxNum = plan_order(plan, selects_types, selects_one_type);
    if (is_used(plan, OBJECTS_LIVE))
        plan->idxNum |= CLRPEEK_SELECT_LIVENESS;
    if (is_used(plan, OBJECTS_RETAINED) || is_used(plan, OBJECTS_DOMINATOR))
        plan->idxNum |= CLRPEEK_SELECT_RETAINED;
    return SQLITE_OK;
}

/* ---- Searching ---- */

static bool holds(int op, int order)
{
    switch (op) {
    case SQLITE_INDEX_CONSTRAINT_GT:
        return order > 0;
    case SQLITE_INDEX_CONSTRAINT_GE:
        return order >= 0;
    case SQLITE_INDEX_CONSTRAINT_LT:
        return order < 0;
    case SQLITE_INDEX_CONSTRAINT_LE:
        return order <= 0;
    default:
        return order == 0;
    }
}

/* The ends of a range are both kept, since SQLite checks those again. */
static void narrow_addresses(struct objects_search *search, int op, sqlite3_value *value)
{
    struct clrpeek_object_selection *selection = &search->selection;
    uint64_t address;
    if (!query_value_address(value, &address)) {
        search->is_empty |= op == SQLITE_INDEX_CONSTRAINT_EQ;
        return;
    }
    if (!holds(op, -1) && address > selection->start)
        selection->start = address;
    if (!holds(op, 1) && address < selection->end)
        selection->end = address + 1;
}

static void narrow_generations(struct objects_search *search, struct query_session *session, int op,
                               sqlite3_value *value)
{
    /* A blob comes after any text. */
    uint32_t given = UINT32_MAX;
    if (sqlite3_value_type(value) != SQLITE_BLOB) {
        const char *text = (const char *)sqlite3_value_text(value) ?: "";
        given = query_generation_rank(session, text, (size_t)sqlite3_value_bytes(value));
    }
    uint64_t fitting = 0;
    for (uint32_t rank = 0; clrpeek_generation_name(session->snapshot, rank); rank++)
        fitting |= (uint64_t)holds(op, compare_numbers(rank, given)) << rank;
    search->selection.generations &= fitting;
    search->is_empty |= !search->selection.generations;
}

static bool select_all_types(struct objects_search *search, struct query_session *session)
{
    if (!search->census) {
        if (clrpeek_heap_census(session->snapshot, NULL, &search->census, &session->error))
            return false;
        search->names = allocate(search->census->type_count + 1, sizeof(*search->names));
    }
    for (size_t i = 0; i < search->census->type_count; i++)
        search->names[i] = search->census->types[i]->name;
    search->selection.types = search->names;
    search->selection.type_count = search->census->type_count;
    return true;
}

static bool type_fits(const char *name, int op, const char *given)
{
    if (op == SQLITE_INDEX_CONSTRAINT_LIKE)
        return sqlite3_strlike(given, name, 0) == 0;
    if (op == SQLITE_INDEX_CONSTRAINT_GLOB)
        return sqlite3_strglob(given, name) == 0;
    return strcmp(name, given) == 0;
}

static bool narrow_types(struct objects_search *search, struct query_session *session, int op,
                         sqlite3_value *value)
{
    struct clrpeek_object_selection *selection = &search->selection;
    bool is_blob = sqlite3_value_type(value) == SQLITE_BLOB;
    const char *given = is_blob ? NULL : (const char *)sqlite3_value_text(value);
    /* No name has a NUL in it, though a pattern ends at one. */
    if (!given ||
        (op == SQLITE_INDEX_CONSTRAINT_EQ && strlen(given) != (size_t)sqlite3_value_bytes(value))) {
        search->is_empty = true;
        return true;
    }
    /* One name takes no census. */
    if (!selection->types && op == SQLITE_INDEX_CONSTRAINT_EQ) {
        search->one_name = given;
        selection->types = &search->one_name;
        selection->type_count = 1;
        return true;
    }
    if (!selection->types && !select_all_types(search, session))
        return false;

    const char **names = selection->types == &search->one_name ? &search->one_name : search->names;
    size_t kept = 0;
    for (size_t i = 0; i < selection->type_count; i++) {
        if (type_fits(names[i], op, given))
            names[kept++] = names[i];
    }
    selection->type_count = kept;
    search->is_empty |= !kept;
    return true;
}

bool objects_search_fill(struct objects_search *search, struct query_session *session, int plan,
                         const char *plan_text, sqlite3_value **values)
{
    search->selection = (struct clrpeek_object_selection){
        .size = sizeof(search->selection),
        .flags = (uint64_t)plan,
        .generations = UINT64_MAX,
        .end = UINT64_MAX,
    };
    search->is_empty = false;
    for (const char *term = plan_text; *term && !search->is_empty; term += 2, values++) {
        int column = term[0] - '0', op = (unsigned char)term[1];
        if (op == SQLITE_INDEX_CONSTRAINT_ISNOT)
            query_field_hint_read((const char *)sqlite3_value_text(*values), &search->selection);
        else if (sqlite3_value_type(*values) == SQLITE_NULL)
            search->is_empty = true;
        else if (column == OBJECTS_ADDRESS)
            narrow_addresses(search, op, *values);
        else if (column == OBJECTS_GENERATION)
            narrow_generations(search, session, op, *values);
        else if (!narrow_types(search, session, op, *values))
            return false;
    }
    return true;
}

void objects_search_deinit(struct objects_search *search)
{
    clrpeek_answer_free(search->census);
    free((void *)search->names);
}
