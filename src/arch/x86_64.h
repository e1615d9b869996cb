/* Shared by the files that make up the x86-64 table. */
#pragma once

#include "arch/cpu.h"

/* clang-format off */
enum cp_x86_64_register {
    CP_RAX, CP_RDX, CP_RCX, CP_RBX, CP_RSI, CP_RDI, CP_RBP, CP_RSP,
    CP_R8, CP_R9, CP_R10, CP_R11, CP_R12, CP_R13, CP_R14, CP_R15,
    CP_RIP,
};
/* clang-format on */

extern const struct cp_cpu cp_cpu_x86_64;

static inline void cp_x86_64_pop(struct cp_reader *reader, struct cp_registers *registers,
                                 unsigned number)
{
    uint64_t sp = registers->value[CP_RSP];
    cp_register_set(registers, CP_RSP, sp + CP_POINTER_SIZE, 0);
    cp_register_load(registers, number, reader, sp);
}

/* ---- x86_64_unwind_codes.c ---- */

void cp_x86_64_unwind_by_codes(struct cp_reader *reader, const struct cp_unwind_function *function,
                               bool interrupted, struct cp_registers *registers);
uint64_t cp_x86_64_unwind_info_end(struct cp_reader *reader, uint64_t unwind_info);

/* ---- x86_64_instructions.c ---- */

/* What a prologue did, and so what an epilogue must undo. */
struct cp_x86_64_prologue {
    unsigned steps; /* pushes and allocations */
    bool pushes;
    unsigned first_pushed;
};

/* If pc is in an epilogue, acts out the rest of it, up to its return or tail call. Otherwise, or
 * if the code cannot be read, it returns false and changes nothing. */
bool cp_x86_64_finish_epilogue(struct cp_reader *reader, struct cp_range code,
                               const struct cp_x86_64_prologue *prologue,
                               struct cp_registers *registers);

bool cp_x86_64_follows_call(struct cp_memory *memory, uint64_t address);
bool cp_x86_64_is_in_linkage_table(struct cp_memory *memory, uint64_t pc, unsigned *pushed);
bool cp_x86_64_is_signal_return(struct cp_memory *memory, uint64_t pc);

/* ---- x86_64_effects.c ---- */

struct cp_effect cp_x86_64_effect_of(struct cp_span code);
bool cp_x86_64_runs_thread(struct cp_memory *memory, uint64_t pc);

/* ---- x86_64_getter.c ---- */

uint64_t cp_x86_64_find_getter_source(struct cp_memory *memory, uint64_t pc,
                                      const uint64_t arguments[CP_GETTER_ARGUMENTS]);
bool cp_x86_64_evaluate_getter(struct cp_memory *memory, uint64_t pc,
                               const uint64_t arguments[CP_GETTER_ARGUMENTS], uint64_t *result);
uint64_t cp_x86_64_find_first_load(struct cp_memory *memory, uint64_t pc,
                                   const uint64_t arguments[CP_GETTER_ARGUMENTS]);
uint64_t cp_x86_64_find_passed_variable(struct cp_memory *memory, uint64_t pc, uint64_t *number);
uint64_t cp_x86_64_find_preferred_source(struct cp_memory *memory, uint64_t pc);

/* ---- x86_64_stores.c ---- */

bool cp_x86_64_find_addition(struct cp_memory *memory, const struct cp_registers *registers,
                             uint64_t address, int64_t *amount);
bool cp_x86_64_soon_uses(struct cp_memory *memory, uint64_t pc, uint64_t variable);

/* x86_64_io.c */
struct cp_io cp_x86_64_decode_io(uint64_t number,
                                 const uint64_t arguments[CP_SYSTEM_CALL_ARGUMENTS],
                                 struct cp_memory *memory);
