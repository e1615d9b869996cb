/* One run of code that Mono made, as far as unwinding and naming it need.
 *
 * Nothing in this folder allocates, locks or prints, and all of it reads through struct cp_memory,
 * so it also serves inside the process, in a signal handler. */
#pragma once

#include "arch/cpu.h"
#include "layout/mono_layout.h"

enum cp_mono_code_kind {
    MONO_CODE_NONE, /* not Mono's */
    MONO_CODE_JIT,
    MONO_CODE_AOT,
    MONO_CODE_TRAMPOLINE,
    MONO_CODE_STUB, /* has no record, and no frame */
};

struct cp_mono_code {
    enum cp_mono_code_kind kind;
    struct cp_range range; /* see cp_mono_aot_read() */
    uint64_t domain;
    uint64_t owner; /* the MonoMethod, the MonoTrampInfo, or for AOT code the MonoImage */
    uint32_t aot_index;
    uint32_t clause_count;
    uint64_t clauses;  /* of JIT code, in the order of the IL's */
    bool may_be_freed; /* with its domain, or because the method is dynamic */

    struct cp_range program; /* its unwind program; empty if it has none */
    uint32_t epilogue;       /* the offset at which that starts, or 0 */

    struct cp_range seq_points;
    bool seq_points_have_debug_data;
    uint64_t generic_info; /* says where shared code keeps its generic context; or 0 */
};

static inline bool mono_code_is_method(const struct cp_mono_code *code)
{
    return code->kind == MONO_CODE_JIT || code->kind == MONO_CODE_AOT;
}

/* What frames and listings call the method or trampoline. AOT code may have no MonoMethod. */
static inline uint64_t mono_code_id(const struct cp_mono_code *code)
{
    return code->kind == MONO_CODE_AOT ? code->range.start : code->owner;
}

struct cp_mono_position {
    struct cp_registers registers;
    bool interrupted; /* pc is the next instruction, not a return address */
    bool faulted;     /* and the runtime is raising an exception for that instruction */
};

/* A register, or the memory at an offset from it. */
struct cp_mono_location {
    bool is_in_register;
    uint32_t encoding; /* the register, as instructions number it */
    int32_t offset;
};
