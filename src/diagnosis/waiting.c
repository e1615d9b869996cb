/* What the rules on waits share: whether a wait has lasted, who is at the end of it, and whether an
 * earlier verdict has already accounted for it. */
#include "diagnosis/rules.h"

enum {
    OWNERS_FOLLOWED = 6
};

/* ---- Time ---- */

const struct clrpeek_trend *cp_trend_of(const struct cp_judge *judge,
                                        const struct clrpeek_activity *thread)
{
    return cp_map_get(&judge->trends, (uintptr_t)thread);
}

bool cp_watch_is_over(struct cp_judge *judge)
{
    judge->facts->wants_time = true;
    return judge->facts->is_watch_over;
}

static bool have_lasted(struct cp_judge *judge, const struct clrpeek_persistence *persistence,
                        uint64_t count)
{
    if (persistence->lasting_count >= count)
        return true;
    judge->facts->wants_time |= persistence->steady_count >= count;
    return false;
}

bool cp_some_lasted(struct cp_judge *judge, const struct clrpeek_persistence *persistence)
{
    return persistence && have_lasted(judge, persistence, 1);
}

bool cp_all_lasted(struct cp_judge *judge, const struct clrpeek_persistence *persistence)
{
    return persistence && have_lasted(judge, persistence, cp_max(persistence->watched_count, 1));
}

const char *cp_judge_age(struct cp_judge *judge, uint64_t age_ms)
{
    uint64_t watched_ms = judge->parts->watched_ms;
    return age_ms > watched_ms
               ? cp_judge_text(judge, "%s", cp_duration_text(age_ms).text)
               : cp_judge_text(judge, "at least %s", cp_duration_text(watched_ms).text);
}

/* ---- Owners ---- */

static const struct clrpeek_activity *owner_for(const struct clrpeek_activity *thread)
{
    return thread && thread->wait && thread->wait->owner_count ? thread->wait->owners[0] : NULL;
}

const struct clrpeek_activity *cp_last_owner(const struct clrpeek_activity *thread)
{
    for (unsigned i = 0; i < OWNERS_FOLLOWED && owner_for(thread); i++)
        thread = owner_for(thread);
    return thread;
}

const char *cp_judge_doing(struct cp_judge *judge, const struct clrpeek_activity *thread)
{
    if (thread->wait)
        return cp_judge_text(judge, "waits for %s",
                             cp_judge_words(judge, cp_wait_words(thread->wait)));
    if (!thread->io || thread->state != CLRPEEK_THREAD_NATIVE)
        return cp_judge_text(judge, "is %s", cp_state_words(thread));
    return cp_judge_text(judge, "waits for %s",
                         cp_judge_words(judge, cp_io_words(thread, judge->parts->system)));
}

void cp_verdict_owners(struct cp_judge *judge, struct cp_draft *draft,
                       const struct clrpeek_activity *thread)
{
    for (unsigned i = 0; i < OWNERS_FOLLOWED && (thread = owner_for(thread)); i++) {
        cp_verdict_detail(judge, draft, "%s %s", cp_judge_who(judge, thread),
                          cp_judge_doing(judge, thread));
        cp_verdict_place(judge, draft, "    in", thread->frame);
        cp_verdict_evidence(judge, draft, cp_evidence_of_thread(thread));
        cp_judge_explain(judge, thread);
    }
}

/* ---- What is accounted for ---- */

void cp_judge_explain(struct cp_judge *judge, const void *record)
{
    judge->failed |= record && !cp_map_put(&judge->explained, (uintptr_t)record, judge);
}

bool cp_thread_is_explained(const struct cp_judge *judge, const struct clrpeek_activity *thread)
{
    for (unsigned i = 0; i <= OWNERS_FOLLOWED && thread; i++, thread = owner_for(thread)) {
        if ((thread->flags & CLRPEEK_ACTIVITY_BEHIND_DEADLOCK) ||
            cp_map_get(&judge->explained, (uintptr_t)thread))
            return true;
    }
    return false;
}

bool cp_stall_is_explained(const struct cp_judge *judge, const struct clrpeek_stall *stall)
{
    return cp_map_get(&judge->explained, (uintptr_t)stall) ||
           cp_thread_is_explained(judge, stall->blocker->thread);
}

/* MVC calls an action from code that it compiles, and the JIT inlines a small one into that. */
const char *cp_judge_stall_in(struct cp_judge *judge, const struct clrpeek_stall *stall)
{
    const struct clrpeek_activity *thread = stall->blocker->thread;
    const char *endpoint = stall->request ? stall->request->endpoint : NULL;
    bool has_frame = stall->frame && (!thread || cp_is_users_frame(thread->frame));
    return endpoint && !has_frame ? cp_judge_text(judge, " in %s", endpoint)
                                  : cp_judge_in(judge, stall->frame);
}

const char *cp_judge_callers(struct cp_judge *judge, const struct clrpeek_stall *stall)
{
    return cp_judge_count(judge, stall->count, cp_stall_noun(stall));
}

void cp_verdict_stall(struct cp_judge *judge, struct cp_draft *draft,
                      const struct clrpeek_stall *stall)
{
    const struct clrpeek_blocker *blocker = stall->blocker;
    const struct clrpeek_request *request = stall->request;
    const char *such = request && request->method && request->path
                           ? cp_judge_text(judge, " (%s%s %s)", stall->count > 1 ? "such as " : "",
                                           request->method, request->path)
                           : "";
    cp_verdict_detail(judge, draft, "%s%s wait%s for %s", cp_judge_callers(judge, stall), such,
                      stall->count == 1 ? "s" : "", blocker->words);
    cp_verdict_place(judge, draft, "    in", stall->frame);
    if (blocker->text && judge->facts->quotes_strings)
        cp_verdict_detail(judge, draft, "    %s", blocker->text);
    struct clrpeek_evidence evidence =
        blocker->thread ? cp_evidence_of_thread(blocker->thread) : (struct clrpeek_evidence){0};
    evidence.count = stall->count;
    evidence.frame = stall->frame;
    evidence.stall = stall;
    evidence.pool = blocker->pool;
    evidence.descriptor = blocker->descriptor;
    cp_verdict_evidence(judge, draft, evidence);
    cp_verdict_owners(judge, draft, blocker->thread);
    cp_judge_explain(judge, stall);
}
