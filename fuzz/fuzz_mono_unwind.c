/* Input: all of a target's memory, whose start is read as an LMF record, an unwind program, an AOT
 * module and a table of compiled code in turn. The first word is also the pc, and the code
 * there is taken for a stub. Each CPU has its turn. */
#include "arch/arm64.h"
#include "arch/x86_64.h"
#include "mono/unwind/aot.h"
#include "mono/unwind/cpu.h"
#include "mono/unwind/jit_info.h"
#include "mono/unwind/lmf.h"
#include "mono/unwind/program.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

struct input {
    struct cp_memory memory;
    struct cp_span bytes;
    unsigned reads_left;
};

/* Addresses wrap, so that every pointer leads somewhere. */
static cp_status read_input(struct cp_memory *memory, uint64_t address, void *buffer, size_t size,
                            size_t *done)
{
    struct input *input = CP_CONTAINER_OF(memory, struct input, memory);
    *done = 0;
    if (!input->reads_left)
        return CLRPEEK_UNMAPPED;
    input->reads_left--;
    for (; *done < size; ++*done)
        ((uint8_t *)buffer)[*done] = input->bytes.data[(address + *done) % input->bytes.size];
    return CLRPEEK_OK;
}

static bool is_any_code(CP_UNUSED void *context, CP_UNUSED uint64_t address)
{
    return true;
}

static void unwind(const struct cp_cpu *cpu, struct cp_layout_reader reader,
                   const struct cp_mono_code *code, struct cp_registers registers)
{
    cp_mono_unwind(cpu, &reader.bytes, code, true, &registers);
}

static void read_as(const struct cp_cpu *cpu, const char *release, const uint8_t *data, size_t size)
{
    static struct cp_layout layouts[CP_CPU_COUNT];
    struct cp_layout *layout = &layouts[cpu->id];
    if (!layout->rows && cp_mono_layout_build(release, cpu->name, layout, NULL))
        abort();
    struct input input = {{read_input}, {data, size}, 10 * 1000};
    const struct cp_layout_reader fresh = layout_reader(layout, &input.memory);

    struct cp_layout_reader reader = fresh;
    struct cp_registers registers;
    struct cp_mono_lmf lmf = cp_mono_lmf_read(&reader, 0);
    if (!cp_mono_lmf_registers(cpu, &reader, &lmf, &registers))
        cp_mono_context_load(cpu, &reader, 0, &registers);
    uint64_t pc = registers.value[cpu->pc] = layout_pointer(&reader, 0);
    unwind(cpu, fresh, &(struct cp_mono_code){.program = {CP_POINTER_SIZE, size}, .epilogue = 1},
           registers);

    struct cp_mono_location location;
    reader = fresh;
    struct cp_mono_code code = cp_mono_aot_read(&reader, 0, (uint8_t)pc, 0);
    cp_mono_aot_context(&reader, &code, (uint32_t)pc, &location);
    unwind(cpu, fresh, &code, registers);

    reader = fresh;
    code = cp_mono_jit_info_read(&reader, cp_mono_jit_info_find(&reader, 1, pc), 1);
    cp_mono_jit_info_context(&reader, &code, (uint32_t)pc, &location);
    unwind(cpu, fresh, &code, registers);

    const struct cp_mono_cpu *generated = cp_mono_cpu_of(cpu);
    struct cp_mono_position position = {registers, .interrupted = pc & 1};
    generated->find_fault(fresh, pc, &position, &registers);
    generated->leave_stub(fresh, &(struct cp_mono_callers){.could_be_code = is_any_code},
                          &position);
    generated->leave_call_filter(fresh, pc, &registers);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size) {
        read_as(&cp_cpu_x86_64, "6.12.0", data, size);
        read_as(&cp_cpu_arm64, "6.8.0", data, size);
    }
    return 0;
}
