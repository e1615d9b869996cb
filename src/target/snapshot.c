#include "target/snapshot.h"

#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "target/core.h"
#include "target/dumpers.h"
#include "target/page_cache.h"
#include "target/pause.h"
#include "target/peer.h"
#include "target/ranges.h"
#include "target/sleeper.h"
#include "target/stack_copy.h"

enum {
    /* Reads in the pause are few and scattered, and each costs the target time. */
    PAUSED_BLOCK = 256,
    PAUSED_BYTES_MAX = 32 << 20,

    /* A child that has only forked may be anything, and is not waited for longer. */
    DUMPER_WAIT = CP_SECOND,
    RETRIES_MAX = 4,

    /* Stopping, copying and releasing one thread takes about 20 microseconds. */
    CROWD = 512,
    BATCH_SIZE = 128,
};

struct cache {
    struct cp_map blocks; /* by address */
    struct cp_arena arena;
};

struct batches {
    cp_ids awake; /* the threads that are to be stopped */
    size_t next;
    size_t listed_count;
    bool is_under_way;

    /* Of the batches that are over. */
    cp_os_threads threads;
    struct cp_stack_copy stacks;

    struct cache *paused; /* for each batch after the first */
    size_t count;
};

struct snapshot {
    struct cp_snapshot base;
    struct cp_pause pause;
    struct cp_stack_copy stacks;
    struct cache paused; /* never forgets; once full, it takes no more */
    struct cp_page_cache later;
    struct cp_arena names;
    struct batches batches;
};

static struct snapshot *snapshot_of(const struct cp_snapshot *base)
{
    return CP_CONTAINER_OF(base, struct snapshot, base);
}

static void clear_cache(struct cache *cache)
{
    cp_map_deinit(&cache->blocks);
    cp_arena_deinit(&cache->arena);
}

/* From `address` to the end of its block. The block is read from `memory`, unless that is NULL. */
static struct cp_span cached_bytes(struct cache *cache, struct cp_memory *memory, uint64_t address)
{
    uint64_t start = cp_align_down(address, PAUSED_BLOCK);
    uint8_t *block = cp_map_get(&cache->blocks, start);
    if (!block && memory) {
        uint8_t bytes[PAUSED_BLOCK];
        size_t done;
        if (memory->read(memory, start, bytes, PAUSED_BLOCK, &done) ||
            !(block = cp_arena_copy(&cache->arena, bytes, PAUSED_BLOCK)) ||
            !cp_map_put(&cache->blocks, start, block))
            return (struct cp_span){0};
    }
    return cp_span_from((struct cp_span){block, PAUSED_BLOCK}, address - start);
}

static struct cp_span remembered_bytes(struct snapshot *snapshot, uint64_t address)
{
    struct cp_memory *memory = &snapshot->base.source->memory;
    unsigned batch = snapshot->base.batch;
    struct cache *paused = batch ? &snapshot->batches.paused[batch - 1] : &snapshot->paused;
    bool has_room = paused->blocks.count < PAUSED_BYTES_MAX / PAUSED_BLOCK;
    bool is_in_pause = snapshot->pause.active || snapshot->batches.is_under_way;
    bool keeps = is_in_pause && !snapshot->base.is_sweeping && has_room;
    struct cp_span bytes = cached_bytes(paused, keeps ? memory : NULL, address);
    if (bytes.data || keeps)
        return bytes;

    bytes = cp_page_cache_get(&snapshot->later, memory, address);
    /* What follows may have been read in the pause. */
    bytes.size = cp_min(bytes.size, PAUSED_BLOCK - address % PAUSED_BLOCK);
    return bytes;
}

static cp_status read_memory(struct cp_memory *memory, uint64_t address, void *buffer, size_t size,
                             size_t *done)
{
    struct snapshot *snapshot = CP_CONTAINER_OF(memory, struct snapshot, base.memory);
    struct cp_memory *uncached = &snapshot->base.source->memory;
    cp_status status = CLRPEEK_OK;
    for (*done = 0; !status && *done < size;) {
        uint64_t at = address + *done;
        size_t count = size - *done;
        struct cp_span bytes = {0};
        const struct cp_stack_run *run = cp_ranges_from(&snapshot->stacks.runs, at);
        if (run && run->range.start <= at) {
            bytes.data = snapshot->stacks.bytes + run->offset + (at - run->range.start);
            bytes.size = run->range.end - at;
        } else {
            count = run ? cp_min(count, run->range.start - at) : count;
            if (size <= CP_SNAPSHOT_SMALL_READ)
                bytes = remembered_bytes(snapshot, at);
        }
        if (bytes.data) {
            count = cp_min(count, bytes.size);
            memcpy((char *)buffer + *done, bytes.data, count);
        } else {
            status = uncached->read(uncached, at, (char *)buffer + *done, count, &count);
        }
        *done += count;
    }
    return status;
}

static int compare_threads(const void *a, const void *b, void *main_tid)
{
    const struct cp_os_thread *left = a, *right = b;
    int32_t first = *(const int32_t *)main_tid;
    if ((left->tid == first) != (right->tid == first))
        return left->tid == first ? -1 : 1;
    return (left->tid > right->tid) - (left->tid < right->tid);
}

static void sort_threads(struct cp_snapshot *snapshot)
{
    cp_os_threads *threads = &snapshot->threads;
    if (threads->count)
        qsort_r(threads->items, threads->count, sizeof(*threads->items), compare_threads,
                &snapshot->source->pid);
}

static int32_t read_namespace_tid(int32_t tid)
{
    struct cp_proc_status status;
    return cp_proc_read_status(tid, &status) ? status.innermost_id : tid;
}

/* The back end needs these ids during the pause, and each costs a read of /proc. */
static bool learn_namespace_tids(struct snapshot *snapshot, struct cp_map *known)
{
    CP_FOR_EACH(tid, &snapshot->pause.tracer.listed) {
        int32_t inner = read_namespace_tid(*tid);
        void *kept = cp_arena_copy(&snapshot->names, &inner, sizeof(inner));
        if (!kept || !cp_map_put(known, (uint64_t)*tid, kept))
            return false;
    }
    return true;
}

/* Waits for a dumper, and holds nothing meanwhile. Once that has taken a thread, our own attempt
 * will say so. */
static cp_status prepare_in_turn(struct cp_tracer *tracer, struct cp_dumpers *dumpers,
                                 int64_t *patience_ns, struct clrpeek_error *error)
{
    cp_status status = cp_tracer_prepare(tracer, error);
    bool stops_some = tracer->tracees.count < tracer->listed.count;
    if (status || !stops_some)
        return status;
    int32_t dumper;
    bool has_waited = false;
    while (!(status = cp_dumpers_find(dumpers, &dumper, error)) && dumper && *patience_ns > 0) {
        uint64_t began = cp_now();
        cp_nap(CP_MILLISECOND);
        *patience_ns -= (int64_t)(cp_now() - began);
        has_waited = true;
    }
    /* Threads that started meanwhile would have to be found within the pause. */
    return !status && has_waited ? cp_tracer_prepare(tracer, error) : status;
}

/* Gives way to another clrpeek, and to a crash dump that is about to begin: createdump gives up at
 * the first thread that it cannot take. The program may crash at any time until it is stopped. */
static cp_status stop_in_turn(struct snapshot *snapshot, struct cp_map *namespace_tids,
                              struct clrpeek_error *error)
{
    struct cp_tracer *tracer = &snapshot->pause.tracer;
    struct cp_source *source = snapshot->base.source;
    CP_CLEANUP(cp_dumpers_deinit) struct cp_dumpers dumpers = {source, .is_brief = true};
    int64_t patience_ns = DUMPER_WAIT;
    unsigned retries_left = RETRIES_MAX;
    for (uint64_t began = cp_now();; retries_left -= retries_left != 0) {
        cp_status status = prepare_in_turn(tracer, &dumpers, &patience_ns, error);
        if (status)
            return status;
        if (!cp_stack_copy_prepare(&snapshot->stacks, tracer->listed.count) ||
            (tracer->process->nested && !learn_namespace_tids(snapshot, namespace_tids)))
            return cp_fail_no_memory(error);

        int32_t dumper = 0;
        status = cp_pause_begin(&snapshot->pause, error);
        if (tracer->held_by_peer)
            status = cp_peer_await(tracer->watch, source->pid, tracer->held_by_peer, began, error);
        else if (!status && tracer->began_ns && patience_ns > 0 && retries_left)
            status = cp_dumpers_find(&dumpers, &dumper, error);
        if (status || !(tracer->held_by_peer || dumper))
            return status;
        cp_snapshot_resume(&snapshot->base);
    }
}

/* With a count of 0 it stops every thread. */
static cp_status stop_and_copy(struct snapshot *snapshot, const int32_t *tids, size_t count,
                               struct clrpeek_error *error)
{
    struct cp_process *process = cp_process_of(snapshot->base.source);
    struct cp_tracer *tracer = &snapshot->pause.tracer;
    cp_tracer_deinit(tracer);
    *tracer = (struct cp_tracer){process, &snapshot->base.watch, &snapshot->base.threads,
                                 .batch = tids, .batch_size = count};
    CP_CLEANUP(cp_map_deinit) struct cp_map namespace_tids = {0};
    cp_status status = stop_in_turn(snapshot, &namespace_tids, error);
    if (status)
        return status;
    snapshot->base.taken_at_ns = cp_wall_clock();
    snapshot->base.stopped_ns = cp_now();
    snapshot->base.was_stopped |= tracer->was_stopped;
    if (tracer->lacks_threads)
        cp_note_gap(&snapshot->base.notes, CP_THREADS_MISSING,
                    "threads started faster than they could be stopped, so some are missing");
    if (process->nested) {
        CP_FOR_EACH(thread, &snapshot->base.threads) {
            const int32_t *known = cp_map_get(&namespace_tids, (uint64_t)thread->tid);
            thread->namespace_tid = known ? *known : read_namespace_tid(thread->tid);
        }
    }
    return cp_stack_copy_take(&snapshot->stacks, process, &snapshot->base.threads, error);
}

static cp_status take_live(struct snapshot *snapshot, struct clrpeek_error *error)
{
    return stop_and_copy(snapshot, NULL, 0, error);
}

/* It leaves no thread if none sleeps. */
static cp_status take_sleepers(struct snapshot *snapshot, struct clrpeek_error *error)
{
    struct cp_process *process = cp_process_of(snapshot->base.source);
    cp_os_threads *threads = &snapshot->base.threads;
    cp_ids tids = {0};
    bool is_listed = cp_proc_list(process->tasks, &tids);
    CP_AUTO_FREE int32_t *list = tids.items;
    for (size_t i = 0; is_listed && i < tids.count; i++) {
        struct cp_os_thread thread = cp_unstopped_thread(process, list[i], NULL);
        if (!thread.is_held_in_call)
            continue;
        thread.is_left_asleep = true;
        if (process->nested)
            thread.namespace_tid = read_namespace_tid(thread.tid);
        if (!cp_vector_push(threads, thread))
            return cp_fail_no_memory(error);
    }
    return cp_stack_copy_take(&snapshot->stacks, process, threads, error);
}

static cp_status take_rehearsal(struct snapshot *snapshot, struct clrpeek_error *error)
{
    cp_status status = take_sleepers(snapshot, error);
    if (!status && !snapshot->base.threads.count)
        status = take_live(snapshot, error);
    cp_snapshot_resume(&snapshot->base);
    snapshot->base.is_rehearsal = true;
    return status;
}

static cp_status take_from_core(struct snapshot *whole, struct clrpeek_error *error)
{
    struct cp_snapshot *snapshot = &whole->base;
    cp_os_threads *threads = &snapshot->threads;
    cp_status status = cp_core_copy_threads(snapshot->source, threads, error);
    size_t kept = 0;
    CP_FOR_EACH(thread, threads) {
        if (!cp_is_kernel_worker(snapshot->source->cpu, thread))
            threads->items[kept++] = *thread;
    }
    threads->count = kept;
    return status;
}

cp_status cp_snapshot_take(struct cp_source *source, struct cp_snapshot **snapshot,
                           struct clrpeek_error *error)
{
    return cp_snapshot_take_watched(source, &(struct cp_watch){0}, snapshot, error);
}

typedef cp_status snapshot_filler(struct snapshot *snapshot, struct clrpeek_error *error);

static cp_status take(struct cp_source *source, const struct cp_watch *watch, snapshot_filler *fill,
                      struct cp_snapshot **snapshot, struct clrpeek_error *error)
{
    struct snapshot *taken = calloc(1, sizeof(*taken));
    if (!taken)
        return cp_fail_no_memory(error);
    taken->base = (struct cp_snapshot){.memory = {read_memory}, .source = source, .watch = *watch};
    cp_status status = fill(taken, error);
    if (status) {
        cp_snapshot_destroy(&taken->base);
        return status;
    }
    taken->base.watch.spared = NULL; /* it was only borrowed */
    sort_threads(&taken->base);
    *snapshot = &taken->base;
    return CLRPEEK_OK;
}

cp_status cp_snapshot_take_watched(struct cp_source *source, const struct cp_watch *watch,
                                   struct cp_snapshot **snapshot, struct clrpeek_error *error)
{
    return take(source, watch, source->live ? take_live : take_from_core, snapshot, error);
}

cp_status cp_snapshot_take_rehearsal(struct cp_source *source, const struct cp_watch *watch,
                                     struct cp_snapshot **snapshot, struct clrpeek_error *error)
{
    return take(source, watch, take_rehearsal, snapshot, error);
}

cp_status cp_snapshot_take_none(struct cp_source *source, const struct cp_watch *watch,
                                struct cp_snapshot **snapshot, struct clrpeek_error *error)
{
    struct snapshot *taken = calloc(1, sizeof(*taken));
    if (!taken)
        return cp_fail_no_memory(error);
    taken->base = (struct cp_snapshot){.memory = {read_memory}, .source = source, .watch = *watch};
    *snapshot = &taken->base;
    return CLRPEEK_OK;
}

cp_status cp_snapshot_take_given(struct cp_source *source, const cp_os_threads *threads,
                                 struct cp_snapshot **snapshot, struct clrpeek_error *error)
{
    struct snapshot *taken = calloc(1, sizeof(*taken));
    if (!taken)
        return cp_fail_no_memory(error);
    taken->base = (struct cp_snapshot){{read_memory}, source, .is_rehearsal = true};
    cp_os_threads *own = &taken->base.threads;
    cp_status status =
        cp_vector_reserve(own, threads->count) ? CLRPEEK_OK : cp_fail_no_memory(error);
    while (!status && own->count < threads->count) {
        own->items[own->count] = threads->items[own->count];
        own->count++;
    }
    if (status ||
        (status = cp_stack_copy_take(&taken->stacks, cp_process_of(source), own, error))) {
        cp_snapshot_destroy(&taken->base);
        return status;
    }
    sort_threads(&taken->base);
    *snapshot = &taken->base;
    return CLRPEEK_OK;
}

void cp_snapshot_forget(struct cp_snapshot *snapshot)
{
    cp_page_cache_forget(&snapshot_of(snapshot)->later);
}

void cp_snapshot_shrink(struct cp_snapshot *snapshot)
{
    cp_page_cache_deinit(&snapshot_of(snapshot)->later);
}

/* ---- In batches ---- */

/* The directory has two links, and one more for each thread. */
static size_t count_threads(struct cp_source *source)
{
    struct stat info;
    return fstat(cp_process_of(source)->tasks, &info) == 0 ? cp_max(info.st_nlink, 2) - 2 : 0;
}

bool cp_source_is_crowded(struct cp_source *source)
{
    return source->live && count_threads(source) > CROWD;
}

static cp_status take_spared(struct snapshot *snapshot, struct clrpeek_error *error)
{
    struct cp_process *process = cp_process_of(snapshot->base.source);
    struct batches *batches = &snapshot->batches;
    if (!cp_proc_list(process->tasks, &batches->awake))
        return errno == ENOMEM ? cp_fail_no_memory(error) : cp_process_fail_gone(process, error);
    CP_CLEANUP(cp_map_deinit) struct cp_map asleep = {0};
    const struct cp_sleepers *spared = snapshot->base.watch.spared ?: &(struct cp_sleepers){0};
    CP_FOR_EACH(sleeper, spared) {
        struct cp_os_thread thread = cp_sleeper_thread(process->source.cpu, sleeper);
        if (process->nested)
            thread.namespace_tid = read_namespace_tid(thread.tid);
        if (!cp_vector_push(&snapshot->base.threads, thread) ||
            !cp_map_put(&asleep, (uint64_t)thread.tid, snapshot))
            return cp_fail_no_memory(error);
    }
    batches->listed_count = batches->awake.count;
    batches->awake.count = 0;
    for (size_t i = 0; i < batches->listed_count; i++) {
        if (!cp_map_get(&asleep, (uint64_t)batches->awake.items[i]))
            batches->awake.items[batches->awake.count++] = batches->awake.items[i];
    }
    size_t count = (batches->awake.count + BATCH_SIZE - 1) / BATCH_SIZE;
    if (!(batches->paused = cp_arena_new(&snapshot->names, struct cache, count + 1)))
        return cp_fail_no_memory(error);
    batches->count = count;
    batches->is_under_way = snapshot->base.is_batched = true;
    snapshot->base.is_piecemeal = count > 1;
    snapshot->base.taken_at_ns = cp_wall_clock();
    return cp_stack_copy_take(&snapshot->stacks, process, &snapshot->base.threads, error);
}

cp_status cp_snapshot_begin_batches(struct cp_source *source, const struct cp_watch *watch,
                                    struct cp_snapshot **snapshot, struct clrpeek_error *error)
{
    return take(source, watch, take_spared, snapshot, error);
}

static bool file_batch(struct snapshot *snapshot)
{
    CP_FOR_EACH(thread, &snapshot->base.threads) {
        thread->batch = snapshot->base.batch;
        if (!cp_vector_push(&snapshot->batches.threads, *thread))
            return false;
    }
    snapshot->base.threads.count = 0;
    return cp_stack_copy_absorb(&snapshot->batches.stacks, &snapshot->stacks);
}

static cp_status join_batches(struct snapshot *snapshot, struct clrpeek_error *error)
{
    struct batches *batches = &snapshot->batches;
    struct cp_source *source = snapshot->base.source;
    cp_os_threads *threads = &snapshot->base.threads;
    cp_vector_deinit(threads);
    cp_stack_copy_deinit(&snapshot->stacks);
    *threads = batches->threads;
    snapshot->stacks = batches->stacks;
    batches->threads = (cp_os_threads){0};
    batches->stacks = (struct cp_stack_copy){0};
    batches->is_under_way = false;
    cp_page_cache_forget(&snapshot->later);
    if (!threads->count)
        return cp_process_fail_gone(cp_process_of(source), error);
    cp_stack_copy_sort(&snapshot->stacks);
    sort_threads(&snapshot->base);
    return CLRPEEK_OK;
}

cp_status cp_snapshot_next_batch(struct cp_snapshot *snapshot, bool *is_whole,
                                 struct clrpeek_error *error)
{
    struct snapshot *whole = snapshot_of(snapshot);
    struct batches *batches = &whole->batches;
    cp_snapshot_resume(snapshot);
    cp_status status =
        cp_snapshot_poll(snapshot, "copying stacks", batches->next, batches->awake.count, error);
    if (status)
        return status;
    if (!file_batch(whole))
        return cp_fail_no_memory(error);
    size_t count = cp_min(batches->awake.count - batches->next, BATCH_SIZE);
    *is_whole = !count;
    if (*is_whole)
        return join_batches(whole, error);
    snapshot->batch++;
    status = stop_and_copy(whole, batches->awake.items + batches->next, count, error);
    batches->next += count;
    /* One stop among sleepers is one instant, unless a thread has come or gone. */
    snapshot->is_piecemeal |= count_threads(snapshot->source) != batches->listed_count ||
                              snapshot->threads.count + whole->pause.tracer.workers.count != count;
    return status;
}

static void batches_deinit(struct batches *batches)
{
    for (size_t i = 0; i < batches->count; i++)
        clear_cache(&batches->paused[i]);
    cp_vector_deinit(&batches->awake);
    cp_vector_deinit(&batches->threads);
    cp_stack_copy_deinit(&batches->stacks);
}

/* ---- Once it is taken ---- */

void cp_snapshot_resume(struct cp_snapshot *snapshot)
{
    cp_pause_end(&snapshot_of(snapshot)->pause);
    if (snapshot->instant)
        snapshot->source->instant = snapshot->instant;
    void (*work)(void *) = snapshot->after_resume;
    snapshot->after_resume = NULL;
    if (work)
        work(snapshot->resume_context);
}

bool cp_snapshot_is_frozen(const struct cp_snapshot *snapshot)
{
    if (snapshot->sampling || snapshot->is_rehearsal)
        return snapshot->is_rehearsal;
    return !snapshot->source->live ||
           (snapshot_of(snapshot)->pause.active && !cp_snapshot_overran(snapshot));
}

bool cp_snapshot_overran(const struct cp_snapshot *snapshot)
{
    return snapshot_of(snapshot)->pause.overran;
}

cp_status cp_snapshot_require_frozen(const struct cp_snapshot *snapshot,
                                     struct clrpeek_error *error)
{
    if (cp_snapshot_is_frozen(snapshot))
        return CLRPEEK_OK;
    if (cp_snapshot_overran(snapshot))
        return cp_watch_fail_overrun(&snapshot->watch, error);
    return cp_fail(error, CLRPEEK_INVALID, "this needs a snapshot that still holds its target");
}

cp_status cp_snapshot_require_heap(const struct cp_snapshot *snapshot, struct clrpeek_error *error)
{
    if (snapshot->instant && !cp_snapshot_overran(snapshot))
        return CLRPEEK_OK;
    return cp_snapshot_require_frozen(snapshot, error);
}

cp_status cp_snapshot_poll(const struct cp_snapshot *snapshot, const char *activity, uint64_t done,
                           uint64_t total, struct clrpeek_error *error)
{
    cp_status status = cp_watch_report(&snapshot->watch, activity, done, total, error);
    if (!status && cp_snapshot_overran(snapshot))
        return cp_watch_fail_overrun(&snapshot->watch, error);
    return status;
}

static int compare_tids(const void *tid, const void *thread)
{
    int32_t left = *(const int32_t *)tid, right = ((const struct cp_os_thread *)thread)->tid;
    return (left > right) - (left < right);
}

const struct cp_os_thread *cp_snapshot_find_thread(const struct cp_snapshot *snapshot, int32_t tid)
{
    const cp_os_threads *threads = &snapshot->threads;
    if (!threads->count || threads->items[0].tid == tid)
        return threads->count ? threads->items : NULL;
    return bsearch(&tid, threads->items + 1, threads->count - 1, sizeof(*threads->items),
                   compare_tids);
}

bool cp_snapshot_has_copied(const struct cp_snapshot *snapshot, uint64_t address)
{
    const struct cp_stack_run *run = cp_ranges_from(&snapshot_of(snapshot)->stacks.runs, address);
    return run && cp_range_contains(run->range, address);
}

const char *cp_snapshot_thread_name(struct cp_snapshot *snapshot, int32_t tid)
{
    if (!snapshot->source->live)
        return NULL;
    char path[sizeof("task/-2147483648/comm")];
    snprintf(path, sizeof(path), "task/%d/comm", tid);
    size_t size;
    CP_AUTO_FREE char *line = cp_proc_read(snapshot->source->pid, path, &size);
    return line && size > 1 ? cp_arena_strndup(&snapshot_of(snapshot)->names, line, size - 1)
                            : NULL;
}

uint64_t cp_thread_blocked_signals(const struct cp_source *source,
                                   const struct cp_os_thread *thread)
{
    struct cp_proc_status status;
    if (!source->live)
        return thread->blocked_signals;
    return cp_proc_read_status(thread->tid, &status) ? status.blocked_signals : 0;
}

void cp_snapshot_destroy(struct cp_snapshot *snapshot)
{
    if (!snapshot)
        return;
    struct snapshot *whole = snapshot_of(snapshot);
    cp_pause_end(&whole->pause);
    cp_tracer_deinit(&whole->pause.tracer);
    cp_stack_copy_deinit(&whole->stacks);
    clear_cache(&whole->paused);
    cp_page_cache_deinit(&whole->later);
    batches_deinit(&whole->batches);
    cp_arena_deinit(&whole->names);
    cp_vector_deinit(&snapshot->threads);
    cp_notes_deinit(&snapshot->notes);
    free(whole);
}
