/* Every lock and condition variable of a C library sleeps in futex(2). The arguments of that call
 * say which word a thread sleeps on and whether it has a timeout. They stay in their registers
 * through a stop or a signal, and when the call goes on as restart_syscall(2). */
#pragma once

#include "runtime/backend.h"

/* A zeroed one stands for a thread that sleeps in some other call. */
struct cp_futex_wait {
    uint64_t address;
    uint32_t expected;
    bool has_timeout;
    bool is_robust_mutex; /* one that processes may share */
    /* If the thread waits on a condition variable, this is an address inside that. */
    uint64_t in_condition;
};

/* `registers` are those of a thread that sleeps in a system call. */
struct cp_futex_wait cp_futex_wait_read(struct cp_runtime *runtime,
                                        const struct cp_registers *registers);

/* Whether the wait reads like that of pthread_mutex_lock. `*holder` is then what the mutex has in
 * the place for its holder's id, or 0 if the C library keeps none. */
bool cp_futex_may_be_mutex(struct cp_runtime *runtime, const struct cp_futex_wait *wait,
                           uint32_t *holder);

/* Whether the word has changed since the thread went to sleep. For a condition variable that no
 * other thread waits on, this means that it has been signalled. */
bool cp_futex_is_woken(struct cp_runtime *runtime, const struct cp_futex_wait *wait);

/* Whether the thread waits on the condition variable that follows the pthread_mutex_t at `pair`. */
bool cp_futex_is_on_pair(const struct cp_cpu *cpu, const struct cp_futex_wait *wait, uint64_t pair);
