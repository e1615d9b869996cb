/* The counters for people: the totals as a few sentences, and then a row for each interval. */
#include <stdarg.h>
#include <sys/ioctl.h>
#include <time.h>
#include <unistd.h>

#include "common/terminal.h"
#include "watch/rhythm.h"

static const struct cp_short_text UNKNOWN = {"-"};

CP_PRINTF(1, 2) static struct cp_short_text text_of(const char *format, ...)
{
    struct cp_short_text result;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(result.text, sizeof(result.text), format, arguments);
    va_end(arguments);
    return result;
}

static struct cp_short_text count_of(uint64_t count)
{
    return count == CLRPEEK_UNKNOWN ? UNKNOWN : cp_count_text(count);
}

static struct cp_short_text size_of(uint64_t bytes)
{
    return bytes == CLRPEEK_UNKNOWN ? UNKNOWN : cp_size_text(bytes);
}

static struct cp_short_text time_of(uint64_t microseconds)
{
    if (microseconds >= MICROSECONDS && microseconds < 100 * MICROSECONDS)
        return text_of("%.1f s", (double)microseconds / MICROSECONDS);
    return cp_duration_text(microseconds / 1000);
}

/* ---- The totals ---- */

/* A line is left out if none of its parts is known. */
struct line {
    struct cp_sink *out;
    const char *label;
    bool has_begun;
};

static void add(struct line *line, uint64_t number, struct cp_short_text (*spell)(uint64_t),
                const char *before, const char *after)
{
    if (number == CLRPEEK_UNKNOWN)
        return;
    if (line->has_begun)
        cp_print(line->out, ", ");
    else
        print_styled(line->out, STYLE_FAINT, "%-13s", line->label);
    line->has_begun = true;
    cp_print(line->out, "%s%s%s", before, spell(number).text, after);
}

static void start(struct line *line, const char *label)
{
    if (line->has_begun)
        cp_print(line->out, "\n");
    *line = (struct line){line->out, .label = label};
}

void stats_print_totals(struct cp_sink *out, const struct clrpeek_stats *stats)
{
    const struct clrpeek_totals *totals = stats->totals;
    struct line line = {out, .label = "Collections"};
    cp_print(out, "\n");
    add(&line, totals->all_collections, count_of, "", " so far");
    add(&line, totals->full_collections, count_of, "", " of them full");
    add(&line, totals->pause_us, time_of, "with ", " of pauses");
    start(&line, "Heap");
    add(&line, stats->heap_bytes, size_of, "", " now");
    add(&line, stats->heap_limit, size_of, "with a limit of ", "");
    add(&line, totals->allocated_bytes, size_of, "", " allocated so far");
    start(&line, "Thread pool");
    add(&line, stats->pool_threads, count_of, "",
        stats->pool_threads == 1 ? " thread" : " threads");
    add(&line, stats->pool_busy, count_of, "", " busy");
    add(&line, stats->pool_queued, count_of, "", " queued");
    add(&line, totals->completed_items, count_of, "", " completed so far");
    start(&line, "Exceptions");
    add(&line, totals->exceptions, count_of, "", " thrown so far");
    start(&line, "Contention");
    add(&line, totals->contentions, count_of, "",
        totals->contentions == 1 ? " wait for a lock so far" : " waits for a lock so far");
    start(&line, "Compiled");
    add(&line, totals->compiled_methods, count_of, "", " methods");
    add(&line, totals->compile_us, time_of, "in ", "");
    start(&line, "Memory");
    add(&line, stats->resident_bytes, size_of, "", " resident");
    add(&line, stats->swapped_bytes ?: CLRPEEK_UNKNOWN, size_of, "", " in swap");
    add(&line, stats->cgroup_bytes, size_of, "", " in its cgroup");
    add(&line, stats->cgroup_limit, size_of, "with a limit of ", "");
    start(&line, "Threads");
    add(&line, stats->threads, count_of, "", " now");
    add(&line, totals->cpu_us, time_of, "", " of CPU so far");
    start(&line, "Descriptors");
    add(&line, stats->descriptors, count_of, "", " open");
    add(&line, stats->descriptor_limit, count_of, "with a limit of ", "");
    start(&line, NULL);
}

/* ---- The table ---- */

static struct cp_short_text percent_of(double percent)
{
    return percent < 0 ? UNKNOWN : text_of("%.0f%%", percent);
}

/* Something that happens rarely must not read as never. */
static struct cp_short_text rate_of(double rate)
{
    if (rate > 0 && rate < 0.95)
        return text_of("%.1g", rate);
    return rate < 0 ? UNKNOWN
                    : text_of(rate < 1e4 ? "%.0f" : "%.0fk", rate < 1e4 ? rate : rate / 1e3);
}

static struct cp_short_text collections_of(const struct clrpeek_totals *change)
{
    if (change->all_collections == CLRPEEK_UNKNOWN)
        return UNKNOWN;
    return text_of("%s/%s", cp_count_text(change->all_collections).text,
                   cp_count_text(change->full_collections).text);
}

static struct cp_short_text workers_of(const struct clrpeek_stats *stats)
{
    if (stats->pool_threads == CLRPEEK_UNKNOWN)
        return UNKNOWN;
    return text_of("%s/%s", cp_count_text(stats->pool_busy).text,
                   cp_count_text(stats->pool_threads).text);
}

static struct cp_short_text clock_of(uint64_t microseconds)
{
    struct cp_short_text result = UNKNOWN;
    time_t seconds = (time_t)(microseconds / MICROSECONDS);
    struct tm parts;
    if (localtime_r(&seconds, &parts))
        strftime(result.text, sizeof(result.text), "%T", &parts);
    return result;
}

struct column {
    const char *title, *unit;
    int width;
    struct cp_short_text value;
};

static void print_heading(struct cp_sink *out, const struct column *columns, size_t count)
{
    cp_print(out, "\n");
    for (size_t i = 0; i < count; i++)
        print_styled(out, STYLE_HEADING, "%s%*s", i ? " " : "", columns[i].width, columns[i].title);
    cp_print(out, "\n");
    for (size_t i = 0; i < count; i++)
        print_styled(out, STYLE_FAINT, "%s%*s", i ? " " : "", columns[i].width, columns[i].unit);
    cp_print(out, "\n");
}

/* The last columns are left out where the terminal is too narrow for them. */
static size_t count_fitting(const struct column *columns, size_t count, int room)
{
    size_t fitting = 0;
    for (room++; fitting < count && room > columns[fitting].width; fitting++)
        room -= columns[fitting].width + 1;
    return fitting ?: 1;
}

void stats_print_row(struct cp_sink *out, const struct clrpeek_stats *stats, uint64_t number)
{
    enum {
        HEADING_LINES = 4,
        USUAL_ROWS = 20,
    };
    const struct clrpeek_totals *change = stats->change;
    double allocating = stats_rate(stats, change->allocated_bytes);
    const struct column columns[] = {
        {"Time", "", 8, clock_of(stats->captured_at_us)},
        {"CPU", "", 5, percent_of(stats_percent(stats, change->cpu_us))},
        {"Memory", "resident", 8, size_of(stats->resident_bytes)},
        {"Heap", "", 8, size_of(stats->heap_bytes)},
        {"Alloc", "per s", 8, allocating < 0 ? UNKNOWN : cp_size_text((uint64_t)allocating)},
        {"GCs", "all/full", 8, collections_of(change)},
        {"In GC", "", 5, percent_of(stats_percent(stats, change->pause_us))},
        {"Workers", "busy/all", 8, workers_of(stats)},
        {"Queue", "", 6, count_of(stats->pool_queued)},
        {"Thrown", "per s", 6, rate_of(stats_rate(stats, change->exceptions))},
        {"Contend", "per s", 7, rate_of(stats_rate(stats, change->contentions))},
        {"Items", "per s", 5, rate_of(stats_rate(stats, change->completed_items))},
        {"JIT", "per s", 5, rate_of(stats_rate(stats, change->compiled_methods))},
        {"Threads", "", 7, count_of(stats->threads)},
        {"Files", "open", 6, count_of(stats->descriptors)},
    };
    struct winsize size;
    if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) != 0)
        size = (struct winsize){0};
    size_t count =
        size.ws_col ? count_fitting(columns, COUNT_OF(columns), size.ws_col) : COUNT_OF(columns);
    if (number % (size.ws_row > HEADING_LINES ? size.ws_row - HEADING_LINES : USUAL_ROWS) == 0)
        print_heading(out, columns, count);
    for (size_t i = 0; i < count; i++)
        cp_print(out, "%s%*s", i ? " " : "", columns[i].width, columns[i].value.text);
    cp_print(out, "\n");
}
