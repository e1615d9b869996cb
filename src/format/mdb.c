#include "format/mdb.h"

#include "format/leb128.h"
#include "format/metadata.h"

static const uint64_t SIGNATURE = 0x45e82623fd7fa614;

enum {
    MAJOR_VERSION = 50,
    HIDDEN_LINE = 0xfeefee, /* in files converted from a PDB */
    BLOCK_HAS_EXTENSION = 0x40,
    LOCALS_OF_ONE_SLOT_MAX = 1024,
};

struct header {
    uint64_t signature;
    uint32_t major_version, minor_version;
    uint8_t mvid[CP_GUID_SIZE];
    uint32_t file_size, data_offset, data_size;
    struct table {
        uint32_t count, offset, size;
    } units, sources, methods;
    uint32_t type_count;
    struct table anonymous_scopes;
    int32_t line_base;
    uint32_t line_range, opcode_base, flags;
};

struct source_row {
    uint32_t index, data_offset;
};

struct method_row {
    uint32_t token, data_offset, lines_offset;
};

/* A line table is a program like DWARF's, with fewer instructions. */
enum line_opcode {
    LINE_EXTENDED = 0,
    LINE_COPY = 1,
    LINE_ADVANCE_OFFSET = 2,
    LINE_ADVANCE_LINE = 3,
    LINE_SET_SOURCE = 4,
    LINE_ADVANCE_OFFSET_BY_MOST = 8,
    /* After LINE_EXTENDED. */
    LINE_END = 1,
    LINE_TOGGLE_HIDDEN = 0x40,
};

static struct cp_span table_bytes(struct cp_span bytes, struct table table, size_t row_size)
{
    return cp_span_slice(bytes, table.offset, (uint64_t)table.count * row_size);
}

cp_status cp_mdb_init(struct cp_mdb *mdb, struct cp_span bytes, struct clrpeek_error *error)
{
    struct header header = {0};
    if (bytes.size >= sizeof(header))
        memcpy(&header, bytes.data, sizeof(header));
    if (header.signature != SIGNATURE)
        return cp_fail(error, CLRPEEK_CORRUPT, "it is not an mdb file");
    if (header.major_version != MAJOR_VERSION)
        return cp_fail(error, CLRPEEK_UNSUPPORTED, "its format is version %u, and only %d is known",
                       header.major_version, MAJOR_VERSION);

    struct cp_mdb read = {
        .bytes = bytes,
        .mvid = cp_span_slice(bytes, offsetof(struct header, mvid), CP_GUID_SIZE),
        .sources = table_bytes(bytes, header.sources, sizeof(struct source_row)),
        .methods = table_bytes(bytes, header.methods, sizeof(struct method_row)),
        .line_base = header.line_base,
        .line_range = header.line_range,
        .opcode_base = header.opcode_base,
    };
    if (header.file_size > bytes.size || !read.sources.data || !read.methods.data ||
        !read.line_range || read.opcode_base > UINT8_MAX)
        return cp_fail(error, CLRPEEK_CORRUPT, "it is cut short or damaged");
    *mdb = read;
    return CLRPEEK_OK;
}

struct cp_span cp_mdb_source_name(const struct cp_mdb *mdb, uint32_t source)
{
    struct source_row row;
    struct cp_span stored =
        cp_span_slice(mdb->sources, (uint64_t)(source - 1) * sizeof(row), sizeof(row));
    if (!stored.data)
        return stored;
    memcpy(&row, stored.data, sizeof(row));
    struct cp_cursor data = cp_cursor_at(mdb->bytes, row.data_offset);
    return cp_leb128_bytes(&data);
}

/* Zeroed if there is none. */
static struct method_row find_method(const struct cp_mdb *mdb, uint32_t token)
{
    struct method_row row;
    for (size_t low = 0, high = mdb->methods.size / sizeof(row); low < high;) {
        size_t middle = low + (high - low) / 2;
        memcpy(&row, mdb->methods.data + middle * sizeof(row), sizeof(row));
        if (row.token == token)
            return row;
        if (row.token < token)
            low = middle + 1;
        else
            high = middle;
    }
    return (struct method_row){0};
}

/* An offset of zero stands for a part that is absent. */
static struct cp_cursor cursor_at(const struct cp_mdb *mdb, uint32_t offset)
{
    return offset ? cp_cursor_at(mdb->bytes, offset) : (struct cp_cursor){0};
}

struct cp_mdb_lines cp_mdb_lines(const struct cp_mdb *mdb, uint32_t method)
{
    uint32_t offset = find_method(mdb, method).lines_offset;
    return (struct cp_mdb_lines){.cursor = cursor_at(mdb, offset),
                                 .ended = !offset,
                                 .row = {.source = 1, .line = 1},
                                 .mdb = mdb};
}

static void run_extended(struct cp_mdb_lines *lines)
{
    struct cp_span operation = cp_cursor_take(&lines->cursor, cp_cursor_u8(&lines->cursor));
    if (!operation.size)
        lines->cursor.failed = true;
    else if (operation.data[0] == LINE_END)
        lines->ended = true;
    else if (operation.data[0] == LINE_TOGGLE_HIDDEN)
        lines->toggled_hidden = !lines->toggled_hidden;
}

/* True if the instruction completes a row. */
static bool run_instruction(struct cp_mdb_lines *lines)
{
    const struct cp_mdb *mdb = lines->mdb;
    struct cp_mdb_line *row = &lines->row;
    uint32_t opcode = cp_cursor_u8(&lines->cursor);
    if (opcode >= mdb->opcode_base) {
        uint32_t step = opcode - mdb->opcode_base;
        row->il_offset += step / mdb->line_range;
        row->line += (uint32_t)mdb->line_base + step % mdb->line_range;
        return true;
    }
    switch (opcode) {
    case LINE_EXTENDED:
        run_extended(lines);
        break;
    case LINE_COPY:
        return true;
    case LINE_ADVANCE_OFFSET:
        row->il_offset += cp_leb128_u32(&lines->cursor);
        break;
    case LINE_ADVANCE_LINE:
        row->line += cp_leb128_u32(&lines->cursor);
        break;
    case LINE_SET_SOURCE:
        row->source = cp_leb128_u32(&lines->cursor);
        break;
    case LINE_ADVANCE_OFFSET_BY_MOST:
        row->il_offset += (UINT8_MAX - mdb->opcode_base) / mdb->line_range;
        break;
    default:
        lines->cursor.failed = true;
    }
    return false;
}

bool cp_mdb_lines_next(struct cp_mdb_lines *lines)
{
    while (!lines->ended && !lines->cursor.failed) {
        if (run_instruction(lines) && !lines->cursor.failed) {
            lines->row.hidden = lines->toggled_hidden || lines->row.line == HIDDEN_LINE;
            return true;
        }
    }
    return false;
}

bool cp_mdb_find_line(const struct cp_mdb *mdb, uint32_t method, uint32_t il_offset,
                      struct cp_mdb_line *found)
{
    struct cp_mdb_lines lines = cp_mdb_lines(mdb, method);
    bool any = false;
    while (cp_mdb_lines_next(&lines) && lines.row.il_offset <= il_offset) {
        if (!lines.row.hidden) {
            *found = lines.row;
            any = true;
        }
    }
    /* Past damage there may have been a nearer row. */
    return any && !lines.cursor.failed;
}

/* Blocks count from 1, and 0 is the whole method. */
static bool block_covers(struct cp_cursor blocks, uint32_t block, uint32_t il_offset)
{
    if (!block)
        return true;
    blocks.failed |= block > cp_leb128_u32(&blocks);
    struct cp_range range = {0};
    for (; block && !blocks.failed; block--) {
        uint32_t kind = cp_leb128_u32(&blocks);
        cp_leb128_u32(&blocks); /* its parent */
        range.start = cp_leb128_u32(&blocks);
        range.end = cp_leb128_u32(&blocks);
        if (kind & BLOCK_HAS_EXTENSION)
            cp_cursor_skip(&blocks, cp_cursor_u16(&blocks));
    }
    return !blocks.failed && cp_range_contains(range, il_offset);
}

struct cp_span cp_mdb_local_name(const struct cp_mdb *mdb, uint32_t method, uint32_t il_offset,
                                 uint32_t slot)
{
    struct cp_cursor data = cursor_at(mdb, find_method(mdb, method).data_offset);
    cp_leb128_u32(&data); /* the compilation unit */
    struct cp_cursor locals = cursor_at(mdb, cp_leb128_u32(&data));
    cp_leb128_u32(&data); /* the namespace */
    struct cp_cursor blocks = cursor_at(mdb, cp_leb128_u32(&data));

    uint32_t budget = LOCALS_OF_ONE_SLOT_MAX;
    for (uint32_t left = cp_leb128_u32(&locals); left && budget && !locals.failed; left--) {
        uint32_t local_slot = cp_leb128_u32(&locals);
        struct cp_span name = cp_leb128_bytes(&locals);
        uint32_t block = cp_leb128_u32(&locals);
        if (locals.failed || local_slot != slot || !name.size)
            continue;
        if (block_covers(blocks, block, il_offset))
            return name;
        budget--;
    }
    return (struct cp_span){0};
}
