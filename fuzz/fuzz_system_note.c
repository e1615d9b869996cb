/* Any bytes as the note on descriptors and limits in one of our cores. */
#include "print/system_json.h"
#include "target/system/system.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct cp_arena arena = {0};
    struct clrpeek_system system = {0};
    if (cp_system_decode((struct cp_span){data, size}, &arena, &system, NULL) == CLRPEEK_OK) {
        for (size_t i = 1; i < system.descriptor_count; i++) {
            if (system.descriptors[i - 1]->number > system.descriptors[i]->number)
                abort();
        }
        json_decref(cp_system_value(&system));
    }
    cp_arena_deinit(&arena);
    return 0;
}
