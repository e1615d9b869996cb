#include "profile/launch.h"

#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/support.h"
#include "common/terminal.h"

enum {
    FIRST_NAP_US = 2000,
    LONGEST_NAP_US = 50 * 1000,
};

pid_t launch_start(char *const *words)
{
    signal(SIGCHLD, SIG_DFL); /* if it were ignored, the child's id could pass to another process */
    pid_t child;
    int failure = posix_spawnp(&child, words[0], NULL, NULL, words, environ);
    if (failure)
        report_error("cannot start %s: %s", words[0], strerror(failure));
    return failure ? 0 : child;
}

static bool has_ended(pid_t child)
{
    siginfo_t info = {0};
    return waitid(P_PID, (id_t)child, &info, WEXITED | WNOHANG | WNOWAIT) != 0 || info.si_pid;
}

/* A runtime that is half loaded looks like a damaged one. */
static bool open_readable(struct inspection *inspection, const struct arguments *arguments,
                          const char *name)
{
    if (!inspection_open(inspection, arguments, name))
        return false;
    const char *problem = inspection->info->runtime_problem;
    if (!problem)
        return true;
    struct clrpeek_error *error = &inspection->error;
    error->status = CLRPEEK_UNSUPPORTED;
    snprintf(error->message, sizeof(error->message), "%s", problem);
    clrpeek_target_close(inspection->target);
    inspection->target = NULL;
    inspection->info = NULL;
    return false;
}

bool launch_await_runtime(pid_t child, const struct arguments *arguments,
                          struct inspection *inspection)
{
    char *name = format_text("%d", child);
    struct clrpeek_error reason = {
        .message = "the command ran no .NET or Mono program in its own process; give the program "
                   "itself, as in `dotnet app.dll`, and not `dotnet run` or a script that forks"};
    unsigned nap = FIRST_NAP_US;
    /* Any failure may pass, since the runtime is being loaded as we look. */
    while (!open_readable(inspection, arguments, name) && !has_ended(child) &&
           !sampling_caught_signal()) {
        enum clrpeek_status status = inspection->error.status;
        if (status == CLRPEEK_UNSUPPORTED || status == CLRPEEK_PERMISSION)
            reason = inspection->error;
        usleep(nap);
        nap += nap < LONGEST_NAP_US ? nap / 8 : 0;
    }
    free(name);
    if (!inspection->target)
        inspection->error = reason;
    return inspection->target;
}

void launch_finish(pid_t child)
{
    /* A terminal sends its signals to the command too. */
    for (bool passed_on = false; !has_ended(child); usleep(LONGEST_NAP_US)) {
        const siginfo_t *caught = sampling_caught_signal();
        if (caught && caught->si_code != SI_KERNEL && !passed_on)
            passed_on = kill(child, caught->si_signo) == 0;
    }
    int status = 0;
    waitpid(child, &status, 0);
    if (WIFSIGNALED(status) && !sampling_caught_signal())
        report_warning("the command ended with signal %d (%s)", WTERMSIG(status),
                       strsignal(WTERMSIG(status)));
    else if (WIFEXITED(status) && WEXITSTATUS(status) && !sampling_caught_signal())
        report_warning("the command exited with status %d", WEXITSTATUS(status));
}
