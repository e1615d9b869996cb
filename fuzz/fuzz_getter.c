/* Any bytes as a function that returns one of its own words. */
#include "arch/x86_64.h"
#include "input_memory.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct input input = {{read_input}, {data, size}};
    const uint64_t arguments[CP_GETTER_ARGUMENTS] = {size / 2, size % 3, size % 2};
    if (cp_cpu_x86_64.find_getter_source(&input.memory, 0, arguments) > size)
        abort();
    uint64_t result;
    cp_cpu_x86_64.evaluate_getter(&input.memory, 0, arguments, &result);
    cp_cpu_x86_64.find_first_load(&input.memory, 0, arguments);
    cp_cpu_x86_64.find_passed_variable(&input.memory, 0, &result);
    return 0;
}
