#include "layout/coreclr_layout.h"

#include <inttypes.h>
#include <stdio.h>

#include "layout/expand_rows.h"

enum {
    OFFSET_MAX = 64 * 1024
};

_Static_assert((int)CLR_ITEM_COUNT <= (int)CP_LAYOUT_ITEM_MAX, "the layout has too many rows");

static const struct cp_layout_row rows[] = {
#include "layout/coreclr/all.def"
};

#undef CONTRACT
#define CONTRACT(name, label)                                                                      \
    _Static_assert((int)CLR_CONTRACT_##name < (int)CP_LAYOUT_CONTRACT_MAX, "contracts come "       \
                                                                           "first");
#include "layout/coreclr/contracts.def"

#define ITEM(name) CLR_##name
#include "layout/expand_changes.h"

static const struct cp_layout_change net8[] = {
#include "layout/coreclr/versions/8.def"
};
static const struct cp_layout_change net9[] = {
#include "layout/coreclr/versions/9.def"
};
static const struct cp_layout_change net11[] = {
#include "layout/coreclr/versions/11.def"
};

static const struct cp_layout_version versions[] = {
    {"8", "9", net8, CP_COUNT_OF(net8)},
    {"9", "10", net9, CP_COUNT_OF(net9)},
    {.name = "10"},
    {"11", "10", net11, CP_COUNT_OF(net11)},
};

#include "layout/coreclr/ports.def"

const struct cp_layout_tables cp_clr_tables = {
    .runtime = ".NET",
    .rows = rows,
    .row_count = CP_COUNT_OF(rows),
    .versions = versions,
    .version_count = CP_COUNT_OF(versions),
    .cpu = DECLARED_CPU,
    .ports = ports,
    .port_count = CP_COUNT_OF(ports),
};

static const struct alias {
    enum cp_clr_item item;
    const char *type, *name; /* as in a row */
    int distance;            /* from there to the row's own field */
} aliases[] = {
#define AS_FIELD(row, type, name) {CLR_##row, #type, #name, 0},
#define AS_SIZE(row, type) {CLR_##row, #type, NULL, 0},
#define AS_GLOBAL(row, name) {CLR_##row, NULL, #name, 0},
#define BESIDE(row, type, name, distance) {CLR_##row, #type, #name, distance},
#include "layout/coreclr/aliases.def"
};

static bool look_up(const struct cp_descriptor *descriptor, const char *type, const char *name,
                    uint64_t *value)
{
    if (!type)
        return cp_descriptor_global(descriptor, name, value);
    return name ? cp_descriptor_offset(descriptor, type, name, value)
                : cp_descriptor_size(descriptor, type, value);
}

bool cp_clr_layout_look_up(const struct cp_descriptor *descriptor, enum cp_clr_item item,
                           uint64_t *value)
{
    if (look_up(descriptor, rows[item].type, rows[item].name, value))
        return true;
    for (size_t i = 0; i < CP_COUNT_OF(aliases); i++) {
        const struct alias *alias = &aliases[i];
        if (alias->item == item && look_up(descriptor, alias->type, alias->name, value)) {
            *value += (uint64_t)alias->distance;
            return true;
        }
    }
    return false;
}

/* One moved field means that its structure changed, and one moved slot that g_dacTable did. What
 * only the built-in table knows of them is then a guess. */
static void distrust_neighbours(const struct cp_layout_change *cells, size_t moved,
                                struct cp_layout *layout)
{
    for (size_t item = 0; item < CLR_ITEM_COUNT; item++) {
        bool same_type =
            rows[moved].type && rows[item].type && strcmp(rows[moved].type, rows[item].type) == 0;
        bool both_slots = cp_cell_is_slot(cells[moved].cell) && cp_cell_is_slot(cells[item].cell);
        if ((same_type || both_slots) && layout->origin[item] == CP_ORIGIN_BUILT_IN)
            layout->origin[item] = CP_ORIGIN_DISTRUSTED;
    }
}

static cp_status validate(const struct cp_layout_row *row, uint64_t value, uint64_t built_in,
                          struct clrpeek_error *error)
{
    /* A field that is known to be out of line is in a packed structure. */
    bool misplaced = row->width && value % row->width && built_in % row->width == 0;
    bool empty = row->kind == CP_ITEM_SIZE && value == 0;
    if (row->type && (value > OFFSET_MAX || misplaced || empty))
        return cp_fail(error, CLRPEEK_CORRUPT,
                       "the runtime's contract descriptor is damaged: it gives %" PRIu64 " for %s",
                       value, row->label);
    return CLRPEEK_OK;
}

static cp_status take_value(const struct cp_descriptor *descriptor,
                            const struct cp_layout_change *cells, enum cp_clr_item item,
                            struct cp_layout *layout, struct clrpeek_error *error)
{
    uint64_t value;
    if (!cp_clr_layout_look_up(descriptor, item, &value))
        return CLRPEEK_OK;
    cp_status status = validate(&rows[item], value, layout->value[item], error);
    if (layout_has(layout, item) && value != layout->value[item])
        distrust_neighbours(cells, item, layout);
    layout->value[item] = value;
    layout->origin[item] = CP_ORIGIN_DESCRIPTOR;
    return status;
}

/* Where a version has no label, its algorithm goes with the version of the runtime alone. */
static void take_contract(const struct cp_descriptor *descriptor,
                          const struct cp_layout_change *known, struct cp_layout *layout)
{
    char *label = layout->contract_label[known->item];
    if (!known->contract ||
        !cp_descriptor_contract(descriptor, rows[known->item].name, label, CP_LAYOUT_LABEL_SIZE))
        return;
    bool is_known = strcmp(label, known->contract) == 0;
    layout->origin[known->item] = is_known ? CP_ORIGIN_DESCRIPTOR : CP_ORIGIN_DISTRUSTED;
}

cp_status cp_clr_layout_find_version(unsigned major_version,
                                     const struct cp_layout_version **version,
                                     struct clrpeek_error *error)
{
    char name[sizeof("4294967295")];
    snprintf(name, sizeof(name), "%u", major_version);
    return cp_layout_find_version(&cp_clr_tables, name, version, error);
}

cp_status cp_clr_layout_build(const struct cp_layout_version *version, const char *cpu,
                              struct cp_span dac_table, const struct cp_descriptor *descriptor,
                              struct cp_layout *layout, struct clrpeek_error *error)
{
    struct cp_layout_change cells[CLR_ITEM_COUNT];
    cp_layout_list_cells(&cp_clr_tables, version, cells);
    cp_status status = cp_layout_port_cells(&cp_clr_tables, version, cpu, cells, error);
    cp_layout_build(&cp_clr_tables, cells, dac_table, layout);

    for (enum cp_clr_item item = 0; item < CLR_ITEM_COUNT && !status; item++) {
        if (rows[item].kind == CP_ITEM_CONTRACT)
            take_contract(descriptor, &cells[item], layout);
        else
            status = take_value(descriptor, cells, item, layout, error);
    }
    for (size_t item = 0; item < CLR_ITEM_COUNT; item++) {
        if (!layout_knows(layout, item))
            layout->value[item] = 0;
    }
    return status;
}
