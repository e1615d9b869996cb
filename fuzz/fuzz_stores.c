/* Any bytes as the code around a watchpoint's hit. */
#include "arch/x86_64.h"
#include "input_memory.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct input input = {{read_input}, {data, size}};
    struct cp_registers registers = {0};
    for (unsigned i = 0; i < CP_RIP; i++)
        cp_register_set(&registers, i, i, 0);
    cp_register_set(&registers, CP_RIP, size, 0);
    int64_t amount;
    if (cp_cpu_x86_64.find_addition(&input.memory, &registers, size ? data[0] : 0, &amount) &&
        (amount <= -CP_RIP || amount >= CP_RIP))
        abort();
    cp_cpu_x86_64.soon_uses(&input.memory, 0, size);
    return 0;
}
