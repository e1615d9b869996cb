/* Options structs, which a caller may have compiled against an older or newer header. */
#pragma once

#include "base/error.h"

/* Every options struct starts so. */
struct cp_options_head {
    size_t size;
    uint64_t flags;
};

/* Copies what `given`, which may be NULL, has in common with `ours`, and zeroes the rest. Refuses
 * flags and fields that this release does not know, unless they are zero. */
CP_CHECKED cp_status cp_options_copy(const void *given, void *ours, size_t size,
                                     uint64_t known_flags, struct clrpeek_error *error);
