#include "query/editor.h"

#include <errno.h>
#include <histedit.h>
#include <signal.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "common/progress.h"
#include "common/terminal.h"
#include "query/completion.h"
#include "query/history_file.h"
#include "query/tokens.h"

enum {
    HISTORY_SIZE = 1000,
    LISTED_MAX = 60,
};

struct editor {
    struct query_session *session;
    EditLine *line;
    History *history;
    int history_file; /* or -1 */
    FILE *screen;
    const char *earlier;
    bool is_dropped;
};

static struct editor *editor_of(EditLine *line)
{
    struct editor *editor;
    el_get(line, EL_CLIENTDATA, &editor);
    return editor;
}

static const char *prompt_of(EditLine *line)
{
    return *editor_of(line)->earlier ? "    ...> " : "clrpeek> ";
}

/* ---- Keys ---- */

static unsigned char drop_line(EditLine *line, wint_t key)
{
    (void)key;
    struct editor *editor = editor_of(line);
    editor->is_dropped = true;
    fputs("^C\n", editor->screen);
    return CC_NEWLINE;
}

/* libedit's own handler gives the terminal back first. */
static unsigned char suspend(EditLine *line, wint_t key)
{
    (void)key;
    kill(0, SIGTSTP);
    el_set(line, EL_PREP_TERM, 1);
    return CC_REDISPLAY;
}

static void list_choices(struct editor *editor, const struct completion *completion)
{
    struct cp_sink screen = cp_sink_to_stream(editor->screen, CP_MEDIUM_TEXT);
    int columns = 0;
    el_get(editor->line, EL_GETTC, "co", &columns);
    size_t count = completion->count < LISTED_MAX ? completion->count : LISTED_MAX, width = 0;
    for (size_t i = 0; i < count; i++) {
        if (strlen(completion->choices[i]) + 2 > width)
            width = strlen(completion->choices[i]) + 2;
    }
    size_t across = width && (size_t)columns > width ? (size_t)columns / width : 1;
    for (size_t i = 0; i < count; i++) {
        cp_sink_write(&screen, "\n", i % across == 0);
        cp_print(&screen, "%-*s", across > 1 ? (int)width : 0, completion->choices[i]);
    }
    if (count < completion->count)
        cp_print(&screen, "\nand %s more", cp_count_text(completion->count - count).text);
    cp_print(&screen, "\n");
}

static unsigned char complete(EditLine *line, wint_t key)
{
    (void)key;
    struct editor *editor = editor_of(line);
    const LineInfo *typed = el_line(line);
    /* A statement that is pasted may be indented with tabs. */
    if (*editor->earlier && (typed->cursor == typed->buffer || typed->cursor[-1] == ' '))
        return el_insertstr(line, " ") ? CC_ERROR : CC_REFRESH;
    char *text = format_text("%s%.*s", editor->earlier, (int)(typed->lastchar - typed->buffer),
                             typed->buffer);
    size_t cursor = strlen(editor->earlier) + (size_t)(typed->cursor - typed->buffer);
    struct completion completion = completion_find(editor->session, text, cursor);
    unsigned char outcome = CC_REFRESH;
    if (completion.replacement) {
        el_deletestr(line, (int)mbstowcs(NULL, completion.typed, 0));
        el_insertstr(line, completion.replacement);
    } else if (completion.count > 1) {
        list_choices(editor, &completion);
        outcome = CC_REDISPLAY;
    } else {
        outcome = CC_REFRESH_BEEP;
    }
    completion_free(&completion);
    free(text);
    return outcome;
}

/* ---- History ---- */

/* Adds `entry`, unless it is NULL, to what the file has by now from any prompt. */
static void update_history(struct editor *editor, const char *entry)
{
    HistEvent event;
    bool has_file =
        editor->history_file >= 0 && flock(editor->history_file, LOCK_EX | LOCK_NB) == 0;
    char *path = format_text("/proc/self/fd/%d", editor->history_file);
    if (has_file) {
        history(editor->history, &event, H_CLEAR);
        history(editor->history, &event, H_LOAD, path);
    }
    if (entry)
        history(editor->history, &event, H_ENTER, entry);
    if (has_file && entry)
        history(editor->history, &event, H_SAVE, path);
    if (has_file)
        flock(editor->history_file, LOCK_UN);
    free(path);
}

void editor_remember(struct editor *editor, const char *line)
{
    size_t length = strlen(line);
    char *entry = format_text("%.*s", (int)(length - (length && line[length - 1] == '\n')), line);
    if (*entry)
        update_history(editor, entry);
    free(entry);
}

void editor_remember_sql(struct editor *editor, const char *sql)
{
    struct cp_sink line = cp_sink_to_memory(CP_MEDIUM_RAW);
    const char *end = NULL;
    for (struct token token = token_first(sql); token.kind; token = token_after(token)) {
        cp_sink_write(&line, " ", end && end != token.start);
        cp_sink_write(&line, token.start, token.length);
        end = token.start + token.length;
    }
    char *text = required(cp_sink_take(&line));
    editor_remember(editor, text);
    free(text);
}

/* ---- The editor ---- */

struct editor *editor_open(struct query_session *session)
{
    struct editor *editor = allocate(1, sizeof(*editor));
    /* The answers may go to a file or a pager. libedit edits only if its output is the terminal. */
    FILE *screen = isatty(STDOUT_FILENO) ? stdout : stderr;
    *editor = (struct editor){session,        el_init("clrpeek", stdin, screen, stderr),
                              history_init(), history_file_open(),
                              screen,         .earlier = ""};
    if (!editor->line || !editor->history)
        exit_without_memory();
    HistEvent event;
    history(editor->history, &event, H_SETSIZE, HISTORY_SIZE);
    history(editor->history, &event, H_SETUNIQUE, 1);
    update_history(editor, NULL);

    EditLine *line = editor->line;
    el_set(line, EL_CLIENTDATA, editor);
    el_set(line, EL_PROMPT, prompt_of);
    el_set(line, EL_EDITOR, "emacs");
    el_set(line, EL_SIGNAL, 1);
    el_set(line, EL_HIST, history, editor->history);
    /* el_set() would leak its wide copies of these. */
    el_wset(line, EL_ADDFN, L"complete", L"Complete a name", complete);
    el_wset(line, EL_ADDFN, L"drop-line", L"Drop the statement", drop_line);
    el_wset(line, EL_ADDFN, L"suspend", L"Go back to the shell", suspend);
    /* While a line is edited Ctrl-C is a key, since a signal could come just before the read. */
    el_set(line, EL_SETTY, "-d", "-isig", NULL);
    el_set(line, EL_BIND, "^C", "drop-line", NULL);
    el_set(line, EL_BIND, "^Z", "suspend", NULL);
    el_set(line, EL_BIND, "^I", "complete", NULL);
    el_set(line, EL_BIND, "^R", "em-inc-search-prev", NULL);
    el_set(line, EL_BIND, "^W", "ed-delete-prev-word", NULL);
    el_set(line, EL_BIND, "\\e[3~", "ed-delete-next-char", NULL);
    return editor;
}

const char *editor_read(struct editor *editor, const char *earlier, bool *is_dropped)
{
    editor->earlier = earlier;
    editor->is_dropped = false;
    el_resize(editor->line);
    el_set(editor->line, EL_PREP_TERM, 1);
    progress_forget_interrupt();
    int count;
    const char *line = el_gets(editor->line, &count);
    *is_dropped = editor->is_dropped || (count < 0 && errno == EINTR);
    if (!line && !*is_dropped)
        fputs("\n", editor->screen);
    return line;
}

void editor_close(struct editor *editor)
{
    el_end(editor->line);
    history_end(editor->history);
    if (editor->history_file >= 0)
        close(editor->history_file);
    free(editor);
}
