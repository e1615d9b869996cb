/* How to find the caller's registers at one address, copied out of libdw so that it can be kept. */
#pragma once

#include "base/arena.h"
#include "unwind/expression.h"
#include "unwind/native.h"

struct cp_frame_rules {
    struct cp_expression cfa;
    struct cp_expression registers[CP_REGISTER_MAX]; /* empty where the information is silent */
    uint64_t bias;
    bool signal_frame;
};

/* `pc` is a loaded address. `cfi` may be NULL. Gives CLRPEEK_NOT_FOUND if nothing covers pc. */
CP_CHECKED cp_status cp_frame_rules_find(Dwarf_CFI *cfi, uint64_t bias, uint64_t pc,
                                         const struct cp_cpu *cpu, struct cp_arena *arena,
                                         const struct cp_frame_rules **found);

/* A failure latches in `reader`. */
enum cp_native_step cp_frame_rules_apply(const struct cp_frame_rules *rules,
                                         const struct cp_cpu *cpu, struct cp_reader *reader,
                                         const struct cp_registers *callee,
                                         struct cp_registers *caller);

/* Whether the rules find the frame through the frame pointer. */
bool cp_frame_rules_need_fp(const struct cp_frame_rules *rules, const struct cp_cpu *cpu);

/* The nearest address before `pc` at which a function has just copied sp to the frame pointer, or
 * 0. Both are loaded addresses. */
uint64_t cp_frame_rules_find_fp_setup(Dwarf_CFI *cfi, uint64_t bias, uint64_t pc,
                                      const struct cp_cpu *cpu);
