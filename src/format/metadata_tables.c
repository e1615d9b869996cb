/* Cells, heaps and searches: all that treats every table alike. */
#include "format/compressed.h"
#include "format/metadata.h"

uint32_t cp_metadata_row_count(const struct cp_metadata *metadata, enum cp_table table)
{
    return table < CP_TABLE_COUNT ? metadata->tables[table].row_count : 0;
}

static bool has_row(const struct cp_metadata *metadata, enum cp_table table, uint32_t row)
{
    return row && row <= cp_metadata_row_count(metadata, table);
}

bool cp_metadata_has(const struct cp_metadata *metadata, uint32_t token)
{
    return has_row(metadata, cp_token_table(token), cp_token_row(token));
}

/* The row exists. */
static inline uint32_t read_cell(const struct cp_metadata *metadata, enum cp_column column,
                                 uint32_t row)
{
    const struct cp_metadata_column *place = &metadata->columns[column];
    const struct cp_metadata_table *table = &metadata->tables[place->table];
    const uint8_t *cell = table->rows + (size_t)(row - 1) * table->row_size + place->offset;
    if (!cp_file_load(metadata->file, (struct cp_span){cell, place->width}).data)
        return 0;
    uint16_t narrow;
    uint32_t wide;
    if (place->width == sizeof(narrow)) {
        memcpy(&narrow, cell, sizeof(narrow));
        return narrow;
    }
    memcpy(&wide, cell, sizeof(wide));
    return wide;
}

uint32_t cp_metadata_cell(const struct cp_metadata *metadata, enum cp_column column, uint32_t row)
{
    return has_row(metadata, metadata->columns[column].table, row)
               ? read_cell(metadata, column, row)
               : 0;
}

uint32_t cp_metadata_cell_token(const struct cp_metadata *metadata, enum cp_column column,
                                uint32_t row)
{
    return cp_index_decode(metadata->columns[column].type, cp_metadata_cell(metadata, column, row));
}

const char *cp_metadata_string(const struct cp_metadata *metadata, uint32_t offset)
{
    if (!offset || offset >= metadata->strings.size ||
        !cp_file_load_string(metadata->file, cp_span_from(metadata->strings, offset)))
        return "";
    return (const char *)metadata->strings.data + offset;
}

const char *cp_metadata_cell_string(const struct cp_metadata *metadata, enum cp_column column,
                                    uint32_t row)
{
    return cp_metadata_string(metadata, cp_metadata_cell(metadata, column, row));
}

struct cp_span cp_metadata_blob(const struct cp_metadata *metadata, uint32_t offset)
{
    /* The empty blob exists even where the heap does not. */
    if (!offset)
        return (struct cp_span){(const uint8_t *)"", 0};
    struct cp_span rest = cp_span_from(metadata->blobs, offset);
    struct cp_cursor cursor = cp_cursor_at(rest, 0);
    cursor.failed |= !cp_file_load_start(metadata->file, rest, sizeof(uint32_t)).data;
    return cp_file_load(metadata->file, cp_compressed_bytes(&cursor));
}

struct cp_span cp_metadata_cell_blob(const struct cp_metadata *metadata, enum cp_column column,
                                     uint32_t row)
{
    if (!has_row(metadata, metadata->columns[column].table, row))
        return (struct cp_span){0};
    return cp_metadata_blob(metadata, cp_metadata_cell(metadata, column, row));
}

struct cp_span cp_metadata_cell_guid(const struct cp_metadata *metadata, enum cp_column column,
                                     uint32_t row)
{
    uint64_t number = cp_metadata_cell(metadata, column, row);
    if (!number)
        return (struct cp_span){0};
    return cp_file_load(metadata->file,
                        cp_span_slice(metadata->guids, (number - 1) * CP_GUID_SIZE, CP_GUID_SIZE));
}

/* `position` counts from 1, as rows do. */
static uint32_t row_by_key(const struct cp_metadata *metadata, enum cp_table table,
                           uint32_t position)
{
    const uint32_t *order = metadata->tables[table].order;
    return order ? order[position - 1] : position;
}

/* How many rows hold at most `limit` in a column that ascends. */
static uint32_t count_up_to(const struct cp_metadata *metadata, enum cp_column column,
                            uint32_t limit)
{
    enum cp_table table = metadata->columns[column].table;
    bool by_key = column == cp_table_key(table);
    uint32_t low = 0, high = cp_metadata_row_count(metadata, table);
    while (low < high) {
        uint32_t middle = low + (high - low) / 2;
        uint32_t row = by_key ? row_by_key(metadata, table, middle + 1) : middle + 1;
        if (read_cell(metadata, column, row) <= limit)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

struct cp_rows cp_metadata_find(const struct cp_metadata *metadata, enum cp_column key,
                                uint32_t token)
{
    struct cp_rows rows = {
        .metadata = metadata, .table = metadata->columns[key].table, .by_key = true};
    uint32_t cell = cp_index_encode(metadata->columns[key].type, token);
    if (cell) {
        uint32_t before = count_up_to(metadata, key, cell - 1);
        rows.first = before + 1;
        rows.count = (uint32_t)cp_max(count_up_to(metadata, key, cell), before) - before;
    }
    return rows;
}

/* The Ptr table if there is one, else the table itself. */
static enum cp_table listed_table(const struct cp_metadata *metadata, enum cp_table table)
{
    enum cp_table indirection = cp_table_indirection(table);
    return cp_metadata_row_count(metadata, indirection) ? indirection : table;
}

struct cp_rows cp_metadata_list(const struct cp_metadata *metadata, enum cp_column list,
                                uint32_t row)
{
    const struct cp_metadata_column *column = &metadata->columns[list];
    struct cp_rows rows = {.metadata = metadata, .table = column->type};
    uint32_t end = cp_metadata_row_count(metadata, listed_table(metadata, rows.table)) + 1;
    if (has_row(metadata, column->table, row + 1))
        end = (uint32_t)cp_min(end, cp_metadata_cell(metadata, list, row + 1));
    rows.first = cp_metadata_cell(metadata, list, row);
    if (rows.first && rows.first < end)
        rows.count = end - rows.first;
    return rows;
}

uint32_t cp_rows_token(const struct cp_rows *rows, uint32_t index)
{
    if (index >= rows->count)
        return 0;
    uint32_t position = rows->first + index;
    if (rows->by_key)
        return cp_token(rows->table, row_by_key(rows->metadata, rows->table, position));
    enum cp_table listed = listed_table(rows->metadata, rows->table);
    if (listed == rows->table)
        return cp_token(listed, position);
    return cp_metadata_cell_token(rows->metadata, cp_table_key(listed), position);
}

uint32_t cp_metadata_list_owner(const struct cp_metadata *metadata, enum cp_column list,
                                uint32_t token)
{
    const struct cp_metadata_column *column = &metadata->columns[list];
    if (cp_token_table(token) != column->type || !cp_metadata_has(metadata, token))
        return 0;
    enum cp_table listed = listed_table(metadata, column->type);
    if (listed != column->type) {
        struct cp_rows pointers = cp_metadata_find(metadata, cp_table_key(listed), token);
        token = cp_rows_token(&pointers, 0);
    }
    uint32_t owner = token ? count_up_to(metadata, list, cp_token_row(token)) : 0;
    return owner ? cp_token(column->table, owner) : 0;
}
