/* Preloaded into clrpeek, so that a test can make something happen at an exact step of its work.
 *
 * STEPS_LOG     a file that gets "acted" at the chosen step, and "signalled" for each signal below
 * STEPS_AT      "NAME:N" chooses the Nth step of that name, from 1
 * STEPS_DO      what happens just before it: a signal's number, which clrpeek gets; "end:PID",
 *               which kills that process; or "stall", which waits for the end of standard input,
 *               or for a line that chooses a later step as STEPS_AT does, counted from there
 * STEPS_SIGNAL  "PID:TID:SIGNAL" sends that thread a signal each time it is seized, so that it is
 *               caught in the middle of taking one
 * STEPS_SPARE   lets clrpeek see where threads sleep; without it every thread has to be stopped,
 *               and so each run has the same steps */
#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <semaphore.h>
#include <signal.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#define REAL(function) ((__typeof__(function) *)dlsym(RTLD_NEXT, #function))

enum {
    POLL_US = 100
};

static int log_file = -1;
static char chosen[BUFSIZ];
static const char *action = "";
static _Atomic long countdown;
static int signalled_process, signalled_thread, signal_number;
static const char *_Atomic read_step = "read-before";

/* The number after the next colon. */
static int next_number(char **text)
{
    return (int)strtol(*text + 1, text, 10);
}

static void choose(char *at)
{
    char *colon = strchr(at, ':');
    snprintf(chosen, sizeof(chosen), "%.*s", (int)(colon - at), at);
    countdown = next_number(&colon);
}

__attribute__((constructor)) static void read_orders(void)
{
    char *path = getenv("STEPS_LOG"), *at = getenv("STEPS_AT"), *thread = getenv("STEPS_SIGNAL");
    if (path)
        log_file = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (at) {
        choose(at);
        action = getenv("STEPS_DO");
    }
    if (thread) {
        signalled_process = (int)strtol(thread, &thread, 10);
        signalled_thread = next_number(&thread);
        signal_number = next_number(&thread);
    }
}

static void note(const char *name)
{
    dprintf(log_file, "%s\n", name);
}

static bool is_alive(const char *status_path)
{
    char status[BUFSIZ] = "";
    int file = open(status_path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return false;
    bool was_read = read(file, status, sizeof(status) - 1) > 0;
    close(file);
    return was_read && !strstr(status, "State:\tZ") && !strstr(status, "State:\tX");
}

/* Returns once every thread has exited, so that what clrpeek meets does not depend on timing. */
static void end_process(pid_t pid)
{
    char pattern[sizeof("/proc/-2147483648/task/*/status")];
    snprintf(pattern, sizeof(pattern), "/proc/%d/task/*/status", pid);
    glob_t threads = {0};
    glob(pattern, 0, NULL, &threads);
    kill(pid, SIGKILL);
    for (size_t i = 0; i < threads.gl_pathc; i++) {
        while (is_alive(threads.gl_pathv[i]))
            usleep(POLL_US);
    }
    globfree(&threads);
}

static void step(const char *name)
{
    if (strcmp(name, chosen) != 0 || --countdown != 0)
        return;
    note("acted");
    if (strcmp(action, "stall") == 0) {
        char line[BUFSIZ];
        if (fgets(line, sizeof(line), stdin))
            choose(line);
    } else if (strncmp(action, "end:", strlen("end:")) == 0) {
        end_process((pid_t)strtol(action + strlen("end:"), NULL, 10));
    } else {
        kill(getpid(), (int)strtol(action, NULL, 10));
    }
}

static const char *request_name(enum __ptrace_request request, const void *data)
{
    switch (request) {
    case PTRACE_SEIZE:
        return "seize";
    case PTRACE_INTERRUPT:
        return "interrupt";
    case PTRACE_GETSIGINFO:
        return "poll";
    case PTRACE_GETREGSET:
        return "registers";
    case PTRACE_DETACH:
        return data ? "detach-with-signal" : "detach";
    default:
        abort(); /* a new kind of step, which the tests must learn of */
    }
}

static void catch_in_signal(void)
{
    siginfo_t info;
    if (tgkill(signalled_process, signalled_thread, signal_number) != 0)
        return;
    note("signalled");
    while (REAL(ptrace)(PTRACE_GETSIGINFO, signalled_thread, NULL, &info) != 0)
        usleep(POLL_US);
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */

long ptrace(enum __ptrace_request request, ...)
{
    va_list arguments;
    va_start(arguments, request);
    pid_t tid = va_arg(arguments, pid_t);
    void *address = va_arg(arguments, void *), *data = va_arg(arguments, void *);
    va_end(arguments);

    step(request_name(request, data));
    read_step = request == PTRACE_DETACH ? "read-after" : "read";
    long result = REAL(ptrace)(request, tid, address, data);
    if (request == PTRACE_SEIZE && result == 0 && tid == signalled_thread)
        catch_in_signal();
    return result;
}

int openat64(int folder, const char *path, int flags, ...)
{
    va_list arguments;
    va_start(arguments, flags);
    mode_t mode = __OPEN_NEEDS_MODE(flags) ? va_arg(arguments, mode_t) : 0;
    va_end(arguments);

    const char *name = strrchr(path, '/');
    if (name && strcmp(name, "/syscall") == 0 && !getenv("STEPS_SPARE")) {
        errno = EACCES;
        return -1;
    }
    return REAL(openat64)(folder, path, flags, mode);
}

int waitid(idtype_t type, id_t id, siginfo_t *info, int options)
{
    step("wait");
    return REAL(waitid)(type, id, info, options);
}

ssize_t getdents64(int folder, void *buffer, size_t size)
{
    step("list");
    return REAL(getdents64)(folder, buffer, size);
}

ssize_t process_vm_readv(pid_t pid, const struct iovec *local, unsigned long local_count,
                         const struct iovec *remote, unsigned long remote_count,
                         unsigned long flags)
{
    step(read_step);
    return REAL(process_vm_readv)(pid, local, local_count, remote, remote_count, flags);
}

ssize_t pwrite64(int file, const void *bytes, size_t size, off64_t offset)
{
    step("write");
    return REAL(pwrite64)(file, bytes, size, offset);
}

/* The main thread waits so for the tracer to stop the target. */
int sem_clockwait(sem_t *semaphore, clockid_t clock, const struct timespec *deadline)
{
    int result = REAL(sem_clockwait)(semaphore, clock, deadline);
    if (result == 0)
        step(gettid() == getpid() ? "paused" : "resume");
    return result;
}

/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
