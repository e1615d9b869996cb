/* The answers that a snapshot or an assembly has given, and that have not been freed.
 *
 * The record that the caller holds lies just behind what owns it, so the pointer alone is enough to
 * describe or free it. Whichever are left are freed with the list. */
#pragma once

#include <sys/queue.h>

#include "base/error.h"
#include "base/notes.h"

/* Zeroed, it is empty. */
LIST_HEAD(cp_answers, cp_answer);

/* Sets `*answer` to a copy of `record`. On success it takes over `arena` and `notes`, and leaves
 * them empty. */
CP_CHECKED cp_status cp_answers_add(struct cp_answers *answers, struct cp_arena *arena,
                                    struct cp_notes *notes, const void *record, size_t size,
                                    const void **answer, struct clrpeek_error *error);

/* Makes an answer a part of another, whose arena then frees it. Accepts NULL. */
void cp_answer_hand_over(const void *answer, struct cp_arena *arena);

void cp_answers_free_all(struct cp_answers *answers);
