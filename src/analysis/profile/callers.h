/* The logical callers of a resumed method, as they were at a sample's instant.
 *
 * A sample's stack says where their chain starts, but the chain is read later, while the target
 * runs on. That is sound until the next collection: a continuation never changes its method or its
 * caller, and stays in place even once it is dead. It may serve again for another await of its
 * method, so a line is given only where the method has one await. */
#pragma once

#include "analysis/async/callers.h"
#include "analysis/profile/namer.h"

typedef CP_VECTOR(const struct clrpeek_location *) cp_locations;

struct cp_sampled_callers {
    struct cp_namer *namer; /* borrowed */

    /* Private. */
    uint64_t stamp, stamped_ns, looked_ns; /* no collection has ended since that stamp was seen */
    cp_callers chain;
    struct cp_map sites; /* by pc */
    struct cp_arena arena;
};

/* Call it often: only a sample that is later than a call can have callers. */
void cp_sampled_callers_watch(struct cp_sampled_callers *callers, bool closely);

/* Replaces `found`, innermost first. `dispatch` is NULL if it is unknown. A label ends a list that
 * is not whole. False if memory runs out. */
CP_CHECKED bool cp_sampled_callers_find(struct cp_sampled_callers *callers,
                                        const struct cp_dispatch *dispatch, uint64_t time_ns,
                                        cp_locations *found);

void cp_sampled_callers_forget(struct cp_sampled_callers *callers);
