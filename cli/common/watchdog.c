#include "common/watchdog.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/command.h"
#include "common/support.h"

/* Time is counted in looks, so that it stands still while we are suspended or throttled. */
enum {
    LOOKS_PER_SECOND = 4,
    LOOK_US = 1000 * 1000 / LOOKS_PER_SECOND,
    /* A command that runs for long and holds nothing, as a profiler does, is looked at less often.
     */
    LOOKS_BEFORE_EASE = 2 * LOOKS_PER_SECOND,
    EASY_LOOK_US = 1000 * 1000,
    PATIENCE_S = 10,
    HURRIED_PATIENCE_S = 2,
    LINE_SIZE = 256,
    DESCRIPTOR_ROOM = 1024, /* the usual limit */
};

static _Atomic unsigned patience_s = PATIENCE_S;

/* A thread of ours that is blocked in a read. */
struct suspect {
    char tid[NAME_MAX + 1];
    long call;
    char turns[LINE_SIZE]; /* its schedstat, which changes whenever it runs */
};

static void read_line(const char *tid, const char *name, char line[LINE_SIZE])
{
    char path[PATH_MAX];
    snprintf(path, sizeof(path), "/proc/self/task/%s/%s", tid, name);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t size = fd < 0 ? 0 : read(fd, line, LINE_SIZE - 1);
    line[size > 0 ? size : 0] = '\0';
    if (fd >= 0)
        close(fd);
}

/* Such a call may also wait for a pipe or a terminal, for as long as the user likes. That sleep is
 * interruptible, and so is a wait for FUSE; but the target's files are read by other calls. */
static bool is_uninterruptible(const char *tid)
{
    char line[LINE_SIZE];
    read_line(tid, "stat", line);
    const char *name_end = strrchr(line, ')');
    return name_end && strncmp(name_end, ") D", strlen(") D")) == 0;
}

static bool waits_for_target(const char *tid, long call, char *arguments)
{
    switch (call) {
    case SYS_process_vm_readv:
    case SYS_ptrace:
    case SYS_pread64:
    case SYS_openat2:
    case SYS_fstat:
    case SYS_newfstatat:
    case SYS_statx:
    case SYS_readlinkat:
    case SYS_mmap:
        return true;
    case SYS_openat:
        strtoull(arguments, &arguments, 16); /* the folder */
        strtoull(arguments, &arguments, 16); /* the path */
        return strtoull(arguments, NULL, 16) & (O_PATH | O_NONBLOCK) || is_uninterruptible(tid);
    case SYS_read:
        return is_uninterruptible(tid);
    default:
        return false;
    }
}

static bool examine(const char *tid, struct suspect *suspect)
{
    char line[LINE_SIZE], *arguments;
    read_line(tid, "syscall", line);
    suspect->call = strtol(line, &arguments, 10);
    if (arguments == line || !waits_for_target(tid, suspect->call, arguments))
        return false;
    snprintf(suspect->tid, sizeof(suspect->tid), "%s", tid);
    read_line(tid, "schedstat", suspect->turns);
    return true;
}

static bool find_suspect(struct suspect *suspect)
{
    DIR *tasks = opendir("/proc/self/task");
    bool found = false;
    for (struct dirent *entry; tasks && !found && (entry = readdir(tasks));)
        found = entry->d_name[0] != '.' && examine(entry->d_name, suspect);
    if (tasks)
        closedir(tasks);
    return found;
}

static bool is_still_stuck(const struct suspect *suspect)
{
    struct suspect now;
    return examine(suspect->tid, &now) && *now.turns && strcmp(now.turns, suspect->turns) == 0;
}

static const char *cause;

/* The stuck thread may hold the lock of any stream. */
static void explain(void)
{
    const char *erase_progress = isatty(STDERR_FILENO) ? "\r\033[K" : "";
    dprintf(STDERR_FILENO, "%sclrpeek: gave up, and let the process go on: %s\n", erase_progress,
            cause);
    /* The kernel may keep us until the stuck read ends. Whoever reads our output need not wait. */
    close(STDOUT_FILENO);
    close(STDERR_FILENO);
}

static void *watch(void *unused)
{
    struct suspect suspect = {0};
    uint64_t all_looks = 0;
    for (unsigned looks = 0; looks <= patience_s * LOOKS_PER_SECOND; all_looks++) {
        bool is_at_ease = !looks && all_looks >= LOOKS_BEFORE_EASE && patience_s == PATIENCE_S;
        usleep(is_at_ease ? EASY_LOOK_US : LOOK_US);
        looks = looks && is_still_stuck(&suspect) ? looks + 1 : find_suspect(&suspect);
    }
    cause = suspect.call == SYS_process_vm_readv
                ? "a page of its memory does not come, as when it is mapped from a stalled NFS or "
                  "FUSE server, or supplied through userfaultfd"
                : "one of its files does not answer, as on a stalled NFS or FUSE server";
    quick_exit(EXIT_NO_ANSWER);
    return unused;
}

/* Once a process has a second thread, the kernel waits about 10 ms each time that its table of
 * descriptors grows, and that could fall in a stop. So the table is grown while there is one. */
static void make_room_for_descriptors(void)
{
    int fd = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, DESCRIPTOR_ROOM - 1);
    if (fd >= 0)
        close(fd);
}

void watchdog_start(void)
{
    static pid_t watched;
    if (watched == getpid())
        return;
    if (!watched)
        at_quick_exit(explain);
    watched = getpid();
    make_room_for_descriptors();

    /* It must take none of the signals that are meant for the command. */
    sigset_t all, former;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &former);
    pthread_t thread;
    if (pthread_create(&thread, NULL, watch, NULL) == 0)
        pthread_detach(thread);
    pthread_sigmask(SIG_SETMASK, &former, NULL);
}

void watchdog_hurry(void)
{
    patience_s = HURRIED_PATIENCE_S;
}
