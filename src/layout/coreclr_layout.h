/* The offsets, sizes and globals of one CoreCLR: a built-in table for its major version and CPU,
 * overlaid with its own contract descriptor. Nothing outside this step compares runtime versions.
 */
#pragma once

#include "layout/builder.h"
#include "layout/descriptor.h"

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

extern const struct cp_layout_tables cp_clr_tables;

/* An unknown version is refused by number. */
CP_CHECKED cp_status cp_clr_layout_find_version(unsigned major_version,
                                                const struct cp_layout_version **version,
                                                struct clrpeek_error *error);

/* An unknown version of a contract is no failure: its item is left distrusted. */
CP_CHECKED cp_status cp_clr_layout_build(const struct cp_layout_version *version, const char *cpu,
                                         struct cp_span dac_table,
                                         const struct cp_descriptor *descriptor,
                                         struct cp_layout *layout, struct clrpeek_error *error);

/* What the descriptor says of a row that is no contract, under any of its names. */
bool cp_clr_layout_look_up(const struct cp_descriptor *descriptor, enum cp_clr_item item,
                           uint64_t *value);
