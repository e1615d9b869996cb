/* The rule for a process that is busy collecting garbage. It needs no part of the heap, which such
 * a process may leave no time to read. A job may collect its young objects as much as it likes
 * while it gets on, but a server's requests wait through each pause. */
#include "diagnosis/rules.h"

enum {
    FULL_A_SECOND = 2,
    COLLECTIONS_MIN = 3,
    NOTEWORTHY_PERCENT = 10,
    HARMFUL_PERCENT = 35,
    /* From here the rule for the limit names the cause. */
    NEAR_HEAP_LIMIT_PERCENT = 75,
    PLACES_MAX = 3,
};

static bool is_at_work(const struct cp_judge *judge, const struct clrpeek_activity *thread)
{
    const struct clrpeek_trend *trend = cp_trend_of(judge, thread);
    return cp_is_users_frame(thread->frame) && !cp_thread_is_explained(judge, thread) &&
           (thread->state == CLRPEEK_THREAD_RUNNING || thread->state == CLRPEEK_THREAD_SUSPENDED ||
            (trend && trend->is_busy));
}

struct place {
    const struct clrpeek_activity *thread;
    uint64_t count;
};

/* The lines of the user's at which the most threads were at work, the commonest first. */
static size_t find_places(const struct cp_judge *judge, struct place places[PLACES_MAX])
{
    enum {
        TRACKED_MAX = 64
    };
    const struct clrpeek_threads *threads = judge->parts->threads;
    struct place all[TRACKED_MAX];
    size_t count = 0;
    for (size_t i = 0; threads && i < threads->thread_count; i++) {
        const struct clrpeek_activity *thread = threads->threads[i];
        if (!is_at_work(judge, thread))
            continue;
        size_t at = 0;
        while (at < count && cp_frames_compare(all[at].thread->frame, thread->frame) != 0)
            at++;
        if (at == TRACKED_MAX)
            continue;
        struct place place = at < count ? all[at] : (struct place){thread, 0};
        count += at == count;
        for (place.count++; at && all[at - 1].count < place.count; at--)
            all[at] = all[at - 1];
        all[at] = place;
    }
    count = cp_min(count, PLACES_MAX);
    for (size_t i = 0; i < count; i++)
        places[i] = all[i];
    return count;
}

static const char *collecting_words(struct cp_judge *judge, const struct place *busiest)
{
    const struct clrpeek_collecting *collecting = judge->parts->collecting;
    uint64_t rate = collecting->allocated_bytes_per_second;
    const char *allocating =
        rate ? cp_judge_text(judge, ", as it allocates %s a second", cp_size_text(rate).text) : "";
    const char *where = busiest ? cp_judge_text(judge, "; %s %s at work%s",
                                                cp_judge_count(judge, busiest->count, "thread"),
                                                busiest->count == 1 ? "was" : "were",
                                                cp_judge_in(judge, busiest->thread->frame))
                                : "";
    return cp_judge_text(judge, "%s in %s, %s of them full%s%s",
                         cp_judge_count(judge, collecting->count, "collection"),
                         cp_duration_text(judge->parts->watched_ms).text,
                         cp_count_text(collecting->full_count).text, allocating, where);
}

static bool is_near_limit(const struct clrpeek_report *parts)
{
    return parts->vitals && parts->retained &&
           cp_percent(parts->retained->live_bytes, parts->vitals->heap_limit) >=
               NEAR_HEAP_LIMIT_PERCENT;
}

static bool has_full(const struct cp_judge *judge, uint64_t least, uint64_t a_second)
{
    uint64_t count = judge->parts->collecting->full_count;
    return count >= least && count * 1000 >= a_second * judge->parts->watched_ms;
}

/* A pause lasts until every thread has had a CPU to stop on, and the collector one to work on. So
 * on a crowded machine even a few young collections take much of the time. */
static bool has_long_pauses_of_its_own(const struct cp_judge *judge)
{
    uint64_t percent = judge->parts->collecting->paused_percent;
    return percent >= HARMFUL_PERCENT && judge->facts->queued_percent <= percent - HARMFUL_PERCENT;
}

static struct cp_draft *draft_verdict(struct cp_judge *judge, bool is_finding, const char *words)
{
    uint32_t percent = judge->parts->collecting->paused_percent;
    const char *lead = is_finding ? "It is busy collecting garbage" : "It collects garbage often";
    const char *text = percent >= NOTEWORTHY_PERCENT
                           ? cp_judge_text(judge, "%u%% of the time goes to collections", percent)
                           : lead;
    return is_finding ? cp_verdict(judge, "%s: %s.", text, words)
                      : cp_verdict_note(judge, "%s: %s.", text, words);
}

void cp_judge_collector(struct cp_judge *judge)
{
    const struct clrpeek_collecting *collecting = judge->parts->collecting;
    /* A few may come together by chance, but are worth a longer watch. */
    uint64_t least = judge->facts->is_watch_over ? COLLECTIONS_MIN : 1;
    if (!collecting || collecting->count < least)
        return;
    bool are_many_full = has_full(judge, least, FULL_A_SECOND);
    bool is_noteworthy = collecting->paused_percent >= NOTEWORTHY_PERCENT;
    if (!are_many_full && !is_noteworthy)
        return;
    bool has_costly_full = are_many_full || (is_noteworthy && has_full(judge, least, 1));
    bool is_harmful = cp_is_server(judge)
                          ? has_costly_full || has_long_pauses_of_its_own(judge)
                          : are_many_full && collecting->paused_percent >= HARMFUL_PERCENT;
    /* One second says little of a server's share, which comes in bursts. */
    bool is_judged = (is_harmful || cp_is_server(judge)) && !is_near_limit(judge->parts) &&
                     cp_watch_is_over(judge);
    bool is_finding = is_harmful && is_judged;
    if (collecting->count < COLLECTIONS_MIN)
        return;

    struct place places[PLACES_MAX];
    size_t count = find_places(judge, places);
    const char *words = collecting_words(judge, count ? places : NULL);
    struct cp_draft *draft = draft_verdict(judge, is_finding, words);
    draft->verdict.advice =
        has_costly_full
            ? "Full collections this frequent come of large objects, such as long strings "
              "and arrays that are made again and again, or of calls to GC.Collect. Reuse "
              "buffers, and use a StringBuilder. `clrpeek top` shows where the time goes."
            : "Allocate less, or keep fewer of the new objects. `clrpeek top` shows where "
              "the time goes.";
    for (size_t i = 0; i < count; i++) {
        cp_verdict_detail(judge, draft, "%s, such as %s, probably allocate%s",
                          cp_judge_count(judge, places[i].count, "thread"),
                          cp_judge_who(judge, places[i].thread), places[i].count == 1 ? "s" : "");
        cp_verdict_place(judge, draft, "    in", places[i].thread->frame);
        struct clrpeek_evidence evidence = cp_evidence_of_thread(places[i].thread);
        evidence.count = places[i].count;
        cp_verdict_evidence(judge, draft, evidence);
    }
    const struct clrpeek_threads *threads = judge->parts->threads;
    for (size_t i = 0; is_finding && threads && i < threads->thread_count; i++)
        cp_judge_explain(judge,
                         is_at_work(judge, threads->threads[i]) ? threads->threads[i] : NULL);
}
