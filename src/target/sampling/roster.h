/* The threads of a running process, followed from one look to the next without stopping any. */
#pragma once

#include "target/process.h"
#include "target/procfs.h"

/* The start of the owner's record of a thread. */
struct cp_listed_thread {
    int32_t tid, namespace_tid;
    uint64_t found_ns; /* 0 for those of the first listing */

    /* Private. */
    int schedstat; /* -1 if there is no descriptor to spare */
    uint64_t thread_pointer, listing;
};

/* Zero all but the first three. */
struct cp_roster {
    struct cp_process *process;
    size_t record_size;
    void (*forget)(struct cp_listed_thread *thread); /* may be NULL */

    CP_VECTOR(struct cp_listed_thread *) threads;
    struct cp_map by_tid;
    uint64_t brief_count; /* of threads that were gone within 50 ms of being found */

    /* Private. */
    cp_ids listed;
    uint64_t listing;
    int descriptor_ceiling;
};

/* Adds a zeroed record for each new thread, and drops those that have exited. `changed` may be
 * NULL. Gives CLRPEEK_GONE once the process has exited. */
CP_CHECKED cp_status cp_roster_update(struct cp_roster *roster, bool *changed,
                                      struct clrpeek_error *error);

/* A cheap hint that an update is due. */
bool cp_roster_looks_stale(const struct cp_roster *roster);

/* False once the thread has exited. */
bool cp_roster_read_usage(const struct cp_roster *roster, const struct cp_listed_thread *thread,
                          struct cp_schedstat *usage);

/* An address from its pthread_t up to the CPU's `pthread_reach` above that, or 0 if the C library
 * does not tell. */
uint64_t cp_roster_thread_pointer(const struct cp_roster *roster, struct cp_listed_thread *thread);

void cp_roster_deinit(struct cp_roster *roster);
