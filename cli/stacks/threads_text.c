#include <stdlib.h>

#include "common/support.h"
#include "common/terminal.h"
#include "stacks/stack_text.h"
#include "stacks/threads_output.h"

enum {
    LISTED_THREADS = 8,
    IN_CYCLE = CLRPEEK_ACTIVITY_DEADLOCKED | CLRPEEK_ACTIVITY_POSSIBLY_DEADLOCKED,
};

static void print_identity(struct cp_sink *out, const struct clrpeek_activity *activity,
                           enum style style)
{
    print_thread_identity(out, activity->thread, style);
}

static void print_place(struct cp_sink *out, const struct clrpeek_activity *activity,
                        const char *indent)
{
    if (!activity->frame)
        return;
    cp_print(out, "%sin ", indent);
    print_frame_line(out, activity->frame, false);
}

static void print_wait(struct cp_sink *out, const struct clrpeek_wait *wait)
{
    char *words = required(cp_wait_words(wait));
    cp_print(out, "waits for %s\n", words);
    free(words);
}

static void print_deadlock(struct cp_sink *out, const char *heading,
                           const struct clrpeek_deadlock *deadlock)
{
    cp_print(out, "\n");
    if (deadlock->thread_count == 1)
        print_styled(out, STYLE_ALERT, "%s: a thread waits for itself.", heading);
    else
        print_styled(out, STYLE_ALERT, "%s: %zu threads wait for each other.", heading,
                     deadlock->thread_count);
    cp_print(out, "\n");
    for (size_t i = 0; i < deadlock->thread_count; i++) {
        print_styled(out, STYLE_HEADING, "  Thread ");
        print_identity(out, deadlock->threads[i], STYLE_HEADING);
        cp_print(out, " ");
        print_wait(out, deadlock->threads[i]->wait);
        print_place(out, deadlock->threads[i], "      ");
    }
}

static void print_hazard(struct cp_sink *out, const struct clrpeek_hazard *hazard)
{
    cp_print(out, "\n");
    print_styled(out, STYLE_ALERT, "%s: ", hazard->is_hang ? "Hang" : "Problem");
    if (hazard->thread) {
        print_styled(out, STYLE_HEADING, "thread ");
        print_identity(out, hazard->thread, STYLE_HEADING);
        cp_print(out, ". ");
    }
    cp_print(out, "%s\n", hazard->description);
    if (hazard->thread)
        print_place(out, hazard->thread, "      ");
    print_styled(out, STYLE_EMPHASIS, "  Fix: ");
    cp_print(out, "%s\n", hazard->fix);
}

void threads_print_findings(struct cp_sink *out, const struct clrpeek_threads *threads)
{
    for (size_t i = 0; i < threads->deadlock_count; i++)
        print_deadlock(out, "Deadlock", threads->deadlocks[i]);
    for (size_t i = 0; i < threads->possible_deadlock_count; i++)
        print_deadlock(out, "Possible deadlock", threads->possible_deadlocks[i]);
    for (size_t i = 0; i < threads->hazard_count; i++)
        print_hazard(out, threads->hazards[i]);
}

void threads_print_pool(struct cp_sink *out, const struct clrpeek_threads *threads)
{
    if (!threads->pool)
        return;
    char *words = required(cp_pool_words(threads->pool));
    cp_print(out, "\n");
    print_styled(out, STYLE_HEADING, "Thread pool: ");
    cp_print(out, "%s.\n", words);
    free(words);
}

/* What keeps the owner is the cause, and its own row may be far below, or merged with others. */
static void print_owner(struct cp_sink *out, const struct clrpeek_wait *wait, const char *indent)
{
    const struct clrpeek_activity *owner = wait && wait->owner_count ? wait->owners[0] : NULL;
    if (!owner || !owner->frame || (owner->flags & IN_CYCLE))
        return;
    cp_print(out, "%sthread %d is %s ", indent, owner->thread->tid, cp_state_words(owner));
    print_place(out, owner, "");
}

static void print_row(struct cp_sink *out, const struct clrpeek_activity_group *row)
{
    const struct clrpeek_activity *first = row->threads[0];
    const char *indent = "             ";
    print_styled(out, first->state == CLRPEEK_THREAD_IDLE ? STYLE_FAINT : STYLE_EMPHASIS, "%-11s",
                 cp_state_name(first));
    if (row->thread_count > 1)
        print_styled(out, STYLE_HEADING, "%zu threads: ", row->thread_count);
    bool has_one_object = true;
    for (size_t i = 0; i < row->thread_count; i++) {
        has_one_object &= !first->wait || row->threads[i]->wait->object == first->wait->object;
        if (i >= LISTED_THREADS)
            continue;
        cp_print(out, "%s", i ? ", " : "");
        print_identity(out, row->threads[i], row->thread_count > 1 ? STYLE_PLAIN : STYLE_HEADING);
    }
    if (row->thread_count > LISTED_THREADS)
        cp_print(out, " and %zu more", row->thread_count - LISTED_THREADS);
    if (first->flags & CLRPEEK_ACTIVITY_BEHIND_DEADLOCK)
        print_styled(out, STYLE_ALERT, "  [behind a deadlock]");
    cp_print(out, "\n");
    if (first->state == CLRPEEK_THREAD_IDLE)
        return;
    if (first->wait) {
        cp_print(out, "%s%s", indent, has_one_object ? "" : "each has its own object; the first ");
        print_wait(out, first->wait);
    } else if (first->call && first->state != CLRPEEK_THREAD_SLEEPING) {
        cp_print(out, "%scalls %s\n", indent, first->call->method);
    }
    print_place(out, first, indent);
    print_owner(out, first->wait, indent);
}

void threads_print_activities(struct cp_sink *out, const struct clrpeek_threads *threads)
{
    if (threads->group_count)
        cp_print(out, "\n");
    for (size_t i = 0; i < threads->group_count; i++)
        print_row(out, threads->groups[i]);
}
