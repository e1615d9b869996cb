/* The runtime's records of its threads. */
#pragma once

#include "coreclr/exceptions.h"

/* As it was during the pause. */
struct cp_clr_thread {
    uint64_t address;
    uint32_t managed_id;
    bool is_cooperative; /* it may touch objects, so a collection has to wait for it */
    bool is_background;
    struct cp_range stack;
    uint64_t first_transition;
    uint64_t tracker; /* of the newest exception, or 0 */
    struct cp_clr_exception *exception;
    uint64_t object_handle; /* to its System.Threading.Thread */

    /* To stop a thread, the runtime replaces a return address. These outlast the hijack. */
    bool is_hijacked;
    uint64_t hijacked_slot, hijacked_return;
};

/* A damaged list is noted, and costs only what the lost records would have added. */
CP_CHECKED cp_status cp_clr_threads_capture(struct cp_clr *clr, struct clrpeek_error *error);

/* These two are for the back end's `capture_batch` and `confirm_batches`. */
void cp_clr_threads_capture_batch(struct cp_clr *clr);
bool cp_clr_threads_confirm_batches(struct cp_runtime *runtime);

/* For a reader that follows the list itself. Each gives 0 at its end. */
uint64_t cp_clr_first_thread(struct cp_layout_reader *reader);
uint64_t cp_clr_next_thread(struct cp_layout_reader *reader, uint64_t thread);

/* Visits the record of each running thread, with the id that the process knows it by. It says
 * nothing of damage. */
void cp_clr_threads_visit(struct cp_clr *clr,
                          void (*visit)(void *context, struct cp_layout_reader reader,
                                        uint64_t thread, uint64_t tid),
                          void *context);

/* The return address that some thread's record gives now for a hijacked slot in `slots`, or 0. */
uint64_t cp_clr_threads_find_hijacked_return(struct cp_clr *clr, struct cp_range slots);

/* NULL if the runtime does not know the thread. */
static inline const struct cp_clr_thread *clr_thread_of(const struct cp_clr *clr,
                                                        const struct cp_os_thread *thread)
{
    return cp_map_get(&clr->threads, (uint64_t)thread->namespace_tid);
}

/* What the program set as Thread.Name, or NULL. */
const char *cp_clr_thread_name(struct cp_clr *clr, const struct cp_clr_thread *thread);
