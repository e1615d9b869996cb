/* What the user should know beside an answer. Zeroed notes are empty, and mean "complete".
 * A note that repeats an earlier one is dropped. */
#pragma once

#include "base/arena.h"
#include "base/map.h"
#include "base/vector.h"

/* Past this many, one last note says that more were left out. */
enum {
    CP_NOTES_MAX = 200
};

struct cp_notes {
    CP_VECTOR(const char *) texts;
    bool incomplete;
    struct cp_map seen;
    struct cp_arena arena;
};

/* The answer is whole, but could be better; a missing symbol file, for instance. */
void cp_note_warning(struct cp_notes *notes, const char *format, ...) CP_PRINTF(2, 3);

/* Part of the answer is missing. The mark holds even if the text cannot be stored. */
void cp_note_gap(struct cp_notes *notes, const char *format, ...) CP_PRINTF(2, 3);

void cp_notes_merge(struct cp_notes *notes, const struct cp_notes *more);
void cp_notes_deinit(struct cp_notes *notes);
