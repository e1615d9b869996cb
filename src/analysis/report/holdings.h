/* The objects that a call has at hand, which say whom it is talking to. They are the roots of a
 * thread's frames, or what a pending async method has saved. Compilers keep only what will be used
 * again, so callers look for objects by their types, wherever those are. */
#pragma once

#include <clrpeek/threads.h>

#include "runtime/objects.h"

/* The innermost first. */
typedef CP_VECTOR(struct cp_datum) cp_holdings;

static inline void cp_holdings_deinit(cp_holdings *holdings)
{
    cp_vector_deinit(holdings);
}

#define CP_AUTO_HOLDINGS CP_CLEANUP(cp_holdings_deinit)

/* Adds those of the thread's frames within `limit`, or of all its frames if that is NULL. */
void cp_holdings_add_thread(cp_holdings *holdings, struct cp_runtime *runtime,
                            const struct clrpeek_thread *thread, const struct clrpeek_frame *limit);

/* Adds an object that stands in a chain of awaits, and those that it has saved. */
void cp_holdings_add_call(cp_holdings *holdings, struct cp_datum call);

/* Adds a delegate's target, a wrapper's continuation, or the variables of a closure. */
void cp_holdings_add_captured(cp_holdings *holdings, struct cp_datum object);

/* The first of this type, or an absent datum. */
struct cp_datum cp_holdings_find(const cp_holdings *holdings, struct cp_runtime *runtime,
                                 enum cp_type_id type);

/* The roles of methods, which are asked for again and again. */
struct cp_role_cache {
    struct cp_runtime *runtime;
    struct cp_map by_name;
};

cp_roles cp_roles_of(struct cp_role_cache *cache, const struct clrpeek_frame *frame);

/* Of those within `limit`, as above. */
cp_roles cp_roles_of_thread(struct cp_role_cache *cache, const struct clrpeek_thread *thread,
                            const struct clrpeek_frame *limit);

static inline void cp_role_cache_deinit(struct cp_role_cache *cache)
{
    cp_map_deinit(&cache->by_name);
}

static inline bool cp_is_users(const struct clrpeek_frame *frame)
{
    return frame && frame->origin == CLRPEEK_ORIGIN_USER &&
           (frame->kind == CLRPEEK_FRAME_MANAGED || frame->kind == CLRPEEK_FRAME_INTERPRETED);
}
