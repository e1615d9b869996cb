/* The sections of a report. Most are another command's answer. */
#include "common/support.h"
#include "common/terminal.h"
#include "report/report.h"
#include "report/requests_output.h"
#include "stacks/async_output.h"
#include "stacks/stack_json.h"
#include "stacks/stack_text.h"
#include "stacks/threads_output.h"

const char REPORT_PART_MISSING[] = "This could not be had; see the warnings.";

static bool has_stacks(const struct report *report)
{
    return report->answer->stacks;
}

static int compare_tids(const void *a, const void *b)
{
    return compare_numbers(*(const uint32_t *)a, *(const uint32_t *)b);
}

bool *find_idle_groups(const struct clrpeek_report *answer)
{
    const struct clrpeek_threads *threads = answer->threads;
    int32_t *idle = allocate(answer->stacks->thread_count, sizeof(*idle));
    size_t count = 0;
    for (size_t i = 0; threads && i < threads->thread_count; i++) {
        const struct clrpeek_thread *thread = threads->threads[i]->thread;
        if (threads->threads[i]->state == CLRPEEK_THREAD_IDLE && !thread->problem &&
            !thread->exception)
            idle[count++] = thread->tid;
    }
    qsort(idle, count, sizeof(*idle), compare_tids);
    bool *are_idle = allocate(answer->stacks->group_count, sizeof(*are_idle));
    for (size_t i = 0; i < answer->stacks->group_count; i++) {
        const struct clrpeek_stack_group *group = answer->stacks->groups[i];
        are_idle[i] = !(answer->death && i == 0);
        for (size_t j = 0; j < group->thread_count; j++)
            are_idle[i] &=
                bsearch(&group->threads[j]->tid, idle, count, sizeof(*idle), compare_tids) != NULL;
    }
    free(idle);
    return are_idle;
}

static void print_stacks(struct cp_sink *out, const struct report *report)
{
    const struct clrpeek_stacks *stacks = report->answer->stacks;
    unsigned flags = STACKS_FOLD_LIBRARIES | (report->shows_messages ? 0 : STACKS_NO_MESSAGES);
    bool *are_idle = find_idle_groups(report->answer);
    size_t idle_count = 0;
    for (size_t i = 0; i < stacks->group_count; i++) {
        if (are_idle[i])
            idle_count += stacks->groups[i]->thread_count;
        else
            stack_group_print(out, stacks->groups[i], flags, report->info->crash);
    }
    free(are_idle);
    cp_print(out, "\n");
    print_styled(
        out, STYLE_FAINT,
        "Idle threads of the runtime's: %zu. `clrpeek stack` shows every thread and frame.",
        idle_count);
    cp_print(out, "\n");
}

static void write_stacks(struct cp_sink *out, const struct report *report)
{
    stacks_write_json(out, report->answer->stacks, report->shows_messages);
}

static bool has_threads(const struct report *report)
{
    return report->answer->threads;
}

static void print_threads(struct cp_sink *out, const struct report *report)
{
    threads_print_pool(out, report->answer->threads);
    threads_print_activities(out, report->answer->threads);
}

static void write_threads(struct cp_sink *out, const struct report *report)
{
    threads_write_json(out, report->answer->threads);
}

static bool has_chains(const struct report *report)
{
    return report->answer->chains;
}

static void print_chains(struct cp_sink *out, const struct report *report)
{
    chains_print(out, report->answer->chains,
                 (struct chain_choice){.top = report->top, .folds_libraries = true});
}

static void write_chains(struct cp_sink *out, const struct report *report)
{
    chains_write_json(out, report->answer->chains, (struct chain_choice){.top = report->top});
}

static bool has_heap(const struct report *report)
{
    return report->heap.census;
}

static void print_heap(struct cp_sink *out, const struct report *report)
{
    heap_print(out, &report->heap);
}

static void write_heap(struct cp_sink *out, const struct report *report)
{
    heap_write_json(out, &report->heap);
}

static bool has_exceptions(const struct report *report)
{
    return report->answer->exceptions;
}

static void print_exception(struct cp_sink *out, const struct clrpeek_exception_group *group,
                            bool with_message)
{
    cp_print(out, "\n");
    print_styled(out, STYLE_HEADING, "%s x %s", cp_count_text(group->count).text,
                 group->type ? group->type : "<unknown type>");
    if (with_message && group->message)
        cp_print(out, ": %s", group->message);
    print_styled(out, STYLE_FAINT, " (%s is at %#llx, in %s)", group->count == 1 ? "it" : "one",
                 (unsigned long long)group->object, group->generation);
    cp_print(out, "\n");
    for (size_t i = 0; i < group->frame_count; i++) {
        cp_print(out, "    ");
        print_frame_line(out, group->frames[i], false);
    }
}

void exceptions_print(struct cp_sink *out, const struct report *report)
{
    const struct clrpeek_exception_groups *found = report->answer->exceptions;
    size_t shown = rows_shown(found->group_count, report->top);
    for (size_t i = 0; i < shown; i++)
        print_exception(out, found->groups[i], report->shows_messages);
    if (!found->group_count)
        cp_print(out, "\nFound no thrown exception on the heap.\n");
    else if (!report->shows_messages)
        cp_print(out, "\nMessages are left out; --strings adds them.\n");
    if (shown < found->group_count)
        cp_print(out, "\nThese are the first %zu of %zu kinds; --top 0 lists all.\n", shown,
                 found->group_count);
    if (found->unread_count)
        cp_print(out, "\n%s older exception%s not read.\n", cp_count_text(found->unread_count).text,
                 found->unread_count == 1 ? " was" : "s were");
}

static void write_exceptions(struct cp_sink *out, const struct report *report)
{
    const struct clrpeek_exception_groups *found = report->answer->exceptions;
    cp_json_add(out, "unread", number_value(found->unread_count));
    cp_json_begin_list(out, "groups");
    for (size_t i = 0; i < rows_shown(found->group_count, report->top); i++) {
        const struct clrpeek_exception_group *group = found->groups[i];
        json_t *object = json_object();
        put(object, "type", text_value(group->type));
        put(object, "count", number_value(group->count));
        put(object, "object", address_value(group->object));
        put(object, "generation", text_value(group->generation));
        put(object, "message", report->shows_messages ? text_value(group->message) : NULL);
        cp_json_begin_object(out, NULL, object);
        cp_json_begin_list(out, "frames");
        for (size_t j = 0; j < group->frame_count; j++)
            cp_json_add_item(out, frame_value(group->frames[j]));
        cp_json_end_list(out);
        cp_json_end_object(out);
    }
    cp_json_end_list(out);
}

static bool has_requests(const struct report *report)
{
    return report->answer->requests;
}

static void print_requests(struct cp_sink *out, const struct report *report)
{
    requests_print_stalls(out, report->answer->requests, report->top);
}

static void write_requests(struct cp_sink *out, const struct report *report)
{
    requests_write_json(out, report->answer->requests, report->top);
}

static bool has_vitals(const struct report *report)
{
    return report->answer->vitals;
}

static bool has_native(const struct report *report)
{
    return report->answer->native;
}

static bool has_system(const struct report *report)
{
    return report->answer->system;
}

static bool has_death(const struct report *report)
{
    return report->answer->death;
}

const struct report_part REPORT_PARTS[] = {
    {"death", NULL, has_death, NULL, death_write_json, true},
    {"requests", "Requests and other waits", has_requests, print_requests, write_requests, false},
    {"stack", "Stacks", has_stacks, print_stacks, write_stacks, false},
    {"threads", "Locks and the thread pool", has_threads, print_threads, write_threads, false},
    {"async", "Async chains", has_chains, print_chains, write_chains, false},
    {"heap", "Heap", has_heap, print_heap, write_heap, false},
    {"native", "Native memory", has_native, native_print, native_write_json, false},
    {"runtime", "Finalizers, pins, timers and handles", has_vitals, vitals_print, vitals_write_json,
     false},
    {"system", "The system's side", has_system, system_print, system_write_json, true},
    {"exceptions", "Recent exceptions", has_exceptions, exceptions_print, write_exceptions, false},
    {0},
};
