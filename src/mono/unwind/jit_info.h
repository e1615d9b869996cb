/* A domain's sorted table of MonoJitInfo records. Failure latches in the reader. */
#pragma once

#include "mono/unwind/code.h"

/* The record whose code holds `address`, or 0. */
uint64_t cp_mono_jit_info_find(struct cp_layout_reader *reader, uint64_t table, uint64_t address);

/* False ends the visit. */
typedef bool cp_mono_jit_info_visitor(void *context, uint64_t jit_info);

/* Visits the records in the order of their code. */
void cp_mono_jit_info_visit(struct cp_layout_reader *reader, uint64_t table,
                            cp_mono_jit_info_visitor *visit, void *context);

struct cp_range cp_mono_jit_info_range(struct cp_layout_reader *reader, uint64_t jit_info);

/* Reads a record that is not of AOT code. `programs` is the runtime's array of unwind programs, or
 * 0 if it is not known. */
struct cp_mono_code cp_mono_jit_info_read(struct cp_layout_reader *reader, uint64_t jit_info,
                                          uint64_t programs);

/* Where shared code keeps its generic context at `offset`. False if nowhere. */
bool cp_mono_jit_info_context(struct cp_layout_reader *reader, const struct cp_mono_code *code,
                              uint32_t offset, struct cp_mono_location *location);
