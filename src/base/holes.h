/* The one way to learn that an answer needed memory which a core leaves out, or which a
 * running program has changed since its stop.
 *
 * A reader gives zeros once a read has failed, and deep in a question zero often passes for
 * absence: no name, no owner, no entry. Whoever reads may well say what is missing, but the answer
 * is partial even if nobody does. Each such read notes a gap in the notes that are being watched.
 *
 * Wherever one hole stands for several it is the lowest, since the order in which they are met
 * depends on what is cached and on how threads take turns. */
#pragma once

#include "base/notes.h"

/* Zeroed, it watches nothing. cp_core_holes() makes one for a source. */
struct cp_hole_watch {
    struct cp_notes *const *notes; /* those that it points to at the time of the read */
    bool (*is_hole)(const void *source, uint64_t address);
    const void *source;
    bool is_live;       /* a hole is then a page that has changed since the stop */
    uint64_t *deferred; /* if set, it is given the lowest address, and nothing is noted */
};

/* Makes it the watch of this thread's reads, and gives the one that was. */
struct cp_hole_watch cp_holes_watch(struct cp_hole_watch watch);

static inline void cp_holes_watch_again(const struct cp_hole_watch *outer)
{
    cp_holes_watch(*outer);
}

/* The same, until the end of the block. */
#define CP_WATCH_HOLES(watch)                                                                      \
    CP_UNUSED CP_CLEANUP(cp_holes_watch_again) const struct cp_hole_watch outer_holes =            \
        cp_holes_watch(watch)

/* For a block that tries a guess. It sets `*hole`, and notes nothing. Afterwards the caller gives
 * that to cp_hole_met() if the guess may have been right. */
#define CP_DEFER_HOLES(hole) CP_WATCH_HOLES(cp_holes_deferred_to(hole))
struct cp_hole_watch cp_holes_deferred_to(uint64_t *hole);

/* For a block that tries addresses which may be anything, and itself reports what it lacks. */
#define CP_IGNORE_HOLES() CP_WATCH_HOLES((struct cp_hole_watch){0})

/* Readers call it themselves, with an address that a core does not hold. 0 is none. */
void cp_hole_met(uint64_t address);
