/* Threads that can be read without being stopped.
 *
 * A stop wakes a thread that sleeps in a system call. Most calls then go on as if nothing had
 * happened, but some fail, return short, or begin their timeout again; see signal(7). For such a
 * thread the kernel tells pc and sp in /proc/PID/task/TID/syscall, and it counts each turn on a CPU
 * in `schedstat`. So what was read of a thread holds for as long as that count stands still. The
 * files are those of fs/proc/base.c and fs/proc/array.c. */
#pragma once

#include "target/os_thread.h"
#include "target/process.h"
#include "target/procfs.h"

enum cp_thread_kind {
    CP_THREAD_AWAKE, /* or stopped, waiting for a disk, or gone */
    CP_THREAD_ASLEEP,
    /* The kernel runs it for io_uring or vhost. It has no stack in the process, and a stop would
     * interrupt the I/O that it does. */
    CP_THREAD_KERNEL_WORKER,
};

enum cp_thread_kind cp_thread_kind_of(const struct cp_process *process, int32_t tid);

/* How a core shows such a worker: with its creator's registers, but for these two. */
static inline bool cp_is_kernel_worker(const struct cp_cpu *cpu, const struct cp_os_thread *thread)
{
    return thread->thread_pointer && !thread->registers.value[cpu->pc] &&
           !thread->registers.value[cpu->sp];
}

struct cp_sleeper {
    int32_t tid;
    uint64_t sp, pc;
    bool minds_waking; /* its call would not go on unnoticed after a stop */
    struct cp_schedstat usage;
};

struct cp_sleepers {
    struct cp_sleeper *items; /* a vector */
    size_t count, capacity;
};

/* False unless the thread sleeps in a system call and we may be told where. That takes the rights
 * of its user, or CAP_DAC_READ_SEARCH. */
bool cp_sleeper_find(const struct cp_process *process, int32_t tid, struct cp_sleeper *sleeper);

/* The same for many threads, of which the main one comes first. Gives how many it found. */
size_t cp_sleepers_find(const struct cp_process *process, const int32_t *tids, size_t count,
                        struct cp_sleeper *sleepers);

/* Whether it has been on a CPU, or has gone, since it was found. */
bool cp_sleeper_has_run(const struct cp_process *process, const struct cp_sleeper *sleeper);

/* Its record, which lacks the thread pointer and all registers but pc and sp. */
struct cp_os_thread cp_sleeper_thread(const struct cp_cpu *cpu, const struct cp_sleeper *sleeper);

/* What the kernel tells of a thread that cannot be stopped, as in a cgroup that version 1
 * of the freezer has frozen: pc, sp, and the arguments of any system call. */
struct cp_os_thread cp_unstopped_thread(const struct cp_process *process, int32_t tid,
                                        const char *problem);

/* An address above all frames of a thread whose thread pointer is unknown, or 0. It is in the
 * thread's control block, and so says nothing of the main thread's stack. */
uint64_t cp_thread_stack_top(int32_t tid);
