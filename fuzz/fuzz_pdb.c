/* Any bytes as a portable PDB, plain or embedded. Seed it with PDBs. */
#include "format/pdb.h"

enum {
    ROWS_TRIED = 200
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    CP_CLEANUP(cp_arena_deinit) struct cp_arena arena = {0};
    struct cp_span plain = {data, size}, inflated;
    bool embedded = !cp_pdb_inflate(plain, &arena, &inflated, NULL);
    struct cp_metadata pdb;
    if (cp_pdb_init(&pdb, embedded ? inflated : plain, NULL, &arena, NULL))
        return 0;
    for (uint32_t row = 0; row < ROWS_TRIED; row++) {
        uint32_t method = cp_token(CP_TABLE_METHOD, row);
        struct cp_sequence_point point;
        if (cp_pdb_find_point(&pdb, method, UINT32_MAX, &point)) {
            CP_AUTO_TEXT struct cp_text name = {0};
            cp_pdb_document_name(&pdb, point.document, &name);
            cp_pdb_local_name(&pdb, method, point.il_offset, 0);
        }
        cp_pdb_kickoff_method(&pdb, method);
    }
    return 0;
}
