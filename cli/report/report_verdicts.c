/* What is wrong, in plain words. */
#include <inttypes.h>
#include <string.h>

#include "common/support.h"
#include "common/terminal.h"
#include "heap/suspects.h"
#include "report/report.h"
#include "stacks/async_output.h"
#include "stacks/threads_output.h"

enum {
    /* In a smaller heap, something always holds most of it, and nobody minds. */
    NOTEWORTHY_HEAP_BYTES = 16 << 20,
    DEEP_STACK_FRAMES = 1000,
    LISTED_FRAMES = 8,
};

/* These two take over the text. The verdict lasts until the next is added. */
static struct verdict *add_verdict(struct report *report, const char *kind, char *text)
{
    report->verdicts =
        reallocate(report->verdicts, report->verdict_count + 1, sizeof(*report->verdicts));
    struct verdict *verdict = &report->verdicts[report->verdict_count++];
    *verdict = (struct verdict){.kind = kind};
    verdict->text = text;
    return verdict;
}

static void add_detail(struct verdict *verdict, char *text)
{
    verdict->details =
        reallocate(verdict->details, verdict->detail_count + 1, sizeof(*verdict->details));
    verdict->details[verdict->detail_count++] = text;
}

static void add_place(struct verdict *verdict, const char *lead, const struct clrpeek_frame *frame)
{
    if (!frame)
        return;
    char *name = frame->method   ? format_text("%s", frame->method)
                 : frame->module ? format_text("%s+0x%" PRIx64, frame->module, frame->module_offset)
                                 : format_text("code at 0x%" PRIx64, frame->pc);
    add_detail(verdict, frame->file ? format_text("%s %s at %s:%" PRIu32, lead, name, frame->file,
                                                  frame->line)
                                    : format_text("%s %s", lead, name));
    free(name);
}

/* The innermost managed frame that has a line, or else the innermost. May be NULL. */
static const struct clrpeek_frame *own_frame(const struct clrpeek_frame *const *frames,
                                             size_t count)
{
    const struct clrpeek_frame *innermost = NULL;
    for (size_t i = 0; i < count; i++) {
        const struct clrpeek_frame *frame = frames[i];
        if (frame->kind != CLRPEEK_FRAME_MANAGED && frame->kind != CLRPEEK_FRAME_INTERPRETED)
            continue;
        if (frame->file)
            return frame;
        innermost = innermost ? innermost : frame;
    }
    return innermost;
}

/* ---- Crashes ---- */

/* Handlers run on top of the frame that a signal interrupted. */
static size_t fault_index(const struct clrpeek_thread *thread)
{
    size_t index = 0;
    for (size_t i = 0; i < thread->frame_count; i++)
        index = thread->frames[i]->flags & CLRPEEK_FRAME_INTERRUPTED ? i : index;
    return index;
}

static void explain_crash(const struct report *report, const struct clrpeek_thread *thread,
                          struct verdict *verdict)
{
    const char *label = "Exception";
    for (const struct clrpeek_exception *each = thread->exception; each; each = each->inner) {
        bool has_message = report->shows_messages && each->message;
        add_detail(verdict,
                   format_text("%s: %s%s%s", label, each->type ? each->type : "<unknown type>",
                               has_message ? ": " : "", has_message ? each->message : ""));
        label = "Caused by";
    }
    if (!thread->frame_count)
        return;
    size_t fault = fault_index(thread);
    const struct clrpeek_frame *own =
        own_frame(thread->frames + fault, thread->frame_count - fault);
    bool shows_fault =
        !own || (!thread->exception && report->inspection->info->crash->has_address &&
                 own != thread->frames[fault]);
    if (shows_fault)
        add_place(verdict, "in", thread->frames[fault]);
    add_place(verdict, shows_fault ? "called from" : "in", own);
    if (thread->frame_count > DEEP_STACK_FRAMES)
        add_detail(verdict, format_text("Its stack is %s frames deep, so it probably overflowed.",
                                        count_text(thread->frame_count).text));
}

static void judge_crash(struct report *report)
{
    const struct clrpeek_crash *crash = report->inspection->info->crash;
    if (!crash)
        return;
    const struct clrpeek_thread *thread =
        report->stacks && report->stacks->thread_count ? report->stacks->threads[0] : NULL;
    thread = thread && thread->tid == crash->tid ? thread : NULL;
    const char *signal = sigabbrev_np(crash->signal), *name = thread ? thread->name : NULL;
    char *cause = signal ? format_text("SIG%s", signal) : format_text("signal %d", crash->signal);
    struct verdict *verdict =
        add_verdict(report, "crash",
                    format_text("Crashed: thread %d%s%s%s ended the process with %s.", crash->tid,
                                name ? " \"" : "", name ? name : "", name ? "\"" : "", cause));
    free(cause);
    verdict->tid = crash->tid;
    if (thread)
        explain_crash(report, thread, verdict);
}

/* ---- Hangs ---- */

static void judge_deadlock(struct report *report, const struct clrpeek_deadlock *deadlock)
{
    struct verdict *verdict = add_verdict(
        report, "deadlock",
        deadlock->thread_count == 1
            ? format_text("Deadlocked: a thread waits for itself.")
            : format_text("Deadlocked: %zu threads wait for each other.", deadlock->thread_count));
    verdict->is_hang = true;
    for (size_t i = 0; i < deadlock->thread_count; i++) {
        const struct clrpeek_activity *activity = deadlock->threads[i];
        char *who = thread_words(activity), *what = wait_words(activity->wait);
        add_detail(verdict, format_text("%s waits for %s", who, what));
        add_place(verdict, "    in", activity->frame);
        free(who);
        free(what);
    }
}

static void judge_hazard(struct report *report, const struct clrpeek_hazard *hazard)
{
    bool starves = hazard->kind == CLRPEEK_HAZARD_STARVATION;
    const char *label = starves ? "" : hazard->is_hang ? "Hung: " : "At risk: ";
    char *who = hazard->thread ? thread_words(hazard->thread) : NULL;
    struct verdict *verdict = add_verdict(
        report,
        starves           ? "starvation"
        : hazard->is_hang ? "hang"
                          : "hazard",
        format_text("%s%s%s%s", label, who ? who : "", who ? ". " : "", hazard->description));
    free(who);
    verdict->is_hang = hazard->is_hang;
    verdict->tid = hazard->thread ? hazard->thread->thread->tid : 0;
    add_place(verdict, "in", hazard->thread ? hazard->thread->frame : NULL);
    add_detail(verdict, format_text("Fix: %s", hazard->fix));
}

static void judge_hangs(struct report *report)
{
    const struct clrpeek_threads *threads = report->threads;
    for (size_t i = 0; threads && i < threads->deadlock_count; i++)
        judge_deadlock(report, threads->deadlocks[i]);
    for (size_t i = 0; report->chains && i < report->chains->chain_count; i++) {
        const struct clrpeek_chain *chain = report->chains->chains[i];
        if (!chain_is_deadlocked(chain))
            continue;
        struct verdict *verdict = add_verdict(
            report, "deadlock", format_text("Deadlocked: async methods await one another."));
        verdict->is_hang = true;
        for (size_t j = 0; j < rows_shown(chain->frame_count, LISTED_FRAMES); j++)
            add_place(verdict, "in", chain->frames[j]->method ? chain->frames[j] : NULL);
    }
    for (size_t i = 0; threads && i < threads->hazard_count; i++)
        judge_hazard(report, threads->hazards[i]);
}

/* ---- The heap ---- */

static bool is_most(uint64_t part, uint64_t whole)
{
    return part >= NOTEWORTHY_HEAP_BYTES && part > whole / 2;
}

static void judge_heap(struct report *report)
{
    const struct clrpeek_census *census = report->heap.census;
    const struct clrpeek_retained *retained = report->heap.retained;
    const char *type;
    char *evidence;
    if (retained && retained->suspect_count &&
        is_most(retained->suspects[0]->retained, retained->live_bytes)) {
        type = retained->suspects[0]->type;
        evidence = suspect_headline(retained, retained->suspects[0]);
    } else if (!retained && census && census->type_count &&
               is_most(census->types[0]->bytes, census->bytes)) {
        const struct clrpeek_type_total *first = census->types[0];
        type = first->name;
        evidence = format_text("%s in %s instance%s, alive or not (%.0f%% of the heap).",
                               size_text(first->bytes).text, count_text(first->count).text,
                               plural(first->count), percent(first->bytes, census->bytes));
    } else {
        return;
    }
    add_detail(add_verdict(report, "heap", format_text("%s holds most of the heap.", type)),
               evidence);
}

/* ---- Nothing ---- */

/* Waiting is no fault, but it is where to look next. */

enum {
    LISTED_OWNERS = 4
};

/* The framework's own threads, and a Main that waits for the end, are no news. */
static bool is_held_up(const struct clrpeek_activity *activity)
{
    return activity->wait && activity->wait->object &&
           (activity->state == CLRPEEK_THREAD_BLOCKED ||
            (activity->frame && activity->frame->file));
}

static int compare_by_object(const void *left, const void *right)
{
    const struct clrpeek_activity *const *a = left, *const *b = right;
    return compare_numbers((*a)->wait->object, (*b)->wait->object);
}

/* One of the most threads that wait for one object. A lock counts from one, the rest from two. */
static const struct clrpeek_activity *find_longest_queue(const struct clrpeek_threads *threads,
                                                         size_t *length)
{
    const struct clrpeek_activity **sorted = allocate(threads->thread_count, sizeof(*sorted));
    const struct clrpeek_activity *best = NULL;
    size_t count = 0;
    for (size_t i = 0; i < threads->thread_count; i++) {
        if (is_held_up(threads->threads[i]))
            sorted[count++] = threads->threads[i];
    }
    qsort(sorted, count, sizeof(*sorted), compare_by_object);
    *length = 0;
    for (size_t i = 0, run = 0; i < count; i++) {
        run = i && compare_by_object(&sorted[i - 1], &sorted[i]) == 0 ? run + 1 : 1;
        if (run > *length && (run > 1 || sorted[i]->state == CLRPEEK_THREAD_BLOCKED)) {
            *length = run;
            best = sorted[i];
        }
    }
    free(sorted);
    return best;
}

static void point_to_longest_queue(const struct clrpeek_threads *threads, struct verdict *verdict)
{
    size_t length;
    const struct clrpeek_activity *each = threads ? find_longest_queue(threads, &length) : NULL;
    if (!each)
        return;
    char *what = wait_words(each->wait);
    add_detail(verdict,
               format_text("If it seems stuck: %s thread%s for %s", count_text(length).text,
                           length == 1 ? " waits" : "s wait", what));
    add_place(verdict, "    in", each->frame);
    free(what);
    for (size_t i = 0; i < LISTED_OWNERS && each->wait && each->wait->owner_count; i++) {
        each = each->wait->owners[0];
        char *who = thread_words(each);
        what = each->wait ? wait_words(each->wait) : NULL;
        add_detail(verdict, format_text("  %s %s %s", who, what ? "waits for" : "is",
                                        what ? what : state_words(each)));
        add_place(verdict, "    in", each->frame);
        free(who);
        free(what);
    }
}

static void point_to_commonest_await(const struct clrpeek_chains *chains, struct verdict *verdict)
{
    for (size_t i = 0; chains && i < chains->chain_count && chains->chains[i]->count > 1; i++) {
        const struct clrpeek_chain *chain = chains->chains[i];
        const struct clrpeek_frame *frame = own_frame(chain->frames, chain->frame_count);
        if (!frame || !frame->file)
            continue;
        char *awaited = awaited_phrase(chain);
        add_detail(verdict, format_text("If it seems stuck: %s async chains wait for %s",
                                        count_text(chain->count).text, awaited));
        add_place(verdict, "    in", frame);
        free(awaited);
        return;
    }
}

void verdicts_draw(struct report *report)
{
    judge_crash(report);
    judge_hangs(report);
    judge_heap(report);
    if (!report->verdict_count)
        add_verdict(report, "nothing",
                    format_text("%s", report->outcome.complete
                                          ? "Nothing found: no crash, deadlock or starvation, and "
                                            "no type holds most of a large heap."
                                          : "Nothing found, but not all could be checked; see the "
                                            "warnings."));
    /* A large cache may be by design, and starvation has a cause. */
    struct verdict *first = &report->verdicts[0];
    if (first->is_hang || strcmp(first->kind, "crash") == 0)
        return;
    point_to_longest_queue(report->threads, first);
    point_to_commonest_await(report->chains, first);
}

void verdicts_free(struct report *report)
{
    for (size_t i = 0; i < report->verdict_count; i++) {
        struct verdict *verdict = &report->verdicts[i];
        for (size_t j = 0; j < verdict->detail_count; j++)
            free(verdict->details[j]);
        free(verdict->details);
        free(verdict->text);
    }
    free(report->verdicts);
}
