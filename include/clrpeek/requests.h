/* The requests that a web server is serving, and what they and the rest of the user's code wait
 * for. Part of <clrpeek/clrpeek.h>. */
#ifndef CLRPEEK_REQUESTS_H
#define CLRPEEK_REQUESTS_H

#include <clrpeek/system.h>
#include <clrpeek/tasks.h>

#ifdef __cplusplus
extern "C" {
#endif

/* How many of some waits did not end. Only a report watches them. */
struct clrpeek_persistence {
    uint64_t watched_count; /* of many that are alike, only some are watched */
    uint64_t steady_count;  /* they were still there at its last look */
    uint64_t lasting_count; /* they are 5 seconds old, or outlasted all of its watch */
};

/* Something with a fixed number of places: a pool of connections, or a semaphore. */
struct clrpeek_pool {
    uint64_t object;
    const char *protocol; /* "HTTP", "PostgreSQL" or "SQL Server"; NULL for a semaphore */
    const char *peer;
    const char *field; /* where a semaphore is kept, such as `Shop.Stock.gate` */
    uint64_t limit;    /* 0 for a semaphore that was given none */
    uint64_t waiter_count;

    /* Calls that are seen to have a place, and the longest that one has waited for its peer. For a
     * semaphore these are the calls of a waiter's method that are past its wait. */
    uint64_t user_count, longest_use_ms;
    const struct clrpeek_frame *user_frame; /* of one of them, or NULL */

    /* Connections that are taken and serve no call, and what keeps most of those alive. */
    uint64_t forgotten_count;
    const char *forgotten_holder;
};

enum clrpeek_blocker_kind {
    CLRPEEK_BLOCKER_OTHER = 0,
    CLRPEEK_BLOCKER_HTTP = 1, /* a call that has no response yet */
    CLRPEEK_BLOCKER_DATABASE = 2,
    CLRPEEK_BLOCKER_CONNECTION_POOL = 3,
    CLRPEEK_BLOCKER_LOCK = 4,
    CLRPEEK_BLOCKER_SEMAPHORE = 5,
    CLRPEEK_BLOCKER_SOCKET = 6,
    CLRPEEK_BLOCKER_FILE = 7, /* or a pipe */
    CLRPEEK_BLOCKER_CHILD = 8,
    CLRPEEK_BLOCKER_DELAY = 9,
    CLRPEEK_BLOCKER_THREAD_POOL = 10, /* it could go on, if it had a worker */
    CLRPEEK_BLOCKER_CPU = 11,         /* it is running */
};

struct clrpeek_blocker {
    uint32_t kind;      /* enum clrpeek_blocker_kind */
    int32_t child_pid;  /* as the target knows it, or 0 */
    const char *words;  /* to follow "waits for"; they hold nothing secret */
    const char *peer;   /* such as "127.0.0.1:5432" */
    const char *text;   /* the SQL of a command, which may be secret */
    uint64_t object;    /* a lock, or what is awaited; may be 0 */
    uint64_t silent_ms; /* for how long its socket has carried nothing; 0 if unknown */

    /* Each may be NULL. */
    const struct clrpeek_pool *pool;
    const struct clrpeek_descriptor *descriptor;
    const struct clrpeek_activity *thread; /* that runs the call, or is blocked in it */
};

struct clrpeek_header {
    const char *name, *value;
};

struct clrpeek_request {
    uint64_t object;
    const char *method, *path;
    const char *protocol; /* such as "HTTP/1.1" */
    const char *endpoint; /* what it was routed to, such as an action's name; or NULL */
    uint32_t has_age;
    uint32_t has_responded; /* the response has begun, as that of a stream or a WebSocket has */
    uint64_t age_ms;        /* it is at least so old */
    const struct clrpeek_frame *frame; /* the innermost of the user's code, or NULL */
    const struct clrpeek_blocker *blocker;

    /* These may be secret, and are read only with CLRPEEK_REQUESTS_STRINGS. */
    const char *query;
    const struct clrpeek_header *const *headers;
    size_t header_count;
};

/* Calls at one line of the user's code that wait for one thing: either requests that have not
 * responded, or calls that belong to no such request. */
struct clrpeek_stall {
    const struct clrpeek_frame *frame;     /* NULL for requests outside the user's code */
    const struct clrpeek_blocker *blocker; /* that of the oldest */
    const struct clrpeek_request *request; /* the oldest, or NULL if they are no requests */
    uint64_t count, longest_ms;
    const struct clrpeek_persistence *persistence;
};

struct clrpeek_requests {
    const struct clrpeek_request *const *requests; /* the oldest first */
    size_t request_count;
    const struct clrpeek_stall *const *stalls; /* the largest first */
    size_t stall_count;
    const struct clrpeek_pool *const *pools; /* those that have waiters */
    size_t pool_count;
    uint32_t has_server; /* Kestrel is in use */
    uint32_t padding;
};

enum clrpeek_requests_flags {
    CLRPEEK_REQUESTS_STRINGS = 1 << 0, /* read query strings, headers and SQL */
};

struct clrpeek_requests_options {
    size_t size;
    uint64_t flags; /* enum clrpeek_requests_flags */
};

/* Take the snapshot as for clrpeek_report_make(). This resumes the target. */
CLRPEEK_API CLRPEEK_CHECKED enum clrpeek_status
clrpeek_requests_find(struct clrpeek_snapshot *snapshot,
                      const struct clrpeek_requests_options *options,
                      const struct clrpeek_requests **requests, struct clrpeek_error *error);

#ifdef __cplusplus
}
#endif

#endif
