/* Any bytes as a deps.json, and as a single-file program that holds one. */
#include "format/deps.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void check_name(CP_UNUSED void *context, struct cp_span name, enum clrpeek_origin origin)
{
    if (memchr(name.data, '/', name.size) || origin == CLRPEEK_ORIGIN_UNKNOWN)
        abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct cp_span bytes = {data, size};
    uint64_t offset, length;
    if (cp_deps_visit(bytes, check_name, NULL, NULL))
        cp_bundle_find_deps(cp_span_from(bytes, cp_bundle_find_header(bytes)), &offset, &length);
    return 0;
}
