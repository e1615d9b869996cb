#include "analysis/profile/idleness.h"

#include "export/flame_folding.h"

static cp_roles roles_of(struct cp_idleness *idleness, struct cp_namer *namer,
                         const struct clrpeek_function *function)
{
    const cp_roles *known = cp_map_get(&idleness->roles, function->index);
    if (known)
        return *known;
    cp_roles roles = cp_namer_roles(namer, function);
    cp_roles *kept = cp_arena_copy(&idleness->arena, &roles, sizeof(roles));
    if (!kept || !cp_map_put(&idleness->roles, function->index, kept))
        cp_allocation_failed();
    return roles;
}

/* As a consumer of a queue does, or a loop with a timer. */
static bool waits_for_signal(cp_roles roles)
{
    bool is_lock = cp_has_role(roles, CP_METHOD_LOCK) || cp_has_role(roles, CP_METHOD_MONITOR) ||
                   cp_has_role(roles, CP_METHOD_RWLOCK) || cp_has_role(roles, CP_METHOD_TASK);
    return !is_lock &&
           (cp_has_role(roles, CP_METHOD_SLEEP) || cp_has_role(roles, CP_METHOD_PULSE) ||
            cp_has_role(roles, CP_METHOD_HANDLE) || cp_has_role(roles, CP_METHOD_HANDLES) ||
            cp_has_role(roles, CP_METHOD_SLIM_EVENT) ||
            cp_has_role(roles, CP_METHOD_SLIM_SEMAPHORE));
}

/* A pool's worker spins for a while before it sleeps, and on a crowded machine for long. */
static bool spins_for_work(struct cp_idleness *idleness, struct cp_namer *namer,
                           const cp_locations *stack)
{
    cp_roles roles = 0;
    CP_FOR_EACH(location, stack) {
        const struct clrpeek_function *function = (*location)->function;
        if (function->flags & CLRPEEK_FUNCTION_IS_SERVICE ||
            (function->kind == CLRPEEK_FUNCTION_MANAGED &&
             !(function->flags &
               (CLRPEEK_FUNCTION_IN_CORE_LIBRARY | CLRPEEK_FUNCTION_IS_GENERATED))))
            return false;
        roles |= roles_of(idleness, namer, function);
    }
    return cp_has_role(roles, CP_METHOD_POOL_WORKER) && !cp_has_role(roles, CP_METHOD_WORK_ITEM);
}

bool cp_is_idle(struct cp_idleness *idleness, struct cp_namer *namer, const cp_locations *stack,
                bool is_asleep)
{
    if (!is_asleep)
        return spins_for_work(idleness, namer, stack);
    cp_roles roles = 0;
    const struct clrpeek_function *users = NULL;
    size_t users_count = 0;
    bool has_package = false;
    CP_FOR_EACH(location, stack) {
        const struct clrpeek_function *function = (*location)->function;
        roles |= roles_of(idleness, namer, function);
        /* A host that is still starting has frames of the program's inside this one. */
        if (!users && !has_package && cp_has_role(roles, CP_METHOD_RUNS_HOST))
            return true;
        has_package |= function->origin == CLRPEEK_ORIGIN_PACKAGE;
        if (cp_may_be_users(function)) {
            users = function;
            users_count++;
        }
    }
    if (cp_has_role(roles, CP_METHOD_WORK_ITEM))
        return false;
    /* The main thread only keeps the process alive while an async Main runs. */
    if (users)
        return users_count == 1 && strstr(users->name, ".Main(") &&
               cp_has_role(roles, CP_METHOD_AWAITER);
    return !has_package || waits_for_signal(roles);
}

void cp_idleness_deinit(struct cp_idleness *idleness)
{
    cp_map_deinit(&idleness->roles);
    cp_arena_deinit(&idleness->arena);
}
