/* The back end's answers about threads and their stacks. */
#pragma once

#include "coreclr/walk.h"

/* `saved` receives a transition frame's registers. False if it holds none, and so is no frame. */
bool cp_clr_frame_record(struct cp_clr *clr, const struct cp_clr_frame *found,
                         struct cp_registers *saved, struct cp_frame *frame);

void cp_clr_describe_thread(struct cp_runtime *runtime, const struct cp_os_thread *thread,
                            struct clrpeek_thread *record);

cp_status cp_clr_walk_stack(struct cp_runtime *runtime, const struct cp_os_thread *thread,
                            cp_frame_visitor *visit, void *context, struct clrpeek_error *error);

void cp_clr_describe_frame(struct cp_runtime *runtime, const struct cp_frame *frame, uint64_t flags,
                           struct clrpeek_frame *record);

cp_status cp_clr_describe_inlined(struct cp_runtime *runtime, const struct cp_frame *frame,
                                  cp_frame_records *records);
