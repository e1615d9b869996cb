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
/* The same from the slot with the index `*next`, which it leaves after the last that it visited. */
CP_CHECKED cp_status cp_mono_list_visit_from(struct cp_layout_reader *reader, uint64_t list,
                                             uint64_t *next, cp_mono_word_visitor *visit,
                                             void *context);

/* The address of a slot of an array list. One that is not in use is rejected. */
uint64_t cp_mono_list_slot(struct cp_layout_reader *reader, uint64_t list, uint64_t index);
