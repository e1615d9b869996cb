/* What goes into a core, as far as that takes knowledge of the runtime. */
#pragma once

#include "runtime/backend.h"
#include "target/dump/dump.h"

/* With no lists yet. `flags` are of enum clrpeek_dump_flags. */
static inline struct cp_dump_content cp_dump_content_for(uint64_t flags, struct cp_notes *notes)
{
    return (struct cp_dump_content){
        .whole_modules = !(flags & CLRPEEK_DUMP_NO_HEAP),
        .includes_dont_dump = flags & CLRPEEK_DUMP_INCLUDE_DONTDUMP,
        .notes = notes,
    };
}

/* Fills in the lists for a held target whose regions are fresh, and the caller frees them
 * even after a failure. A core without whole modules also lacks the heap, but for the few pages
 * that name threads and describe their exceptions. `bookmark` may be NULL. */
CP_CHECKED cp_status cp_dump_choose_content(struct cp_runtime *runtime,
                                            struct cp_usage_bookmark *bookmark,
                                            struct cp_dump_content *content,
                                            struct clrpeek_error *error);

/* For a use that only saves time, and so must add nothing to the notes. NULL if it cannot be had.
 */
const struct cp_heap *cp_dump_peek_at_heap(struct cp_runtime *runtime);

/* dump_marks.c */

/* Takes CP_MAPPING_DONT_DUMP from the mappings that the collector marked, since objects may lie
 * there. */
CP_CHECKED cp_status cp_dump_clear_collector_marks(struct cp_runtime *runtime,
                                                   cp_mapping_usages *mappings,
                                                   struct clrpeek_error *error);

/* Whether the core would be the same however its CP_MAPPING_UNSEEN mappings are marked by now. */
bool cp_dump_needs_no_unseen_marks(const struct cp_heap *heap,
                                   const struct cp_dump_content *content);

/* The row of mappings with the most memory among those in which no mark would be honoured. */
struct cp_range cp_dump_find_markless_stretch(const struct cp_heap *heap,
                                              const cp_mapping_usages *mappings);
