/* What is known of one frame: its names and offsets, and what its variables say. */
#pragma once

#include "mono/methods.h"
#include "mono/walk.h"
#include "runtime/values.h"

/* Where a frame of compiled code is, counted from the code's start: inside the call, if it made
 * one. */
static inline uint32_t mono_offset_in_code(const struct cp_mono *mono,
                                           const struct cp_mono_frame *frame)
{
    const struct cp_mono_position *position = frame->position;
    uint64_t pc = position->registers.value[mono->runtime.source->cpu->pc];
    return (uint32_t)(pc - !position->interrupted - frame->code->range.start);
}

/* Fills in the names, and the line for the record's IL offset. */
void cp_mono_describe_method(struct cp_mono *mono, const struct cp_mono_method *method,
                             struct clrpeek_frame *record);

/* The same for a method's code, with the offsets for the record's pc. `flags` are the walk's. */
void cp_mono_describe_code(struct cp_mono *mono, const struct cp_mono_code *code, uint64_t flags,
                           bool is_in_call, struct clrpeek_frame *record);

/* The same for a frame of the interpreter. */
void cp_mono_describe_interpreted(struct cp_mono *mono, const struct cp_mono_interpreted *frame,
                                  uint64_t flags, struct clrpeek_frame *record);

/* For struct cp_backend. */
void cp_mono_describe_frame(struct cp_runtime *runtime, const struct cp_frame *frame,
                            uint64_t flags, struct clrpeek_frame *record);

/* ---- variables.c ---- */

/* The instance that a frame of shared generic code is running for, or NULL. */
const char *cp_mono_actual_method(struct cp_mono *mono, const struct cp_mono_frame *frame);

/* For struct cp_value_ops. */
cp_status cp_mono_frame_variables(struct cp_runtime *runtime, const struct cp_frame *frame,
                                  const struct clrpeek_frame *record, cp_variable_visitor *visit,
                                  void *context, struct clrpeek_error *error);
