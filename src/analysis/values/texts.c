#include "analysis/values/texts.h"

#include <arpa/inet.h>
#include <inttypes.h>

#include "base/unicode.h"

static uint32_t characters_left(struct cp_value_reader *reader)
{
    return cp_value_reader_is_spent(reader) ? 0 : reader->limits.max_characters;
}

static bool set_long_text(struct cp_value_reader *reader, struct clrpeek_value *value,
                          const char *text, uint64_t length, uint32_t limit)
{
    value->text = text;
    value->length = length;
    value->flags = length > limit ? CLRPEEK_VALUE_CUT : 0;
    if (text)
        cp_value_reader_spend(reader, text);
    return text;
}

bool cp_spell_uri(struct cp_value_reader *reader, struct cp_datum uri, struct clrpeek_value *value)
{
    struct cp_datum string = cp_datum_field(uri, CP_FIELD_URI_ORIGINAL);
    if (!cp_datum_bits(string))
        string = cp_datum_field(uri, CP_FIELD_URI_TEXT);
    uint32_t limit = characters_left(reader);
    return set_long_text(reader, value, cp_datum_string(string, limit), cp_datum_length(string),
                         limit);
}

bool cp_spell_version(struct cp_value_reader *reader, struct cp_datum version,
                      struct clrpeek_value *value)
{
    static const enum cp_field_id PARTS[] = {CP_FIELD_VERSION_MAJOR, CP_FIELD_VERSION_MINOR,
                                             CP_FIELD_VERSION_BUILD, CP_FIELD_VERSION_REVISION};
    CP_AUTO_TEXT struct cp_text text = {0};
    for (size_t i = 0; i < CP_COUNT_OF(PARTS); i++) {
        uint64_t number;
        if (!cp_datum_number(version, PARTS[i], &number))
            return false;
        if ((int64_t)number < 0)
            break;
        cp_text_printf(&text, "%s%" PRIu64, i ? "." : "", number);
    }
    value->text = text.length ? cp_text_keep(&text, reader->runtime->arena) : NULL;
    return value->text;
}

/* ---- StringBuilder, which is its own last chunk ---- */

static bool measure_chunk(struct cp_datum chunk, struct cp_range *range)
{
    uint64_t length;
    if (!cp_datum_number(chunk, CP_FIELD_CHUNK_OFFSET, &range->start) ||
        !cp_datum_number(chunk, CP_FIELD_CHUNK_LENGTH, &length))
        return false;
    range->end = range->start + length;
    return range->start <= INT32_MAX &&
           length <= cp_datum_length(cp_datum_field(chunk, CP_FIELD_CHUNK_CHARACTERS));
}

/* Fills in the first `count` of the `length` units. Each chunk must end where the later starts. */
static bool gather_chunks(struct cp_datum chunk, uint64_t length, uint16_t *units, size_t count)
{
    enum {
        EMPTY_CHUNKS_MAX = 4096
    };
    struct cp_reader memory = cp_reader_over(cp_object_memory(chunk.runtime));
    for (unsigned empty = 0; length; chunk = cp_datum_follow(chunk, CP_FIELD_CHUNK_PREVIOUS)) {
        struct cp_range range;
        if (!measure_chunk(chunk, &range) || range.end != length)
            return false;
        empty = range.start == range.end ? empty + 1 : 0;
        if (empty > EMPTY_CHUNKS_MAX)
            return false;
        struct cp_datum array = cp_datum_follow(chunk, CP_FIELD_CHUNK_CHARACTERS);
        if (range.start < count && array.shape)
            cp_read_bytes(&memory, array.address + array.shape->data_offset, units + range.start,
                          (cp_min(range.end, count) - range.start) * sizeof(*units));
        length = range.start;
    }
    return !memory.status;
}

bool cp_spell_string_builder(struct cp_value_reader *reader, struct cp_datum builder,
                             struct clrpeek_value *value)
{
    struct cp_range last;
    if (!measure_chunk(builder, &last))
        return false;
    uint32_t limit = characters_left(reader);
    size_t count = cp_min(last.end, limit);
    uint16_t *units = cp_arena_new(reader->runtime->arena, uint16_t, count);
    if (!units || !gather_chunks(builder, last.end, units, count))
        return false;
    if (count && count < last.end && cp_utf16_starts_pair(units[count - 1]))
        count--;
    char *text = cp_arena_alloc(reader->runtime->arena, count + 1, CP_UTF8_PER_UNIT);
    if (text)
        cp_utf16_to_utf8(units, count, text);
    return set_long_text(reader, value, text, last.end, limit);
}

/* ---- Network addresses ---- */

bool cp_spell_ip_address(struct cp_value_reader *reader, struct cp_datum address,
                         struct clrpeek_value *value)
{
    struct cp_datum groups = cp_datum_field(address, CP_FIELD_IP_GROUPS);
    uint64_t bits;
    if (!cp_datum_exists(groups) || !cp_datum_number(address, CP_FIELD_IP_BITS, &bits))
        return false;
    char text[INET6_ADDRSTRLEN];
    if (!cp_datum_bits(groups)) {
        struct in_addr version4 = {(uint32_t)bits};
        value->text =
            cp_value_text(reader, "%s", inet_ntop(AF_INET, &version4, text, sizeof(text)));
        return value->text;
    }
    struct in6_addr version6;
    for (size_t i = 0; i < CP_COUNT_OF(version6.s6_addr16); i++) {
        struct cp_datum group = cp_datum_element(groups, i);
        if (!cp_datum_exists(group))
            return false;
        version6.s6_addr16[i] = htons((uint16_t)cp_datum_bits(group));
    }
    inet_ntop(AF_INET6, &version6, text, sizeof(text));
    value->text = bits ? cp_value_text(reader, "%s%%%" PRIu64, text, bits)
                       : cp_value_text(reader, "%s", text);
    return value->text;
}

bool cp_spell_ip_end_point(struct cp_value_reader *reader, struct cp_datum end_point,
                           struct clrpeek_value *value)
{
    uint64_t port;
    if (!cp_datum_number(end_point, CP_FIELD_END_POINT_PORT, &port) ||
        !cp_spell_ip_address(reader, cp_datum_follow(end_point, CP_FIELD_END_POINT_ADDRESS), value))
        return false;
    value->text = strchr(value->text, ':')
                      ? cp_value_text(reader, "[%s]:%" PRIu64, value->text, port)
                      : cp_value_text(reader, "%s:%" PRIu64, value->text, port);
    return value->text;
}
