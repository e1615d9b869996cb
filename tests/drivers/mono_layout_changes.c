/* mono_layout_changes FILE VERSION: how the DWARF of a build of Mono differs from that version's
 * cells for its CPU, as the lines of a file of changes in src/layout/mono. Comments name what is
 * left to check by hand. src/layout/mono/dwarf.def says where each row is. */
#include <dwarf.h>
#include <elfutils/libdw.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#include "arch/cpu.h"
#include "layout/mono_layout.h"

struct source {
    const char *structure, *path; /* no path for a size */
};

#define MEMBER(row, structure, path) [MONO_##row] = {#structure, #path},
#define WHOLE(row, structure) [MONO_##row] = {#structure, NULL},
static struct source sources[MONO_ITEM_COUNT] = {
#include "layout/mono/dwarf.def"
};
static const struct source sources_by_cpu[CP_CPU_COUNT][MONO_ITEM_COUNT] = {
    [CP_CPU_X86_64] =
        {
#include "layout/mono/x86_64/dwarf.def"
        },
    [CP_CPU_ARM64] =
        {
#include "layout/mono/arm64/dwarf.def"
        },
};

/* All in bits. */
struct place {
    uint64_t offset, size;
    bool is_found, is_bit_field, is_scalar;
};

static bool number_of(Dwarf_Die *die, unsigned name, uint64_t *value)
{
    Dwarf_Attribute attribute;
    return dwarf_formudata(dwarf_attr(die, name, &attribute), value) == 0;
}

static bool type_of(Dwarf_Die *die, Dwarf_Die *type)
{
    Dwarf_Attribute attribute;
    Dwarf_Die named;
    return dwarf_formref_die(dwarf_attr(die, DW_AT_type, &attribute), &named) &&
           dwarf_peel_type(&named, type) == 0;
}

static uint64_t bits_in(Dwarf_Die *type)
{
    Dwarf_Word size;
    return dwarf_aggregate_size(type, &size) == 0 ? size * CHAR_BIT : 0;
}

/* Before DWARF 5, a bit field is placed from the high end of its storage. */
static void add_member(Dwarf_Die *member, Dwarf_Die *type, struct place *place)
{
    uint64_t bytes = 0, bits = 0, from_high_end;
    place->size = bits_in(type);
    uint64_t storage = place->size;
    place->is_bit_field = number_of(member, DW_AT_bit_size, &place->size);
    number_of(member, DW_AT_data_member_location, &bytes);
    number_of(member, DW_AT_data_bit_offset, &bits);
    if (number_of(member, DW_AT_bit_offset, &from_high_end))
        bits = storage - from_high_end - place->size;
    place->offset += bytes * CHAR_BIT + bits;
}

/* Moves `type` to that of its member, which may be in an anonymous one. */
static bool enter_member(Dwarf_Die *type, const char *name, size_t length, struct place *place)
{
    Dwarf_Die member, inner;
    for (int end = dwarf_child(type, &member); !end; end = dwarf_siblingof(&member, &member)) {
        if (dwarf_tag(&member) != DW_TAG_member || !type_of(&member, &inner))
            continue;
        const char *found = dwarf_diename(&member);
        struct place next = *place;
        add_member(&member, &inner, &next);
        if (found ? strlen(found) == length && memcmp(found, name, length) == 0
                  : enter_member(&inner, name, length, &next)) {
            *type = inner;
            *place = next;
            return true;
        }
    }
    return false;
}

static struct place follow(Dwarf_Die type, const char *path)
{
    struct place place = {.size = bits_in(&type)};
    while (path && *path) {
        path += *path == '.';
        size_t length = strcspn(path, ".[");
        if (!enter_member(&type, path, length, &place))
            return (struct place){0};
        path += length;
        if (*path == '[') {
            char *end;
            uint64_t index = strtoul(path + 1, &end, 10);
            if (!type_of(&type, &type))
                return (struct place){0};
            place.size = bits_in(&type);
            place.offset += index * place.size;
            path = end + 1;
        }
    }
    place.is_found = true;
    place.is_scalar = !dwarf_haschildren(&type) || dwarf_tag(&type) == DW_TAG_enumeration_type;
    return place;
}

static void examine(Dwarf_Die *die, struct place *places)
{
    const char *name = dwarf_diename(die);
    Dwarf_Die type;
    if (!name || (dwarf_tag(die) != DW_TAG_typedef && dwarf_tag(die) != DW_TAG_structure_type) ||
        dwarf_peel_type(die, &type) != 0 || dwarf_hasattr(&type, DW_AT_declaration))
        return;
    for (size_t item = 0; item < MONO_ITEM_COUNT; item++) {
        const struct source *source = &sources[item];
        if (!places[item].is_found && source->structure && strcmp(source->structure, name) == 0)
            places[item] = follow(type, source->path);
    }
}

static bool fits(const struct cp_layout_row *row, struct place place)
{
    if (row->first_bit != place.offset % CHAR_BIT)
        return false;
    if (place.is_bit_field)
        return place.size == (row->bit_count ? row->bit_count : row->width * (unsigned)CHAR_BIT);
    bool is_part = row->bit_count || !row->width || !place.is_scalar;
    return is_part || place.size == (uint64_t)row->width * CHAR_BIT;
}

static void print_row(const struct cp_layout_row *row, uint64_t cell, struct place place)
{
    bool is_size = row->kind == CP_ITEM_SIZE;
    uint64_t value = (is_size ? place.size : place.offset) / CHAR_BIT;
    if (place.is_found && !is_size && !fits(row, place))
        printf("#error %s is %" PRIu64 " bits from bit %" PRIu64 "\n", row->label, place.size,
               place.offset % CHAR_BIT);
    if (cell == (place.is_found ? value : CP_CELL_NONE))
        return;
    if (is_size)
        printf("SIZE(%s, ", row->type);
    else
        printf("FIELD(%s, %s, ", row->type, row->name);
    if (place.is_found)
        printf("%" PRIu64 ")\n", value);
    else
        puts("NONE)");
}

int main(int count, char **words)
{
    const struct cp_layout_version *version;
    if (count != 3 || cp_layout_find_version(&cp_mono_tables, words[2], &version, NULL))
        return 2;
    int fd = open(words[1], O_RDONLY | O_CLOEXEC);
    Dwarf *dwarf = dwarf_begin(fd, DWARF_C_READ);
    if (!dwarf) {
        fprintf(stderr, "%s: %s\n", words[1], dwarf_errmsg(-1));
        return 1;
    }
    const Elf64_Ehdr *header = elf64_getehdr(dwarf_getelf(dwarf));
    const struct cp_cpu *cpu;
    if (!header || cp_cpu_for_elf(header->e_machine, ELFCLASS64, &cpu, NULL))
        return 2;
    for (size_t item = 0; item < MONO_ITEM_COUNT; item++) {
        if (sources_by_cpu[cpu->id][item].structure)
            sources[item] = sources_by_cpu[cpu->id][item];
    }
    static struct place places[MONO_ITEM_COUNT];
    Dwarf_Die top, die;
    for (Dwarf_CU *unit = NULL; dwarf_get_units(dwarf, unit, &unit, NULL, NULL, &top, NULL) == 0;) {
        for (int end = dwarf_child(&top, &die); !end; end = dwarf_siblingof(&die, &die))
            examine(&die, places);
    }
    dwarf_end(dwarf);
    close(fd);

    static struct cp_layout_change cells[MONO_ITEM_COUNT];
    cp_layout_list_cells(&cp_mono_tables, version, cells);
    if (cp_layout_port_cells(&cp_mono_tables, version, cpu->name, cells, NULL))
        printf("/* From the cells for %s, since there are none for %s. */\n", cp_mono_tables.cpu,
               cpu->name);
    for (size_t item = 0; item < MONO_ITEM_COUNT; item++) {
        const struct cp_layout_row *row = &cp_mono_tables.rows[item];
        if (sources[item].structure)
            print_row(row, cells[item].cell, places[item]);
        else
            printf("/* Check %s by hand. */\n", row->label);
    }
    return 0;
}
