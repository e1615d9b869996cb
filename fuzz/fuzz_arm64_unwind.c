/* The input is a whole address space: a few registers, arm64's unwind data, and their code. */
#include <assert.h>

#include "arch/arm64.h"
#include "coreclr/stubs.h"
#include "input_memory.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct input input = {{read_input}, {data, size}};
    struct cp_cursor cursor = cp_cursor_at(input.bytes, 0);
    struct cp_registers registers = {.known = cp_cursor_u32(&cursor)};
    registers.value[CP_ARM64_FP] = cp_cursor_u8(&cursor);
    cp_register_set(&registers, CP_ARM64_SP, cp_cursor_u8(&cursor), 0);
    cp_register_set(&registers, CP_ARM64_PC, cp_cursor_u8(&cursor), 0);
    uint64_t start = cp_cursor_u8(&cursor), pc = registers.value[CP_ARM64_PC];
    struct cp_unwind_function function = {.code = {start, size}, .unwind_info = cursor.position};

    struct cp_reader reader = cp_reader_over(&input.memory);
    cp_arm64_unwind_by_codes(&reader, &function, size & 1, &registers);
    if (!reader.status) {
        assert(cp_register_known(&registers, CP_ARM64_PC));
        assert(cp_arm64_unwind_info_end(&reader, function.unwind_info) > function.unwind_info);
    }
    cp_arm64_continues_function(&reader, function.unwind_info);
    assert(cp_clr_stubs_arm64.find_hijack(&input.memory, pc) <= pc);
    return 0;
}
