/* The rules for hangs. The analyses of threads and of async methods find the cycles and hazards,
 * since their own commands show them too. These rules turn each into a verdict. */
#include "diagnosis/rules.h"

enum {
    LISTED_FRAMES = 8,
    NAMED_THREADS = 3,
};

/* ---- Cycles ---- */

static struct cp_draft *state_cycle(struct cp_judge *judge, bool is_certain, const char *what)
{
    struct cp_draft *draft =
        cp_verdict(judge, "%s: %s.", is_certain ? "Deadlocked" : "Possibly deadlocked", what);
    draft->verdict.is_hang = is_certain;
    draft->verdict.is_uncertain = !is_certain;
    draft->verdict.advice = is_certain
                                ? "Only a restart ends it. Take the locks in one order everywhere, "
                                  "and do not wait for other code while holding one."
                                : "Run the report again in a while. If the same waits are there, "
                                  "treat them as a deadlock.";
    return draft;
}

/* Such as `2 threads wait for each other, thread 7 in A (A.cs:1) and thread 8 in B (B.cs:2)`. */
static const char *cycle_words(struct cp_judge *judge, const struct clrpeek_deadlock *cycle)
{
    size_t count = cycle->thread_count;
    const char *text = count > 1 ? cp_judge_text(judge, "%zu threads wait for each other", count)
                                 : "a thread waits for itself";
    for (size_t i = 0; i < cp_min(count, NAMED_THREADS); i++)
        text = cp_judge_text(judge, "%s%s%s%s", text, i && i + 1 == count ? " and " : ", ",
                             cp_judge_who(judge, cycle->threads[i]),
                             cp_judge_in(judge, cycle->threads[i]->frame));
    return count > NAMED_THREADS
               ? cp_judge_text(judge, "%s and %zu more", text, count - NAMED_THREADS)
               : text;
}

/* Where more than locks make the cycle, their order is no cure. NULL if it is. */
static const char *cure_for(const struct clrpeek_deadlock *cycle)
{
    const char *cure = NULL;
    for (size_t i = 0; i < cycle->thread_count; i++) {
        uint32_t kind = cycle->threads[i]->wait->kind;
        if (kind == CLRPEEK_WAIT_STATIC_CONSTRUCTOR)
            return "Only a restart ends it. Other threads cannot use a class until its static "
                   "constructor ends, so that must not wait for them.";
        if (kind == CLRPEEK_WAIT_CALLBACK)
            cure = "Only a restart ends it. Disposing a registration waits for its callback, so do "
                   "that outside the lock, or call Unregister.";
    }
    return cure;
}

static void state_threads(struct cp_judge *judge, const struct clrpeek_deadlock *cycle,
                          bool is_certain)
{
    struct cp_draft *draft = state_cycle(judge, is_certain, cycle_words(judge, cycle));
    if (is_certain)
        draft->verdict.advice = cure_for(cycle) ?: draft->verdict.advice;
    for (size_t i = 0; i < cycle->thread_count; i++) {
        const struct clrpeek_activity *activity = cycle->threads[i];
        cp_verdict_detail(judge, draft, "%s waits for %s",
                          cp_judge_words(judge, cp_thread_words(activity->thread)),
                          cp_judge_words(judge, cp_wait_words(activity->wait)));
        cp_verdict_place(judge, draft, "    in", activity->frame);
        cp_verdict_evidence(judge, draft, cp_evidence_of_thread(activity));
        cp_judge_explain(judge, activity);
    }
}

void cp_judge_deadlocks(struct cp_judge *judge)
{
    const struct clrpeek_threads *threads = judge->parts->threads;
    for (size_t i = 0; i < threads->deadlock_count; i++)
        state_threads(judge, threads->deadlocks[i], true);
}

void cp_judge_possible_deadlocks(struct cp_judge *judge)
{
    const struct clrpeek_threads *threads = judge->parts->threads;
    for (size_t i = 0; i < threads->possible_deadlock_count; i++)
        state_threads(judge, threads->possible_deadlocks[i], false);
}

static void state_chains(struct cp_judge *judge, enum clrpeek_deadlock_verdict wanted)
{
    const struct clrpeek_chains *chains = judge->parts->chains;
    for (size_t i = 0; i < chains->chain_count; i++) {
        const struct clrpeek_chain *chain = chains->chains[i];
        if (chain->deadlock != wanted)
            continue;
        const struct clrpeek_frame *frame = cp_telling_frame(chain->frames, chain->frame_count);
        struct cp_draft *draft = state_cycle(
            judge, wanted == CLRPEEK_DEADLOCK_CERTAIN,
            cp_judge_text(judge, "async methods await one another%s", cp_judge_in(judge, frame)));
        for (size_t j = 0; j < cp_min(chain->frame_count, LISTED_FRAMES); j++) {
            if (chain->frames[j]->method)
                cp_verdict_place(judge, draft, "in", chain->frames[j]);
        }
        if (chain->frame_count > LISTED_FRAMES)
            cp_verdict_detail(judge, draft, "and %s more",
                              cp_count_text(chain->frame_count - LISTED_FRAMES).text);
        cp_verdict_evidence(
            judge, draft,
            (struct clrpeek_evidence){.count = chain->count, .chain = chain, .frame = frame});
    }
}

void cp_judge_async_deadlocks(struct cp_judge *judge)
{
    state_chains(judge, CLRPEEK_DEADLOCK_CERTAIN);
}

void cp_judge_possible_async_deadlocks(struct cp_judge *judge)
{
    state_chains(judge, CLRPEEK_DEADLOCK_POSSIBLE);
}

/* ---- Hazards ---- */

static void state_hazard(struct cp_judge *judge, const struct clrpeek_hazard *hazard,
                         const char *label)
{
    struct clrpeek_evidence evidence = {.count = 1};
    struct cp_draft *draft;
    if (hazard->thread) {
        evidence = cp_evidence_of_thread(hazard->thread);
        draft = cp_verdict(judge, "%s%s. %s", label,
                           cp_judge_words(judge, cp_thread_words(evidence.thread)),
                           hazard->description);
        draft->verdict.tid = evidence.thread->tid;
    } else {
        draft = cp_verdict(judge, "%s%s", label, hazard->description);
    }
    draft->verdict.is_hang = hazard->is_hang;
    cp_verdict_place(judge, draft, "in", evidence.frame);
    draft->verdict.advice = hazard->fix;
    cp_judge_explain(judge, hazard->thread);
    evidence.hazard = hazard;
    cp_verdict_evidence(judge, draft, evidence);
}

static void state_hazards(struct cp_judge *judge, bool is_hang, const char *label)
{
    const struct clrpeek_threads *threads = judge->parts->threads;
    for (size_t i = 0; i < threads->hazard_count; i++) {
        const struct clrpeek_hazard *hazard = threads->hazards[i];
        if (hazard->kind != CLRPEEK_HAZARD_STARVATION && (bool)hazard->is_hang == is_hang)
            state_hazard(judge, hazard, label);
    }
}

void cp_judge_hangs(struct cp_judge *judge)
{
    state_hazards(judge, true, "Hung: ");
}

void cp_judge_hazards(struct cp_judge *judge)
{
    state_hazards(judge, false, "At risk: ");
}
