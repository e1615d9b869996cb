/* The tables and columns of ECMA-335 II.22, and those that portable PDBs add. */
#pragma once

#include "base/common.h"

/* A table's number is also the top byte of its rows' tokens. */
enum cp_table {
    CP_TABLE_MODULE = 0x00,
    CP_TABLE_TYPE_REF = 0x01,
    CP_TABLE_TYPE_DEF = 0x02,
    CP_TABLE_FIELD_PTR = 0x03,
    CP_TABLE_FIELD = 0x04,
    CP_TABLE_METHOD_PTR = 0x05,
    CP_TABLE_METHOD = 0x06,
    CP_TABLE_PARAM_PTR = 0x07,
    CP_TABLE_PARAM = 0x08,
    CP_TABLE_INTERFACE_IMPL = 0x09,
    CP_TABLE_MEMBER_REF = 0x0a,
    CP_TABLE_CONSTANT = 0x0b,
    CP_TABLE_ATTRIBUTE = 0x0c,
    CP_TABLE_FIELD_MARSHAL = 0x0d,
    CP_TABLE_DECL_SECURITY = 0x0e,
    CP_TABLE_CLASS_LAYOUT = 0x0f,
    CP_TABLE_FIELD_LAYOUT = 0x10,
    CP_TABLE_SIGNATURE = 0x11,
    CP_TABLE_EVENT_MAP = 0x12,
    CP_TABLE_EVENT_PTR = 0x13,
    CP_TABLE_EVENT = 0x14,
    CP_TABLE_PROPERTY_MAP = 0x15,
    CP_TABLE_PROPERTY_PTR = 0x16,
    CP_TABLE_PROPERTY = 0x17,
    CP_TABLE_METHOD_SEMANTICS = 0x18,
    CP_TABLE_METHOD_IMPL = 0x19,
    CP_TABLE_MODULE_REF = 0x1a,
    CP_TABLE_TYPE_SPEC = 0x1b,
    CP_TABLE_IMPL_MAP = 0x1c,
    CP_TABLE_FIELD_RVA = 0x1d,
    CP_TABLE_ENC_LOG = 0x1e,
    CP_TABLE_ENC_MAP = 0x1f,
    CP_TABLE_ASSEMBLY = 0x20,
    CP_TABLE_ASSEMBLY_CPU = 0x21,
    CP_TABLE_ASSEMBLY_OS = 0x22,
    CP_TABLE_ASSEMBLY_REF = 0x23,
    CP_TABLE_ASSEMBLY_REF_CPU = 0x24,
    CP_TABLE_ASSEMBLY_REF_OS = 0x25,
    CP_TABLE_FILE = 0x26,
    CP_TABLE_EXPORTED_TYPE = 0x27,
    CP_TABLE_RESOURCE = 0x28,
    CP_TABLE_NESTED_CLASS = 0x29,
    CP_TABLE_GENERIC_PARAM = 0x2a,
    CP_TABLE_METHOD_SPEC = 0x2b,
    CP_TABLE_CONSTRAINT = 0x2c,
    CP_TABLE_DOCUMENT = 0x30,
    CP_TABLE_METHOD_DEBUG = 0x31,
    CP_TABLE_LOCAL_SCOPE = 0x32,
    CP_TABLE_LOCAL_VARIABLE = 0x33,
    CP_TABLE_LOCAL_CONSTANT = 0x34,
    CP_TABLE_IMPORT_SCOPE = 0x35,
    CP_TABLE_STATE_MACHINE = 0x36,
    CP_TABLE_CUSTOM_DEBUG = 0x37,
    CP_TABLE_COUNT
};

/* What a cell holds. Values below CP_TABLE_COUNT mean a row of that table. */
enum cp_cell_type {
    CP_CELL_U16 = CP_TABLE_COUNT,
    CP_CELL_U32,
    CP_CELL_STRING,
    CP_CELL_GUID,
    CP_CELL_BLOB,
    /* Coded indexes (II.24.2.6): a row of one of several tables. */
    CP_CELL_TYPE_DEF_OR_REF,
    CP_CELL_HAS_CONSTANT,
    CP_CELL_HAS_ATTRIBUTE,
    CP_CELL_HAS_FIELD_MARSHAL,
    CP_CELL_HAS_DECL_SECURITY,
    CP_CELL_MEMBER_REF_PARENT,
    CP_CELL_HAS_SEMANTICS,
    CP_CELL_METHOD_DEF_OR_REF,
    CP_CELL_MEMBER_FORWARDED,
    CP_CELL_IMPLEMENTATION,
    CP_CELL_ATTRIBUTE_TYPE,
    CP_CELL_RESOLUTION_SCOPE,
    CP_CELL_TYPE_OR_METHOD_DEF,
    CP_CELL_HAS_CUSTOM_DEBUG,
    CP_CELL_TYPE_COUNT
};

/* X(table, column, cell type), in stored order. */
#define CP_METADATA_COLUMNS(X)                                                                     \
    X(MODULE, GENERATION, CP_CELL_U16)                                                             \
    X(MODULE, NAME, CP_CELL_STRING)                                                                \
    X(MODULE, MVID, CP_CELL_GUID)                                                                  \
    X(MODULE, ENC_ID, CP_CELL_GUID)                                                                \
    X(MODULE, ENC_BASE_ID, CP_CELL_GUID)                                                           \
    X(TYPE_REF, SCOPE, CP_CELL_RESOLUTION_SCOPE)                                                   \
    X(TYPE_REF, NAME, CP_CELL_STRING)                                                              \
    X(TYPE_REF, NAMESPACE, CP_CELL_STRING)                                                         \
    X(TYPE_DEF, FLAGS, CP_CELL_U32)                                                                \
    X(TYPE_DEF, NAME, CP_CELL_STRING)                                                              \
    X(TYPE_DEF, NAMESPACE, CP_CELL_STRING)                                                         \
    X(TYPE_DEF, EXTENDS, CP_CELL_TYPE_DEF_OR_REF)                                                  \
    X(TYPE_DEF, FIELDS, CP_TABLE_FIELD)                                                            \
    X(TYPE_DEF, METHODS, CP_TABLE_METHOD)                                                          \
    X(FIELD_PTR, TARGET, CP_TABLE_FIELD)                                                           \
    X(FIELD, FLAGS, CP_CELL_U16)                                                                   \
    X(FIELD, NAME, CP_CELL_STRING)                                                                 \
    X(FIELD, SIGNATURE, CP_CELL_BLOB)                                                              \
    X(METHOD_PTR, TARGET, CP_TABLE_METHOD)                                                         \
    X(METHOD, RVA, CP_CELL_U32)                                                                    \
    X(METHOD, IMPL_FLAGS, CP_CELL_U16)                                                             \
    X(METHOD, FLAGS, CP_CELL_U16)                                                                  \
    X(METHOD, NAME, CP_CELL_STRING)                                                                \
    X(METHOD, SIGNATURE, CP_CELL_BLOB)                                                             \
    X(METHOD, PARAMS, CP_TABLE_PARAM)                                                              \
    X(PARAM_PTR, TARGET, CP_TABLE_PARAM)                                                           \
    X(PARAM, FLAGS, CP_CELL_U16)                                                                   \
    X(PARAM, SEQUENCE, CP_CELL_U16)                                                                \
    X(PARAM, NAME, CP_CELL_STRING)                                                                 \
    X(INTERFACE_IMPL, CLASS, CP_TABLE_TYPE_DEF)                                                    \
    X(INTERFACE_IMPL, INTERFACE, CP_CELL_TYPE_DEF_OR_REF)                                          \
    X(MEMBER_REF, PARENT, CP_CELL_MEMBER_REF_PARENT)                                               \
    X(MEMBER_REF, NAME, CP_CELL_STRING)                                                            \
    X(MEMBER_REF, SIGNATURE, CP_CELL_BLOB)                                                         \
    X(CONSTANT, TYPE, CP_CELL_U16)                                                                 \
    X(CONSTANT, PARENT, CP_CELL_HAS_CONSTANT)                                                      \
    X(CONSTANT, VALUE, CP_CELL_BLOB)                                                               \
    X(ATTRIBUTE, PARENT, CP_CELL_HAS_ATTRIBUTE)                                                    \
    X(ATTRIBUTE, CONSTRUCTOR, CP_CELL_ATTRIBUTE_TYPE)                                              \
    X(ATTRIBUTE, VALUE, CP_CELL_BLOB)                                                              \
    X(FIELD_MARSHAL, PARENT, CP_CELL_HAS_FIELD_MARSHAL)                                            \
    X(FIELD_MARSHAL, NATIVE_TYPE, CP_CELL_BLOB)                                                    \
    X(DECL_SECURITY, ACTION, CP_CELL_U16)                                                          \
    X(DECL_SECURITY, PARENT, CP_CELL_HAS_DECL_SECURITY)                                            \
    X(DECL_SECURITY, PERMISSIONS, CP_CELL_BLOB)                                                    \
    X(CLASS_LAYOUT, PACKING, CP_CELL_U16)                                                          \
    X(CLASS_LAYOUT, SIZE, CP_CELL_U32)                                                             \
    X(CLASS_LAYOUT, PARENT, CP_TABLE_TYPE_DEF)                                                     \
    X(FIELD_LAYOUT, OFFSET, CP_CELL_U32)                                                           \
    X(FIELD_LAYOUT, FIELD, CP_TABLE_FIELD)                                                         \
    X(SIGNATURE, BLOB, CP_CELL_BLOB)                                                               \
    X(EVENT_MAP, PARENT, CP_TABLE_TYPE_DEF)                                                        \
    X(EVENT_MAP, EVENTS, CP_TABLE_EVENT)                                                           \
    X(EVENT_PTR, TARGET, CP_TABLE_EVENT)                                                           \
    X(EVENT, FLAGS, CP_CELL_U16)                                                                   \
    X(EVENT, NAME, CP_CELL_STRING)                                                                 \
    X(EVENT, TYPE, CP_CELL_TYPE_DEF_OR_REF)                                                        \
    X(PROPERTY_MAP, PARENT, CP_TABLE_TYPE_DEF)                                                     \
    X(PROPERTY_MAP, PROPERTIES, CP_TABLE_PROPERTY)                                                 \
    X(PROPERTY_PTR, TARGET, CP_TABLE_PROPERTY)                                                     \
    X(PROPERTY, FLAGS, CP_CELL_U16)                                                                \
    X(PROPERTY, NAME, CP_CELL_STRING)                                                              \
    X(PROPERTY, SIGNATURE, CP_CELL_BLOB)                                                           \
    X(METHOD_SEMANTICS, FLAGS, CP_CELL_U16)                                                        \
    X(METHOD_SEMANTICS, METHOD, CP_TABLE_METHOD)                                                   \
    X(METHOD_SEMANTICS, ASSOCIATION, CP_CELL_HAS_SEMANTICS)                                        \
    X(METHOD_IMPL, CLASS, CP_TABLE_TYPE_DEF)                                                       \
    X(METHOD_IMPL, BODY, CP_CELL_METHOD_DEF_OR_REF)                                                \
    X(METHOD_IMPL, DECLARATION, CP_CELL_METHOD_DEF_OR_REF)                                         \
    X(MODULE_REF, NAME, CP_CELL_STRING)                                                            \
    X(TYPE_SPEC, SIGNATURE, CP_CELL_BLOB)                                                          \
    X(IMPL_MAP, FLAGS, CP_CELL_U16)                                                                \
    X(IMPL_MAP, MEMBER, CP_CELL_MEMBER_FORWARDED)                                                  \
    X(IMPL_MAP, NAME, CP_CELL_STRING)                                                              \
    X(IMPL_MAP, SCOPE, CP_TABLE_MODULE_REF)                                                        \
    X(FIELD_RVA, ADDRESS, CP_CELL_U32)                                                             \
    X(FIELD_RVA, FIELD, CP_TABLE_FIELD)                                                            \
    X(ENC_LOG, TOKEN, CP_CELL_U32)                                                                 \
    X(ENC_LOG, OPERATION, CP_CELL_U32)                                                             \
    X(ENC_MAP, TOKEN, CP_CELL_U32)                                                                 \
    X(ASSEMBLY, HASH_ALGORITHM, CP_CELL_U32)                                                       \
    X(ASSEMBLY, MAJOR, CP_CELL_U16)                                                                \
    X(ASSEMBLY, MINOR, CP_CELL_U16)                                                                \
    X(ASSEMBLY, BUILD, CP_CELL_U16)                                                                \
    X(ASSEMBLY, REVISION, CP_CELL_U16)                                                             \
    X(ASSEMBLY, FLAGS, CP_CELL_U32)                                                                \
    X(ASSEMBLY, PUBLIC_KEY, CP_CELL_BLOB)                                                          \
    X(ASSEMBLY, NAME, CP_CELL_STRING)                                                              \
    X(ASSEMBLY, CULTURE, CP_CELL_STRING)                                                           \
    X(ASSEMBLY_CPU, PROCESSOR, CP_CELL_U32)                                                        \
    X(ASSEMBLY_OS, PLATFORM, CP_CELL_U32)                                                          \
    X(ASSEMBLY_OS, MAJOR, CP_CELL_U32)                                                             \
    X(ASSEMBLY_OS, MINOR, CP_CELL_U32)                                                             \
    X(ASSEMBLY_REF, MAJOR, CP_CELL_U16)                                                            \
    X(ASSEMBLY_REF, MINOR, CP_CELL_U16)                                                            \
    X(ASSEMBLY_REF, BUILD, CP_CELL_U16)                                                            \
    X(ASSEMBLY_REF, REVISION, CP_CELL_U16)                                                         \
    X(ASSEMBLY_REF, FLAGS, CP_CELL_U32)                                                            \
    X(ASSEMBLY_REF, PUBLIC_KEY, CP_CELL_BLOB)                                                      \
    X(ASSEMBLY_REF, NAME, CP_CELL_STRING)                                                          \
    X(ASSEMBLY_REF, CULTURE, CP_CELL_STRING)                                                       \
    X(ASSEMBLY_REF, HASH, CP_CELL_BLOB)                                                            \
    X(ASSEMBLY_REF_CPU, PROCESSOR, CP_CELL_U32)                                                    \
    X(ASSEMBLY_REF_CPU, OWNER, CP_TABLE_ASSEMBLY_REF)                                              \
    X(ASSEMBLY_REF_OS, PLATFORM, CP_CELL_U32)                                                      \
    X(ASSEMBLY_REF_OS, MAJOR, CP_CELL_U32)                                                         \
    X(ASSEMBLY_REF_OS, MINOR, CP_CELL_U32)                                                         \
    X(ASSEMBLY_REF_OS, OWNER, CP_TABLE_ASSEMBLY_REF)                                               \
    X(FILE, FLAGS, CP_CELL_U32)                                                                    \
    X(FILE, NAME, CP_CELL_STRING)                                                                  \
    X(FILE, HASH, CP_CELL_BLOB)                                                                    \
    X(EXPORTED_TYPE, FLAGS, CP_CELL_U32)                                                           \
    X(EXPORTED_TYPE, TYPE_DEF_ID, CP_CELL_U32)                                                     \
    X(EXPORTED_TYPE, NAME, CP_CELL_STRING)                                                         \
    X(EXPORTED_TYPE, NAMESPACE, CP_CELL_STRING)                                                    \
    X(EXPORTED_TYPE, IMPLEMENTATION, CP_CELL_IMPLEMENTATION)                                       \
    X(RESOURCE, OFFSET, CP_CELL_U32)                                                               \
    X(RESOURCE, FLAGS, CP_CELL_U32)                                                                \
    X(RESOURCE, NAME, CP_CELL_STRING)                                                              \
    X(RESOURCE, IMPLEMENTATION, CP_CELL_IMPLEMENTATION)                                            \
    X(NESTED_CLASS, NESTED, CP_TABLE_TYPE_DEF)                                                     \
    X(NESTED_CLASS, ENCLOSING, CP_TABLE_TYPE_DEF)                                                  \
    X(GENERIC_PARAM, NUMBER, CP_CELL_U16)                                                          \
    X(GENERIC_PARAM, FLAGS, CP_CELL_U16)                                                           \
    X(GENERIC_PARAM, OWNER, CP_CELL_TYPE_OR_METHOD_DEF)                                            \
    X(GENERIC_PARAM, NAME, CP_CELL_STRING)                                                         \
    X(METHOD_SPEC, METHOD, CP_CELL_METHOD_DEF_OR_REF)                                              \
    X(METHOD_SPEC, ARGUMENTS, CP_CELL_BLOB)                                                        \
    X(CONSTRAINT, OWNER, CP_TABLE_GENERIC_PARAM)                                                   \
    X(CONSTRAINT, TYPE, CP_CELL_TYPE_DEF_OR_REF)                                                   \
    X(DOCUMENT, NAME, CP_CELL_BLOB)                                                                \
    X(DOCUMENT, HASH_ALGORITHM, CP_CELL_GUID)                                                      \
    X(DOCUMENT, HASH, CP_CELL_BLOB)                                                                \
    X(DOCUMENT, LANGUAGE, CP_CELL_GUID)                                                            \
    X(METHOD_DEBUG, DOCUMENT, CP_TABLE_DOCUMENT)                                                   \
    X(METHOD_DEBUG, POINTS, CP_CELL_BLOB)                                                          \
    X(LOCAL_SCOPE, METHOD, CP_TABLE_METHOD)                                                        \
    X(LOCAL_SCOPE, IMPORTS, CP_TABLE_IMPORT_SCOPE)                                                 \
    X(LOCAL_SCOPE, VARIABLES, CP_TABLE_LOCAL_VARIABLE)                                             \
    X(LOCAL_SCOPE, CONSTANTS, CP_TABLE_LOCAL_CONSTANT)                                             \
    X(LOCAL_SCOPE, START, CP_CELL_U32)                                                             \
    X(LOCAL_SCOPE, LENGTH, CP_CELL_U32)                                                            \
    X(LOCAL_VARIABLE, FLAGS, CP_CELL_U16)                                                          \
    X(LOCAL_VARIABLE, SLOT, CP_CELL_U16)                                                           \
    X(LOCAL_VARIABLE, NAME, CP_CELL_STRING)                                                        \
    X(LOCAL_CONSTANT, NAME, CP_CELL_STRING)                                                        \
    X(LOCAL_CONSTANT, SIGNATURE, CP_CELL_BLOB)                                                     \
    X(IMPORT_SCOPE, PARENT, CP_TABLE_IMPORT_SCOPE)                                                 \
    X(IMPORT_SCOPE, IMPORTS, CP_CELL_BLOB)                                                         \
    X(STATE_MACHINE, MOVE_NEXT, CP_TABLE_METHOD)                                                   \
    X(STATE_MACHINE, KICKOFF, CP_TABLE_METHOD)                                                     \
    X(CUSTOM_DEBUG, PARENT, CP_CELL_HAS_CUSTOM_DEBUG)                                              \
    X(CUSTOM_DEBUG, KIND, CP_CELL_GUID)                                                            \
    X(CUSTOM_DEBUG, VALUE, CP_CELL_BLOB)

/* A column names its table too: CP_COLUMN_TYPE_DEF_FLAGS, CP_COLUMN_METHOD_NAME. */
enum cp_column {
#define CP_COLUMN_ID(table, column, type) CP_COLUMN_##table##_##column,
    CP_METADATA_COLUMNS(CP_COLUMN_ID)
#undef CP_COLUMN_ID
    CP_COLUMN_COUNT
};

enum {
    CP_ROW_BITS = 24,
    CP_ROW_MAX = (1 << CP_ROW_BITS) - 1,
};

/* Rows count from 1. */
static inline uint32_t cp_token(enum cp_table table, uint32_t row)
{
    return (uint32_t)table << CP_ROW_BITS | (row & CP_ROW_MAX);
}

static inline enum cp_table cp_token_table(uint32_t token)
{
    return (enum cp_table)(token >> CP_ROW_BITS);
}

static inline uint32_t cp_token_row(uint32_t token)
{
    return token & CP_ROW_MAX;
}

/* The token's row if it belongs to `table`, else 0. */
static inline uint32_t cp_token_row_in(uint32_t token, enum cp_table table)
{
    return cp_token_table(token) == table ? cp_token_row(token) : 0;
}

/* Between a cell that refers to a row and that row's token. Both give 0 for what is null or
 * cannot be expressed. `cell_type` is a table or an enum cp_cell_type. */
uint32_t cp_index_decode(unsigned cell_type, uint32_t cell);
uint32_t cp_index_encode(unsigned cell_type, uint32_t token);

/* Whether such a cell takes four bytes and not two. */
bool cp_index_is_wide(unsigned cell_type, const uint32_t row_counts[CP_TABLE_COUNT]);

/* The column that a table is searched by, or CP_COLUMN_COUNT. */
enum cp_column cp_table_key(enum cp_table table);

/* The Ptr table that, if it has rows, lists of `table` go through; or CP_TABLE_COUNT. */
enum cp_table cp_table_indirection(enum cp_table table);
