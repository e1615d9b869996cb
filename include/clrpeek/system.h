/* The operating system's side of a process. Part of <clrpeek/clrpeek.h>. */
#ifndef CLRPEEK_SYSTEM_H
#define CLRPEEK_SYSTEM_H

#include <clrpeek/target.h>

#ifdef __cplusplus
extern "C" {
#endif

enum clrpeek_descriptor_kind {
    CLRPEEK_DESCRIPTOR_OTHER = 0, /* such as an epoll instance */
    CLRPEEK_DESCRIPTOR_FILE = 1,  /* anything with a path, so a device or a named pipe too */
    CLRPEEK_DESCRIPTOR_PIPE = 2,
    CLRPEEK_DESCRIPTOR_TCP = 3,
    CLRPEEK_DESCRIPTOR_SOCKET = 4, /* of another protocol, or one that the kernel does not list */
};

enum clrpeek_descriptor_flags {
    CLRPEEK_DESCRIPTOR_ACCEPTED = 1 << 0, /* its local port is one that the process listens on */
    /* This end opened the connection, and has had no answer to what it last sent. */
    CLRPEEK_DESCRIPTOR_UNANSWERED = 1 << 1,
    CLRPEEK_DESCRIPTOR_HALF_CLOSED = 1 << 2, /* the peer has closed it, and the process has not */
};

struct clrpeek_descriptor {
    int32_t number;
    uint32_t kind;    /* enum clrpeek_descriptor_kind */
    uint32_t flags;   /* enum clrpeek_descriptor_flags */
    int32_t peer_pid; /* at a pipe's other end, if that is a child or a thread waits to write */
    const char *name; /* a path, or such as "pipe:[1234]" */
    const char *peer; /* such as "127.0.0.1:5432", or the name of the process `peer_pid` */

    /* The rest is for TCP. The times count back from the snapshot. */
    const char *local;
    const char *state; /* such as "established" or "close-wait" */
    uint64_t since_received_ms, since_sent_ms;
};

struct clrpeek_child {
    int32_t pid;
    int32_t namespace_pid; /* what its parent calls it */
    const char *name;
    uint32_t is_zombie;
    /* The parent's descriptor for a pipe that the child has filled and waits to write to, or -1. */
    int32_t filled_pipe;
};

struct clrpeek_thread_use {
    int32_t tid;
    uint32_t has_shares; /* the two below were measured, which takes two looks */
    uint64_t cpu_us;     /* since it began */
    uint32_t cpu_percent;
    uint32_t runnable_percent; /* with the time in which it waited for a CPU */
};

/* A limit is 0 if there is none. */
struct clrpeek_system {
    const char *host;
    const struct clrpeek_descriptor *const *descriptors; /* by number; the first 200,000 */
    size_t descriptor_count;
    uint64_t descriptor_total, descriptor_limit;
    const struct clrpeek_thread_use *const *threads; /* by tid */
    size_t thread_count;
    uint64_t thread_limit; /* the lower of RLIMIT_NPROC and the cgroup's; others count too */
    const struct clrpeek_child *const *children;
    size_t child_count;
    /* The tightest limit among its cgroups, and what counts against it and cannot be dropped. */
    uint64_t memory_limit, memory_usage;
};

struct clrpeek_system_options {
    size_t size;
    uint64_t flags; /* none yet */
};

/* Resumes the target. Of cores, only those of clrpeek_dump_write() have this; for any other it
 * fails with CLRPEEK_NOT_DUMPED. */
CLRPEEK_API CLRPEEK_CHECKED enum clrpeek_status
clrpeek_system_read(struct clrpeek_snapshot *snapshot, const struct clrpeek_system_options *options,
                    const struct clrpeek_system **system, struct clrpeek_error *error);

#ifdef __cplusplus
}
#endif

#endif
