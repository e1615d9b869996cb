/* Stacks and async chains for the page. Each folds, and so does each run of the libraries' frames.
 */
#include "common/html.h"
#include "common/support.h"
#include "print/phrases.h"
#include "report/report.h"
#include "stacks/stack_text.h"

enum {
    OPEN_STACKS = 4,
    CHAINS_MAX = 200,
};

static const char SCRIPT[] = {
#include "stacks.js.inc"
};

static void write_lines(struct cp_sink *out, const struct clrpeek_frame *const *frames,
                        size_t count, size_t first, size_t end)
{
    html_begin_printed(out);
    for (size_t i = first; i < end;) {
        size_t folded = fold_recursion(out, frames, count, i);
        if (frames[i]->flags & CLRPEEK_FRAME_AFTER_GAP)
            cp_print(out, "... frames are missing here\n");
        if (!folded)
            print_frame_line(out, frames[i], false);
        i += folded ?: 1;
    }
    html_end_printed(out);
}

static void write_frames(struct cp_sink *out, const struct clrpeek_frame *const *frames,
                         size_t count)
{
    size_t written = 0;
    for (size_t i = 0; i < count;) {
        size_t period = 0, repeats = clrpeek_frames_count_repeats(frames, count, i, &period);
        size_t length = repeats ? 0 : count_library_frames(frames, count, i);
        if (length) {
            write_lines(out, frames, count, written, i);
            cp_sink_printf(out, "<details class=fold><summary>%zu library frames</summary>",
                           length);
            write_lines(out, frames, i + length, i, i + length);
            cp_sink_put(out, "</details>");
            written = i + length;
        }
        i += length ?: repeats ? repeats * period : 1;
    }
    write_lines(out, frames, count, written, count);
}

static const struct clrpeek_frame *users_frame(const struct clrpeek_frame *const *frames,
                                               size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (frames[i]->origin == CLRPEEK_ORIGIN_USER)
            return frames[i];
    }
    return NULL;
}

/* It frees the title. The first few that have the user's code are open. */
static void begin_stack(struct cp_sink *out, char *title, const struct clrpeek_frame *frame,
                        size_t *opened)
{
    char *place = frame ? required(cp_place_words(frame)) : NULL;
    cp_sink_printf(out, "<details class=stack%s><summary>",
                   frame && (*opened)++ < OPEN_STACKS ? " open" : "");
    cp_print(out, "%s ", title);
    cp_print_element(out, "span", "class=own", "%s", place ?: "");
    cp_sink_put(out, "</summary>");
    free(place);
    free(title);
}

static void write_group(struct cp_sink *out, const struct report *report,
                        const struct clrpeek_stack_group *group, size_t *opened)
{
    const struct clrpeek_thread *thread = group->threads[0];
    bool crashed = report->info->crash && report->info->crash->tid == thread->tid;
    char *who = required(cp_thread_words(thread));
    begin_stack(out,
                group->thread_count > 1
                    ? format_text("%zu threads, such as %s", group->thread_count, who)
                    : format_text("%s%s", who, crashed ? ", which crashed" : ""),
                users_frame(thread->frames, thread->frame_count), opened);
    free(who);
    for (const struct clrpeek_exception *each = thread->exception; each; each = each->inner) {
        bool has_message = report->shows_messages && each->message;
        cp_print_element(out, "p", "class=alert", "%s: %s%s%s",
                         each == thread->exception ? "Exception" : "Caused by",
                         each->type ?: "<unknown type>", has_message ? ": " : "",
                         has_message ? each->message : "");
    }
    write_frames(out, thread->frames, thread->frame_count);
    if (thread->problem)
        cp_print_element(out, "p", "class=alert", "Partial stack: %s", thread->problem);
    cp_sink_put(out, "</details>\n");
}

static void write_threads(struct cp_sink *out, const struct report *report)
{
    const struct clrpeek_stacks *stacks = report->answer->stacks;
    bool *are_idle = find_idle_groups(report->answer);
    size_t opened = 0, idle_count = 0;
    cp_sink_put(out, "<h2>Threads</h2>\n");
    for (size_t i = 0; i < stacks->group_count; i++) {
        if (are_idle[i])
            idle_count += stacks->groups[i]->thread_count;
        else
            write_group(out, report, stacks->groups[i], &opened);
    }
    cp_sink_printf(out, "<details class=fold id=idle><summary>%zu idle thread%s</summary>\n",
                   idle_count, cp_plural(idle_count));
    for (size_t i = 0; i < stacks->group_count; i++) {
        if (are_idle[i])
            write_group(out, report, stacks->groups[i], &opened);
    }
    cp_sink_put(out, "</details>\n");
    free(are_idle);
}

static void write_chains(struct cp_sink *out, const struct clrpeek_chains *chains)
{
    size_t opened = 0, shown = rows_shown(chains->chain_count, CHAINS_MAX);
    cp_sink_printf(
        out, "<div id=async><h2>Async chains</h2>\n<p class=faint>Pending async methods: %s.</p>\n",
        cp_count_text(chains->method_count).text);
    for (size_t i = 0; i < shown; i++) {
        const struct clrpeek_chain *chain = chains->chains[i];
        char *awaited = required(cp_awaited_words(chain));
        begin_stack(out,
                    format_text("%s chain%s for %s", cp_count_text(chain->count).text,
                                chain->count == 1 ? " waits" : "s wait", awaited),
                    users_frame(chain->frames, chain->frame_count), &opened);
        free(awaited);
        write_frames(out, chain->frames, chain->frame_count);
        cp_sink_put(out, "</details>\n");
    }
    if (shown < chains->chain_count)
        cp_sink_printf(out, "<p>These are the first %zu of %zu kinds of chain.</p>\n", shown,
                       chains->chain_count);
    cp_sink_put(out, "</div>\n");
}

void page_write_stacks(struct cp_sink *out, const struct report *report)
{
    cp_sink_put(out, "<p><input id=search type=search placeholder=\"Search the stacks\" "
                     "aria-label=\"Search the stacks\"> <span id=found class=faint></span></p>\n");
    if (report->answer->stacks)
        write_threads(out, report);
    if (report->answer->chains)
        write_chains(out, report->answer->chains);
    html_script(out, SCRIPT);
}
