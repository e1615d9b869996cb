/* Small readers for /proc. On failure they leave the reason in errno. */
#pragma once

#include "base/error.h"
#include "base/vector.h"

typedef CP_VECTOR(int32_t) cp_ids;

/* Opens /proc/ID/NAME. The id may be that of any thread. */
int cp_proc_open(int32_t id, const char *name, int flags);

/* The whole of /proc/ID/NAME with a NUL added, for the caller to free. `size` may be NULL. */
char *cp_proc_read(int32_t id, const char *name, size_t *size);

/* Where the link /proc/ID/NAME leads. */
CP_CHECKED bool cp_proc_read_link(int32_t id, const char *name, char *buffer, size_t size);

/* Replaces `ids` with the numbers that name a directory's entries, in the kernel's order. */
CP_CHECKED bool cp_proc_list(int directory, cp_ids *ids);

/* What /proc/ID/status says. Fields that an older kernel lacks are zero. */
struct cp_proc_status {
    char state; /* as ps shows it */
    int32_t pid, parent, tracer;
    int32_t innermost_id; /* in the thread's own pid namespace */
    bool nested;          /* that namespace is not ours */
    bool has_memory;      /* false for kernel threads and those that have exited */
    bool filtered;        /* by seccomp */
    uint32_t uids[3];     /* real, effective and saved */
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
