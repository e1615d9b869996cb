/* Input: an address space with the header of a contract descriptor at 0, and any sub-descriptors.
 * It also serves as g_dacTable. */
#include <assert.h>

#include "input_memory.h"
#include "layout/coreclr_layout.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct input input = {{read_input}, {data, size}};
    CP_CLEANUP(cp_descriptor_deinit) struct cp_descriptor descriptor = {0};
    if (cp_descriptor_read(&descriptor, &input.memory, 0, NULL))
        return 0;
    for (size_t i = 0; i < cp_clr_tables.version_count; i++) {
        struct cp_layout layout;
        if (cp_clr_layout_build(&cp_clr_tables.versions[i], cp_clr_tables.cpu, input.bytes,
                                &descriptor, &layout, NULL))
            continue;
        for (size_t item = 0; item < CLR_ITEM_COUNT; item++)
            assert(layout_knows(&layout, item) || layout.value[item] == 0);
        for (size_t item = 0; item < CP_LAYOUT_CONTRACT_MAX; item++) {
            for (const char *label = layout.contract_label[item]; *label; label++)
                assert(*label > ' ' && *label <= '~');
        }
    }
    return 0;
}
