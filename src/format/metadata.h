/* ECMA-335 metadata, read in place.
 *
 * Every call accepts any token, row or offset. What is out of range or damaged reads as 0, "" or a
 * span whose `data` is NULL. Strings and spans point into the metadata's own bytes. */
#pragma once

#include "base/arena.h"
#include "base/cursor.h"
#include "base/file_copy.h"
#include "format/metadata_schema.h"

enum {
    CP_GUID_SIZE = 16,
    CP_PDB_ID_SIZE = 20,      /* a GUID and a stamp */
    CP_ATTRIBUTES_MAX = 4096, /* searched on one parent */
};

struct cp_metadata {
    struct cp_file_copy *file; /* the calls load what they give from this, unless it is NULL */
    struct cp_span strings, blobs, guids, user_strings;
    struct cp_span pdb_id; /* only in a portable PDB */
    struct cp_metadata_table {
        const uint8_t *rows;
        uint32_t row_count, row_size;
        const uint32_t *order; /* the rows by key, for a table that is not stored so */
    } tables[CP_TABLE_COUNT];
    struct cp_metadata_column {
        uint8_t table, type, offset, width;
    } columns[CP_COLUMN_COUNT];
};

/* `bytes` begin at the metadata root, and are borrowed. Compilers' output opens in constant time;
 * unsorted and indirect tables, as Reflection.Emit leaves them, get an index in `arena`. */
CP_CHECKED cp_status cp_metadata_init(struct cp_metadata *metadata, struct cp_span bytes,
                                      struct cp_file_copy *file, struct cp_arena *arena,
                                      struct clrpeek_error *error);

/* Cells and heaps */

uint32_t cp_metadata_row_count(const struct cp_metadata *metadata, enum cp_table table);
bool cp_metadata_has(const struct cp_metadata *metadata, uint32_t token);

/* The number as it is stored. */
uint32_t cp_metadata_cell(const struct cp_metadata *metadata, enum cp_column column, uint32_t row);

/* The token in an index or coded index column; 0 for a null one. */
uint32_t cp_metadata_cell_token(const struct cp_metadata *metadata, enum cp_column column,
                                uint32_t row);
const char *cp_metadata_cell_string(const struct cp_metadata *metadata, enum cp_column column,
                                    uint32_t row);
struct cp_span cp_metadata_cell_blob(const struct cp_metadata *metadata, enum cp_column column,
                                     uint32_t row);
struct cp_span cp_metadata_cell_guid(const struct cp_metadata *metadata, enum cp_column column,
                                     uint32_t row);

const char *cp_metadata_string(const struct cp_metadata *metadata, uint32_t offset);
struct cp_span cp_metadata_blob(const struct cp_metadata *metadata, uint32_t offset);

/* Sets of rows: for (uint32_t i = 0; i < rows.count; i++) token = cp_rows_token(&rows, i); */

struct cp_rows {
    uint32_t count;
    /* Private. */
    uint32_t first;
    const struct cp_metadata *metadata;
    enum cp_table table;
    bool by_key;
};

uint32_t cp_rows_token(const struct cp_rows *rows, uint32_t index);

/* The run of rows that a list column, such as CP_COLUMN_TYPE_DEF_FIELDS, gives to `row`. */
struct cp_rows cp_metadata_list(const struct cp_metadata *metadata, enum cp_column list,
                                uint32_t row);

/* The token of the row whose list holds `token`. */
uint32_t cp_metadata_list_owner(const struct cp_metadata *metadata, enum cp_column list,
                                uint32_t token);

/* The rows that hold `token` in `key`, which is the column that their table is sorted by. */
struct cp_rows cp_metadata_find(const struct cp_metadata *metadata, enum cp_column key,
                                uint32_t token);

/* Definitions. All take and give tokens. */

struct cp_span cp_metadata_mvid(const struct cp_metadata *metadata);
const char *cp_metadata_module_name(const struct cp_metadata *metadata);
const char *cp_metadata_assembly_name(const struct cp_metadata *metadata);

/* These three take a TypeDef or a TypeRef. A type that is not nested has no enclosing type: 0. */
const char *cp_metadata_type_name(const struct cp_metadata *metadata, uint32_t type);
const char *cp_metadata_type_namespace(const struct cp_metadata *metadata, uint32_t type);
uint32_t cp_metadata_enclosing_type(const struct cp_metadata *metadata, uint32_t type);

/* A TypeDef that is not nested, by its stored name ("List`1"), or 0. It scans the table. */
uint32_t cp_metadata_find_type(const struct cp_metadata *metadata, const char *name_space,
                               const char *name);

struct cp_rows cp_metadata_type_fields(const struct cp_metadata *metadata, uint32_t type);
struct cp_rows cp_metadata_type_methods(const struct cp_metadata *metadata, uint32_t type);

enum {
    CP_FIELD_STATIC = 0x10,
    CP_FIELD_LITERAL = 0x40,
    CP_FIELD_HAS_RVA = 0x100,
    CP_METHOD_STATIC = 0x10,
    CP_METHOD_PINVOKE = 0x2000,
    CP_PARAM_IN = 0x1,
    CP_PARAM_OUT = 0x2,
};

const char *cp_metadata_field_name(const struct cp_metadata *metadata, uint32_t field);
struct cp_span cp_metadata_field_signature(const struct cp_metadata *metadata, uint32_t field);
uint32_t cp_metadata_field_flags(const struct cp_metadata *metadata, uint32_t field);

/* The first MethodDef of a TypeDef that has this name, or 0. */
uint32_t cp_metadata_find_method(const struct cp_metadata *metadata, uint32_t type,
                                 const char *name);

const char *cp_metadata_method_name(const struct cp_metadata *metadata, uint32_t method);
struct cp_span cp_metadata_method_signature(const struct cp_metadata *metadata, uint32_t method);
uint32_t cp_metadata_method_flags(const struct cp_metadata *metadata, uint32_t method);

/* From .NET 11 on, a type with both layout bits names its layout in an attribute. */
enum cp_extended_layout {
    CP_EXTENDED_NONE,
    CP_EXTENDED_UNNAMED, /* it lacks the attribute */
    CP_EXTENDED_UNKNOWN,
    CP_EXTENDED_C_STRUCT,
    CP_EXTENDED_C_UNION,
};

enum cp_extended_layout cp_metadata_extended_layout(const struct cp_metadata *metadata,
                                                    uint32_t type);

/* Whether the runtime, and not a state machine, suspends and resumes it. */
bool cp_metadata_is_runtime_async(const struct cp_metadata *metadata, uint32_t method);

/* Whether a TypeDef or TypeRef is Task or ValueTask, with a result or without. */
bool cp_metadata_is_task(const struct cp_metadata *metadata, uint32_t type);

/* The TypeDef that holds a MethodDef or a Field. */
uint32_t cp_metadata_declaring_type(const struct cp_metadata *metadata, uint32_t member);

/* `index` counts the signature's parameters from 0, without `this`. A Param row is optional. */
uint32_t cp_metadata_parameter(const struct cp_metadata *metadata, uint32_t method, uint32_t index);
const char *cp_metadata_parameter_name(const struct cp_metadata *metadata, uint32_t method,
                                       uint32_t index);

/* `owner` is a TypeDef or a MethodDef. A nested type repeats those of the types around it. */
uint32_t cp_metadata_generic_count(const struct cp_metadata *metadata, uint32_t owner);
const char *cp_metadata_generic_name(const struct cp_metadata *metadata, uint32_t owner,
                                     uint32_t index);

#define CP_COMPILER_SERVICES "System.Runtime.CompilerServices"

/* The value of a custom attribute on `parent`, by the name of the attribute's type. */
struct cp_span cp_metadata_find_attribute(const struct cp_metadata *metadata, uint32_t parent,
                                          const char *name_space, const char *name);
