#include "format/core_notes.h"

struct siginfo {
    int32_t signal, error_number, code;
    uint64_t address;
};

static const struct {
    const char *magic, *what;
} OTHER_FORMATS[] = {
    {"MDMP", "a minidump, as Windows writes; only Linux ELF cores can be read"},
    {"\xcf\xfa\xed\xfe", "a macOS file; only Linux ELF cores can be read"},
    {"MZ", "an assembly or a Windows program, not a core"},
    {"\xfd\x37\x7a\x58\x5a", "compressed with xz; unpack it with `xz -d` or `coredumpctl dump`"},
    {"\x04\x22\x4d\x18", "compressed with lz4; unpack it with `lz4 -d` or `coredumpctl dump`"},
    {"BZh", "compressed with bzip2; unpack it with `bzip2 -d`"},
    {"ProblemType: ", "a report by Apport; take the core out with `apport-unpack`"},
    {"PK\x03\x04", "an archive; unpack it first with `unzip`"},
};

static bool starts_with(struct cp_span file, const char *magic)
{
    return file.size >= strlen(magic) && memcmp(file.data, magic, strlen(magic)) == 0;
}

enum cp_core_packing cp_core_packing_of(struct cp_span file)
{
    /* pzstd begins with a frame that decoders skip. */
    if (starts_with(file, "\x28\xb5\x2f\xfd") || starts_with(file, "\x50\x2a\x4d\x18"))
        return CP_CORE_ZSTD;
    return starts_with(file, "\x1f\x8b") ? CP_CORE_GZIP : CP_CORE_PLAIN;
}

static bool copy_from(struct cp_span bytes, uint64_t offset, void *value, size_t size)
{
    struct cp_span part = cp_span_slice(bytes, offset, size);
    if (part.data)
        memcpy(value, part.data, size);
    return part.data != NULL;
}

cp_status cp_core_read_header(struct cp_span file, const char *path, Elf64_Ehdr *header,
                              struct clrpeek_error *error)
{
    for (size_t i = 0; i < CP_COUNT_OF(OTHER_FORMATS); i++) {
        if (starts_with(file, OTHER_FORMATS[i].magic))
            return cp_fail(error, CLRPEEK_UNSUPPORTED, "%s is %s", path, OTHER_FORMATS[i].what);
    }
    if (!starts_with(file, ELFMAG))
        return cp_fail(error, CLRPEEK_UNSUPPORTED, "%s is not a core: it is not an ELF file", path);
    if (!copy_from(file, 0, header, sizeof(*header)))
        return cp_fail(error, CLRPEEK_TRUNCATED, "%s is cut short within its header", path);
    if (header->e_ident[EI_DATA] == ELFDATA2MSB) { /* so that its CPU can be named */
        header->e_type = __builtin_bswap16(header->e_type);
        header->e_machine = __builtin_bswap16(header->e_machine);
    }
    if (header->e_type != ET_CORE)
        return cp_fail(error, CLRPEEK_UNSUPPORTED,
                       "%s is a program or a library, not a core; give a process id or a core",
                       path);
    return CLRPEEK_OK;
}

static uint64_t count_segments(const Elf64_Ehdr *header, struct cp_span sections,
                               struct cp_span segments)
{
    if (header->e_phnum != PN_XNUM)
        return header->e_phnum;
    Elf64_Shdr section;
    if (header->e_shoff && copy_from(sections, 0, &section, sizeof(section)))
        return section.sh_info;
    /* The kernel writes that count last, so a cut core lacks it. Its notes follow the table. */
    Elf64_Phdr notes;
    if (copy_from(segments, 0, &notes, sizeof(notes)) && notes.p_offset > header->e_phoff)
        return (notes.p_offset - header->e_phoff) / sizeof(notes);
    return PN_XNUM;
}

cp_status cp_core_count_segments(const Elf64_Ehdr *header, struct cp_span sections,
                                 struct cp_span segments, const char *path, uint64_t *count,
                                 struct clrpeek_error *error)
{
    if (header->e_ident[EI_DATA] != ELFDATA2LSB || header->e_phentsize != sizeof(Elf64_Phdr))
        return cp_fail(error, CLRPEEK_CORRUPT, "%s has a damaged ELF header", path);
    *count = count_segments(header, sections, segments);
    return CLRPEEK_OK;
}

bool cp_core_decode_prstatus(struct cp_span body, struct cp_core_prstatus *status)
{
    struct cp_kernel_prstatus raw;
    if (!copy_from(body, 0, &raw, sizeof(raw)))
        return false;
    *status = (struct cp_core_prstatus){raw.pid, raw.current_signal,
                                        cp_span_from(body, sizeof(raw)), raw.held};
    return true;
}

bool cp_core_decode_prpsinfo(struct cp_span body, struct cp_core_prpsinfo *info)
{
    struct cp_kernel_prpsinfo raw;
    if (!copy_from(body, 0, &raw, sizeof(raw)))
        return false;
    size_t start = offsetof(struct cp_kernel_prpsinfo, arguments);
    size_t length = strnlen(raw.arguments, sizeof(raw.arguments));
    while (length && raw.arguments[length - 1] == ' ')
        length--;
    if (!length) { /* createdump records no arguments */
        start = offsetof(struct cp_kernel_prpsinfo, name);
        length = strnlen(raw.name, sizeof(raw.name));
    }
    *info = (struct cp_core_prpsinfo){raw.pid, cp_span_slice(body, start, length)};
    return true;
}

bool cp_core_decode_siginfo(struct cp_span body, struct cp_core_siginfo *info)
{
    struct siginfo raw;
    if (!copy_from(body, 0, &raw, sizeof(raw)))
        return false;
    *info = (struct cp_core_siginfo){raw.signal, raw.code, raw.address};
    return true;
}

uint64_t cp_core_auxiliary_value(struct cp_span body, uint64_t key)
{
    Elf64_auxv_t entry;
    for (size_t at = 0; copy_from(body, at, &entry, sizeof(entry)); at += sizeof(entry)) {
        if (entry.a_type == key)
            return entry.a_un.a_val;
    }
    return 0;
}

struct cp_core_file_list cp_core_file_list_over(struct cp_span body)
{
    enum {
        ENTRY_SIZE = 3 * sizeof(uint64_t)
    };
    struct cp_core_file_list list = {.entries = cp_cursor_at(body, 0)};
    list.remaining = cp_cursor_u64(&list.entries);
    list.page_size = cp_cursor_u64(&list.entries);
    list.paths = list.entries;
    cp_cursor_skip(&list.paths, cp_min(list.remaining, body.size) * ENTRY_SIZE);
    return list;
}

bool cp_core_next_mapping(struct cp_core_file_list *list, struct cp_core_mapping *mapping)
{
    if (!list->remaining)
        return false;
    mapping->range.start = cp_cursor_u64(&list->entries);
    mapping->range.end = cp_cursor_u64(&list->entries);
    uint64_t page = cp_cursor_u64(&list->entries);
    mapping->path = cp_cursor_string(&list->paths);
    if (list->paths.failed || mapping->range.end < mapping->range.start ||
        __builtin_mul_overflow(page, list->page_size, &mapping->file_offset) ||
        !cp_fits(mapping->file_offset, mapping->range.end - mapping->range.start, INT64_MAX))
        return false;
    list->remaining--;
    return true;
}
