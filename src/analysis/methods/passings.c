#include "analysis/methods/passings.h"

struct cp_passings cp_passings_begin(struct cp_arena *arena, uint32_t parameter_count)
{
    /* Every other role may come once. */
    const struct clrpeek_passing **arguments =
        cp_arena_new(arena, const struct clrpeek_passing *,
                     (size_t)parameter_count + CLRPEEK_PASSING_CONTINUATION);
    return (struct cp_passings){arena, {.arguments = arguments}, arguments, !arguments};
}

void cp_passings_add(struct cp_passings *passings, struct clrpeek_passing passing)
{
    const char *const *registers = passing.registers;
    passing.registers = NULL;
    if (passing.register_count) {
        passing.registers =
            cp_arena_copy(passings->arena, registers, passing.register_count * sizeof(*registers));
        passings->failed |= !passing.registers;
    }
    const struct clrpeek_passing *kept = cp_arena_copy(passings->arena, &passing, sizeof(passing));
    passings->failed |= !kept;
    if (passing.role == CLRPEEK_PASSING_RESULT)
        passings->call.result = kept;
    else if (!passings->failed)
        passings->arguments[passings->call.argument_count++] = kept;
}

void cp_passings_add_hidden(struct cp_passings *passings, enum clrpeek_passing_role role,
                            const char *register_name)
{
    cp_passings_add(passings, (struct clrpeek_passing){.role = role,
                                                       .size = CP_SYSV_EIGHTBYTE,
                                                       .registers = &register_name,
                                                       .register_count = 1});
}

const struct clrpeek_call *cp_passings_end(struct cp_passings *passings, uint64_t stack_size)
{
    passings->call.stack_size = stack_size;
    return passings->failed
               ? NULL
               : cp_arena_copy(passings->arena, &passings->call, sizeof(passings->call));
}

const char *cp_argument_register_name(enum cp_sysv_class class_, uint32_t index)
{
    static const char *const integer[] = {"rdi", "rsi", "rdx", "rcx", "r8", "r9"};
    static const char *const sse[] = {"xmm0", "xmm1", "xmm2", "xmm3",
                                      "xmm4", "xmm5", "xmm6", "xmm7"};
    return class_ == CP_SYSV_SSE ? sse[index] : integer[index];
}
