/* What a method is, whether the runtime has a MonoMethod for it or only an AOT image tells. */
#pragma once

#include "base/text.h"
#include "mono/method_record.h"
#include "mono/unwind/code.h"

/* Never NULL. `address` is a MonoMethod. */
const struct cp_mono_method *cp_mono_method_get(struct cp_mono *mono, uint64_t address);

/* Never NULL. `code` is a method's. */
const struct cp_mono_method *cp_mono_method_of(struct cp_mono *mono,
                                               const struct cp_mono_code *code);

/* The kind of wrapper alone, which needs no metadata for a MonoMethod. */
unsigned cp_mono_wrapper_of(struct cp_mono *mono, const struct cp_mono_code *code);

/* Appends the name of a method that has metadata, with the arguments in two MonoGenericInst. */
void cp_mono_append_instance(struct cp_mono *mono, const struct cp_mono_method *method,
                             uint64_t type_arguments, uint64_t method_arguments,
                             struct cp_text *text);

/* May be NULL. */
const char *cp_mono_trampoline_name(struct cp_mono *mono, const struct cp_mono_code *code);

/* Mono's own word, such as "runtime-invoke". NULL for what is the user's own method. */
const char *cp_mono_wrapper_name(unsigned wrapper);
