#include "unwind/elf_file.h"

#include <gelf.h>

#include "base/allocation.h"
#include "base/text.h"

/* The tables that libelf reads as it opens a file. A table may lie outside a damaged one. */
static void load_headers(struct cp_file_copy *copy)
{
    Elf64_Ehdr header = {0};
    memcpy(&header, copy->bytes.data, cp_min(copy->bytes.size, sizeof(header)));
    struct cp_span sections = cp_span_from(copy->bytes, header.e_shoff);
    /* Counts that are too large for the header are in the first section. */
    Elf64_Shdr first = {0};
    if (header.e_shoff && cp_file_load_start(copy, sections, sizeof(first)).size == sizeof(first))
        memcpy(&first, sections.data, sizeof(first));
    uint64_t section_count = header.e_shnum ? header.e_shnum : cp_min(first.sh_size, UINT32_MAX);
    uint64_t segment_count = header.e_phnum == PN_XNUM ? first.sh_info : header.e_phnum;
    cp_file_load_start(copy, sections, section_count * sizeof(Elf64_Shdr));
    cp_file_load_start(copy, cp_span_from(copy->bytes, header.e_phoff),
                       segment_count * sizeof(Elf64_Phdr));
}

static struct cp_span contents(const struct cp_elf_file *file, Elf_Scn *section)
{
    GElf_Shdr header;
    if (!gelf_getshdr(section, &header) || header.sh_type == SHT_NOBITS)
        return (struct cp_span){0};
    return cp_span_slice(file->copy->bytes, header.sh_offset, header.sh_size);
}

static void load_names_and_notes(const struct cp_elf_file *file)
{
    size_t names;
    if (elf_getshdrstrndx(file->elf, &names) == 0)
        cp_file_load(file->copy, contents(file, elf_getscn(file->elf, names)));
    for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
        GElf_Shdr header;
        if (gelf_getshdr(section, &header) && header.sh_type == SHT_NOTE)
            cp_file_load(file->copy, contents(file, section));
    }
    cp_file_load(file->copy, cp_elf_file_section(file, ".gnu_debuglink").bytes);
}

struct cp_elf_file *cp_elf_file_open(struct cp_file_copy *copy)
{
    CP_WATCH_FOR_ENOMEM();
    struct cp_elf_file *file = malloc(sizeof(*file));
    if (!file)
        return NULL;
    load_headers(copy);
    *file = (struct cp_elf_file){elf_memory((char *)copy->bytes.data, copy->bytes.size),
                                 cp_file_copy_share(copy)};
    const Elf64_Ehdr *header = elf64_getehdr(file->elf);
    if (header && header->e_ident[EI_DATA] == ELFDATA2LSB) {
        load_names_and_notes(file);
        if (!cp_file_copy_has_failed(copy))
            return file;
    }
    cp_elf_file_close(file);
    return NULL;
}

void cp_elf_file_close(struct cp_elf_file *file)
{
    if (!file)
        return;
    elf_end(file->elf);
    cp_file_copy_close(&file->copy);
    free(file);
}

/* "" for a section whose header is damaged, or that has no contents. */
static const char *describe(const struct cp_elf_file *file, Elf_Scn *section, GElf_Shdr *header)
{
    size_t names;
    *header = (GElf_Shdr){0};
    if (elf_getshdrstrndx(file->elf, &names) != 0 || !gelf_getshdr(section, header) ||
        header->sh_type == SHT_NOBITS)
        return "";
    const char *name = elf_strptr(file->elf, names, header->sh_name);
    return name ? name : "";
}

struct cp_elf_section cp_elf_file_section(const struct cp_elf_file *file, const char *name)
{
    CP_WATCH_FOR_ENOMEM();
    for (Elf_Scn *section = NULL; file && (section = elf_nextscn(file->elf, section));) {
        GElf_Shdr header;
        if (strcmp(describe(file, section, &header), name) != 0)
            continue;
        /* libdw writes the unpacked size into the header of a section that it has unpacked. */
        struct cp_span rest = cp_span_from(file->copy->bytes, header.sh_offset);
        rest.size = cp_min(rest.size, header.sh_size);
        return (struct cp_elf_section){rest, header.sh_addr};
    }
    return (struct cp_elf_section){0};
}

bool cp_elf_file_has_section(const struct cp_elf_file *file, const char *name)
{
    return cp_elf_file_section(file, name).bytes.data;
}

bool cp_elf_file_is_compressed(const struct cp_elf_file *file)
{
    CP_WATCH_FOR_ENOMEM();
    for (Elf_Scn *section = NULL; file && (section = elf_nextscn(file->elf, section));) {
        GElf_Shdr header;
        if (cp_starts_with(describe(file, section, &header), ".zdebug") ||
            header.sh_flags & SHF_COMPRESSED)
            return true;
    }
    return false;
}

bool cp_elf_file_symbols(const struct cp_elf_file *file, uint32_t type,
                         struct cp_symbol_table *table)
{
    CP_WATCH_FOR_ENOMEM();
    for (Elf_Scn *section = NULL; file && (section = elf_nextscn(file->elf, section));) {
        GElf_Shdr header;
        if (!gelf_getshdr(section, &header) || header.sh_type != type)
            continue;
        struct cp_span symbols = cp_file_load(file->copy, contents(file, section));
        struct cp_span strings = contents(file, elf_getscn(file->elf, header.sh_link));
        if (!symbols.size || !strings.size)
            return false;
        *table = (struct cp_symbol_table){symbols, strings, .file = file->copy};
        return true;
    }
    return false;
}

Elf64_Ehdr cp_elf_file_header(uint16_t machine)
{
    return (Elf64_Ehdr){
        .e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
        .e_type = ET_DYN,
        .e_machine = machine,
        .e_version = EV_CURRENT,
        .e_ehsize = sizeof(Elf64_Ehdr),
        .e_phentsize = sizeof(Elf64_Phdr),
        .e_shentsize = sizeof(Elf64_Shdr),
    };
}
