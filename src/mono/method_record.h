/* A method as either source describes it: the runtime's MonoMethod, or an AOT image. */
#pragma once

#include "mono/modules.h"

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
