#include "arch/sysv_arguments.h"

static bool fits_registers(const struct cp_sysv_field *field, uint32_t struct_size,
                           bool empty_struct_is_padding)
{
    if (field->kind == CP_SYSV_FIELD_SCALAR)
        return field->size && field->offset % field->size == 0 &&
               cp_fits(field->offset, field->size, struct_size);
    return field->kind == CP_SYSV_FIELD_EMPTY_STRUCT && empty_struct_is_padding &&
           field->offset < struct_size;
}

static enum cp_sysv_class merge(enum cp_sysv_class a, enum cp_sysv_class b)
{
    return a > b ? a : b;
}

/* Whatever follows the last field is of that field's class. */
static void classify_tail(struct cp_sysv_shape *shape, const struct cp_sysv_field *fields,
                          size_t field_count)
{
    uint32_t last_offset = 0;
    for (size_t i = 0; i < field_count; i++)
        last_offset = (uint32_t)cp_max(last_offset, fields[i].offset);

    enum cp_sysv_class *tail = &shape->classes[shape->eightbyte_count - 1];
    for (size_t i = 0; i < field_count; i++) {
        if (fields[i].kind == CP_SYSV_FIELD_SCALAR && fields[i].offset == last_offset)
            *tail = merge(*tail, fields[i].class_);
    }
}

struct cp_sysv_shape cp_sysv_classify_struct(uint32_t size, const struct cp_sysv_field *fields,
                                             size_t field_count, bool empty_struct_is_padding)
{
    const struct cp_sysv_shape in_memory = {.size = size};
    if (!size || size > CP_SYSV_EIGHTBYTES_MAX * CP_SYSV_EIGHTBYTE)
        return in_memory;

    struct cp_sysv_shape shape = {
        .size = size,
        .eightbyte_count = (size + CP_SYSV_EIGHTBYTE - 1) / CP_SYSV_EIGHTBYTE,
    };
    for (size_t i = 0; i < field_count; i++) {
        if (!fits_registers(&fields[i], size, empty_struct_is_padding))
            return in_memory;
        enum cp_sysv_class *class_ = &shape.classes[fields[i].offset / CP_SYSV_EIGHTBYTE];
        if (fields[i].kind == CP_SYSV_FIELD_SCALAR)
            *class_ = merge(*class_, fields[i].class_);
    }
    classify_tail(&shape, fields, field_count);
    for (uint32_t i = 0; i < shape.eightbyte_count; i++) {
        if (shape.classes[i] == CP_SYSV_PADDING)
            shape.classes[i] = CP_SYSV_INTEGER;
    }
    return shape;
}

struct cp_sysv_call cp_sysv_begin_call(const bool has_hidden[CP_SYSV_HIDDEN_COUNT])
{
    struct cp_sysv_call call = {0};
    for (int i = 0; i < CP_SYSV_HIDDEN_COUNT; i++)
        call.hidden_register[i] = has_hidden[i] ? (int)call.integer_registers++ : -1;
    return call;
}

struct cp_sysv_location cp_sysv_place_argument(struct cp_sysv_call *call,
                                               struct cp_sysv_shape shape)
{
    struct cp_sysv_location location = {0};
    uint32_t integer = call->integer_registers, sse = call->sse_registers;
    for (uint32_t i = 0; i < shape.eightbyte_count; i++)
        location.registers[i] = shape.classes[i] == CP_SYSV_SSE ? sse++ : integer++;

    /* A struct goes in registers whole or not at all, and then leaves them to later arguments. */
    if (shape.eightbyte_count && integer <= CP_SYSV_INTEGER_REGISTERS &&
        sse <= CP_SYSV_SSE_REGISTERS) {
        call->integer_registers = integer;
        call->sse_registers = sse;
        return location;
    }
    location = (struct cp_sysv_location){.on_stack = true, .stack_offset = call->stack_size};
    call->stack_size += cp_align_up(shape.size, CP_SYSV_EIGHTBYTE);
    return location;
}
