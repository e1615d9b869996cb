/* Unwinding code that has no unwind information, as musl's has none, or whose frame pointer is
 * unknown, by reading the code. */
#pragma once

#include "arch/cpu.h"

/* A frame as seen from one instruction. Offsets count from sp there, or from fp. */
struct cp_frame_shape {
    struct cp_frame_place {
        enum {
            CP_PLACE_NONE,
            CP_PLACE_FROM_SP,
            CP_PLACE_FROM_FP,
        } base;
        int64_t offset;
    } saved[CP_REGISTER_MAX];
    struct cp_frame_place
        sp; /* as it was when the function was entered; from there on, it is a leaf */
};

/* Follows the code from `pc` to a return, and notes what is taken off the stack on the way. `code`
 * bounds the search. False if the function never returns. */
bool cp_frame_shape_ahead(const struct cp_cpu *cpu, struct cp_memory *memory, struct cp_range code,
                          uint64_t pc, bool interrupted, struct cp_frame_shape *shape);

/* For a function that never returns: reads its prologue, which `pc` must have passed. */
bool cp_frame_shape_from_prologue(const struct cp_cpu *cpu, struct cp_memory *memory,
                                  uint64_t function, uint64_t pc, struct cp_frame_shape *shape);

/* How far sp is below fp whenever the code comes to `pc` from `setup`, which follows the
 * instruction that sets fp. 0 or more; negative if it never comes there, or if the distance varies,
 * as after alloca(). */
int64_t cp_frame_depth_at(const struct cp_cpu *cpu, struct cp_memory *memory, uint64_t setup,
                          uint64_t pc);

/* Steps to the caller. A failure latches in `reader`. */
void cp_frame_shape_apply(const struct cp_cpu *cpu, const struct cp_frame_shape *shape,
                          struct cp_reader *reader, struct cp_registers *registers);
