/* The offsets, sizes and globals of one CoreCLR: a built-in table for its major version, overlaid
 * with its own contract descriptor. Nothing outside this step compares runtime versions. */
#pragma once

#include "layout/layout.h"

enum cp_clr_item {
#define FIELD(type, name, ...) CLR_##type##_##name,
#define SIZE(type, ...) CLR_SIZEOF_##type,
#define VALUE(name, ...) CLR_##name,
#define CONTRACT(name, ...) CLR_CONTRACT_##name,
#include "layout/coreclr/all.def"
#undef FIELD
#undef SIZE
#undef VALUE
#undef CONTRACT
    CLR_ITEM_COUNT
};

/* What the runtime says of itself. Tables are arrays of 64-bit addresses. */
struct cp_clr_layout_input {
    unsigned major_version;
    struct cp_span dac_table;
    struct cp_span descriptor; /* JSON; empty before .NET 9 */
    struct cp_span descriptor_pointers;
};

CP_CHECKED cp_status cp_clr_layout_build(const struct cp_clr_layout_input *input,
                                         struct cp_layout *layout, struct clrpeek_error *error);
