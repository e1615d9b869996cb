/* Diagnostics: what the user should know beside an answer.
 *
 * A gap says that part of the answer is missing, and a warning that the answer is whole but could
 * be better. Each has a code, which programs may rely on, and each code belongs to one domain. An
 * analysis that would conclude something from an absence first asks whether that domain has a gap.
 *
 * Zeroed notes are empty, and mean "complete". A note that repeats an earlier one is dropped, even
 * if it starts with another count. */
#pragma once

#include <clrpeek/common.h>

#include "base/allocation.h"
#include "base/arena.h"
#include "base/map.h"
#include "base/vector.h"

enum cp_domain {
    CP_DOMAIN_TARGET = 1 << 0, /* a gap here may touch any part of an answer */
    CP_DOMAIN_THREADS = 1 << 1,
    CP_DOMAIN_STACKS = 1 << 2,
    CP_DOMAIN_NAMES = 1 << 3,
    CP_DOMAIN_LINES = 1 << 4,
    CP_DOMAIN_METHODS = 1 << 5,
    CP_DOMAIN_HEAP = 1 << 6,
    CP_DOMAIN_ROOTS = 1 << 7,
    CP_DOMAIN_VALUES = 1 << 8,
    CP_DOMAIN_WAITS = 1 << 9,
    CP_DOMAIN_SAMPLES = 1 << 10,
    CP_DOMAIN_ANSWER = 1 << 11,
};

/* notes.c gives each its public name and its domain, and docs/diagnostics.md its meaning. */
enum cp_code {
    CP_CORE_INCOMPLETE,
    CP_FILE_UNUSABLE,
    CP_FILE_UNVERIFIED,
    CP_FILE_CHANGED,
    CP_TARGET_EXITED,
    CP_TARGET_RESUMED,
    CP_OUT_OF_MEMORY,
    CP_THREADS_MISSING,
    CP_STACK_PARTIAL,
    CP_NAMES_MISSING,
    CP_LINES_MISSING,
    CP_PACKAGE_LINES_MISSING,
    CP_METHODS_MISSING,
    CP_HEAP_DAMAGED,
    CP_HEAP_UNREADABLE,
    CP_HEAP_BUSY,
    CP_HEAP_CHANGED,
    CP_ROOTS_MISSING,
    CP_VALUES_MISSING,
    CP_FIELD_MISSING,
    CP_WAITS_UNKNOWN,
    CP_SAMPLES_LOST,
    CP_PROCESSES_MISSING,
    CP_PART_MISSING,
    CP_LIMIT_REACHED,
    CP_UNCERTAIN,
    CP_UNSUPPORTED,
    CP_REMARK,
};

enum {
    CP_CODE_COUNT = CP_REMARK + 1,
    /* Past this many, one more says that some were left out. It is a gap if any of them was. */
    CP_NOTES_MAX = 200
};

struct cp_notes {
    CP_VECTOR(const struct clrpeek_diagnostic *) diagnostics;
    CP_VECTOR(const char *) texts; /* of the same, for the API's lists of warnings */
    unsigned gaps;                 /* the domains that have one, even if its note was left out */
    unsigned inherited;            /* domains that had a gap when the snapshot was taken */
    uint64_t hole; /* one that a scope has met and not yet noted; see runtime/cache.h */

    /* Private. */
    uint8_t kept_count, counts[CP_CODE_COUNT]; /* in all and by code, less the note of overflow */
    struct cp_map seen;
    struct cp_arena arena;
};

/* The code with this public name, which may be NULL; or else `otherwise`. */
enum cp_code cp_code_named(const char *name, enum cp_code otherwise);

void cp_note_warning(struct cp_notes *notes, enum cp_code code, const char *format, ...)
    CP_PRINTF(3, 4);

void cp_note_gap_at(struct cp_notes *notes, enum cp_code code, uint64_t address, const char *format,
                    ...) CP_PRINTF(4, 5);

#define cp_note_gap(notes, code, ...) cp_note_gap_at(notes, code, 0, __VA_ARGS__)

/* A gap with the error's text and address. */
void cp_note_failure(struct cp_notes *notes, enum cp_code code, const struct clrpeek_error *error);

/* For an entry point whose flag was raised; see base/allocation.h. */
void cp_note_out_of_memory(struct cp_notes *notes);

/* Whether anything may be missing in one of `domains`, or from the target as a whole. */
static inline bool cp_notes_lack(const struct cp_notes *notes, unsigned domains)
{
    unsigned gaps = notes->gaps | notes->inherited;
    return (gaps & (domains | CP_DOMAIN_TARGET)) || notes->hole || cp_ran_out_of_memory();
}

void cp_notes_merge(struct cp_notes *notes, const struct cp_notes *more);

/* The same, less the warnings. */
void cp_notes_merge_gaps(struct cp_notes *notes, const struct cp_notes *more);

/* The same, less the notes that have this code. */
void cp_notes_merge_except(struct cp_notes *notes, const struct cp_notes *more, enum cp_code code);

/* The same, but gaps become warnings. */
void cp_notes_merge_as_warnings(struct cp_notes *notes, const struct cp_notes *more);

/* Turns the warnings that have this code into gaps. */
void cp_notes_escalate(struct cp_notes *notes, enum cp_code code);

/* By code and then by text, since threads raise them in any order. */
void cp_notes_sort(struct cp_notes *notes);

void cp_notes_deinit(struct cp_notes *notes);

/* A small copy in `arena`, for a cache. It is NULL if there is nothing to keep. */
const struct cp_kept_notes *cp_notes_keep(const struct cp_notes *notes, struct cp_arena *arena);

/* Accepts NULL. It gives back their `hole`. */
uint64_t cp_notes_replay(struct cp_notes *notes, const struct cp_kept_notes *kept);
