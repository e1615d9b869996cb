/* The back end for a runtime whose own structures cannot be read: a Native AOT program, an unknown
 * version, or a core that has lost them. It unwinds by the call frame information of ELF files, and
 * knows nothing of any runtime, so it serves `dump`, `files` and native stacks alone. */
#pragma once

#include "runtime/backend.h"

/* For a program whose frames are all native. `common->backend` gives the name and the limit. */
CP_CHECKED cp_status cp_native_only_open(const struct cp_runtime *common,
                                         struct cp_runtime **runtime, struct clrpeek_error *error);

/* Takes the place of `common->backend`, which cannot open its runtime for that reason. Every stack
 * is then partial. */
CP_CHECKED cp_status cp_native_only_stand_in(const struct cp_runtime *common, const char *reason,
                                             struct cp_runtime **runtime,
                                             struct clrpeek_error *error);

/* Visits the native frames above the first compiled method, and then fails with the reason that
 * managed frames cannot be read. */
CP_CHECKED cp_status cp_walk_without_managed_frames(struct cp_runtime *runtime,
                                                    const struct cp_os_thread *thread,
                                                    const char *reason, cp_frame_visitor *visit,
                                                    void *context, struct clrpeek_error *error);
