/* Monitors, waits on handles, and the locks around static constructors. From .NET 11 the first two
 * are managed code, which analysis/threads reads through the class library's table. The engine then
 * only ties each monitor's object to a Lock. */
#pragma once

#include "coreclr/threads.h"
#include "runtime/waits.h"

extern const struct cp_wait_ops cp_clr_wait_ops;

/* NULL if the record at `address` has been freed. */
const struct cp_clr_thread *cp_clr_living_thread_at(struct cp_clr *clr, uint64_t address);

/* ---- monitors.c: each is the member of cp_wait_ops that has its name ---- */

struct cp_holder cp_clr_monitor_holder(struct cp_runtime *runtime, uint64_t object);
bool cp_clr_reenters(struct cp_runtime *runtime, const struct cp_os_thread *thread,
                     uint64_t object);
uint64_t cp_clr_lock_of_monitor(struct cp_runtime *runtime, uint64_t object);
void cp_clr_list_monitors(struct cp_runtime *runtime, cp_monitor_visitor *visit, void *context);

/* ---- pal.c ---- */

/* The record of the wait that a thread sleeps in, or 0. */
uint64_t cp_clr_find_pal_wait(struct cp_clr *clr, const struct cp_native_state *native);
bool cp_clr_read_pal_wait(struct cp_runtime *runtime, const struct cp_native_state *native,
                          struct cp_handle_wait *wait);
