/* Counts the times that memory has run out, on any thread.
 *
 * Deep in a question, a failed allocation often looks like absence: no name, no line, no rule for a
 * frame. So whoever labels an answer compares this count with its value when the work began. */
#pragma once

#include <errno.h>

#include "base/notes.h"

uint64_t cp_shortage_count(void);
void cp_shortage_record(void);

/* Passes on the result of an allocation. */
static inline void *cp_allocated(void *memory)
{
    if (!memory)
        cp_shortage_record();
    return memory;
}

/* Marks the answer as partial if the count is no longer `count`. */
void cp_note_shortage_since(struct cp_notes *notes, uint64_t count);

static inline void cp_shortage_check_errno(CP_UNUSED const int *unused)
{
    if (errno == ENOMEM)
        cp_shortage_record();
}

/* For a scope that calls a library whose failures do not say why; malloc leaves that in errno. */
#define CP_WATCH_FOR_SHORTAGE()                                                                    \
    CP_UNUSED CP_CLEANUP(cp_shortage_check_errno) const int shortage_watch = errno = 0
