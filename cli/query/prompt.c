#include "query/prompt.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "common/progress.h"
#include "common/terminal.h"
#include "query/commands.h"
#include "query/database.h"
#include "query/editor.h"
#include "query/statement.h"

struct prompt {
    struct query_session *session;
    struct inspection inspection; /* lent */
    struct arguments arguments;   /* for the commands */
    enum query_format format;
    struct editor *editor; /* NULL for a script */

    struct cp_sink pending; /* the lines of a statement that has yet to end */
    bool is_over;
    enum exit_code gravest;
};

const char *query_without_mark(const char *text)
{
    static const char MARK[] = "\ufeff";
    return strncmp(text, MARK, strlen(MARK)) == 0 ? text + strlen(MARK) : text;
}

/* ---- Answering ---- */

/* So that each answer has only its own warnings, and memory does not grow with their number. */
static bool begin_answer(struct prompt *prompt)
{
    if (!query_database_renew(prompt->session)) {
        report_error("%s", prompt->session->error.message);
        prompt->gravest = EXIT_NO_ANSWER;
        prompt->is_over = true;
        return false;
    }
    clrpeek_snapshot_forget(prompt->session->snapshot);
    return true;
}

/* False if it was interrupted. */
static bool end_answer(struct prompt *prompt, enum exit_code code)
{
    static const int GRAVITY[] = {[EXIT_COMPLETE] = 0,
                                  [EXIT_PARTIAL] = 1,
                                  [EXIT_FINDING] = 2,
                                  [EXIT_NO_ANSWER] = 3,
                                  [EXIT_USAGE] = 4};
    if (!prompt->editor && GRAVITY[code] > GRAVITY[prompt->gravest])
        prompt->gravest = code;
    prompt->is_over |= terminal_flush() || prompt->arguments.out->failure == ENOMEM;
    if (!progress_forget_interrupt())
        return true;
    /* It may have come in the middle of a line, or of a colour. */
    if (prompt->arguments.out->medium == CP_MEDIUM_COLOURED)
        print_styled(prompt->arguments.out, STYLE_FAINT, "%s", "");
    report_prefixed("\n", "Interrupted.");
    return false;
}

static enum exit_code answer_statement(struct prompt *prompt, struct query_statement *statement,
                                       const char *sql)
{
    struct query_session *session = prompt->session;
    enum exit_code failure = query_statement_prepare(session, statement, sql);
    if (failure)
        return failure;
    progress_begin();
    bool has_begun = query_statement_begin(session, statement);
    progress_end();
    if (has_begun)
        return query_statement_answer(session, statement, &prompt->inspection, prompt->format);
    if (!progress_was_interrupted())
        report_error("%s", session->error.message);
    return EXIT_NO_ANSWER;
}

/* Each of those that `text` holds, until one is interrupted. */
static void run_statements(struct prompt *prompt, const char *text)
{
    bool goes_on = true;
    for (struct token token = token_first(text); token.kind && goes_on && !prompt->is_over;
         token = token_after(token)) {
        const char *start = token.start;
        while (token.kind && !token_is(token, ";"))
            token = token_after(token);
        if (token.start == start || !begin_answer(prompt))
            continue;
        char *sql = format_text("%.*s", (int)(token.start - start), start);
        struct query_statement statement = {0};
        enum exit_code code = answer_statement(prompt, &statement, sql);
        query_statement_free(&statement);
        free(sql);
        goes_on = end_answer(prompt, code);
    }
}

static void print_help(struct prompt *prompt)
{
    struct cp_sink *out = prompt->arguments.out;
    cp_print(out, "Tables:\n");
    query_tables_print(prompt->session, out);
    cp_print(out, "\nFunctions, beside those of SQLite:\n");
    cp_print(out, "  field(address, 'Key.Length'), is_a(address, 'Stream'), text(address),\n");
    cp_print(out, "  number(address), address(number); and items(address) after FROM\n");
    cp_print(out, "\nCommands, which take their usual options:\n");
    prompt_commands_print(out);
    cp_print(out, "\nTab completes, Ctrl-C ends a query, and quit or Ctrl-D leaves.\n");
}

/* False if the line is SQL. Those who know sqlite3 put a dot before its commands. */
static bool run_command(struct prompt *prompt, const char *line)
{
    struct token word = token_first(line);
    if (token_is(word, "."))
        word = token_after(word);
    const struct command *command = prompt_command_named(word);
    if (command) {
        if (begin_answer(prompt))
            end_answer(prompt, prompt_command_run(&prompt->arguments, command, word.start));
    } else if (token_is(word, "quit") || token_is(word, "exit")) {
        prompt->is_over = true;
    } else if (token_is(word, "help") || token_is(word, "tables") || token_is(word, "schema")) {
        command = prompt_command_named(token_after(word));
        if (command)
            command_print_help(command);
        else
            print_help(prompt);
        end_answer(prompt, EXIT_COMPLETE);
    } else {
        return false;
    }
    return true;
}

/* ---- Reading ---- */

static char *take_pending(struct prompt *prompt)
{
    char *text = required(cp_sink_take(&prompt->pending));
    prompt->pending = cp_sink_to_memory(CP_MEDIUM_RAW);
    return text;
}

static const char *peek_pending(struct prompt *prompt)
{
    cp_sink_write(&prompt->pending, "", 1);
    if (prompt->pending.failure)
        exit_without_memory();
    prompt->pending.length--;
    return prompt->pending.buffer;
}

static void run_pending(struct prompt *prompt)
{
    char *text = take_pending(prompt);
    if (prompt->editor)
        editor_remember_sql(prompt->editor, text);
    run_statements(prompt, text);
    free(text);
}

/* Comments alone are no statement, so a command may follow them. One that is open reads on. */
static bool is_closed_comment(const char *text)
{
    if (token_first(text).kind)
        return false;
    char *ended = format_text("%s\n;", text);
    bool is_closed = token_first(ended).kind;
    free(ended);
    return is_closed;
}

static void take_line(struct prompt *prompt, const char *line)
{
    if (!prompt->pending.length && run_command(prompt, line)) {
        if (prompt->editor && !prompt->is_over)
            editor_remember(prompt->editor, line);
        return;
    }
    bool is_empty = !line[strspn(line, " \t\r\n")];
    if (!prompt->pending.length && is_empty)
        return;
    cp_sink_put(&prompt->pending, line);
    const char *text = peek_pending(prompt);
    if (is_closed_comment(text) || (prompt->editor && is_empty) ||
        (strpbrk(line, ";/") && sqlite3_complete(text)))
        run_pending(prompt);
}

static void read_terminal(struct prompt *prompt)
{
    progress_outlive_interrupts(prompt->arguments.out);
    while (!prompt->is_over) {
        terminal_flush();
        bool is_dropped;
        const char *line = editor_read(prompt->editor, peek_pending(prompt), &is_dropped);
        if (is_dropped)
            free(take_pending(prompt));
        else if (line)
            take_line(prompt, line);
        else
            prompt->is_over = true;
    }
    progress_outlive_interrupts(NULL);
}

/* Each may end with LF, CRLF or CR. */
static void take_lines(struct prompt *prompt, const char *text)
{
    while (*text && !prompt->is_over) {
        size_t length = strcspn(text, "\r\n");
        char *line = format_text("%.*s\n", (int)length, text);
        take_line(prompt, line);
        free(line);
        text += length;
        text += *text == '\r';
        text += *text == '\n';
    }
}

static void read_script(struct prompt *prompt)
{
    char *line = NULL;
    size_t room = 0;
    const char *problem = NULL;
    for (ssize_t length; !prompt->is_over && (length = getline(&line, &room, stdin)) > 0;) {
        if (strlen(line) != (size_t)length) {
            problem = "it has NUL bytes, as UTF-16 does; save it as UTF-8";
            break;
        }
        take_lines(prompt, query_without_mark(line));
    }
    if (!problem && !prompt->is_over && !feof(stdin))
        problem = strerror(errno);
    if (problem) {
        report_error("cannot read standard input: %s", problem);
        prompt->gravest = EXIT_NO_ANSWER;
    } else if (!prompt->is_over) {
        run_pending(prompt);
    }
    free(line);
}

enum exit_code query_prompt_run(struct query_session *session, const struct inspection *inspection,
                                const struct arguments *arguments, enum query_format format)
{
    struct prompt prompt = {session, *inspection, *arguments, format,
                            .pending = cp_sink_to_memory(CP_MEDIUM_RAW)};
    prompt.inspection.is_lent = true;
    prompt.arguments.lender = inspection;
    if (format == QUERY_TABLE)
        inspection_head_answer(inspection, clrpeek_snapshot_describe(session->snapshot));
    if (isatty(STDIN_FILENO)) {
        if (inspection->original)
            report_prefixed("", "This is a private copy of that instant. The process runs on.");
        report_prefixed("", "End SQL with a semicolon. `help` lists the tables and commands.");
        prompt.editor = editor_open(session);
        read_terminal(&prompt);
        editor_close(prompt.editor);
    } else {
        read_script(&prompt);
    }
    cp_sink_finish(&prompt.pending);
    return prompt.gravest;
}
