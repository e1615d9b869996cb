/* Reading long runs of pointers: plain arrays, and SGen's array lists. */
#pragma once

#include "mono/state.h"

/* A failure ends the visit. */
typedef cp_status cp_mono_word_visitor(void *context, uint64_t slot, uint64_t value);

/* These visit the words that are not 0, and return the visitor's failure. What cannot be read ends
 * the visit too, and latches in the reader. */
CP_CHECKED cp_status cp_mono_words_visit(struct cp_layout_reader *reader, uint64_t address,
                                         uint64_t count, cp_mono_word_visitor *visit,
                                         void *context);
CP_CHECKED cp_status cp_mono_list_visit(struct cp_layout_reader *reader, uint64_t list,
                                        cp_mono_word_visitor *visit, void *context);

/* How far an array list has been read while it grows. A zeroed one is at the start.
 *
 * A list without holes gains entries only at its end. But a sweep leaves holes, which new entries
 * may fill, and which the next minor collection closes by moving the entries down; see
 * sgen/sgen-array-list.c, and major_start_nursery_collection in sgen/sgen-marksweep.c. */
struct cp_mono_list_place {
    uint64_t next; /* the index after the last entry */
    bool has_holes;

    /* Any change to the list alters one of these. The hint is where it last put an entry. */
    uint64_t count, hint, at_hint;
};

/* Comes before each cp_mono_list_visit_from(). True if entries may have moved or come in between.
 * The place is then at the start again, and the visitor has to pass over those that it knows. */
bool cp_mono_list_rewind_if_changed(struct cp_layout_reader *reader, uint64_t list,
                                    struct cp_mono_list_place *place);

/* Visits the entries from `place` on, and leaves it after the last. */
CP_CHECKED cp_status cp_mono_list_visit_from(struct cp_layout_reader *reader, uint64_t list,
                                             struct cp_mono_list_place *place,
                                             cp_mono_word_visitor *visit, void *context);

/* The address of a slot of an array list. One that is not in use is rejected. */
uint64_t cp_mono_list_slot(struct cp_layout_reader *reader, uint64_t list, uint64_t index);
