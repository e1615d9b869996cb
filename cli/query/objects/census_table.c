/* The table census: a row for each type in each generation that holds some of its instances. */
#include "query/objects/parts.h"

enum column {
    TYPE,
    GENERATION,
    COUNT,
    BYTES,
};

struct cursor {
    struct query_cursor base;
    const struct clrpeek_census *census;
    size_t type, generation;
};

static struct cursor *cursor_of(struct query_cursor *base)
{
    return (struct cursor *)base;
}

static void skip_empty(struct cursor *cursor)
{
    const struct clrpeek_census *census = cursor->census;
    for (; cursor->type < census->type_count; cursor->type++, cursor->generation = 0) {
        for (; cursor->generation < census->generation_count; cursor->generation++) {
            if (census->types[cursor->type]->generation_counts[cursor->generation])
                return;
        }
    }
    cursor->base.at_end = true;
}

static bool start(struct query_cursor *base, int plan, const char *plan_text, int count,
                  sqlite3_value **values)
{
    (void)plan, (void)plan_text, (void)count, (void)values;
    struct cursor *cursor = cursor_of(base);
    struct query_session *session = base->session;
    if (!cursor->census &&
        clrpeek_heap_census(session->snapshot, NULL, &cursor->census, &session->error))
        return false;
    cursor->type = cursor->generation = 0;
    skip_empty(cursor);
    return true;
}

static bool next(struct query_cursor *base)
{
    cursor_of(base)->generation++;
    skip_empty(cursor_of(base));
    return true;
}

static bool give_column(struct query_cursor *base, int column, sqlite3_context *result)
{
    const struct cursor *cursor = cursor_of(base);
    const struct clrpeek_type_total *type = cursor->census->types[cursor->type];
    size_t generation = cursor->generation;
    if (column == TYPE)
        sqlite3_result_text(result, type->name, -1, SQLITE_TRANSIENT);
    else if (column == GENERATION)
        sqlite3_result_text(result, cursor->census->generations[generation]->name, -1,
                            SQLITE_TRANSIENT);
    else if (column == COUNT)
        sqlite3_result_int64(result, (sqlite3_int64)type->generation_counts[generation]);
    else
        sqlite3_result_int64(result, (sqlite3_int64)type->generation_bytes[generation]);
    return true;
}

static void close_cursor(struct query_cursor *base)
{
    clrpeek_answer_free(cursor_of(base)->census);
}

int query_census_table_register(struct query_session *session)
{
    static const struct query_table table = {
        .name = "census",
        .columns = "type TEXT, generation " QUERY_GENERATION ", count INTEGER, bytes INTEGER",
        .cursor_size = sizeof(struct cursor),
        .start = start,
        .next = next,
        .column = give_column,
        .close = close_cursor,
    };
    return query_table_register(session, &table, NULL, NULL);
}
