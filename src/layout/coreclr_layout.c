#include "layout/coreclr_layout.h"

#include <inttypes.h>

#include "layout/descriptor.h"

enum {
    FIRST_MAJOR = 8,
    LAST_MAJOR = 10,
    OFFSET_MAX = 64 * 1024,
    SLOT_MAX = 1024,
};

_Static_assert((int)CLR_ITEM_COUNT <= (int)CP_LAYOUT_ITEM_MAX, "the layout has too many rows");

enum row_kind {
    ROW_FIELD,
    ROW_SIZE,
    ROW_VALUE,
    ROW_CONTRACT,
};

/* Cells below zero are not numbers. */
#define NONE (-1)
#define SLOT(index) (NONE - 1 - (index))
#define LAST(count) (SLOT(SLOT_MAX) - (count))

static const struct row {
    const char *label, *type, *name;
    enum row_kind kind;
    uint8_t width;
    int64_t cells[LAST_MAJOR - FIRST_MAJOR + 1];
} rows[CLR_ITEM_COUNT] = {
#define FIELD(type, name, width, ...)                                                              \
    {#type "." #name, #type, #name, ROW_FIELD, width, {__VA_ARGS__}},
#define SIZE(type, ...) {"the size of " #type, #type, NULL, ROW_SIZE, 0, {__VA_ARGS__}},
#define VALUE(name, ...) {#name, NULL, #name, ROW_VALUE, 0, {__VA_ARGS__}},
#define CONTRACT(name, ...) {#name, NULL, #name, ROW_CONTRACT, 0, {__VA_ARGS__}},
#include "layout/coreclr/all.def"
#undef FIELD
#undef CONTRACT
#undef SIZE
#undef VALUE
};

/* A row that lacked a cell would read as offset 0 in the newest version. */
#define REQUIRE_CELLS(label, ...)                                                                  \
    _Static_assert(sizeof((int64_t[]){__VA_ARGS__}) == sizeof(rows->cells),                        \
                   label " needs a cell for each version");
#define FIELD(type, name, width, ...) REQUIRE_CELLS(#type "." #name, __VA_ARGS__)
#define CONTRACT(name, ...) REQUIRE_CELLS(#name, __VA_ARGS__)
#define SIZE(type, ...) REQUIRE_CELLS(#type, __VA_ARGS__)
#define VALUE(name, ...) REQUIRE_CELLS(#name, __VA_ARGS__)
#include "layout/coreclr/all.def"

static const char *item_name(unsigned item)
{
    return rows[item].label;
}

static int64_t cell_of(const struct cp_clr_layout_input *input, size_t item)
{
    return rows[item].cells[input->major_version - FIRST_MAJOR];
}

static bool resolve_cell(int64_t cell, struct cp_span dac_table, uint64_t *value)
{
    if (cell >= NONE) {
        *value = cell == NONE ? 0 : (uint64_t)cell;
        return cell != NONE;
    }
    uint64_t offset = cell > LAST(0) ? (SLOT(0) - cell) * sizeof(uint64_t)
                                     : dac_table.size - (LAST(0) - cell) * sizeof(uint64_t);
    struct cp_cursor cursor = cp_cursor_at(dac_table, offset);
    *value = cp_cursor_u64(&cursor);
    return *value != 0;
}

static bool look_up(const struct cp_descriptor *descriptor, const struct row *row, uint64_t *value)
{
    switch (row->kind) {
    case ROW_FIELD:
        return cp_descriptor_offset(descriptor, row->type, row->name, value);
    case ROW_SIZE:
        return cp_descriptor_size(descriptor, row->type, value);
    case ROW_VALUE:
        return cp_descriptor_global(descriptor, row->name, value);
    default:
        return cp_descriptor_contract(descriptor, row->name, value);
    }
}

/* One moved field means that its structure changed, and one moved slot that g_dacTable did. What
 * only the built-in table knows of them is then a guess. */
static void distrust_neighbours(const struct cp_clr_layout_input *input, size_t moved,
                                struct cp_layout *layout)
{
    for (size_t item = 0; item < CLR_ITEM_COUNT; item++) {
        bool same_type =
            rows[moved].type && rows[item].type && strcmp(rows[moved].type, rows[item].type) == 0;
        bool both_slots = cell_of(input, moved) < NONE && cell_of(input, item) < NONE;
        if ((same_type || both_slots) && layout->origin[item] == CP_ORIGIN_BUILT_IN)
            layout->origin[item] = CP_ORIGIN_DISTRUSTED;
    }
}

static cp_status validate(size_t item, uint64_t value, uint64_t built_in,
                          struct clrpeek_error *error)
{
    const struct row *row = &rows[item];
    if (row->kind == ROW_CONTRACT && value != built_in)
        return cp_fail(error, CLRPEEK_UNSUPPORTED,
                       "this runtime has version %" PRIu64 " of the %s contract, and only version "
                       "%" PRIu64 " is known; a newer clrpeek may read it",
                       value, row->name, built_in);

    bool misplaced = row->kind == ROW_FIELD && row->width && value % row->width;
    bool empty = row->kind == ROW_SIZE && value == 0;
    if (row->type && (value > OFFSET_MAX || misplaced || empty))
        return cp_fail(error, CLRPEEK_CORRUPT,
                       "the runtime's contract descriptor is damaged: it gives %" PRIu64 " for %s",
                       value, row->label);
    return CLRPEEK_OK;
}

static cp_status overlay(const struct cp_clr_layout_input *input, struct cp_layout *layout,
                         struct clrpeek_error *error)
{
    CP_CLEANUP(cp_descriptor_deinit) struct cp_descriptor descriptor = {0};
    cp_status status =
        cp_descriptor_init(&descriptor, input->descriptor, input->descriptor_pointers, error);

    for (size_t item = 0; item < CLR_ITEM_COUNT && !status; item++) {
        uint64_t value;
        if (!look_up(&descriptor, &rows[item], &value))
            continue;
        status = validate(item, value, layout->value[item], error);
        if (layout->origin[item] != CP_ORIGIN_ABSENT && value != layout->value[item])
            distrust_neighbours(input, item, layout);
        layout->value[item] = value;
        layout->origin[item] = CP_ORIGIN_DESCRIPTOR;
    }
    return status;
}

cp_status cp_clr_layout_build(const struct cp_clr_layout_input *input, struct cp_layout *layout,
                              struct clrpeek_error *error)
{
    if (input->major_version < FIRST_MAJOR || input->major_version > LAST_MAJOR)
        return cp_fail(error, CLRPEEK_UNSUPPORTED,
                       ".NET %u is not supported; this clrpeek reads .NET %d to %d",
                       input->major_version, FIRST_MAJOR, LAST_MAJOR);

    *layout = (struct cp_layout){.item_name = item_name};
    for (size_t item = 0; item < CLR_ITEM_COUNT; item++) {
        bool present = resolve_cell(cell_of(input, item), input->dac_table, &layout->value[item]);
        layout->origin[item] = present ? CP_ORIGIN_BUILT_IN : CP_ORIGIN_ABSENT;
        layout->width[item] = rows[item].width;
    }
    cp_status status = input->descriptor.size ? overlay(input, layout, error) : CLRPEEK_OK;

    for (size_t item = 0; item < CLR_ITEM_COUNT; item++) {
        if (!layout_has(layout, item))
            layout->value[item] = 0;
    }
    return status;
}
