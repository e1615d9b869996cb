#include "query/table.h"

struct registration {
    const struct query_table *table;
    struct query_session *session;
    void *context;
    void (*release)(void *context);
};

struct connection {
    sqlite3_vtab base;
    const struct registration *registration;
};

static const struct registration *registration_of(sqlite3_vtab *base)
{
    return ((struct connection *)base)->registration;
}

static const struct query_table *table_of(sqlite3_vtab_cursor *base)
{
    return registration_of(base->pVtab)->table;
}

static int connect_table(sqlite3 *database, void *given, int count, const char *const *words,
                         sqlite3_vtab **base, char **message)
{
    (void)count, (void)words, (void)message;
    const struct registration *registration = given;
    char *declaration = format_text("CREATE TABLE x(%s)", registration->table->columns);
    int code = sqlite3_declare_vtab(database, declaration);
    free(declaration);
    if (code)
        return code;
    struct connection *connection = allocate(1, sizeof(*connection));
    connection->registration = registration;
    *base = &connection->base;
    return SQLITE_OK;
}

static int disconnect_table(sqlite3_vtab *base)
{
    sqlite3_free(base->zErrMsg);
    free(base);
    return SQLITE_OK;
}

static int plan_scan(sqlite3_vtab *base, sqlite3_index_info *plan)
{
    enum {
        USUAL_ROWS = 1000
    };
    const struct registration *registration = registration_of(base);
    if (registration->table->plan)
        return registration->table->plan(registration->context, plan);
    plan->estimatedCost = USUAL_ROWS;
    plan->estimatedRows = USUAL_ROWS;
    return SQLITE_OK;
}

static int open_cursor(sqlite3_vtab *base, sqlite3_vtab_cursor **opened)
{
    const struct registration *registration = registration_of(base);
    struct query_cursor *cursor = allocate(1, registration->table->cursor_size);
    cursor->session = registration->session;
    cursor->context = registration->context;
    *opened = &cursor->base;
    return SQLITE_OK;
}

static int close_cursor(sqlite3_vtab_cursor *base)
{
    if (table_of(base)->close)
        table_of(base)->close((struct query_cursor *)base);
    free(base);
    return SQLITE_OK;
}

static int conclude(struct query_cursor *cursor, bool succeeded)
{
    if (succeeded)
        return SQLITE_OK;
    sqlite3_free(cursor->base.pVtab->zErrMsg);
    cursor->base.pVtab->zErrMsg = sqlite3_mprintf("%s", cursor->session->error.message);
    return SQLITE_ERROR;
}

static int start_scan(sqlite3_vtab_cursor *base, int plan, const char *plan_text, int count,
                      sqlite3_value **values)
{
    struct query_cursor *cursor = (struct query_cursor *)base;
    cursor->at_end = false;
    cursor->row = 0;
    return conclude(cursor, table_of(base)->start(cursor, plan, plan_text, count, values));
}

static int next_row(sqlite3_vtab_cursor *base)
{
    struct query_cursor *cursor = (struct query_cursor *)base;
    cursor->row++;
    return conclude(cursor, table_of(base)->next(cursor));
}

static int is_at_end(sqlite3_vtab_cursor *base)
{
    return ((struct query_cursor *)base)->at_end;
}

static int give_column(sqlite3_vtab_cursor *base, sqlite3_context *result, int column)
{
    struct query_cursor *cursor = (struct query_cursor *)base;
    return conclude(cursor, table_of(base)->column(cursor, column, result));
}

static int give_rowid(sqlite3_vtab_cursor *base, sqlite3_int64 *rowid)
{
    struct query_cursor *cursor = (struct query_cursor *)base;
    *rowid = table_of(base)->identity ? table_of(base)->identity(cursor) : cursor->row;
    return SQLITE_OK;
}

static void release_registration(void *given)
{
    struct registration *registration = given;
    if (registration->release)
        registration->release(registration->context);
    free(registration);
}

int query_table_register(struct query_session *session, const struct query_table *table,
                         void *context, void (*release)(void *context))
{
    static const sqlite3_module module = {
        .xConnect = connect_table,
        .xDisconnect = disconnect_table,
        .xBestIndex = plan_scan,
        .xOpen = open_cursor,
        .xClose = close_cursor,
        .xFilter = start_scan,
        .xNext = next_row,
        .xEof = is_at_end,
        .xColumn = give_column,
        .xRowid = give_rowid,
    };
    struct registration *registration = allocate(1, sizeof(*registration));
    *registration = (struct registration){table, session, context, release};
    return sqlite3_create_module_v2(session->database, table->name, &module, registration,
                                    release_registration);
}
