/* Building the public record of a call. Running out of memory latches, until the end. */
#pragma once

#include <clrpeek/methods.h>

#include "arch/cpu_choice.h"
#include "base/arena.h"

struct cp_passings {
    struct cp_arena *arena;
    const struct cp_cpu *cpu;
    struct clrpeek_call call;
    const struct clrpeek_passing **arguments;
    bool failed;
};

struct cp_passings cp_passings_begin(struct cp_arena *arena, const struct cp_cpu *cpu,
                                     uint32_t parameter_count);

/* Copies the record and its list of registers. Those of a result and its buffer may come in any
 * order; the parameters come last. */
void cp_passings_add(struct cp_passings *passings, struct clrpeek_passing passing);

/* A pointer or reference in one register. */
void cp_passings_add_hidden(struct cp_passings *passings, enum clrpeek_passing_role role,
                            const char *register_name);

void cp_passings_add_parameter(struct cp_passings *passings, uint32_t index, uint32_t size,
                               struct cp_call_shape shape, struct cp_call_location location);

/* A result in registers, and one in a buffer. */
void cp_passings_add_result(struct cp_passings *passings, struct cp_call_shape shape);
void cp_passings_add_buffered_result(struct cp_passings *passings, uint32_t size,
                                     bool returns_address);

/* NULL if memory ran out. */
const struct clrpeek_call *cp_passings_end(struct cp_passings *passings, uint64_t stack_size);

static inline const char *cp_integer_register_name(const struct cp_cpu *cpu, int index)
{
    return cp_cpu_calls(cpu)->argument_register(CP_WORD_INTEGER, (uint32_t)index, CP_CALL_WORD);
}

/* Turns an offset from the caller's sp into one from sp at a method's first instruction. */
static inline uint64_t cp_entry_stack_offset(const struct cp_cpu *cpu, uint64_t offset)
{
    return cpu->call_pushes + offset;
}
