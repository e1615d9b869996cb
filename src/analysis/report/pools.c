/* Pools of connections, and semaphores. Neither a semaphore's waiter nor a pool's lent connection
 * refers back to what it belongs to, so those are looked for on the heap, when first needed. */
#include "analysis/report/calls.h"

enum {
    WAITERS_MAX = 2 * 1000 * 1000
};

struct clrpeek_pool *cp_calls_pool(struct cp_calls *calls, uint64_t object)
{
    struct clrpeek_pool *pool = cp_map_get(&calls->pools_by_object, object);
    if (pool)
        return pool;
    pool = cp_arena_new(calls->runtime->arena, struct clrpeek_pool, 1);
    if (!pool || !cp_map_put(&calls->pools_by_object, object, pool) ||
        !cp_vector_push(&calls->pools, pool)) {
        calls->lacks_memory = true;
        return NULL;
    }
    pool->object = object;
    return pool;
}

typedef void object_visitor(struct cp_calls *calls, struct cp_datum object);

static void visit_instances(struct cp_calls *calls, cp_shape_filter *is_wanted,
                            object_visitor *visit)
{
    struct clrpeek_error error;
    cp_addresses found = {0};
    if (cp_instances_by_shape(calls->runtime->heap, is_wanted, &found, &error))
        cp_note_failure(calls->runtime->notes, CP_WAITS_UNKNOWN, &error);
    CP_FOR_EACH(address, &found)
        visit(calls, cp_object_at(calls->runtime, *address));
    cp_vector_deinit(&found);
}

static void file_under(struct cp_calls *calls, struct cp_map *map, uint64_t key, uint64_t object)
{
    calls->lacks_memory |= !cp_map_put(map, key, (void *)(uintptr_t)object);
}

static struct cp_datum look_up(struct cp_calls *calls, const struct cp_map *map, uint64_t key)
{
    return cp_object_at(calls->runtime, (uintptr_t)cp_map_get(map, key));
}

static bool is_semaphore(CP_UNUSED struct cp_runtime *runtime, const struct cp_shape *shape)
{
    return cp_shape_is(shape, CP_TYPE_SLIM_SEMAPHORE);
}

static void list_waiters(struct cp_calls *calls, struct cp_datum semaphore)
{
    struct cp_map *waiters = &calls->semaphores_by_waiter;
    for (struct cp_datum waiter = cp_datum_follow(semaphore, CP_FIELD_SEMAPHORE_FIRST_WAITER);
         waiter.shape && !cp_map_get(waiters, waiter.address) && waiters->count < WAITERS_MAX &&
         !calls->lacks_memory;
         waiter = cp_datum_follow(waiter, CP_FIELD_SEMAPHORE_NEXT_WAITER))
        file_under(calls, waiters, waiter.address, semaphore.address);
}

struct cp_datum cp_calls_semaphore_of(struct cp_calls *calls, uint64_t waiter)
{
    if (!calls->has_semaphores)
        visit_instances(calls, is_semaphore, list_waiters);
    calls->has_semaphores = true;
    return look_up(calls, &calls->semaphores_by_waiter, waiter);
}

static bool is_sql_pool(CP_UNUSED struct cp_runtime *runtime, const struct cp_shape *shape)
{
    return cp_shape_is(shape, CP_TYPE_SQL_SERVER_POOL);
}

/* A group has a pool for each identity, and one that was cleared stays behind, empty. */
static void file_sql_pool(struct cp_calls *calls, struct cp_datum pool)
{
    uint64_t group = cp_datum_number_or_zero(pool, CP_FIELD_SETTINGS);
    if (group && cp_datum_number_or_zero(pool, CP_FIELD_POOL_SIZE))
        file_under(calls, &calls->sql_pools_by_group, group, pool.address);
}

struct cp_datum cp_calls_sql_pool_of(struct cp_calls *calls, struct cp_datum group)
{
    if (!calls->has_sql_pools)
        visit_instances(calls, is_sql_pool, file_sql_pool);
    calls->has_sql_pools = true;
    return look_up(calls, &calls->sql_pools_by_group, group.address);
}

static bool is_loan(CP_UNUSED struct cp_runtime *runtime, const struct cp_shape *shape)
{
    return cp_shape_is(shape, CP_TYPE_HTTP_BODY) || cp_shape_is(shape, CP_TYPE_POSTGRES_CONNECTION);
}

static void wish_for_holder(struct cp_calls *calls, struct cp_datum loan)
{
    struct cp_datum connection = cp_datum_follow(loan, CP_FIELD_CONNECTION);
    struct clrpeek_pool *pool =
        cp_map_get(&calls->pools_by_object, cp_datum_number_or_zero(connection, CP_FIELD_OWN_POOL));
    if (pool && pool->forgotten_count && !cp_map_get(&calls->used_connections, connection.address))
        cp_wishes_add(calls->wishes, &pool->forgotten_holder, CP_HOLDER_USERS, loan.address);
}

void cp_calls_find_forgotten(struct cp_calls *calls)
{
    bool has_any = false;
    CP_FOR_EACH(each, &calls->pools) {
        struct clrpeek_pool *pool = *each;
        if (pool->protocol && pool->waiter_count)
            pool->forgotten_count = pool->limit - cp_min(pool->limit, pool->user_count);
        else if (pool->waiter_count && !pool->field)
            cp_wishes_add(calls->wishes, &pool->field, CP_HOLDER_DIRECT, pool->object);
        has_any |= pool->forgotten_count != 0;
    }
    if (has_any)
        visit_instances(calls, is_loan, wish_for_holder);
}
