#include <stdlib.h>

#include "common/support.h"
#include "common/terminal.h"
#include "stacks/stack_text.h"
#include "stacks/threads_output.h"

enum {
    LISTED_THREADS = 8
};

static void print_identity(const struct clrpeek_activity *activity, enum style style)
{
    print_thread_identity(activity->thread, style);
}

static void print_place(const struct clrpeek_activity *activity, const char *indent)
{
    if (!activity->frame)
        return;
    printf("%sin ", indent);
    print_frame_line(activity->frame, false);
}

static void print_wait(const struct clrpeek_wait *wait)
{
    char *words = wait_words(wait);
    print_styled(STYLE_PLAIN, "waits for %s", words);
    putchar('\n');
    free(words);
}

static void print_deadlock(const struct clrpeek_deadlock *deadlock)
{
    putchar('\n');
    if (deadlock->thread_count == 1)
        print_styled(STYLE_ALERT, "Deadlock: a thread waits for itself.");
    else
        print_styled(STYLE_ALERT, "Deadlock: %zu threads wait for each other.",
                     deadlock->thread_count);
    putchar('\n');
    for (size_t i = 0; i < deadlock->thread_count; i++) {
        print_styled(STYLE_HEADING, "  Thread ");
        print_identity(deadlock->threads[i], STYLE_HEADING);
        putchar(' ');
        print_wait(deadlock->threads[i]->wait);
        print_place(deadlock->threads[i], "      ");
    }
}

static void print_hazard(const struct clrpeek_hazard *hazard)
{
    putchar('\n');
    print_styled(STYLE_ALERT, "%s: ", hazard->is_hang ? "Hang" : "Problem");
    if (hazard->thread) {
        print_styled(STYLE_HEADING, "thread ");
        print_identity(hazard->thread, STYLE_HEADING);
        fputs(". ", stdout);
    }
    print_styled(STYLE_PLAIN, "%s", hazard->description);
    putchar('\n');
    if (hazard->thread)
        print_place(hazard->thread, "      ");
    print_styled(STYLE_EMPHASIS, "  Fix: ");
    print_styled(STYLE_PLAIN, "%s", hazard->fix);
    putchar('\n');
}

void threads_print_findings(const struct clrpeek_threads *threads)
{
    for (size_t i = 0; i < threads->deadlock_count; i++)
        print_deadlock(threads->deadlocks[i]);
    for (size_t i = 0; i < threads->hazard_count; i++)
        print_hazard(threads->hazards[i]);
}

void threads_print_pool(const struct clrpeek_threads *threads)
{
    if (!threads->pool)
        return;
    char *words = pool_words(threads->pool);
    putchar('\n');
    print_styled(STYLE_HEADING, "Thread pool: ");
    printf("%s.\n", words);
    free(words);
}

/* A run of threads that do the same. */
struct row {
    const struct clrpeek_activity **threads;
    size_t count;
};

static unsigned urgency(const struct clrpeek_activity *activity)
{
    static const uint8_t order[] = {
        [CLRPEEK_THREAD_BLOCKED] = 7, [CLRPEEK_THREAD_RUNNING] = 6,   [CLRPEEK_THREAD_WAITING] = 5,
        [CLRPEEK_THREAD_NATIVE] = 4,  [CLRPEEK_THREAD_SUSPENDED] = 3, [CLRPEEK_THREAD_SLEEPING] = 2,
        [CLRPEEK_THREAD_UNKNOWN] = 1,
    };
    return order[activity->state];
}

/* Threads that each wait for a task or event of their own are still doing the same. */
static uint64_t distinct_object(const struct clrpeek_wait *wait)
{
    return wait->owner_count || wait->field ? wait->object : 0;
}

static int compare_waits(const struct clrpeek_wait *a, const struct clrpeek_wait *b)
{
    if (!a || !b)
        return compare_numbers(a != NULL, b != NULL);
    int order = compare_numbers(a->kind, b->kind);
    if (!order)
        order = compare_numbers(a->flags, b->flags);
    if (!order)
        order = compare_numbers(distinct_object(a), distinct_object(b));
    if (!order)
        order = compare_optional(a->type, b->type);
    return order ? order : compare_optional(a->method, b->method);
}

static int compare_doings(const struct clrpeek_activity *a, const struct clrpeek_activity *b)
{
    int order = compare_numbers(urgency(b), urgency(a));
    if (order || a->state == CLRPEEK_THREAD_IDLE)
        return order;
    order = compare_numbers(a->flags, b->flags);
    if (!order)
        order = compare_waits(a->wait, b->wait);
    if (!order && !a->wait)
        order =
            compare_optional(a->call ? a->call->method : NULL, b->call ? b->call->method : NULL);
    if (order || !a->frame || !b->frame)
        return order ? order : compare_numbers(a->frame != NULL, b->frame != NULL);
    return compare_frames(a->frame, b->frame);
}

static int compare_tids(const struct clrpeek_activity *a, const struct clrpeek_activity *b)
{
    return compare_numbers((uint32_t)a->thread->tid, (uint32_t)b->thread->tid);
}

static int compare_activities(const void *left, const void *right)
{
    const struct clrpeek_activity *const *a = left, *const *b = right;
    int order = compare_doings(*a, *b);
    return order ? order : compare_tids(*a, *b);
}

static int compare_rows(const void *left, const void *right)
{
    const struct row *a = left, *b = right;
    int order = compare_numbers(urgency(b->threads[0]), urgency(a->threads[0]));
    if (!order)
        order = compare_numbers(b->count, a->count);
    return order ? order : compare_tids(a->threads[0], b->threads[0]);
}

/* What keeps the owner is the cause, and its own row may be far below, or merged with others. */
static void print_owner(const struct clrpeek_wait *wait, const char *indent)
{
    const struct clrpeek_activity *owner = wait && wait->owner_count ? wait->owners[0] : NULL;
    if (!owner || !owner->frame || (owner->flags & CLRPEEK_ACTIVITY_DEADLOCKED))
        return;
    printf("%sthread %d is %s ", indent, owner->thread->tid, state_words(owner));
    print_place(owner, "");
}

static void print_row(struct row row)
{
    const struct clrpeek_activity *first = row.threads[0];
    const char *indent = "             ";
    print_styled(first->state == CLRPEEK_THREAD_IDLE ? STYLE_FAINT : STYLE_EMPHASIS, "%-11s",
                 state_name(first));
    if (row.count > 1)
        print_styled(STYLE_HEADING, "%zu threads: ", row.count);
    bool has_one_object = true;
    for (size_t i = 0; i < row.count; i++) {
        has_one_object &= !first->wait || row.threads[i]->wait->object == first->wait->object;
        if (i >= LISTED_THREADS)
            continue;
        fputs(i ? ", " : "", stdout);
        print_identity(row.threads[i], row.count > 1 ? STYLE_PLAIN : STYLE_HEADING);
    }
    if (row.count > LISTED_THREADS)
        printf(" and %zu more", row.count - LISTED_THREADS);
    if (first->flags & CLRPEEK_ACTIVITY_BEHIND_DEADLOCK)
        print_styled(STYLE_ALERT, "  [behind a deadlock]");
    putchar('\n');
    if (first->state == CLRPEEK_THREAD_IDLE)
        return;
    if (first->wait) {
        printf("%s%s", indent, has_one_object ? "" : "each has its own object; the first ");
        print_wait(first->wait);
    } else if (first->call && first->state != CLRPEEK_THREAD_SLEEPING) {
        print_styled(STYLE_PLAIN, "%scalls %s", indent, first->call->method);
        putchar('\n');
    }
    print_place(first, indent);
    print_owner(first->wait, indent);
}

void threads_print_activities(const struct clrpeek_threads *threads)
{
    const struct clrpeek_activity **sorted = allocate(threads->thread_count, sizeof(*sorted));
    struct row *rows = allocate(threads->thread_count, sizeof(*rows));
    size_t count = 0, row_count = 0;
    for (size_t i = 0; i < threads->thread_count; i++) {
        const struct clrpeek_activity *each = threads->threads[i];
        if (!(each->flags & CLRPEEK_ACTIVITY_DEADLOCKED))
            sorted[count++] = each;
    }
    qsort(sorted, count, sizeof(*sorted), compare_activities);
    for (size_t i = 0; i < count; i++) {
        if (!i || compare_doings(sorted[i - 1], sorted[i]) != 0)
            rows[row_count++].threads = &sorted[i];
        rows[row_count - 1].count++;
    }
    qsort(rows, row_count, sizeof(*rows), compare_rows);
    if (row_count)
        putchar('\n');
    for (size_t i = 0; i < row_count; i++)
        print_row(rows[i]);
    free(rows);
    free(sorted);
}
