/* What the runtime records of a method's code when it runs with --debug. */
#pragma once

#include "mono/state.h"
#include "mono/unwind/code.h"

struct cp_mono_debug_info {
    struct cp_range body; /* native offsets between the prologue and the epilogue */
    uint32_t line_count;
    struct cp_cursor lines;
    bool has_variables;
    struct cp_cursor variables;
};

/* The record for that code of `method`, or NULL. It lasts as long as the snapshot. */
const struct cp_mono_debug_info *cp_mono_debug_info_get(struct cp_mono *mono, uint64_t domain,
                                                        uint64_t method, struct cp_range code);

bool cp_mono_debug_il_offset(const struct cp_mono_debug_info *info, uint32_t offset,
                             uint32_t *il_offset);

struct cp_mono_debug_variable {
    enum clrpeek_variable_role role;
    uint32_t index;
    uint64_t type;
    bool has_location;
    bool is_indirect; /* the location holds its address */
    struct cp_mono_location location;
};

/* False ends the visit. */
typedef bool cp_mono_debug_variable_visitor(void *context,
                                            const struct cp_mono_debug_variable *variable);

/* Visits `this`, the arguments, then the locals. False if the record is cut short. */
bool cp_mono_debug_variables_visit(const struct cp_mono_debug_info *info,
                                   cp_mono_debug_variable_visitor *visit, void *context);
