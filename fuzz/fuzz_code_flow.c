/* Any bytes as code without unwind information. Its last byte says where the thread stands. */
#include "input_memory.h"
#include "unwind/code_flow.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void step(const struct cp_frame_shape *shape, struct input *input)
{
    struct cp_reader reader = cp_reader_over(&input->memory);
    struct cp_registers registers = {.known = UINT16_MAX};
    cp_frame_shape_apply(shape, &reader, &registers);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct input input = {{read_input}, {data, size}};
    uint64_t pc = size ? data[size - 1] % size : 0;
    struct cp_frame_shape shape;
    if (cp_frame_shape_ahead(&input.memory, (struct cp_range){0, size}, pc, size % 2, &shape))
        step(&shape, &input);
    if (cp_frame_shape_from_prologue(&input.memory, 0, pc, &shape))
        step(&shape, &input);
    cp_frame_depth_at(&input.memory, 0, pc);
    cp_code_runs_thread(&input.memory, pc);
    return 0;
}
