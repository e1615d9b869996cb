/* Input: a CPU, the hidden arguments, then a list of types, each a tree of fields. */
#include <assert.h>

#include "arch/arm64_calls.h"
#include "arch/x86_64_calls.h"
#include "base/cursor.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

struct pool {
    struct cp_passed_type fields[32];
    uint32_t used;
};

/* Offsets and sizes are mostly small. */
static uint32_t read_number(struct cp_cursor *input)
{
    uint8_t small = cp_cursor_u8(input);
    return small == UINT8_MAX ? cp_cursor_u32(input) : small;
}

static void read_type(struct cp_cursor *input, struct pool *pool, struct cp_passed_type *type)
{
    *type = (struct cp_passed_type){.kind = cp_cursor_u8(input) % (CP_PASSED_VECTOR + 1)};
    type->class_ = cp_cursor_u8(input) % (CP_WORD_INTEGER + 1);
    type->offset = read_number(input);
    type->size = read_number(input);
    if (type->kind == CP_PASSED_SCALAR)
        return;
    struct cp_passed_type *fields = pool->fields + pool->used;
    type->fields = fields;
    type->repeat_count = read_number(input);
    type->field_count = cp_cursor_u8(input) % (CP_COUNT_OF(pool->fields) - pool->used + 1);
    pool->used += type->field_count;
    for (uint32_t i = 0; i < type->field_count; i++)
        read_type(input, pool, &fields[i]);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct cp_cursor input = cp_cursor_at((struct cp_span){data, size}, 0);
    const struct cp_call_convention *convention =
        cp_cursor_u8(&input) & 1 ? &cp_calls_arm64 : &cp_calls_x86_64;
    bool has_hidden[CP_HIDDEN_COUNT], empty_struct_is_padding = cp_cursor_u8(&input) & 1;
    for (int i = 0; i < CP_HIDDEN_COUNT; i++)
        has_hidden[i] = cp_cursor_u8(&input) & 1;

    struct cp_call_state call = cp_call_begin(convention, has_hidden);
    while (cp_cursor_remaining(&input)) {
        struct pool pool = {.used = 0};
        struct cp_passed_type type;
        read_type(&input, &pool, &type);
        struct cp_call_shape shape = cp_call_classify(convention, &type, empty_struct_is_padding);
        assert(shape.part_count <= CP_CALL_PARTS_MAX);
        struct cp_call_location location = cp_call_place(convention, &call, shape);
        assert(!location.on_stack || cp_fits(location.stack_offset, shape.size, call.stack_size));
        for (uint32_t i = 0; i < shape.part_count && !location.on_stack; i++)
            assert(convention->argument_register(shape.classes[i], location.registers[i],
                                                 shape.part_size));
    }
    return 0;
}
