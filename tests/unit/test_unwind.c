/* Both unwinders, at every instruction of code that this process runs with the trap flag set. */
#include "child.h"

#include <time.h>
#include <ucontext.h>
#include <unwind.h>

#include "arch/x86_64.h"
#include "unwind/native.h"

enum {
    FRAMES_MAX = 64
};

#define SET_TRAP_FLAG "pushfq; orq $0x100, (%rsp); popfq;"
#define CLEAR_TRAP_FLAG "pushfq; andq $~0x100, (%rsp); popfq;"

/* call_stepping(function) keeps its sp in rbx, and calls with the trap flag set. `framed` moves sp
 * as localloc does, jumps to a cold part and back, and ends with a tail call. */
__asm__(".text; call_stepping: .cfi_startproc; push %rbx; .cfi_def_cfa_offset 16;"
        ".cfi_offset rbx, -16; mov %rsp, %rbx; .cfi_def_cfa_register rbx;" SET_TRAP_FLAG
        "call *%rdi; returned:" CLEAR_TRAP_FLAG "pop %rbx; .cfi_def_cfa rsp, 8; ret; .cfi_endproc;"
        "framed: push %rbp; push %rbx; sub $40, %rsp; lea 32(%rsp), %rbp;"
        "xor %ebx, %ebx; sub $64, %rsp; jmp 1f; 1: jmp cold;"
        "2: lea 8(%rbp), %rsp; pop %rbx; pop %rbp; jmp tail;"
        "cold: nop; jmp 2b; tail: ret");
void call_stepping(void (*function)(void));
void framed(void);
extern const char returned[], cold[], tail[];

static struct cp_source *source;
static struct cp_native *native;
static unsigned checked, wrong, in_vdso;

static cp_status read_own(CP_UNUSED struct cp_memory *memory, uint64_t address, void *buffer,
                          size_t size, size_t *done)
{
    memcpy(buffer, (const void *)(uintptr_t)address, size);
    *done = size;
    return CLRPEEK_OK;
}

static struct cp_memory own_memory = {read_own};

/* A forked child has the same images at the same addresses; only the stack is read from here. */
static void open_twin(void)
{
    source = open_process(spawn_ready(park));
    assert_int_equal(cp_native_create(source, NULL, &native, NULL), CLRPEEK_OK);
}

static void close_twin(void)
{
    cp_native_destroy(native);
    end_child(source->pid);
    cp_source_close(source);
}

static void run_stepping(void (*function)(void), void (*handler)(int, siginfo_t *, void *))
{
    static char stack[512 * 1024];
    stack_t previous;
    open_twin();
    checked = wrong = 0;
    sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof(stack)}, &previous);
    struct sigaction action = {.sa_sigaction = handler, .sa_flags = SA_SIGINFO | SA_ONSTACK};
    sigaction(SIGTRAP, &action, NULL);
    call_stepping(function);
    sigaltstack(&previous, NULL);
    close_twin();
    assert_int_equal(wrong, 0);
}

static void check_codes(CP_UNUSED int signal, CP_UNUSED siginfo_t *info, void *context)
{
    static const uint8_t codes[] = {
        1,    11, 4, 0x25, 11, 0x03, 6, 0x42, 2, 0x30, 1, 0x50,             /* the hot part's */
        0x21, 0,  0, 0,    0,  0,    0, 0,    0, 0,    0, 0,    0, 0, 0, 0, /* chained to those */
    };
    struct cp_reader reader = cp_reader_over(&own_memory);
    struct cp_registers registers = {.value[CP_RSP] = (uintptr_t)context};
    source->cpu->unwind_signal_return(&reader, &registers);
    uint64_t pc = registers.value[CP_RIP];
    if (pc < (uintptr_t)framed || pc >= (uintptr_t)tail)
        return;
    static struct cp_registers entry;
    if (pc == (uintptr_t)framed)
        entry = registers;
    uint64_t base = (uintptr_t)codes;
    struct cp_unwind_function parts[] = {
        {{(uintptr_t)framed, (uintptr_t)cold}, base, base},
        {{(uintptr_t)cold, (uintptr_t)tail}, base + 12, base},
    };
    source->cpu->unwind_by_codes(&reader, &parts[pc >= (uintptr_t)cold], true, &registers);
    checked++;
    wrong += reader.status || registers.value[CP_RIP] != (uintptr_t)returned ||
             registers.value[CP_RSP] != entry.value[CP_RBX] ||
             registers.value[CP_RBX] != entry.value[CP_RBX] ||
             registers.value[CP_RBP] != entry.value[CP_RBP] ||
             cp_register_known(&registers, CP_RAX) ||
             !source->cpu->follows_call(&own_memory, registers.value[CP_RIP]);
}

TEST(unwind_codes_give_the_caller_at_every_instruction)
{
    run_stepping(framed, check_codes);
    assert_int_equal(checked, 14);
}

struct trace {
    uint64_t pcs[FRAMES_MAX];
    size_t count;
};

static _Unwind_Reason_Code add_frame(struct _Unwind_Context *context, void *argument)
{
    struct trace *trace = argument;
    if (_Unwind_GetIP(context) && trace->count < FRAMES_MAX)
        trace->pcs[trace->count++] = _Unwind_GetIP(context);
    return _URC_NO_REASON;
}

static void check_native(CP_UNUSED int signal, CP_UNUSED siginfo_t *info, void *context)
{
    struct trace expected = {0};
    _Unwind_Backtrace(add_frame, &expected);
    /* Start at the signal trampoline, which is the compiler's unwinder's second frame. */
    struct cp_registers registers = {0};
    cp_register_set(&registers, CP_RIP, expected.pcs[1], 0);
    cp_register_set(&registers, CP_RSP, (uintptr_t)context, 0);
    wrong += !source->cpu->is_signal_return(&own_memory, expected.pcs[1]);
    enum cp_native_step step = CP_NATIVE_CALLER;
    size_t count = 1;
    while (step != CP_NATIVE_OUTERMOST && count < expected.count) {
        bool interrupted = step == CP_NATIVE_INTERRUPTED;
        struct cp_native_location location;
        cp_native_describe(native, registers.value[CP_RIP], interrupted, &location);
        in_vdso += location.module_path && strcmp(location.module_path, "[vdso]") == 0;
        wrong += registers.value[CP_RIP] != expected.pcs[count++];
        wrong += cp_native_unwind(native, &own_memory, interrupted, &registers, &step, NULL);
    }
    wrong += step != CP_NATIVE_OUTERMOST || count != expected.count;
    checked++;
}

static void ask_clock(void) __asm__("_ZN5clock3askEv");
static const uint32_t ask_clock_line = __LINE__ + 1;
static void ask_clock(void)
{
    struct timespec resolution;
    clock_getres(CLOCK_MONOTONIC, &resolution);
}

TEST(native_stacks_match_the_compilers_at_every_instruction)
{
    ask_clock();
    run_stepping(ask_clock, check_native);
    assert_true(checked > 20);
    assert_true(in_vdso > 0);
}

TEST(names_are_public_and_demangled_and_have_lines)
{
    open_twin();
    struct cp_native_location location;
    cp_native_describe(native, (uintptr_t)ask_clock, true, &location);
    assert_string_equal(location.function, "clock::ask()");
    assert_non_null(strstr(location.file, "test_unwind.c"));
    assert_in_range(location.line, ask_clock_line, ask_clock_line + 3);
    cp_native_describe(native, (uintptr_t)tail, true, &location);
    assert_null(location.function);
    /* Enough lookups to pass from scanning the symbols to sorting them. */
    for (uint64_t offset = 0; offset < 100; offset++) {
        cp_native_describe(native, (uintptr_t)getppid + offset, true, &location);
        cp_native_describe(native, (uintptr_t)getppid + offset / 90, true, &location);
        assert_string_equal(location.function, "getppid");
    }
    cp_native_describe(native, (uintptr_t)getpid + 1, false, &location);
    assert_string_equal(location.function, "getpid");
    assert_int_equal(location.function_offset, 1);
    close_twin();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CHILD_TEST(unwind_codes_give_the_caller_at_every_instruction),
        CHILD_TEST(native_stacks_match_the_compilers_at_every_instruction),
        CHILD_TEST(names_are_public_and_demangled_and_have_lines),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
