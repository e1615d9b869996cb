/* Any bytes as an mdb. */
#include "format/mdb.h"
#include "format/metadata.h"

enum {
    ROWS_TRIED = 40,
    SLOTS_TRIED = 3
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void require_inside(struct cp_span part, struct cp_span whole)
{
    if (part.data && !cp_fits((uint64_t)(part.data - whole.data), part.size, whole.size))
        abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct cp_mdb mdb;
    if (cp_mdb_init(&mdb, (struct cp_span){data, size}, NULL))
        return 0;
    for (uint32_t row = 0; row < ROWS_TRIED; row++) {
        uint32_t method = cp_token(CP_TABLE_METHOD, row);
        struct cp_mdb_line found = {0};
        if (cp_mdb_find_line(&mdb, method, UINT32_MAX, &found))
            require_inside(cp_mdb_source_name(&mdb, found.source), mdb.bytes);
        for (uint32_t slot = 0; slot < SLOTS_TRIED; slot++)
            require_inside(cp_mdb_local_name(&mdb, method, found.il_offset, slot), mdb.bytes);
    }
    return 0;
}
