/* The JIT's map from native offsets to IL offsets, as pure decoders. */
#pragma once

#include "base/bits.h"
#include "base/error.h"

/* The integer of the runtime's nibble streams: three bits a nibble, most significant first. */
uint32_t cp_clr_nibbles_read(struct cp_bits *bits);

struct cp_clr_whereabouts {
    bool in_prologue, in_epilogue; /* of the method or of a funclet */
    uint32_t last_statement;       /* the greatest native offset that is ascribed to any IL */
};

struct cp_clr_whereabouts cp_clr_bounds_locate(struct cp_span bounds, bool packed,
                                               uint32_t native_offset);

/* `packed` is the bit-packed form of .NET 10. The result is CLRPEEK_NO_OFFSET for code that the JIT
 * ascribes to no IL. A prologue counts as the IL after it, and an epilogue as the IL before it. */
CP_CHECKED cp_status cp_clr_bounds_find(struct cp_span bounds, bool packed, uint32_t native_offset,
                                        uint32_t *il_offset);
