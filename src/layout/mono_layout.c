#include "layout/mono_layout.h"

#include "layout/expand_rows.h"

_Static_assert((int)MONO_ITEM_COUNT <= (int)CP_LAYOUT_ITEM_MAX, "the layout has too many rows");

static const struct cp_layout_row rows[] = {
#include "layout/mono/all.def"
};

#define ITEM(name) MONO_##name
#include "layout/expand_changes.h"

static const struct cp_layout_change mono_6_8[] = {
#include "layout/mono/versions/6.8.def"
};

static const struct cp_layout_version versions[] = {
    {"6.8", "6.12", mono_6_8, CP_COUNT_OF(mono_6_8)},
    {.name = "6.12"},
};

static const struct cp_layout_change arm64_6_8[] = {
#include "layout/mono/arm64/6.8.def"
};

static const struct cp_layout_port ports[] = {
    {"arm64", "6.8", arm64_6_8, CP_COUNT_OF(arm64_6_8)},
};

const struct cp_layout_tables cp_mono_tables = {
    "Mono",   rows,  CP_COUNT_OF(rows), versions, CP_COUNT_OF(versions),
    "x86-64", ports, CP_COUNT_OF(ports)};

cp_status cp_mono_layout_build(const char *release, const char *cpu, struct cp_layout *layout,
                               struct clrpeek_error *error)
{
    const struct cp_layout_version *version;
    cp_status status = cp_layout_find_version(&cp_mono_tables, release, &version, error);
    if (status)
        return status;
    struct cp_layout_change cells[MONO_ITEM_COUNT];
    cp_layout_list_cells(&cp_mono_tables, version, cells);
    status = cp_layout_port_cells(&cp_mono_tables, version, cpu, cells, error);
    if (!status)
        cp_layout_build(&cp_mono_tables, cells, (struct cp_span){0}, layout);
    return status;
}
