#include "target/dumpers.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/text.h"

enum {
    LINE_MAX_SIZE = 1024,
    NEWEST_IDS = 256,

    /* How long a process is watched, in milliseconds. Past that, one that traces shows as the
     * tracer, and any other has work of its own. */
    STRANGER_WATCH = 500,   /* for a shell's child to start its program */
    FORK_WATCH = 5000,      /* for a child of the target that has started none */
    DEBUGGER_WATCH = 30000, /* gdb reads symbols before it attaches */
};

struct cp_newcomer {
    int32_t pid;
    bool is_child;
    uint64_t started_ms; /* or, of a stranger, when we first saw it */
};

enum verdict {
    HARMLESS,
    UNDECIDED,
    DUMPER,
};

static uint64_t milliseconds_since_boot(void)
{
    struct timespec time;
    clock_gettime(CLOCK_BOOTTIME, &time);
    return ((uint64_t)time.tv_sec * CP_SECOND + (uint64_t)time.tv_nsec) / CP_MILLISECOND;
}

/* Gives how much was read, or 0. It closes `fd`. */
static size_t read_start(int fd, char text[LINE_MAX_SIZE])
{
    CP_AUTO_CLOSE int file = fd;
    ssize_t count = read(file, text, LINE_MAX_SIZE - 1);
    size_t size = count > 0 ? (size_t)count : 0;
    text[size] = '\0';
    return size;
}

static bool read_stat(int32_t tid, struct cp_task_stat *stat)
{
    char name[sizeof("task/-2147483648/stat")];
    snprintf(name, sizeof(name), "task/%d/stat", tid);
    CP_AUTO_CLOSE int fd = cp_proc_open(tid, name, O_RDONLY);
    return cp_proc_read_task_stat(fd, stat);
}

bool cp_thread_may_dump_core(int32_t tid)
{
    struct cp_task_stat stat;
    return read_stat(tid, &stat) && (stat.flags & CP_PF_SIGNALED);
}

static bool is_debugger(const char *name)
{
    return strcmp(name, "createdump\n") == 0 || cp_starts_with(name, "gdb") ||
           cp_starts_with(name, "lldb");
}

/* An id in the target's namespace, which is often 1, means another process anywhere else. */
static bool may_share_ids(int32_t pid, int32_t other)
{
    char ours[LINE_MAX_SIZE], theirs[LINE_MAX_SIZE];
    return !cp_proc_read_link(pid, "ns/pid", ours, sizeof(ours)) ||
           !cp_proc_read_link(other, "ns/pid", theirs, sizeof(theirs)) || strcmp(ours, theirs) == 0;
}

static bool may_name_target(const struct cp_source *source, int32_t pid)
{
    char words[LINE_MAX_SIZE];
    size_t size = read_start(cp_proc_open(pid, "cmdline", O_RDONLY), words);
    for (const char *word = words; word < words + size; word += strlen(word) + 1) {
        const char *last = strrchr(word, ' '); /* gcore says "attach 4242" */
        long id = strtol(last ? last : word, NULL, 10);
        if (id == source->pid ||
            (id && id == source->namespace_pid && may_share_ids(source->pid, pid)))
            return true;
    }
    return false;
}

/* A bystander's stat file is not read, as that waits for as long as its exec does. */
static enum verdict judge(const struct cp_dumpers *dumpers, const struct cp_newcomer *newcomer,
                          uint64_t now_ms)
{
    uint64_t age = now_ms - cp_min(newcomer->started_ms, now_ms);
    struct cp_task_stat stat;
    if (age >= DEBUGGER_WATCH)
        return HARMLESS;
    if (newcomer->is_child) {
        if (!read_stat(newcomer->pid, &stat) || stat.state == 'Z' || stat.state == 'X')
            return HARMLESS;
        if ((stat.flags & CP_PF_FORKNOEXEC || !stat.end_of_code) && age < FORK_WATCH)
            return DUMPER;
    }
    char name[LINE_MAX_SIZE];
    if (!read_start(cp_proc_open(newcomer->pid, "comm", O_RDONLY), name))
        return HARMLESS;
    if (is_debugger(name) &&
        (newcomer->is_child || may_name_target(dumpers->source, newcomer->pid)))
        return DUMPER;
    return age < STRANGER_WATCH ? UNDECIDED : HARMLESS;
}

static bool add_newcomer(struct cp_dumpers *dumpers, int32_t pid, uint64_t now_ms)
{
    struct cp_proc_status status;
    if (!cp_proc_read_status(pid, &status))
        return errno != ENOMEM;
    struct cp_newcomer newcomer = {pid, status.parent == dumpers->source->pid, now_ms};
    struct cp_task_stat stat;
    if (newcomer.is_child && read_stat(pid, &stat))
        newcomer.started_ms =
            stat.start_ticks * (CP_SECOND / CP_MILLISECOND) / (uint64_t)sysconf(_SC_CLK_TCK);
    /* At the first listing, nearly all have long been what they are. */
    if (!dumpers->known.count && !newcomer.is_child && judge(dumpers, &newcomer, now_ms) != DUMPER)
        return true;
    return cp_vector_push(&dumpers->newcomers, newcomer);
}

/* /proc has a link for each process, and loadavg ends with the last id that was given out. One
 * changes just as a process appears. The other shows it even if another has gone. */
static bool may_have_newcomers(struct cp_dumpers *dumpers)
{
    char line[LINE_MAX_SIZE];
    read_start(open("/proc/loadavg", O_RDONLY | O_CLOEXEC), line);
    const char *last = strrchr(line, ' ');
    uint64_t last_id = last ? strtoull(last, NULL, 10) : 0;
    struct stat info;
    uint64_t count = stat("/proc", &info) == 0 ? info.st_nlink : 0;
    bool is_same = last_id && last_id == dumpers->last_id && count == dumpers->process_count;
    dumpers->last_id = last_id;
    dumpers->process_count = count;
    return !is_same;
}

/* Ids rise until they start again from the bottom. */
static bool is_among_newest(const struct cp_dumpers *dumpers, int32_t pid)
{
    return dumpers->last_id < 2 * (uint64_t)NEWEST_IDS ||
           (uint64_t)pid + NEWEST_IDS > dumpers->last_id;
}

static bool list_newcomers(struct cp_dumpers *dumpers, uint64_t now_ms)
{
    CP_AUTO_CLOSE int proc = open("/proc", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (proc < 0 || !cp_proc_list(proc, &dumpers->listed))
        return false;
    cp_ids known = dumpers->known;
    size_t next = 0;
    CP_FOR_EACH(pid, &dumpers->listed) {
        while (next < known.count && known.items[next] < *pid)
            next++;
        bool is_known = (next < known.count && known.items[next] == *pid) ||
                        (dumpers->is_brief && !is_among_newest(dumpers, *pid));
        /* The entries that are no process are listed as 0. */
        if (*pid && !is_known && !add_newcomer(dumpers, *pid, now_ms))
            return false;
    }
    dumpers->known = dumpers->listed;
    dumpers->listed = known;
    return true;
}

cp_status cp_dumpers_find(struct cp_dumpers *dumpers, int32_t *pid, struct clrpeek_error *error)
{
    *pid = 0;
    uint64_t now_ms = milliseconds_since_boot();
    if (may_have_newcomers(dumpers) && !list_newcomers(dumpers, now_ms)) {
        dumpers->last_id = 0;
        return cp_fail_errno(error, "cannot list the processes");
    }
    size_t kept = 0;
    CP_FOR_EACH(newcomer, &dumpers->newcomers) {
        enum verdict verdict = *pid ? UNDECIDED : judge(dumpers, newcomer, now_ms);
        if (verdict == DUMPER)
            *pid = newcomer->pid;
        if (verdict != HARMLESS)
            dumpers->newcomers.items[kept++] = *newcomer;
    }
    dumpers->newcomers.count = kept;
    return CLRPEEK_OK;
}

void cp_dumpers_deinit(struct cp_dumpers *dumpers)
{
    cp_vector_deinit(&dumpers->known);
    cp_vector_deinit(&dumpers->listed);
    cp_vector_deinit(&dumpers->newcomers);
}
