/* Putting questions about the heap to a target: while it runs, with more tries if it got in the
 * way, or while it is held, after a word on how long that will take. */
#pragma once

#include "common/inspection.h"

#define EXACT_OPTION                                                                               \
    {                                                                                              \
        "exact", NULL, "stop the process for the whole read, so that all is of one instant", 0     \
    }

struct heap_reading {
    enum clrpeek_work work;
    uint64_t flags; /* more of enum clrpeek_snapshot_flags */

    /* Puts the questions to the inspection's snapshot, and may be called again for another. It
     * prints nothing and writes no file. False after a failure. */
    bool (*ask)(struct inspection *inspection, void *context);
    void *context;
};

/* Obeys EXACT_OPTION and MAX_PAUSE_OPTION. After a failure, call inspection_fail(). */
bool heap_read(struct inspection *inspection, const struct arguments *arguments,
               struct heap_reading reading);

/* Says on stderr how long the target is about to be held, if the user has asked for that with
 * EXACT_OPTION, or if it cannot be helped and will be long. */
bool announce_pause(struct inspection *inspection, const struct arguments *arguments,
                    enum clrpeek_work work);
