#include "analysis/methods/passings.h"

struct cp_passings cp_passings_begin(struct cp_arena *arena, const struct cp_cpu *cpu,
                                     uint32_t parameter_count)
{
    /* Every other role may come once. */
    const struct clrpeek_passing **arguments =
        cp_arena_new(arena, const struct clrpeek_passing *,
                     (size_t)parameter_count + CLRPEEK_PASSING_CONTINUATION);
    return (struct cp_passings){arena, cpu, {.arguments = arguments}, arguments, !arguments};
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
                                                       .size = CP_CALL_WORD,
                                                       .registers = &register_name,
                                                       .register_count = 1});
}

void cp_passings_add_parameter(struct cp_passings *passings, uint32_t index, uint32_t size,
                               struct cp_call_shape shape, struct cp_call_location location)
{
    const char *registers[CP_CALL_PARTS_MAX];
    struct clrpeek_passing passing = {.parameter = index,
                                      .size = size,
                                      .is_indirect = shape.by_reference,
                                      .registers = registers};
    if (location.on_stack)
        passing.stack_offset = cp_entry_stack_offset(passings->cpu, location.stack_offset);
    for (uint32_t i = 0; i < shape.part_count && !location.on_stack; i++)
        registers[passing.register_count++] =
            cp_cpu_calls(passings->cpu)
                ->argument_register(shape.classes[i], location.registers[i], shape.part_size);
    cp_passings_add(passings, passing);
}

void cp_passings_add_result(struct cp_passings *passings, struct cp_call_shape shape)
{
    const struct cp_call_convention *convention = cp_cpu_calls(passings->cpu);
    struct cp_call_location location = cp_call_place(convention, &(struct cp_call_state){0}, shape);
    const char *registers[CP_CALL_PARTS_MAX];
    for (uint32_t i = 0; i < shape.part_count; i++)
        registers[i] =
            convention->result_register(shape.classes[i], location.registers[i], shape.part_size);
    cp_passings_add(passings, (struct clrpeek_passing){.role = CLRPEEK_PASSING_RESULT,
                                                       .size = shape.size,
                                                       .registers = registers,
                                                       .register_count = shape.part_count});
}

void cp_passings_add_buffered_result(struct cp_passings *passings, uint32_t size,
                                     bool returns_address)
{
    const char *name =
        cp_cpu_calls(passings->cpu)->result_register(CP_WORD_INTEGER, 0, CP_CALL_WORD);
    cp_passings_add(passings, (struct clrpeek_passing){.role = CLRPEEK_PASSING_RESULT,
                                                       .size = size,
                                                       .is_indirect = true,
                                                       .registers = &name,
                                                       .register_count = returns_address});
}

const struct clrpeek_call *cp_passings_end(struct cp_passings *passings, uint64_t stack_size)
{
    passings->call.stack_size = stack_size;
    return passings->failed
               ? NULL
               : cp_arena_copy(passings->arena, &passings->call, sizeof(passings->call));
}
