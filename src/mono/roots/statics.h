/* Static fields: which one a slot is, and where one is. */
#pragma once

#include "mono/roots/roots.h"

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
