/* Finds the methods that match, in a target's modules or in one file, and describes them. */
#pragma once

#include <clrpeek/methods.h>

#include "runtime/modules.h"
#include "symbols/references.h"

/* The answer is in the snapshot's arena. */
CP_CHECKED cp_status cp_methods_find_in_target(struct cp_runtime *runtime,
                                               const struct clrpeek_methods_options *options,
                                               const struct clrpeek_methods **methods,
                                               struct clrpeek_error *error);

/* Where a search looks things up, and where it leaves its answer. */
struct cp_method_setting {
    struct cp_references *references;
    const struct cp_cpu *cpu;
    bool is_mono;
    struct cp_arena *arena;
    struct cp_notes *notes;
};

CP_CHECKED cp_status cp_methods_find_in_module(const struct cp_method_setting *setting,
                                               const struct cp_loaded_module *module,
                                               const struct clrpeek_methods_options *options,
                                               const struct clrpeek_methods **methods,
                                               struct clrpeek_error *error);
