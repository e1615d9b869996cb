#include "runtime/futex.h"

#include <errno.h>
#include <linux/futex.h>

/* The arguments of futex(2). */
enum {
    ADDRESS,
    OPERATION,
    EXPECTED,
    TIMEOUT,
};

enum {
    MUSL_MUTEX_SIZE = 40, /* glibc's is as large or larger */
    CONDITION_SIZE = 48,  /* in both */
};

/* From glibc's bits/struct_mutex.h and nptl/lowlevellock.c. */
enum {
    GLIBC_MUTEX_CONTENDED = 2,
    GLIBC_MUTEX_OWNER = 8,
};

/* From musl's pthread_impl.h and pthread_cond_timedwait.c. A thread sleeps on a word of a record on
 * its own stack, which is in a list that the condition variable heads. */
enum {
    MUSL_WAITER_ASLEEP = 2,
    MUSL_WAITER_BARRIER = 20,
    MUSL_CONDITION_TAIL = 40,
    MUSL_FRAMES_SIZE = 512, /* more than those of pthread_cond_timedwait and its callees */
};

static const uint32_t MUSL_MUTEX_CONTENDED = FUTEX_WAITERS | EBUSY;

static uint64_t tail_if_waiter(struct cp_runtime *runtime, uint64_t condition, uint64_t waiter)
{
    struct cp_reader reader = cp_reader_over(&runtime->snapshot->memory);
    uint64_t tail = condition + MUSL_CONDITION_TAIL;
    bool may_be_address =
        condition % CP_POINTER_SIZE == 0 && cp_source_find_region(runtime->source, condition);
    return may_be_address && cp_read_pointer(&reader, tail) == waiter ? tail : 0;
}

/* musl needs the condition variable again when the thread wakes, so that is in a register or in one
 * of the frames below the record. It is found for the thread that has waited longest. */
static uint64_t find_musl_condition(struct cp_runtime *runtime,
                                    const struct cp_registers *registers, uint64_t waiter)
{
    const struct cp_cpu *cpu = runtime->source->cpu;
    struct cp_reader reader = cp_reader_over(&runtime->snapshot->memory);
    uint64_t found = 0;
    for (unsigned i = 0; i < cpu->register_count && !found; i++) {
        if (cp_register_known(registers, i) && (cpu->callee_saved & CP_REGISTER_BIT(i)))
            found = tail_if_waiter(runtime, registers->value[i], waiter);
    }
    uint64_t sp = registers->value[cpu->sp];
    for (uint64_t slot = sp; slot < waiter && !found; slot += CP_POINTER_SIZE) {
        uint64_t word = cp_read_pointer(&reader, slot);
        if (word - sp >= MUSL_FRAMES_SIZE)
            found = tail_if_waiter(runtime, word, waiter);
    }
    return found;
}

struct cp_futex_wait cp_futex_wait_read(struct cp_runtime *runtime,
                                        const struct cp_registers *registers)
{
    const struct cp_cpu *cpu = runtime->source->cpu;
    uint64_t arguments[TIMEOUT + 1];
    for (size_t i = 0; i < CP_COUNT_OF(arguments); i++) {
        if (!cp_register_known(registers, cpu->system_call_arguments[i]))
            return (struct cp_futex_wait){0};
        arguments[i] = registers->value[cpu->system_call_arguments[i]];
    }
    /* A signal's frame lacks the call's number, so the arguments have to show which call it is. */
    uint64_t operation = arguments[OPERATION] & ~(uint64_t)FUTEX_CLOCK_REALTIME;
    bool is_private = operation == FUTEX_WAIT_PRIVATE || operation == FUTEX_WAIT_BITSET_PRIVATE;
    uint32_t expected = (uint32_t)arguments[EXPECTED];
    bool is_robust_mutex =
        (operation == FUTEX_WAIT || operation == FUTEX_WAIT_BITSET) && (expected & FUTEX_WAITERS);
    if ((!is_private && !is_robust_mutex) ||
        !cp_source_find_region(runtime->source, arguments[ADDRESS]))
        return (struct cp_futex_wait){0};

    struct cp_futex_wait wait = {arguments[ADDRESS], expected, arguments[TIMEOUT] != 0,
                                 is_robust_mutex, .in_condition = arguments[ADDRESS]};
    if (wait.address - registers->value[cpu->sp] < MUSL_FRAMES_SIZE &&
        wait.expected == MUSL_WAITER_ASLEEP)
        wait.in_condition =
            find_musl_condition(runtime, registers, wait.address - MUSL_WAITER_BARRIER);
    return wait;
}

bool cp_futex_may_be_mutex(struct cp_runtime *runtime, const struct cp_futex_wait *wait,
                           uint32_t *holder)
{
    struct cp_reader reader = cp_reader_over(&runtime->snapshot->memory);
    *holder = 0;
    if (wait->expected == GLIBC_MUTEX_CONTENDED && wait->in_condition == wait->address &&
        cp_read_u32(&reader, wait->address) == wait->expected)
        *holder = cp_read_u32(&reader, wait->address + GLIBC_MUTEX_OWNER);
    return *holder || wait->expected == MUSL_MUTEX_CONTENDED;
}

bool cp_futex_is_woken(struct cp_runtime *runtime, const struct cp_futex_wait *wait)
{
    struct cp_reader reader = cp_reader_over(&runtime->snapshot->memory);
    return wait->address && !wait->is_robust_mutex &&
           cp_read_u32(&reader, wait->address) != wait->expected && !reader.status;
}

bool cp_futex_is_on_pair(const struct cp_cpu *cpu, const struct cp_futex_wait *wait, uint64_t pair)
{
    struct cp_range either = {pair + MUSL_MUTEX_SIZE,
                              pair + cpu->glibc_mutex_size + CONDITION_SIZE};
    return pair && cp_range_contains(either, wait->in_condition);
}
