/* Gives the threads' waits to the rule in analysis/wait_graph.h, and records what it finds. The
 * waits for tasks are in the graph already. */
#include "analysis/threads/survey.h"

static void set_end(struct cp_survey *survey, const struct cp_surveyed *thread)
{
    uint32_t flags = thread->wait.flags, index = cp_survey_index_of(survey, thread);
    const char *doubt = NULL;
    if (flags & CLRPEEK_WAIT_WOKEN)
        doubt = "it has been woken, and may leave its wait";
    else if (flags & CLRPEEK_WAIT_CANCELLABLE)
        doubt = "a cancellation token can end its wait";
    else if (thread->awaits_signal)
        doubt = "another handle can end its wait";
    else if (!(flags & CLRPEEK_WAIT_ENDLESS))
        doubt = "whether its wait has a timeout is unknown";
    enum cp_wait_end end = doubt ? CP_WAIT_MAY_END : CP_WAIT_IS_ENDLESS;
    survey->graph.waiters.items[index].end = flags & CLRPEEK_WAIT_TIMED ? CP_WAIT_IS_TIMED : end;
    survey->doubts.items[index] = doubt;
}

static void add_edges(struct cp_survey *survey, uint32_t waiter, const struct clrpeek_wait *wait)
{
    for (size_t i = 0; i < wait->owner_count; i++) {
        /* The activity is the first member. */
        const struct cp_surveyed *owner = (const struct cp_surveyed *)wait->owners[i];
        cp_survey_add_edge(survey, waiter, cp_survey_index_of(survey, owner));
    }
}

static void add_wait(struct cp_survey *survey, const struct cp_surveyed *thread)
{
    const struct clrpeek_wait *wait = &thread->wait;
    uint32_t index = cp_survey_index_of(survey, thread);
    set_end(survey, thread);
    if (wait->kind == CLRPEEK_WAIT_TASK)
        return;
    survey->graph.waiters.items[index].needs_any = wait->flags & CLRPEEK_WAIT_ANY;
    struct cp_surveyed *model = thread->model;
    if (!model) {
        add_edges(survey, index, wait);
        return;
    }
    if (!model->owners_waiter) {
        model->owners_waiter = cp_survey_add_waiter(survey, (struct cp_waiter){0}, NULL);
        add_edges(survey, model->owners_waiter, wait);
    }
    cp_survey_add_edge(survey, index, model->owners_waiter);
}

/* A doubt about a task is put to the thread before it. With none among its members, a cycle is in
 * doubt because of a branch that leads out of it. */
static void note_doubts(struct cp_survey *survey, const uint32_t *members, uint32_t count, int tid)
{
    struct cp_notes *notes = survey->runtime->notes;
    bool has_doubt = false;
    for (uint32_t i = 0; i < count; i++) {
        if (members[i] < survey->count)
            tid = survey->threads[members[i]].sketch.tid;
        if (survey->graph.waiters.items[members[i]].end != CP_WAIT_MAY_END)
            continue;
        cp_note_gap(notes, CP_UNCERTAIN, "thread %d may be deadlocked: %s", tid,
                    survey->doubts.items[members[i]]);
        has_doubt = true;
    }
    if (!has_doubt)
        cp_note_gap(notes, CP_UNCERTAIN,
                    "thread %d may be deadlocked: a wait outside its cycle may end", tid);
}

static void record_cycle(struct cp_survey *survey, const struct cp_wait_cycle *cycle)
{
    bool is_certain = cycle->verdict == CLRPEEK_DEADLOCK_CERTAIN;
    const uint32_t *members = &survey->graph.members.items[cycle->first];
    const struct clrpeek_activity **threads =
        cp_arena_new(survey->runtime->arena, const struct clrpeek_activity *, cycle->count);
    cp_survey_check(survey, threads);
    size_t count = 0;
    for (uint32_t i = 0; threads && i < cycle->count; i++) {
        if (members[i] >= survey->count)
            continue;
        struct clrpeek_activity *activity = &survey->threads[members[i]].activity;
        activity->flags |=
            is_certain ? CLRPEEK_ACTIVITY_DEADLOCKED : CLRPEEK_ACTIVITY_POSSIBLY_DEADLOCKED;
        threads[count++] = activity;
    }
    if (!count) {
        cp_note_gap(survey->runtime->notes, CP_UNCERTAIN,
                    "a thread waits for tasks that await one another; `clrpeek async` shows them");
        return;
    }
    if (!is_certain)
        note_doubts(survey, members, cycle->count, threads[count - 1]->thread->tid);
    struct clrpeek_deadlock deadlock = {threads, count};
    const struct clrpeek_deadlock *kept = cp_survey_copy(survey, &deadlock, sizeof(deadlock));
    cp_deadlocks *list = is_certain ? &survey->deadlocks : &survey->possible_deadlocks;
    cp_survey_check(survey, cp_vector_push(list, kept));
}

/* Looking for a token takes a search of the stack, so these are sought only where they matter. */
static bool find_ways_out(struct cp_survey *survey)
{
    bool has_any = false;
    CP_FOR_EACH(member, &survey->graph.members) {
        if (*member >= survey->count)
            continue;
        struct cp_surveyed *thread = &survey->threads[*member];
        uint32_t found = cp_survey_is_woken(survey, thread) ? CLRPEEK_WAIT_WOKEN : 0;
        if (thread->wait.kind == CLRPEEK_WAIT_TASK && cp_survey_is_cancellable(survey, thread))
            found |= CLRPEEK_WAIT_CANCELLABLE;
        thread->wait.flags |= found;
        set_end(survey, thread);
        has_any |= found != 0;
    }
    return has_any;
}

/* Whether it waits for what is or may be a lock, whose holder is unknown. */
static bool may_hide_cycle(const struct cp_surveyed *thread)
{
    return thread->activity.wait && thread->wait.kind != CLRPEEK_WAIT_TASK &&
           (thread->wait.flags & CLRPEEK_WAIT_OWNER_UNKNOWN) &&
           !(thread->wait.flags & CLRPEEK_WAIT_TIMED);
}

static bool has_several_unknown_locks(const struct cp_survey *survey)
{
    uint64_t first = 0;
    for (size_t i = 0; i < survey->count; i++) {
        const struct cp_surveyed *thread = &survey->threads[i];
        uint64_t lock = may_hide_cycle(thread) ? thread->semaphore ?: thread->wait.object : 0;
        if (first && lock && lock != first)
            return true;
        first = first ?: lock;
    }
    return false;
}

/* A semaphore is as often a signal as a lock. Its waiter can be in a cycle only if it holds
 * something that another thread waits for. For a semaphore with one place, that may be another such
 * one, or the thread's own end. For the rest only a real lock counts. */
static void note_unknown_owners(struct cp_survey *survey)
{
    bool has_several = has_several_unknown_locks(survey);
    for (size_t i = 0; i < survey->count; i++) {
        struct cp_surveyed *thread = &survey->threads[i];
        bool is_in_doubt =
            may_hide_cycle(thread) && (!thread->semaphore || has_several || thread->last_waiter);
        is_in_doubt |= thread->semaphore && thread->holds_wanted_lock &&
                       !(thread->wait.flags & CLRPEEK_WAIT_TIMED);
        if (!is_in_doubt)
            continue;
        thread->wait.flags |= CLRPEEK_WAIT_OWNER_UNKNOWN;
        cp_note_gap(survey->runtime->notes, CP_WAITS_UNKNOWN,
                    "who holds what thread %d waits for is unknown, so it may be deadlocked",
                    thread->sketch.tid);
    }
}

void cp_survey_find_deadlocks(struct cp_survey *survey)
{
    struct cp_wait_graph *graph = &survey->graph;
    for (size_t i = 0; i < survey->count && !survey->is_out_of_memory; i++)
        add_wait(survey, &survey->threads[i]);
    cp_survey_check(survey, !survey->is_out_of_memory && cp_wait_graph_judge(graph));
    if (!survey->is_out_of_memory && find_ways_out(survey))
        cp_survey_check(survey, cp_wait_graph_judge(graph));
    if (survey->is_out_of_memory)
        return;
    CP_FOR_EACH(cycle, &graph->cycles)
        record_cycle(survey, cycle);
    for (size_t i = 0; i < survey->count; i++) {
        if (graph->waiters.items[i].is_behind_deadlock)
            survey->threads[i].activity.flags |= CLRPEEK_ACTIVITY_BEHIND_DEADLOCK;
    }
    note_unknown_owners(survey);
}
