/* The sections of a report. Most are another command's answer. */
#include "common/support.h"
#include "common/terminal.h"
#include "report/report.h"
#include "stacks/async_output.h"
#include "stacks/stack_json.h"
#include "stacks/stack_text.h"
#include "stacks/threads_output.h"

const char REPORT_PART_MISSING[] = "This could not be had; see the warnings.";

static bool has_stacks(const struct report *report)
{
    return report->stacks;
}

static void print_stacks(const struct report *report)
{
    stacks_print(&report->groups, report->shows_messages ? 0 : STACKS_NO_MESSAGES,
                 report_crashed_tid(report));
}

static void write_stacks(const struct report *report)
{
    stacks_write_json(report->stacks, &report->groups, report->shows_messages);
}

static bool has_threads(const struct report *report)
{
    return report->threads;
}

static void print_threads(const struct report *report)
{
    threads_print_pool(report->threads);
    threads_print_activities(report->threads);
}

static void write_threads(const struct report *report)
{
    answer_add_members(threads_value(report->threads));
}

static bool has_chains(const struct report *report)
{
    return report->chains;
}

static void print_chains(const struct report *report)
{
    chains_print(report->chains, (struct chain_choice){.top = report->top});
}

static void write_chains(const struct report *report)
{
    chains_write_json(report->chains, (struct chain_choice){.top = report->top});
}

static bool has_heap(const struct report *report)
{
    return report->heap.census;
}

static void print_heap(const struct report *report)
{
    heap_print(&report->heap);
}

static void write_heap(const struct report *report)
{
    heap_write_json(&report->heap);
}

static bool has_exceptions(const struct report *report)
{
    return report->exceptions;
}

static void print_exception(const struct clrpeek_exception_group *group, bool with_message)
{
    putchar('\n');
    print_styled(STYLE_HEADING, "%s x %s", count_text(group->count).text,
                 group->type ? group->type : "<unknown type>");
    if (with_message && group->message)
        print_styled(STYLE_PLAIN, ": %s", group->message);
    print_styled(STYLE_FAINT, " (%s is at %#llx, in %s)", group->count == 1 ? "it" : "one",
                 (unsigned long long)group->object, group->generation);
    putchar('\n');
    for (size_t i = 0; i < group->frame_count; i++) {
        fputs("    ", stdout);
        print_frame_line(group->frames[i], false);
    }
}

static void print_exceptions(const struct report *report)
{
    const struct clrpeek_exception_groups *found = report->exceptions;
    size_t shown = rows_shown(found->group_count, report->top);
    for (size_t i = 0; i < shown; i++)
        print_exception(found->groups[i], report->shows_messages);
    if (!found->group_count)
        puts("\nFound no thrown exception on the heap.");
    else if (!report->shows_messages)
        puts("\nMessages are left out; --strings adds them.");
    if (shown < found->group_count)
        printf("\nThese are the first %zu of %zu kinds; --top 0 lists all.\n", shown,
               found->group_count);
    if (found->unread_count)
        printf("\n%s older exception%s not read.\n", count_text(found->unread_count).text,
               found->unread_count == 1 ? " was" : "s were");
}

static void write_exceptions(const struct report *report)
{
    const struct clrpeek_exception_groups *found = report->exceptions;
    answer_add("unread", number_value(found->unread_count));
    answer_begin_list("groups");
    for (size_t i = 0; i < rows_shown(found->group_count, report->top); i++) {
        const struct clrpeek_exception_group *group = found->groups[i];
        json_t *object = json_object();
        put(object, "type", text_value(group->type));
        put(object, "count", number_value(group->count));
        put(object, "object", address_value(group->object));
        put(object, "generation", text_value(group->generation));
        put(object, "message", report->shows_messages ? text_value(group->message) : NULL);
        answer_begin_item_with_list(object, "frames");
        for (size_t j = 0; j < group->frame_count; j++)
            answer_add_item(frame_value(group->frames[j]));
        answer_end_item_with_list();
    }
    answer_end_list();
}

const struct report_part REPORT_PARTS[] = {
    {"stack", "Stacks", has_stacks, print_stacks, write_stacks},
    {"threads", "Locks and the thread pool", has_threads, print_threads, write_threads},
    {"async", "Async chains", has_chains, print_chains, write_chains},
    {"heap", "Heap", has_heap, print_heap, write_heap},
    {"exceptions", "Recent exceptions", has_exceptions, print_exceptions, write_exceptions},
    {0},
};
