/* The rules for too many descriptors and too many threads. */
#include <string.h>

#include "diagnosis/rules.h"

enum {
    NEAR_LIMIT_PERCENT = 80,
    MANY_HANDLES = 50,
    MANY_HALF_CLOSED = 200,
    MANY_HTTP_HANDLERS = 100,
    MANY_THREADS = 500,
};

static bool is_near(uint64_t count, uint64_t limit)
{
    return limit && cp_percent(count, limit) >= NEAR_LIMIT_PERCENT;
}

/* ---- Descriptors ---- */

static const struct clrpeek_tally *commonest_handle(const struct cp_judge *judge)
{
    const struct clrpeek_tallies *open =
        judge->parts->vitals ? judge->parts->vitals->open_handles : NULL;
    return open && open->tally_count && open->tallies[0]->count >= MANY_HANDLES ? open->tallies[0]
                                                                                : NULL;
}

const char *cp_judge_open_handles(struct cp_judge *judge)
{
    const struct clrpeek_tally *tally = commonest_handle(judge);
    if (!tally)
        return NULL;
    const char *dot = tally->name ? strrchr(tally->name, '.') : NULL;
    return cp_judge_text(judge, "%s open %s objects%s%s", cp_count_text(tally->count).text,
                         dot ? dot + 1 : "handle", tally->holder ? ", kept by " : "",
                         tally->holder ?: "");
}

bool cp_is_server(const struct cp_judge *judge)
{
    const struct clrpeek_system *system = judge->parts->system;
    for (size_t i = 0; system && i < system->descriptor_count; i++) {
        const char *state = system->descriptors[i]->state;
        if (state && strcmp(state, "listening") == 0)
            return true;
    }
    return judge->parts->requests && judge->parts->requests->has_server;
}

/* Files are alike by their folder, and sockets by the end that does not change. */
static const char *sort_of(struct cp_judge *judge, const struct clrpeek_descriptor *descriptor)
{
    const char *slash = descriptor->name ? strrchr(descriptor->name, '/') : NULL;
    if (descriptor->kind == CLRPEEK_DESCRIPTOR_FILE && slash)
        return cp_judge_text(judge, "files in %.*s/", (int)(slash - descriptor->name),
                             descriptor->name);
    if (descriptor->kind == CLRPEEK_DESCRIPTOR_TCP &&
        (descriptor->flags & CLRPEEK_DESCRIPTOR_ACCEPTED) && descriptor->local)
        return cp_judge_text(judge, "sockets accepted at %s", descriptor->local);
    if (descriptor->kind == CLRPEEK_DESCRIPTOR_TCP && descriptor->peer)
        return cp_judge_text(judge, "sockets to %s", descriptor->peer);
    return descriptor->kind == CLRPEEK_DESCRIPTOR_PIPE   ? "pipes"
           : descriptor->kind >= CLRPEEK_DESCRIPTOR_TCP ? "sockets"
                                                        : descriptor->name ?: "others";
}

struct sort {
    const char *words;
    const struct clrpeek_descriptor *sample;
    uint64_t count;
};

/* A connection that this process made comes before one that it accepted, as it is likelier the
 * cause. */
static struct sort find_commonest_sort(struct cp_judge *judge, uint32_t flags)
{
    const struct clrpeek_system *system = judge->parts->system;
    CP_CLEANUP(cp_map_deinit) struct cp_map sorts = {0};
    struct sort best = {"unknown", NULL, 0};
    uint64_t best_weight = 0;
    for (size_t i = 0; i < system->descriptor_count && !judge->failed; i++) {
        const struct clrpeek_descriptor *descriptor = system->descriptors[i];
        if ((descriptor->flags & flags) != flags)
            continue;
        const char *words = sort_of(judge, descriptor);
        uint64_t key = cp_hash_bytes(words, strlen(words));
        uintptr_t count = (uintptr_t)cp_map_get(&sorts, key) + 1;
        uint64_t weight = descriptor->flags & CLRPEEK_DESCRIPTOR_ACCEPTED ? count : 2 * count;
        judge->failed |= !cp_map_put(&sorts, key, (void *)count);
        if (weight > best_weight) {
            best_weight = weight;
            best = (struct sort){words, descriptor, count};
        }
    }
    return best;
}

static void add_holders(struct cp_judge *judge, struct cp_draft *draft, struct sort sort)
{
    const struct clrpeek_tally *tally = commonest_handle(judge);
    if (sort.sample)
        cp_verdict_evidence(
            judge, draft,
            (struct clrpeek_evidence){.count = sort.count, .descriptor = sort.sample});
    if (!tally)
        return;
    cp_verdict_detail(judge, draft, "The heap has %s.", cp_judge_open_handles(judge));
    cp_verdict_evidence(judge, draft,
                        (struct clrpeek_evidence){.count = tally->count, .tally = tally});
}

/* Each handler has its own connections, which stay open until it is disposed. */
static uint64_t leaked_http_handlers(const struct cp_judge *judge)
{
    const struct clrpeek_tally *tally = commonest_handle(judge);
    uint64_t count = tally ? judge->parts->vitals->http_handler_count : 0;
    return count >= MANY_HTTP_HANDLERS && tally->count >= MANY_HTTP_HANDLERS ? count : 0;
}

static const char SHARE_CLIENTS[] =
    "Share one HttpClient, or use IHttpClientFactory, in place of making one for each call.";
static const char DISPOSE_THEM[] =
    "Dispose each stream and socket when it has been used. A higher limit only puts this off.";

static void state_near_limit(struct cp_judge *judge)
{
    const struct clrpeek_system *system = judge->parts->system;
    const struct clrpeek_tally *tally = commonest_handle(judge);
    struct sort sort = find_commonest_sort(judge, 0);
    uint64_t handlers = leaked_http_handlers(judge);
    const char *whose = handlers ? cp_judge_text(judge, ", and there are %s HttpClient handlers",
                                                 cp_count_text(handlers).text)
                        : tally && tally->holder
                            ? cp_judge_text(judge, ", kept by %s", tally->holder)
                            : "";
    struct cp_draft *draft = cp_verdict(
        judge, "Descriptors are running out: %s of %s are open; %s are %s%s.",
        cp_count_text(system->descriptor_total).text, cp_count_text(system->descriptor_limit).text,
        cp_count_text(sort.count).text, sort.words, whose);
    draft->verdict.advice = handlers ? SHARE_CLIENTS : DISPOSE_THEM;
    add_holders(judge, draft, sort);
}

void cp_judge_descriptors(struct cp_judge *judge)
{
    const struct clrpeek_system *system = judge->parts->system;
    if (system && is_near(system->descriptor_total, system->descriptor_limit)) {
        state_near_limit(judge);
        return;
    }
    struct sort closed =
        system ? find_commonest_sort(judge, CLRPEEK_DESCRIPTOR_HALF_CLOSED) : (struct sort){0};
    uint64_t handlers = leaked_http_handlers(judge);
    struct cp_draft *draft = NULL;
    if (handlers)
        draft = cp_verdict(
            judge,
            "Sockets leak: there are %s HttpClient handlers, each with connections of its own.",
            cp_count_text(handlers).text);
    else if (closed.count >= MANY_HALF_CLOSED)
        draft = cp_verdict(
            judge, "Sockets leak: %s %s were closed by their peers, and never by this process.",
            cp_count_text(closed.count).text, closed.words);
    if (!draft)
        return;
    draft->verdict.advice = handlers ? SHARE_CLIENTS : DISPOSE_THEM;
    add_holders(judge, draft, handlers ? (struct sort){0} : closed);
}

/* ---- Threads ---- */

const struct clrpeek_activity_group *cp_largest_crowd(const struct clrpeek_threads *threads)
{
    const struct clrpeek_activity_group *largest = NULL;
    for (size_t i = 0; threads && i < threads->group_count; i++) {
        if (!largest || threads->groups[i]->thread_count > largest->thread_count)
            largest = threads->groups[i];
    }
    return largest;
}

uint64_t cp_count_at_endpoint(const struct cp_judge *judge, const struct clrpeek_stall *stall)
{
    const struct clrpeek_requests *calls = judge->parts->requests;
    const char *endpoint = stall->request ? stall->request->endpoint : NULL;
    uint64_t count = 0;
    for (size_t i = 0; endpoint && i < calls->request_count; i++) {
        const struct clrpeek_request *each = calls->requests[i];
        count += each->blocker->thread && each->blocker->kind != CLRPEEK_BLOCKER_CPU &&
                 each->endpoint && strcmp(each->endpoint, endpoint) == 0;
    }
    return cp_max(count, stall->count);
}

/* A server may well give each connection a thread. */
void cp_judge_thread_count(struct cp_judge *judge)
{
    const struct clrpeek_threads *threads = judge->parts->threads;
    const struct clrpeek_activity_group *crowd = cp_largest_crowd(threads);
    uint64_t limit = judge->parts->system ? judge->parts->system->thread_limit : 0;
    if (!crowd)
        return;
    const struct clrpeek_activity *one = crowd->threads[0];
    bool is_at_limit = is_near(threads->thread_count, limit);
    if (!is_at_limit && (crowd->thread_count < MANY_THREADS || one->io ||
                         !cp_is_users_frame(one->frame) || cp_thread_is_explained(judge, one)))
        return;
    struct cp_draft *draft = cp_verdict(
        judge, "Threads pile up: there are %s%s%s, and %s of them are %s%s.",
        cp_count_text(threads->thread_count).text, is_at_limit ? " against a limit of " : "",
        is_at_limit ? cp_count_text(limit).text : "", cp_count_text(crowd->thread_count).text,
        cp_state_words(one), cp_judge_in(judge, one->frame));
    draft->verdict.advice = "Find what starts these threads and never ends them. Use the thread "
                            "pool, or a fixed number of them.";
    cp_verdict_detail(judge, draft, "%s %s", cp_judge_who(judge, one), cp_judge_doing(judge, one));
    cp_verdict_place(judge, draft, "    in", one->frame);
    struct clrpeek_evidence evidence = cp_evidence_of_thread(one);
    evidence.count = crowd->thread_count;
    cp_verdict_evidence(judge, draft, evidence);
}
