/* Stands in for a debugger under qemu-user, which has no ptrace. It is preloaded, and connects to
 * the socket that CALL_SPY names. There it reads the addresses of methods, ended by 0, puts a
 * breakpoint on each, and answers with one word. It then stops on entry to any of them, and again
 * as that returns. At a stop it sends the registers, and memory for each address that it reads,
 * until it reads 0. */
#ifdef __aarch64__
#include <signal.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <threads.h>
#include <unistd.h>

enum {
    METHOD_MAX = 4096,
    ARGUMENT_VECTORS = 8,
    MEMORY_SIZE = 512,
    LINK_REGISTER = 30,
};

static const uint32_t BREAK = 0xd4200000; /* brk #0 */

static int channel;
static struct {
    uint32_t *code, first;
} methods[METHOD_MAX];
static size_t method_count;
static uint64_t return_address;

static uint64_t receive(void)
{
    uint64_t word;
    if (recv(channel, &word, sizeof(word), MSG_WAITALL) != sizeof(word))
        _exit(1);
    return word;
}

static void transmit(const void *bytes, size_t size)
{
    if (write(channel, bytes, size) != (ssize_t)size)
        abort();
}

static void set_breakpoints(int wanted)
{
    for (size_t i = 0; i < method_count; i++) {
        *methods[i].code = wanted ? BREAK : methods[i].first;
        __builtin___clear_cache((char *)methods[i].code, (char *)(methods[i].code + 1));
    }
}

static void after_return(void)
{
    __builtin_trap();
}

static void on_break(__attribute__((unused)) int number, __attribute__((unused)) siginfo_t *info,
                     void *context)
{
    mcontext_t *state = &((ucontext_t *)context)->uc_mcontext;
    transmit(state->regs, sizeof(state->regs));
    transmit(&state->sp, sizeof(state->sp));
    transmit(((struct fpsimd_context *)state->__reserved)->vregs,
             ARGUMENT_VECTORS * sizeof(__uint128_t));
    for (uint64_t address; (address = receive());)
        transmit((const void *)address, MEMORY_SIZE);

    int has_returned = return_address != 0;
    set_breakpoints(has_returned);
    if (has_returned) {
        state->pc = return_address;
        return_address = 0;
    } else {
        return_address = state->regs[LINK_REGISTER];
        state->regs[LINK_REGISTER] = (uint64_t)after_return;
    }
}

static int await_methods(__attribute__((unused)) void *unused)
{
    for (uint64_t address; method_count < METHOD_MAX && (address = receive()); method_count++) {
        methods[method_count].code = (uint32_t *)address;
        methods[method_count].first = *methods[method_count].code;
    }
    sigaction(SIGTRAP, &(struct sigaction){.sa_sigaction = on_break, .sa_flags = SA_SIGINFO}, NULL);
    set_breakpoints(1);
    transmit(&method_count, sizeof(method_count));
    return 0;
}

__attribute__((constructor)) static void begin(void)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    strncpy(address.sun_path, getenv("CALL_SPY"), sizeof(address.sun_path) - 1);
    channel = socket(AF_UNIX, SOCK_STREAM, 0);
    thrd_t thread;
    if (connect(channel, (struct sockaddr *)&address, sizeof(address)) ||
        thrd_create(&thread, await_methods, NULL) != thrd_success)
        abort();
}
#endif
