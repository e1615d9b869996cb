/* The input is a whole address space, read as unwind codes with their code, and as an expression.
 */
#include "arch/x86_64.h"
#include "input_memory.h"
#include "unwind/expression.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct input input = {{read_input}, {data, size}};
    struct cp_cursor cursor = cp_cursor_at(input.bytes, 0);
    struct cp_registers registers = {.known = cp_cursor_u16(&cursor)};
    cp_register_set(&registers, CP_RIP, cp_cursor_u8(&cursor), 0);
    cp_register_set(&registers, CP_RSP, cp_cursor_u8(&cursor), 0);
    struct cp_unwind_function function = {.code = {0, size}, .unwind_info = cursor.position};
    struct cp_reader reader = cp_reader_over(&input.memory);
    cp_cpu_x86_64.follows_call(&input.memory, registers.value[CP_RIP]);
    cp_cpu_x86_64.unwind_by_codes(&reader, &function, size & 1, &registers);

    Dwarf_Op ops[CP_EXPRESSION_OPS_MAX];
    size_t count = 0;
    for (; count < CP_COUNT_OF(ops) && cp_cursor_remaining(&cursor); count++) {
        ops[count] = (Dwarf_Op){.atom = cp_cursor_u8(&cursor), .offset = count};
        ops[count].number = (uint64_t)(int8_t)cp_cursor_u8(&cursor);
    }
    reader = cp_reader_over(&input.memory);
    struct cp_expression_frame frame = {.registers = &registers};
    cp_expression_evaluate((struct cp_expression){ops, count}, &frame, &reader);
    return 0;
}
