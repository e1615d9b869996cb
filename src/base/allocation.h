/* The one way to report that memory has run out.
 *
 * Deep in a question, a failed allocation often looks like absence: no name, no line, no rule for a
 * frame. A cache may then keep that absence. So each handle of the API has a flag, which its
 * functions watch while they run, and which any allocation that fails meanwhile raises. The entry
 * point turns the flag into a diagnostic or an error. No other handle is touched.
 *
 * Arenas, vectors, maps, texts and cp_fail_no_memory() raise it themselves. */
#pragma once

#include <errno.h>
#include <stdatomic.h>

#include "base/common.h"

/* Makes `ran_out` the flag of this thread's work, and gives the one that was. Either may be NULL.
 */
atomic_bool *cp_allocations_watch(atomic_bool *ran_out);

static inline void cp_allocations_watch_again(atomic_bool *const *outer)
{
    cp_allocations_watch(*outer);
}

/* The same, until the end of the block. */
#define CP_WATCH_ALLOCATIONS(ran_out)                                                              \
    CP_UNUSED CP_CLEANUP(cp_allocations_watch_again)                                               \
    atomic_bool *const outer_flag = cp_allocations_watch(ran_out)

/* This thread's flag, for a helper thread to share. */
atomic_bool *cp_allocations_flag(void);

void cp_allocation_failed(void);

/* Whether the flag is raised, so that what seems absent or damaged may not be. */
bool cp_ran_out_of_memory(void);

/* Passes on the result of an allocation, for a caller that goes on with less if it is NULL. */
static inline void *cp_allocated(void *memory)
{
    if (!memory)
        cp_allocation_failed();
    return memory;
}

static inline void cp_check_for_enomem(CP_UNUSED const int *unused)
{
    if (errno == ENOMEM)
        cp_allocation_failed();
}

/* For a block that calls a library whose failures do not say why; malloc leaves that in errno. */
#define CP_WATCH_FOR_ENOMEM()                                                                      \
    CP_UNUSED CP_CLEANUP(cp_check_for_enomem) const int enomem_watch = errno = 0
