/* Any bytes as a function that returns one of its own words. */
#include "arch/arm64.h"
#include "arch/x86_64.h"
#include "input_memory.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void read_as(const struct cp_cpu *cpu, const uint8_t *data, size_t size)
{
    struct input input = {{read_input}, {data, size}};
    const uint64_t arguments[CP_GETTER_ARGUMENTS] = {size / 2, size % 3, size % 2};
    if (cpu->find_getter_source(&input.memory, 0, arguments) > size)
        abort();
    uint64_t result;
    cpu->evaluate_getter(&input.memory, 0, arguments, &result);
    cpu->find_first_load(&input.memory, 0, arguments);
    cpu->find_passed_variable(&input.memory, 0, &result);
    cpu->find_preferred_source(&input.memory, 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    read_as(&cp_cpu_x86_64, data, size);
    read_as(&cp_cpu_arm64, data, size);
    return 0;
}
