/* The context of one question: its arena and its diagnostics, which then become its answer's.
 *
 * Every entry point that asks something of a snapshot begins one, and returns through
 * cp_question_answer() or cp_question_end(). One question may ask another. */
#pragma once

#include "api/handles.h"
#include "base/holes.h"

struct cp_question {
    struct clrpeek_snapshot *snapshot;
    struct cp_arena arena;
    struct cp_notes notes;
    uint64_t loose_reads; /* of the heap's instant, at the beginning */

    /* Put back at the end. */
    struct cp_arena *outer_arena;
    struct cp_notes *outer_notes;
    atomic_bool *outer_flag;
    struct cp_hole_watch outer_holes;
};

/* Until it ends, the runtime's arena and notes are this question's. */
void cp_question_begin(struct cp_question *question, struct clrpeek_snapshot *snapshot);

/* Gives the outcome of a question whose own is `status`. If that is success, `*answer` is set to a
 * copy of `record` that owns the question's arena and notes; otherwise they are freed. */
CP_CHECKED cp_status cp_question_conclude(struct cp_question *question, cp_status status,
                                          const void *record, size_t size, const void **answer,
                                          struct clrpeek_error *error);

#define cp_question_answer(question, status, record, answer, error)                                \
    cp_question_conclude(question, status, record, sizeof(*(1 ? (record) : *(answer))),            \
                         (const void **)(answer), error)

/* For a question that gives no record. */
#define cp_question_end(question, status, error)                                                   \
    cp_question_conclude(question, status, NULL, 0, NULL, error)

/* For a question whose records last until the next on the same handle. Its arena replaces the
 * handle's, which is freed. */
CP_CHECKED cp_status cp_question_lend(struct cp_question *question, cp_status status,
                                      struct cp_arena *arena, struct clrpeek_error *error);

/* Adds what holds for every answer just now, such as a core that is cut short or a process that has
 * exited. `of_source` are the source's notes. */
void cp_note_circumstances(struct clrpeek_snapshot *snapshot, const struct cp_notes *of_source,
                           struct cp_notes *notes);
