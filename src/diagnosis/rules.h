/* What a rule is given, and how it states a verdict. rules.c has the table of rules. */
#pragma once

#include "base/map.h"
#include "base/vector.h"
#include "diagnosis/diagnosis.h"
#include "print/phrases.h"
#include "print/print.h"

/* A verdict, while its lists still grow. */
struct cp_draft {
    struct clrpeek_verdict verdict;
    CP_VECTOR(const char *) details;
    CP_VECTOR(const struct clrpeek_evidence *) evidence;
};

typedef CP_VECTOR(struct cp_draft *) cp_drafts;

/* A lack of memory latches in `failed`, so rules do not check for it. */
struct cp_judge {
    const struct clrpeek_report *parts;
    struct cp_facts *facts;
    struct cp_arena *arena;

    const char *kind; /* of the rule that is being applied */
    bool has_doubt;   /* that rule sets it if something unknown may hide a finding */

    struct cp_map trends;    /* by activity */
    struct cp_map explained; /* threads and stalls that an earlier verdict accounts for */

    cp_drafts drafts, notes;
    struct cp_draft spare; /* is written to in place of one that could not be allocated */
    bool failed;
};

/* ---- verdicts.c ---- */

/* Begins a finding of the current rule's kind. */
struct cp_draft *cp_verdict(struct cp_judge *judge, const char *format, ...) CP_PRINTF(2, 3);

/* The same for a note, which is no finding. */
struct cp_draft *cp_verdict_note(struct cp_judge *judge, const char *format, ...) CP_PRINTF(2, 3);

void cp_verdict_detail(struct cp_judge *judge, struct cp_draft *draft, const char *format, ...)
    CP_PRINTF(3, 4);

/* A detail such as "in Shop.Cart.Add() at Cart.cs:12", unless `frame` is NULL. */
void cp_verdict_place(struct cp_judge *judge, struct cp_draft *draft, const char *lead,
                      const struct clrpeek_frame *frame);

void cp_verdict_evidence(struct cp_judge *judge, struct cp_draft *draft,
                         struct clrpeek_evidence evidence);

/* Takes over the result of a function of print/phrases.h, and keeps it. Never NULL. */
const char *cp_judge_words(struct cp_judge *judge, char *words);

/* A part of a sentence. Never NULL. */
const char *cp_judge_text(struct cp_judge *judge, const char *format, ...) CP_PRINTF(2, 3);

/* Such as "1 thread" and "1,200 threads". */
const char *cp_judge_count(struct cp_judge *judge, uint64_t count, const char *noun);

/* Such as " in Shop.Cart.Add (Cart.cs:12)", and nothing for NULL. */
const char *cp_judge_in(struct cp_judge *judge, const struct clrpeek_frame *frame);

/* Such as `thread 12 "worker"`. */
const char *cp_judge_who(struct cp_judge *judge, const struct clrpeek_activity *thread);

/* Moves the drafts to the report. */
void cp_verdicts_publish(struct cp_judge *judge, struct clrpeek_report *report);

/* The innermost frame of the user's code, or else the innermost managed one. May be NULL. */
const struct clrpeek_frame *cp_telling_frame(const struct clrpeek_frame *const *frames,
                                             size_t count);

static inline struct clrpeek_evidence cp_evidence_of_thread(const struct clrpeek_activity *activity)
{
    return (struct clrpeek_evidence){
        .count = 1, .thread = activity->thread, .wait = activity->wait, .frame = activity->frame};
}

static inline bool cp_is_users_frame(const struct clrpeek_frame *frame)
{
    return frame && frame->origin == CLRPEEK_ORIGIN_USER && frame->kind != CLRPEEK_FRAME_NATIVE;
}

static inline struct cp_method_code cp_code_of(const struct cp_judge *judge,
                                               const struct clrpeek_frame *frame)
{
    const struct cp_facts *facts = judge->facts;
    return facts->code_of && cp_is_users_frame(frame) && frame->token
               ? facts->code_of(facts->context, frame)
               : (struct cp_method_code){0};
}

/* The thread's innermost frame whose method's name begins with `prefix`, or NULL. */
const struct clrpeek_frame *cp_find_frame(const struct clrpeek_thread *thread, const char *prefix);

/* ---- waiting.c: how long waits last, and what lies behind them ---- */

static inline bool cp_was_watched(const struct cp_judge *judge)
{
    return judge->parts->watched_ms;
}

/* NULL unless the target was watched. */
const struct clrpeek_trend *cp_trend_of(const struct cp_judge *judge,
                                        const struct clrpeek_activity *thread);

/* Whether one of the waits has lasted, and whether all have. Each asks for more time if that could
 * make it so, and accepts NULL. */
bool cp_some_lasted(struct cp_judge *judge, const struct clrpeek_persistence *persistence);
bool cp_all_lasted(struct cp_judge *judge, const struct clrpeek_persistence *persistence);

/* Whether the long watch is over. It asks for one otherwise. */
bool cp_watch_is_over(struct cp_judge *judge);

/* Such as "40 s" or "at least 5 s". */
const char *cp_judge_age(struct cp_judge *judge, uint64_t age_ms);

void cp_judge_explain(struct cp_judge *judge, const void *record);
bool cp_thread_is_explained(const struct cp_judge *judge, const struct clrpeek_activity *thread);
bool cp_stall_is_explained(const struct cp_judge *judge, const struct clrpeek_stall *stall);

/* The thread at the end of the line of owners that `thread` waits behind, which may be itself. */
const struct clrpeek_activity *cp_last_owner(const struct clrpeek_activity *thread);

/* Such as "waits for the lock on Shop.gate" or "is sleeping". */
const char *cp_judge_doing(struct cp_judge *judge, const struct clrpeek_activity *thread);

/* Details and evidence for each thread along that line, but for the first. */
void cp_verdict_owners(struct cp_judge *judge, struct cp_draft *draft,
                       const struct clrpeek_activity *thread);

/* Likewise for a stall, which is then explained. */
void cp_verdict_stall(struct cp_judge *judge, struct cp_draft *draft,
                      const struct clrpeek_stall *stall);

/* As cp_judge_in(), or the endpoint of a request whose action has no frame. */
const char *cp_judge_stall_in(struct cp_judge *judge, const struct clrpeek_stall *stall);

/* Such as "12 requests" or "1 call". */
const char *cp_judge_callers(struct cp_judge *judge, const struct clrpeek_stall *stall);

/* ---- The rules. Each is called only if the parts that its row needs are there. ---- */

typedef void cp_rule(struct cp_judge *judge);

cp_rule cp_judge_crash;
cp_rule cp_judge_deadlocks, cp_judge_possible_deadlocks, cp_judge_async_deadlocks,
    cp_judge_possible_async_deadlocks, cp_judge_hangs, cp_judge_hazards;
cp_rule cp_judge_writes, cp_judge_outside_calls;
cp_rule cp_judge_pools, cp_judge_pools_of_slow_calls, cp_judge_starvation;
cp_rule cp_judge_spins, cp_judge_busy_threads;
cp_rule cp_judge_finalizer, cp_judge_shutdown;
cp_rule cp_judge_requests, cp_judge_crossed_semaphores, cp_judge_locks, cp_judge_spin_locks;
cp_rule cp_judge_crossed_events;
cp_rule cp_judge_descriptors, cp_judge_thread_count;
cp_rule cp_judge_hoards, cp_judge_growth, cp_judge_faults;
cp_rule cp_judge_collector;
cp_rule cp_judge_memory_limit, cp_judge_fragmentation, cp_judge_heap;
cp_rule cp_judge_malloc, cp_judge_assemblies;

/* ---- What one rule says for another ---- */

/* rules_heap.c: such as "Shop.Cache.entries holds 96.0 MB, in 1,000 Shop.Order". NULL if there is
 * no suspect. It adds the evidence. */
const char *cp_verdict_suspect(struct cp_judge *judge, struct cp_draft *draft);

/* rules_limits.c: such as "160 open SafeFileHandle objects, kept by Shop.logs". NULL if they are
 * few.
 */
const char *cp_judge_open_handles(struct cp_judge *judge);

/* rules_limits.c: the most threads that are at one place, or NULL. */
const struct clrpeek_activity_group *cp_largest_crowd(const struct clrpeek_threads *threads);

/* rules_limits.c: the requests to that stall's endpoint that hold threads, whatever each waits for.
 */
uint64_t cp_count_at_endpoint(const struct cp_judge *judge, const struct clrpeek_stall *stall);

/* rules_limits.c: whether the process listens for TCP connections, or is seen to serve requests. */
bool cp_is_server(const struct cp_judge *judge);

/* rules_spins.c: whether what looks like one long call of a library may be many short ones. The
 * trend has a steady frame. */
bool cp_may_be_many_calls(const struct cp_judge *judge, const struct clrpeek_trend *trend);

/* rules_outside.c: false for a server that waits for its clients, or a program for its input. */
bool cp_expects_an_end(const struct clrpeek_blocker *blocker);

/* ---- leads.c ---- */

/* Adds where to look if the target seems stuck. */
void cp_verdict_add_leads(struct cp_judge *judge, struct cp_draft *draft);
