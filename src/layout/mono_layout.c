#include "layout/mono_layout.h"

#include <limits.h>

_Static_assert((int)MONO_ITEM_COUNT <= (int)CP_LAYOUT_ITEM_MAX, "the layout has too many rows");

/* The columns of the tables. */
static const char *const versions[] = {"6.8.", "6.12."};

#define NONE (-1)

static const struct row {
    const char *label;
    uint8_t width, first_bit, bit_count;
    int64_t cells[CP_COUNT_OF(versions)];
} rows[MONO_ITEM_COUNT] = {
#define FIELD(type, name, width, ...) {#type "." #name, width, 0, 0, {__VA_ARGS__}},
#define BITS(type, name, first, count, ...)                                                        \
    {#type "." #name, ((first) + (count) + CHAR_BIT - 1) / CHAR_BIT, first, count, {__VA_ARGS__}},
#define SIZE(type, ...) {"the size of " #type, 0, 0, 0, {__VA_ARGS__}},
#define VALUE(name, ...) {#name, 0, 0, 0, {__VA_ARGS__}},
#include "layout/mono/all.def"
#undef FIELD
#undef BITS
#undef SIZE
#undef VALUE
};

/* A row that lacked a cell would read as offset 0 in the newest version. */
#define REQUIRE_CELLS(label, ...)                                                                  \
    _Static_assert(sizeof((int64_t[]){__VA_ARGS__}) == sizeof(rows->cells),                        \
                   label " needs a cell for each version");
#define FIELD(type, name, width, ...) REQUIRE_CELLS(#type "." #name, __VA_ARGS__)
#define BITS(type, name, first, count, ...) REQUIRE_CELLS(#type "." #name, __VA_ARGS__)
#define SIZE(type, ...) REQUIRE_CELLS(#type, __VA_ARGS__)
#define VALUE(name, ...) REQUIRE_CELLS(#name, __VA_ARGS__)
#include "layout/mono/all.def"

static const char *item_name(unsigned item)
{
    return rows[item].label;
}

cp_status cp_mono_layout_build(const char *version, struct cp_layout *layout,
                               struct clrpeek_error *error)
{
    size_t column = 0;
    while (strncmp(version, versions[column], strlen(versions[column])) != 0) {
        if (++column == CP_COUNT_OF(versions))
            return cp_fail(error, CLRPEEK_UNSUPPORTED,
                           "Mono %s is not supported; this clrpeek reads Mono 6.8 and 6.12",
                           version);
    }

    layout->item_name = item_name;
    for (size_t item = 0; item < MONO_ITEM_COUNT; item++) {
        const struct row *row = &rows[item];
        bool present = row->cells[column] != NONE;
        layout->value[item] = present ? (uint64_t)row->cells[column] : 0;
        layout->origin[item] = present ? CP_ORIGIN_BUILT_IN : CP_ORIGIN_ABSENT;
        layout->width[item] = row->width;
        layout->first_bit[item] = row->first_bit;
        layout->bit_count[item] = row->bit_count;
    }
    return CLRPEEK_OK;
}
