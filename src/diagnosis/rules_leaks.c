/* The rules for leaks of known shapes, and for tasks that have failed unseen. */
#include "diagnosis/rules.h"

enum {
    VERDICTS_MAX = 3
};

static const char *const ADVICE[] = {
    [CLRPEEK_HOARD_HANDLERS] =
        "Unsubscribe each handler when its owner is done, or dispose what the subscription gave.",
    [CLRPEEK_HOARD_TIMERS] = "A timer that is set keeps its callback's target alive. Dispose each "
                             "when its owner is done.",
    [CLRPEEK_HOARD_REGISTRATIONS] = "Dispose each registration and each linked token source; a "
                                    "token that lasts keeps them all.",
    [CLRPEEK_HOARD_SCOPE] = "A container keeps each disposable service until its scope ends. "
                            "Resolve them from a scope of their own, and dispose it.",
    [CLRPEEK_HOARD_BACKLOG] =
        "Nothing takes from it. Find why its consumer has stopped, and give the queue a bound.",
};

static const char *shape_of(struct cp_judge *judge, const struct clrpeek_hoard *hoard)
{
    const char *count = cp_judge_text(judge, "%s", cp_count_text(hoard->count).text);
    const char *holder =
        hoard->holder
            ?: cp_judge_text(judge, "the object %#llx", (unsigned long long)hoard->object);
    const char *type = hoard->item_type ?: "unknown";
    const char *keeps =
        hoard->item_type ? cp_judge_text(judge, ", which keep their %s objects alive", type) : "";
    switch (hoard->kind) {
    case CLRPEEK_HOARD_HANDLERS:
        return cp_judge_text(judge, "the event %s has %s handlers%s", holder, count, keeps);
    case CLRPEEK_HOARD_TIMERS:
        return cp_judge_text(judge, "%s timers are set%s", count, keeps);
    case CLRPEEK_HOARD_REGISTRATIONS:
        return hoard->is_linked
                   ? cp_judge_text(
                         judge,
                         "%s linked token sources were never disposed, and are registered on %s",
                         count, holder)
                   : cp_judge_text(judge, "the token of %s has %s registrations%s", holder, count,
                                   keeps);
    case CLRPEEK_HOARD_SCOPE:
        return cp_judge_text(
            judge,
            "a scope of the service container keeps %s services to dispose when it ends, mostly %s",
            count, type);
    default:
        return cp_judge_text(judge, "the queue %s has a backlog of %s %s items", holder, count,
                             type);
    }
}

static const struct clrpeek_fault *users_fault(const struct clrpeek_vitals *vitals)
{
    for (size_t i = 0; i < vitals->fault_count; i++) {
        if (vitals->faults[i]->frame)
            return vitals->faults[i];
    }
    return NULL;
}

/* A queue that is being emptied is only long. */
static bool is_leak(struct cp_judge *judge, const struct clrpeek_hoard *hoard)
{
    if (hoard->kind != CLRPEEK_HOARD_BACKLOG)
        return true;
    bool is_still = !cp_was_watched(judge) ||
                    (hoard->persistence &&
                     hoard->persistence->steady_count == hoard->persistence->watched_count);
    return (is_still && users_fault(judge->parts->vitals)) ||
           cp_all_lasted(judge, hoard->persistence);
}

static void state_hoard(struct cp_judge *judge, const struct clrpeek_hoard *hoard)
{
    const struct clrpeek_fault *fault =
        hoard->kind == CLRPEEK_HOARD_BACKLOG ? users_fault(judge->parts->vitals) : NULL;
    const char *size =
        hoard->bytes ? cp_judge_text(judge, " (about %s)", cp_size_text(hoard->bytes).text) : "";
    const char *cause =
        fault ? cp_judge_text(judge, ", and a task that may be its consumer has died of %s%s",
                              fault->type, cp_judge_in(judge, fault->frame))
              : "";
    bool is_finding = is_leak(judge, hoard);
    struct cp_draft *draft =
        is_finding
            ? cp_verdict(judge, "A leak: %s%s%s.", shape_of(judge, hoard), size, cause)
            : cp_verdict_note(judge, "Not shown to be stuck: %s%s.", shape_of(judge, hoard), size);
    draft->verdict.advice = is_finding ? ADVICE[hoard->kind] : NULL;
    cp_judge_explain(judge, is_finding ? hoard : NULL);
    if (hoard->callback && !hoard->is_linked)
        cp_verdict_detail(judge, draft, "They call %s", hoard->callback);
    if (hoard->kind == CLRPEEK_HOARD_SCOPE && hoard->holder)
        cp_verdict_detail(judge, draft, "The scope is kept by %s", hoard->holder);
    if (hoard->kind != CLRPEEK_HOARD_TIMERS)
        cp_verdict_detail(judge, draft, "`clrpeek why` on %#llx shows the whole path.",
                          (unsigned long long)hoard->object);
    cp_verdict_evidence(judge, draft,
                        (struct clrpeek_evidence){.count = hoard->count,
                                                  .hoard = hoard,
                                                  .frame = fault ? fault->frame : NULL});
}

/* A graph that lacks some objects may hide a hoard, but one that only changed as it was read cannot
 * hide a thousand. */
void cp_judge_hoards(struct cp_judge *judge)
{
    const struct clrpeek_vitals *vitals = judge->parts->vitals;
    const struct clrpeek_retained *retained = judge->parts->retained;
    judge->has_doubt |=
        (judge->facts->partial & CP_FACT_RETAINED) && !(retained && retained->was_running);
    for (size_t i = 0; i < cp_min(vitals->hoard_count, VERDICTS_MAX); i++)
        state_hoard(judge, vitals->hoards[i]);
}

void cp_judge_faults(struct cp_judge *judge)
{
    const struct clrpeek_fault *fault = users_fault(judge->parts->vitals);
    if (!fault)
        return;
    struct cp_draft *note = cp_verdict_note(
        judge, "%s failed with %s%s, and nothing has looked at the result.",
        cp_judge_count(judge, fault->count, "task"), fault->type, cp_judge_in(judge, fault->frame));
    cp_verdict_evidence(judge, note,
                        (struct clrpeek_evidence){.count = fault->count, .frame = fault->frame});
}
