/* What a method is, whether the runtime has a MonoMethod for it or only an AOT image tells. */
#pragma once

#include "base/text.h"
#include "mono/modules.h"
#include "mono/unwind/code.h"

/* The runtime's numbers for the kinds of wrapper that are told apart. */
enum {
    MONO_WRAPS_NOTHING = 0,
    MONO_WRAPS_NATIVE_CODE = 6,
    MONO_WRAPS_DYNAMIC_METHOD = 15,
};

struct cp_mono_method {
    unsigned wrapper;
    /* The definition; for a wrapper of native code, that of the method that it stands for. */
    const struct cp_mono_module *module; /* NULL if there is none */
    uint32_t token;
    const char *name; /* NULL if it cannot be had, which is noted as a gap */
};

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
