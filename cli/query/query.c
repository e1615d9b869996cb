#include "common/heap_reading.h"
#include "common/terminal.h"
#include "heap/retention.h"
#include "query/address.h"
#include "query/objects/objects.h"
#include "query/values/values.h"

static json_t *cell_value(sqlite3_stmt *statement, int column)
{
    switch (sqlite3_column_type(statement, column)) {
    case SQLITE_INTEGER:
        return json_integer(sqlite3_column_int64(statement, column));
    case SQLITE_FLOAT:
        return json_real(sqlite3_column_double(statement, column));
    default:
        return text_value((const char *)sqlite3_column_text(statement, column));
    }
}

struct question {
    const struct arguments *arguments;
    json_t *rows;
};

static bool ask(struct inspection *inspection, void *context)
{
    struct question *question = context;
    struct query_session session = {.snapshot = inspection->snapshot};
    sqlite3_stmt *statement = NULL;
    if (!option_memory_limit(inspection, question->arguments, &session.memory_limit))
        return false;
    json_array_clear(question->rows);
    bool is_ready = !sqlite3_open(":memory:", &session.database) &&
                    !query_addresses_register(session.database) &&
                    !query_objects_register(&session) && !query_values_register(&session) &&
                    !sqlite3_prepare_v2(session.database, question->arguments->operands[1], -1,
                                        &statement, NULL);
    int code = SQLITE_ERROR;
    while (is_ready && (code = sqlite3_step(statement)) == SQLITE_ROW) {
        json_t *row = json_object();
        for (int i = 0; i < sqlite3_column_count(statement); i++)
            put(row, sqlite3_column_name(statement, i), cell_value(statement, i));
        json_array_append_new(question->rows, row);
    }
    snprintf(inspection->error.message, sizeof(inspection->error.message), "%s",
             sqlite3_errmsg(session.database));
    sqlite3_finalize(statement);
    sqlite3_close(session.database);
    kept_warnings_free(&session.warnings);
    return code == SQLITE_DONE;
}

static enum exit_code run(const struct arguments *arguments)
{
    struct inspection inspection;
    struct question question = {arguments, json_array()};
    struct heap_reading reading = {CLRPEEK_WORK_OBJECTS, .ask = ask, .context = &question};
    if (!inspection_open(&inspection, arguments, arguments->operands[0]) ||
        !heap_read(&inspection, arguments, reading)) {
        json_decref(question.rows);
        return inspection_fail(&inspection);
    }
    inspection_begin_answer(&inspection);
    cp_json_add(arguments->out, "rows", question.rows);
    return inspection_finish(&inspection);
}

const struct command query_command = {
    .name = "query",
    .operands = "TARGET [SQL]",
    .min_operands = 2,
    .max_operands = 2,
    .summary = "Answers SQL about objects, references, threads and more.",
    .options =
        (const struct option_spec[]){MEMORY_LIMIT_OPTION, EXACT_OPTION, MAX_PAUSE_OPTION, {0}},
    .opens_target = true,
    .run = run,
};
