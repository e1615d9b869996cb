/* layout_changes PID VERSION: how the contract descriptor of a .NET process differs from that
 * version's cells, as the lines of a file in src/layout/coreclr/versions. Comments name the rows
 * that the descriptor lacks, and that those differences put in doubt. The process
 * may have any version. */
#include <inttypes.h>
#include <stdio.h>

#include "api/backends.h"
#include "coreclr/identify.h"
#include "target/process.h"

enum {
    SLOT_MAX = CP_CELL_SLOT_MAX
};

struct comparison {
    struct cp_layout_change cells[CLR_ITEM_COUNT];
    struct cp_layout built_in, described;
    uint64_t slots[SLOT_MAX];
    size_t slot_count;
};

/* A row that no version has a cell for is left to the descriptor. */
static bool has_any_cell(enum cp_clr_item item)
{
    struct cp_layout_change cells[CLR_ITEM_COUNT];
    for (size_t i = 0; i < cp_clr_tables.version_count; i++) {
        cp_layout_list_cells(&cp_clr_tables, &cp_clr_tables.versions[i], cells);
        if (cells[item].cell != CP_CELL_NONE)
            return true;
    }
    return false;
}

static void print_value(const struct comparison *comparison, const char *name, uint64_t value)
{
    size_t slot = 0;
    while (slot < comparison->slot_count && comparison->slots[slot] != value)
        slot++;
    if (value && slot < comparison->slot_count)
        printf("VALUE(%s, SLOT(%zu))", name, slot);
    else
        printf("VALUE(%s, %" PRIu64 ")", name, value);
}

static void print_contract(const struct comparison *comparison, enum cp_clr_item item,
                           const struct cp_descriptor *descriptor)
{
    const char *name = cp_clr_tables.rows[item].name, *known = comparison->cells[item].contract;
    char label[CP_LAYOUT_LABEL_SIZE];
    if (cp_descriptor_contract(descriptor, name, label, sizeof(label)) &&
        (!known || strcmp(known, label) != 0))
        printf("CONTRACT(%s, \"%s\")\n", name, label);
}

static void print_row(const struct comparison *comparison, enum cp_clr_item item)
{
    const struct cp_layout_row *row = &cp_clr_tables.rows[item];
    uint64_t value = comparison->described.value[item];
    if (comparison->described.origin[item] == CP_ORIGIN_DISTRUSTED)
        printf("/* Check %s by hand. */\n", row->label);
    bool agrees =
        layout_has(&comparison->built_in, item) && comparison->built_in.value[item] == value;
    if (comparison->described.origin[item] != CP_ORIGIN_DESCRIPTOR || agrees || !has_any_cell(item))
        return;
    if (row->kind == CP_ITEM_FIELD)
        printf("FIELD(%s, %s, %" PRIu64 ")", row->type, row->name, value);
    else if (row->kind == CP_ITEM_SIZE)
        printf("SIZE(%s, %" PRIu64 ")", row->type, value);
    else
        print_value(comparison, row->name, value);
    puts(layout_has(&comparison->built_in, item) ? "" : " /* had no cell */");
}

static cp_status compare(struct cp_source *source, const struct cp_layout_version *version,
                         struct clrpeek_error *error)
{
    static struct comparison comparison;
    struct cp_runtime_identity identity;
    struct cp_range table;
    if (!cp_backend_find(source, &identity) ||
        !cp_elf_image_export(source, &identity.image, "g_dacTable", &table))
        return cp_fail(error, CLRPEEK_NOT_MANAGED, "that is not a .NET process");
    struct cp_reader reader = cp_reader_over(&source->memory);
    struct cp_span slots = cp_read_some(&reader, table.start, comparison.slots,
                                        cp_min(cp_range_size(table), sizeof(comparison.slots)));
    comparison.slot_count = slots.size / sizeof(*comparison.slots);
    cp_layout_list_cells(&cp_clr_tables, version, comparison.cells);
    cp_status status =
        cp_layout_port_cells(&cp_clr_tables, version, source->cpu->name, comparison.cells, error);
    if (status)
        return status;
    cp_layout_build(&cp_clr_tables, comparison.cells, slots, &comparison.built_in);

    CP_CLEANUP(cp_descriptor_deinit) struct cp_descriptor descriptor = {0};
    status = cp_clr_read_descriptor(source, &identity.image, &descriptor, error);
    if (!status && !descriptor.count)
        return cp_fail(error, CLRPEEK_NOT_FOUND, "that runtime has no contract descriptor");
    if (!status)
        status = cp_clr_layout_build(version, source->cpu->name, slots, &descriptor,
                                     &comparison.described, error);
    for (enum cp_clr_item item = 0; item < CLR_ITEM_COUNT && !status; item++) {
        if (cp_clr_tables.rows[item].kind == CP_ITEM_CONTRACT)
            print_contract(&comparison, item, &descriptor);
        else
            print_row(&comparison, item);
    }
    return status;
}

int main(int count, char **words)
{
    if (count != 3)
        return 2;
    struct clrpeek_error error;
    struct cp_source *source = NULL;
    const struct cp_layout_version *version;
    cp_status status = cp_layout_find_version(&cp_clr_tables, words[2], &version, &error);
    if (!status)
        status = cp_source_open_process((int32_t)strtol(words[1], NULL, 10), &source, &error);
    if (!status)
        status = compare(source, version, &error);
    if (status)
        fprintf(stderr, "%s\n", error.message);
    if (source)
        cp_source_close(source);
    return status != CLRPEEK_OK;
}
