#include "layout/builder.h"

#include "base/text.h"

static const struct cp_layout_version *version_of(const struct cp_layout_tables *tables,
                                                  const char *release)
{
    for (size_t i = 0; i < tables->version_count; i++) {
        const char *name = tables->versions[i].name;
        size_t length = strlen(name);
        if (cp_starts_with(release, name) && (release[length] == '.' || !release[length]))
            return &tables->versions[i];
    }
    return NULL;
}

cp_status cp_layout_find_version(const struct cp_layout_tables *tables, const char *release,
                                 const struct cp_layout_version **version,
                                 struct clrpeek_error *error)
{
    *version = version_of(tables, release);
    if (*version)
        return CLRPEEK_OK;

    CP_AUTO_TEXT struct cp_text known = {0};
    for (size_t i = 0; i < tables->version_count; i++) {
        if (i > 0)
            cp_text_append(&known, i + 1 < tables->version_count ? ", " : " and ");
        cp_text_append(&known, tables->versions[i].name);
    }
    if (known.failed)
        return cp_fail_no_memory(error);
    return cp_fail(error, CLRPEEK_UNSUPPORTED, "%s %s is not supported; this clrpeek reads %s %s",
                   tables->runtime, release, tables->runtime, known.data);
}

void cp_layout_list_cells(const struct cp_layout_tables *tables,
                          const struct cp_layout_version *version, struct cp_layout_change *cells)
{
    if (version->base) {
        cp_layout_list_cells(tables, version_of(tables, version->base), cells);
    } else {
        for (unsigned item = 0; item < tables->row_count; item++) {
            const struct cp_layout_row *row = &tables->rows[item];
            cells[item] = (struct cp_layout_change){item, row->cell, row->contract};
        }
    }
    for (size_t i = 0; i < version->change_count; i++)
        cells[version->changes[i].item] = version->changes[i];
}

cp_status cp_layout_port_cells(const struct cp_layout_tables *tables,
                               const struct cp_layout_version *version, const char *cpu,
                               struct cp_layout_change *cells, struct clrpeek_error *error)
{
    bool is_known = strcmp(cpu, tables->cpu) == 0;
    for (size_t i = 0; i < tables->port_count; i++) {
        const struct cp_layout_port *port = &tables->ports[i];
        if (strcmp(port->cpu, cpu) != 0 ||
            (port->version && strcmp(port->version, version->name) != 0))
            continue;
        is_known |= port->version != NULL;
        for (size_t j = 0; j < port->change_count; j++)
            cells[port->changes[j].item] = port->changes[j];
    }
    if (is_known)
        return CLRPEEK_OK;
    return cp_fail(error, CLRPEEK_UNSUPPORTED, "%s %s is not supported on %s", tables->runtime,
                   version->name, cpu);
}

static bool resolve_cell(uint64_t cell, struct cp_span slots, uint64_t *value)
{
    if (!cp_cell_is_slot(cell)) {
        *value = cell == CP_CELL_NONE ? 0 : cell;
        return cell != CP_CELL_NONE;
    }
    uint64_t offset = cell < CP_CELL_LAST(0)
                          ? (cell - CP_CELL_SLOT(0)) * sizeof(uint64_t)
                          : slots.size - (cell - CP_CELL_LAST(0)) * sizeof(uint64_t);
    struct cp_cursor cursor = cp_cursor_at(slots, offset);
    *value = cp_cursor_u64(&cursor);
    return *value != 0;
}

void cp_layout_build(const struct cp_layout_tables *tables, const struct cp_layout_change *cells,
                     struct cp_span slots, struct cp_layout *layout)
{
    *layout = (struct cp_layout){.rows = tables->rows};
    for (size_t item = 0; item < tables->row_count; item++) {
        const struct cp_layout_row *row = &tables->rows[item];
        bool present = resolve_cell(cells[item].cell, slots, &layout->value[item]);
        layout->origin[item] = present ? CP_ORIGIN_BUILT_IN : CP_ORIGIN_ABSENT;
        layout->width[item] = row->width;
        layout->first_bit[item] = row->first_bit;
        layout->bit_count[item] = row->bit_count;
    }
}

cp_status cp_layout_fail_for(const struct cp_layout *layout, const struct cp_layout_row *row,
                             const char *what, struct clrpeek_error *error)
{
    if (row->kind != CP_ITEM_CONTRACT)
        return cp_fail(error, CLRPEEK_UNSUPPORTED,
                       "cannot read %s: %s is not known for this build of the runtime", what,
                       row->label);
    const char *label = layout->contract_label[row - layout->rows];
    if (!*label)
        return cp_fail(error, CLRPEEK_UNSUPPORTED,
                       "cannot read %s: the runtime's descriptor of the %s contract is damaged, "
                       "or has a format that is not known",
                       what, row->name);
    return cp_fail(error, CLRPEEK_UNSUPPORTED,
                   "cannot read %s: version %s of the runtime's %s contract is not known to this "
                   "clrpeek",
                   what, label, row->name);
}
