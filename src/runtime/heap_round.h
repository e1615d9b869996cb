/* One round of a survey: it walks some parts of a heap on all cores, adds their objects to a
 * running census, and says which bytes were free and which it did not get to. Private to this
 * folder. */
#pragma once

#include "runtime/heap_worker.h"
#include "target/packed_ranges.h"

struct cp_round {
    /* By generation. Each starts at an object or at free space, and ends at one or at the end of
     * its range. The round leaves in them what it did not get to. */
    struct cp_packed_ranges *parts;
    struct cp_guard guard;          /* the round ends when this no longer holds */
    struct cp_page_watch *glimpses; /* is shown the pages that it reads; may be NULL */
    /* A bit for each generation in which the program may be allocating just now. A part there that
     * is not wholly sound is left. If it is a young one, its objects may have been counted. */
    uint32_t in_flux;

    /* Added to, and left out of order. */
    struct cp_packed_ranges *gaps; /* by generation */
    cp_range_set *filled;          /* what it has walked that was not free; may be NULL */
    cp_range_set *bulk, *anchors;  /* see struct cp_survey_findings */
};

/* Start with `heap`, and the rest zero. During a round the heap's ranges are its packs. */
struct cp_walkers {
    struct cp_heap *heap;
    struct cp_worker *workers[CP_WORKER_MAX]; /* the census is the sum of theirs */
    CP_VECTOR(struct cp_heap_damage) damage;
    bool was_overtaken; /* in the last round */
};

CP_CHECKED cp_status cp_walkers_run(struct cp_walkers *walkers, const struct cp_round *round,
                                    struct clrpeek_error *error);

/* Forgets the census of the generations that have their bit set. */
void cp_walkers_forget(struct cp_walkers *walkers, uint32_t generations);

/* Gives their census and damage to another reader's heap. False when memory runs out. */
CP_CHECKED bool cp_walkers_hand_over(const struct cp_walkers *walkers, struct cp_heap *heap);

void cp_walkers_deinit(struct cp_walkers *walkers);
