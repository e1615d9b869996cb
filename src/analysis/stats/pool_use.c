#include "analysis/stats/pool_use.h"

#include "analysis/threads/pool.h"
#include "runtime/cache.h"
#include "runtime/roots.h"
#include "runtime/vitals.h"

static const enum cp_field_id FIELDS[CP_STATIC_COUNT] = {
    [CP_STATIC_QUEUE] = CP_FIELD_POOL_QUEUE,
    [CP_STATIC_LOCAL_QUEUES] = CP_FIELD_POOL_LOCAL_QUEUES,
    [CP_STATIC_WORKERS] = CP_FIELD_WORKERS,
    [CP_STATIC_CONTENTIONS] = CP_FIELD_LOCK_CONTENTIONS,
};

static cp_status find_static(struct cp_runtime *runtime, const struct cp_classlib_row *row,
                             uint64_t *address, struct clrpeek_error *error)
{
    const struct cp_counter_ops *ops = runtime->backend->vitals->counters;
    if (ops->find_static)
        return ops->find_static(runtime, row, address, error);
    const struct cp_static_query query = {
        cp_classlib_row(cp_classlib_of(runtime), CP_ROW_TYPE, row->owner)->names,
        .field_name = row->names};
    return runtime->backend->roots->find_static(runtime, &query, address, error);
}

void cp_counted_statics_find(struct cp_counted_statics *statics, struct cp_runtime *runtime)
{
    for (size_t i = 0; i < CP_STATIC_COUNT; i++) {
        if (statics->addresses[i])
            continue;
        CP_NOTES_SCOPE(scope, runtime);
        const struct cp_classlib_row *row =
            cp_classlib_row(cp_classlib_of(runtime), CP_ROW_STATIC, FIELDS[i]);
        struct clrpeek_error error;
        uint64_t address = 0;
        cp_status status = row ? find_static(runtime, row, &address, &error) : CLRPEEK_NOT_FOUND;
        if (status && status != CLRPEEK_NOT_FOUND)
            cp_note_failure(runtime->notes, CP_VALUES_MISSING, &error);
        statics->addresses[i] = status ? 0 : address;
        /* A search that met damage proves no absence. */
        statics->is_lost[i] = status && (scope.notes.gaps || scope.notes.hole);
    }
}

/* The word in a static, which is 0 before its first use. */
static bool read_static(const struct cp_counted_statics *statics, struct cp_runtime *runtime,
                        enum cp_counted_static which, uint64_t *word)
{
    struct cp_reader reader = cp_reader_over(&runtime->snapshot->memory);
    uint64_t address = statics->addresses[which];
    *word = address ? cp_read_pointer(&reader, address) : 0;
    return !statics->is_lost[which] && !reader.status;
}

static bool read_object(const struct cp_counted_statics *statics, struct cp_runtime *runtime,
                        enum cp_counted_static which, struct cp_datum *object)
{
    uint64_t address;
    bool is_read = read_static(statics, runtime, which, &address);
    *object = cp_object_at(runtime, address);
    return is_read && (!address || object->shape);
}

/* A head that is read after its tail may have passed it, and the difference then wraps around. */
static uint64_t count_queued(const struct cp_counted_statics *statics, struct cp_runtime *runtime)
{
    struct cp_datum shared, local_queues;
    uint64_t count;
    bool is_read = read_object(statics, runtime, CP_STATIC_QUEUE, &shared) &&
                   read_object(statics, runtime, CP_STATIC_LOCAL_QUEUES, &local_queues) &&
                   cp_pool_count_queued(shared, local_queues, &count);
    return is_read && count <= INT32_MAX ? count : CLRPEEK_UNKNOWN;
}

/* It mirrors ThreadInt64PersistentCounter.Count. */
static uint64_t sum_shares(struct cp_datum counter)
{
    struct cp_datum head = cp_datum_follow(counter, CP_FIELD_COUNTER_SHARES), share = head;
    uint64_t sum, count;
    if (!cp_datum_number(counter, CP_FIELD_COUNTER_REST, &sum))
        return CLRPEEK_UNKNOWN;
    for (unsigned i = 0; i < CP_THREAD_MAX && cp_datum_number(share, CP_FIELD_SHARE_COUNT, &count);
         i++) {
        sum += count;
        share = cp_datum_follow(share, CP_FIELD_SHARE_NEXT);
        if (share.address == head.address)
            return sum;
    }
    return CLRPEEK_UNKNOWN;
}

static bool count_workers(const struct cp_counted_statics *statics, struct cp_runtime *runtime,
                          struct clrpeek_stats *stats, struct clrpeek_totals *totals)
{
    struct cp_datum workers;
    if (!read_object(statics, runtime, CP_STATIC_WORKERS, &workers))
        return false;
    struct cp_datum counts =
        cp_datum_field(cp_datum_field(workers, CP_FIELD_WORKERS_STATE), CP_FIELD_WORKER_COUNTS);
    uint64_t bits = 0;
    if (workers.shape && !cp_datum_number(counts, CP_FIELD_WORKER_COUNT_BITS, &bits))
        return false;
    stats->pool_threads = (uint16_t)(bits >> CP_ALL_WORKERS_SHIFT);
    stats->pool_busy = (uint16_t)(bits >> CP_BUSY_WORKERS_SHIFT);
    totals->completed_items =
        workers.shape ? sum_shares(cp_datum_follow(workers, CP_FIELD_COMPLETED_ITEMS)) : 0;
    return totals->completed_items != CLRPEEK_UNKNOWN;
}

bool cp_pool_use_read(const struct cp_counted_statics *statics, struct cp_runtime *runtime,
                      struct clrpeek_stats *stats, struct clrpeek_totals *totals)
{
    stats->pool_queued = count_queued(statics, runtime);
    /* Mono's workers are the engine's own business. */
    bool has_workers = cp_classlib_row(cp_classlib_of(runtime), CP_ROW_STATIC, CP_FIELD_WORKERS);
    return (!has_workers || count_workers(statics, runtime, stats, totals)) &&
           stats->pool_queued != CLRPEEK_UNKNOWN;
}

uint64_t cp_lock_contentions_read(const struct cp_counted_statics *statics,
                                  struct cp_runtime *runtime)
{
    uint64_t count;
    return read_static(statics, runtime, CP_STATIC_CONTENTIONS, &count) ? count : CLRPEEK_UNKNOWN;
}
