/* Input: a 16-bit slot index, then an import section's auxiliary data. */
#include <assert.h>

#include "coreclr/gcrefmap.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void check_order(void *context, uint32_t position, enum cp_gcrefmap_kind kind)
{
    uint32_t *lowest = context;
    assert(position >= *lowest && kind >= CP_GCREFMAP_OBJECT && kind <= CP_GCREFMAP_VARARG_COOKIE);
    *lowest = position + 1;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct cp_cursor input = cp_cursor_at((struct cp_span){data, size}, 0);
    uint32_t index = cp_cursor_u16(&input), lowest = 0;
    struct cp_span map, window = cp_cursor_take(&input, cp_cursor_remaining(&input));
    if (cp_gcrefmap_find(window, index, &map, NULL))
        return 0;
    cp_status status = cp_gcrefmap_decode(map, check_order, &lowest, NULL);
    assert(status == CLRPEEK_OK || (status == CLRPEEK_CORRUPT && !lowest));
    return 0;
}
