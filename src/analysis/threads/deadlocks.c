/* A wait without a timeout lasts until all of its owners move, so every cycle of such waits is a
 * deadlock. Cycles that share a thread are reported as one: these are the strongly connected
 * components of Tarjan's algorithm, here without recursion. */
#include "analysis/threads/survey.h"

struct node {
    size_t order, lowest; /* from 1, in the order of visits */
    size_t next_owner;
    struct node *parent;
    bool is_open; /* visited, and in no component yet */
};

struct cycle_search {
    struct cp_survey *survey;
    struct node *nodes;
    size_t visits;
    CP_VECTOR(const struct clrpeek_activity *) open;
};

static size_t edge_count(const struct clrpeek_activity *activity)
{
    const struct clrpeek_wait *wait = activity->wait;
    return wait && (wait->flags & CLRPEEK_WAIT_ENDLESS) ? wait->owner_count : 0;
}

static size_t index_of(const struct cycle_search *search, const struct clrpeek_activity *activity)
{
    /* It is the first member. */
    return (size_t)((const struct cp_surveyed *)activity - search->survey->threads);
}

static struct node *visit(struct cycle_search *search, size_t index, struct node *parent)
{
    search->visits++;
    search->nodes[index] = (struct node){search->visits, search->visits, 0, parent, true};
    search->open.items[search->open.count++] = &search->survey->threads[index].activity;
    return &search->nodes[index];
}

/* The components that this one waits for are closed already. */
static void close_component(struct cycle_search *search, const struct clrpeek_activity *first)
{
    struct cp_survey *survey = search->survey;
    size_t start = search->open.count - 1;
    while (search->open.items[start] != first)
        start--;
    size_t count = search->open.count - start;
    uint32_t flag = count > 1 ? CLRPEEK_ACTIVITY_DEADLOCKED : 0;
    for (size_t i = 0; i < edge_count(first) && flag != CLRPEEK_ACTIVITY_DEADLOCKED; i++) {
        const struct clrpeek_activity *owner = first->wait->owners[i];
        if (owner == first)
            flag = CLRPEEK_ACTIVITY_DEADLOCKED;
        else if (owner->flags & (CLRPEEK_ACTIVITY_DEADLOCKED | CLRPEEK_ACTIVITY_BEHIND_DEADLOCK))
            flag = CLRPEEK_ACTIVITY_BEHIND_DEADLOCK;
    }
    for (size_t i = start; i < search->open.count; i++) {
        size_t index = index_of(search, search->open.items[i]);
        search->nodes[index].is_open = false;
        survey->threads[index].activity.flags |= flag;
    }
    search->open.count = start;
    if (flag != CLRPEEK_ACTIVITY_DEADLOCKED)
        return;
    struct clrpeek_deadlock deadlock = {
        cp_survey_copy(survey, &search->open.items[start], count * sizeof(first)), count};
    const struct clrpeek_deadlock *kept = cp_survey_copy(survey, &deadlock, sizeof(deadlock));
    cp_survey_check(survey, cp_vector_push(&survey->deadlocks, kept));
}

static void search_from(struct cycle_search *search, size_t root)
{
    for (struct node *node = visit(search, root, NULL); node;) {
        const struct clrpeek_activity *activity =
            &search->survey->threads[node - search->nodes].activity;
        if (node->next_owner < edge_count(activity)) {
            size_t owner = index_of(search, activity->wait->owners[node->next_owner++]);
            if (!search->nodes[owner].order)
                node = visit(search, owner, node);
            else if (search->nodes[owner].is_open)
                node->lowest = cp_min(node->lowest, search->nodes[owner].order);
            continue;
        }
        if (node->lowest == node->order)
            close_component(search, activity);
        if (node->parent)
            node->parent->lowest = cp_min(node->parent->lowest, node->lowest);
        node = node->parent;
    }
}

void cp_survey_find_deadlocks(struct cp_survey *survey)
{
    CP_AUTO_FREE struct node *nodes = calloc(survey->count + 1, sizeof(*nodes));
    struct cycle_search search = {.survey = survey, .nodes = nodes};
    bool has_room = nodes && cp_vector_reserve(&search.open, survey->count + 1);
    cp_survey_check(survey, has_room);
    for (size_t i = 0; has_room && i < survey->count; i++) {
        if (!nodes[i].order)
            search_from(&search, i);
    }
    cp_vector_deinit(&search.open);
}
