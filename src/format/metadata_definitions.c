/* What the tables say of modules, types and members. */
#include "format/metadata.h"

/* Modules and assemblies describe themselves in a table's only row. */
enum {
    ONLY_ROW = 1
};

/* The token's row if it belongs to the column's table, else 0. */
static uint32_t row_for(const struct cp_metadata *metadata, enum cp_column column, uint32_t token)
{
    return cp_token_row_in(token, metadata->columns[column].table);
}

static uint32_t number_of(const struct cp_metadata *metadata, enum cp_column column, uint32_t token)
{
    return cp_metadata_cell(metadata, column, row_for(metadata, column, token));
}

static uint32_t token_of(const struct cp_metadata *metadata, enum cp_column column, uint32_t token)
{
    return cp_metadata_cell_token(metadata, column, row_for(metadata, column, token));
}

static const char *string_of(const struct cp_metadata *metadata, enum cp_column column,
                             uint32_t token)
{
    return cp_metadata_cell_string(metadata, column, row_for(metadata, column, token));
}

static struct cp_span blob_of(const struct cp_metadata *metadata, enum cp_column column,
                              uint32_t token)
{
    return cp_metadata_cell_blob(metadata, column, row_for(metadata, column, token));
}

static struct cp_rows list_of(const struct cp_metadata *metadata, enum cp_column column,
                              uint32_t token)
{
    return cp_metadata_list(metadata, column, row_for(metadata, column, token));
}

struct cp_span cp_metadata_mvid(const struct cp_metadata *metadata)
{
    return cp_metadata_cell_guid(metadata, CP_COLUMN_MODULE_MVID, ONLY_ROW);
}

const char *cp_metadata_module_name(const struct cp_metadata *metadata)
{
    return cp_metadata_cell_string(metadata, CP_COLUMN_MODULE_NAME, ONLY_ROW);
}

const char *cp_metadata_assembly_name(const struct cp_metadata *metadata)
{
    return cp_metadata_cell_string(metadata, CP_COLUMN_ASSEMBLY_NAME, ONLY_ROW);
}

static bool is_type_ref(uint32_t token)
{
    return cp_token_table(token) == CP_TABLE_TYPE_REF;
}

const char *cp_metadata_type_name(const struct cp_metadata *metadata, uint32_t type)
{
    return string_of(metadata,
                     is_type_ref(type) ? CP_COLUMN_TYPE_REF_NAME : CP_COLUMN_TYPE_DEF_NAME, type);
}

const char *cp_metadata_type_namespace(const struct cp_metadata *metadata, uint32_t type)
{
    return string_of(
        metadata, is_type_ref(type) ? CP_COLUMN_TYPE_REF_NAMESPACE : CP_COLUMN_TYPE_DEF_NAMESPACE,
        type);
}

uint32_t cp_metadata_enclosing_type(const struct cp_metadata *metadata, uint32_t type)
{
    if (is_type_ref(type)) {
        uint32_t scope = token_of(metadata, CP_COLUMN_TYPE_REF_SCOPE, type);
        return is_type_ref(scope) ? scope : 0;
    }
    struct cp_rows nesting = cp_metadata_find(metadata, CP_COLUMN_NESTED_CLASS_NESTED, type);
    return token_of(metadata, CP_COLUMN_NESTED_CLASS_ENCLOSING, cp_rows_token(&nesting, 0));
}

static bool type_is(const struct cp_metadata *metadata, uint32_t type, const char *name_space,
                    const char *name)
{
    /* Namespaces first: few are distinct, so most of the string heap stays untouched. */
    return strcmp(cp_metadata_type_namespace(metadata, type), name_space) == 0 &&
           strcmp(cp_metadata_type_name(metadata, type), name) == 0 &&
           !cp_metadata_enclosing_type(metadata, type);
}

uint32_t cp_metadata_find_type(const struct cp_metadata *metadata, const char *name_space,
                               const char *name)
{
    for (uint32_t row = 1; row <= cp_metadata_row_count(metadata, CP_TABLE_TYPE_DEF); row++) {
        if (type_is(metadata, cp_token(CP_TABLE_TYPE_DEF, row), name_space, name))
            return cp_token(CP_TABLE_TYPE_DEF, row);
    }
    return 0;
}

struct cp_rows cp_metadata_type_fields(const struct cp_metadata *metadata, uint32_t type)
{
    return list_of(metadata, CP_COLUMN_TYPE_DEF_FIELDS, type);
}

struct cp_rows cp_metadata_type_methods(const struct cp_metadata *metadata, uint32_t type)
{
    return list_of(metadata, CP_COLUMN_TYPE_DEF_METHODS, type);
}

const char *cp_metadata_field_name(const struct cp_metadata *metadata, uint32_t field)
{
    return string_of(metadata, CP_COLUMN_FIELD_NAME, field);
}

struct cp_span cp_metadata_field_signature(const struct cp_metadata *metadata, uint32_t field)
{
    return blob_of(metadata, CP_COLUMN_FIELD_SIGNATURE, field);
}

uint32_t cp_metadata_field_flags(const struct cp_metadata *metadata, uint32_t field)
{
    return number_of(metadata, CP_COLUMN_FIELD_FLAGS, field);
}

uint32_t cp_metadata_find_method(const struct cp_metadata *metadata, uint32_t type,
                                 const char *name)
{
    struct cp_rows methods = cp_metadata_type_methods(metadata, type);
    for (uint32_t i = 0; i < methods.count; i++) {
        uint32_t method = cp_rows_token(&methods, i);
        if (strcmp(cp_metadata_method_name(metadata, method), name) == 0)
            return method;
    }
    return 0;
}

const char *cp_metadata_method_name(const struct cp_metadata *metadata, uint32_t method)
{
    return string_of(metadata, CP_COLUMN_METHOD_NAME, method);
}

struct cp_span cp_metadata_method_signature(const struct cp_metadata *metadata, uint32_t method)
{
    return blob_of(metadata, CP_COLUMN_METHOD_SIGNATURE, method);
}

uint32_t cp_metadata_method_flags(const struct cp_metadata *metadata, uint32_t method)
{
    return number_of(metadata, CP_COLUMN_METHOD_FLAGS, method);
}

enum cp_extended_layout cp_metadata_extended_layout(const struct cp_metadata *metadata,
                                                    uint32_t type)
{
    enum {
        LAYOUT_MASK = 0x18
    };
    static const enum cp_extended_layout kinds[] = {CP_EXTENDED_C_STRUCT, CP_EXTENDED_C_UNION};
    if ((number_of(metadata, CP_COLUMN_TYPE_DEF_FLAGS, type) & LAYOUT_MASK) != LAYOUT_MASK)
        return CP_EXTENDED_NONE;
    struct cp_span value = cp_metadata_find_attribute(
        metadata, type, "System.Runtime.InteropServices", "ExtendedLayoutAttribute");
    struct cp_cursor cursor = cp_cursor_at(value, sizeof(uint16_t)); /* after the prolog */
    uint32_t kind = cp_cursor_u32(&cursor);
    if (cursor.failed)
        return CP_EXTENDED_UNNAMED;
    return kind < CP_COUNT_OF(kinds) ? kinds[kind] : CP_EXTENDED_UNKNOWN;
}

/* The flag has no effect on a method whose code is not IL. */
bool cp_metadata_is_runtime_async(const struct cp_metadata *metadata, uint32_t method)
{
    enum {
        CODE_TYPE_MASK = 0x3,
        ASYNC = 0x2000,
    };
    uint32_t flags = number_of(metadata, CP_COLUMN_METHOD_IMPL_FLAGS, method);
    return (flags & (ASYNC | CODE_TYPE_MASK)) == ASYNC;
}

bool cp_metadata_is_task(const struct cp_metadata *metadata, uint32_t type)
{
    static const char *const names[] = {"Task", "Task`1", "ValueTask", "ValueTask`1"};
    if (strcmp(cp_metadata_type_namespace(metadata, type), "System.Threading.Tasks") != 0)
        return false;
    for (size_t i = 0; i < CP_COUNT_OF(names); i++) {
        if (strcmp(cp_metadata_type_name(metadata, type), names[i]) == 0)
            return true;
    }
    return false;
}

uint32_t cp_metadata_declaring_type(const struct cp_metadata *metadata, uint32_t member)
{
    bool is_field = cp_token_table(member) == CP_TABLE_FIELD;
    return cp_metadata_list_owner(
        metadata, is_field ? CP_COLUMN_TYPE_DEF_FIELDS : CP_COLUMN_TYPE_DEF_METHODS, member);
}

/* The one of `rows` that holds `number` in `column`, by which they ascend. */
static uint32_t find_numbered(const struct cp_metadata *metadata, struct cp_rows rows,
                              enum cp_column column, uint64_t number)
{
    uint32_t low = 0, high = rows.count;
    while (low < high) {
        uint32_t middle = low + (high - low) / 2;
        uint32_t token = cp_rows_token(&rows, middle);
        uint32_t found = number_of(metadata, column, token);
        if (found == number)
            return token;
        if (found < number)
            low = middle + 1;
        else
            high = middle;
    }
    return 0;
}

uint32_t cp_metadata_parameter(const struct cp_metadata *metadata, uint32_t method, uint32_t index)
{
    /* Sequence 0 is the result. */
    return find_numbered(metadata, list_of(metadata, CP_COLUMN_METHOD_PARAMS, method),
                         CP_COLUMN_PARAM_SEQUENCE, (uint64_t)index + 1);
}

const char *cp_metadata_parameter_name(const struct cp_metadata *metadata, uint32_t method,
                                       uint32_t index)
{
    return string_of(metadata, CP_COLUMN_PARAM_NAME,
                     cp_metadata_parameter(metadata, method, index));
}

uint32_t cp_metadata_generic_count(const struct cp_metadata *metadata, uint32_t owner)
{
    return cp_metadata_find(metadata, CP_COLUMN_GENERIC_PARAM_OWNER, owner).count;
}

const char *cp_metadata_generic_name(const struct cp_metadata *metadata, uint32_t owner,
                                     uint32_t index)
{
    struct cp_rows rows = cp_metadata_find(metadata, CP_COLUMN_GENERIC_PARAM_OWNER, owner);
    return string_of(metadata, CP_COLUMN_GENERIC_PARAM_NAME,
                     find_numbered(metadata, rows, CP_COLUMN_GENERIC_PARAM_NUMBER, index));
}

struct cp_span cp_metadata_find_attribute(const struct cp_metadata *metadata, uint32_t parent,
                                          const char *name_space, const char *name)
{
    struct cp_rows rows = cp_metadata_find(metadata, CP_COLUMN_ATTRIBUTE_PARENT, parent);
    for (uint32_t i = 0; i < cp_min(rows.count, CP_ATTRIBUTES_MAX); i++) {
        uint32_t attribute = cp_rows_token(&rows, i);
        uint32_t constructor = token_of(metadata, CP_COLUMN_ATTRIBUTE_CONSTRUCTOR, attribute);
        uint32_t type = cp_token_table(constructor) == CP_TABLE_MEMBER_REF
                            ? token_of(metadata, CP_COLUMN_MEMBER_REF_PARENT, constructor)
                            : cp_metadata_declaring_type(metadata, constructor);
        if (type_is(metadata, type, name_space, name))
            return blob_of(metadata, CP_COLUMN_ATTRIBUTE_VALUE, attribute);
    }
    return (struct cp_span){0};
}
