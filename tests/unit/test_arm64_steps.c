/* The native unwinder, at every instruction that a child runs under ptrace. The truth is a list of
 * the calls that the child has made and not yet returned from. This file is built with branch
 * protection and lazy binding, so it has signed return addresses and goes through the loader. */
#include "child.h"

#include <elf.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <time.h>

#include "arch/arm64.h"
#include "target/sleeper.h"
#include "unwind/native.h"

enum {
    CALLS_MAX = 64
};

static const struct cp_cpu *const cpu = &cp_cpu_arm64;

static struct run {
    struct cp_source *source;
    struct cp_native *native;
    struct cp_registers callers[CALLS_MAX];
    size_t depth;
    unsigned steps, wrong, in_vdso, in_loader, signals;
} run;

static int compare(const void *a, const void *b)
{
    return strcmp(a, b);
}

static void handle(CP_UNUSED int signal)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
}

static __attribute__((noinline)) void work(size_t size)
{
    char words[4][8] = {"d", "b", "c", "a"};
    qsort(words, CP_COUNT_OF(words), sizeof(*words), compare);
    char *text = __builtin_alloca(size);
    snprintf(text, size, "%s %zu", words[0], size);
    kill(getpid(), SIGUSR1);
}

static void stop_and_work(void)
{
    signal(SIGUSR1, handle);
    ptrace(PTRACE_TRACEME, 0, NULL, NULL);
    raise(SIGSTOP);
    work((size_t)getpid() % 16 + 16);
}

static struct cp_registers registers_of(pid_t pid)
{
    uint64_t words[64], pointer;
    struct iovec set = {words, sizeof(words)};
    struct cp_registers registers;
    assert_int_equal(ptrace(PTRACE_GETREGSET, pid, (long)NT_PRSTATUS, &set), 0);
    assert_true(cpu->decode_register_set((struct cp_span){(uint8_t *)words, set.iov_len},
                                         &registers, &pointer));
    return registers;
}

static bool is_same_frame(const struct cp_registers *found, const struct cp_registers *truth)
{
    uint64_t kept = cpu->callee_saved | CP_REGISTER_BIT(cpu->sp) | CP_REGISTER_BIT(cpu->pc);
    for (unsigned i = 0; i < cpu->register_count; i++) {
        if (kept & CP_REGISTER_BIT(i) &&
            (!cp_register_known(found, i) || found->value[i] != truth->value[i]))
            return false;
    }
    return true;
}

static void check(struct cp_registers registers)
{
    struct cp_native_location place;
    cp_native_describe(run.native, registers.value[cpu->pc], true, &place);
    run.steps++;
    run.in_vdso += strcmp(place.module_path, "[vdso]") == 0;
    run.in_loader += strstr(place.module_path, "/ld-") != NULL;
    enum cp_native_step step = CP_NATIVE_INTERRUPTED;
    for (size_t i = run.depth; i-- > 0;) {
        struct clrpeek_error error = {.message = "wrong registers"};
        if (cp_native_unwind(run.native, &run.source->memory, step == CP_NATIVE_INTERRUPTED,
                             &registers, &step, &error) ||
            !is_same_frame(&registers, &run.callers[i])) {
            print_error("%s+%#zx, frame %zu: %s\n", place.module_path, (size_t)place.module_offset,
                        run.depth - i, error.message);
            run.wrong++;
            return;
        }
    }
}

static void push(struct cp_registers caller, uint64_t pc)
{
    assert_true(run.depth < CALLS_MAX);
    caller.value[cpu->pc] = pc;
    run.callers[run.depth++] = caller;
}

static void follow(const struct cp_registers *before, const struct cp_registers *now, int signal)
{
    uint64_t next = before->value[cpu->pc] + CP_ARM64_INSTRUCTION_SIZE;
    const struct cp_registers *top = run.depth ? &run.callers[run.depth - 1] : NULL;
    if (signal) {
        run.signals++;
        push(*before, before->value[cpu->pc]);
        push(*now, now->value[cpu->lr]);
    } else if (now->value[cpu->lr] == next && now->value[cpu->pc] != next) {
        push(*now, next);
    } else if (top && now->value[cpu->pc] == top->value[cpu->pc] &&
               now->value[cpu->sp] == top->value[cpu->sp]) {
        run.depth--;
    }
}

TEST(every_instruction_leads_to_its_callers)
{
    pid_t pid = spawn(stop_and_work);
    assert_true(WIFSTOPPED(reap(pid)));
    run.source = open_process(pid);
    assert_int_equal(cp_native_create(run.source, NULL, &run.native, NULL), CLRPEEK_OK);
    struct cp_registers before = registers_of(pid);
    for (int signal = 0, status;;) {
        assert_int_equal(ptrace(PTRACE_SINGLESTEP, pid, NULL, (long)signal), 0);
        if (!WIFSTOPPED(status = reap(pid)))
            break;
        struct cp_registers now = registers_of(pid);
        follow(&before, &now, signal);
        check(now);
        before = now;
        signal = WSTOPSIG(status) == SIGTRAP ? 0 : WSTOPSIG(status);
    }
    cp_native_destroy(run.native);
    cp_source_close(run.source);
    assert_int_equal(run.wrong, 0);
    assert_int_equal(run.signals, 1);
    assert_true(run.steps > 1000 && run.in_vdso > 10 && run.in_loader > 100);
}

/* As in musl: a wrapper jumps to a function that has a frame, and that calls a leaf. */
__asm__(".text; wrapper: b framed;"
        "framed: .cfi_startproc; stp x29, x30, [sp, #-32]!; .cfi_def_cfa_offset 32;"
        ".cfi_offset x29, -32; .cfi_offset x30, -24; mov x29, sp; bl leaf;"
        "after_leaf: ldp x29, x30, [sp], #32; ret; .cfi_endproc;"
        "leaf: .cfi_startproc; mov x0, #0; mov x1, #0; mov x2, #0; mov x3, #0; mov x8, #73;"
        "svc #0; ret; .cfi_endproc");
__attribute__((visibility("hidden"))) void wrapper(void);
__attribute__((visibility("hidden"))) extern const char after_leaf[];

static void sleep_in_leaf(void)
{
    wrapper();
    _exit(1);
}

TEST(a_thread_that_sleeps_in_a_leaf_is_unwound_without_lr)
{
    pid_t pid = spawn(sleep_in_leaf);
    struct cp_source *source = open_process(pid);
    struct cp_sleeper sleeper;
    WAIT_UNTIL(cp_sleeper_find(cp_process_of(source), pid, &sleeper));
    struct cp_native *native;
    assert_int_equal(cp_native_create(source, NULL, &native, NULL), CLRPEEK_OK);
    struct cp_registers registers = cp_sleeper_thread(cpu, &sleeper).registers, astray = registers;
    enum cp_native_step step;
    assert_int_equal(cp_native_unwind(native, &source->memory, true, &registers, &step, NULL),
                     CLRPEEK_OK);
    assert_int_equal(registers.value[cpu->pc], (uintptr_t)after_leaf);
    assert_int_equal(registers.value[cpu->sp], sleeper.sp);
    /* A return address that is not in its place is a stale one. */
    astray.value[cpu->sp] -= 16;
    assert_int_not_equal(cp_native_unwind(native, &source->memory, true, &astray, &step, NULL),
                         CLRPEEK_OK);
    cp_native_destroy(native);
    cp_source_close(source);
    end_child(pid);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_instruction_leads_to_its_callers),
        cmocka_unit_test(a_thread_that_sleeps_in_a_leaf_is_unwound_without_lr),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
