/* The JIT's map from native offsets to IL offsets, as pure decoders. */
#pragma once

#include "base/bits.h"
#include "base/error.h"

/* The integer of the runtime's nibble streams: three bits a nibble, most significant first. */
uint32_t cp_clr_nibbles_read(struct cp_bits *bits);

/* How a runtime writes debug information; see vm/debuginfostore.cpp. */
enum cp_clr_debug_format {
    CLR_DEBUG_NIBBLES = 1, /* .NET 8 and 9 */
    CLR_DEBUG_PACKED = 2,  /* .NET 10: bounds are packed into bits */
    CLR_DEBUG_ASYNC = 3, /* .NET 11: one header sizes all parts, and async methods are described */
};

struct cp_clr_whereabouts {
    bool in_prologue, in_epilogue; /* of the method or of a funclet */
    uint32_t last_statement;       /* the greatest native offset that is ascribed to any IL */
    uint32_t greatest_il_offset;
};

struct cp_clr_whereabouts cp_clr_bounds_locate(struct cp_span bounds,
                                               enum cp_clr_debug_format format,
                                               uint32_t native_offset);

/* The result is CLRPEEK_NO_OFFSET for code that the JIT
 * ascribes to no IL. A prologue counts as the IL after it, and an epilogue as the IL before it. */
CP_CHECKED cp_status cp_clr_bounds_find(struct cp_span bounds, enum cp_clr_debug_format format,
                                        uint32_t native_offset, uint32_t *il_offset);

/* The IL offset of a bound that is at just this native offset, or CLRPEEK_NO_OFFSET. */
uint32_t cp_clr_bounds_at(struct cp_span bounds, enum cp_clr_debug_format format,
                          uint32_t native_offset);

/* Whether any bound has just this IL offset. */
bool cp_clr_bounds_have(struct cp_span bounds, enum cp_clr_debug_format format, uint32_t il_offset);
