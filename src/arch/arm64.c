/* The table of arm64: its registers, and the records that Linux keeps of them. The structures
 * mirror the kernel's arch/arm64/include/uapi/asm/{ptrace,sigcontext,ucontext}.h, and are spelled
 * out so that any host can read them. */
#include "arch/arm64.h"

#include <elf.h>
#include <errno.h>
#include <signal.h>

static const char *const register_names[] = {
    "x0",  "x1",  "x2",  "x3",  "x4",  "x5",  "x6",  "x7",  "x8",  "x9",  "x10",
    "x11", "x12", "x13", "x14", "x15", "x16", "x17", "x18", "x19", "x20", "x21",
    "x22", "x23", "x24", "x25", "x26", "x27", "x28", "fp",  "lr",  "sp",  "pc",
};

static const char *const vector_names[] = {
    "v0",  "v1",  "v2",  "v3",  "v4",  "v5",  "v6",  "v7",  "v8",  "v9",  "v10",
    "v11", "v12", "v13", "v14", "v15", "v16", "v17", "v18", "v19", "v20", "v21",
    "v22", "v23", "v24", "v25", "v26", "v27", "v28", "v29", "v30", "v31",
};

/* Instructions, DWARF, the kernel and perf all number the registers alike. */
static const uint8_t in_order[] = {
    0,  1,  2,  3,  4,  5,  6,  7,  8,  9,  10, 11, 12, 13, 14, 15, 16,
    17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31, 32,
};

enum {
    REGISTER_COUNT = CP_COUNT_OF(register_names),
    /* Linux gives out no higher address unless a program asks for one. */
    ADDRESS_BITS = 48,
};

/* user_pt_regs */
struct register_set {
    uint64_t value[REGISTER_COUNT], pstate;
};

/* The kernel forgets the number of a call before it stops the thread, but x8 still has it. */
static bool decode_register_set(struct cp_span bytes, struct cp_registers *registers,
                                uint64_t *thread_pointer)
{
    if (bytes.size < sizeof(struct register_set))
        return false;
    *registers = (struct cp_registers){.known = CP_REGISTER_BIT(REGISTER_COUNT) - 1};
    memcpy(registers->value, bytes.data, REGISTER_COUNT * sizeof(*registers->value));
    registers->system_call = registers->value[CP_X8] + 1;
    *thread_pointer = 0;
    return true;
}

static void encode_register_set(const struct cp_registers *registers,
                                CP_UNUSED uint64_t thread_pointer, void *bytes)
{
    struct register_set set = {0};
    for (unsigned i = 0; i < REGISTER_COUNT; i++)
        set.value[i] = cp_register_known(registers, i) ? registers->value[i] : 0;
    memcpy(bytes, &set, sizeof(set));
}

/* user_fpsimd_state */
struct vector_set {
    uint64_t v[CP_COUNT_OF(vector_names)][CP_VECTOR_REGISTER_WORDS];
    uint32_t status, control, reserved[2];
};

static void decode_vector_set(struct cp_span bytes, struct cp_vector_registers *registers)
{
    if (bytes.size < sizeof(struct vector_set))
        return;
    memcpy(registers->words, bytes.data, offsetof(struct vector_set, status));
    registers->known = true;
}

static void encode_vector_set(const struct cp_vector_registers *registers, void *bytes)
{
    struct vector_set set = {0};
    memcpy(set.v, registers->words, sizeof(set.v));
    memcpy(bytes, &set, sizeof(set));
}

/* A write that had to wait once it had begun ends with what it has written, and with no error. */
static bool is_short_write(const struct cp_registers *registers)
{
    enum {
        CALL_WRITE = 64,
        CALL_SENDTO = 206,
    };
    uint64_t number = registers->system_call - 1, result = registers->value[CP_X0];
    return (number == CALL_WRITE || number == CALL_SENDTO) && result > 0 &&
           cp_register_known(registers, CP_X2) && result < registers->value[CP_X2];
}

/* Before it stops a thread, do_signal() in arch/arm64/kernel/signal.c prepares to make its call
 * again: pc is back at the instruction, and x0 has the first argument. A call that is not made
 * again has its result in x0, and that argument is lost. */
static bool is_in_system_call(struct cp_memory *memory, const struct cp_registers *registers)
{
    if (!cp_register_known(registers, CP_X0) || !cp_register_known(registers, CP_X8))
        return false;
    uint64_t pc = registers->value[CP_ARM64_PC];
    bool was_cut_short = (int64_t)registers->value[CP_X0] == -EINTR || is_short_write(registers);
    return cp_arm64_is_system_call(memory, pc) ||
           (was_cut_short && cp_arm64_is_system_call(memory, pc - CP_ARM64_INSTRUCTION_SIZE));
}

static bool is_leaving_system_call(struct cp_memory *memory, const struct cp_registers *registers)
{
    uint64_t pc = registers->value[CP_ARM64_PC];
    return cp_register_known(registers, CP_X8) &&
           (cp_arm64_is_system_call(memory, pc) ||
            cp_arm64_is_system_call(memory, pc - CP_ARM64_INSTRUCTION_SIZE));
}

/* The C libraries test the call's result with the next one or two instructions. A fork gives no
 * stack in x1, and its child returns as its parent does. */
static bool is_new_thread(struct cp_memory *memory, const struct cp_registers *registers)
{
    enum {
        CALL_CLONE = 220,
        CALL_CLONE3 = 435,
    };
    const uint64_t needed =
        CP_REGISTER_BIT(CP_X0) | CP_REGISTER_BIT(CP_X1) | CP_REGISTER_BIT(CP_X8);
    uint64_t number = registers->value[CP_X8],
             last = registers->value[CP_ARM64_PC] - CP_ARM64_INSTRUCTION_SIZE;
    return (registers->known & needed) == needed &&
           (number == CALL_CLONE || number == CALL_CLONE3) && !registers->value[CP_X0] &&
           registers->value[CP_X1] &&
           (cp_arm64_is_system_call(memory, last) ||
            cp_arm64_is_system_call(memory, last - CP_ARM64_INSTRUCTION_SIZE));
}

void cp_arm64_return(struct cp_reader *reader, struct cp_registers *registers)
{
    if (!cp_register_known(registers, CP_ARM64_LR))
        cp_reader_reject(reader, registers->value[CP_ARM64_SP]);
    registers->known &= cp_cpu_arm64.callee_saved | CP_REGISTER_BIT(CP_ARM64_SP);
    cp_register_set(registers, CP_ARM64_PC,
                    cp_cpu_strip(&cp_cpu_arm64, registers->value[CP_ARM64_LR]),
                    registers->saved_at[CP_ARM64_LR]);
}

/* rt_sigframe in arch/arm64/kernel/signal.c, as far as the first of its optional records. */
struct signal_frame {
    struct {
        int32_t signal, error, code, padding;
        uint64_t address, rest[13];
    } info; /* written only for a handler that asked for it */
    uint64_t flags, link, stack[3], mask[16], padding;
    uint64_t fault_address;
    struct register_set registers;
    uint64_t alignment;
    uint32_t record_magic, record_size;
};

enum {
    SIGNAL_CONTEXT_OFFSET = offsetof(struct signal_frame, flags)
};

static struct cp_fault read_fault(struct cp_memory *memory, uint64_t address, uint64_t pc)
{
    enum {
        VECTOR_RECORD_MAGIC = 0x46508001
    };
    struct signal_frame frame;
    struct cp_reader reader = cp_reader_over(memory);
    cp_read_bytes(&reader, address - SIGNAL_CONTEXT_OFFSET, &frame, sizeof(frame));
    int signal = frame.info.signal;
    bool is_access = signal == SIGSEGV || signal == SIGBUS;
    if ((pc && frame.registers.value[CP_ARM64_PC] != pc) ||
        frame.record_magic != VECTOR_RECORD_MAGIC || frame.info.code <= SI_USER ||
        (!is_access && signal != SIGILL && signal != SIGFPE))
        return (struct cp_fault){0};
    return (struct cp_fault){signal, is_access && frame.info.code != SI_KERNEL, frame.info.address};
}

static void unwind_signal_return(struct cp_reader *reader, struct cp_registers *registers)
{
    uint64_t saved = registers->value[CP_ARM64_SP] + offsetof(struct signal_frame, registers);
    for (size_t i = 0; i < REGISTER_COUNT; i++)
        cp_register_load(registers, (unsigned)i, reader, saved + i * CP_POINTER_SIZE);
}

const struct cp_cpu cp_cpu_arm64 = {
    .id = CP_CPU_ARM64,
    .name = "arm64",
    .runtime_id = "arm64",
    .elf_machine = EM_AARCH64,
    .instruction_alignment = CP_ARM64_INSTRUCTION_SIZE,
    .register_count = REGISTER_COUNT,
    .register_names = register_names,
    .pc = CP_ARM64_PC,
    .sp = CP_ARM64_SP,
    .fp = CP_ARM64_FP,
    .lr = CP_ARM64_LR,
    .callee_saved = CP_REGISTER_BIT(CP_ARM64_FP + 1) - CP_REGISTER_BIT(CP_X19),
    .system_call_arguments = {0, 1, 2, 3, 4, 5},
    .signature_bits = UINT64_MAX << ADDRESS_BITS,
    .signature_note = NT_ARM_PAC_MASK,
    .thread_pointer_note = NT_ARM_TLS,
    .pthread_reach = 4096,
    .glibc_mutex_size = 48,
    .perf_register_mask = CP_REGISTER_BIT(REGISTER_COUNT) - 1,
    .perf_registers = in_order,
    .perf_register_count = REGISTER_COUNT,
    .from_encoding = in_order,
    .encoding_count = CP_ARM64_SP + 1,
    .decode_register_set = decode_register_set,
    .encode_register_set = encode_register_set,
    .register_set_size = sizeof(struct register_set),
    .decode_vector_set = decode_vector_set,
    .encode_vector_set = encode_vector_set,
    .vector_set_size = sizeof(struct vector_set),
    .vector_count = CP_COUNT_OF(vector_names),
    .vector_names = vector_names,
    .is_in_system_call = is_in_system_call,
    .is_leaving_system_call = is_leaving_system_call,
    .is_new_thread = is_new_thread,
    .decode_io = cp_arm64_decode_io,
    .signal_context_offset = SIGNAL_CONTEXT_OFFSET,
    .read_fault = read_fault,
    .unwind_leaf = cp_arm64_return,
    .unwind_by_codes = cp_arm64_unwind_by_codes,
    .unwind_info_end = cp_arm64_unwind_info_end,
    .continues_function = cp_arm64_continues_function,
    .follows_call = cp_arm64_follows_call,
    .is_in_linkage_table = cp_arm64_is_in_linkage_table,
    .find_linkage_target = cp_arm64_find_linkage_target,
    .is_signal_return = cp_arm64_is_signal_return,
    .unwind_signal_return = unwind_signal_return,
    .effect_of = cp_arm64_effect_of,
    .runs_thread = cp_arm64_runs_thread,
    .find_getter_source = cp_arm64_find_getter_source,
    .evaluate_getter = cp_arm64_evaluate_getter,
    .find_first_load = cp_arm64_find_first_load,
    .find_passed_variable = cp_arm64_find_passed_variable,
    .find_preferred_source = cp_arm64_find_preferred_source,
    /* They trap before the store, so arch/arm64/kernel/hw_breakpoint.c turns them off for the
     * thread and steps over it. A tracer that lets the thread go just then cancels the step, and
     * nothing turns them on again. */
    .watchpoint_hazard =
        "a debugger or a dump that met one would disable the thread's watchpoints for good",
};
