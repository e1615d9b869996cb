/* Finding the streams of metadata (ECMA-335 II.24.2), and laying out its tables. */
#include "format/metadata.h"

enum {
    ROOT_SIGNATURE = 0x424a5342, /* "BSJB" */
    STREAM_NAME_ALIGNMENT = 4,
    TABLE_MASK_BITS = 64,
    /* The root, with its list of streams, and the header of the tables take a few hundred bytes. */
    ROOT_MAX = 4096,
    TABLE_HEADER_MAX = 512,

    WIDE_STRINGS = 0x01,
    WIDE_GUIDS = 0x02,
    WIDE_BLOBS = 0x04,
    HAS_EXTRA_WORD = 0x40,
};

struct streams {
    struct cp_span tables, pdb;
    bool uncompressed;
};

struct table_header {
    uint8_t flags;
    uint64_t sorted;
    /* In a PDB these include the assembly's tables, which size its index columns. */
    uint32_t row_counts[CP_TABLE_COUNT];
};

/* So that any offset inside the heap starts a string that ends inside it. */
static struct cp_span through_last_nul(struct cp_file_copy *file, struct cp_span heap)
{
    struct cp_span end = cp_file_load(file, cp_span_from(heap, heap.size - 1));
    if (end.data && !*end.data)
        return heap;
    if (!cp_file_load(file, heap).data)
        return (struct cp_span){0};
    const uint8_t *last = memrchr(heap.data, '\0', heap.size);
    return (struct cp_span){heap.data, last ? (size_t)(last - heap.data) + 1 : 0};
}

static void keep_stream(struct cp_metadata *metadata, struct streams *streams, const char *name,
                        struct cp_span bytes)
{
    if (strcmp(name, "#~") == 0 || strcmp(name, "#-") == 0) {
        streams->tables = bytes;
        streams->uncompressed = strcmp(name, "#-") == 0;
    } else if (strcmp(name, "#Strings") == 0) {
        metadata->strings = through_last_nul(metadata->file, bytes);
    } else if (strcmp(name, "#Blob") == 0) {
        metadata->blobs = bytes;
    } else if (strcmp(name, "#US") == 0) {
        metadata->user_strings = bytes;
    } else if (strcmp(name, "#GUID") == 0) {
        metadata->guids = bytes;
    } else if (strcmp(name, "#Pdb") == 0) {
        streams->pdb = bytes;
    }
}

static cp_status read_streams(struct cp_metadata *metadata, struct cp_span bytes,
                              struct streams *streams, struct clrpeek_error *error)
{
    struct cp_cursor root = cp_cursor_at(cp_file_load_start(metadata->file, bytes, ROOT_MAX), 0);
    if (cp_cursor_u32(&root) != ROOT_SIGNATURE)
        return cp_fail(error, CLRPEEK_CORRUPT, "the metadata signature is missing");
    cp_cursor_skip(&root, 2 * sizeof(uint16_t) + sizeof(uint32_t)); /* version, reserved */
    cp_cursor_skip(&root, cp_cursor_u32(&root));                    /* version text */
    cp_cursor_skip(&root, sizeof(uint16_t));                        /* flags */

    for (unsigned count = cp_cursor_u16(&root); count && !root.failed; count--) {
        uint32_t offset = cp_cursor_u32(&root);
        uint32_t size = cp_cursor_u32(&root);
        const char *name = cp_cursor_string(&root);
        size_t stored = strlen(name) + 1;
        cp_cursor_skip(&root, cp_align_up(stored, STREAM_NAME_ALIGNMENT) - stored);

        struct cp_span stream = cp_span_slice(bytes, offset, size);
        root.failed |= !stream.data;
        if (!root.failed)
            keep_stream(metadata, streams, name, stream);
    }
    if (root.failed)
        return cp_fail(error, CLRPEEK_CORRUPT, "the metadata is cut short");
    if (!streams->tables.data)
        return cp_fail(error, CLRPEEK_CORRUPT, "the metadata has no tables");
    return CLRPEEK_OK;
}

static void read_row_counts(struct cp_cursor *cursor, uint64_t present, uint32_t *row_counts)
{
    for (unsigned table = 0; table < TABLE_MASK_BITS; table++) {
        uint32_t count = present >> table & 1 ? cp_cursor_u32(cursor) : 0;
        if (count > CP_ROW_MAX || (count && table >= CP_TABLE_COUNT))
            cursor->failed = true;
        else if (count)
            row_counts[table] = count;
    }
}

static void read_table_header(struct cp_metadata *metadata, struct cp_cursor *cursor,
                              struct table_header *header)
{
    cp_cursor_skip(cursor, sizeof(uint32_t) + 2 * sizeof(uint8_t)); /* reserved, version */
    header->flags = cp_cursor_u8(cursor);
    cp_cursor_skip(cursor, sizeof(uint8_t)); /* reserved */
    uint64_t present = cp_cursor_u64(cursor);
    header->sorted = cp_cursor_u64(cursor);
    read_row_counts(cursor, present, header->row_counts);
    if (header->flags & HAS_EXTRA_WORD)
        cp_cursor_skip(cursor, sizeof(uint32_t));
    for (unsigned table = 0; table < CP_TABLE_COUNT; table++)
        metadata->tables[table].row_count = header->row_counts[table];
}

static bool read_pdb_stream(struct cp_metadata *metadata, struct cp_span stream,
                            struct table_header *header)
{
    struct cp_cursor cursor = cp_cursor_at(cp_file_load(metadata->file, stream), 0);
    metadata->pdb_id = cp_cursor_take(&cursor, CP_PDB_ID_SIZE);
    cp_cursor_skip(&cursor, sizeof(uint32_t)); /* entry point */
    read_row_counts(&cursor, cp_cursor_u64(&cursor), header->row_counts);
    return !cursor.failed;
}

static bool is_wide(const struct table_header *header, unsigned cell_type)
{
    switch (cell_type) {
    case CP_CELL_U16:
        return false;
    case CP_CELL_U32:
        return true;
    case CP_CELL_STRING:
        return header->flags & WIDE_STRINGS;
    case CP_CELL_GUID:
        return header->flags & WIDE_GUIDS;
    case CP_CELL_BLOB:
        return header->flags & WIDE_BLOBS;
    default:
        return cp_index_is_wide(cell_type, header->row_counts);
    }
}

static void lay_out_columns(struct cp_metadata *metadata, const struct table_header *header)
{
    static const struct cp_metadata_column schema[] = {
#define COLUMN(table_name, column_name, cell_type)                                                 \
    {.table = CP_TABLE_##table_name, .type = (cell_type)},
        CP_METADATA_COLUMNS(COLUMN)
#undef COLUMN
    };
    for (size_t i = 0; i < CP_COLUMN_COUNT; i++) {
        struct cp_metadata_column column = schema[i];
        struct cp_metadata_table *table = &metadata->tables[column.table];
        column.offset = (uint8_t)table->row_size;
        column.width = is_wide(header, column.type) ? sizeof(uint32_t) : sizeof(uint16_t);
        table->row_size += column.width;
        metadata->columns[i] = column;
    }
}

static void place_tables(struct cp_metadata *metadata, struct cp_cursor *cursor)
{
    for (unsigned i = 0; i < CP_TABLE_COUNT; i++) {
        struct cp_metadata_table *table = &metadata->tables[i];
        cursor->failed |= table->row_count && !table->row_size; /* a number that no table has */
        table->rows = cp_cursor_take(cursor, (uint64_t)table->row_count * table->row_size).data;
    }
}

struct sort_key {
    const struct cp_metadata *metadata;
    enum cp_column column;
};

static int compare_rows(const void *left, const void *right, void *context)
{
    const struct sort_key *key = context;
    uint32_t left_row = *(const uint32_t *)left, right_row = *(const uint32_t *)right;
    uint32_t a = cp_metadata_cell(key->metadata, key->column, left_row);
    uint32_t b = cp_metadata_cell(key->metadata, key->column, right_row);
    return a != b ? (a > b) - (a < b) : (left_row > right_row) - (left_row < right_row);
}

static bool index_unsorted_tables(struct cp_metadata *metadata, uint64_t sorted,
                                  struct cp_arena *arena)
{
    for (unsigned i = 0; i < CP_TABLE_COUNT; i++) {
        struct cp_metadata_table *table = &metadata->tables[i];
        struct sort_key key = {metadata, cp_table_key(i)};
        if (!table->row_count || key.column == CP_COLUMN_COUNT || sorted >> i & 1)
            continue;
        uint32_t *order = cp_arena_new(arena, uint32_t, table->row_count);
        if (!order)
            return false;
        for (uint32_t row = 1; row <= table->row_count; row++)
            order[row - 1] = row;
        qsort_r(order, table->row_count, sizeof(*order), compare_rows, &key);
        table->order = order;
    }
    return true;
}

cp_status cp_metadata_init(struct cp_metadata *metadata, struct cp_span bytes,
                           struct cp_file_copy *file, struct cp_arena *arena,
                           struct clrpeek_error *error)
{
    *metadata = (struct cp_metadata){0};
    struct cp_metadata opened = {.file = file};
    struct streams streams = {0};
    cp_status status = read_streams(&opened, bytes, &streams, error);
    if (status)
        return status;

    struct table_header header = {0};
    struct cp_cursor cursor = cp_cursor_at(streams.tables, 0);
    cursor.failed |= !cp_file_load_start(file, streams.tables, TABLE_HEADER_MAX).data;
    read_table_header(&opened, &cursor, &header);
    if (streams.pdb.data && !read_pdb_stream(&opened, streams.pdb, &header))
        return cp_fail(error, CLRPEEK_CORRUPT, "the #Pdb stream is damaged");
    lay_out_columns(&opened, &header);
    place_tables(&opened, &cursor);
    if (cursor.failed)
        return cp_fail(error, CLRPEEK_CORRUPT, "the metadata's tables do not fit their stream");

    /* Uncompressed tables were still growing when they were saved, so assume no order. */
    if (!index_unsorted_tables(&opened, streams.uncompressed ? 0 : header.sorted, arena))
        return cp_fail_no_memory(error);
    *metadata = opened;
    return CLRPEEK_OK;
}
