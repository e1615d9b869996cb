/* Input: a 16-bit native offset, then bytes that are read as variable locations, as bounds, and as
 * the variables that continuations save. */
#include <assert.h>

#include "coreclr/bounds.h"
#include "coreclr/continuations/saved.h"
#include "coreclr/values/locations.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct cp_cursor input = cp_cursor_at((struct cp_span){data, size}, 0);
    uint32_t offset = cp_cursor_u16(&input);
    struct cp_span bytes = cp_cursor_take(&input, cp_cursor_remaining(&input));

    for (enum cp_clr_debug_format format = CLR_DEBUG_NIBBLES; format <= CLR_DEBUG_ASYNC; format++) {
        struct cp_clr_locations all = cp_clr_locations_over(bytes, format);
        size_t count = 0;
        for (struct cp_clr_location each; cp_clr_locations_next(&all, &each); count++)
            assert(each.start <= each.end && each.kind <= CLR_LOCATION_OTHER);
        assert(count <= size && (all.bits.failed || all.remaining == 0));

        struct cp_clr_whereabouts where = cp_clr_bounds_locate(bytes, format, offset);
        assert(!(where.in_prologue && where.in_epilogue));
        uint32_t il_offset = cp_clr_bounds_at(bytes, format, offset);
        assert(il_offset == UINT32_MAX || cp_clr_bounds_have(bytes, format, il_offset));
    }

    struct cp_clr_saved_variables saved = cp_clr_saved_variables_at(bytes, offset);
    size_t count = 0;
    for (struct cp_clr_saved_variable each; cp_clr_saved_variables_next(&saved, &each);)
        count++;
    assert(count <= size && (saved.bits.failed || saved.remaining == 0));
    return 0;
}
