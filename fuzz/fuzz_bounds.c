/* Input: a byte that chooses the form, a 16-bit native offset, then a map to IL offsets or
 * to inlined calls. */
#include <assert.h>

#include "coreclr/bounds.h"
#include "coreclr/inlining.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct cp_cursor input = cp_cursor_at((struct cp_span){data, size}, 0);
    enum cp_clr_debug_format format = CLR_DEBUG_NIBBLES + cp_cursor_u8(&input) % CLR_DEBUG_ASYNC;
    uint32_t native_offset = cp_cursor_u16(&input), il_offset;
    struct cp_span bounds = cp_cursor_take(&input, cp_cursor_remaining(&input));
    cp_status status = cp_clr_bounds_find(bounds, format, native_offset, &il_offset);
    assert(status == CLRPEEK_OK || status == CLRPEEK_CORRUPT);
    struct cp_clr_whereabouts place = cp_clr_bounds_locate(bounds, format, native_offset);
    assert(!place.in_prologue || !place.in_epilogue);

    cp_clr_inlinees inlinees = {0};
    status = cp_clr_inlinees_find(bounds, native_offset, &inlinees);
    assert(status == CLRPEEK_OK || status == CLRPEEK_CORRUPT);
    cp_vector_deinit(&inlinees);
    return 0;
}
