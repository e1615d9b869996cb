#include "mono/unwind/aot.h"

#include "format/leb128.h"

enum {
    GROUP_MAX = 1024,
    LEB128_MAX = 5,
    LIST_MAX = 1 << 15, /* clauses, holes or locations of one method */
};

enum record_flags {
    HAS_GENERIC_INFO = 1 << 0,
    HAS_CLAUSES = 1 << 2,
    HAS_SEQ_POINTS = 1 << 3,
    IS_FROM_LLVM = 1 << 4,
    HAS_HOLES = 1 << 5,
    HAS_ARCH_INFO = 1 << 7,
};

enum clause_kind {
    CLAUSE_CATCH,
    CLAUSE_FILTER,
    CLAUSE_FINALLY,
};

/* As ECMA-335 compresses integers, except that 0xff starts a full 32 bits. */
uint32_t cp_mono_aot_next(struct cp_mono_aot_stream *stream)
{
    struct cp_reader *bytes = &stream->reader->bytes;
    uint32_t first = cp_read_u8(bytes, stream->at++);
    unsigned more = first < 0x80 ? 0 : first < 0xc0 ? 1 : first < 0xff ? 3 : 4;
    uint32_t value = first & (first < 0x80 ? 0x7f : first < 0xc0 ? 0x3f : 0x1f);
    for (; more > 0; more--)
        value = value << 8 | cp_read_u8(bytes, stream->at++);
    return value;
}

static void skip(struct cp_mono_aot_stream *stream, uint64_t count)
{
    for (; count > 0 && layout_ok(stream->reader); count--)
        cp_mono_aot_next(stream);
}

static void skip_bytes(struct cp_mono_aot_stream *stream)
{
    uint32_t size = cp_mono_aot_next(stream);
    stream->at += size;
}

static uint32_t next_count(struct cp_mono_aot_stream *stream)
{
    uint32_t count = cp_mono_aot_next(stream);
    if (count > LIST_MAX)
        layout_reject(stream->reader, stream->at);
    return layout_ok(stream->reader) ? count : 0;
}

/* Offsets are stored in groups, each an offset and then differences. */
static uint32_t look_up_offset(struct cp_layout_reader *reader, uint64_t table, uint32_t index)
{
    uint64_t group_size = layout_read(reader, table, MONO_AotOffsetTable_GroupSize);
    uint64_t groups = layout_read(reader, table, MONO_AotOffsetTable_GroupCount);
    uint64_t width = layout_read(reader, table, MONO_AotOffsetTable_IndexWidth);
    if (!group_size || group_size > GROUP_MAX || index / group_size >= groups ||
        (width != sizeof(uint16_t) && width != sizeof(uint32_t))) {
        layout_reject(reader, table);
        return 0;
    }
    uint64_t starts = layout_address(reader, table, MONO_AotOffsetTable_Index);
    uint64_t start = cp_read_uint(&reader->bytes, starts + index / group_size * width, width);
    struct cp_mono_aot_stream stream = {reader, starts + groups * width + start};
    uint32_t offset = 0;
    for (uint64_t i = 0; i <= index % group_size; i++)
        offset += cp_mono_aot_next(&stream);
    return offset;
}

static void skip_clause(struct cp_mono_aot_stream *stream)
{
    uint32_t kind = cp_mono_aot_next(stream);
    skip(stream, kind != CLAUSE_CATCH); /* the exception's variable */
    if (kind == CLAUSE_FILTER || kind == CLAUSE_FINALLY)
        skip(stream, 1);
    else
        skip_bytes(stream); /* the class that it catches */
    skip(stream, 3);        /* the bounds of the try block, and the handler */
}

/* Leaves the stream after the list. */
static bool read_locations(struct cp_mono_aot_stream *stream, uint32_t offset,
                           struct cp_mono_location *location)
{
    uint32_t count = next_count(stream);
    bool found = !count && cp_mono_aot_next(stream);
    if (!count) {
        location->is_in_register = false;
        location->encoding = cp_mono_aot_next(stream);
        location->offset = (int32_t)cp_mono_aot_next(stream);
    }
    for (uint32_t i = 0; i < count; i++) {
        struct cp_mono_location entry = {.is_in_register = cp_mono_aot_next(stream)};
        entry.encoding = cp_mono_aot_next(stream);
        entry.offset = entry.is_in_register ? 0 : (int32_t)cp_mono_aot_next(stream);
        uint32_t from = i ? cp_mono_aot_next(stream) : 0;
        uint32_t to = cp_mono_aot_next(stream);
        if (!found && from <= offset && (!to || offset < to)) {
            *location = entry;
            found = true;
        }
    }
    return found && layout_ok(stream->reader);
}

bool cp_mono_aot_context(struct cp_layout_reader *reader, const struct cp_mono_code *code,
                         uint32_t offset, struct cp_mono_location *location)
{
    return code->generic_info &&
           read_locations(&(struct cp_mono_aot_stream){reader, code->generic_info}, offset,
                          location);
}

/* A flag and a LEB128 length, as format/seq_points.h describes. */
static void read_seq_points(struct cp_mono_aot_stream *stream, struct cp_mono_code *code)
{
    uint8_t bytes[2 * LEB128_MAX];
    struct cp_cursor cursor =
        cp_cursor_at(cp_read_some(&stream->reader->bytes, stream->at, bytes, sizeof(bytes)), 0);
    code->seq_points_have_debug_data = cp_leb128_u32(&cursor);
    uint32_t size = cp_leb128_u32(&cursor);
    code->seq_points.start = stream->at + cursor.position;
    code->seq_points.end = code->seq_points.start + size;
}

struct cp_mono_code cp_mono_aot_read(struct cp_layout_reader *reader, uint64_t module,
                                     uint32_t index, uint64_t start)
{
    uint64_t offsets = layout_read(reader, module, MONO_AotModule_ExceptionInfoOffsets);
    struct cp_mono_aot_stream stream = {reader, layout_read(reader, module, MONO_AotModule_Blob) +
                                                    look_up_offset(reader, offsets, index)};
    uint32_t flags = cp_mono_aot_next(&stream);
    struct cp_mono_aot_stream program = {
        reader, layout_read(reader, module, MONO_AotModule_UnwindInfo) + cp_mono_aot_next(&stream)};
    uint32_t holes = flags & HAS_HOLES ? next_count(&stream) : 0;
    uint32_t size = flags & HAS_ARCH_INFO ? cp_mono_aot_next(&stream) : 0;
    struct cp_mono_code code = {
        .kind = MONO_CODE_AOT, .range = {start, start + size}, .aot_index = index};
    if (flags & IS_FROM_LLVM)
        return code;

    uint32_t program_size = cp_mono_aot_next(&program);
    code.program = (struct cp_range){program.at, program.at + program_size};
    code.clause_count = flags & HAS_CLAUSES ? next_count(&stream) : 0;
    for (uint32_t i = 0; i < code.clause_count; i++)
        skip_clause(&stream);
    skip(&stream, (uint64_t)holes * 3);
    if (flags & HAS_ARCH_INFO) {
        skip(&stream, 1); /* the size of its arguments */
        code.epilogue = size - cp_mono_aot_next(&stream);
    }
    if (flags & HAS_GENERIC_INFO) {
        code.generic_info = stream.at;
        read_locations(&stream, 0, &(struct cp_mono_location){0});
        skip_bytes(&stream); /* the shared method */
        skip(&stream, 1);    /* whether value types share it too */
    }
    if (flags & HAS_SEQ_POINTS)
        read_seq_points(&stream, &code);
    return code;
}
