/* The calls of struct cp_backend that are about threads. */
#pragma once

#include "mono/state.h"

void cp_mono_describe_thread(struct cp_runtime *runtime, const struct cp_os_thread *thread,
                             struct clrpeek_thread *record);
cp_status cp_mono_walk_stack(struct cp_runtime *runtime, const struct cp_os_thread *thread,
                             cp_frame_visitor *visit, void *context, struct clrpeek_error *error);
