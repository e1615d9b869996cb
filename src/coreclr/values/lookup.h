/* The tables in which a module keeps what the runtime has loaded for it. */
#pragma once

#include "coreclr/types.h"

/* The entry for a metadata row in one of a module's lookup maps, such as
 * CLR_Module_TypeDefToMethodTableMap. 0 if nothing is loaded for that row. */
uint64_t cp_clr_lookup(struct cp_layout_reader *reader, uint64_t module, enum cp_clr_item map,
                       uint32_t row);

/* A failure ends the visit. */
typedef cp_status cp_clr_handle_visitor(void *context, uint64_t handle);

/* Visits the types that a module defines, as far as they are loaded. */
CP_CHECKED cp_status cp_clr_defined_types(struct cp_clr *clr, uint64_t module,
                                          cp_clr_handle_visitor *visit, void *context,
                                          struct clrpeek_error *error);

/* Visits the generic instances, arrays and pointers that the runtime files under `module`. It may
 * be the module of the generic type or of any of its arguments. */
CP_CHECKED cp_status cp_clr_constructed_types(struct cp_clr *clr, uint64_t module,
                                              cp_clr_handle_visitor *visit, void *context,
                                              struct clrpeek_error *error);

enum {
    CLR_TYPE_ARGUMENTS_MAX = 64
};

struct cp_clr_instantiation {
    const struct cp_clr_type *generic;
    uint32_t count;
    uint64_t arguments[CLR_TYPE_ARGUMENTS_MAX];
};

/* Its handle, if it is loaded and filed under `module`; else 0. */
uint64_t cp_clr_instantiation_in(struct cp_clr *clr, uint64_t module,
                                 const struct cp_clr_instantiation *wanted);

/* The module that defines System.Object. */
uint64_t cp_clr_core_library(struct cp_clr *clr);
