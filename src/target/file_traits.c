#include "target/file_traits.h"

#include "format/elf_notes.h"
#include "format/pe.h"

enum {
    NOTES_MAX = 64 * 1024
};

static const uint32_t PE_SECTION_WRITABLE = 0x80000000;

static void add_mark(struct cp_file_traits *traits, struct cp_span bytes, bool conclusive)
{
    if (bytes.size && traits->mark_count < CP_FILE_MARKS_MAX)
        traits->marks[traits->mark_count++] = (struct cp_file_mark){bytes, conclusive};
}

static void add_loaded(struct cp_file_traits *traits, uint64_t address, uint64_t offset,
                       uint64_t size, bool writable)
{
    if (!size)
        return;
    traits->loaded_end = cp_max(traits->loaded_end, offset + size);
    if (writable && traits->writable_count < CP_FILE_WRITABLE_MAX)
        traits->writable[traits->writable_count++] =
            (struct cp_writable_part){{offset, offset + size}, address};
    else if (writable)
        traits->is_module = false; /* we could not tell its changed parts from the rest */
}

static bool describe_elf(struct cp_span file, struct cp_file_copy *copy,
                         struct cp_file_traits *traits)
{
    Elf64_Ehdr header;
    if (cp_file_load_start(copy, file, sizeof(header)).size < sizeof(header))
        return false;
    memcpy(&header, file.data, sizeof(header));
    struct cp_span table = cp_span_slice(file, header.e_phoff, header.e_phnum * sizeof(Elf64_Phdr));
    if (!cp_elf_is_program(&header) || !cp_file_load(copy, table).data)
        return false;

    traits->is_module = true;
    traits->elf_machine = header.e_machine;
    uint64_t base = 0;
    for (size_t at = 0; at < table.size; at += sizeof(Elf64_Phdr)) {
        Elf64_Phdr segment;
        memcpy(&segment, table.data + at, sizeof(segment));
        if (segment.p_type == PT_NOTE && !traits->mark_count) {
            struct cp_span notes = cp_span_slice(file, segment.p_offset, segment.p_filesz);
            traits->build_id =
                cp_elf_find_build_id(cp_file_load_start(copy, notes, NOTES_MAX), segment.p_align);
            add_mark(traits, traits->build_id, true);
        } else if (segment.p_type == PT_LOAD) {
            if (!traits->loaded_end)
                base = segment.p_vaddr - segment.p_offset;
            if (segment.p_flags & PF_W && !traits->writable_count)
                traits->read_only_size = segment.p_vaddr - base;
            add_loaded(traits, segment.p_vaddr, segment.p_offset, segment.p_filesz,
                       segment.p_flags & PF_W);
        }
    }
    traits->stored_end =
        cp_max(traits->loaded_end, header.e_shoff + (uint64_t)header.e_shnum * header.e_shentsize);
    /* Not the ELF header, which stripping changes. */
    add_mark(traits, table, false);
    return true;
}

static bool describe_pe(struct cp_span file, struct cp_file_copy *copy,
                        struct cp_file_traits *traits)
{
    struct cp_pe pe;
    struct cp_pe_headers headers;
    if (cp_pe_read_headers(file, copy, &headers, NULL) || cp_pe_init(&pe, file, copy, false, NULL))
        return false;
    traits->is_module = traits->is_assembly = true;
    for (size_t at = 0; at < pe.sections.size; at += sizeof(struct cp_pe_section)) {
        struct cp_pe_section section;
        memcpy(&section, pe.sections.data + at, sizeof(section));
        add_loaded(traits, section.address, section.file_offset,
                   cp_min(section.stored_size, section.loaded_size),
                   section.characteristics & PE_SECTION_WRITABLE);
        traits->stored_end =
            cp_max(traits->stored_end, (uint64_t)section.file_offset + section.stored_size);
    }
    add_mark(traits, headers.all, headers.stamp != 0);
    add_mark(traits, pe.debug_directory, false);
    traits->pdb_names = cp_pe_codeview_records(&pe);

    CP_CLEANUP(cp_arena_deinit) struct cp_arena arena = {0};
    struct cp_metadata metadata;
    if (!cp_metadata_init(&metadata, pe.metadata, copy, &arena, NULL))
        traits->mvid = cp_metadata_mvid(&metadata);
    add_mark(traits, traits->mvid, true);
    return true;
}

struct cp_file_traits cp_file_traits_of(struct cp_span file, struct cp_file_copy *copy)
{
    struct cp_file_traits traits = {0};
    if (!describe_elf(file, copy, &traits) && !describe_pe(file, copy, &traits))
        add_mark(&traits, cp_file_load_start(copy, file, sizeof(Elf64_Ehdr)), false);
    return traits;
}

bool cp_file_starts_as_module(int fd)
{
    char magic[SELFMAG];
    return pread(fd, magic, sizeof(magic), 0) == sizeof(magic) &&
           (memcmp(magic, ELFMAG, SELFMAG) == 0 || memcmp(magic, "MZ", 2) == 0);
}
