#include "format/metadata_schema.h"

enum {
    UNUSED_TAG = CP_TABLE_COUNT,
    MOST_TAGS = 27,
};

struct coded_index {
    uint8_t tag_count;
    uint8_t tables[MOST_TAGS];
};

#define TAGS(...)                                                                                  \
    {                                                                                              \
        sizeof((uint8_t[]){__VA_ARGS__}),                                                          \
        {                                                                                          \
            __VA_ARGS__                                                                            \
        }                                                                                          \
    }

#define ATTRIBUTE_PARENTS                                                                          \
    CP_TABLE_METHOD, CP_TABLE_FIELD, CP_TABLE_TYPE_REF, CP_TABLE_TYPE_DEF, CP_TABLE_PARAM,         \
        CP_TABLE_INTERFACE_IMPL, CP_TABLE_MEMBER_REF, CP_TABLE_MODULE, CP_TABLE_DECL_SECURITY,     \
        CP_TABLE_PROPERTY, CP_TABLE_EVENT, CP_TABLE_SIGNATURE, CP_TABLE_MODULE_REF,                \
        CP_TABLE_TYPE_SPEC, CP_TABLE_ASSEMBLY, CP_TABLE_ASSEMBLY_REF, CP_TABLE_FILE,               \
        CP_TABLE_EXPORTED_TYPE, CP_TABLE_RESOURCE, CP_TABLE_GENERIC_PARAM, CP_TABLE_CONSTRAINT,    \
        CP_TABLE_METHOD_SPEC

static const struct coded_index CODED_INDEXES[CP_CELL_TYPE_COUNT] = {
    [CP_CELL_TYPE_DEF_OR_REF] = TAGS(CP_TABLE_TYPE_DEF, CP_TABLE_TYPE_REF, CP_TABLE_TYPE_SPEC),
    [CP_CELL_HAS_CONSTANT] = TAGS(CP_TABLE_FIELD, CP_TABLE_PARAM, CP_TABLE_PROPERTY),
    [CP_CELL_HAS_ATTRIBUTE] = TAGS(ATTRIBUTE_PARENTS),
    [CP_CELL_HAS_FIELD_MARSHAL] = TAGS(CP_TABLE_FIELD, CP_TABLE_PARAM),
    [CP_CELL_HAS_DECL_SECURITY] = TAGS(CP_TABLE_TYPE_DEF, CP_TABLE_METHOD, CP_TABLE_ASSEMBLY),
    [CP_CELL_MEMBER_REF_PARENT] = TAGS(CP_TABLE_TYPE_DEF, CP_TABLE_TYPE_REF, CP_TABLE_MODULE_REF,
                                       CP_TABLE_METHOD, CP_TABLE_TYPE_SPEC),
    [CP_CELL_HAS_SEMANTICS] = TAGS(CP_TABLE_EVENT, CP_TABLE_PROPERTY),
    [CP_CELL_METHOD_DEF_OR_REF] = TAGS(CP_TABLE_METHOD, CP_TABLE_MEMBER_REF),
    [CP_CELL_MEMBER_FORWARDED] = TAGS(CP_TABLE_FIELD, CP_TABLE_METHOD),
    [CP_CELL_IMPLEMENTATION] = TAGS(CP_TABLE_FILE, CP_TABLE_ASSEMBLY_REF, CP_TABLE_EXPORTED_TYPE),
    [CP_CELL_ATTRIBUTE_TYPE] =
        TAGS(UNUSED_TAG, UNUSED_TAG, CP_TABLE_METHOD, CP_TABLE_MEMBER_REF, UNUSED_TAG),
    [CP_CELL_RESOLUTION_SCOPE] =
        TAGS(CP_TABLE_MODULE, CP_TABLE_MODULE_REF, CP_TABLE_ASSEMBLY_REF, CP_TABLE_TYPE_REF),
    [CP_CELL_TYPE_OR_METHOD_DEF] = TAGS(CP_TABLE_TYPE_DEF, CP_TABLE_METHOD),
    [CP_CELL_HAS_CUSTOM_DEBUG] =
        TAGS(ATTRIBUTE_PARENTS, CP_TABLE_DOCUMENT, CP_TABLE_LOCAL_SCOPE, CP_TABLE_LOCAL_VARIABLE,
             CP_TABLE_LOCAL_CONSTANT, CP_TABLE_IMPORT_SCOPE),
};

static unsigned tag_bits(const struct coded_index *coded)
{
    return 32 - (unsigned)__builtin_clz(coded->tag_count - 1U);
}

uint32_t cp_index_decode(unsigned cell_type, uint32_t cell)
{
    unsigned table = cell_type;
    if (cell_type >= CP_TABLE_COUNT) {
        const struct coded_index *coded = &CODED_INDEXES[cell_type];
        if (!coded->tag_count)
            return 0;
        uint32_t tag = cell & ((1U << tag_bits(coded)) - 1);
        table = tag < coded->tag_count ? coded->tables[tag] : UNUSED_TAG;
        cell >>= tag_bits(coded);
    }
    return table != UNUSED_TAG && cell && cell <= CP_ROW_MAX ? cp_token(table, cell) : 0;
}

uint32_t cp_index_encode(unsigned cell_type, uint32_t token)
{
    if (cell_type < CP_TABLE_COUNT)
        return cp_token_row_in(token, cell_type);
    if (cp_token_table(token) >= CP_TABLE_COUNT || !cp_token_row(token))
        return 0;
    const struct coded_index *coded = &CODED_INDEXES[cell_type];
    for (uint32_t tag = 0; tag < coded->tag_count; tag++) {
        if (coded->tables[tag] == cp_token_table(token))
            return cp_token_row(token) << tag_bits(coded) | tag;
    }
    return 0;
}

bool cp_index_is_wide(unsigned cell_type, const uint32_t row_counts[CP_TABLE_COUNT])
{
    if (cell_type < CP_TABLE_COUNT)
        return row_counts[cell_type] > UINT16_MAX;
    const struct coded_index *coded = &CODED_INDEXES[cell_type];
    for (uint32_t tag = 0; tag < coded->tag_count; tag++) {
        unsigned table = coded->tables[tag];
        if (table != UNUSED_TAG && row_counts[table] > (uint32_t)UINT16_MAX >> tag_bits(coded))
            return true;
    }
    return false;
}

enum cp_column cp_table_key(enum cp_table table)
{
    static const uint8_t keys[CP_TABLE_COUNT] = {
        [CP_TABLE_FIELD_PTR] = CP_COLUMN_FIELD_PTR_TARGET,
        [CP_TABLE_METHOD_PTR] = CP_COLUMN_METHOD_PTR_TARGET,
        [CP_TABLE_PARAM_PTR] = CP_COLUMN_PARAM_PTR_TARGET,
        [CP_TABLE_INTERFACE_IMPL] = CP_COLUMN_INTERFACE_IMPL_CLASS,
        [CP_TABLE_CONSTANT] = CP_COLUMN_CONSTANT_PARENT,
        [CP_TABLE_ATTRIBUTE] = CP_COLUMN_ATTRIBUTE_PARENT,
        [CP_TABLE_FIELD_MARSHAL] = CP_COLUMN_FIELD_MARSHAL_PARENT,
        [CP_TABLE_DECL_SECURITY] = CP_COLUMN_DECL_SECURITY_PARENT,
        [CP_TABLE_CLASS_LAYOUT] = CP_COLUMN_CLASS_LAYOUT_PARENT,
        [CP_TABLE_FIELD_LAYOUT] = CP_COLUMN_FIELD_LAYOUT_FIELD,
        [CP_TABLE_EVENT_PTR] = CP_COLUMN_EVENT_PTR_TARGET,
        [CP_TABLE_PROPERTY_PTR] = CP_COLUMN_PROPERTY_PTR_TARGET,
        [CP_TABLE_METHOD_SEMANTICS] = CP_COLUMN_METHOD_SEMANTICS_ASSOCIATION,
        [CP_TABLE_METHOD_IMPL] = CP_COLUMN_METHOD_IMPL_CLASS,
        [CP_TABLE_IMPL_MAP] = CP_COLUMN_IMPL_MAP_MEMBER,
        [CP_TABLE_FIELD_RVA] = CP_COLUMN_FIELD_RVA_FIELD,
        [CP_TABLE_NESTED_CLASS] = CP_COLUMN_NESTED_CLASS_NESTED,
        [CP_TABLE_GENERIC_PARAM] = CP_COLUMN_GENERIC_PARAM_OWNER,
        [CP_TABLE_CONSTRAINT] = CP_COLUMN_CONSTRAINT_OWNER,
        [CP_TABLE_LOCAL_SCOPE] = CP_COLUMN_LOCAL_SCOPE_METHOD,
        [CP_TABLE_STATE_MACHINE] = CP_COLUMN_STATE_MACHINE_MOVE_NEXT,
        [CP_TABLE_CUSTOM_DEBUG] = CP_COLUMN_CUSTOM_DEBUG_PARENT,
    };
    return keys[table] ? keys[table] : CP_COLUMN_COUNT;
}

enum cp_table cp_table_indirection(enum cp_table table)
{
    switch (table) {
    case CP_TABLE_FIELD:
        return CP_TABLE_FIELD_PTR;
    case CP_TABLE_METHOD:
        return CP_TABLE_METHOD_PTR;
    case CP_TABLE_PARAM:
        return CP_TABLE_PARAM_PTR;
    case CP_TABLE_EVENT:
        return CP_TABLE_EVENT_PTR;
    case CP_TABLE_PROPERTY:
        return CP_TABLE_PROPERTY_PTR;
    default:
        return CP_TABLE_COUNT;
    }
}
