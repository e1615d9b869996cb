/* Ways to sleep in the kernel, for Program.cs. */
#include <alloca.h>
#include <linux/io_uring.h>
#include <linux/userfaultfd.h>
#include <signal.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#ifdef __aarch64__
#pragma GCC target("branch-protection=standard")
#pragma GCC optimize("omit-frame-pointer")
#endif

#define FRAMED __attribute__((noinline, optimize("no-omit-frame-pointer")))

enum {
    SIGNAL_STACK_SIZE = 64 * 1024,
    RING_ENTRIES = 8,
};

static int quiet_pipe[2];

int sleeps_quiet_descriptor(void)
{
    return quiet_pipe[0] || pipe(quiet_pipe) == 0 ? quiet_pipe[0] : -1;
}

#ifdef __aarch64__
/* The return address of syscall() is only in lr. It can be worked out, but only if its caller has a
 * frame and is called by name. */
static __attribute__((noipa)) long read_byte(volatile char *byte)
{
    return syscall(SYS_read, quiet_pipe[0], byte, 1) - 1;
}
#define READ_BYTE(byte, ...) read_byte(byte)
#else
#define READ_BYTE(byte, ...) syscall(SYS_read, quiet_pipe[0], byte, __VA_ARGS__)
#endif

/* It neither saves the frame pointer nor uses it. */
__attribute__((noinline)) long sleeps_in_leaf(volatile char *byte)
{
    return READ_BYTE(byte, 1);
}

/* The last arguments are pushed, so the frame is deeper at the call than after the prologue. */
FRAMED long sleeps_under_pushed_arguments(void)
{
    char bytes[200];
    return READ_BYTE(bytes, 1, 0, 0, 0, 0, 0) + bytes[0];
}

FRAMED void sleeps_for_ever(void)
{
    for (char bytes[40];;)
        sleeps_in_leaf(bytes);
}

/* Like a library's _init, it has a frame and no unwind information. It sleeps for ever. */
__asm__(".text\n"
        ".globl sleeps_without_rules\n"
        ".type sleeps_without_rules, @function\n"
        "sleeps_without_rules:\n"
#if defined(__x86_64__)
        "sub $24, %rsp\n"
        "mov $34, %eax\n" /* pause */
        "syscall\n"
        "add $24, %rsp\n"
#else
        "sub sp, sp, #32\n"
        "str x30, [sp, #24]\n"
        "mov x0, #0\n"
        "mov x1, #0\n"
        "mov x2, #0\n"
        "mov x3, #0\n"
        "mov x30, #0\n"
        "mov x8, #73\n" /* ppoll */
        "svc #0\n"
        "ldr x30, [sp, #24]\n"
        "add sp, sp, #32\n"
#endif
        "ret\n"
        ".size sleeps_without_rules, . - sleeps_without_rules\n");

/* Wherever the frame is thought to end, there is a return address to be found. */
FRAMED long sleeps_under_alloca(long count)
{
    void *volatile *words = alloca((size_t)count * sizeof(*words));
    for (long i = 0; i < count; i++)
        words[i] = __builtin_return_address(0);
    return sleeps_in_leaf((volatile char *)words) + 1;
}

/* Only a jump through a table leads to the case that makes the frame deeper. All share one call,
 * which an optimiser would copy into each. */
__attribute__((optimize("O0", "no-omit-frame-pointer"))) long
sleeps_under_alloca_in_switch(int kind, long count)
{
    void *volatile word, *volatile *words = &word;
    volatile long sum = count;
    switch (kind) {
    case 0:
        sum += count;
        break;
    case 1:
        sum *= count;
        break;
    case 2:
        words = alloca((size_t)count * sizeof(*words));
        for (long i = 0; i < count; i++)
            words[i] = NULL;
        break;
    case 3:
        sum ^= count;
        break;
    case 4:
        sum -= count;
        break;
    default:
        break;
    }
    return sleeps_in_leaf((volatile char *)words) + sum;
}

static void sleep_in_handler(int number)
{
    char byte = (char)number;
    sleeps_in_leaf(&byte);
}

void sleeps_on_signal_stack(void)
{
    static char stack[SIGNAL_STACK_SIZE];
    sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof(stack)}, NULL);
    sigaction(
        SIGUSR1,
        &(struct sigaction){.sa_handler = sleep_in_handler, .sa_flags = SA_ONSTACK | SA_RESTART},
        NULL);
    raise(SIGUSR1);
}

/* From now on, whoever touches the second whole page from `address` waits for ever. */
int sleeps_withhold_page(char *address)
{
    size_t size = (size_t)getpagesize();
    char *page = address + 2 * size - (uintptr_t)address % size;
    int faults = (int)syscall(SYS_userfaultfd, 0);
    struct uffdio_register range = {{(uintptr_t)page, size}, UFFDIO_REGISTER_MODE_MISSING, 0};
    return ioctl(faults, UFFDIO_API, &(struct uffdio_api){.api = UFFD_API}) ||
           ioctl(faults, UFFDIO_REGISTER, &range) || madvise(page, size, MADV_DONTNEED);
}

/* The kernel adds a thread of its own to the process, to poll the ring. */
long sleeps_start_ring(void)
{
    struct io_uring_params parameters = {.flags = IORING_SETUP_SQPOLL};
    return syscall(SYS_io_uring_setup, RING_ENTRIES, &parameters);
}
