#include <errno.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "watch/watch.h"

enum {
    GLANCE_NS = 5 * 1000 * 1000,
    GRACE_US = 5 * MICROSECONDS,
};

pid_t child_fork(void)
{
    /* Where SIGCHLD is ignored, a child's status is lost. */
    signal(SIGCHLD, SIG_DFL);
    pid_t parent = getpid(), child = fork();
    if (child)
        return child;
    signal(SIGINT, SIG_DFL);
    signal(SIGTERM, SIG_DFL);
    if (prctl(PR_SET_PDEATHSIG, SIGTERM) || getppid() != parent || rhythm_is_ending())
        _exit(EXIT_NO_ANSWER);
    return 0;
}

/* One that has outgrown its room gets no time to write more. */
int child_await(pid_t child, bool (*is_welcome)(void *context, pid_t child), void *context)
{
    uint64_t deadline_us = 0;
    for (int status;; nanosleep(&(struct timespec){.tv_nsec = GLANCE_NS}, NULL)) {
        pid_t ended = waitpid(child, &status, WNOHANG);
        if (ended == child)
            return status;
        if (ended < 0 && errno != EINTR)
            return W_EXITCODE(EXIT_NO_ANSWER, 0);
        if (rhythm_is_ending() && !deadline_us) {
            deadline_us = rhythm_now_us() + GRACE_US;
            kill(child, SIGTERM);
        }
        if ((deadline_us && rhythm_now_us() > deadline_us) ||
            (is_welcome && !is_welcome(context, child)))
            kill(child, SIGKILL);
    }
}
