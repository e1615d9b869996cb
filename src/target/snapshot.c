#include <stdio.h>

#include "base/clock.h"
#include "target/core.h"
#include "target/pause.h"
#include "target/ranges.h"
#include "target/stack_copy.h"

enum {
    /* Reads in the pause are few and scattered, and each costs the target time. */
    PAUSED_BLOCK = 256,
    PAUSED_BYTES_MAX = 32 << 20,
    LATER_BLOCK = 2048,
    LATER_BYTES_MAX = 8 << 20,
};

struct cache {
    struct cp_map blocks; /* by address */
    struct cp_arena arena;
};

struct snapshot {
    struct cp_snapshot base;
    struct cp_pause pause;
    struct cp_stack_copy stacks;
    struct cache paused; /* never forgets; once full, it takes no more */
    struct cache later;  /* starts afresh when full */
    struct cp_arena names;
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
static struct cp_span cached_bytes(struct cache *cache, size_t block_size, struct cp_memory *memory,
                                   uint64_t address)
{
    uint64_t start = cp_align_down(address, block_size);
    uint8_t *block = cp_map_get(&cache->blocks, start);
    if (!block && memory) {
        uint8_t bytes[LATER_BLOCK];
        size_t done;
        if (memory->read(memory, start, bytes, block_size, &done) ||
            !(block = cp_arena_copy(&cache->arena, bytes, block_size)) ||
            !cp_map_put(&cache->blocks, start, block))
            return (struct cp_span){0};
    }
    return cp_span_from((struct cp_span){block, block_size}, address - start);
}

static struct cp_span remembered_bytes(struct snapshot *snapshot, uint64_t address)
{
    struct cp_memory *memory = &snapshot->base.source->memory;
    bool has_room = snapshot->paused.blocks.count < PAUSED_BYTES_MAX / PAUSED_BLOCK;
    bool keeps = snapshot->pause.active && !snapshot->base.is_sweeping && has_room;
    struct cp_span bytes =
        cached_bytes(&snapshot->paused, PAUSED_BLOCK, keeps ? memory : NULL, address);
    if (bytes.data || keeps)
        return bytes;

    if (snapshot->later.blocks.count >= LATER_BYTES_MAX / LATER_BLOCK)
        clear_cache(&snapshot->later);
    bytes = cached_bytes(&snapshot->later, LATER_BLOCK, memory, address);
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

static cp_status take_live(struct snapshot *snapshot, struct clrpeek_error *error)
{
    struct cp_process *process = cp_process_of(snapshot->base.source);
    struct cp_tracer *tracer = &snapshot->pause.tracer;
    *tracer = (struct cp_tracer){.process = process, .snapshot = &snapshot->base};
    cp_status status = cp_tracer_prepare(tracer, error);
    if (status)
        return status;
    CP_CLEANUP(cp_map_deinit) struct cp_map namespace_tids = {0};
    if (!cp_stack_copy_prepare(&snapshot->stacks, tracer->listed.count) ||
        (process->nested && !learn_namespace_tids(snapshot, &namespace_tids)))
        return cp_fail_no_memory(error);

    if ((status = cp_pause_begin(&snapshot->pause, error)))
        return status;
    if (process->nested) {
        CP_FOR_EACH(thread, &snapshot->base.threads) {
            const int32_t *known = cp_map_get(&namespace_tids, (uint64_t)thread->tid);
            thread->namespace_tid = known ? *known : read_namespace_tid(thread->tid);
        }
    }
    return cp_stack_copy_take(&snapshot->stacks, process, &snapshot->base.threads, error);
}

cp_status cp_snapshot_take(struct cp_source *source, struct cp_snapshot **snapshot,
                           struct clrpeek_error *error)
{
    return cp_snapshot_take_watched(source, &(struct cp_watch){0}, snapshot, error);
}

cp_status cp_snapshot_take_watched(struct cp_source *source, const struct cp_watch *watch,
                                   struct cp_snapshot **snapshot, struct clrpeek_error *error)
{
    struct snapshot *taken = calloc(1, sizeof(*taken));
    if (!taken)
        return cp_fail_no_memory(error);
    taken->base = (struct cp_snapshot){.memory = {read_memory}, .source = source, .watch = *watch};
    cp_os_threads *threads = &taken->base.threads;
    cp_status status =
        source->live ? take_live(taken, error) : cp_core_copy_threads(source, threads, error);
    if (status) {
        cp_snapshot_destroy(&taken->base);
        return status;
    }
    qsort_r(threads->items, threads->count, sizeof(*threads->items), compare_threads, &source->pid);
    *snapshot = &taken->base;
    return CLRPEEK_OK;
}

void cp_snapshot_resume(struct cp_snapshot *snapshot)
{
    cp_pause_end(&snapshot_of(snapshot)->pause);
}

bool cp_snapshot_is_frozen(const struct cp_snapshot *snapshot)
{
    if (snapshot->sampling)
        return false;
    return !snapshot->source->live ||
           (snapshot_of(snapshot)->pause.active && !cp_snapshot_overran(snapshot));
}

bool cp_snapshot_overran(const struct cp_snapshot *snapshot)
{
    return snapshot_of(snapshot)->pause.overran;
}

cp_status cp_snapshot_fail_overrun(const struct cp_snapshot *snapshot, struct clrpeek_error *error)
{
    return cp_fail(error, CLRPEEK_LIMIT,
                   "gave up, and let the process go on, when the pause reached its limit of %g ms; "
                   "allow a longer pause, or inspect a core",
                   (double)snapshot->watch.max_pause_ns / CP_MILLISECOND);
}

cp_status cp_snapshot_require_frozen(const struct cp_snapshot *snapshot,
                                     struct clrpeek_error *error)
{
    if (cp_snapshot_is_frozen(snapshot))
        return CLRPEEK_OK;
    if (cp_snapshot_overran(snapshot))
        return cp_snapshot_fail_overrun(snapshot, error);
    return cp_fail(error, CLRPEEK_INVALID, "this needs a snapshot that still holds its target");
}

cp_status cp_snapshot_poll(const struct cp_snapshot *snapshot, const char *activity, uint64_t done,
                           uint64_t total, struct clrpeek_error *error)
{
    const struct cp_watch *watch = &snapshot->watch;
    if (watch->progress && watch->progress(watch->context, activity, done, total))
        return cp_fail(error, CLRPEEK_CANCELLED, "interrupted while %s", activity);
    return cp_snapshot_overran(snapshot) ? cp_snapshot_fail_overrun(snapshot, error) : CLRPEEK_OK;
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
    clear_cache(&whole->later);
    cp_arena_deinit(&whole->names);
    cp_vector_deinit(&snapshot->threads);
    cp_notes_deinit(&snapshot->notes);
    free(whole);
}
