#include "arch/calls.h"

static bool visit_from(const struct cp_passed_type *type, uint32_t start, cp_leaf_visitor *visit,
                       void *context)
{
    if (type->kind != CP_PASSED_STRUCT || !type->field_count)
        return visit(context, type, start);
    if (!type->repeat_count || type->repeat_count > type->size)
        return false;
    uint32_t stride = type->size / type->repeat_count;
    for (uint32_t copy = 0; copy < type->repeat_count; copy++) {
        for (uint32_t i = 0; i < type->field_count; i++) {
            const struct cp_passed_type *field = &type->fields[i];
            if (!cp_fits(field->offset, field->size, stride) ||
                !visit_from(field, start + copy * stride + field->offset, visit, context))
                return false;
        }
    }
    return true;
}

bool cp_visit_leaves(const struct cp_passed_type *type, cp_leaf_visitor *visit, void *context)
{
    return visit_from(type, 0, visit, context);
}

struct cp_call_shape cp_call_classify(const struct cp_call_convention *convention,
                                      const struct cp_passed_type *type,
                                      bool empty_struct_is_padding)
{
    return type->kind == CP_PASSED_SCALAR
               ? cp_scalar_shape(type->class_, type->size)
               : convention->classify_struct(type, empty_struct_is_padding);
}

struct cp_call_state cp_call_begin(const struct cp_call_convention *convention,
                                   const bool has_hidden[CP_HIDDEN_COUNT])
{
    struct cp_call_state call = {0};
    for (int i = 0; i < CP_HIDDEN_COUNT; i++) {
        if (!has_hidden[i])
            call.hidden_register[i] = -1;
        else if (i == CP_HIDDEN_RESULT_BUFFER && convention->has_result_buffer_register)
            call.hidden_register[i] = (int)convention->integer_registers;
        else
            call.hidden_register[i] = (int)call.integer_registers++;
    }
    return call;
}

struct cp_call_location cp_call_place(const struct cp_call_convention *convention,
                                      struct cp_call_state *call, struct cp_call_shape shape)
{
    struct cp_call_location location = {0};
    uint32_t integers = call->integer_registers, floats = call->float_registers;
    for (uint32_t i = 0; i < shape.part_count; i++)
        location.registers[i] = shape.classes[i] == CP_WORD_FLOAT ? floats++ : integers++;

    /* A struct goes in registers whole or not at all. */
    bool fits = shape.part_count && integers <= convention->integer_registers &&
                floats <= convention->float_registers;
    if (fits || convention->overflow_is_final) {
        call->integer_registers = (uint32_t)cp_min(integers, convention->integer_registers);
        call->float_registers = (uint32_t)cp_min(floats, convention->float_registers);
    }
    if (fits)
        return location;
    location = (struct cp_call_location){.on_stack = true, .stack_offset = call->stack_size};
    call->stack_size += cp_align_up(shape.size, CP_CALL_WORD);
    return location;
}
