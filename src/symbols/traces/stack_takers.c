#include "symbols/traces/stack_takers.h"

#include "format/il.h"

enum {
    CALL_DEPTH_MAX = 2,       /* frames that a logging helper may skip */
    IL_BYTES_MAX = 64 * 1024, /* searched for one frame */
};

static bool is_constructor_of_stack_trace(const struct cp_metadata *metadata, uint32_t member)
{
    uint32_t row = cp_token_row_in(member, CP_TABLE_MEMBER_REF);
    uint32_t type = cp_metadata_cell_token(metadata, CP_COLUMN_MEMBER_REF_PARENT, row);
    return strcmp(cp_metadata_cell_string(metadata, CP_COLUMN_MEMBER_REF_NAME, row), ".ctor") ==
               0 &&
           strcmp(cp_metadata_type_name(metadata, type), "StackTrace") == 0 &&
           strcmp(cp_metadata_type_namespace(metadata, type), "System.Diagnostics") == 0;
}

static bool search(const struct cp_assembly *assembly, uint32_t method, unsigned depth,
                   size_t *bytes_left)
{
    const struct cp_metadata *metadata = cp_assembly_metadata(assembly);
    struct cp_span il = cp_assembly_il(assembly, method);
    if (il.size > *bytes_left)
        return false;
    *bytes_left -= il.size;
    struct cp_cursor code = cp_cursor_at(il, 0);
    for (uint32_t member; (member = cp_il_next_member(&code));) {
        if (cp_token_table(member) == CP_TABLE_METHOD_SPEC)
            member = cp_metadata_cell_token(metadata, CP_COLUMN_METHOD_SPEC_METHOD,
                                            cp_token_row(member));
        if (is_constructor_of_stack_trace(metadata, member) ||
            (depth && search(assembly, member, depth - 1, bytes_left)))
            return true;
    }
    return false;
}

bool cp_takes_stack_trace(const struct cp_assembly *assembly, uint32_t method)
{
    size_t bytes_left = IL_BYTES_MAX;
    for (unsigned depth = 0; depth <= CALL_DEPTH_MAX; depth++) {
        if (search(assembly, method, depth, &bytes_left))
            return true;
    }
    return false;
}
