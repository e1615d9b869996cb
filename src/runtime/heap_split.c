#include "runtime/heap_split.h"

#include <stdatomic.h>

#include "base/holes.h"
#include "base/parallel.h"

enum {
    PIECE_SIZE = 4 << 20,
    LARGE_RANGE_MIN = 4 * PIECE_SIZE,
    /* Pieces are walked in waves, so that few tallies wait to be kept. */
    PIECES_PER_WORKER = 8,
    /* A guess starts this far before its piece, which is more than a small object's size. A walk
     * from a false start mostly fails on the way, or falls in step with the real objects. */
    RUN_IN = 96 << 10,
    FALSE_STARTS_MAX = 8,
};

/* The objects that start below `limit`, and not below that of the piece before. */
struct piece {
    uint64_t limit;
    uint64_t from;    /* 0 until it is guessed or known */
    uint64_t reached; /* where the next object starts; below `limit` if the walk failed there */
    bool is_due;

    struct cp_worker *worker;
    cp_tallies tallies;
    uint64_t free_bytes;
    cp_range_set gaps;
};

struct job {
    struct cp_split *split;
    struct cp_scan scan;
    pthread_t caller;
    uint64_t total_bytes, done_bytes;
    struct cp_worker *_Atomic failed; /* the first that did */

    /* Of the range at hand. */
    const struct cp_heap_range *range;
    uint64_t reached; /* by the pieces that are kept */
    cp_range_set gaps;

    struct piece pieces[CP_WORKER_MAX * PIECES_PER_WORKER];
    size_t piece_count;
    _Atomic size_t next_piece;
};

#define SWAP(a, b)                                                                                 \
    do {                                                                                           \
        __typeof__(a) other_ = (a);                                                                \
        (a) = (b);                                                                                 \
        (b) = other_;                                                                              \
    } while (0)

/* ---- The workers ---- */

static cp_status check_in(struct cp_worker *worker, CP_UNUSED size_t bytes_passed)
{
    const struct job *job = worker->owner;
    if (job->failed)
        return CLRPEEK_CANCELLED;
    if (!pthread_equal(pthread_self(), job->caller))
        return CLRPEEK_OK;
    return cp_snapshot_poll(job->split->heap->runtime->snapshot, job->split->activity,
                            job->done_bytes + (job->reached - job->range->range.start),
                            job->total_bytes, &worker->error);
}

/* What it finds goes to the piece, and the worker's own census stays as it is. */
static uint64_t walk(const struct job *job, struct piece *piece, uint64_t from, uint64_t limit)
{
    struct cp_worker *worker = piece->worker;
    uint32_t generation = job->range->generation;
    piece->tallies.count = piece->free_bytes = worker->gaps.count = 0;
    if (from >= limit || job->failed || worker->status) {
        piece->gaps.count = 0;
        return from;
    }
    SWAP(worker->census[generation], piece->tallies);
    SWAP(worker->free_bytes[generation], piece->free_bytes);
    worker->scanner.limit = limit;
    cp_worker_scan(worker, job->range, from);
    worker->scanner.limit = 0;
    SWAP(worker->census[generation], piece->tallies);
    SWAP(worker->free_bytes[generation], piece->free_bytes);
    SWAP(worker->gaps, piece->gaps);
    return worker->scanner.reached;
}

/* The first object from `start` on, as far as the bytes before it can tell; or 0. */
static uint64_t guess(const struct job *job, struct piece *piece, uint64_t start)
{
    const struct cp_heap *heap = job->split->heap;
    const struct cp_heap_ops *ops = heap->runtime->backend->heap;
    if (cp_range_set_has(&heap->unused, start - 1))
        return walk(job, piece, start - 1, start);
    struct cp_range rest = {start - RUN_IN, start};
    for (unsigned i = 0; i < FALSE_STARTS_MAX; i++) {
        uint64_t from = ops->guess_object(&piece->worker->scanner, job->range, rest);
        uint64_t reached = from ? walk(job, piece, from, start) : 0;
        if (!from || reached >= start)
            return reached;
        rest.start = reached + CP_OBJECT_ALIGNMENT;
    }
    return 0;
}

static void work(void *context, size_t number)
{
    CP_IGNORE_HOLES();
    struct job *job = context;
    struct cp_worker *worker = job->split->workers[number], *none = NULL;
    for (size_t i; !job->failed && (i = job->next_piece++) < job->piece_count;) {
        struct piece *piece = &job->pieces[i];
        if (!piece->is_due)
            continue;
        piece->worker = worker;
        cp_worker_begin(worker, &job->scan);
        worker->read_limit = piece->limit;
        /* A scan of nothing tells the worker which range it is in. */
        cp_worker_scan(worker, job->range, job->range->range.end);
        if (!piece->from)
            piece->from = guess(job, piece, piece[-1].limit);
        piece->reached = piece->from ? walk(job, piece, piece->from, piece->limit) : 0;
        piece->is_due = false;
        if (worker->status)
            atomic_compare_exchange_strong(&job->failed, &none, worker);
    }
}

static bool hire(struct job *job, unsigned wanted)
{
    struct cp_split *split = job->split;
    for (; split->worker_count < wanted; split->worker_count++) {
        struct cp_worker **worker = &split->workers[split->worker_count];
        if (!*worker && !(*worker = cp_worker_create(split->heap, split->worker_count)))
            return false;
        (*worker)->owner = job;
        (*worker)->check = check_in;
    }
    return true;
}

/* ---- Keeping what is confirmed ---- */

static bool keep(struct job *job, const struct piece *piece)
{
    uint32_t generation = job->range->generation;
    cp_tallies *census = &piece->worker->census[generation];
    for (size_t type = 0; type < piece->tallies.count; type++) {
        if (type == census->count && !cp_vector_push(census, (struct cp_tally){0}))
            return false;
        census->items[type].count += piece->tallies.items[type].count;
        census->items[type].bytes += piece->tallies.items[type].bytes;
    }
    piece->worker->free_bytes[generation] += piece->free_bytes;
    job->reached = piece->reached;
    /* Damage is told with the object before it, so no cut comes between the two. */
    bool is_cut = piece->from > job->range->range.start && piece->reached > piece->from;
    return cp_range_set_add_all(&job->gaps, &piece->gaps) &&
           (!is_cut || cp_vector_push(&job->split->cuts, piece->from));
}

/* The first piece that is not kept has a known start. Any later one that disagrees with the piece
 * before it has most likely guessed wrong too, and need not wait its turn. */
static unsigned plan_repairs(struct job *job, struct piece *first)
{
    unsigned count = 1;
    first->from = job->reached;
    first->is_due = true;
    for (struct piece *piece = first + 1; piece < job->pieces + job->piece_count; piece++) {
        const struct piece *before = piece - 1;
        if (before->is_due || before->reached < before->limit || before->reached == piece->from ||
            before->reached >= piece->limit)
            continue;
        piece->from = before->reached;
        piece->is_due = true;
        count++;
    }
    return count;
}

static void plan_wave(struct job *job)
{
    uint64_t limit = job->reached, end = job->range->range.end;
    size_t most = (size_t)job->split->worker_count * PIECES_PER_WORKER;
    for (job->piece_count = 0; job->piece_count < most && limit < end; job->piece_count++) {
        struct piece *piece = &job->pieces[job->piece_count];
        piece->from = job->piece_count ? 0 : limit;
        piece->limit = limit = limit + cp_min(end - limit, PIECE_SIZE);
        piece->is_due = true;
    }
}

/* Each pass keeps at least one more piece, or ends the wave. False when memory runs out. */
static bool walk_wave(struct job *job)
{
    struct piece *next = job->pieces, *end = next + job->piece_count;
    for (size_t due = job->piece_count;; due = plan_repairs(job, next)) {
        unsigned count = (unsigned)cp_min(job->split->worker_count, due);
        job->next_piece = (size_t)(next - job->pieces);
        cp_parallel_for(count, count, work, job);
        for (; next < end; next++) {
            if (job->reached >= next->limit)
                continue;
            if (next->is_due || next->from != job->reached)
                break;
            if (!keep(job, next))
                return false;
            if (next->reached < next->limit)
                return true;
        }
        if (next == end || job->failed)
            return true;
    }
}

static bool count_range(struct job *job, const struct cp_heap_range *range)
{
    struct cp_split *split = job->split;
    cp_range_set *gaps = &job->gaps;
    job->range = range;
    job->reached = range->range.start;
    gaps->count = 0;
    do {
        plan_wave(job);
        if (!walk_wave(job))
            return false;
    } while (!job->failed && job->reached < range->range.end &&
             job->reached >= job->pieces[job->piece_count - 1].limit);

    /* A survey can go on later only from the end of an object, as in heap_round.c. */
    uint64_t end = job->reached;
    if (end < range->range.end && gaps->count && gaps->items[gaps->count - 1].end == end)
        end = gaps->items[--gaps->count].start;
    job->done_bytes += end - range->range.start;
    /* Each range has an entry of its own, even where two touch. */
    return (!split->gaps || cp_range_set_add_all(&split->gaps[range->generation], gaps)) &&
           (end == range->range.start ||
            cp_vector_push(&split->counted, (struct cp_range){range->range.start, end}));
}

/* One that is no more than a worker's share of the heap keeps no other worker waiting. */
static bool is_large(const struct job *job, const struct cp_heap_range *range, unsigned workers)
{
    uint64_t share = job->total_bytes / workers, size = cp_range_size(range->range);
    return !(job->split->skipped_generations >> range->generation & 1) && size >= LARGE_RANGE_MIN &&
           size > share + (job->split->wants_only_cuts ? share / 3 : 0);
}

cp_status cp_split_count(struct cp_split *split, struct clrpeek_error *error)
{
    struct cp_heap *heap = split->heap;
    if (!heap->runtime->backend->heap->guess_object)
        return CLRPEEK_OK;
    struct job job = {
        .split = split,
        .scan = {CP_SCAN_CENSUS, .lists_gaps = split->gaps, .stops_at_damage = true},
        .caller = pthread_self(),
    };
    CP_FOR_EACH(range, &heap->ranges)
        job.total_bytes += cp_range_size(range->range);
    unsigned workers = cp_min(cp_usable_cpus(), CP_WORKER_MAX);
    bool done = true;
    CP_FOR_EACH(range, &heap->ranges) {
        if (done && !job.failed && is_large(&job, range, workers))
            done = hire(&job, workers) && count_range(&job, range);
    }
    for (size_t i = 0; i < CP_COUNT_OF(job.pieces); i++) {
        cp_vector_deinit(&job.pieces[i].tallies);
        cp_vector_deinit(&job.pieces[i].gaps);
    }
    cp_vector_deinit(&job.gaps);
    const struct cp_worker *failed = job.failed;
    if (!done)
        return cp_fail_no_memory(error);
    return failed ? cp_fail(error, failed->status, "%s", failed->error.message) : CLRPEEK_OK;
}

/* ---- Using what it has found ---- */

uint64_t cp_split_uncounted(const struct cp_split *split, struct cp_range range)
{
    const struct cp_range *counted = cp_ranges_from(&split->counted, range.start);
    return counted && counted->start <= range.start ? cp_min(counted->end, range.end) : range.start;
}

bool cp_split_cut_ranges(const struct cp_split *split)
{
    __typeof__(split->heap->ranges) *ranges = &split->heap->ranges;
    if (!split->cuts.count)
        return true;
    if (!cp_vector_reserve(ranges, ranges->count + split->cuts.count))
        return false;
    const uint64_t *cut = split->cuts.items, *end = cut + split->cuts.count;
    for (size_t i = 0, count = ranges->count; i < count; i++) {
        struct cp_heap_range *rest = &ranges->items[i];
        for (; cut < end && *cut < rest->range.end; rest->range.start = *cut++) {
            ranges->items[ranges->count] = *rest;
            ranges->items[ranges->count++].range.end = *cut;
        }
    }
    cp_vector_sort(ranges, cp_ranges_compare);
    split->heap->worker_count = cp_max(split->heap->worker_count, split->worker_count);
    return true;
}

void cp_split_deinit(struct cp_split *split)
{
    cp_vector_deinit(&split->counted);
    cp_vector_deinit(&split->cuts);
}
