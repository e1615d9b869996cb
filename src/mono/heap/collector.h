/* Where SGen's variables are. */
#pragma once

#include "mono/state.h"

/* In the order of SGen's tables. */
enum cp_mono_handle_type {
    CP_MONO_HANDLE_WEAK,
    CP_MONO_HANDLE_WEAK_TRACKING,
    CP_MONO_HANDLE_NORMAL,
    CP_MONO_HANDLE_PINNED,
    CP_MONO_HANDLE_WEAK_FIELDS,
    CP_MONO_HANDLE_TYPE_COUNT,
};

enum {
    CP_MONO_ROOT_TABLE_COUNT = 3
};

/* Addresses of variables. One that was not found is 0. */
struct cp_mono_collector {
    uint64_t nursery, minor, major;
    uint64_t fragments, promotion_fragments; /* the second only if the nursery is split */
    uint64_t blocks, empty_blocks, sweep_state, large_objects;
    uint64_t descriptors;
    uint64_t handles, roots, finalizer_queues[2];
    uint64_t toggle_callback, toggle_refs, toggle_ref_count;

    /* Kept by those who use them. */
    uint64_t ephemerons;
};

/* Looks for whatever has not been found yet; some variables show only once they are in use. It
 * works on a running target too, so calling it early shortens the pause. NULL if memory runs out.
 */
struct cp_mono_collector *cp_mono_collector_find(struct cp_mono *mono);

/* Refuses Boehm, and a build in which the main variables were not found. */
CP_CHECKED cp_status cp_mono_collector_require(struct cp_mono *mono,
                                               struct cp_mono_collector **collector,
                                               struct clrpeek_error *error);

/* The address of the table of the handles of one type, or 0. It needs no other variable. */
uint64_t cp_mono_handle_table(struct cp_mono *mono, enum cp_mono_handle_type type);

struct cp_range cp_mono_nursery(struct cp_layout_reader *reader, uint64_t variable);

/* Whether a variable was found. If not, that is noted as a gap. */
bool cp_mono_collector_has(struct cp_mono *mono, uint64_t variable, const char *what);
