/* Static fields: which one a slot is, and where one is. */
#pragma once

#include "mono/roots/roots.h"
#include "mono/values/fields.h"

/* The block of a class's ordinary statics in one domain, or 0 if it has none. */
uint64_t cp_mono_static_block(struct cp_mono *mono, uint64_t vtable);

/* A thread static or a context static, in one domain. */
struct cp_mono_special_static {
    struct cp_mono_field field;
    uint64_t domain;
    uint32_t chunk, offset;
    bool of_context;
};

typedef CP_VECTOR(struct cp_mono_special_static) cp_mono_special_statics;

/* Made on first use. Damage is noted as a gap; NULL if memory runs out. */
const cp_mono_special_statics *cp_mono_special_statics_get(struct cp_mono *mono);

/* Among a thread's or context's `chunks`. 0 if its chunk has not been made. */
uint64_t cp_mono_special_address(struct cp_layout_reader *reader, uint64_t chunks,
                                 const struct cp_mono_special_static *special);

/* Gives `walk->like` the origin and the name, such as "Shop.Cache.pair.item", of the slot `offset`
 * bytes into the block of statics that starts at `block`. The name is NULL if it is not known. */
void cp_mono_describe_static(struct cp_mono_root_walk *walk, uint64_t block, uint64_t offset);

/* A thread or a context keeps its statics in chunks, and `chunks` is the list of those. */
CP_CHECKED cp_status cp_mono_visit_special_statics(struct cp_mono_root_walk *walk, uint64_t chunks,
                                                   bool of_context);

/* The thread's chunks, or 0. */
uint64_t cp_mono_thread_statics(struct cp_mono *mono, const struct cp_mono_thread *thread);

cp_status cp_mono_find_static(struct cp_runtime *runtime, const struct cp_static_query *query,
                              uint64_t *address, struct clrpeek_error *error);
