/* Any bytes as a method's IL. Its last byte says where the thread stands. */
#include <clrpeek/stacks.h>

#include "diagnosis/method_code.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct cp_method_code code = {.il = {data, size}};
    cp_method_loop_at(code, size ? data[size - 1] : 0);
    cp_method_loop_at(code, CLRPEEK_NO_OFFSET);
    /* Without metadata, no field has a name. */
    if (cp_method_releases(code, "Shop.gate"))
        abort();
    return 0;
}
