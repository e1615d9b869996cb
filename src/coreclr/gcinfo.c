/* GCInfo's header, safepoints and interruptible ranges. */
#include "coreclr/gcinfo_stream.h"

enum {
    HAS_STACK_COOKIE = 1 << 2,
    HAS_PSP_SYM = 1 << 3,
    CONTEXT_SHIFT = 4,
    HAS_FRAME_REGISTER = 1 << 6,
    REPORTS_ONLY_LEAF = 1 << 7,
    HAS_EDIT_AND_CONTINUE = 1 << 8,
    HAS_REVERSE_PINVOKE_FRAME = 1 << 9,
    FLAG_BITS = 10,
    RETURN_KIND_BITS = 2,

    NUMBER_BITS_MAX = 32,
    CODE_LENGTH_MAX = 1 << 28,
};

static uint64_t read_groups(struct cp_gcinfo_stream *stream, unsigned width, unsigned *bits_read)
{
    uint64_t value = 0;
    uint32_t more = UINT32_C(1) << width, group;
    *bits_read = 0;
    do {
        cp_gcinfo_require(stream, *bits_read < NUMBER_BITS_MAX, "a number has no end");
        group = cp_bits_read(&stream->bits, width + 1);
        value |= (uint64_t)(group & (more - 1)) << *bits_read;
        *bits_read += width;
    } while (group & more);
    return value;
}

uint32_t cp_gcinfo_unsigned(struct cp_gcinfo_stream *stream, unsigned width)
{
    unsigned bits_read;
    uint64_t value = read_groups(stream, width, &bits_read);
    cp_gcinfo_require(stream, value <= INT32_MAX, "a number is too large");
    return stream->bits.failed ? 0 : (uint32_t)value;
}

int32_t cp_gcinfo_signed(struct cp_gcinfo_stream *stream, unsigned width)
{
    unsigned bits_read;
    int64_t value = (int64_t)read_groups(stream, width, &bits_read);
    int64_t sign = (INT64_C(1) << bits_read) / 2;
    value = (value ^ sign) - sign;
    cp_gcinfo_require(stream, value == (int32_t)value, "a number is too large");
    return stream->bits.failed ? 0 : (int32_t)value;
}

int32_t cp_gcinfo_stack_bytes(struct cp_gcinfo_stream *stream,
                              const struct cp_gcinfo_encoding *encoding, int64_t units)
{
    int64_t bytes = units * encoding->stack_unit;
    cp_gcinfo_require(stream, bytes == (int32_t)bytes, "a stack offset is too large");
    return stream->bits.failed ? 0 : (int32_t)bytes;
}

cp_status cp_gcinfo_status(const struct cp_gcinfo_stream *stream, struct clrpeek_error *error)
{
    if (stream->damage)
        return cp_fail(error, CLRPEEK_CORRUPT, "damaged GC information: %s", stream->damage);
    if (stream->bits.failed)
        return cp_fail(error, CLRPEEK_TRUNCATED, "GC information goes on past %zu bytes",
                       stream->bits.span.size);
    return CLRPEEK_OK;
}

static uint32_t offset_unit(const struct cp_gcinfo_encoding *encoding,
                            enum cp_gcinfo_version version)
{
    return version >= CP_GCINFO_V4 ? encoding->code_unit : 1;
}

static uint32_t code_bytes(struct cp_gcinfo_stream *stream, uint64_t units, uint32_t unit)
{
    uint64_t bytes = units * unit;
    cp_gcinfo_require(stream, bytes && bytes <= CODE_LENGTH_MAX, "a code length is out of range");
    return (uint32_t)bytes;
}

static int32_t read_header_slot(struct cp_gcinfo_stream *stream,
                                const struct cp_gcinfo_encoding *encoding)
{
    return cp_gcinfo_stack_bytes(stream, encoding, cp_gcinfo_signed(stream, encoding->header_slot));
}

static void read_fat_fields(struct cp_gcinfo_stream *stream,
                            const struct cp_gcinfo_encoding *encoding,
                            enum cp_gcinfo_version version, uint32_t flags,
                            struct cp_gcinfo_header *header)
{
    if (flags & HAS_STACK_COOKIE || header->context) {
        uint32_t units = cp_gcinfo_unsigned(stream, encoding->prologue_size) + 1;
        header->prologue_size = code_bytes(stream, units, offset_unit(encoding, version));
    }
    if (flags & HAS_STACK_COOKIE) {
        cp_gcinfo_unsigned(stream, encoding->epilogue_size);
        read_header_slot(stream, encoding);
    }
    if (header->has_psp_sym)
        header->psp_sym_offset = read_header_slot(stream, encoding);
    if (header->context)
        header->context_offset = read_header_slot(stream, encoding);
    if (header->has_frame_register) {
        header->frame_register ^= cp_gcinfo_unsigned(stream, encoding->frame_register);
        cp_gcinfo_require(stream, header->frame_register < encoding->register_count,
                          "no such frame register");
    }
    for (int i = 0; flags & HAS_EDIT_AND_CONTINUE && i < encoding->edit_and_continue_numbers; i++)
        cp_gcinfo_unsigned(stream, encoding->edit_and_continue_size);
    if (header->has_reverse_pinvoke_frame)
        header->reverse_pinvoke_offset = read_header_slot(stream, encoding);
    header->outgoing_area_size = (uint32_t)cp_gcinfo_stack_bytes(
        stream, encoding, cp_gcinfo_unsigned(stream, encoding->outgoing_area_size));
}

/* Returns whether the header is of the fat kind. */
static bool read_header(struct cp_gcinfo_stream *stream, const struct cp_gcinfo_encoding *encoding,
                        enum cp_gcinfo_version version, struct cp_gcinfo_header *header)
{
    bool fat = cp_gcinfo_bit(stream);
    uint32_t flags = fat ? cp_bits_read(&stream->bits, FLAG_BITS)
                         : cp_gcinfo_bit(stream) * (uint32_t)HAS_FRAME_REGISTER;
    *header = (struct cp_gcinfo_header){
        .returns = {CP_GCINFO_RETURN_UNKNOWN, CP_GCINFO_RETURN_UNKNOWN},
        .reports_only_leaf = flags & REPORTS_ONLY_LEAF || !encoding->flags_leaf_reporting,
        .has_frame_register = flags & HAS_FRAME_REGISTER,
        .frame_register = encoding->usual_frame_register,
        .has_psp_sym = flags & HAS_PSP_SYM && version < CP_GCINFO_V4,
        .context = flags >> CONTEXT_SHIFT & CP_GCINFO_CONTEXT_THIS,
        .has_reverse_pinvoke_frame = flags & HAS_REVERSE_PINVOKE_FRAME,
    };
    if (version < CP_GCINFO_V4) {
        header->returns[0] = cp_bits_read(&stream->bits, RETURN_KIND_BITS);
        header->returns[1] = cp_bits_read(&stream->bits, fat ? RETURN_KIND_BITS : 0);
    }
    header->code_length =
        code_bytes(stream, cp_gcinfo_unsigned(stream, encoding->code_length), encoding->code_unit);
    if (fat)
        read_fat_fields(stream, encoding, version, flags, header);
    return fat;
}

cp_status cp_gcinfo_read_header(const struct cp_gcinfo_encoding *encoding,
                                enum cp_gcinfo_version version, struct cp_span window,
                                struct cp_gcinfo_header *header, struct clrpeek_error *error)
{
    struct cp_gcinfo_stream stream = cp_gcinfo_stream_at(window, 0);
    read_header(&stream, encoding, version, header);
    return cp_gcinfo_status(&stream, error);
}

/* Each range is stored relative to the end of the one before. */
static void next_range(struct cp_gcinfo_stream *stream, const struct cp_gcinfo *info,
                       struct cp_range *range)
{
    uint64_t gap = cp_gcinfo_unsigned(stream, info->encoding->range_gap);
    uint64_t length = cp_gcinfo_unsigned(stream, info->encoding->range_length) + 1;
    range->start = range->end + gap * info->offset_unit;
    range->end = range->start + length * info->offset_unit;
}

cp_status cp_gcinfo_open(const struct cp_gcinfo_encoding *encoding, enum cp_gcinfo_version version,
                         struct cp_span window, struct cp_gcinfo *info, struct clrpeek_error *error)
{
    *info = (struct cp_gcinfo){.encoding = encoding,
                               .version = version,
                               .window = window,
                               .offset_unit = offset_unit(encoding, version)};
    struct cp_gcinfo_stream stream = cp_gcinfo_stream_at(window, 0);
    bool fat = read_header(&stream, encoding, version, &info->header);
    uint32_t units = info->header.code_length / info->offset_unit;

    info->safepoint_count = cp_gcinfo_unsigned(&stream, encoding->safepoint_count);
    info->range_count = fat ? cp_gcinfo_unsigned(&stream, encoding->range_count) : 0;
    cp_gcinfo_require(&stream, info->safepoint_count <= units && info->range_count <= units,
                      "more safepoints or ranges than instructions");

    info->safepoint_width = units > 1 ? NUMBER_BITS_MAX - (uint32_t)__builtin_clz(units - 1) : 0;
    info->safepoints_at = stream.bits.position;
    cp_bits_skip(&stream.bits, (uint64_t)info->safepoint_count * info->safepoint_width);

    info->ranges_at = stream.bits.position;
    struct cp_range range = {0};
    for (uint32_t i = 0; i < info->range_count && !stream.bits.failed; i++) {
        next_range(&stream, info, &range);
        cp_gcinfo_require(&stream, range.end <= info->header.code_length,
                          "an interruptible range lies outside the code");
        info->interruptible_length += (uint32_t)(range.end - range.start);
    }
    info->slots_at = stream.bits.position;
    return cp_gcinfo_status(&stream, error);
}

bool cp_gcinfo_find_safepoint(const struct cp_gcinfo *info, uint32_t offset, uint32_t *index)
{
    struct cp_bits bits = cp_bits_over(info->window);
    if (offset % info->offset_unit)
        return false;
    uint32_t wanted = offset / info->offset_unit;
    for (uint32_t low = 0, high = info->safepoint_count; low < high;) {
        *index = low + (high - low) / 2;
        cp_bits_seek(&bits, info->safepoints_at + (uint64_t)*index * info->safepoint_width);
        uint32_t stored = cp_bits_read(&bits, info->safepoint_width);
        if (stored == wanted)
            return true;
        if (stored < wanted)
            low = *index + 1;
        else
            high = *index;
    }
    return false;
}

bool cp_gcinfo_is_safepoint(const struct cp_gcinfo *info, uint32_t offset)
{
    uint32_t index;
    return cp_gcinfo_find_safepoint(info, offset - (info->version < CP_GCINFO_V4), &index);
}

/* Finds the first range that ends after `offset`, and the total length of those before it. */
static bool range_from(const struct cp_gcinfo *info, uint32_t offset, struct cp_range *range,
                       uint32_t *length_before)
{
    struct cp_gcinfo_stream stream = cp_gcinfo_stream_at(info->window, info->ranges_at);
    *range = (struct cp_range){0};
    *length_before = 0;
    for (uint32_t i = 0; i < info->range_count; i++) {
        next_range(&stream, info, range);
        if (offset < range->end)
            return true;
        *length_before += (uint32_t)(range->end - range->start);
    }
    return false;
}

bool cp_gcinfo_find_in_ranges(const struct cp_gcinfo *info, uint32_t offset, uint32_t *position)
{
    struct cp_range range;
    if (!range_from(info, offset, &range, position) || offset < range.start)
        return false;
    *position += offset - (uint32_t)range.start;
    return true;
}

bool cp_gcinfo_is_interruptible(const struct cp_gcinfo *info, uint32_t offset)
{
    uint32_t position;
    return cp_gcinfo_find_in_ranges(info, offset, &position);
}

bool cp_gcinfo_first_interruptible(const struct cp_gcinfo *info, uint32_t start, uint32_t end,
                                   uint32_t *offset)
{
    struct cp_range range;
    uint32_t length_before;
    if (!range_from(info, start, &range, &length_before))
        return false;
    *offset = (uint32_t)cp_max(start, range.start);
    return *offset < end;
}
