/* Waiting is no fault, but where no rule explains a hang, it is the place to look next. */
#include "base/compare.h"
#include "diagnosis/rules.h"

enum {
    LISTED_OWNERS = 4
};

/* The framework's own threads, and a Main that waits for the end, are no news. */
static bool is_held_up(const struct clrpeek_activity *activity)
{
    return activity->wait && activity->wait->object &&
           (activity->state == CLRPEEK_THREAD_BLOCKED ||
            (activity->frame && activity->frame->origin == CLRPEEK_ORIGIN_USER));
}

static int compare_by_object(const void *left, const void *right)
{
    const struct clrpeek_activity *const *a = left, *const *b = right;
    return cp_compare_numbers((*a)->wait->object, (*b)->wait->object);
}

/* One of the most threads that wait for one object. A lock counts from one, the rest from two. */
static const struct clrpeek_activity *find_longest_queue(struct cp_judge *judge, size_t *length)
{
    const struct clrpeek_threads *threads = judge->parts->threads;
    CP_VECTOR(const struct clrpeek_activity *) sorted = {0};
    for (size_t i = 0; i < threads->thread_count; i++) {
        if (is_held_up(threads->threads[i]))
            judge->failed |= !cp_vector_push(&sorted, threads->threads[i]);
    }
    cp_vector_sort(&sorted, compare_by_object);

    const struct clrpeek_activity *best = NULL;
    *length = 0;
    for (size_t i = 0, run = 0; i < sorted.count; i++) {
        bool continues = i && compare_by_object(&sorted.items[i - 1], &sorted.items[i]) == 0;
        run = continues ? run + 1 : 1;
        if (run > *length && (run > 1 || sorted.items[i]->state == CLRPEEK_THREAD_BLOCKED)) {
            *length = run;
            best = sorted.items[i];
        }
    }
    cp_vector_deinit(&sorted);
    return best;
}

static void add_lead(struct cp_judge *judge, struct cp_draft *draft,
                     struct clrpeek_evidence evidence, uint64_t count)
{
    evidence.role = CLRPEEK_EVIDENCE_LEAD;
    evidence.count = count;
    cp_verdict_place(judge, draft, "    in", evidence.frame);
    cp_verdict_evidence(judge, draft, evidence);
}

static void point_to_longest_queue(struct cp_judge *judge, struct cp_draft *draft)
{
    size_t length;
    const struct clrpeek_activity *each = find_longest_queue(judge, &length);
    /* A thread of a cycle has a verdict of its own. */
    if (!each || (each->flags & CLRPEEK_ACTIVITY_POSSIBLY_DEADLOCKED))
        return;
    cp_verdict_detail(judge, draft, "If it seems stuck: %s thread%s for %s",
                      cp_count_text(length).text, length == 1 ? " waits" : "s wait",
                      cp_judge_words(judge, cp_wait_words(each->wait)));
    add_lead(judge, draft, cp_evidence_of_thread(each), length);
    for (size_t i = 0; i < LISTED_OWNERS && each->wait && each->wait->owner_count; i++) {
        each = each->wait->owners[0];
        const char *who = cp_judge_words(judge, cp_thread_words(each->thread));
        if (each->wait)
            cp_verdict_detail(judge, draft, "  %s waits for %s", who,
                              cp_judge_words(judge, cp_wait_words(each->wait)));
        else
            cp_verdict_detail(judge, draft, "  %s is %s", who, cp_state_words(each));
        add_lead(judge, draft, cp_evidence_of_thread(each), 1);
    }
}

static void point_to_commonest_await(struct cp_judge *judge, struct cp_draft *draft)
{
    const struct clrpeek_chains *chains = judge->parts->chains;
    for (size_t i = 0; i < chains->chain_count; i++) {
        const struct clrpeek_chain *chain = chains->chains[i];
        const struct clrpeek_frame *frame = cp_telling_frame(chain->frames, chain->frame_count);
        if (chain->count < 2 || chain->deadlock || !frame || frame->origin != CLRPEEK_ORIGIN_USER)
            continue;
        cp_verdict_detail(judge, draft, "If it seems stuck: %s async chains wait for %s",
                          cp_count_text(chain->count).text,
                          cp_judge_words(judge, cp_awaited_words(chain)));
        add_lead(judge, draft, (struct clrpeek_evidence){.chain = chain, .frame = frame},
                 chain->count);
        return;
    }
}

/* Another tool's core has no ages, and so no rule can call its requests old. */
static void point_to_requests(struct cp_judge *judge, struct cp_draft *draft)
{
    const struct clrpeek_requests *requests = judge->parts->requests;
    for (size_t i = 0, listed = 0; i < requests->stall_count && listed < LISTED_OWNERS; i++) {
        const struct clrpeek_stall *stall = requests->stalls[i];
        if (!stall->request || stall->request->has_age)
            continue;
        listed++;
        cp_verdict_detail(judge, draft, "If it seems stuck: %s, of unknown age, wait%s for %s",
                          cp_judge_callers(judge, stall), stall->count == 1 ? "s" : "",
                          stall->blocker->words);
        add_lead(judge, draft, (struct clrpeek_evidence){.stall = stall, .frame = stall->frame},
                 stall->count);
    }
}

/* A program may well idle at a child's output, and one look cannot tell how long a call has waited.
 */
static void point_to_the_outside(struct cp_judge *judge, struct cp_draft *draft)
{
    const struct clrpeek_requests *requests = judge->parts->requests;
    for (size_t i = 0; i < requests->stall_count; i++) {
        const struct clrpeek_stall *stall = requests->stalls[i];
        const struct clrpeek_descriptor *descriptor = stall->blocker->descriptor;
        if (stall->request || !((descriptor && descriptor->peer_pid) ||
                                (!cp_was_watched(judge) && cp_expects_an_end(stall->blocker))))
            continue;
        cp_verdict_detail(judge, draft, "If it seems stuck: %s wait%s for %s",
                          cp_judge_callers(judge, stall), stall->count == 1 ? "s" : "",
                          stall->blocker->words);
        add_lead(judge, draft, (struct clrpeek_evidence){.stall = stall, .frame = stall->frame},
                 stall->count);
        return;
    }
}

void cp_verdict_add_leads(struct cp_judge *judge, struct cp_draft *draft)
{
    if (judge->parts->requests)
        point_to_requests(judge, draft);
    if (judge->parts->threads)
        point_to_longest_queue(judge, draft);
    if (judge->parts->chains)
        point_to_commonest_await(judge, draft);
    if (judge->parts->requests)
        point_to_the_outside(judge, draft);
}
