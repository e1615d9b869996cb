#include "unwind/dwarf_parts.h"

#include <dwarf.h>
#include <gelf.h>

enum {
    LENGTH_MAX_SIZE = 12, /* of the length that starts a record in 64-bit DWARF */
    /* A unit's header and first entry take less, unless the compiler puts its strings in line. */
    UNIT_START = 256,
};

/* The start of .eh_frame_hdr as every linker writes it. */
struct index_header {
    uint8_t version, pointer_encoding, count_encoding, row_encoding;
    int32_t entries; /* from this field */
    uint32_t count;
};

/* Both count from the start of .eh_frame_hdr. */
struct index_row {
    int32_t code, entry;
};

/* Loads a record that starts with its length. The cursor is just after that. */
static struct cp_cursor load_record(struct cp_file_copy *copy, struct cp_span section,
                                    uint64_t offset, size_t *word_size)
{
    struct cp_span rest = cp_span_from(section, offset);
    struct cp_cursor cursor = cp_cursor_at(cp_file_load_start(copy, rest, LENGTH_MAX_SIZE), 0);
    uint64_t length = cp_cursor_u32(&cursor);
    *word_size = length == DWARF3_LENGTH_64_BIT ? sizeof(uint64_t) : sizeof(uint32_t);
    if (length == DWARF3_LENGTH_64_BIT)
        length = cp_min(cp_cursor_u64(&cursor), rest.size);
    return cp_cursor_at(cp_file_load_start(copy, rest, cursor.position + length), cursor.position);
}

/* Without section headers libdw goes by a segment, and .eh_frame may lie anywhere. */
static bool has_frame_segment(const struct cp_elf_file *file)
{
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(file->elf, i, &segment); i++) {
        if (segment.p_type == PT_GNU_EH_FRAME)
            return true;
    }
    return false;
}

bool cp_frame_parts_init(struct cp_frame_parts *parts, const struct cp_elf_file *file)
{
    struct cp_file_copy *copy = file->copy;
    struct cp_elf_section index = cp_elf_file_section(file, ".eh_frame_hdr");
    struct cp_elf_section entries = cp_elf_file_section(file, ".eh_frame");
    struct index_header header = {0};
    if (cp_file_load_start(copy, index.bytes, sizeof(header)).size == sizeof(header))
        memcpy(&header, index.bytes.data, sizeof(header));
    bool is_usual =
        header.version == 1 && header.count &&
        header.pointer_encoding == (DW_EH_PE_pcrel | DW_EH_PE_sdata4) &&
        header.count_encoding == DW_EH_PE_udata4 &&
        header.row_encoding == (DW_EH_PE_datarel | DW_EH_PE_sdata4) &&
        header.count <= (index.bytes.size - sizeof(header)) / sizeof(struct index_row) &&
        index.address + offsetof(struct index_header, entries) + (uint64_t)header.entries ==
            entries.address;
    if (!entries.bytes.data && has_frame_segment(file)) {
        cp_file_load(copy, copy->bytes);
    } else if (is_usual) {
        *parts = (struct cp_frame_parts){copy, index, entries, header.count};
    } else {
        cp_file_load(copy, index.bytes);
        cp_file_load(copy, entries.bytes);
    }
    return !cp_file_copy_has_failed(copy);
}

/* The last row at or before an address, in an index that is loaded. False if there is none. */
static bool find_row(const struct cp_frame_parts *parts, uint64_t address, struct index_row *found)
{
    size_t low = 0;
    for (size_t high = parts->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        struct index_row row;
        memcpy(&row, parts->index.bytes.data + sizeof(struct index_header) + middle * sizeof(row),
               sizeof(row));
        if (address < parts->index.address + (uint64_t)row.code) {
            high = middle;
        } else {
            low = middle + 1;
            *found = row;
        }
    }
    return low;
}

uint64_t cp_frame_parts_function_start(const struct cp_frame_parts *parts, uint64_t address)
{
    struct index_row row = {0};
    return parts->copy && cp_file_load(parts->copy, parts->index.bytes).data &&
                   find_row(parts, address, &row)
               ? parts->index.address + (uint64_t)row.code
               : 0;
}

cp_status cp_frame_parts_load(const struct cp_frame_parts *parts, uint64_t address)
{
    if (!parts->copy)
        return CLRPEEK_OK;
    /* How libdw bisects is its own affair, so all of the index is loaded. */
    if (!cp_file_load(parts->copy, parts->index.bytes).data)
        return CLRPEEK_CHANGED;
    struct index_row row = {0};
    uint64_t offset = find_row(parts, address, &row)
                          ? parts->index.address + (uint64_t)row.entry - parts->entries.address
                          : UINT64_MAX;
    /* An FDE starts with the distance back to its CIE. */
    size_t word_size;
    struct cp_cursor entry = load_record(parts->copy, parts->entries.bytes, offset, &word_size);
    offset += entry.position;
    offset -= cp_cursor_uint(&entry, word_size);
    if (!entry.failed)
        load_record(parts->copy, parts->entries.bytes, offset, &word_size);
    return cp_file_copy_has_failed(parts->copy) ? CLRPEEK_CHANGED : CLRPEEK_OK;
}

bool cp_dwarf_load_compressed(const struct cp_elf_file *file)
{
    return !cp_elf_file_is_compressed(file) || cp_file_load(file->copy, file->copy->bytes).data;
}

static void load_section(const struct cp_elf_file *file, const char *name)
{
    cp_file_load(file->copy, cp_elf_file_section(file, name).bytes);
}

/* Units point into these tables, and nothing says how far a list in one runs. */
static void load_shared_tables(const struct cp_elf_file *file)
{
    static const char *const names[] = {".debug_abbrev", ".debug_addr", ".debug_ranges",
                                        ".debug_rnglists"};
    for (size_t i = 0; i < CP_COUNT_OF(names); i++)
        load_section(file, names[i]);
}

bool cp_dwarf_next_unit(const struct cp_elf_file *file, Dwarf *dwarf, Dwarf_Off *offset,
                        Dwarf_Die *unit)
{
    if (*offset == 0)
        load_shared_tables(file);
    Dwarf_Off start = *offset;
    struct cp_span rest = cp_span_from(cp_elf_file_section(file, ".debug_info").bytes, start);
    struct cp_span head = cp_file_load_start(file->copy, rest, UNIT_START);
    size_t header_size;
    /* Unlike dwarf_get_units(), these never make libdw open a .dwo file. */
    if (cp_file_copy_has_failed(file->copy) ||
        dwarf_next_unit(dwarf, start, offset, &header_size, NULL, NULL, NULL, NULL, NULL, NULL) !=
            0 ||
        *offset <= start || !dwarf_offdie(dwarf, start + header_size, unit))
        return false;
    /* The entry ends where its first child starts. */
    Dwarf_Die child;
    if (dwarf_child(unit, &child) != 0 || dwarf_dieoffset(&child) - start > head.size)
        cp_file_load_start(file->copy, rest, *offset - start);
    return !cp_file_copy_has_failed(file->copy);
}

/* `text` points into a section of strings, or into memory of libdw's own. */
static void load_string(struct cp_file_copy *copy, const char *text)
{
    uint64_t offset = (uintptr_t)text - (uintptr_t)copy->bytes.data;
    cp_file_load_string(copy, cp_span_from(copy->bytes, offset));
}

bool cp_dwarf_load_lines(const struct cp_elf_file *file, Dwarf_Die *unit)
{
    enum {
        FIRST_VERSION_WITH_STRINGS = 5
    };
    Dwarf_Attribute attribute;
    Dwarf_Word offset;
    if (dwarf_formudata(dwarf_attr(unit, DW_AT_stmt_list, &attribute), &offset) != 0)
        return false;
    size_t word_size;
    struct cp_span tables = cp_elf_file_section(file, ".debug_line").bytes;
    struct cp_cursor table = load_record(file->copy, tables, offset, &word_size);
    if (cp_cursor_u16(&table) >= FIRST_VERSION_WITH_STRINGS) {
        bool has_own = cp_elf_file_has_section(file, ".debug_line_str");
        load_section(file, has_own ? ".debug_line_str" : ".debug_str");
    }
    load_section(file, ".debug_str_offsets");
    load_string(file->copy, dwarf_formstring(dwarf_attr(unit, DW_AT_comp_dir, &attribute)));
    return !cp_file_copy_has_failed(file->copy);
}
