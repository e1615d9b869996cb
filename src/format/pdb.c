#include "format/pdb.h"

#define ZLIB_CONST
#include <zlib.h>

#include "format/compressed.h"

enum {
    EMBEDDED_SIGNATURE = 0x4244504d, /* "MPDB" */
    DEFLATE_BEST_RATIO = 1032,
    POSITION_LIMIT = 0x20000000, /* of IL offsets, lines and columns */
    VARIABLE_HIDDEN = 0x1,
};

cp_status cp_pdb_init(struct cp_metadata *pdb, struct cp_span bytes, struct cp_file_copy *file,
                      struct cp_arena *arena, struct clrpeek_error *error)
{
    static const char windows[] = "Microsoft C/C++ ";
    if (bytes.size >= strlen(windows) && memcmp(bytes.data, windows, strlen(windows)) == 0)
        return cp_fail(error, CLRPEEK_UNSUPPORTED,
                       "it is a Windows PDB; build with DebugType set to portable or embedded");
    cp_status status = cp_metadata_init(pdb, bytes, file, arena, error);
    if (!status && !pdb->pdb_id.data)
        return cp_fail(error, CLRPEEK_CORRUPT, "it is not a portable PDB");
    return status;
}

cp_status cp_pdb_inflate(struct cp_span entry, struct cp_arena *arena, struct cp_span *bytes,
                         struct clrpeek_error *error)
{
    struct cp_cursor cursor = cp_cursor_at(entry, 0);
    uint32_t signature = cp_cursor_u32(&cursor);
    uint32_t size = cp_cursor_u32(&cursor);
    struct cp_span packed = cp_cursor_take(&cursor, cp_cursor_remaining(&cursor));
    if (size > CP_PDB_INFLATED_MAX)
        return cp_fail(error, CLRPEEK_LIMIT, "it would unpack to more than %d MiB",
                       CP_PDB_INFLATED_MAX / (1024 * 1024));
    if (cursor.failed || signature != EMBEDDED_SIGNATURE || size / DEFLATE_BEST_RATIO > packed.size)
        return cp_fail(error, CLRPEEK_CORRUPT, "its header is damaged");

    uint8_t *room = cp_arena_new(arena, uint8_t, size);
    z_stream stream = {
        .next_in = packed.data, .avail_in = (uInt)packed.size, .next_out = room, .avail_out = size};
    if (!room || inflateInit2(&stream, -MAX_WBITS) != Z_OK)
        return cp_fail_no_memory(error);
    int result = inflate(&stream, Z_FINISH);
    inflateEnd(&stream);
    if (result == Z_MEM_ERROR)
        return cp_fail_no_memory(error);
    if (result != Z_STREAM_END || stream.avail_out)
        return cp_fail(error, CLRPEEK_CORRUPT, "its compressed data is damaged");
    *bytes = (struct cp_span){room, size};
    return CLRPEEK_OK;
}

void cp_pdb_document_name(const struct cp_metadata *pdb, uint32_t document, struct cp_text *text)
{
    struct cp_span name = cp_metadata_cell_blob(pdb, CP_COLUMN_DOCUMENT_NAME, document);
    struct cp_cursor parts = cp_cursor_at(name, 0);
    char separator = (char)cp_cursor_u8(&parts);
    text->failed |= name.size > CP_TEXT_MAX;
    for (bool first = true; cp_cursor_remaining(&parts) && !text->failed; first = false) {
        if (separator && !first)
            cp_text_append_bytes(text, &separator, 1);
        struct cp_span part = cp_metadata_blob(pdb, cp_compressed_uint(&parts));
        text->failed |= !part.data;
        cp_text_append_bytes(text, (const char *)part.data, part.size);
    }
    text->failed |= parts.failed;
}

struct cp_sequence_points cp_pdb_sequence_points(const struct cp_metadata *pdb, uint32_t method)
{
    uint32_t row = cp_token_row_in(method, CP_TABLE_METHOD);
    struct cp_sequence_points points = {
        .cursor = cp_cursor_at(cp_metadata_cell_blob(pdb, CP_COLUMN_METHOD_DEBUG_POINTS, row), 0),
        .point.document = cp_metadata_cell(pdb, CP_COLUMN_METHOD_DEBUG_DOCUMENT, row),
    };
    if (cp_cursor_remaining(&points.cursor)) {
        cp_compressed_uint(&points.cursor); /* the signature of the locals */
        if (!points.point.document)
            points.point.document = cp_compressed_uint(&points.cursor);
    }
    return points;
}

static uint32_t advance(struct cp_cursor *cursor, uint32_t position, int64_t distance)
{
    int64_t moved = position + distance;
    cursor->failed |= moved < 0 || moved >= POSITION_LIMIT;
    return (uint32_t)moved;
}

/* The first line and column are absolute; later ones are distances from the one before. */
static int64_t read_distance(struct cp_cursor *cursor, bool may_be_negative)
{
    if (may_be_negative)
        return cp_compressed_int(cursor);
    return cp_compressed_uint(cursor);
}

bool cp_sequence_points_next(struct cp_sequence_points *points)
{
    struct cp_cursor *cursor = &points->cursor;
    struct cp_sequence_point *point = &points->point;
    if (!cp_cursor_remaining(cursor))
        return false;

    /* After the first point, a step of zero announces another document. */
    uint32_t step = cp_compressed_uint(cursor);
    while (points->started && !step && !cursor->failed) {
        point->document = cp_compressed_uint(cursor);
        step = cp_compressed_uint(cursor);
    }
    points->started = true;
    point->il_offset = advance(cursor, point->il_offset, step);

    uint32_t lines = cp_compressed_uint(cursor);
    int64_t columns = read_distance(cursor, lines != 0);
    point->hidden = !lines && !columns;
    if (!point->hidden) {
        point->line = advance(cursor, point->line, read_distance(cursor, points->has_line));
        point->column = advance(cursor, point->column, read_distance(cursor, points->has_line));
        point->end_line = advance(cursor, point->line, lines);
        point->end_column = advance(cursor, point->column, columns);
        points->has_line = true;
    }
    return !cursor->failed;
}

bool cp_pdb_find_point(const struct cp_metadata *pdb, uint32_t method, uint32_t il_offset,
                       struct cp_sequence_point *found)
{
    struct cp_sequence_points points = cp_pdb_sequence_points(pdb, method);
    bool any = false;
    while (cp_sequence_points_next(&points) && points.point.il_offset <= il_offset) {
        if (!points.point.hidden) {
            *found = points.point;
            any = true;
        }
    }
    /* Past damage there may have been a nearer point. */
    return any && !points.cursor.failed;
}

uint32_t cp_pdb_kickoff_method(const struct cp_metadata *pdb, uint32_t move_next)
{
    struct cp_rows rows = cp_metadata_find(pdb, CP_COLUMN_STATE_MACHINE_MOVE_NEXT, move_next);
    return cp_metadata_cell_token(pdb, CP_COLUMN_STATE_MACHINE_KICKOFF,
                                  cp_token_row(cp_rows_token(&rows, 0)));
}

static bool scope_covers(const struct cp_metadata *pdb, uint32_t scope, uint32_t il_offset)
{
    uint32_t start = cp_metadata_cell(pdb, CP_COLUMN_LOCAL_SCOPE_START, scope);
    return il_offset >= start &&
           il_offset - start < cp_metadata_cell(pdb, CP_COLUMN_LOCAL_SCOPE_LENGTH, scope);
}

const char *cp_pdb_local_name(const struct cp_metadata *pdb, uint32_t method, uint32_t il_offset,
                              uint32_t slot)
{
    /* Sound scopes share no variable; overlapping ones must not multiply the work. */
    uint32_t budget = cp_metadata_row_count(pdb, CP_TABLE_LOCAL_VARIABLE);
    struct cp_rows scopes = cp_metadata_find(pdb, CP_COLUMN_LOCAL_SCOPE_METHOD, method);

    /* An inner scope follows the one around it. */
    for (uint32_t i = scopes.count; i > 0; i--) {
        uint32_t scope = cp_token_row(cp_rows_token(&scopes, i - 1));
        if (!scope_covers(pdb, scope, il_offset))
            continue;
        struct cp_rows variables = cp_metadata_list(pdb, CP_COLUMN_LOCAL_SCOPE_VARIABLES, scope);
        for (uint32_t j = 0; j < variables.count && budget; j++, budget--) {
            uint32_t row = cp_token_row(cp_rows_token(&variables, j));
            if (cp_metadata_cell(pdb, CP_COLUMN_LOCAL_VARIABLE_SLOT, row) != slot)
                continue;
            const char *name = cp_metadata_cell_string(pdb, CP_COLUMN_LOCAL_VARIABLE_NAME, row);
            uint32_t flags = cp_metadata_cell(pdb, CP_COLUMN_LOCAL_VARIABLE_FLAGS, row);
            /* Roslyn lists its own locals, such as closures, under names that begin so. */
            bool generated = flags & VARIABLE_HIDDEN || strncmp(name, "CS$", strlen("CS$")) == 0;
            return generated || !*name ? NULL : name;
        }
    }
    return NULL;
}
