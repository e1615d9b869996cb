/* Input: a list of structs, each a size, a count and that many fields. */
#include <assert.h>

#include "arch/sysv_arguments.h"
#include "base/cursor.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static struct cp_sysv_shape read_shape(struct cp_cursor *input, bool empty_struct_is_padding)
{
    struct cp_sysv_field fields[16];
    uint32_t size = cp_cursor_u32(input);
    size_t count = cp_cursor_u8(input) % CP_COUNT_OF(fields);
    for (size_t i = 0; i < count; i++) {
        fields[i].kind = cp_cursor_u8(input) % (CP_SYSV_FIELD_VECTOR + 1);
        fields[i].class_ = cp_cursor_u8(input) % (CP_SYSV_INTEGER + 1);
        fields[i].offset = cp_cursor_u32(input);
        fields[i].size = cp_cursor_u32(input);
    }
    return cp_sysv_classify_struct(size, fields, count, empty_struct_is_padding);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct cp_cursor input = cp_cursor_at((struct cp_span){data, size}, 0);
    bool has_hidden[CP_SYSV_HIDDEN_COUNT], empty_struct_is_padding = cp_cursor_u8(&input) & 1;
    for (int i = 0; i < CP_SYSV_HIDDEN_COUNT; i++)
        has_hidden[i] = cp_cursor_u8(&input) & 1;

    struct cp_sysv_call call = cp_sysv_begin_call(has_hidden);
    while (cp_cursor_remaining(&input)) {
        struct cp_sysv_shape shape = read_shape(&input, empty_struct_is_padding);
        struct cp_sysv_location location = cp_sysv_place_argument(&call, shape);
        assert(!location.on_stack || cp_fits(location.stack_offset, shape.size, call.stack_size));
        for (uint32_t i = 0; i < shape.eightbyte_count && !location.on_stack; i++)
            assert(location.registers[i] < (shape.classes[i] == CP_SYSV_SSE
                                                ? CP_SYSV_SSE_REGISTERS
                                                : CP_SYSV_INTEGER_REGISTERS));
    }
    return 0;
}
