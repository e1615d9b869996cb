/* Where Mono passes the arguments of a managed call on System V x86-64, and how its trampoline
 * carries a call into or out of gsharedvt code, which serves every instance of a generic method.
 *
 * Structs never use the SSE registers, and only those of one eightbyte return in a register. */
#pragma once

#include "arch/sysv_arguments.h"

/* Slots number the integer registers, then the SSE registers, then the words on the stack. */
enum {
    CP_MONO_FIRST_SSE_SLOT = CP_SYSV_INTEGER_REGISTERS,
    CP_MONO_FIRST_STACK_SLOT = CP_MONO_FIRST_SSE_SLOT + CP_SYSV_SSE_REGISTERS,
};

enum cp_mono_value_kind {
    CP_MONO_VOID,
    CP_MONO_SIGNED,
    CP_MONO_UNSIGNED,
    CP_MONO_REFERENCE,
    CP_MONO_FLOAT,
    CP_MONO_STRUCT,
    CP_MONO_SPLIT_STRUCT, /* a field lies across two eightbytes, so it stays in memory */
    CP_MONO_VARIABLE,     /* in gsharedvt code, its size is not known, so it goes by address */
};

struct cp_mono_value {
    enum cp_mono_value_kind kind;
    uint32_t size;
    uint64_t slot; /* the first of the run that cp_mono_place_call gives an argument */
};

struct cp_mono_call {
    struct cp_mono_value *arguments; /* `this` first */
    uint32_t argument_count;
    struct cp_mono_value result;

    /* Set by cp_mono_place_call. */
    bool has_result_buffer;
    uint64_t result_buffer_slot, stack_size;
};

void cp_mono_place_call(struct cp_mono_call *call);

uint32_t cp_mono_slot_count(const struct cp_mono_value *value);

enum cp_mono_move_kind {
    CP_MONO_COPY,
    CP_MONO_TAKE_ADDRESS,
    CP_MONO_LOAD,
};

struct cp_mono_move {
    enum cp_mono_move_kind kind;
    uint64_t from, to;
    uint32_t slot_count; /* of a load */
    const char *widens;  /* of a load that is smaller than a slot */
};

struct cp_mono_transition {
    const char *result_marshal; /* NULL for none */
    bool has_result_slot;
    uint64_t result_slot, stack_size;
};

typedef void cp_mono_move_visitor(void *context, const struct cp_mono_move *move);

/* Both calls are placed, and have equally many arguments. `inward` is into the gsharedvt code. */
struct cp_mono_transition cp_mono_plan_transition(const struct cp_mono_call *ordinary,
                                                  const struct cp_mono_call *gsharedvt, bool inward,
                                                  cp_mono_move_visitor *visit, void *context);
