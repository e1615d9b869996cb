/* Any bytes as code without unwind information. Its last byte says where the thread stands. */
#include "arch/arm64.h"
#include "arch/x86_64.h"
#include "input_memory.h"
#include "unwind/code_flow.h"
#include "unwind/leaf_call.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void step(const struct cp_cpu *cpu, const struct cp_frame_shape *shape, struct input *input)
{
    struct cp_reader reader = cp_reader_over(&input->memory);
    struct cp_registers registers = {.known = CP_REGISTER_BIT(cpu->pc) - 1};
    cp_frame_shape_apply(cpu, shape, &reader, &registers);
}

static void read_as(const struct cp_cpu *cpu, const uint8_t *data, size_t size)
{
    struct input input = {{read_input}, {data, size}};
    uint64_t pc = size ? cp_align_down(data[size - 1] % size, cpu->instruction_alignment) : 0;
    struct cp_frame_shape shape;
    if (cp_frame_shape_ahead(cpu, &input.memory, (struct cp_range){0, size}, pc, size % 2, &shape))
        step(cpu, &shape, &input);
    if (cp_frame_shape_from_prologue(cpu, &input.memory, 0, pc, &shape))
        step(cpu, &shape, &input);
    cp_frame_depth_at(cpu, &input.memory, cpu->instruction_alignment, pc);
    cpu->runs_thread(&input.memory, pc);
    unsigned pushed;
    cpu->is_in_linkage_table(&input.memory, pc, &pushed);
    if (cpu->lr != CP_NO_REGISTER &&
        cp_leaf_call_find(cpu, &input.memory, pc, cpu->instruction_alignment) > size)
        abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    read_as(&cp_cpu_x86_64, data, size);
    read_as(&cp_cpu_arm64, data, size);
    return 0;
}
