/* Input: a 16-bit native offset, then bytes that are read as variable locations and as bounds. */
#include <assert.h>

#include "coreclr/bounds.h"
#include "coreclr/values/locations.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct cp_cursor input = cp_cursor_at((struct cp_span){data, size}, 0);
    uint32_t offset = cp_cursor_u16(&input);
    struct cp_span bytes = cp_cursor_take(&input, cp_cursor_remaining(&input));

    struct cp_clr_locations all = cp_clr_locations_over(bytes);
    size_t count = 0;
    for (struct cp_clr_location each; cp_clr_locations_next(&all, &each); count++)
        assert(each.start <= each.end && each.kind <= CLR_LOCATION_OTHER);
    assert(count <= size && (all.bits.failed || all.remaining == 0));

    for (int packed = 0; packed <= 1; packed++) {
        struct cp_clr_whereabouts where = cp_clr_bounds_locate(bytes, packed, offset);
        assert(!(where.in_prologue && where.in_epilogue));
    }
    return 0;
}
