/* The offsets and sizes of each Mono that is known. Nothing else compares Mono's versions. */
#pragma once

#include "layout/builder.h"

enum cp_mono_item {
#define FIELD(type, name, ...) MONO_##type##_##name,
#define BITS(type, name, ...) MONO_##type##_##name,
#define SIZE(type, ...) MONO_SIZEOF_##type,
#define VALUE(name, ...) MONO_##name,
#include "layout/mono/all.def"
#undef FIELD
#undef BITS
#undef SIZE
#undef VALUE
    MONO_ITEM_COUNT
};

extern const struct cp_layout_tables cp_mono_tables;

/* `release` is the runtime's own, such as "6.8.0.105". `cpu` is a name from struct cp_cpu. A
 * pair that has not been checked is refused by name. */
CP_CHECKED cp_status cp_mono_layout_build(const char *release, const char *cpu,
                                          struct cp_layout *layout, struct clrpeek_error *error);
