/* Shared by the files that make up the arm64 table. */
#pragma once

#include "arch/cpu.h"

/* x0 to x30 have their own numbers, in DWARF as in instructions. */
enum cp_arm64_register {
    CP_X0 = 0,
    CP_X1 = 1,
    CP_X2 = 2,
    CP_X8 = 8,
    CP_X19 = 19,
    CP_X28 = 28,
    CP_ARM64_FP = 29,
    CP_ARM64_LR = 30,
    CP_ARM64_SP = 31,
    CP_ARM64_PC = 32,
};

enum {
    CP_ARM64_INSTRUCTION_SIZE = 4
};

extern const struct cp_cpu cp_cpu_arm64;

/* What `ret` does: pc becomes lr, without its signature, and what a call destroys is forgotten. */
void cp_arm64_return(struct cp_reader *reader, struct cp_registers *registers);

/* ---- arm64_unwind_codes.c ---- */

void cp_arm64_unwind_by_codes(struct cp_reader *reader, const struct cp_unwind_function *function,
                              bool interrupted, struct cp_registers *registers);
uint64_t cp_arm64_unwind_info_end(struct cp_reader *reader, uint64_t unwind_info);
bool cp_arm64_continues_function(struct cp_reader *reader, uint64_t unwind_info);

/* ---- arm64_instructions.c ---- */

bool cp_arm64_is_system_call(struct cp_memory *memory, uint64_t pc);
bool cp_arm64_follows_call(struct cp_memory *memory, uint64_t address);
bool cp_arm64_is_in_linkage_table(struct cp_memory *memory, uint64_t pc, unsigned *pushed);
uint64_t cp_arm64_find_linkage_target(struct cp_memory *memory, uint64_t pc);
bool cp_arm64_is_signal_return(struct cp_memory *memory, uint64_t pc);

/* ---- arm64_effects.c ---- */

struct cp_effect cp_arm64_effect_of(struct cp_span code);
bool cp_arm64_runs_thread(struct cp_memory *memory, uint64_t pc);

/* ---- arm64_getter.c ---- */

uint64_t cp_arm64_find_getter_source(struct cp_memory *memory, uint64_t pc,
                                     const uint64_t arguments[CP_GETTER_ARGUMENTS]);
bool cp_arm64_evaluate_getter(struct cp_memory *memory, uint64_t pc,
                              const uint64_t arguments[CP_GETTER_ARGUMENTS], uint64_t *result);
uint64_t cp_arm64_find_first_load(struct cp_memory *memory, uint64_t pc,
                                  const uint64_t arguments[CP_GETTER_ARGUMENTS]);
uint64_t cp_arm64_find_passed_variable(struct cp_memory *memory, uint64_t pc, uint64_t *number);
uint64_t cp_arm64_find_preferred_source(struct cp_memory *memory, uint64_t pc);

/* ---- arm64_io.c ---- */

struct cp_io cp_arm64_decode_io(uint64_t number, const uint64_t arguments[CP_SYSTEM_CALL_ARGUMENTS],
                                struct cp_memory *memory);
