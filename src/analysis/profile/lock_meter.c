/* Waiting time by lock, waiter and holder.
 *
 * A thread that waits for a lock is asleep, and a sleeper can be read without being stopped. So
 * each round finds the threads that have fallen asleep somewhere new, and has the analysis behind
 * `threads` say what they wait for, on a snapshot of just their stacks. The target runs meanwhile,
 * so an answer counts only if the thread slept through the copy and no collection moved the lock.
 * It then holds, at no further cost, until the waiter or the holder runs. */
#include "analysis/profile/lock_threads.h"
#include "analysis/threads/explain.h"
#include "analysis/threads/statics.h"
#include "base/compare.h"
#include "print/phrases.h"
#include "runtime/class_library.h"
#include "runtime/heap_survey.h"
#include "target/sleeper.h"

enum {
    STOPS_PER_ROUND = 8,
    /* In a long wait, one look at a holder that runs stands for this many rounds. */
    ROUNDS_PER_STOP = 4,
    /* An unsure finding is looked into again after 2, 4, 8 and so on rounds, up to this power. */
    PATIENCE_MAX = 7,
    CLAIMS_MAX = 10 * 1000,
    SITE_FRAMES = 16,
    /* Rounds that take long come more seldom, so that they use at most this part of a core. */
    BUSY_PARTS = 10,
    REST_MAX = 100 * CP_MILLISECOND,
    /* The profile is partial if collections void this many rounds, and this share of them. */
    VOID_ROUNDS_LEAST = 8,
    VOID_PERCENT_MAX = 20,
};

struct lock_meter {
    struct cp_weight_meter base;
    struct cp_lock_look look;
    struct cp_notes *warnings;
    struct cp_wait_patterns patterns;
    uint64_t period_ns, round_ns, due_ns;
    uint64_t rounds, void_rounds; /* a collection overlapped the second */

    /* The statics are listed again for a lock that has no name, once for each place that waits. */
    struct cp_map nameless_sites;
    uint64_t statics_due_ns; /* they are not listed before */
    bool wants_statics, wants_mappings;

    /* Of one round. */
    cp_os_threads given;
    CP_VECTOR(struct cp_lock_wait) waits;
    struct cp_lock_holding holding;
};

static struct lock_meter *meter_of(struct cp_weight_meter *base)
{
    return CP_CONTAINER_OF(base, struct lock_meter, base);
}

static struct cp_lock_thread *find_thread(const struct lock_meter *meter, int32_t tid)
{
    return cp_lock_thread_of(cp_map_get(&meter->look.roster.by_tid, (uint64_t)tid));
}

/* ---- Who has fallen asleep ---- */

static void note_runs(struct lock_meter *meter, uint64_t span_ns)
{
    struct cp_lock_look *look = &meter->look;
    CP_FOR_EACH(listed, &look->roster.threads) {
        struct cp_lock_thread *thread = cp_lock_thread_of(*listed);
        struct cp_schedstat usage = {0};
        thread->has_run = !cp_roster_read_usage(&look->roster, *listed, &usage) ||
                          usage.turns != thread->usage.turns ||
                          usage.cpu_ns != thread->usage.cpu_ns;
        thread->usage = usage;
        thread->owed_ns = (thread->has_run ? 0 : thread->owed_ns) + span_ns;
        thread->looks = thread->has_run ? 0 : thread->looks;
        thread->lock = thread->has_run ? NULL : thread->lock;
        if (thread->has_run || (thread->trusted && !--thread->trusted))
            thread->finding = CP_LOCK_UNKNOWN;
    }
    CP_FOR_EACH(listed, &look->roster.threads) {
        struct cp_lock_thread *thread = cp_lock_thread_of(*listed);
        const struct cp_lock_thread *holder = find_thread(meter, thread->holder);
        if (thread->finding == CP_LOCK_AWAITED && thread->holder && (!holder || holder->has_run))
            thread->finding = CP_LOCK_UNKNOWN;
    }
}

/* What was read of a running target may have been half made, or in a mapping that is new to us. */
static void conclude(struct cp_lock_thread *thread, enum cp_lock_finding finding, bool is_sure)
{
    thread->finding = finding;
    thread->looks += thread->looks < PATIENCE_MAX;
    thread->trusted = is_sure ? 0 : 1U << thread->looks;
}

/* For a thread that has gone on to wait for something else. */
static bool note_passage(struct lock_meter *meter, struct cp_lock_thread *thread)
{
    uint64_t claim = thread->claim;
    thread->claim = 0;
    return !claim || cp_map_put(&meter->look.proven, claim, meter);
}

static bool is_known_otherwise(struct lock_meter *meter, const struct cp_os_thread *thread)
{
    struct cp_source *source = &meter->look.roster.process->source;
    uint64_t sp = thread->registers.value[source->cpu->sp];
    struct cp_reader reader = cp_reader_over(&source->memory);
    struct cp_span stack =
        cp_read_some(&reader, sp, meter->look.stack,
                     cp_min(meter->patterns.longest, thread->thread_pointer - sp));
    return cp_wait_patterns_match(&meter->patterns, source,
                                  thread->registers.value[source->cpu->pc], stack);
}

/* Every thread is in the snapshot, since any may be a holder. Only some have registers. */
static bool list_thread(struct lock_meter *meter, struct cp_lock_thread *thread, size_t *sleepers)
{
    struct cp_roster *roster = &meter->look.roster;
    bool is_unknown = thread->finding == CP_LOCK_UNKNOWN;
    struct cp_os_thread os = is_unknown || thread->wants_frames
                                 ? cp_unstopped_thread(roster->process, thread->listed.tid, NULL)
                                 : (struct cp_os_thread){0};
    os.thread_pointer = cp_roster_thread_pointer(roster, &thread->listed);
    os.is_left_asleep = os.is_held_in_call;
    if (is_unknown && os.is_held_in_call && is_known_otherwise(meter, &os)) {
        conclude(thread, CP_LOCK_NONE, true);
        if (!note_passage(meter, thread))
            return false;
    }
    is_unknown = thread->finding == CP_LOCK_UNKNOWN;
    thread->has_frames = os.is_held_in_call && (is_unknown || thread->wants_frames);
    *sleepers += is_unknown && os.is_held_in_call;
    if (!thread->has_frames)
        os = (struct cp_os_thread){.registers = thread->stopped_at,
                                   .thread_pointer = os.thread_pointer,
                                   .problem = "it runs"};
    os.tid = thread->listed.tid;
    os.namespace_tid = thread->listed.namespace_tid;
    return cp_vector_push(&meter->given, os);
}

/* ---- What they wait for ---- */

static bool is_for_lock(const struct clrpeek_activity *activity)
{
    return activity->wait && activity->wait->kind < CLRPEEK_WAIT_THREAD;
}

/* Whether any thread with its frames waits for no lock. One in Monitor.Wait has to get its lock
 * again, a handle may be a mutex, and the runtime's own sleeps may be for a static constructor. */
static bool frames_tell_all(const struct lock_meter *meter, const struct clrpeek_activity *activity)
{
    struct cp_sleeper sleeper;
    if (activity->state == CLRPEEK_THREAD_NATIVE && activity->thread->frame_count)
        return cp_sleeper_find(meter->look.roster.process, activity->thread->tid, &sleeper) &&
               sleeper.minds_waking && sleeper.sp == activity->thread->frames[0]->sp;
    if (!activity->wait)
        return activity->state == CLRPEEK_THREAD_IDLE || activity->state == CLRPEEK_THREAD_SLEEPING;
    uint32_t kind = activity->wait->kind;
    return kind == CLRPEEK_WAIT_TASK || kind == CLRPEEK_WAIT_THREAD ||
           (activity->wait->object &&
            (kind == CLRPEEK_WAIT_EVENT || kind == CLRPEEK_WAIT_SEMAPHORE));
}

static uint64_t hash_site(const struct clrpeek_thread *thread)
{
    uint64_t pcs[SITE_FRAMES] = {0};
    for (size_t i = 0; i < cp_min(thread->frame_count, SITE_FRAMES); i++)
        pcs[i] = thread->frames[i]->pc;
    return cp_hash_bytes(pcs, sizeof(pcs));
}

/* Whether the next round is likely to know the lock better. The time is then counted there. */
static bool puts_off(struct lock_meter *meter, struct cp_lock_thread *thread,
                     const struct clrpeek_activity *activity)
{
    const struct clrpeek_wait *wait = activity->wait;
    if (!wait->type && !thread->looks) {
        thread->looks++;
        meter->wants_mappings |= cp_source_may_have_grown(meter->look.side.runtime->source);
        return meter->wants_mappings;
    }
    uint64_t site = hash_site(activity->thread);
    if (!wait->object || wait->field || cp_now() < meter->statics_due_ns ||
        (cp_map_get(&meter->nameless_sites, site) && !meter->wants_statics))
        return false;
    meter->wants_statics = true;
    return cp_map_put(&meter->nameless_sites, site, meter);
}

static bool add_wait(struct lock_meter *meter, struct cp_lock_thread *thread,
                     const struct clrpeek_wait *wait)
{
    CP_AUTO_FREE char *name = cp_lock_words(wait);
    const struct clrpeek_location *lock =
        name ? cp_places_label(&meter->look.table->places, CLRPEEK_FUNCTION_LOCK, name) : NULL;
    thread->lock = lock;
    uint64_t mark = cp_lock_read_mark(meter->look.side.runtime, wait);
    return lock && cp_vector_push(&meter->waits, (struct cp_lock_wait){thread, wait, lock, mark});
}

static bool sort_out(struct lock_meter *meter, const struct clrpeek_threads *threads)
{
    struct cp_runtime *runtime = meter->look.side.runtime;
    for (size_t i = 0; i < threads->thread_count; i++) {
        const struct clrpeek_activity *activity = threads->threads[i];
        struct cp_lock_thread *thread = find_thread(meter, activity->thread->tid);
        if (thread->finding != CP_LOCK_UNKNOWN)
            continue;
        if (!thread->has_frames) {
            /* It woke as it was being copied. */
            meter->base.sampler.lost[CP_LOSS_FLEETING] += is_for_lock(activity);
        } else if (is_for_lock(activity)) {
            if (!puts_off(meter, thread, activity) && !add_wait(meter, thread, activity->wait))
                return false;
        } else {
            bool is_sure = frames_tell_all(meter, activity);
            conclude(thread, CP_LOCK_NONE, is_sure);
            if (is_sure)
                cp_wait_patterns_add(&meter->patterns, activity->thread, runtime->snapshot);
            if (!note_passage(meter, thread))
                return false;
        }
    }
    return true;
}

static cp_status file_wait(struct lock_meter *meter, const struct cp_lock_wait *found,
                           struct clrpeek_error *error)
{
    struct cp_lock_look *look = &meter->look;
    struct cp_stack_table *table = look->table;
    struct cp_snapshot *snapshot = look->side.runtime->snapshot;
    struct cp_lock_thread *thread = found->waiter;
    const struct cp_sample sample = cp_lock_sample_of(
        look, cp_snapshot_find_thread(snapshot, thread->listed.tid), &snapshot->memory);
    cp_status status =
        cp_resolver_resolve(table->resolver, &meter->base.sampler, &sample, &table->stack, error);
    if (status)
        return status;
    cp_stack_table_trim_start(table);
    /* A native mutex is known by the function that takes it. */
    if (found->wait->object || found->wait->kind != CLRPEEK_WAIT_MUTEX)
        cp_stack_table_trim_end(table, NULL);
    bool is_built = cp_stack_table_extend(table, found->lock);
    CP_FOR_EACH(frame, &meter->holding.frames)
        is_built = is_built && cp_stack_table_extend(table, *frame);
    if (is_built && !meter->holding.frames.count)
        is_built = cp_stack_table_extend(
            table, cp_places_label(&table->places, CLRPEEK_FUNCTION_GAP, "[unknown holder]"));
    if (!is_built || !(thread->stack = cp_stack_table_file(table, sample.tid, 1)))
        return cp_fail_no_memory(error);
    int32_t holder = meter->holding.sleeping_holder;
    conclude(thread, CP_LOCK_AWAITED, holder && meter->holding.frames.count);
    if (!holder)
        thread->trusted = (unsigned)cp_min(thread->trusted, ROUNDS_PER_STOP);
    thread->holder = holder;
    thread->claim = found->wait->flags & CLRPEEK_WAIT_TIMED ? 0 : meter->holding.claim;
    return CLRPEEK_OK;
}

/* Waits that have the same holder come together. */
static int compare_waits(const void *a, const void *b)
{
    const struct cp_lock_wait *left = a, *right = b;
    return cp_compare_numbers(left->wait->object, right->wait->object)
               ?: cp_compare_numbers(left->wait->kind, right->wait->kind);
}

static cp_status file_waits(struct lock_meter *meter, struct clrpeek_error *error)
{
    cp_vector_sort(&meter->waits, compare_waits);
    meter->look.stops_left = STOPS_PER_ROUND;
    cp_status status = CLRPEEK_OK;
    for (size_t i = 0; i < meter->waits.count && !status; i++) {
        const struct cp_lock_wait *found = &meter->waits.items[i];
        const struct clrpeek_wait *wait = found->wait, *former = i ? found[-1].wait : NULL;
        bool is_shared = former && wait->object && !compare_waits(found, found - 1) &&
                         wait->owner_count == former->owner_count &&
                         (!wait->owner_count || wait->owners[0] == former->owners[0]);
        if (!is_shared)
            status = cp_lock_find_holder(&meter->look, found, &meter->holding, error);
        if (!status && !meter->holding.is_put_off)
            status = file_wait(meter, found, error);
    }
    return status;
}

/* The target's races with us leave all kinds of notes. These are the ones that would stay. */
static void keep_lasting_notes(struct lock_meter *meter, const struct cp_notes *notes)
{
    CP_FOR_EACH(note, &notes->diagnostics) {
        enum cp_code code = cp_code_named((*note)->code, CP_REMARK);
        if (code == CP_FIELD_MISSING || code == CP_UNSUPPORTED)
            cp_note_gap(meter->warnings, code, "%s", (*note)->text);
    }
}

static cp_status explain(struct lock_meter *meter, struct clrpeek_error *error)
{
    struct cp_lock_look *look = &meter->look;
    struct cp_runtime *runtime = look->side.runtime;
    CP_FOR_EACH(listed, &look->roster.threads) {
        struct cp_lock_thread *thread = cp_lock_thread_of(*listed);
        if (thread->has_frames && cp_lock_thread_has_run(&look->roster, thread, thread->usage))
            thread->has_frames = false;
        thread->stopped_at.known = 0;
    }
    const struct clrpeek_threads *threads;
    cp_status status = runtime->backend->capture(runtime, error);
    if (status)
        return status;
    bool is_collecting = runtime->backend->heap->state(runtime) == CP_HEAP_COLLECTING;
    if (!is_collecting && (status = cp_threads_explain(runtime, false, &threads, error)))
        return status;
    if (is_collecting || !cp_guard_holds(&look->collections, runtime->source)) {
        meter->void_rounds++;
        return CLRPEEK_OK;
    }
    keep_lasting_notes(meter, runtime->notes);
    meter->waits.count = 0;
    return sort_out(meter, threads) ? file_waits(meter, error) : cp_fail_no_memory(error);
}

/* The slow, fixed work, which would make a round late for the waits that it has found. */
static cp_status prepare(struct lock_meter *meter, struct clrpeek_error *error)
{
    struct cp_runtime *runtime = meter->look.side.runtime;
    meter->wants_statics = false;
    runtime->known_statics = NULL;
    cp_status status = runtime->backend->capture(runtime, error);
    if (status || (status = cp_threads_rehearse(runtime, error)) || meter->look.collections.count)
        return status;
    uint64_t addresses[CP_WORD_COUNT] = {0};
    status = runtime->backend->heap->find_counts(runtime, addresses, error);
    for (unsigned i = 0; i < CP_WORD_COUNT && !status; i++) {
        if (addresses[i])
            meter->look.collections.addresses[meter->look.collections.count++] = addresses[i];
    }
    return status;
}

typedef cp_status snapshot_work(struct lock_meter *meter, struct clrpeek_error *error);

/* Caches that cannot go stale pass from each snapshot to the next. */
static cp_status work_on_snapshot(struct lock_meter *meter, snapshot_work *work,
                                  struct clrpeek_error *error)
{
    struct cp_side_runtime *side = &meter->look.side;
    struct cp_runtime *runtime = side->runtime;
    cp_status status =
        cp_snapshot_take_given(runtime->source, &meter->given, &runtime->snapshot, error);
    if (status)
        return status;
    struct cp_arena arena = {0};
    runtime->arena = &arena;
    status = work(meter, error);
    runtime->arena = &side->arena;
    runtime->backend->keep_lasting(runtime);
    runtime->heap = NULL;
    cp_class_library_keep_if_sound(runtime);
    cp_snapshot_destroy(runtime->snapshot);
    runtime->snapshot = NULL;
    cp_arena_deinit(&arena);
    cp_notes_deinit(&side->notes);
    return status;
}

/* ---- Rounds ---- */

static cp_status renew(struct lock_meter *meter, struct clrpeek_error *error)
{
    struct cp_side_runtime *side = &meter->look.side;
    bool is_old = cp_side_runtime_is_old(side);
    if (meter->wants_mappings || meter->wants_statics) {
        /* A failure leaves the old mappings. */
        CP_UNUSED cp_status ignored = cp_source_refresh(side->runtime->source, NULL);
    }
    meter->wants_mappings = false;
    cp_side_runtime_refresh(side);
    if (!is_old && !meter->wants_statics)
        return CLRPEEK_OK;
    if (is_old) {
        cp_wait_patterns_deinit(&meter->patterns);
        cp_map_deinit(&meter->nameless_sites);
        if (meter->look.proven.count > CLAIMS_MAX)
            cp_map_deinit(&meter->look.proven);
    }
    uint64_t began = cp_now();
    meter->given.count = 0;
    cp_status status = is_old ? cp_side_runtime_renew(side, error) : CLRPEEK_OK;
    if (!status)
        status = work_on_snapshot(meter, prepare, error);
    /* A few listings may come in a row, as several locks are often met together. */
    uint64_t debt = (cp_now() - began) * BUSY_PARTS;
    meter->statics_due_ns = cp_max(meter->statics_due_ns, began - CP_SECOND) + debt;
    return status;
}

static cp_status run_round(struct lock_meter *meter, struct clrpeek_error *error)
{
    struct cp_lock_look *look = &meter->look;
    cp_status status = cp_roster_update(&look->roster, NULL, error);
    if (status)
        return status;
    uint64_t now = cp_now();
    note_runs(meter, now - meter->round_ns);
    meter->round_ns = now;
    meter->rounds++;
    size_t sleepers = 0;
    meter->given.count = 0;
    CP_FOR_EACH(listed, &look->roster.threads) {
        if (!list_thread(meter, cp_lock_thread_of(*listed), &sleepers))
            return cp_fail_no_memory(error);
    }
    if (sleepers && cp_guard_arm(&look->collections, look->side.runtime->source))
        status = work_on_snapshot(meter, explain, error);
    CP_FOR_EACH(listed, &look->roster.threads) {
        struct cp_lock_thread *thread = cp_lock_thread_of(*listed);
        if (thread->finding == CP_LOCK_AWAITED)
            cp_stack_table_count(look->table, thread->stack, 1, thread->owed_ns);
        /* A sleeper's time is kept for as long as it may yet prove to be a wait for a lock. */
        bool is_open = thread->finding == CP_LOCK_UNKNOWN
                           ? thread->has_frames
                           : thread->finding == CP_LOCK_NONE && thread->trusted;
        if (!is_open)
            thread->owed_ns = 0;
    }
    uint64_t rest = cp_min((cp_now() - now) * BUSY_PARTS, REST_MAX);
    meter->due_ns = now + cp_meter_jitter(cp_max(meter->period_ns, rest));
    if (status || !sleepers)
        return status;
    return renew(meter, error);
}

static cp_status run(struct cp_weight_meter *base, uint64_t deadline_ns,
                     struct clrpeek_error *error)
{
    struct lock_meter *meter = meter_of(base);
    /* The list of processes stays fresh even while no thread needs stopping. */
    int32_t dumper;
    cp_status status = cp_dumpers_find(&meter->look.dumpers, &dumper, error);
    while (!status) {
        cp_meter_sleep_until(cp_min(meter->due_ns, deadline_ns));
        if (cp_now() >= meter->due_ns)
            status = run_round(meter, error);
        cp_resolver_watch(meter->look.table->resolver, false);
        if (cp_now() >= deadline_ns)
            break;
    }
    /* A process that has ended is the cause of any other failure. */
    return cp_process_find_agent(meter->look.roster.process, error) ?: status;
}

static void settle(struct cp_weight_meter *base, struct cp_notes *notes)
{
    const struct lock_meter *meter = meter_of(base);
    unsigned percent = (unsigned)(100 * meter->void_rounds / cp_max(meter->rounds, 1));
    if (meter->void_rounds >= VOID_ROUNDS_LEAST && percent >= VOID_PERCENT_MAX)
        cp_note_gap(notes, CP_SAMPLES_LOST,
                    "collections overlapped %u%% of the looks, so short waits have too little time",
                    percent);
}

static void clear(struct cp_weight_meter *base)
{
    struct lock_meter *meter = meter_of(base);
    meter->rounds = meter->void_rounds = 0;
    meter->round_ns = cp_now();
    CP_FOR_EACH(listed, &meter->look.roster.threads) {
        cp_lock_thread_of(*listed)->finding = CP_LOCK_UNKNOWN;
        cp_lock_thread_of(*listed)->owed_ns = 0;
        cp_lock_thread_of(*listed)->lock = NULL;
    }
}

static void close_meter(struct cp_weight_meter *base)
{
    struct lock_meter *meter = meter_of(base);
    cp_roster_deinit(&meter->look.roster);
    cp_side_runtime_close(&meter->look.side);
    cp_dumpers_deinit(&meter->look.dumpers);
    cp_map_deinit(&meter->look.proven);
    cp_map_deinit(&meter->nameless_sites);
    free(meter->look.stack);
    cp_wait_patterns_deinit(&meter->patterns);
    cp_vector_deinit(&meter->given);
    cp_vector_deinit(&meter->waits);
    cp_vector_deinit(&meter->holding.frames);
    free(meter);
}

/* Without these two files every thread would pass for one that never waits. */
static cp_status check_access(struct cp_roster *roster, struct clrpeek_error *error)
{
    int32_t tid = roster->process->agent;
    struct cp_schedstat usage;
    CP_AUTO_CLOSE int call = cp_proc_open_task(roster->process->tasks, tid, "syscall");
    char first;
    if (call < 0 || read(call, &first, 1) < 0)
        return cp_fail_errno(error,
                             "--locks needs the rights of the process's own user, or "
                             "CAP_DAC_READ_SEARCH, to read /proc/%d/syscall",
                             tid);
    CP_AUTO_CLOSE int turns = cp_proc_open_task(roster->process->tasks, tid, "schedstat");
    if (!cp_proc_read_schedstat(turns, &usage) || !usage.turns)
        return cp_fail(error, CLRPEEK_UNSUPPORTED,
                       "this kernel does not tell how long a thread has run (/proc/PID/schedstat)");
    return CLRPEEK_OK;
}

cp_status cp_lock_meter_open(const struct cp_meter_terms *terms, struct cp_weight_meter **opened,
                             struct clrpeek_error *error)
{
    struct lock_meter *meter = calloc(1, sizeof(*meter));
    if (!meter)
        return cp_fail_no_memory(error);
    meter->base = (struct cp_weight_meter){
        .run = run, .settle = settle, .clear = clear, .close = close_meter};
    meter->period_ns = terms->period_ns;
    meter->warnings = terms->warnings;
    struct cp_lock_look *look = &meter->look;
    look->roster.process = cp_process_of(terms->model->source);
    look->roster.record_size = sizeof(struct cp_lock_thread);
    look->table = terms->table;
    look->meter = &meter->base;
    look->dumpers.source = terms->model->source;
    look->stack = malloc(CP_LOCK_STACK_MAX);
    cp_status status = look->stack ? check_access(&look->roster, error) : cp_fail_no_memory(error);
    if (!status)
        status = cp_side_runtime_open(&look->side, terms->model, terms->native, error);
    if (!status)
        status = work_on_snapshot(meter, prepare, error);
    meter->round_ns = cp_now();
    if (status)
        close_meter(&meter->base);
    else
        *opened = &meter->base;
    return status;
}
