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

enum {
    HEADER_ROWS = 5,
    USERS_COLOURS = 1,
    SIDEWAYS_STEP = 16,
    ESCAPE_DELAY_MS = 25,
};

static const double REDRAW_SECONDS = 1, FIRST_REDRAW_SECONDS = 0.3;

struct screen_state {
    struct sampling *sampling;
    struct top_table tables[TOP_VIEW_COUNT];
    unsigned view;
    struct top_style style;
    char *warning; /* the first of the last interval, or NULL */
    bool quits;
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

static bool is_wall(const struct screen_state *state)
{
    return state->sampling->options.flags & CLRPEEK_PROFILER_WALL;
}

/* Only a profile of wall time has idle threads, and views with them. */
static unsigned view_count(const struct screen_state *state)
{
    return is_wall(state) ? TOP_VIEW_COUNT : TOP_IDLE;
}

static void draw_header(const struct screen_state *state)
{
    const struct clrpeek_process *process = state->sampling->inspection.info->process;
    const struct top_table *table = &state->tables[state->view];
    const struct clrpeek_profile *all = &table->all, *latest = &table->latest;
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
    const char *idle_key = state->view & TOP_IDLE ? "i: hide idle  " : "i: show idle  ";
    draw_line(2, A_DIM,
              format_text("Sorted by %s time.  o: own  t: total  c: callers  a: %s  n: names  %s"
                          "r: reset  q: quit",
                          state->style.by_total ? "total" : "own",
                          state->view & TOP_ALL_FRAMES ? "fold" : "all frames",
                          is_wall(state) ? idle_key : ""));
    if (state->warning)
        draw_line(3, A_NORMAL, format_text("Warning: %s", state->warning));
    draw_line(4, A_REVERSE, format_text("%-*s", COLS, TOP_HEADING));
}

static attr_t attributes_of(const struct clrpeek_function *function)
{
    if (function->origin == CLRPEEK_ORIGIN_USER)
        return A_BOLD | COLOR_PAIR(USERS_COLOURS);
    bool is_plain =
        function->kind == CLRPEEK_FUNCTION_MANAGED || function->flags & CLRPEEK_FUNCTION_IS_SERVICE;
    return is_plain ? A_NORMAL : A_DIM;
}

static void draw(struct screen_state *state)
{
    struct top_table *table = &state->tables[state->view];
    top_table_sort(table, state->style.by_total);
    int room = LINES - HEADER_ROWS, last = -room;
    for (size_t i = 0; i < table->sorted_count; i++)
        last += (int)top_row_line_count(table->sorted[i], state->style);
    state->first_row = state->first_row < last ? state->first_row : last;
    state->first_row = state->first_row > 0 ? state->first_row : 0;
    erase();
    if (room > 0)
        draw_header(state);
    int place = -state->first_row;
    for (size_t i = 0; i < table->sorted_count && place < room; i++) {
        const struct top_row *row = table->sorted[i];
        for (size_t line = 0; line < top_row_line_count(row, state->style); line++, place++) {
            if (place >= 0 && place < room)
                draw_line(HEADER_ROWS + place, line ? A_DIM : attributes_of(row->function),
                          top_row_text(table, row, line, state->style, state->first_column));
        }
    }
    refresh();
}

static void free_tables(struct screen_state *state)
{
    for (unsigned view = 0; view < TOP_VIEW_COUNT; view++)
        top_table_free(&state->tables[view]);
}

static void obey(struct screen_state *state, int key)
{
    int page = LINES - HEADER_ROWS;
    state->quits |= key == 'q';
    if (key == 'o' || key == 't') {
        state->style.by_total = key == 't';
        state->first_row = 0;
    } else if (key == 'a') {
        state->view ^= TOP_ALL_FRAMES;
    } else if (key == 'i' && is_wall(state)) {
        state->view ^= TOP_IDLE;
    } else if (key == 'c') {
        state->style.has_callers = !state->style.has_callers;
    } else if (key == 'n') {
        state->style.has_full_names = !state->style.has_full_names;
    } else if (key == 'r') {
        free_tables(state);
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
    for (unsigned view = 0; view < view_count(state); view++)
        top_table_add(&state->tables[view], profiler);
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

bool top_screen_run(struct sampling *sampling, unsigned view, struct top_style style)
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
    const char *no_colour = getenv("NO_COLOR");
    if (has_colors() && !(no_colour && *no_colour) && start_color() == OK &&
        use_default_colors() == OK)
        init_pair(USERS_COLOURS, COLOR_GREEN, -1);

    struct screen_state state = {.sampling = sampling, .style = style};
    state.view = view % view_count(&state);
    for (unsigned each = 0; each < TOP_VIEW_COUNT; each++)
        state.tables[each].view = each;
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
    free_tables(&state);
    free(state.warning);
    clrpeek_profiler_clear(sampling->profiler);
    return true;
}
