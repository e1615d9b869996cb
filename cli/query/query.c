#include <locale.h>

#include "common/heap_reading.h"
#include "common/progress.h"
#include "common/terminal.h"
#include "heap/retention.h"
#include "query/database.h"
#include "query/listing.h"
#include "query/private_copy.h"
#include "query/prompt.h"
#include "query/statement.h"

struct run {
    const struct arguments *arguments;
    enum query_format format;
    struct inspection inspection;
    struct private_copy copy;
    struct query_session session;
    struct query_statement statement;
};

static void close_database(struct run *run)
{
    query_statement_free(&run->statement);
    query_database_close(&run->session);
}

static enum exit_code fail(struct run *run)
{
    close_database(run);
    return inspection_fail(&run->inspection);
}

static enum exit_code fail_in_session(struct run *run)
{
    run->inspection.error = run->session.error;
    return fail(run);
}

static enum exit_code finish(struct run *run, enum exit_code code)
{
    close_database(run);
    inspection_close(&run->inspection);
    return code;
}

static bool take_lasting_snapshot(struct run *run)
{
    struct inspection *inspection = &run->inspection;
    uint64_t flags = CLRPEEK_SNAPSHOT_AWAIT_HEAP;
    if (!run->session.is_for_one_statement)
        flags |= CLRPEEK_SNAPSHOT_MANY_QUESTIONS;
    return (!inspection->info->is_live ||
            private_copy_make(&run->copy, inspection, run->arguments)) &&
           inspection_hold_with(inspection, run->arguments, flags);
}

/* A live target is stopped as by the commands whose answers the statement needs. */
static bool take_snapshot(struct run *run)
{
    if (!run->inspection.info->is_live || option_given(run->arguments, "exact"))
        return take_lasting_snapshot(run);
    uint64_t flags = query_listings_hold_flags(&run->session);
    if (run->session.reads_heap)
        flags |= CLRPEEK_SNAPSHOT_BRIEF;
    return inspection_hold_with(&run->inspection, run->arguments,
                                flags ?: CLRPEEK_SNAPSHOT_BATCHES);
}

/* A runtime that is stuck in a collection would have to be held for as long as the query runs, so
 * it is copied. The census first finds out whether its heap can be read at all. */
static bool avoid_long_hold(struct run *run)
{
    struct inspection *inspection = &run->inspection;
    const struct clrpeek_census *census;
    if (!clrpeek_snapshot_describe(inspection->snapshot)->heap_needs_hold)
        return true;
    if (clrpeek_heap_census(inspection->snapshot, NULL, &census, &inspection->error))
        return false;
    clrpeek_snapshot_free(inspection->snapshot);
    inspection->snapshot = NULL;
    run->copy.is_urgent = true;
    return take_lasting_snapshot(run);
}

/* SQLite takes its first step only once the target runs again. */
static bool begin(struct run *run)
{
    struct query_session *session = &run->session;
    session->snapshot = run->inspection.snapshot;
    bool has_held = !run->inspection.info->is_live || query_listings_read_held(session);
    clrpeek_snapshot_resume(session->snapshot);
    return has_held && !clrpeek_snapshot_describe(session->snapshot)->overran &&
           query_statement_begin(session, &run->statement);
}

static enum exit_code answer_one(struct run *run, const char *sql)
{
    struct inspection *inspection = &run->inspection;
    struct query_session *session = &run->session;
    session->is_for_one_statement = true;
    bool has_begun;
    for (;;) {
        enum exit_code failure = query_statement_prepare(session, &run->statement, sql);
        if (failure)
            return finish(run, failure);
        if (inspection->snapshot
                ? clrpeek_snapshot_retake(&inspection->snapshot, &inspection->error)
                : !take_snapshot(run))
            return fail(run);
        if (!avoid_long_hold(run))
            return fail(run);
        has_begun = begin(run);
        if (progress_was_interrupted() ||
            !clrpeek_snapshot_describe(session->snapshot)->is_worth_retaking)
            break;
        query_statement_free(&run->statement);
        if (!query_database_renew(session))
            return fail_in_session(run);
        session->snapshot = NULL;
    }
    if (!has_begun)
        return fail_in_session(run);
    progress_end();
    return finish(run, query_statement_answer(session, &run->statement, inspection, run->format));
}

static enum exit_code answer_many(struct run *run)
{
    if (!take_lasting_snapshot(run))
        return fail(run);
    progress_end();
    run->session.snapshot = run->inspection.snapshot;
    return finish(run,
                  query_prompt_run(&run->session, &run->inspection, run->arguments, run->format));
}

static enum exit_code run_query(const struct arguments *arguments)
{
    struct run run = {.arguments = arguments};
    if (option_given(arguments, "json") && option_given(arguments, "csv")) {
        report_error("--csv cannot go with --json");
        return EXIT_USAGE;
    }
    if (option_given(arguments, "json"))
        run.format = QUERY_JSON;
    else if (option_given(arguments, "csv"))
        run.format = QUERY_CSV;
    /* For the widths of characters, and for typing them. All our text is UTF-8. */
    if (!setlocale(LC_CTYPE, "C.UTF-8"))
        setlocale(LC_CTYPE, "");

    enum exit_code code;
    if (!inspection_open(&run.inspection, arguments, arguments->operands[0]) ||
        !option_memory_limit(&run.inspection, arguments, &run.session.memory_limit))
        code = fail(&run);
    else if (!query_database_open(&run.session))
        code = fail_in_session(&run);
    else if (arguments->operand_count > 1)
        code = answer_one(&run, query_without_mark(arguments->operands[1]));
    else
        code = answer_many(&run);
    private_copy_free(&run.copy);
    return code;
}

const struct command query_command = {
    .name = "query",
    .operands = "TARGET [SQL]",
    .min_operands = 1,
    .max_operands = 2,
    .summary = "Answers SQL about objects, references and threads. Without SQL, it prompts.",
    .options =
        (const struct option_spec[]){
            {"csv", NULL, "print comma-separated values", 0},
            {"memory-limit", "MB", "refuse an object graph, or a sort, that needs more memory", 0},
            {"exact", NULL, "work on a private copy of the process, which is of one instant", 0},
            MAX_PAUSE_OPTION,
            {0},
        },
    .opens_target = true,
    .run = run_query,
};
