/* The facts that only a report gathers, for people. */
#include <inttypes.h>

#include "common/support.h"
#include "common/terminal.h"
#include "records/records.h"
#include "report/report.h"

enum {
    LISTED = 3
};

/* ---- The figures ---- */

CP_PRINTF(4, 5)
static void set_figure(struct figure *figure, const char *label, struct cp_short_text value,
                       const char *format, ...)
{
    *figure = (struct figure){.label = label, .value = value};
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(figure->remark, sizeof(figure->remark), format, arguments);
    va_end(arguments);
}

static size_t count_in_state(const struct clrpeek_threads *threads, enum clrpeek_thread_state state)
{
    size_t count = 0;
    for (size_t i = 0; i < threads->thread_count; i++)
        count += threads->threads[i]->state == state;
    return count;
}

static struct figure *list_work(const struct clrpeek_report *answer, struct figure *next)
{
    const struct clrpeek_requests *requests = answer->requests;
    const struct clrpeek_threads *threads = answer->threads;
    if (requests && requests->has_server) {
        bool has_age = requests->request_count && requests->requests[0]->has_age;
        set_figure(next++, "Requests", cp_count_text(requests->request_count), "in flight%s%s",
                   has_age ? ", the oldest for " : "",
                   has_age ? cp_duration_text(requests->requests[0]->age_ms).text : "");
    }
    if (threads)
        set_figure(next++, "Threads", cp_count_text(threads->thread_count),
                   "of which %zu running, %zu blocked on locks and %zu in other waits",
                   count_in_state(threads, CLRPEEK_THREAD_RUNNING) +
                       count_in_state(threads, CLRPEEK_THREAD_SUSPENDED),
                   count_in_state(threads, CLRPEEK_THREAD_BLOCKED),
                   count_in_state(threads, CLRPEEK_THREAD_WAITING));
    if (!answer->system || !answer->watched_ms)
        return next;
    uint64_t percent = 0;
    for (size_t i = 0; i < answer->system->thread_count; i++)
        percent += answer->system->threads[i]->cpu_percent;
    struct cp_short_text share;
    snprintf(share.text, sizeof(share.text), "%" PRIu64 "%%", percent);
    set_figure(next++, "CPU", share, "of one, while watched for %s",
               cp_duration_text(answer->watched_ms).text);
    return next;
}

static struct figure *list_resources(const struct clrpeek_report *answer, struct figure *next)
{
    const struct clrpeek_system *system = answer->system;
    uint64_t limit = answer->vitals ? answer->vitals->heap_limit : 0;
    if (answer->census)
        set_figure(
            next++, "Heap",
            cp_size_text(answer->retained ? answer->retained->live_bytes : answer->census->bytes),
            "%s%s%s", answer->retained ? "alive" : "in objects", limit ? ", with a limit of " : "",
            limit ? cp_size_text(limit).text : "");
    const struct clrpeek_collecting *collecting = answer->collecting;
    if (collecting && collecting->count) {
        char pauses[48] = "";
        if (collecting->paused_percent)
            snprintf(pauses, sizeof(pauses), ", with %" PRIu32 "%% of the time in pauses",
                     collecting->paused_percent);
        set_figure(next++, "Collections", cp_count_text(collecting->count),
                   "while watched, of which %s full%s", cp_count_text(collecting->full_count).text,
                   pauses);
    }
    if (answer->footprint)
        set_figure(next++, "Memory", cp_size_text(answer->footprint->total),
                   "%s, of which %s native", answer->footprint->is_resident ? "in use" : "mapped",
                   cp_size_text(answer->footprint->native).text);
    if (system)
        set_figure(next++, "Descriptors", cp_count_text(system->descriptor_total), "open%s%s",
                   system->descriptor_limit ? ", with a limit of " : "",
                   system->descriptor_limit ? cp_count_text(system->descriptor_limit).text : "");
    return next;
}

size_t figures_list(const struct clrpeek_report *answer, struct figure figures[FIGURES_MAX])
{
    return (size_t)(list_resources(answer, list_work(answer, figures)) - figures);
}

void figures_print(struct cp_sink *out, const struct clrpeek_report *answer)
{
    struct figure figures[FIGURES_MAX];
    size_t count = figures_list(answer, figures);
    cp_print(out, "\n");
    for (size_t i = 0; i < count; i++) {
        print_styled(out, STYLE_FAINT, "%-12s", figures[i].label);
        cp_print(out, "%s %s\n", figures[i].value.text, figures[i].remark);
    }
}

/* ---- The parts ---- */

static void print_tallies(struct cp_sink *out, const char *title,
                          const struct clrpeek_tallies *tallies)
{
    print_styled(out, STYLE_HEADING, "%s: ", title);
    cp_print(out, "%s\n", tallies ? cp_count_text(tallies->total).text : "unknown");
    for (size_t i = 0; tallies && i < rows_shown(tallies->tally_count, LISTED); i++) {
        const struct clrpeek_tally *tally = tallies->tallies[i];
        cp_print(out, "%10s  %s%s%s\n", cp_count_text(tally->count).text, tally->name ?: "unknown",
                 tally->holder ? ", kept by " : "", tally->holder ?: "");
    }
}

void vitals_print(struct cp_sink *out, const struct report *report)
{
    const struct clrpeek_vitals *vitals = report->answer->vitals;
    cp_print(out, "\n");
    print_tallies(out, "Objects that wait for their finalizers", vitals->finalizer_queue);
    print_tallies(out, "Pinned objects", vitals->pins);
    print_tallies(out, "Timers that are set", vitals->timers);
    print_tallies(out, "Open handles", vitals->open_handles);
    print_tallies(out, "Assemblies with no file", vitals->assemblies);
    for (size_t i = 0; i < rows_shown(vitals->fault_count, report->top); i++) {
        const struct clrpeek_fault *fault = vitals->faults[i];
        print_styled(out, STYLE_HEADING, "Tasks that failed unseen: ");
        cp_print(out, "%s, with %s\n", cp_count_text(fault->count).text, fault->type);
        if (fault->frame) {
            cp_print(out, "    in ");
            print_frame_line(out, fault->frame, false);
        }
    }
}

void native_print(struct cp_sink *out, const struct report *report)
{
    const struct clrpeek_native *native = report->answer->native;
    cp_print(out, "\n");
    if (native->has_malloc) {
        cp_print(out, "%10s  in use from malloc%s\n", cp_size_text(native->malloc_used).text,
                 native->is_partial ? ", or more: not all could be walked" : "");
        for (size_t i = 0; i < rows_shown(native->size_count, LISTED); i++) {
            const struct clrpeek_block_size *blocks = native->sizes[i];
            cp_print(out, "%20s  in %s block%s of %s\n", cp_size_text(blocks->bytes).text,
                     cp_count_text(blocks->count).text, cp_plural(blocks->count),
                     cp_size_text(blocks->size).text);
        }
        cp_print(out, "%10s  freed, and kept by malloc in %zu arena%s\n",
                 cp_size_text(native->malloc_free).text, native->arena_count,
                 cp_plural(native->arena_count));
    } else {
        cp_print(out, "%10s  from malloc, which was not found to be glibc's\n", "unknown");
    }
    if (native->loader_bytes)
        cp_print(out, "%10s  the loader's records of types and methods\n",
                 cp_size_text(native->loader_bytes).text);
    cp_print(out, "%10s  compiled code\n", cp_size_text(native->compiled_bytes).text);
    cp_print(out, "%10s  in mappings with no known owner\n",
             cp_size_text(native->other_bytes).text);
}

void system_print(struct cp_sink *out, const struct report *report)
{
    const struct clrpeek_system *system = report->answer->system;
    size_t counts[CLRPEEK_DESCRIPTOR_SOCKET + 1] = {0};
    for (size_t i = 0; i < system->descriptor_count; i++)
        counts[system->descriptors[i]->kind]++;
    cp_print(out, "\n");
    print_styled(out, STYLE_HEADING, "Descriptors: ");
    cp_print(out,
             "%zu for files, %zu for pipes, %zu for TCP, %zu for other sockets, and %zu more\n",
             counts[CLRPEEK_DESCRIPTOR_FILE], counts[CLRPEEK_DESCRIPTOR_PIPE],
             counts[CLRPEEK_DESCRIPTOR_TCP], counts[CLRPEEK_DESCRIPTOR_SOCKET],
             counts[CLRPEEK_DESCRIPTOR_OTHER]);
    for (size_t i = 0; i < rows_shown(system->child_count, report->top); i++) {
        const struct clrpeek_child *child = system->children[i];
        print_styled(out, STYLE_HEADING, "Child: ");
        cp_print(out, "process %d (%s)%s\n", child->pid, child->name ?: "unknown",
                 child->is_zombie ? ", which has ended" : "");
    }
    for (size_t i = 0; i < system->thread_count; i++) {
        enum {
            NOTEWORTHY_PERCENT = 10
        };
        if (system->threads[i]->cpu_percent >= NOTEWORTHY_PERCENT)
            cp_print(out, "Thread %d used %" PRIu32 "%% of a CPU.\n", system->threads[i]->tid,
                     system->threads[i]->cpu_percent);
    }
}
