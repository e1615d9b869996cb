/* Monitors, wait handles and static constructors, and the threads that stall a collection. */
#pragma once

#include "runtime/waits.h"

extern const struct cp_wait_ops cp_mono_wait_ops;

/* ---- audit.c, for the table above ---- */

enum cp_thread_mode cp_mono_thread_mode(struct cp_runtime *runtime,
                                        const struct cp_os_thread *thread);
cp_status cp_mono_audit_threads(struct cp_runtime *runtime, const struct cp_native_state *natives,
                                cp_hazard_visitor *visit, void *context);
