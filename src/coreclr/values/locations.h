/* The JIT's list of where each variable is over each run of native code, as a pure decoder. */
#pragma once

#include "coreclr/bounds.h"

/* Variables are numbered as in IL, with `this`, the arguments and the locals in one row. */
enum {
    CLR_VARIABLE_GENERIC_CONTEXT = -3
};

enum cp_clr_location_kind {
    CLR_LOCATION_REGISTER,
    CLR_LOCATION_FLOAT_REGISTER,
    CLR_LOCATION_STACK,        /* at `offset` from a register */
    CLR_LOCATION_BY_REFERENCE, /* a struct that was passed by a pointer, which lies there */
    CLR_LOCATION_OTHER,        /* split in two, or reached through a register */
};

struct cp_clr_location {
    uint32_t start, end; /* native offsets */
    int32_t variable;
    enum cp_clr_location_kind kind;
    uint32_t register_number; /* as in instructions, or CLR_DebugInfoAmbientSp */
    int32_t offset;
};

struct cp_clr_locations {
    struct cp_bits bits; /* `failed` tells damage from the end */
    uint32_t remaining;
    enum cp_clr_debug_format format;
};

/* The span may be empty. */
struct cp_clr_locations cp_clr_locations_over(struct cp_span bytes,
                                              enum cp_clr_debug_format format);

/* Entries come in no particular order. Those for the results of calls are left out. */
bool cp_clr_locations_next(struct cp_clr_locations *locations, struct cp_clr_location *location);
