#include "target/pause.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/thread.h"

enum {
    TIMER_SLACK_NS = 1000,
    EXIT_POLL_US = 50,
    EXIT_POLLS_MAX = 20000,
};

static void *trace(void *argument)
{
    struct cp_pause *pause = argument;
    pause->thread_id = gettid();
    prctl(PR_SET_TIMERSLACK, TIMER_SLACK_NS); /* the default would lengthen each nap by 50 us */
    pause->status = cp_tracer_stop(&pause->tracer, pause->error);
    bool overran = pause->status == CLRPEEK_LIMIT;
    sem_post(&pause->stopped);
    struct timespec deadline = cp_timespec(cp_tracer_deadline(&pause->tracer));
    while (!pause->status && !overran &&
           sem_clockwait(&pause->may_resume, CLOCK_MONOTONIC, &deadline) != 0)
        overran = errno == ETIMEDOUT;
    struct cp_watch *watch = pause->tracer.watch;
    watch->is_letting_go = overran;
    pause->overran = overran;
    pause->released_all = cp_tracer_release(&pause->tracer);
    watch->overrun_ns = overran ? pause->tracer.pause_ns : 0;
    watch->is_letting_go = false;
    return NULL;
}

/* A thread that calls exec waits for its dead siblings to be reaped, and holds a lock meanwhile
 * that PTRACE_SEIZE needs. Only the main thread can be a child of the embedding program. */
static void reap_dead_tracees(const struct cp_process *process)
{
    CP_AUTO_CLOSE int tasks = openat(process->tasks, ".", O_RDONLY | O_CLOEXEC);
    cp_ids tids = {0};
    if (cp_proc_list(tasks, &tids)) {
        CP_FOR_EACH(tid, &tids) {
            if (*tid != process->source.pid && cp_tracee_has_exited(*tid))
                waitpid(*tid, NULL, WNOHANG | __WALL);
        }
    }
    cp_vector_deinit(&tids);
}

static void await_tracer(struct cp_pause *pause)
{
    for (;;) {
        struct timespec deadline = cp_timespec(cp_now() + CP_SECOND);
        if (sem_clockwait(&pause->stopped, CLOCK_MONOTONIC, &deadline) == 0)
            return;
        if (errno == ETIMEDOUT)
            reap_dead_tracees(pause->tracer.process);
    }
}

cp_status cp_pause_begin(struct cp_pause *pause, struct clrpeek_error *error)
{
    pause->error = error;
    pause->overran = false;
    sem_init(&pause->stopped, 0, 0);
    sem_init(&pause->may_resume, 0, 0);

    /* Were Ctrl-Z to suspend us during the pause, the target would stay stopped as well. */
    sigset_t suspending;
    sigemptyset(&suspending);
    sigaddset(&suspending, SIGTSTP);
    sigaddset(&suspending, SIGTTOU);
    pthread_sigmask(SIG_BLOCK, &suspending, &pause->caller_mask);
    int failure = cp_thread_start(&pause->thread, trace, pause);
    if (failure) {
        pthread_sigmask(SIG_SETMASK, &pause->caller_mask, NULL);
        errno = failure;
        return cp_fail_errno(error, "cannot start a thread");
    }

    pause->active = true;
    await_tracer(pause);
    if (pause->status)
        cp_pause_end(pause);
    return pause->status == CLRPEEK_LIMIT ? cp_watch_fail_overrun(pause->tracer.watch, error)
                                          : pause->status;
}

static void count_stop(struct cp_stops *stops, uint64_t length_ns)
{
    stops->total_ns += length_ns;
    stops->longest_ns = cp_max(stops->longest_ns, length_ns);
    stops->latest_ns = length_ns;
    stops->count += length_ns != 0;
}

void cp_pause_end(struct cp_pause *pause)
{
    if (!pause->active)
        return;
    pause->active = false;
    sem_post(&pause->may_resume);
    pthread_join(pause->thread, NULL);
    count_stop(&pause->tracer.process->source.stops, pause->tracer.pause_ns);

    /* A join returns a moment before the kernel releases the thread's tracees. */
    for (int i = 0; !pause->released_all && i < EXIT_POLLS_MAX; i++) {
        if (tgkill(getpid(), pause->thread_id, 0) != 0)
            break;
        usleep(EXIT_POLL_US);
    }
    sem_destroy(&pause->stopped);
    sem_destroy(&pause->may_resume);
    pthread_sigmask(SIG_SETMASK, &pause->caller_mask, NULL);
}
