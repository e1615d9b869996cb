/* The threads of a running target, each with the bytes that the runtime has counted for it. Both
 * meters of allocations get their totals here, and differ in how they share them out. */
#pragma once

#include "analysis/profile/allocated_types.h"
#include "target/sampling/roster.h"

/* The start of a meter's record of a thread. */
struct cp_allocating_thread {
    struct cp_listed_thread listed;
    struct cp_allocator at; /* zeroed while the runtime does not know the thread */
    /* The highest value so far. A counter falls a little when it gets a refund. */
    uint64_t counted[CP_COUNTER_KINDS];
};

struct cp_allocators {
    struct cp_roster roster; /* of struct cp_allocating_thread */
    struct cp_allocated_types types;
    const struct cp_allocation_ops *ops;
    struct cp_stack_table *table;
    uint64_t taken; /* bytes, of all threads and kinds */

    /* Private. */
    uint64_t listed_ns, changed_ns, cleared_ns;
};

static inline struct cp_allocating_thread *cp_allocating_thread_of(struct cp_listed_thread *listed)
{
    return CP_CONTAINER_OF(listed, struct cp_allocating_thread, listed);
}

/* `all` is zeroed, but for its roster's `record_size` and `forget`. Close it even after a failure.
 */
CP_CHECKED cp_status cp_allocators_open(struct cp_allocators *all,
                                        const struct cp_meter_terms *terms,
                                        struct clrpeek_error *error);

/* Looks for new threads, if there is a sign of one or it has not done so for a while. Their counts
 * begin at 0. `*has_looked` says whether it did. */
CP_CHECKED cp_status cp_allocators_update(struct cp_allocators *all, bool *has_looked,
                                          struct clrpeek_error *error);

/* The bytes that one counter has gained since it was last asked. */
uint64_t cp_allocators_take(struct cp_allocators *all, struct cp_allocating_thread *thread,
                            enum cp_counter_kind kind);

/* Files a stack of two labels, for bytes that have no other. `type` is NULL if it is unknown. 0 if
 * memory runs out. */
cp_stack_id cp_allocators_file_label(struct cp_allocators *all, int32_t tid, const char *label,
                                     const struct clrpeek_location *type);

/* The frame for a type that is unknown. NULL if memory runs out. */
const struct clrpeek_location *cp_allocators_unknown_type(struct cp_allocators *all);

/* Notes a gap if threads have come and gone too fast to be counted, since it was last cleared. */
void cp_allocators_note_brief(const struct cp_allocators *all, struct cp_notes *notes);
void cp_allocators_clear(struct cp_allocators *all);

void cp_allocators_close(struct cp_allocators *all);
