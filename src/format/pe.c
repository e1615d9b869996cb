#include "format/pe.h"

enum {
    DOS_SIGNATURE = 0x5a4d, /* "MZ" */
    DOS_PE_OFFSET_FIELD = 0x3c,
    DOS_HEADER_SIZE = 0x40,
    PE_SIGNATURE = 0x4550, /* "PE" */
    PE32_MAGIC = 0x10b,
    PE64_MAGIC = 0x20b,
    PE32_DIRECTORY_COUNT_FIELD = 92,
    PE64_DIRECTORY_COUNT_FIELD = 108,
    PE64_IMAGE_BASE_FIELD = 24,
    IMAGE_SIZE_FIELD = 56,
    SECTIONS_MAX = 96,

    DIRECTORY_DEBUG = 6,
    DIRECTORY_CLI = 14,

    DEBUG_CODEVIEW = 2,
    DEBUG_EMBEDDED_PDB = 17,
    DEBUG_PDB_CHECKSUM = 19,
    SHA256_SIZE = 32,
    DEBUG_ENTRIES_MAX = 64,
    CODEVIEW_SIGNATURE = 0x53445352, /* "RSDS" */
    CODEVIEW_PORTABLE = 0x504d,      /* "PM", as the entry's minor version */
};

struct file_header {
    uint32_t signature;
    uint16_t machine, section_count;
    uint32_t stamp, symbol_table, symbol_count;
    uint16_t optional_header_size, characteristics;
};

struct directory {
    uint32_t address, size;
};

struct cli_header {
    uint32_t size;
    uint16_t major_version, minor_version;
    struct directory metadata;
    uint32_t flags, entry_point;
};

struct debug_entry {
    uint32_t characteristics, stamp;
    uint16_t major_version, minor_version;
    uint32_t type, size, address, file_offset;
};

/* False, leaving the record alone, if it does not fit. */
static bool read_record(struct cp_cursor *cursor, void *record, size_t size)
{
    struct cp_span bytes = cp_cursor_take(cursor, size);
    if (bytes.data)
        memcpy(record, bytes.data, size);
    return bytes.data;
}

struct cp_span cp_pe_from(const struct cp_pe *pe, uint32_t address)
{
    struct cp_cursor table = cp_cursor_at(pe->sections, 0);
    struct cp_pe_section section;
    while (read_record(&table, &section, sizeof(section))) {
        uint32_t size = pe->loaded ? section.loaded_size : section.stored_size;
        uint32_t offset = address - section.address;
        if (address < section.address || offset >= size)
            continue;
        uint64_t start = pe->loaded ? section.address : section.file_offset;
        struct cp_span rest = cp_span_from(pe->bytes, start + offset);
        rest.size = cp_min(rest.size, size - offset);
        return rest;
    }
    return (struct cp_span){0};
}

static struct cp_span contents_of(const struct cp_pe *pe, struct directory directory)
{
    return cp_span_slice(cp_pe_from(pe, directory.address), 0, directory.size);
}

static uint64_t preferred_base_of(struct cp_span optional_header)
{
    struct cp_cursor magic = cp_cursor_at(optional_header, 0);
    struct cp_cursor base = cp_cursor_at(optional_header, PE64_IMAGE_BASE_FIELD);
    return cp_cursor_u16(&magic) == PE64_MAGIC ? cp_cursor_u64(&base) : 0;
}

/* Zeroed if the header has no such entry. */
static struct directory find_directory(struct cp_span optional_header, uint32_t index)
{
    struct directory directory = {0};
    struct cp_cursor cursor = cp_cursor_at(optional_header, 0);
    uint16_t magic = cp_cursor_u16(&cursor);
    if (magic != PE32_MAGIC && magic != PE64_MAGIC)
        return directory;
    cursor = cp_cursor_at(optional_header, magic == PE32_MAGIC ? PE32_DIRECTORY_COUNT_FIELD
                                                               : PE64_DIRECTORY_COUNT_FIELD);
    if (index < cp_cursor_u32(&cursor)) {
        cp_cursor_skip(&cursor, index * sizeof(directory));
        read_record(&cursor, &directory, sizeof(directory));
    }
    return directory;
}

static bool read_file_header(struct cp_file_copy *file, struct cp_cursor *cursor,
                             struct file_header *header)
{
    struct cp_span dos = cp_file_load_start(file, cursor->span, DOS_HEADER_SIZE);
    struct cp_cursor signature = cp_cursor_at(dos, 0);
    struct cp_cursor field = cp_cursor_at(dos, DOS_PE_OFFSET_FIELD);
    if (cp_cursor_u16(&signature) != DOS_SIGNATURE)
        return false;
    *cursor = cp_cursor_at(cursor->span, cp_cursor_u32(&field));
    struct cp_span stored = cp_file_load(file, cp_cursor_take(cursor, sizeof(*header)));
    if (stored.data)
        memcpy(header, stored.data, sizeof(*header));
    return stored.data && header->signature == PE_SIGNATURE;
}

cp_status cp_pe_read_headers(struct cp_span bytes, struct cp_file_copy *file,
                             struct cp_pe_headers *headers, struct clrpeek_error *error)
{
    struct cp_cursor cursor = cp_cursor_at(bytes, 0);
    struct file_header header;
    if (!read_file_header(file, &cursor, &header))
        return cp_fail(error, CLRPEEK_CORRUPT, "not a PE image");
    if (header.section_count > SECTIONS_MAX)
        return cp_fail(error, CLRPEEK_LIMIT, "the image has more than %d sections", SECTIONS_MAX);
    headers->optional = cp_cursor_take(&cursor, header.optional_header_size);
    headers->sections =
        cp_cursor_take(&cursor, header.section_count * sizeof(struct cp_pe_section));
    headers->all = cp_file_load_start(file, bytes, cursor.position);
    if (cursor.failed || !headers->all.data)
        return cp_fail(error, CLRPEEK_CORRUPT, "the image's headers are cut short");
    headers->stamp = header.stamp;
    headers->preferred_base = preferred_base_of(headers->optional);
    cursor = cp_cursor_at(headers->optional, IMAGE_SIZE_FIELD);
    headers->image_size = cp_cursor_u32(&cursor);
    return CLRPEEK_OK;
}

cp_status cp_pe_init(struct cp_pe *pe, struct cp_span bytes, struct cp_file_copy *file, bool loaded,
                     struct clrpeek_error *error)
{
    *pe = (struct cp_pe){.bytes = bytes, .file = file, .loaded = loaded};
    struct cp_pe_headers headers;
    cp_status status = cp_pe_read_headers(bytes, file, &headers, error);
    if (status)
        return status;
    pe->sections = headers.sections;

    struct directory cli_directory = find_directory(headers.optional, DIRECTORY_CLI);
    if (!cli_directory.address)
        return cp_fail(error, CLRPEEK_UNSUPPORTED, "a native PE image, with no managed code");
    struct cli_header cli = {0};
    pe->cli_header = cp_file_load(file, contents_of(pe, cli_directory));
    struct cp_cursor cursor = cp_cursor_at(pe->cli_header, 0);
    if (read_record(&cursor, &cli, sizeof(cli)))
        pe->metadata = contents_of(pe, cli.metadata);
    pe->has_entry_point = cli.entry_point != 0;
    if (!pe->metadata.data)
        return cp_fail(error, CLRPEEK_CORRUPT, "the image's metadata lies outside it");
    pe->debug_directory =
        cp_file_load(file, contents_of(pe, find_directory(headers.optional, DIRECTORY_DEBUG)));
    return CLRPEEK_OK;
}

static struct cp_span debug_data(const struct cp_pe *pe, const struct debug_entry *entry)
{
    return cp_file_load(
        pe->file, pe->loaded ? contents_of(pe, (struct directory){entry->address, entry->size})
                             : cp_span_slice(pe->bytes, entry->file_offset, entry->size));
}

static void read_codeview(struct cp_span data, const struct debug_entry *entry,
                          struct cp_pe_symbols *symbols)
{
    struct cp_cursor cursor = cp_cursor_at(data, 0);
    uint32_t signature = cp_cursor_u32(&cursor);
    struct cp_span guid = cp_cursor_take(&cursor, CP_GUID_SIZE);
    cp_cursor_skip(&cursor, sizeof(uint32_t)); /* age */
    const char *path = cp_cursor_string(&cursor);
    if (!guid.data || cursor.failed || signature != CODEVIEW_SIGNATURE)
        return;
    symbols->path = path;
    memcpy(symbols->id, guid.data, CP_GUID_SIZE);
    memcpy(symbols->id + CP_GUID_SIZE, &entry->stamp, sizeof(entry->stamp));
    symbols->is_portable = entry->minor_version == CODEVIEW_PORTABLE;
}

/* The name of an algorithm, and then the hash. Compilers use no other than this. */
static const uint8_t *read_sha256(struct cp_span data)
{
    struct cp_cursor cursor = cp_cursor_at(data, 0);
    bool is_sha256 = strcmp(cp_cursor_string(&cursor), "SHA256") == 0;
    return is_sha256 ? cp_cursor_take(&cursor, SHA256_SIZE).data : NULL;
}

struct cp_pe_symbols cp_pe_symbols(const struct cp_pe *pe)
{
    struct cp_pe_symbols symbols = {0};
    struct cp_cursor cursor = cp_cursor_at(pe->debug_directory, 0);
    struct debug_entry entry;
    for (int i = 0; i < DEBUG_ENTRIES_MAX && read_record(&cursor, &entry, sizeof(entry)); i++) {
        /* A ReadyToRun image may name a PDB for its native code too; the portable one wins. */
        if (entry.type == DEBUG_CODEVIEW &&
            (!symbols.path || entry.minor_version == CODEVIEW_PORTABLE))
            read_codeview(debug_data(pe, &entry), &entry, &symbols);
        else if (entry.type == DEBUG_EMBEDDED_PDB)
            symbols.embedded = debug_data(pe, &entry);
        else if (entry.type == DEBUG_PDB_CHECKSUM && !symbols.sha256)
            symbols.sha256 = read_sha256(debug_data(pe, &entry));
    }
    return symbols;
}

struct cp_span cp_pe_codeview_records(const struct cp_pe *pe)
{
    struct cp_range all = {UINT64_MAX, 0};
    struct cp_cursor cursor = cp_cursor_at(pe->debug_directory, 0);
    struct debug_entry entry;
    for (int i = 0; i < DEBUG_ENTRIES_MAX && read_record(&cursor, &entry, sizeof(entry)); i++) {
        if (entry.type != DEBUG_CODEVIEW)
            continue;
        all.start = cp_min(all.start, entry.file_offset);
        all.end = cp_max(all.end, (uint64_t)entry.file_offset + entry.size);
    }
    return all.end ? cp_span_slice(pe->bytes, all.start, cp_range_size(all)) : (struct cp_span){0};
}

bool cp_pe_is_whole(const struct cp_pe *pe)
{
    struct cp_cursor table = cp_cursor_at(pe->sections, 0);
    struct cp_pe_section section;
    while (read_record(&table, &section, sizeof(section))) {
        if (!cp_fits(section.file_offset, section.stored_size, pe->bytes.size))
            return false;
    }
    return true;
}
