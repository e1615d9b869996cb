/* Building the public record of a call. Running out of memory latches, until the end. */
#pragma once

#include <clrpeek/methods.h>

#include "arch/sysv_arguments.h"
#include "base/arena.h"

/* At a method's first instruction, the arguments on the stack start above the return address. */
enum {
    CP_ENTRY_STACK_OFFSET = 8
};

struct cp_passings {
    struct cp_arena *arena;
    struct clrpeek_call call;
    const struct clrpeek_passing **arguments;
    bool failed;
};

struct cp_passings cp_passings_begin(struct cp_arena *arena, uint32_t parameter_count);

/* Copies the record and its list of registers. Those of a result and its buffer may come in any
 * order; the parameters come last. */
void cp_passings_add(struct cp_passings *passings, struct clrpeek_passing passing);

/* A pointer or reference in one register. */
void cp_passings_add_hidden(struct cp_passings *passings, enum clrpeek_passing_role role,
                            const char *register_name);

/* NULL if memory ran out. */
const struct clrpeek_call *cp_passings_end(struct cp_passings *passings, uint64_t stack_size);

const char *cp_argument_register_name(enum cp_sysv_class class_, uint32_t index);
