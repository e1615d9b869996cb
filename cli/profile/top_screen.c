#include "profile/top_screen.h"

#include <curses.h>
#include <langinfo.h>
#include <locale.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>

#include "common/privacy.h"
#include "common/support.h"
#include "common/terminal.h"
#include "profile/top_table.h"

enum {
    HEADER_ROWS = 5,
    SIDEWAYS_STEP = 16,
    ESCAPE_DELAY_MS = 25,
};

static const double REDRAW_SECONDS = 1, FIRST_REDRAW_SECONDS = 0.3;

struct screen_state {
    struct sampling *sampling;
    struct top_table table;
    char *warning; /* the first of the last interval, or NULL */
    bool by_total, quits;
    int first_row, first_column;
};

/* Takes over `text`, and cuts it at the edge of the screen. */
static void draw_line(int row, attr_t attributes, char *text)
{
    char *escaped = escape_text(text);
    move(row, 0);
    attrset(attributes);
    for (const char *next = escaped; *next; next = cp_utf8_skip(next, 1)) {
        uint32_t decoded;
        bool is_shown = cp_utf8_decode(next, &decoded) && wcwidth((wchar_t)decoded) >= 0;
        wchar_t character = is_shown ? (wchar_t)decoded : L'?';
        if (getcurx(stdscr) + wcwidth(character) >= COLS)
            break;
        addnwstr(&character, 1);
    }
    free(escaped);
    free(text);
}

static void draw_header(const struct screen_state *state)
{
    const struct clrpeek_process *process = state->sampling->inspection.info->process;
    const struct clrpeek_profile *all = &state->table.all, *latest = &state->table.latest;
    draw_line(0, A_BOLD,
              format_text("Process %d: %s %s  %s", process->pid, cp_runtime_title(process),
                          process->version, process_label(process)));
    draw_line(
        1, A_NORMAL,
        format_text("%s: now %.0f%% of a thread; %s samples in %.0f s, %s broken, %s truncated",
                    sampling_subject(state->sampling),
                    cp_percent(latest->samples * all->period_ns, latest->duration_ns),
                    cp_count_text(all->samples).text, (double)all->duration_ns / 1e9,
                    cp_count_text(all->broken).text, cp_count_text(all->truncated).text));
    draw_line(2, A_DIM,
              format_text("Sorted by %s time.  o: own  t: total  r: reset  arrows: scroll  q: quit",
                          state->by_total ? "total" : "own"));
    if (state->warning)
        draw_line(3, A_NORMAL, format_text("Warning: %s", state->warning));
    draw_line(4, A_REVERSE, format_text("%-*s", COLS, TOP_HEADING));
}

static void draw(struct screen_state *state)
{
    struct top_table *table = &state->table;
    top_table_sort(table, state->by_total);
    int room = LINES - HEADER_ROWS, last = (int)table->sorted_count - room;
    state->first_row = state->first_row < last ? state->first_row : last;
    state->first_row = state->first_row > 0 ? state->first_row : 0;
    erase();
    if (room > 0)
        draw_header(state);
    for (int i = 0; i < room && (size_t)state->first_row + (size_t)i < table->sorted_count; i++) {
        const struct top_row *row = table->sorted[state->first_row + i];
        draw_line(HEADER_ROWS + i,
                  row->function->kind == CLRPEEK_FUNCTION_MANAGED ? A_NORMAL : A_DIM,
                  top_row_text(table, row, state->first_column));
    }
    refresh();
}

static void obey(struct screen_state *state, int key)
{
    int page = LINES - HEADER_ROWS;
    state->quits |= key == 'q';
    if (key == 'o' || key == 't') {
        state->by_total = key == 't';
        state->first_row = 0;
    } else if (key == 'r') {
        top_table_free(&state->table);
        clrpeek_profiler_clear(state->sampling->profiler);
    } else if (key == KEY_DOWN || key == KEY_NPAGE) {
        state->first_row += key == KEY_DOWN ? 1 : page;
    } else if (key == KEY_UP || key == KEY_PPAGE) {
        state->first_row -= key == KEY_UP ? 1 : page;
    } else if (key == KEY_RIGHT) {
        state->first_column += SIDEWAYS_STEP;
    } else if (key == KEY_LEFT && state->first_column) {
        state->first_column -= SIDEWAYS_STEP;
    }
}

static void take_samples(struct screen_state *state)
{
    struct clrpeek_profiler *profiler = state->sampling->profiler;
    top_table_add(&state->table, profiler);
    const struct clrpeek_profile *profile = clrpeek_profiler_describe(profiler);
    free(state->warning);
    state->warning = profile->warning_count ? format_text("%s", profile->warnings[0]) : NULL;
    clrpeek_profiler_clear(profiler);
}

/* A container often has no description of the terminal, or none at all. */
static SCREEN *open_screen(void)
{
    static const char ANSI_TERMINFO[] = {
#include "ansi.terminfo.inc"
    };
    /* Our text is UTF-8. Another character set would also have glibc load a converter. */
    if (setlocale(LC_CTYPE, "") && strcmp(nl_langinfo(CODESET), "UTF-8") != 0)
        setlocale(LC_CTYPE, "C");
    SCREEN *screen = newterm(NULL, stdout, stdin);
    if (screen || !getenv("TERM") || strcmp(getenv("TERM"), "dumb") == 0)
        return screen;
    return setenv("TERMINFO", ANSI_TERMINFO, true) == 0 ? newterm("clrpeek", stdout, stdin) : NULL;
}

static void leave_screen(void)
{
    endwin();
}

bool top_screen_run(struct sampling *sampling, bool by_total)
{
    SCREEN *screen = open_screen();
    if (!screen)
        return false;
    at_quick_exit(leave_screen);
    cbreak();
    noecho();
    nodelay(stdscr, true);
    keypad(stdscr, true);
    set_escdelay(ESCAPE_DELAY_MS);
    curs_set(0);

    struct screen_state state = {.sampling = sampling, .by_total = by_total};
    draw(&state);
    for (double due = FIRST_REDRAW_SECONDS; !state.quits && sampling_continue(sampling);) {
        bool changed = sampling_elapsed(sampling) >= due;
        if (changed) {
            take_samples(&state);
            due = sampling_elapsed(sampling) + REDRAW_SECONDS;
        }
        for (int key; (key = getch()) != ERR; changed = true)
            obey(&state, key);
        if (changed)
            draw(&state);
    }
    endwin();
    delscreen(screen);
    top_table_free(&state.table);
    free(state.warning);
    clrpeek_profiler_clear(sampling->profiler);
    return true;
}
