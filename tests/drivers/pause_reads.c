/* Preloaded into clrpeek, to show what it reads from /proc while its target is stopped. It leaves
 * these files in the working folder:
 *
 * smaps    all that was read from that file in a stop
 * pagemap  a line with the size of each read from that file in a stop
 * stalled  made once it stalls
 *
 * STALL_AT    N: before the Nth stop, from 1, it waits for the end of standard input
 * OLD_KERNEL  PAGEMAP_SCAN fails, as it does before Linux 6.7 */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/ptrace.h>
#include <sys/stat.h>
#include <unistd.h>

#define REAL(function) ((__typeof__(function) *)dlsym(RTLD_NEXT, #function))

static _Atomic bool is_stopped;
static _Atomic long stops;

static int open_log(const char *name)
{
    return open(name, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, S_IRUSR | S_IWUSR);
}

static bool is_named(int fd, const char *name)
{
    char link[sizeof("/proc/self/fd/-2147483648")], path[PATH_MAX] = "";
    snprintf(link, sizeof(link), "/proc/self/fd/%d", fd);
    return readlink(link, path, sizeof(path) - 1) > 0 && strcmp(basename(path), name) == 0;
}

static void begin_stop(void)
{
    const char *chosen = getenv("STALL_AT");
    if (++stops == (chosen ? strtol(chosen, NULL, 10) : 0)) {
        close(open_log("stalled"));
        while (getchar() != EOF)
            continue;
    }
    is_stopped = true;
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */

long ptrace(enum __ptrace_request request, ...)
{
    va_list arguments;
    va_start(arguments, request);
    pid_t tid = va_arg(arguments, pid_t);
    void *address = va_arg(arguments, void *), *data = va_arg(arguments, void *);
    va_end(arguments);

    if (request == PTRACE_SEIZE && !is_stopped)
        begin_stop();
    if (request == PTRACE_DETACH)
        is_stopped = false;
    return REAL(ptrace)(request, tid, address, data);
}

int ioctl(int fd, unsigned long request, ...)
{
    va_list arguments;
    va_start(arguments, request);
    void *argument = va_arg(arguments, void *);
    va_end(arguments);

    if (getenv("OLD_KERNEL") && is_named(fd, "pagemap")) {
        errno = ENOTTY;
        return -1;
    }
    return REAL(ioctl)(fd, request, argument);
}

ssize_t read(int fd, void *buffer, size_t size)
{
    ssize_t count = REAL(read)(fd, buffer, size);
    if (count > 0 && is_stopped && is_named(fd, "smaps")) {
        int log = open_log("smaps");
        dprintf(log, "%.*s", (int)count, (const char *)buffer);
        close(log);
    }
    return count;
}

ssize_t pread64(int fd, void *buffer, size_t size, off64_t offset)
{
    if (is_stopped && is_named(fd, "pagemap")) {
        int log = open_log("pagemap");
        dprintf(log, "%zu\n", size);
        close(log);
    }
    return REAL(pread64)(fd, buffer, size, offset);
}

/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
