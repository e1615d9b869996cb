/* The rule for collections that only grow. A few seconds cannot tell a leak from a cache that is
 * still filling or a job that gathers its results, so whatever hints at those makes it a note. */
#include "diagnosis/rules.h"

enum {
    ITEMS_MIN = 1000,
    FEW_ITEMS_BYTES_MIN = 16 << 20,
    BYTES_A_MINUTE_MIN = 1 << 20,
    VERDICTS_MAX = 3,
};

static uint64_t bytes_of(const struct clrpeek_growth *growth, double count)
{
    const double most = (double)(UINT64_C(1) << 62);
    return (uint64_t)cp_min(count * (double)growth->item_bytes, most);
}

static double items_a_minute(const struct clrpeek_growth *growth)
{
    return (double)(growth->last_count - growth->first_count) * 60e3 /
           (double)cp_max(growth->span_ms, 1);
}

static bool is_candidate(const struct clrpeek_growth *growth)
{
    return (growth->course == CLRPEEK_COURSE_ROSE || growth->course == CLRPEEK_COURSE_GROWS) &&
           growth->is_users &&
           (growth->last_count >= ITEMS_MIN ||
            bytes_of(growth, (double)growth->last_count) >= FEW_ITEMS_BYTES_MIN);
}

/* A program that is no server, and computes. */
static bool is_job(const struct cp_judge *judge)
{
    const struct clrpeek_report *parts = judge->parts;
    if (!parts->trends || cp_is_server(judge))
        return false;
    for (size_t i = 0; i < parts->threads->thread_count; i++) {
        const struct clrpeek_activity *thread = parts->trends[i]->thread;
        if ((parts->trends[i]->is_busy && cp_is_users_frame(thread->frame)) ||
            (thread->flags & CLRPEEK_ACTIVITY_IN_PARALLEL_LOOP))
            return true;
    }
    return false;
}

/* Why it may well stop growing, or NULL. */
static const char *excuse_for(const struct cp_judge *judge, const struct clrpeek_growth *growth)
{
    static const char *const bounds[] = {
        [CLRPEEK_BOUND_LIMIT] = "it has a limit",
        [CLRPEEK_BOUND_EXPIRY] = "its new entries expire",
        [CLRPEEK_BOUND_ROOM] = "it has been larger before, or was made for more",
    };
    if (growth->bound)
        return bounds[growth->bound];
    if (!growth->is_lasting)
        return "only a call in progress holds it";
    return is_job(judge) ? "the program is busy computing, and these may be its results" : NULL;
}

static const char *growth_words(struct cp_judge *judge, const struct clrpeek_growth *growth)
{
    double rate = items_a_minute(growth);
    return cp_judge_text(judge, "%s only grows, by %s %s%sitems (about %s) a minute, and has %s",
                         growth->holder ?: growth->type, cp_count_text((uint64_t)rate).text,
                         growth->item_type ?: "", growth->item_type ? " " : "",
                         cp_size_text(bytes_of(growth, rate)).text,
                         cp_count_text(growth->last_count).text);
}

static void add_evidence(struct cp_judge *judge, struct cp_draft *draft,
                         const struct clrpeek_growth *growth)
{
    cp_verdict_detail(judge, draft, "It went from %s to %s items in %s, and never fell.",
                      cp_count_text(growth->first_count).text,
                      cp_count_text(growth->last_count).text,
                      cp_duration_text(growth->span_ms).text);
    cp_verdict_detail(judge, draft, "It is a %s, and holds about %s.", growth->type,
                      cp_size_text(bytes_of(growth, (double)growth->last_count)).text);
    cp_verdict_evidence(judge, draft,
                        (struct clrpeek_evidence){.count = growth->last_count, .growth = growth});
}

static void state_leak(struct cp_judge *judge, const struct clrpeek_growth *growth)
{
    struct cp_draft *draft = cp_verdict(judge, "A leak: %s.", growth_words(judge, growth));
    draft->verdict.advice =
        "Remove each item when it is done with, or give them a limit or an expiry. If it may be a "
        "cache that is still filling, look again later, with a longer --wait.";
    add_evidence(judge, draft, growth);
}

void cp_judge_growth(struct cp_judge *judge)
{
    const struct clrpeek_vitals *vitals = judge->parts->vitals;
    size_t findings = 0, notes = 0;
    for (size_t i = 0; i < vitals->growth_count; i++) {
        const struct clrpeek_growth *growth = vitals->growths[i];
        if (!is_candidate(growth) ||
            (growth->hoard && cp_map_get(&judge->explained, (uintptr_t)growth->hoard)))
            continue;
        const char *excuse = excuse_for(judge, growth);
        if ((!excuse && !cp_watch_is_over(judge)) || growth->course != CLRPEEK_COURSE_GROWS ||
            bytes_of(growth, items_a_minute(growth)) < BYTES_A_MINUTE_MIN)
            continue;
        if (!excuse && findings++ < VERDICTS_MAX)
            state_leak(judge, growth);
        else if (excuse && notes++ < VERDICTS_MAX)
            add_evidence(judge,
                         cp_verdict_note(judge, "Not shown to be a leak: %s, but %s.",
                                         growth_words(judge, growth), excuse),
                         growth);
    }
}
