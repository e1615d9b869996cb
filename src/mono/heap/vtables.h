/* From a MonoVTable, which is what an object's type word holds, to its MonoClass. */
#pragma once

#include "mono/heap/words.h"

/* Whether `klass`, which may be any bits, is a MonoClass that is ready for use. */
bool cp_mono_is_class(struct cp_mono *mono, uint64_t klass);

/* The class that `vtable`, which may be any bits, was made for, or 0 if it is no vtable. That is
 * not the class that it points to if it has been overwritten. */
uint64_t cp_mono_class_of_vtable(struct cp_mono *mono, uint64_t vtable);

/* Visits each domain's vtables as `value`, the root domain's first. Damage is noted as a gap. */
CP_CHECKED cp_status cp_mono_vtables_visit(struct cp_mono *mono, cp_mono_word_visitor *visit,
                                           void *context);

/* Whether it is the root domain's, and so is never freed. */
bool cp_mono_vtable_lasts(const struct cp_mono *mono, uint64_t vtable);

/* Forgets all other vtables. */
void cp_mono_vtables_sift(struct cp_mono *mono);
