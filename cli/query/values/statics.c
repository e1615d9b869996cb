/* The table statics. Conditions on the names are applied before a field is read, so that an answer
 * is not made partial by a field that nobody asked for. */
#include <string.h>

#include "print/phrases.h"
#include "query/address.h"
#include "query/table.h"
#include "query/values/cells.h"
#include "query/values/values.h"
#include "records/records.h"

enum column {
    NAME,
    TYPE,
    VALUE,
    TID,
    ADDRESS,
    CLASS,
    FIELD,
    STATE,
    ORIGIN,
    APP_DOMAIN
};

/* A plan has two characters for each condition: its column as a digit, and one of these. */
enum {
    EQUALS = '=',
    LIKE = 'l',
    GLOB = 'g',
    CONDITIONS_MAX = 8,
};

struct cursor {
    struct query_cursor base;
    const struct clrpeek_statics *found;
    bool is_whole;
};

struct conditions {
    const char *plan;
    sqlite3_value **values;
};

static const char *name_in(const struct clrpeek_static *field, int column)
{
    switch (column) {
    case NAME:
        return field->name;
    case CLASS:
        return field->owner;
    case FIELD:
        return field->field;
    default:
        return cp_origin_name(field->origin);
    }
}

static int is_wanted(void *context, const struct clrpeek_static *field)
{
    const struct conditions *conditions = context;
    for (size_t i = 0; conditions->plan[2 * i]; i++) {
        const char *name = name_in(field, conditions->plan[2 * i] - '0');
        const char *given = (const char *)sqlite3_value_text(conditions->values[i]);
        char test = conditions->plan[2 * i + 1];
        if (!name || !given || (test == EQUALS && strcmp(given, name) != 0) ||
            (test == LIKE && sqlite3_strlike(given, name, 0) != 0) ||
            (test == GLOB && sqlite3_strglob(given, name) != 0))
            return false;
    }
    return true;
}

static char test_of(sqlite3_index_info *plan, int index)
{
    const struct sqlite3_index_constraint *constraint = &plan->aConstraint[index];
    int column = constraint->iColumn;
    if (!constraint->usable ||
        (column != NAME && column != CLASS && column != FIELD && column != ORIGIN))
        return 0;
    switch (constraint->op) {
    case SQLITE_INDEX_CONSTRAINT_EQ:
        return sqlite3_stricmp(sqlite3_vtab_collation(plan, index), "BINARY") == 0 ? EQUALS : 0;
    case SQLITE_INDEX_CONSTRAINT_LIKE:
        return LIKE;
    case SQLITE_INDEX_CONSTRAINT_GLOB:
        return GLOB;
    default:
        return 0;
    }
}

/* Each start goes through all the names, so the table belongs in the outer loop of a join. */
static int plan_scan(void *context CP_UNUSED, sqlite3_index_info *plan)
{
    enum {
        USUAL_ROWS = 5000,
        CHOSEN_ROWS = 10
    };
    char text[2 * CONDITIONS_MAX + 1] = "";
    size_t count = 0;
    for (int i = 0; i < plan->nConstraint && count < CONDITIONS_MAX; i++) {
        char test = test_of(plan, i);
        if (!test)
            continue;
        text[2 * count] = (char)('0' + plan->aConstraint[i].iColumn);
        text[2 * count + 1] = test;
        plan->aConstraintUsage[i].argvIndex = (int)++count;
    }
    plan->estimatedRows = count ? CHOSEN_ROWS : USUAL_ROWS;
    plan->estimatedCost = USUAL_ROWS + (double)plan->estimatedRows;
    plan->idxStr = sqlite3_mprintf("%s", text);
    plan->needToFreeIdxStr = true;
    return plan->idxStr ? SQLITE_OK : SQLITE_NOMEM;
}

static void close_cursor(struct query_cursor *base)
{
    struct cursor *cursor = (struct cursor *)base;
    clrpeek_answer_free(cursor->found);
    cursor->found = NULL;
}

static bool next(struct query_cursor *base)
{
    base->at_end = (size_t)base->row >= ((struct cursor *)base)->found->static_count;
    return true;
}

static bool start(struct query_cursor *base, int plan CP_UNUSED, const char *plan_text, int count,
                  sqlite3_value **values)
{
    struct cursor *cursor = (struct cursor *)base;
    if (cursor->found && cursor->is_whole && !count)
        return next(base);
    close_cursor(base);
    cursor->is_whole = !count;
    struct clrpeek_statics_options options = {sizeof(options), .show = &QUERY_VALUE_OPTIONS,
                                              .is_wanted = is_wanted,
                                              .context = &(struct conditions){plan_text, values}};
    return clrpeek_statics_find(base->session->snapshot, &options, &cursor->found,
                                &base->session->error) == CLRPEEK_OK &&
           next(base);
}

static const struct clrpeek_static *current(struct query_cursor *base)
{
    return ((struct cursor *)base)->found->statics[base->row];
}

static bool give_column(struct query_cursor *base, int column, sqlite3_context *result)
{
    const struct clrpeek_static *field = current(base);
    if (column == VALUE)
        query_result_cell(base->session, result, field->value);
    else if (column == ADDRESS)
        query_result_address(result, field->value ? field->value->object : 0);
    else if (column == TID && field->tid)
        sqlite3_result_int(result, field->tid);
    else if (column == TYPE)
        query_result_copy(result, field->type);
    else if (column == STATE)
        query_result_copy(result, static_state_name(field->state));
    else if (column == APP_DOMAIN)
        query_result_copy(result, field->domain);
    else if (column != TID)
        query_result_copy(result, name_in(field, column));
    return true;
}

static int64_t identity(struct query_cursor *base)
{
    const struct clrpeek_static *field = current(base);
    return (int64_t)field->ordinal << 32 | (uint32_t)field->tid;
}

int query_statics_register(struct query_session *session)
{
    static const struct query_table table = {
        .name = "statics",
        .columns = "name TEXT, type TEXT, value, tid INTEGER, address " QUERY_ADDRESS
                   ", class TEXT, field TEXT, state TEXT, origin TEXT, domain TEXT",
        .cursor_size = sizeof(struct cursor),
        .plan = plan_scan,
        .start = start,
        .next = next,
        .column = give_column,
        .identity = identity,
        .close = close_cursor,
    };
    return query_table_register(session, &table, NULL, NULL);
}
