/* Reading a heap while its program runs, with one stop whose length does not depend on its size.
 *
 * Before the stop a survey finds the old objects (heap_survey.h), and their pages are hashed twice,
 * which shows those that keep changing. The stop copies these, the roots and the newest objects
 * into an instant (target/instant.h). Other young objects are copied just after it, before a
 * collection moves them. Questions then read the heap through that as they would read
 * a core. A small heap needs no survey, since all of it is copied. A census needs no copies, since
 * the survey is one.
 *
 * The same state serves each stop until one will do, and each snapshot that is taken again. */
#pragma once

#include "runtime/backend.h"

struct cp_live_heap;

enum cp_live_use {
    CP_LIVE_COUNT,
    CP_LIVE_OBJECTS,
    /* The same, in a stop that is wanted even if collections leave no time to read the heap. */
    CP_LIVE_AMONG_OTHERS,
};

/* Whether the back end can do this at all. */
bool cp_live_heap_is_possible(const struct cp_runtime *runtime);

CP_CHECKED cp_status cp_live_heap_create(struct cp_runtime *runtime, const struct cp_watch *terms,
                                         enum cp_live_use use, struct cp_live_heap **live,
                                         struct clrpeek_error *error);
void cp_live_heap_destroy(struct cp_live_heap *live);

/* The work before a stop. */
CP_CHECKED cp_status cp_live_heap_approach(struct cp_live_heap *live, struct clrpeek_error *error);

/* The work in the stop of the runtime's snapshot. False if it takes another stop. For a
 * count it may resume the target. */
bool cp_live_heap_seize(struct cp_live_heap *live);

/* After that: false if the target has to stay held, since its heap could not be read this way. */
bool cp_live_heap_has_instant(const struct cp_live_heap *live);

/* Comes before the runtime's snapshot is freed. */
void cp_live_heap_release(struct cp_live_heap *live);

/* Whether another snapshot is likely to give what this one's answers, with these notes, lack. */
bool cp_live_heap_is_worth_retaking(const struct cp_live_heap *live, const struct cp_notes *notes);

/* The bytes of a heap, at a glance and with no stop. */
CP_CHECKED cp_status cp_live_heap_measure(struct cp_runtime *runtime, uint64_t *bytes,
                                          struct clrpeek_error *error);
