#include "query/table.h"

struct registration {
    const struct query_table *table;
    struct query_session *session;
    void *context;
    void (*release)(void *context);
    /* SQLite opens a cursor anew for each row of a correlated subquery. One that it has closed is
     * given to it again, so that what a cursor does only once is not done for each row. */
    struct query_cursor *spare;
};

struct connection {
    sqlite3_vtab base;
    struct registration *registration;
};

static struct registration *registration_of(sqlite3_vtab *base)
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
    struct registration *registration = given;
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

bool query_collates_by(sqlite3_index_info *plan, int constraint, const char *name)
{
    return sqlite3_stricmp(sqlite3_vtab_collation(plan, constraint), name) == 0;
}

bool query_gives_address(sqlite3_index_info *plan, int constraint)
{
    return plan->aConstraint[constraint].op == SQLITE_INDEX_CONSTRAINT_EQ &&
           !query_collates_by(plan, constraint, "rtrim");
}

static int open_cursor(sqlite3_vtab *base, sqlite3_vtab_cursor **opened)
{
    struct registration *registration = registration_of(base);
    struct query_cursor *cursor =
        registration->spare ?: allocate(1, registration->table->cursor_size);
    registration->spare = NULL;
    cursor->session = registration->session;
    cursor->context = registration->context;
    *opened = &cursor->base;
    return SQLITE_OK;
}

static void free_spare(struct registration *registration)
{
    if (registration->spare && registration->table->close)
        registration->table->close(registration->spare);
    free(registration->spare);
}

static int close_cursor(sqlite3_vtab_cursor *base)
{
    struct registration *registration = registration_of(base->pVtab);
    free_spare(registration);
    registration->spare = (struct query_cursor *)base;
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
    free_spare(registration);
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
    *registration = (struct registration){table, session, context, release, NULL};
    return sqlite3_create_module_v2(session->database, table->name, &module, registration,
                                    release_registration);
}
