#include "target/tracee.h"

#include <elf.h>
#include <errno.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#include "target/procfs.h"
#include "target/sleeper.h"

enum {
    SHORTEST_NAP = 15 * CP_MICROSECOND,
    /* How long a thread may take to stop before /proc is asked why. */
    USUAL_WAIT = 2 * CP_MILLISECOND,
    /* For one that sleeps in the kernel: enough for a disk read. */
    SLEEPER_WAIT = 20 * CP_MILLISECOND,

    REGISTER_SET_MAX = 512,
};

void cp_tracee_seize(struct cp_tracee *tracee, int32_t pid)
{
    struct cp_proc_status status = {0};
    if (ptrace(PTRACE_SEIZE, tracee->tid, NULL, NULL) == 0)
        tracee->state = CP_TRACEE_SEIZED;
    else if (errno == ESRCH || !cp_proc_read_status(tracee->tid, &status))
        tracee->state = CP_TRACEE_GONE;
    else if (cp_proc_has_exited(&status))
        tracee->state = tracee->tid == pid ? CP_TRACEE_ZOMBIE : CP_TRACEE_GONE;
    else
        tracee->state = CP_TRACEE_DENIED;
    tracee->rival = tracee->state == CP_TRACEE_DENIED ? status.tracer : 0;
}

void cp_tracee_interrupt(const struct cp_tracee *tracee)
{
    ptrace(PTRACE_INTERRUPT, tracee->tid, NULL, NULL);
}

bool cp_tracee_has_exited(int32_t tid)
{
    siginfo_t info = {0};
    if (waitid(P_PID, (id_t)tid, &info, WEXITED | WNOHANG | WNOWAIT | __WALL) != 0)
        return true;
    return info.si_pid && info.si_code != CLD_TRAPPED;
}

/* Asks ptrace rather than wait(), whose news the embedding program may have taken. */
static bool observe_stop(struct cp_tracee *tracee)
{
    siginfo_t info;
    if (ptrace(PTRACE_GETSIGINFO, tracee->tid, NULL, &info) != 0)
        return false;
    if (info.si_code != (PTRACE_EVENT_STOP << 8 | info.si_signo))
        tracee->signal = info.si_signo;
    else
        tracee->was_stopped = info.si_signo != SIGTRAP;
    tracee->state = CP_TRACEE_STOPPED;
    return true;
}

static void read_vectors(const struct cp_cpu *cpu, struct cp_os_thread *thread)
{
    uint8_t bytes[CP_VECTOR_SET_MAX];
    struct iovec set = {bytes, sizeof(bytes)};
    if (ptrace(PTRACE_GETREGSET, thread->tid, (long)NT_FPREGSET, &set) == 0)
        cpu->decode_vector_set((struct cp_span){bytes, set.iov_len}, &thread->vectors);
}

static void read_other_sets(const struct cp_stop_wait *wait, struct cp_os_thread *thread)
{
    const struct cp_cpu *cpu = wait->process->source.cpu;
    struct iovec set = {&thread->thread_pointer, sizeof(thread->thread_pointer)};
    if (cpu->thread_pointer_note)
        ptrace(PTRACE_GETREGSET, thread->tid, (long)cpu->thread_pointer_note, &set);
    if (wait->reads_vectors)
        read_vectors(cpu, thread);
}

static void read_registers(const struct cp_stop_wait *wait, struct cp_os_thread *thread)
{
    const struct cp_cpu *cpu = wait->process->source.cpu;
    uint8_t bytes[REGISTER_SET_MAX];
    struct iovec set = {bytes, sizeof(bytes)};
    if (ptrace(PTRACE_GETREGSET, thread->tid, (long)NT_PRSTATUS, &set) != 0 ||
        !cpu->decode_register_set((struct cp_span){bytes, set.iov_len}, &thread->registers,
                                  &thread->thread_pointer))
        thread->problem = "its registers could not be read";
    else
        read_other_sets(wait, thread);
}

/* Why a thread that has not stopped is waited for no longer, or NULL. */
static const char *judge_delay(struct cp_tracee *tracee, struct cp_stop_wait *wait)
{
    struct cp_proc_status status = {0};
    /* wait() says nothing of a main thread that exits before the others. */
    if (cp_proc_read_status(tracee->tid, &status) && cp_proc_has_exited(&status)) {
        tracee->state = CP_TRACEE_ZOMBIE;
        return NULL;
    }
    bool is_asleep = status.state != 'R' && status.state != 't';
    /* A sleeper may wait for a lock in the kernel, whose holder only lacks a CPU. */
    if (!is_asleep)
        wait->last_activity_ns = wait->waited_ns;
    if (wait->waited_ns < CP_LONGEST_STOP_WAIT &&
        wait->waited_ns - wait->last_activity_ns < SLEEPER_WAIT)
        return NULL;
    tracee->state = CP_TRACEE_STUCK;
    return is_asleep ? "it could not be stopped, as it is in uninterruptible sleep (disk or "
                       "network I/O, vfork or a frozen cgroup)"
                     : "it did not stop within a second";
}

bool cp_tracee_poll(struct cp_tracee *tracee, struct cp_stop_wait *wait,
                    struct cp_os_thread *thread)
{
    if (observe_stop(tracee)) {
        *thread = cp_os_thread_of(tracee->tid);
        read_registers(wait, thread);
        return true;
    }
    if (wait->waited_ns && cp_tracee_has_exited(tracee->tid)) {
        tracee->state = CP_TRACEE_ZOMBIE;
        return false;
    }
    const char *problem = wait->waited_ns < USUAL_WAIT ? NULL : judge_delay(tracee, wait);
    if (problem)
        *thread = cp_unstopped_thread(wait->process, tracee->tid, problem);
    return problem != NULL;
}

uint64_t cp_stop_wait_nap(const struct cp_stop_wait *wait)
{
    return SHORTEST_NAP + wait->waited_ns / 8;
}

bool cp_tracee_release(struct cp_tracee *tracee)
{
    if (tracee->state == CP_TRACEE_UNTOUCHED || tracee->state == CP_TRACEE_GONE ||
        tracee->state == CP_TRACEE_DENIED)
        return true;
    return (tracee->state == CP_TRACEE_STOPPED || observe_stop(tracee)) &&
           ptrace(PTRACE_DETACH, tracee->tid, NULL, (long)tracee->signal) == 0;
}
