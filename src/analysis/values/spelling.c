#include "analysis/values/spelling.h"

#include <float.h>
#include <inttypes.h>
#include <locale.h>
#include <math.h>
#include <stdio.h>
#include <time.h>

#include "runtime/objects.h"

enum {
    NUMBER_SIZE = 48,
    TICK_DIGITS = 7,
    TICKS_PER_SECOND = 10 * 1000 * 1000,
    DECIMAL_SCALE_MAX = 28,
};

static const uint64_t TICKS_PER_DAY = UINT64_C(24) * 60 * 60 * TICKS_PER_SECOND;

static void append_shortest(struct cp_text *text, double real, bool is_single)
{
    /* The library's caller may have chosen a locale with a decimal comma. */
    locale_t plain = newlocale(LC_NUMERIC_MASK, "C", (locale_t)0), callers = uselocale(plain);
    char digits[NUMBER_SIZE];
    for (int precision = is_single ? FLT_DIG : DBL_DIG; precision <= DBL_DECIMAL_DIG; precision++) {
        snprintf(digits, sizeof(digits), "%.*g", precision, real);
        if ((is_single ? strtof(digits, NULL) : strtod(digits, NULL)) == real)
            break;
    }
    uselocale(callers);
    if (plain)
        freelocale(plain);
    cp_text_append(text, digits);
}

double cp_spell_float(struct cp_text *text, uint64_t bits, size_t size)
{
    union {
        uint64_t bits;
        float single;
        double real;
    } number = {bits};
    double real = size == sizeof(float) ? number.single : number.real;
    if (isnan(real))
        cp_text_append(text, "NaN");
    else if (isinf(real))
        cp_text_append(text, real < 0 ? "-Infinity" : "Infinity");
    else
        append_shortest(text, real, size == sizeof(float));
    return real;
}

/* The largest of the enum's values that has no bit outside `bits`. */
static const struct cp_enumerator *largest_within(const struct cp_shape *shape, uint64_t bits)
{
    const struct cp_enumerator *best = NULL;
    for (size_t i = 0; i < shape->enumerator_count; i++) {
        const struct cp_enumerator *each = &shape->enumerators[i];
        if (!(each->value & ~bits) && (!best || each->value > best->value))
            best = each;
    }
    return best;
}

void cp_spell_enum(struct cp_text *text, const struct cp_shape *shape, uint64_t bits)
{
    const char *names[64];
    size_t count = 0;
    do {
        const struct cp_enumerator *part = largest_within(shape, bits);
        if (!part || (part->value != bits && (!shape->is_flags || !part->value)))
            return;
        names[count++] = part->name;
        bits -= part->value;
    } while (bits);
    while (count-- > 0)
        cp_text_printf(text, "%s%s", names[count], count ? " | " : "");
}

static void append_fraction(struct cp_text *text, uint64_t ticks)
{
    int digits = TICK_DIGITS;
    for (ticks %= TICKS_PER_SECOND; ticks && ticks % 10 == 0; ticks /= 10)
        digits--;
    if (ticks)
        cp_text_printf(text, ".%0*" PRIu64, digits, ticks);
}

/* Ticks count from the year 1. False, with nothing appended, past the last year. */
static bool append_date(struct cp_text *text, uint64_t ticks)
{
    enum {
        YEAR_MAX = 9999
    };
    static const int64_t SECONDS_BEFORE_1970 = 62135596800;
    time_t seconds = (time_t)(ticks / TICKS_PER_SECOND) - SECONDS_BEFORE_1970;
    struct tm date;
    if (!gmtime_r(&seconds, &date) || date.tm_year + 1900 > YEAR_MAX)
        return false;
    cp_text_printf(text, "%04d-%02d-%02d", date.tm_year + 1900, date.tm_mon + 1, date.tm_mday);
    return true;
}

static void append_time_of_day(struct cp_text *text, uint64_t ticks)
{
    uint64_t seconds = ticks / TICKS_PER_SECOND, minutes = seconds / 60, hours = minutes / 60;
    cp_text_printf(text, "%02" PRIu64 ":%02" PRIu64 ":%02" PRIu64, hours % 24, minutes % 60,
                   seconds % 60);
    append_fraction(text, ticks);
}

static bool append_date_time(struct cp_text *text, uint64_t ticks)
{
    if (!append_date(text, ticks))
        return false;
    cp_text_append(text, "T");
    append_time_of_day(text, ticks);
    return true;
}

/* The ticks lie under two bits that say whether it is UTC. */
static void spell_date_time(struct cp_text *text, struct cp_cursor *bytes)
{
    enum {
        KIND_SHIFT = 62,
        KIND_UTC = 1,
    };
    uint64_t data = cp_cursor_u64(bytes);
    if (append_date_time(text, data % (UINT64_C(1) << KIND_SHIFT)))
        cp_text_append(text, data >> KIND_SHIFT == KIND_UTC ? "Z" : "");
}

static void spell_date_only(struct cp_text *text, struct cp_cursor *bytes)
{
    uint64_t ticks;
    if (!__builtin_mul_overflow(cp_cursor_u32(bytes), TICKS_PER_DAY, &ticks))
        append_date(text, ticks);
}

static void spell_time_only(struct cp_text *text, struct cp_cursor *bytes)
{
    uint64_t ticks = cp_cursor_u64(bytes);
    if (ticks < TICKS_PER_DAY)
        append_time_of_day(text, ticks);
}

/* The runtime chooses the order of its two fields. */
static void spell_date_with_offset(struct cp_text *text, const struct cp_shape *shape,
                                   struct cp_span bytes)
{
    enum {
        OFFSET_MAX = 14 * 60
    };
    const struct cp_field *utc = cp_shape_field(shape, CP_FIELD_DATE_UTC);
    const struct cp_field *offset = cp_shape_field(shape, CP_FIELD_DATE_OFFSET);
    if (!utc || !offset || !cp_slot_is_number(&offset->slot))
        return;
    struct cp_cursor at_utc = cp_cursor_at(bytes, utc->offset);
    struct cp_cursor at_offset = cp_cursor_at(bytes, offset->offset);
    uint64_t ticks = cp_cursor_u64(&at_utc);
    int64_t minutes =
        (int64_t)cp_slot_extend(&offset->slot, cp_cursor_uint(&at_offset, offset->slot.size));
    if (at_utc.failed || at_offset.failed || minutes < -OFFSET_MAX || minutes > OFFSET_MAX)
        return;
    if (append_date_time(text, ticks + (uint64_t)(minutes * 60 * TICKS_PER_SECOND)))
        cp_text_printf(text, "%c%02d:%02d", minutes < 0 ? '-' : '+', abs((int)minutes) / 60,
                       abs((int)minutes) % 60);
}

static void spell_time_span(struct cp_text *text, struct cp_cursor *bytes)
{
    uint64_t ticks = cp_cursor_u64(bytes);
    if ((int64_t)ticks < 0) {
        cp_text_append(text, "-");
        ticks = -ticks;
    }
    if (ticks >= TICKS_PER_DAY)
        cp_text_printf(text, "%" PRIu64 ".", ticks / TICKS_PER_DAY);
    append_time_of_day(text, ticks);
}

static void spell_guid(struct cp_text *text, struct cp_cursor *bytes)
{
    cp_text_printf(text, "%08" PRIx32, cp_cursor_u32(bytes));
    cp_text_printf(text, "-%04" PRIx16, cp_cursor_u16(bytes));
    cp_text_printf(text, "-%04" PRIx16, cp_cursor_u16(bytes));
    for (unsigned i = 0; cp_cursor_remaining(bytes); i++)
        cp_text_printf(text, "%s%02" PRIx8, i == 0 || i == 2 ? "-" : "", cp_cursor_u8(bytes));
}

/* A sign and a power of ten to divide by, then the high 32 and the low 64 bits of an integer. */
static void spell_decimal(struct cp_text *text, struct cp_cursor *bytes)
{
    cp_cursor_skip(bytes, sizeof(uint16_t));
    unsigned scale = cp_cursor_u8(bytes);
    bool is_negative = cp_cursor_u8(bytes);
    __uint128_t integer = (__uint128_t)cp_cursor_u32(bytes) << 64;
    integer |= cp_cursor_u64(bytes);
    if (scale > DECIMAL_SCALE_MAX)
        return;
    char digits[NUMBER_SIZE] = "", *first = &digits[NUMBER_SIZE - 1];
    for (unsigned place = 0; integer || place <= scale; place++, integer /= 10) {
        if (place && place == scale)
            *--first = '.';
        *--first = (char)('0' + integer % 10);
    }
    cp_text_printf(text, "%s%s", is_negative ? "-" : "", first);
}

void cp_spell_struct(struct cp_text *text, const struct cp_shape *shape, struct cp_span bytes)
{
    static const struct {
        const char *definition;
        size_t size;
        void (*spell)(struct cp_text *text, struct cp_cursor *bytes);
    } known[] = {
        {"DateTime", 8, spell_date_time}, {"DateOnly", 4, spell_date_only},
        {"TimeOnly", 8, spell_time_only}, {"TimeSpan", 8, spell_time_span},
        {"Guid", 16, spell_guid},         {"Decimal", 16, spell_decimal},
    };
    if (cp_shape_is(shape, CP_TYPE_DATE_WITH_OFFSET))
        spell_date_with_offset(text, shape, bytes);
    struct cp_cursor cursor = cp_cursor_at(bytes, 0);
    for (size_t i = 0; i < CP_COUNT_OF(known); i++) {
        if (bytes.size == known[i].size && strcmp(shape->definition, known[i].definition) == 0 &&
            strcmp(shape->name_space, "System") == 0)
            known[i].spell(text, &cursor);
    }
}
