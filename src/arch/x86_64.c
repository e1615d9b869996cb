#include "arch/x86_64.h"

#include <elf.h>
#include <signal.h>

static const char *const register_names[] = {
    "rax", "rdx", "rcx", "rbx", "rsi", "rdi", "rbp", "rsp", "r8",
    "r9",  "r10", "r11", "r12", "r13", "r14", "r15", "rip",
};

static const uint8_t from_encoding[] = {
    CP_RAX, CP_RCX, CP_RDX, CP_RBX, CP_RSP, CP_RBP, CP_RSI, CP_RDI,
    CP_R8,  CP_R9,  CP_R10, CP_R11, CP_R12, CP_R13, CP_R14, CP_R15,
};

/* From the kernel's arch/x86/include/uapi/asm/perf_regs.h, without the flags and segments. */
static const uint8_t perf_registers[] = {
    CP_RAX, CP_RBX, CP_RCX, CP_RDX, CP_RSI, CP_RDI, CP_RBP, CP_RSP, CP_RIP,
    CP_R8,  CP_R9,  CP_R10, CP_R11, CP_R12, CP_R13, CP_R14, CP_R15,
};

enum {
    USER_CODE_SEGMENT = 0x33,
    USER_DATA_SEGMENT = 0x2b,
};

/* The kernel's user_regs_struct, spelled out so that any host can read it. */
struct register_set {
    uint64_t r15, r14, r13, r12, rbp, rbx, r11, r10, r9, r8, rax, rcx, rdx, rsi, rdi;
    uint64_t orig_rax, rip, cs, eflags, rsp, ss, fs_base, gs_base, ds, es, fs, gs;
};

static bool decode_register_set(struct cp_span bytes, struct cp_registers *registers,
                                uint64_t *thread_pointer)
{
    struct register_set set;
    if (bytes.size < sizeof(set))
        return false;
    memcpy(&set, bytes.data, sizeof(set));
    *registers = (struct cp_registers){
        .value = {set.rax, set.rdx, set.rcx, set.rbx, set.rsi, set.rdi, set.rbp, set.rsp, set.r8,
                  set.r9, set.r10, set.r11, set.r12, set.r13, set.r14, set.r15, set.rip},
        .known = CP_REGISTER_BIT(CP_COUNT_OF(register_names)) - 1,
        .system_call = set.orig_rax + 1,
    };
    *thread_pointer = set.fs_base;
    return true;
}

static void encode_register_set(const struct cp_registers *registers, uint64_t thread_pointer,
                                void *bytes)
{
    struct register_set set = {.cs = USER_CODE_SEGMENT,
                               .ss = USER_DATA_SEGMENT,
                               .fs_base = thread_pointer,
                               .orig_rax = registers->system_call - 1};
    uint64_t *const places[] = {&set.rax, &set.rdx, &set.rcx, &set.rbx, &set.rsi, &set.rdi,
                                &set.rbp, &set.rsp, &set.r8,  &set.r9,  &set.r10, &set.r11,
                                &set.r12, &set.r13, &set.r14, &set.r15, &set.rip};
    for (unsigned i = 0; i < CP_COUNT_OF(places); i++)
        *places[i] = cp_register_known(registers, i) ? registers->value[i] : 0;
    memcpy(bytes, &set, sizeof(set));
}

static const char *const vector_names[] = {
    "xmm0", "xmm1", "xmm2",  "xmm3",  "xmm4",  "xmm5",  "xmm6",  "xmm7",
    "xmm8", "xmm9", "xmm10", "xmm11", "xmm12", "xmm13", "xmm14", "xmm15",
};

/* The kernel's user_fpregs_struct, which is the area that FXSAVE writes. */
struct vector_set {
    uint8_t control_and_x87[160];
    uint64_t xmm[CP_COUNT_OF(vector_names)][CP_VECTOR_REGISTER_WORDS];
    uint8_t reserved[96];
};

static void decode_vector_set(struct cp_span bytes, struct cp_vector_registers *registers)
{
    if (bytes.size < sizeof(struct vector_set))
        return;
    memcpy(registers->words, bytes.data + offsetof(struct vector_set, xmm),
           CP_COUNT_OF(vector_names) * sizeof(*registers->words));
    registers->known = true;
}

static void encode_vector_set(const struct cp_vector_registers *registers, void *bytes)
{
    struct vector_set set = {0};
    memcpy(set.xmm, registers->words, sizeof(set.xmm));
    memcpy(bytes, &set, sizeof(set));
}

/* A write that had to wait once it had begun ends with what it has written, and with no error. */
static bool is_short_write(const struct cp_registers *registers, int64_t result)
{
    enum {
        CALL_WRITE = 1,
        CALL_SENDTO = 44,
    };
    uint64_t number = registers->system_call - 1;
    return (number == CALL_WRITE || number == CALL_SENDTO) && result > 0 &&
           cp_register_known(registers, CP_RDX) && (uint64_t)result < registers->value[CP_RDX];
}

/* The instruction leaves its return address in rcx. */
static bool is_in_system_call(CP_UNUSED struct cp_memory *memory,
                              const struct cp_registers *registers)
{
    enum {
        INSTRUCTION_SIZE = 2,
        INTERRUPTED = -4,
        FIRST_RESTART = -516, /* the kernel's own codes for a call that it will make again */
        LAST_RESTART = -512,
    };
    if (!cp_register_known(registers, CP_RCX) || !cp_register_known(registers, CP_RAX))
        return false;
    uint64_t after = registers->value[CP_RCX], pc = registers->value[CP_RIP];
    int64_t result = (int64_t)registers->value[CP_RAX];
    bool was_cut_short = result == INTERRUPTED ||
                         (result >= FIRST_RESTART && result <= LAST_RESTART) ||
                         is_short_write(registers, result);
    /* To make it again, the kernel steps back to the instruction. */
    return (pc == after && was_cut_short) || pc == after - INSTRUCTION_SIZE;
}

/* The instruction leaves the address after it in rcx. */
static bool is_leaving_system_call(struct cp_memory *memory, const struct cp_registers *registers)
{
    return is_in_system_call(memory, registers) ||
           (cp_register_known(registers, CP_RCX) &&
            registers->value[CP_RCX] == registers->value[CP_RIP]);
}

static void unwind_leaf(struct cp_reader *reader, struct cp_registers *registers)
{
    registers->known &= cp_cpu_x86_64.callee_saved;
    cp_x86_64_pop(reader, registers, CP_RIP);
}

enum {
    SIGCONTEXT_OFFSET = 40 /* within a ucontext */
};

/* From the kernel's arch/x86/include/uapi/asm/sigcontext.h and asm/trapnr.h. */
static struct cp_fault read_fault(struct cp_memory *memory, uint64_t address, uint64_t pc)
{
    enum {
        TRAP_DIVIDE = 0,
        TRAP_OPCODE = 6,
        TRAP_PROTECTION = 13,
        TRAP_PAGE = 14,
    };
    struct {
        uint64_t general[16], rip, flags;
        uint16_t cs, gs, fs, ss;
        uint64_t error, trap, old_mask, cr2, vectors, reserved[8], mask;
        int32_t signal; /* siginfo follows the ucontext, for a handler that asked for it */
    } context;
    struct cp_reader reader = cp_reader_over(memory);
    cp_read_bytes(&reader, address + SIGCONTEXT_OFFSET, &context, sizeof(context));
    if ((pc && context.rip != pc) || context.cs != USER_CODE_SEGMENT)
        return (struct cp_fault){0};
    bool is_access = (context.signal == SIGSEGV || context.signal == SIGBUS) &&
                     (context.trap == TRAP_PAGE || context.trap == TRAP_PROTECTION);
    if (is_access || (context.signal == SIGFPE && context.trap == TRAP_DIVIDE) ||
        (context.signal == SIGILL && context.trap == TRAP_OPCODE))
        return (struct cp_fault){context.signal, context.trap == TRAP_PAGE, context.cr2};
    return (struct cp_fault){0};
}

static void unwind_signal_return(struct cp_reader *reader, struct cp_registers *registers)
{
    /* The handler's return left sp at the kernel's ucontext, whose sigcontext starts with these. */
    static const uint8_t saved[] = {
        CP_R8,  CP_R9,  CP_R10, CP_R11, CP_R12, CP_R13, CP_R14, CP_R15, CP_RDI,
        CP_RSI, CP_RBP, CP_RBX, CP_RDX, CP_RAX, CP_RCX, CP_RSP, CP_RIP,
    };
    uint64_t context = registers->value[CP_RSP] + SIGCONTEXT_OFFSET;
    for (size_t i = 0; i < CP_COUNT_OF(saved); i++)
        cp_register_load(registers, saved[i], reader, context + i * CP_POINTER_SIZE);
}

const struct cp_cpu cp_cpu_x86_64 = {
    .id = CP_CPU_X86_64,
    .name = "x86-64",
    .runtime_id = "x64",
    .elf_machine = EM_X86_64,
    .instruction_alignment = 1,
    .register_count = CP_COUNT_OF(register_names),
    .register_names = register_names,
    .pc = CP_RIP,
    .sp = CP_RSP,
    .fp = CP_RBP,
    .lr = CP_NO_REGISTER,
    .call_pushes = CP_POINTER_SIZE,
    .callee_saved = CP_REGISTER_BIT(CP_RBX) | CP_REGISTER_BIT(CP_RBP) | CP_REGISTER_BIT(CP_R12) |
                    CP_REGISTER_BIT(CP_R13) | CP_REGISTER_BIT(CP_R14) | CP_REGISTER_BIT(CP_R15),
    .red_zone = 128,
    .system_call_arguments = {CP_RDI, CP_RSI, CP_RDX, CP_R10, CP_R8, CP_R9},
    .glibc_mutex_size = 40,
    .perf_register_mask = 0xff01ff,
    .perf_registers = perf_registers,
    .perf_register_count = CP_COUNT_OF(perf_registers),
    .from_encoding = from_encoding,
    .encoding_count = CP_COUNT_OF(from_encoding),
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
    .decode_io = cp_x86_64_decode_io,
    .read_fault = read_fault,
    .unwind_leaf = unwind_leaf,
    .unwind_by_codes = cp_x86_64_unwind_by_codes,
    .unwind_info_end = cp_x86_64_unwind_info_end,
    .follows_call = cp_x86_64_follows_call,
    .is_in_linkage_table = cp_x86_64_is_in_linkage_table,
    .is_signal_return = cp_x86_64_is_signal_return,
    .unwind_signal_return = unwind_signal_return,
    .effect_of = cp_x86_64_effect_of,
    .runs_thread = cp_x86_64_runs_thread,
    .find_getter_source = cp_x86_64_find_getter_source,
    .evaluate_getter = cp_x86_64_evaluate_getter,
    .find_first_load = cp_x86_64_find_first_load,
    .find_passed_variable = cp_x86_64_find_passed_variable,
    .find_preferred_source = cp_x86_64_find_preferred_source,
    .find_addition = cp_x86_64_find_addition,
    .soon_uses = cp_x86_64_soon_uses,
};
