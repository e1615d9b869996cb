/* Types and methods, spelt as in C#. A name lasts as long as the snapshot. Where it cannot be had
 * it is NULL, and a gap is noted. */
#pragma once

#include "base/text.h"
#include "mono/state.h"
#include "symbols/csharp_names.h"

/* Of a MonoType. */
const char *cp_mono_type_name(struct cp_mono *mono, uint64_t type);

/* Of a MonoClass. */
const char *cp_mono_class_name(struct cp_mono *mono, uint64_t klass);

/* The names in a MonoGenericInst, which may be 0. That of an argument for which code is shared is
 * NULL. Damage sets the text's `failed`. */
struct cp_type_arguments cp_mono_argument_names(struct cp_mono *mono, uint64_t instance,
                                                struct cp_text *text);

/* The MonoGenericInst of a class that is a generic instance, else 0. */
uint64_t cp_mono_class_arguments(struct cp_layout_reader *reader, uint64_t klass);

/* False, with nothing appended, if the element alone does not make a type. */
bool cp_mono_append_primitive(struct cp_text *text, enum cp_element_type element);
