#include "api/options.h"

#include <string.h>

cp_status cp_options_copy(const void *given, void *ours, size_t size, uint64_t known_flags,
                          struct clrpeek_error *error)
{
    memset(ours, 0, size);
    if (!given)
        return CLRPEEK_OK;

    struct cp_options_head head = {0};
    memcpy(&head.size, given, sizeof(head.size));
    if (head.size < sizeof(head))
        return cp_fail(error, CLRPEEK_INVALID, "the options' size is not set");
    memcpy(&head, given, sizeof(head));

    bool unknown = head.flags & ~known_flags;
    for (size_t i = size; i < head.size && !unknown; i++)
        unknown = ((const uint8_t *)given)[i];
    if (unknown)
        return cp_fail(error, CLRPEEK_INVALID, "an option is set that libclrpeek %s does not know",
                       CP_VERSION);
    memcpy(ours, given, cp_min(size, head.size));
    return CLRPEEK_OK;
}
