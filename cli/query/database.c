#include "query/database.h"

#include <string.h>

#include "common/progress.h"
#include "common/terminal.h"
#include "query/address.h"
#include "query/objects/objects.h"
#include "query/snapshot_tables.h"
#include "query/values/values.h"

enum {
    STEPS_BETWEEN_POLLS = 10 * 1000,
    MEMORY_STEP = 8 << 20,
};

/* The list ends with NULL. */
static bool is_one_of(const char *name, const char *const *names)
{
    while (name && *names && strcasecmp(name, *names) != 0)
        names++;
    return name && *names;
}

#define IS_ONE_OF(name, ...) is_one_of(name, (const char *const[]){__VA_ARGS__, NULL})

static int refuse(struct query_session *session, const char *reason)
{
    session->refusal = reason;
    return SQLITE_DENY;
}

static void note_reading(struct query_session *session, const char *table)
{
    const char *name;
    json_t *unused;
    json_object_foreach(session->partial_tables, name, unused)
    {
        if (strcasecmp(name, table) == 0)
            query_note_gap(session, "part_missing",
                           format_text("the table %s was filled from a partial answer", name));
    }
}

static int note_filling(struct query_session *session, const char *table)
{
    if (strncmp(table, "sqlite_", strlen("sqlite_")) != 0) {
        free(session->filled_table);
        session->filled_table = format_text("%s", table);
    }
    return SQLITE_OK;
}

/* VACUUM INTO attaches its file, and so is refused too. */
static int authorize(void *context, int action, const char *first, const char *second,
                     const char *database, const char *view)
{
    (void)database, (void)view;
    struct query_session *session = context;
    switch (action) {
    case SQLITE_READ:
        note_reading(session, first);
        session->reads_heap |=
            IS_ONE_OF(first, "objects", "refs", "census", "statics", "items", "types", "timers");
        return SQLITE_OK;
    case SQLITE_FUNCTION:
        session->reads_heap |= IS_ONE_OF(second, "field", "is_a", "text");
        return IS_ONE_OF(second, "load_extension", "fts3_tokenizer")
                   ? refuse(session, "a query cannot load extensions")
                   : SQLITE_OK;
    case SQLITE_PRAGMA:
        return IS_ONE_OF(first, "table_info", "table_xinfo", "function_list", "module_list")
                   ? SQLITE_OK
                   : refuse(session, "a query cannot use that pragma");
    case SQLITE_ATTACH:
    case SQLITE_DETACH:
        return refuse(session, "a query cannot open or write files");
    /* The user's own tables and views are in memory. */
    case SQLITE_CREATE_TABLE:
    case SQLITE_CREATE_TEMP_TABLE:
    case SQLITE_INSERT:
    case SQLITE_UPDATE:
    case SQLITE_DELETE:
        return note_filling(session, first);
    case SQLITE_SELECT:
    case SQLITE_RECURSIVE:
    case SQLITE_CREATE_VIEW:
    case SQLITE_CREATE_TEMP_VIEW:
    case SQLITE_CREATE_INDEX:
    case SQLITE_CREATE_TEMP_INDEX:
    case SQLITE_REINDEX:
    case SQLITE_DROP_TABLE:
    case SQLITE_DROP_TEMP_TABLE:
    case SQLITE_DROP_VIEW:
    case SQLITE_DROP_TEMP_VIEW:
    case SQLITE_DROP_INDEX:
    case SQLITE_DROP_TEMP_INDEX:
        return SQLITE_OK;
    default:
        return refuse(session, "only queries, and tables and views of your own, are allowed");
    }
}

static int poll_statement(void *context)
{
    struct query_session *session = context;
    if (sqlite3_memory_used() > session->memory_mark + MEMORY_STEP)
        query_limit_memory(session);
    return progress_was_interrupted();
}

static bool conclude(struct query_session *session, int code)
{
    return !code || query_fail(session, "SQLite cannot be set up: %s", sqlite3_errstr(code));
}

bool query_database_open(struct query_session *session)
{
    /* Its allocator would otherwise take a lock for each value. It fails once SQLite is in use. */
    sqlite3_config(SQLITE_CONFIG_SINGLETHREAD);
    int code = sqlite3_open(":memory:", &session->database);
    sqlite3 *database = session->database;
    session->partial_tables = json_object();
    /* A sort would otherwise spill the target's secrets into a temporary file. */
    if (!code)
        code = sqlite3_exec(database, "PRAGMA temp_store = MEMORY", NULL, NULL, NULL);
    if (!code)
        code = query_addresses_register(database);
    if (code)
        return conclude(session, code);
    sqlite3_db_config(database, SQLITE_DBCONFIG_DEFENSIVE, 1, NULL);
    /* In a shell's single quotes, people write type = "Shop.Order". */
    sqlite3_db_config(database, SQLITE_DBCONFIG_DQS_DML, 1, NULL);
    sqlite3_limit(database, SQLITE_LIMIT_ATTACHED, 0);
    sqlite3_set_authorizer(database, authorize, session);
    sqlite3_progress_handler(database, STEPS_BETWEEN_POLLS, poll_statement, session);
    return query_database_renew(session);
}

static void forget_statement(struct query_session *session)
{
    kept_warnings_free(&session->warnings);
    session->warnings = (struct kept_warnings){0};
    session->has_gap = session->reads_heap = false;
    session->refusal = NULL;
    free(session->filled_table);
    session->filled_table = NULL;
    session->listings = NULL;
}

bool query_database_renew(struct query_session *session)
{
    static const char *KEPT[] = {"json_each", "json_tree", NULL};
    sqlite3_hard_heap_limit64(0);
    forget_statement(session);
    int code = sqlite3_drop_modules(session->database, KEPT);
    /* SQLite lets go of the tables that were in use only when it next prepares a statement. */
    if (!code)
        code = sqlite3_exec(session->database, "SELECT 0", NULL, NULL, NULL);
    if (!code)
        code = query_objects_register(session) ?: query_values_register(session);
    if (!code)
        code = query_snapshot_tables_register(session);
    return conclude(session, code);
}

void query_database_close(struct query_session *session)
{
    sqlite3_hard_heap_limit64(0);
    sqlite3_close(session->database);
    session->database = NULL;
    json_decref(session->partial_tables);
    session->partial_tables = NULL;
    forget_statement(session);
}

/* ---- What it holds ---- */

#define TABLES                                                                                     \
    "(SELECT name FROM pragma_module_list WHERE name NOT GLOB 'pragma_*'"                          \
    " UNION SELECT name FROM sqlite_schema WHERE type != 'index'"                                  \
    " UNION SELECT name FROM sqlite_temp_schema WHERE type != 'index')"

#define COLUMNS "SELECT DISTINCT c.name FROM " TABLES " t, pragma_table_xinfo(t.name) c WHERE "

/* `argument` is for a query that has a parameter. */
static void visit_rows(struct query_session *session, const char *query, const char *argument,
                       void (*visit)(void *context, const char *name), void *context)
{
    sqlite3_stmt *rows = NULL;
    if (!sqlite3_prepare_v2(session->database, query, -1, &rows, NULL) && argument)
        sqlite3_bind_text(rows, 1, argument, -1, SQLITE_STATIC);
    while (rows && sqlite3_step(rows) == SQLITE_ROW)
        visit(context, (const char *)sqlite3_column_text(rows, 0) ?: "");
    sqlite3_finalize(rows);
}

void query_names_visit(struct query_session *session, enum query_names kind,
                       void (*visit)(void *context, const char *name), void *context)
{
    static const char *const QUERIES[] = {
        [QUERY_TABLES] = "SELECT name FROM " TABLES " ORDER BY 1",
        [QUERY_COLUMNS] = (COLUMNS "t.name NOT GLOB 'json_*' ORDER BY 1"),
        [QUERY_FUNCTIONS] = "SELECT DISTINCT name FROM pragma_function_list ORDER BY 1",
    };
    visit_rows(session, QUERIES[kind], NULL, visit, context);
}

void query_columns_visit(struct query_session *session, const char *sql,
                         void (*visit)(void *context, const char *name), void *context)
{
    visit_rows(session, COLUMNS "instr(lower(?), lower(t.name))", sql, visit, context);
}

void query_statics_visit(struct query_session *session, const char *name,
                         void (*visit)(void *context, const char *name), void *context)
{
    const char *dot = strrchr(name, '.');
    char *pattern = format_text("%%%.*s", (int)(dot ? dot - name : 0), name);
    if (dot)
        visit_rows(session, "SELECT name FROM statics WHERE class LIKE ?", pattern, visit, context);
    free(pattern);
}

void query_tables_print(struct query_session *session, struct cp_sink *out)
{
    sqlite3_stmt *rows = NULL;
    sqlite3_prepare_v2(
        session->database,
        "SELECT name, (SELECT group_concat(name, ', ') FROM pragma_table_xinfo(t.name))"
        " FROM " TABLES " t WHERE name NOT GLOB 'json_*'",
        -1, &rows, NULL);
    while (rows && sqlite3_step(rows) == SQLITE_ROW) {
        print_styled(out, STYLE_HEADING, "  %-9s",
                     (const char *)sqlite3_column_text(rows, 0) ?: "");
        cp_print(out, " %s\n", (const char *)sqlite3_column_text(rows, 1) ?: "");
    }
    sqlite3_finalize(rows);
}
