/* Small readers for /proc. On failure they leave the reason in errno. */
#pragma once

#include "base/arena.h"
#include "base/error.h"
#include "base/vector.h"

typedef CP_VECTOR(int32_t) cp_ids;

/* Opens /proc/ID/NAME. The id may be that of any thread. */
int cp_proc_open(int32_t id, const char *name, int flags);

/* The whole of /proc/ID/NAME with a NUL added, for the caller to free. `size` may be NULL. */
char *cp_proc_read(int32_t id, const char *name, size_t *size);

/* Opens TID/NAME in a process's `task` folder. */
int cp_proc_open_task(int tasks, int32_t tid, const char *name);

/* The first line of that file, cut to fit. */
CP_CHECKED bool cp_proc_read_task_line(int tasks, int32_t tid, const char *name, char *line,
                                       size_t size);

/* Where the link /proc/ID/NAME leads. */
CP_CHECKED bool cp_proc_read_link(int32_t id, const char *name, char *buffer, size_t size);

/* Where a descriptor leads, given a process's `fd` folder. The name is cut to fit. */
CP_CHECKED bool cp_proc_read_descriptor(int folder, int32_t number, char *buffer, size_t size);

/* The kernel's name for a process, or NULL. */
const char *cp_proc_keep_name(int32_t id, struct cp_arena *arena);

/* Replaces `ids` with the numbers that name a directory's entries, in the kernel's order. */
CP_CHECKED bool cp_proc_list(int directory, cp_ids *ids);

/* What /proc/ID/status says. Fields that an older kernel lacks are zero. */
struct cp_proc_status {
    uint64_t anonymous_bytes; /* that are resident */
    char state;               /* as ps shows it */
    int32_t pid, parent, tracer;
    int32_t innermost_id; /* in the thread's own pid namespace */
    bool nested;          /* that namespace is not ours */
    bool has_memory;      /* false for kernel threads and those that have exited */
    bool dumps_core;
    bool filtered;    /* by seccomp */
    uint32_t uids[3]; /* real, effective and saved */
    uint32_t gids[3];
    uint64_t permitted_capabilities, effective_capabilities;
    uint64_t blocked_signals;
    uint64_t sleeps; /* how often it has given up its CPU to wait */
};

CP_CHECKED bool cp_proc_read_status(int32_t id, struct cp_proc_status *status);

static inline bool cp_proc_has_exited(const struct cp_proc_status *status)
{
    return status->state == 'Z' || status->state == 'X';
}

/* A task's flags, from include/linux/sched.h. */
enum cp_task_flags {
    CP_PF_IO_WORKER = 0x10,
    CP_PF_FORKNOEXEC = 0x40,
    CP_PF_SIGNALED = 0x400,
    CP_PF_USER_WORKER = 0x4000,
};

/* What a task's `stat` says. That of a whole process is dearer: it adds up all of its threads. */
struct cp_task_stat {
    char state;
    uint64_t flags;
    uint64_t start_ticks; /* since boot */
    uint64_t faults, mapped_bytes;
    uint64_t end_of_code; /* 0 in the middle of an exec, or if we may not be told */
};

CP_CHECKED bool cp_proc_read_task_stat(int fd, struct cp_task_stat *stat);

/* What a task's `schedstat` says. A kernel that keeps no count says 0. */
struct cp_schedstat {
    uint64_t cpu_ns, turns;
    uint64_t queued_ns; /* spent waiting for a CPU */
};

CP_CHECKED bool cp_proc_read_schedstat(int fd, struct cp_schedstat *schedstat);
