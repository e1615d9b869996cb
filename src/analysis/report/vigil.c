#include "analysis/report/vigil.h"

#include "analysis/report/holdings.h"
#include "base/clock.h"
#include "runtime/heap_later.h"
#include "runtime/heap_survey.h"
#include "target/process.h"
#include "target/tracee.h"

enum {
    GLANCES = 8, /* at running threads, in each look */
    SHORTEST_LOOK = 80 * CP_MILLISECOND,
    LONGEST_NAP = 20 * CP_MILLISECOND,
    SETTLING = 10 * CP_MILLISECOND, /* for the threads that a stop has woken */

    /* More CPU time than such a thread needs to go back to sleep. */
    WAKING_MAX = 5 * CP_MILLISECOND,
    RUNNERS_MAX = 32,
    STACK_BYTES_MAX = 256 * 1024,
    /* Collections move an object at most twice before it is old. */
    MOVES_MAX = 2,
    BUSY_PERCENT = 70,
    /* A stop gives a sleeping thread two turns on a CPU, and a crowded machine may split them. */
    TURNS_PER_STOP = 4,
};

struct cp_watched {
    struct clrpeek_trend trend;
    struct clrpeek_persistence persistence;
    bool has_moved, has_run;
    /* When the threads had settled. */
    bool was_runnable;
    uint64_t sleeps;

    /* Of one that was running: its stack at the last glance, and how often each word has changed.
     */
    struct cp_range stack;
    uint64_t *words;
    uint8_t *changes;
    uint64_t still_from;
};

void cp_vigil_deinit(struct cp_vigil *vigil)
{
    cp_vector_deinit(&vigil->probes);
    cp_vector_deinit(&vigil->gauges.list);
    cp_cpu_sample_deinit(&vigil->first);
    cp_cpu_sample_deinit(&vigil->settled);
    cp_cpu_sample_deinit(&vigil->last);
    cp_map_deinit(&vigil->by_tid);
    cp_meter_close(vigil->collector.meter);
}

static bool read_now(struct cp_vigil *vigil, uint64_t address, void *buffer, size_t size)
{
    size_t done;
    return !cp_process_read(cp_process_of(vigil->runtime->source), address, buffer, size, &done);
}

/* ---- Beginning ---- */

void cp_vigil_arm(struct cp_vigil *vigil)
{
    struct cp_runtime *runtime = vigil->runtime;
    const struct cp_heap_ops *ops = runtime->backend->heap;
    uint64_t words[CP_WORD_COUNT];
    CP_NOTES_SCOPE(scope, runtime);
    if (ops && ops->find_counts && !ops->find_counts(runtime, words, NULL)) {
        vigil->no_collection =
            (struct cp_guard){2, .addresses = {words[CP_WORD_ANY], words[CP_WORD_FULL]}};
        vigil->no_full_collection = (struct cp_guard){1, .addresses = {words[CP_WORD_FULL]}};
        vigil->has_guards = cp_guard_arm(&vigil->no_collection, runtime->source) &&
                            cp_guard_arm(&vigil->no_full_collection, runtime->source);
    }
    cp_notes_deinit(&scope.notes);
}

static bool may_be_running(const struct clrpeek_activity *activity)
{
    return activity->frame && activity->thread->frame_count &&
           (activity->state == CLRPEEK_THREAD_RUNNING ||
            activity->state == CLRPEEK_THREAD_SUSPENDED || activity->thread->exception ||
            (activity->flags & CLRPEEK_ACTIVITY_IN_SPIN_WAIT));
}

/* A thread's innermost frames may be those of a handler, on another stack. */
static bool copy_stack(struct cp_vigil *vigil, struct cp_watched *watched)
{
    const struct clrpeek_thread *thread = watched->trend.thread->thread;
    uint64_t end = thread->frames[thread->frame_count - 1]->sp, start = end;
    for (size_t i = thread->frame_count; i--;) {
        if (end - thread->frames[i]->sp <= STACK_BYTES_MAX)
            start = cp_min(start, cp_align_down(thread->frames[i]->sp, CP_POINTER_SIZE));
    }
    size_t count = (end - start) / CP_POINTER_SIZE;
    struct cp_arena *arena = vigil->runtime->arena;
    uint64_t *words = cp_arena_new(arena, uint64_t, 2 * count);
    watched->changes = cp_arena_new(arena, uint8_t, count);
    if (!words || !watched->changes)
        return false;
    struct cp_reader reader = cp_reader_over(&vigil->runtime->snapshot->memory);
    for (size_t i = 0; i < count; i++)
        words[i] = cp_read_pointer(&reader, start + i * CP_POINTER_SIZE);
    watched->stack = (struct cp_range){start, start + count * CP_POINTER_SIZE};
    watched->still_from = start;
    watched->words = reader.status ? NULL : words;
    return true;
}

void cp_vigil_begin(struct cp_vigil *vigil, const struct clrpeek_threads *threads)
{
    struct cp_arena *arena = vigil->runtime->arena;
    size_t count = threads ? threads->thread_count : 0, runners = 0;
    cp_collector_watch_begin(&vigil->collector, vigil->runtime);
    if (!cp_cpu_sample_take(vigil->runtime->source, &vigil->first))
        vigil->first.threads.count = 0;
    vigil->watched = cp_arena_new(arena, struct cp_watched, count);
    vigil->trends = cp_arena_alloc(arena, count, sizeof(*vigil->trends));
    vigil->lacks_memory |= !vigil->watched || !vigil->trends;
    CP_IGNORE_HOLES();
    for (; !vigil->lacks_memory && vigil->count < count; vigil->count++) {
        struct cp_watched *watched = &vigil->watched[vigil->count];
        const struct clrpeek_activity *activity = threads->threads[vigil->count];
        watched->trend = (struct clrpeek_trend){activity, .persistence = &watched->persistence};
        vigil->trends[vigil->count] = &watched->trend;
        vigil->lacks_memory |=
            !cp_map_put(&vigil->by_tid, (uint32_t)activity->thread->tid, watched);
        if (may_be_running(activity) && runners++ < RUNNERS_MAX)
            vigil->lacks_memory |= !copy_stack(vigil, watched);
    }
}

void cp_vigil_read_patterns(struct cp_vigil *vigil)
{
    enum {
        PATTERN_MAX = 400
    };
    for (size_t i = 0; i < vigil->count; i++) {
        const struct clrpeek_activity *activity = vigil->watched[i].trend.thread;
        if (!(activity->flags & CLRPEEK_ACTIVITY_IN_REGEX))
            continue;
        CP_AUTO_HOLDINGS cp_holdings holdings = {0};
        cp_holdings_add_thread(&holdings, vigil->runtime, activity->thread, activity->frame);
        struct cp_datum regex = cp_holdings_find(&holdings, vigil->runtime, CP_TYPE_REGEX);
        if (!regex.shape)
            regex =
                cp_datum_follow(cp_holdings_find(&holdings, vigil->runtime, CP_TYPE_REGEX_RUNNER),
                                CP_FIELD_RUNNER_REGEX);
        vigil->watched[i].trend.pattern =
            cp_datum_string(cp_datum_field(regex, CP_FIELD_PATTERN), PATTERN_MAX);
    }
}

static void add_probe(struct cp_vigil *vigil, struct cp_probe probe)
{
    enum {
        PROBES_MAX = 4096
    };
    probe.persistence->watched_count++;
    if (probe.age_ms >= CP_LONG_WAIT_MS) {
        probe.persistence->steady_count++;
        probe.persistence->lasting_count++;
    } else if ((probe.thread || probe.size) && vigil->probes.count < PROBES_MAX) {
        vigil->lacks_memory |= !cp_vector_push(&vigil->probes, probe);
    }
}

void cp_vigil_add_word(struct cp_vigil *vigil, struct cp_datum word, uint64_t age_ms,
                       struct clrpeek_persistence *persistence)
{
    struct cp_probe probe = {persistence, age_ms, .address = word.address};
    const struct cp_heap *heap = vigil->runtime->heap;
    const struct cp_heap_range *range = heap ? cp_heap_range_at(heap, word.address) : NULL;
    if (range && word.slot && cp_slot_is_number(word.slot)) {
        probe.size = word.slot->size;
        probe.value = cp_datum_bits(word);
        probe.is_young = vigil->runtime->backend->heap->young_generations >> range->generation & 1;
    }
    add_probe(vigil, probe);
}

void cp_vigil_add_thread(struct cp_vigil *vigil, const struct clrpeek_activity *thread,
                         uint64_t age_ms, struct clrpeek_persistence *persistence)
{
    add_probe(vigil, (struct cp_probe){persistence, age_ms, .thread = thread});
}

/* ---- Threads that run ---- */

static void glance(struct cp_vigil *vigil, struct cp_watched *watched)
{
    size_t count = cp_range_size(watched->stack) / CP_POINTER_SIZE;
    uint64_t *then = watched->words, *now = then + count;
    if (!read_now(vigil, watched->stack.start, now, count * sizeof(*now))) {
        watched->words = NULL;
        return;
    }
    const struct cp_heap *heap = vigil->runtime->heap;
    for (size_t i = 0; i < count; i++) {
        if (now[i] == then[i])
            continue;
        bool may_have_moved = heap && cp_range_set_has(&heap->reserved, now[i]) &&
                              cp_range_set_has(&heap->reserved, then[i]) &&
                              watched->changes[i]++ < MOVES_MAX;
        if (!may_have_moved)
            watched->still_from =
                cp_max(watched->still_from, watched->stack.start + (i + 1) * CP_POINTER_SIZE);
        then[i] = now[i];
    }
}

static bool is_on_stack(const struct clrpeek_frame *frame)
{
    return frame->sp && frame->kind != CLRPEEK_FRAME_RUNTIME &&
           !(frame->flags & CLRPEEK_FRAME_INLINED);
}

/* Its return address lies just below its caller's sp. */
static const struct clrpeek_frame *find_steady_frame(const struct cp_watched *watched)
{
    const struct clrpeek_thread *thread = watched->trend.thread->thread;
    const struct clrpeek_frame *callee = NULL;
    for (size_t i = 0; watched->words && i < thread->frame_count; i++) {
        const struct clrpeek_frame *frame = thread->frames[i];
        if (!is_on_stack(frame))
            continue;
        if (callee && frame->sp <= watched->stack.end &&
            frame->sp >= watched->still_from + CP_POINTER_SIZE)
            return callee;
        callee = frame;
    }
    return NULL;
}

static uint64_t find_steady_flags(struct cp_vigil *vigil, const struct clrpeek_trend *trend)
{
    const struct clrpeek_thread *thread = trend->thread->thread;
    CP_CLEANUP(cp_role_cache_deinit) struct cp_role_cache cache = {.runtime = vigil->runtime};
    cp_roles roles = 0;
    bool is_steady = false;
    for (size_t i = 0; trend->steady_frame && i < thread->frame_count &&
                       thread->frames[i] != trend->thread->frame;
         i++) {
        is_steady |= thread->frames[i] == trend->steady_frame;
        roles |= is_steady ? cp_roles_of(&cache, thread->frames[i]) : 0;
    }
    return (cp_has_role(roles, CP_METHOD_REGEX) ? CLRPEEK_ACTIVITY_IN_REGEX : 0) |
           (cp_has_role(roles, CP_METHOD_HASH_TABLE) ? CLRPEEK_ACTIVITY_IN_HASH_TABLE : 0) |
           (cp_has_role(roles, CP_METHOD_SPIN_WAIT) ? CLRPEEK_ACTIVITY_IN_SPIN_WAIT : 0);
}

/* The kernel counts a wait for a CPU only when it ends, so on a crowded machine the times may show
 * little of a thread that has never slept. */
static bool is_busy(const struct cp_vigil *vigil, const struct cp_watched *watched)
{
    int32_t tid = watched->trend.thread->thread->tid;
    struct cp_proc_status status;
    if (watched->was_runnable && cp_proc_read_status(tid, &status) && status.state == 'R' &&
        status.sleeps == watched->sleeps)
        return true;
    const struct cp_schedstat *then = cp_cpu_sample_find(&vigil->settled, tid);
    const struct cp_schedstat *now = cp_cpu_sample_find(&vigil->last, tid);
    if (!then || !now)
        return false;
    uint64_t runnable = now->cpu_ns - then->cpu_ns + now->queued_ns - then->queued_ns;
    return runnable * 100 >= (vigil->last.taken_ns - vigil->settled.taken_ns) * BUSY_PERCENT;
}

/* ---- Threads that sleep ---- */

/* One that polls is awake now and then. */
static bool is_in_place(struct cp_vigil *vigil, const struct clrpeek_activity *activity)
{
    enum {
        TRIES = 3
    };
    const struct clrpeek_thread *thread = activity->thread;
    uint64_t sp = 0;
    for (unsigned i = 0; i < TRIES && !sp; i++) {
        cp_nap(i * (uint64_t)CP_MILLISECOND);
        cp_task_io(vigil->runtime->source, thread->tid, &sp);
    }
    if (sp != thread->frames[0]->sp)
        return false;
    if (!activity->frame || !is_on_stack(activity->frame) || activity->frame == thread->frames[0])
        return true;
    uint64_t slot = activity->frame->sp - CP_POINTER_SIZE, now;
    struct cp_reader reader = cp_reader_over(&vigil->runtime->snapshot->memory);
    return read_now(vigil, slot, &now, sizeof(now)) && now == cp_read_pointer(&reader, slot);
}

static bool has_run(const struct cp_vigil *vigil, int32_t tid)
{
    const struct cp_schedstat *first = cp_cpu_sample_find(&vigil->first, tid);
    const struct cp_schedstat *settled = cp_cpu_sample_find(&vigil->settled, tid);
    const struct cp_schedstat *last = cp_cpu_sample_find(&vigil->last, tid);
    uint64_t stops = 1 + vigil->settled.stop_count - vigil->first.stop_count;
    return !first || !settled || !last || settled->turns - first->turns > stops * TURNS_PER_STOP ||
           last->turns - settled->turns > 1;
}

static bool was_asleep(const struct clrpeek_activity *activity)
{
    return activity->thread->frame_count && activity->state != CLRPEEK_THREAD_UNKNOWN &&
           activity->state != CLRPEEK_THREAD_RUNNING && activity->state != CLRPEEK_THREAD_SUSPENDED;
}

static void look_at_thread(struct cp_vigil *vigil, struct cp_watched *watched, bool is_last)
{
    const struct clrpeek_activity *activity = watched->trend.thread;
    int32_t tid = activity->thread->tid;
    watched->trend.is_busy = is_busy(vigil, watched);
    watched->trend.steady_frame = find_steady_frame(watched);
    watched->trend.steady_flags = find_steady_flags(vigil, &watched->trend);
    watched->has_moved = watched->has_moved || !was_asleep(activity) || watched->trend.is_busy ||
                         !is_in_place(vigil, activity);
    watched->has_run = watched->has_run || watched->has_moved || has_run(vigil, tid);
    watched->trend.is_in_place = !watched->has_moved;
    watched->persistence =
        (struct clrpeek_persistence){1, !watched->has_run, !watched->has_run && is_last};
}

/* ---- Probes ---- */

static struct cp_moves find_moves(const struct cp_vigil *vigil)
{
    struct cp_source *source = vigil->runtime->source;
    return (struct cp_moves){
        .any = !vigil->has_guards || !cp_guard_holds(&vigil->no_collection, source),
        .full = !vigil->has_guards || !cp_guard_holds(&vigil->no_full_collection, source),
    };
}

/* An object that a collection has moved may have left its old bytes behind. */
static bool holds(struct cp_vigil *vigil, const struct cp_probe *probe, struct cp_moves since)
{
    if (probe->thread) {
        const struct cp_watched *watched =
            cp_map_get(&vigil->by_tid, (uint32_t)probe->thread->thread->tid);
        return watched && !watched->has_run;
    }
    uint64_t now = 0, mask = UINT64_MAX >> (64 - 8 * probe->size);
    return !(probe->is_young ? since.any : since.full) &&
           read_now(vigil, probe->address, &now, probe->size) && now == (probe->value & mask);
}

static void look_at_probes(struct cp_vigil *vigil, bool is_last)
{
    struct cp_moves since = find_moves(vigil);
    CP_FOR_EACH(probe, &vigil->probes) {
        if (probe->is_lasting || probe->is_broken)
            continue;
        probe->is_broken = !holds(vigil, probe, since);
        probe->persistence->steady_count += (uint64_t)!probe->is_broken - probe->is_steady;
        probe->is_steady = !probe->is_broken;
        probe->is_lasting =
            probe->is_steady && (is_last || probe->age_ms + vigil->watched_ms >= CP_LONG_WAIT_MS);
        probe->persistence->lasting_count += probe->is_lasting;
    }
}

/* ---- A look ---- */

static cp_status wait_until(struct cp_vigil *vigil, uint64_t time_ns, struct clrpeek_error *error)
{
    const struct cp_snapshot *snapshot = vigil->runtime->snapshot;
    for (uint64_t now; (now = cp_now()) < time_ns;) {
        cp_status status =
            cp_watch_report(&snapshot->watch, "watching for what is stuck", 0, 0, error);
        if (status || (status = cp_gauges_read(&vigil->gauges, find_moves(vigil), error)))
            return status;
        cp_nap(cp_min(time_ns - now, LONGEST_NAP));
    }
    return CLRPEEK_OK;
}

static cp_status sample(struct cp_vigil *vigil, struct cp_cpu_sample *into,
                        struct clrpeek_error *error)
{
    struct cp_source *source = vigil->runtime->source;
    return cp_cpu_sample_take(source, into) ? CLRPEEK_OK
           : cp_ran_out_of_memory()
               ? cp_fail_no_memory(error)
               : cp_fail(error, CLRPEEK_GONE, "process %d has exited", source->pid);
}

static void note_state(struct cp_watched *watched)
{
    struct cp_proc_status status = {0};
    watched->was_runnable =
        cp_proc_read_status(watched->trend.thread->thread->tid, &status) && status.state == 'R';
    watched->sleeps = status.sleeps;
}

/* Whether it is a sleeper that our stop woke, and that has yet to get a CPU to go back on. */
static bool is_on_way_back(const struct cp_vigil *vigil, const struct cp_watched *watched)
{
    if (!watched->was_runnable || !was_asleep(watched->trend.thread))
        return false;
    int32_t tid = watched->trend.thread->thread->tid;
    const struct cp_schedstat *first = cp_cpu_sample_find(&vigil->first, tid);
    CP_AUTO_CLOSE int fd =
        cp_proc_open_task(cp_process_of(vigil->runtime->source)->tasks, tid, "schedstat");
    struct cp_schedstat now;
    return first && cp_proc_read_schedstat(fd, &now) && now.cpu_ns - first->cpu_ns < WAKING_MAX;
}

static cp_status settle(struct cp_vigil *vigil, struct clrpeek_error *error)
{
    uint64_t deadline = cp_now() + CP_LONGEST_STOP_WAIT;
    cp_status status = wait_until(vigil, cp_now() + SETTLING, error);
    for (size_t i = 0; !status && i < vigil->count;) {
        note_state(&vigil->watched[i]);
        if (is_on_way_back(vigil, &vigil->watched[i]) && cp_now() < deadline)
            status = wait_until(vigil, cp_now() + SETTLING, error);
        else
            i++;
    }
    return status ?: sample(vigil, &vigil->settled, error);
}

/* The gauges begin only when the heap has been read, which may have taken most of the watch. */
static uint64_t end_of_look(const struct cp_vigil *vigil, uint64_t at_ms, bool is_last)
{
    uint64_t length = at_ms * CP_MILLISECOND, end = vigil->runtime->snapshot->stopped_ns + length;
    CP_FOR_EACH(gauge, &vigil->gauges.list) {
        if (is_last && cp_gauge_is_rising(*gauge))
            end = cp_max(end, vigil->gauges.began_ns + length - length / 4);
    }
    return end;
}

cp_status cp_vigil_look(struct cp_vigil *vigil, uint64_t at_ms, bool is_last,
                        struct clrpeek_error *error)
{
    uint64_t began = vigil->runtime->snapshot->stopped_ns;
    cp_status status = vigil->lacks_memory ? cp_fail_no_memory(error) : CLRPEEK_OK;
    if (!status && !vigil->settled.taken_ns)
        status = settle(vigil, error);
    uint64_t start = cp_now();
    uint64_t length = cp_max(end_of_look(vigil, at_ms, is_last), start + SHORTEST_LOOK) - start;
    for (unsigned i = 1; !status && i <= GLANCES; i++) {
        status = wait_until(vigil, start + length / GLANCES * i, error);
        for (size_t j = 0; j < vigil->count; j++) {
            if (vigil->watched[j].words)
                glance(vigil, &vigil->watched[j]);
        }
    }
    if (status || (status = sample(vigil, &vigil->last, error)))
        return status;
    CP_IGNORE_HOLES();
    vigil->watched_ms = (cp_now() - began) / CP_MILLISECOND;
    for (size_t i = 0; i < vigil->count; i++)
        look_at_thread(vigil, &vigil->watched[i], is_last);
    look_at_probes(vigil, is_last);
    return cp_collector_watch_sum(&vigil->collector, vigil->runtime, &vigil->collecting, error);
}
