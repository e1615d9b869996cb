/* GC handles. */
#pragma once

#include "mono/state.h"

/* The object of a handle, by the number that the runtime gave out for it. 0 if there is none, it
 * cannot be read, or the collector is Boehm. */
uint64_t cp_mono_handle_target(struct cp_mono *mono, uint32_t handle);
