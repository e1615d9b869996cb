#include "ilverify/metadata_checks.h"

static const char *const COLUMN_NAMES[] = {
#define COLUMN(table, column, type) #table "." #column,
    CP_METADATA_COLUMNS(COLUMN)
#undef COLUMN
};

static const char *subject_of(struct cp_il_worker *worker, uint32_t token)
{
    const struct cp_metadata *metadata = worker->metadata;
    enum cp_table table = cp_token_table(token);
    if (!token || table == CP_TABLE_METHOD)
        return NULL;
    if (table == CP_TABLE_TYPE_DEF)
        return cp_il_format(worker, "type %s",
                            cp_il_type_name(worker, cp_il_type_of(worker, metadata, token)));
    struct cp_il_member *member = cp_il_member_of(worker, token);
    if (member)
        return cp_il_format(worker, "%s %s", table == CP_TABLE_FIELD ? "field" : "reference to",
                            cp_il_member_name(worker, member));
    for (size_t column = 0; column < CP_COLUMN_COUNT; column++) {
        const char *name = COLUMN_NAMES[column];
        if (metadata->columns[column].table == table)
            return cp_il_format(worker, "row %u of table %.*s", cp_token_row(token),
                                (int)strcspn(name, "."), name);
    }
    return NULL;
}

bool cp_il_report_row(struct cp_il_worker *worker, uint32_t token, struct cp_il_fault fault)
{
    if (fault.rule == CP_RULE_NONE)
        return false;
    const char *subject = subject_of(worker, token);
    struct clrpeek_il_finding *finding = cp_il_report(worker, fault.rule, token);
    finding->subject = subject;
    finding->expected = fault.expected;
    finding->found = fault.found;
    return true;
}

static bool can_start_program(struct cp_il_worker *worker, uint32_t token)
{
    if (cp_token_table(token) != CP_TABLE_METHOD)
        return cp_token_table(token) == CP_TABLE_FILE && cp_metadata_has(worker->metadata, token);
    const struct cp_il_member *method = cp_il_member_of(worker, token);
    if (!method || !(method->flags & CP_METHOD_STATIC) || method->fault != CP_RULE_NONE)
        return false;
    struct cp_il_types parts = method->signature->parts;
    return (parts.items[0]->element == CP_ELEMENT_VOID || parts.items[0]->kind == CP_KIND_INT32) &&
           (parts.count == 1 ||
            (parts.count == 2 &&
             parts.items[1] == cp_il_array_of(worker, worker->primitives[CP_ELEMENT_STRING])));
}

static void check_headers(struct cp_il_worker *worker)
{
    enum {
        CLI_HEADER_SIZE = 72,
        NATIVE_ENTRY_POINT = 0x10,
    };
    const struct cp_pe *image = worker->job->image;
    const struct cp_metadata *metadata = worker->metadata;
    cp_il_require(worker, cp_pe_is_whole(image), CP_RULE_HEADER, 0, "sections inside the file");
    struct cp_cursor header = cp_cursor_at(image->cli_header, 0);
    cp_il_require(worker,
                  cp_cursor_u32(&header) >= CLI_HEADER_SIZE && header.span.size >= CLI_HEADER_SIZE,
                  CP_RULE_HEADER, 0, "a CLI header of 72 bytes");
    cp_cursor_skip(&header, 2 * sizeof(uint16_t) + 2 * sizeof(uint32_t)); /* version, metadata */
    uint32_t flags = cp_cursor_u32(&header), entry_point = cp_cursor_u32(&header);
    cp_il_require(worker,
                  !entry_point || flags & NATIVE_ENTRY_POINT ||
                      can_start_program(worker, entry_point),
                  CP_RULE_ENTRY_POINT, 0, NULL);
    uint32_t address = cp_cursor_u32(&header), size = cp_cursor_u32(&header);
    struct cp_span resources = cp_span_slice(cp_pe_from(image, address), 0, size);
    cp_il_require(worker, !size || resources.data, CP_RULE_HEADER, 0, "resources inside the file");
    for (uint32_t row = 1; row <= cp_metadata_row_count(metadata, CP_TABLE_RESOURCE); row++) {
        struct cp_cursor resource =
            cp_cursor_at(resources, cp_metadata_cell(metadata, CP_COLUMN_RESOURCE_OFFSET, row));
        cp_cursor_skip(&resource, cp_cursor_u32(&resource));
        cp_il_require(worker,
                      !resource.failed ||
                          cp_metadata_cell_token(metadata, CP_COLUMN_RESOURCE_IMPLEMENTATION, row),
                      CP_RULE_HEADER, cp_token(CP_TABLE_RESOURCE, row),
                      "a resource inside its directory");
    }

    cp_il_require(worker, metadata->strings.size && !metadata->strings.data[0], CP_RULE_HEAP, 0,
                  "an empty string at the start of #Strings");
    cp_il_require(worker, !metadata->blobs.size || !metadata->blobs.data[0], CP_RULE_HEAP, 0,
                  "an empty blob at the start of #Blob");
    cp_il_require(worker, cp_metadata_row_count(metadata, CP_TABLE_MODULE) == 1, CP_RULE_ROW_COUNT,
                  0, "one row of Module");
    cp_il_require(worker, cp_metadata_row_count(metadata, CP_TABLE_ASSEMBLY) <= 1,
                  CP_RULE_ROW_COUNT, 0, "at most one row of Assembly");
}

static bool is_list(enum cp_column column)
{
    return column == CP_COLUMN_TYPE_DEF_FIELDS || column == CP_COLUMN_TYPE_DEF_METHODS ||
           column == CP_COLUMN_METHOD_PARAMS || column == CP_COLUMN_EVENT_MAP_EVENTS ||
           column == CP_COLUMN_PROPERTY_MAP_PROPERTIES;
}

static bool may_be_null(enum cp_column column)
{
    return column == CP_COLUMN_TYPE_DEF_EXTENDS || column == CP_COLUMN_TYPE_REF_SCOPE ||
           column == CP_COLUMN_EVENT_TYPE || column == CP_COLUMN_RESOURCE_IMPLEMENTATION;
}

static bool needs_name(enum cp_column column)
{
    return column == CP_COLUMN_TYPE_DEF_NAME || column == CP_COLUMN_TYPE_REF_NAME ||
           column == CP_COLUMN_METHOD_NAME || column == CP_COLUMN_MEMBER_REF_NAME ||
           column == CP_COLUMN_ASSEMBLY_NAME || column == CP_COLUMN_ASSEMBLY_REF_NAME;
}

static enum cp_il_rule cell_fault(const struct cp_metadata *metadata, enum cp_column column,
                                  uint32_t cell)
{
    unsigned type = metadata->columns[column].type;
    switch (type) {
    case CP_CELL_STRING:
        if (cell && cell >= metadata->strings.size)
            return CP_RULE_HEAP_INDEX;
        return needs_name(column) && !*cp_metadata_string(metadata, cell) ? CP_RULE_NAME
                                                                          : CP_RULE_NONE;
    case CP_CELL_GUID:
        return cell <= metadata->guids.size / CP_GUID_SIZE ? CP_RULE_NONE : CP_RULE_HEAP_INDEX;
    case CP_CELL_BLOB:
        return cp_metadata_blob(metadata, cell).data ? CP_RULE_NONE : CP_RULE_HEAP_INDEX;
    default:
        break;
    }
    uint32_t token = cp_index_decode(type, cell);
    bool sound = is_list(column) ? cell <= cp_metadata_row_count(metadata, type) + 1
                 : token         ? cp_metadata_has(metadata, token)
                                 : may_be_null(column);
    return sound ? CP_RULE_NONE : CP_RULE_TABLE_INDEX;
}

static void check_column(struct cp_il_worker *worker, enum cp_column column)
{
    const struct cp_metadata *metadata = worker->metadata;
    enum cp_table table = metadata->columns[column].table;
    unsigned type = metadata->columns[column].type;
    if (type == CP_CELL_U16 || type == CP_CELL_U32)
        return;
    /* A table that admits to being unsorted has been given an order, as runtimes give it one. */
    bool ascends =
        is_list(column) || (column == cp_table_key(table) && !metadata->tables[table].order);
    for (uint32_t row = 1, last = 0; row <= metadata->tables[table].row_count; row++) {
        uint32_t cell = cp_metadata_cell(metadata, column, row);
        enum cp_il_rule rule = cell_fault(metadata, column, cell);
        if (rule == CP_RULE_NONE && ascends && cell < last)
            rule = CP_RULE_TABLE_ORDER;
        last = cell;
        if (rule != CP_RULE_NONE)
            cp_il_report_row(
                worker, cp_token(table, row),
                (struct cp_il_fault){
                    rule, .found = cp_il_format(worker, "0x%x in %s", cell, COLUMN_NAMES[column])});
    }
}

static void check_type_names(struct cp_il_worker *worker)
{
    const struct cp_metadata *metadata = worker->metadata;
    for (uint32_t row = 1; row <= cp_metadata_row_count(metadata, CP_TABLE_TYPE_DEF); row++) {
        uint32_t token = cp_token(CP_TABLE_TYPE_DEF, row);
        if (cp_metadata_enclosing_type(metadata, token))
            continue;
        struct cp_definition first = {0};
        pthread_mutex_lock(&worker->job->lock);
        cp_status status = cp_references_find_type(
            worker->job->references, metadata, cp_metadata_type_namespace(metadata, token),
            cp_metadata_type_name(metadata, token), &first, NULL);
        pthread_mutex_unlock(&worker->job->lock);
        cp_il_need(worker, status != CLRPEEK_NO_MEMORY);
        cp_il_require(worker, status || first.token == token, CP_RULE_DUPLICATE, token, NULL);
    }
}

void cp_il_check_tables(struct cp_il_worker *worker)
{
    check_headers(worker);
    for (enum cp_column column = 0; column < CP_COLUMN_COUNT; column++)
        check_column(worker, column);
    check_type_names(worker);
}

static void check_signatures(struct cp_il_worker *worker, enum cp_column column)
{
    const struct cp_metadata *metadata = worker->metadata;
    enum cp_table table = metadata->columns[column].table;
    for (uint32_t row = 1; row <= cp_metadata_row_count(metadata, table); row++) {
        enum cp_il_blob form =
            table == CP_TABLE_TYPE_SPEC ? CP_BLOB_TYPE : cp_il_blob_form(metadata, column, row);
        /* Debuggers keep the types of constants here, as fields, and no runtime reads them. */
        if (form != CP_BLOB_FIELD)
            cp_il_require(
                worker,
                !(cp_il_signature(worker, metadata, column, row, form)->traits & CP_TRAIT_DAMAGED),
                CP_RULE_SIGNATURE, cp_token(table, row), NULL);
    }
}

static void check_member_references(struct cp_il_worker *worker, enum cp_table table)
{
    for (uint32_t row = 1; row <= cp_metadata_row_count(worker->metadata, table); row++) {
        uint32_t token = cp_token(table, row);
        cp_il_report_row(worker, token,
                         (struct cp_il_fault){.rule = cp_il_member_of(worker, token)->fault});
    }
}

static void check_attributes(struct cp_il_worker *worker)
{
    enum {
        PROLOG = 1
    };
    const struct cp_metadata *metadata = worker->metadata;
    for (uint32_t row = 1; row <= cp_metadata_row_count(metadata, CP_TABLE_ATTRIBUTE); row++) {
        const struct cp_il_member *method = cp_il_member_of(
            worker, cp_metadata_cell_token(metadata, CP_COLUMN_ATTRIBUTE_CONSTRUCTOR, row));
        struct cp_cursor value =
            cp_cursor_at(cp_metadata_cell_blob(metadata, CP_COLUMN_ATTRIBUTE_VALUE, row), 0);
        cp_il_require(worker,
                      (!method || method->is_constructor) &&
                          (!cp_cursor_remaining(&value) || cp_cursor_u16(&value) == PROLOG),
                      CP_RULE_SIGNATURE, cp_token(CP_TABLE_ATTRIBUTE, row),
                      "a constructor, and a value that starts with 01 00");
    }
}

void cp_il_check_references(struct cp_il_worker *worker)
{
    for (uint32_t row = 1; row <= cp_metadata_row_count(worker->metadata, CP_TABLE_TYPE_REF); row++)
        cp_il_type_of(worker, worker->metadata, cp_token(CP_TABLE_TYPE_REF, row));
    check_signatures(worker, CP_COLUMN_TYPE_SPEC_SIGNATURE);
    check_signatures(worker, CP_COLUMN_SIGNATURE_BLOB);
    check_member_references(worker, CP_TABLE_MEMBER_REF);
    check_member_references(worker, CP_TABLE_METHOD_SPEC);
    check_attributes(worker);
}
