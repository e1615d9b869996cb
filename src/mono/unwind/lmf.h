/* The "last managed frame" records, which a thread chains on its stack as it leaves managed code.
 * Failure latches in the reader. */
#pragma once

#include "mono/unwind/code.h"

/* The middle three have the runtime's own numbers. */
enum cp_mono_lmf_kind {
    MONO_LMF_CALL,
    MONO_LMF_DEBUGGER_INVOKE,
    MONO_LMF_INTERPRETER_EXIT,
    MONO_LMF_INTERPRETER_EXIT_WITH_CONTEXT,
    MONO_LMF_TRAMPOLINE,
};

struct cp_mono_lmf {
    enum cp_mono_lmf_kind kind;
    uint64_t address;
    uint64_t previous; /* 0 after the last */
    uint64_t interpreter_frame;
};

struct cp_mono_lmf cp_mono_lmf_read(struct cp_layout_reader *reader, uint64_t address);

/* The state that it saved. False if it holds none. */
bool cp_mono_lmf_registers(const struct cp_cpu *cpu, struct cp_layout_reader *reader,
                           const struct cp_mono_lmf *lmf, struct cp_registers *registers);

/* Loads a MonoContext. */
void cp_mono_context_load(const struct cp_cpu *cpu, struct cp_layout_reader *reader,
                          uint64_t context, struct cp_registers *registers);
