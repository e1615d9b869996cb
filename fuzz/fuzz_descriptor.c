/* Input: the JSON of a contract descriptor. It also serves as the tables of addresses. */
#include <assert.h>

#include "layout/coreclr_layout.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct cp_span bytes = {data, size};
    struct cp_layout layout;
    if (cp_clr_layout_build(&(struct cp_clr_layout_input){10, bytes, bytes, bytes}, &layout, NULL))
        return 0;
    for (size_t item = 0; item < CLR_ITEM_COUNT; item++)
        assert(layout_has(&layout, item) || layout.value[item] == 0);
    return 0;
}
