#include "target/sleeper.h"

#include <stdio.h>
#include <sys/syscall.h>

enum {
    LINE_SIZE = 256
};

enum cp_thread_kind cp_thread_kind_of(const struct cp_process *process, int32_t tid)
{
    CP_AUTO_CLOSE int fd = cp_proc_open_task(process->tasks, tid, "stat");
    struct cp_task_stat stat;
    if (!cp_proc_read_task_stat(fd, &stat))
        return CP_THREAD_AWAKE;
    if (stat.flags & (CP_PF_IO_WORKER | CP_PF_USER_WORKER))
        return CP_THREAD_KERNEL_WORKER;
    return stat.state == 'S' ? CP_THREAD_ASLEEP : CP_THREAD_AWAKE;
}

static bool read_turns(const struct cp_process *process, int32_t tid, struct cp_schedstat *usage)
{
    CP_AUTO_CLOSE int fd = cp_proc_open_task(process->tasks, tid, "schedstat");
    return cp_proc_read_schedstat(fd, usage) && usage->turns != 0;
}

/* The kernel makes these calls again by itself, with what is left of their time. */
static bool restarts_unnoticed(long call)
{
    static const long calls[] = {
        SYS_futex,    SYS_nanosleep, SYS_clock_nanosleep, SYS_restart_syscall, SYS_ppoll,
        SYS_pselect6, SYS_wait4,     SYS_waitid,          SYS_rt_sigsuspend,
#ifdef SYS_poll /* the newer ports of Linux have only the forms above */
        SYS_poll,     SYS_select,    SYS_pause,
#endif
    };
    for (size_t i = 0; i < CP_COUNT_OF(calls); i++) {
        if (call == calls[i])
            return true;
    }
    return false;
}

struct system_call {
    long number; /* -1 outside a call */
    uint64_t arguments[CP_SYSTEM_CALL_ARGUMENTS], sp, pc;
};

/* The line is "running", or "-1 SP PC" outside a call, or "CALL ARGUMENTS... SP PC". */
static bool read_system_call(const struct cp_process *process, int32_t tid,
                             struct system_call *call)
{
    char line[LINE_SIZE], *rest;
    if (!cp_proc_read_task_line(process->tasks, tid, "syscall", line, sizeof(line)))
        return false;
    *call = (struct system_call){.number = strtol(line, &rest, 10)};
    for (unsigned i = 0; call->number >= 0 && i < CP_SYSTEM_CALL_ARGUMENTS; i++)
        call->arguments[i] = strtoull(rest, &rest, 16);
    call->sp = strtoull(rest, &rest, 16);
    call->pc = strtoull(rest, NULL, 16);
    return call->sp && call->pc;
}

static bool read_call(const struct cp_process *process, struct cp_sleeper *sleeper)
{
    struct system_call call;
    if (!read_system_call(process, sleeper->tid, &call) || call.number < 0)
        return false;
    sleeper->minds_waking = !restarts_unnoticed(call.number);
    sleeper->sp = call.sp;
    sleeper->pc = call.pc;
    return true;
}

struct cp_os_thread cp_unstopped_thread(const struct cp_process *process, int32_t tid,
                                        const char *problem)
{
    const struct cp_cpu *cpu = process->source.cpu;
    struct cp_os_thread thread = cp_os_thread_of(tid);
    thread.problem = problem;
    struct system_call call;
    if (!read_system_call(process, tid, &call))
        return thread;
    cp_register_set(&thread.registers, cpu->sp, call.sp, 0);
    cp_register_set(&thread.registers, cpu->pc, call.pc, 0);
    thread.is_held_in_call = call.number >= 0;
    for (unsigned i = 0; thread.is_held_in_call && i < CP_SYSTEM_CALL_ARGUMENTS; i++)
        cp_register_set(&thread.registers, cpu->system_call_arguments[i], call.arguments[i], 0);
    return thread;
}

/* A thread in a plain wait is asleep unless the whole process is held, by a signal, a debugger or
 * the freezer. `is_free` says that it is not, and saves a read. */
static bool find(const struct cp_process *process, int32_t tid, bool is_free,
                 struct cp_sleeper *sleeper)
{
    *sleeper = (struct cp_sleeper){.tid = tid};
    /* The count comes first, so that it vouches for the rest. */
    if (!read_turns(process, tid, &sleeper->usage) || !read_call(process, sleeper))
        return false;
    return (is_free && !sleeper->minds_waking) ||
           cp_thread_kind_of(process, tid) == CP_THREAD_ASLEEP;
}

bool cp_sleeper_find(const struct cp_process *process, int32_t tid, struct cp_sleeper *sleeper)
{
    return find(process, tid, false, sleeper);
}

size_t cp_sleepers_find(const struct cp_process *process, const int32_t *tids, size_t count,
                        struct cp_sleeper *sleepers)
{
    bool is_free = count && cp_thread_kind_of(process, tids[0]) == CP_THREAD_ASLEEP;
    size_t found = 0;
    for (size_t i = 0; i < count; i++)
        found += find(process, tids[i], is_free, &sleepers[found]);
    return found;
}

bool cp_sleeper_has_run(const struct cp_process *process, const struct cp_sleeper *sleeper)
{
    struct cp_schedstat now;
    return !read_turns(process, sleeper->tid, &now) || now.turns != sleeper->usage.turns ||
           now.cpu_ns != sleeper->usage.cpu_ns;
}

struct cp_os_thread cp_sleeper_thread(const struct cp_cpu *cpu, const struct cp_sleeper *sleeper)
{
    struct cp_os_thread thread = cp_os_thread_of(sleeper->tid);
    thread.is_left_asleep = true;
    cp_register_set(&thread.registers, cpu->sp, sleeper->sp, 0);
    cp_register_set(&thread.registers, cpu->pc, sleeper->pc, 0);
    return thread;
}

/* glibc tells the kernel of a list of mutexes in each thread's control block. musl does so only for
 * a thread that uses one. */
uint64_t cp_thread_stack_top(int32_t tid)
{
    void *head;
    size_t size;
    return syscall(SYS_get_robust_list, tid, &head, &size) == 0 ? (uintptr_t)head : 0;
}
