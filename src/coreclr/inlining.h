/* What the JIT notes under DOTNET_RichDebugInfo=1 of the methods that it inlined, as a pure
 * decoder. */
#pragma once

#include "base/bits.h"
#include "base/error.h"
#include "base/vector.h"

struct cp_clr_inlinee {
    uint64_t method;
    uint32_t il_offset; /* or CLRPEEK_NO_OFFSET */
};

typedef CP_VECTOR(struct cp_clr_inlinee) cp_clr_inlinees;

/* Appends the inlined calls that are under way at `native_offset`, innermost first. */
CP_CHECKED cp_status cp_clr_inlinees_find(struct cp_span rich_info, uint32_t native_offset,
                                          cp_clr_inlinees *inlinees);
