#include "unwind/loaded_tables.h"

#include <dwarf.h>

#include "base/allocation.h"

enum {
    TABLE_SIZE_MAX = 256 * 1024 * 1024,
    DYNAMIC_ENTRIES_MAX = 256,
    PAGE = 4096,
    /* Stands for bytes that a core leaves out. As an instruction or a length it is invalid, where
     * zeros would read as DW_CFA_nop and give wrong rules. */
    MISSING_BYTE = DW_CFA_high_user,
};

struct eh_frame_header {
    uint8_t version, frames_encoding, count_encoding, table_encoding;
    int32_t frames; /* relative to this field */
};

struct made_up_file {
    Elf64_Ehdr header;
    Elf64_Phdr segment;
    uint8_t tables[];
};

/* Finds the segment that indexes .eh_frame, and where the loaded segment around it ends. */
static bool find_index(struct cp_reader *reader, uint64_t image, Elf64_Phdr *index, uint64_t *end)
{
    Elf64_Ehdr header;
    cp_read_bytes(reader, image, &header, sizeof(header));
    uint64_t segments = image + header.e_phoff;
    for (size_t i = 0; i < header.e_phnum && index->p_type != PT_GNU_EH_FRAME; i++)
        cp_read_bytes(reader, segments + i * sizeof(*index), index, sizeof(*index));

    for (size_t i = 0; i < header.e_phnum && index->p_type == PT_GNU_EH_FRAME; i++) {
        Elf64_Phdr load;
        cp_read_bytes(reader, segments + i * sizeof(load), &load, sizeof(load));
        *end = load.p_vaddr + load.p_filesz;
        if (load.p_type == PT_LOAD &&
            cp_fits(index->p_vaddr - load.p_vaddr, index->p_filesz, load.p_filesz))
            return true;
    }
    return false;
}

static void copy_with_gaps(struct cp_memory *memory, uint64_t address, uint8_t *bytes, size_t size)
{
    for (size_t done = 0; done < size;) {
        struct cp_reader reader = cp_reader_over(memory);
        size_t count = cp_read_some(&reader, address + done, bytes + done, size - done).size;
        if (count == 0) {
            count = cp_min(PAGE - (address + done) % PAGE, size - done);
            memset(bytes + done, MISSING_BYTE, count);
        }
        done += count;
    }
}

Elf *cp_loaded_unwind_tables(struct cp_source *source, const struct cp_elf_image *image,
                             struct cp_arena *arena)
{
    CP_WATCH_FOR_ENOMEM();
    struct cp_reader reader = cp_reader_over(&source->memory);
    Elf64_Phdr index = {0};
    uint64_t end = 0;
    if (!find_index(&reader, image->range.start, &index, &end))
        return NULL;
    struct eh_frame_header header;
    cp_read_bytes(&reader, image->bias + index.p_vaddr, &header, sizeof(header));
    uint64_t frames = index.p_vaddr + offsetof(struct eh_frame_header, frames) + header.frames;
    uint64_t start = cp_min(index.p_vaddr, frames);
    if (header.frames_encoding != (DW_EH_PE_pcrel | DW_EH_PE_sdata4) || frames >= end ||
        end - start > TABLE_SIZE_MAX)
        return NULL;

    size_t size = sizeof(struct made_up_file) + (end - start);
    struct made_up_file *file = cp_arena_alloc(arena, 1, size);
    if (!file)
        return NULL;
    file->header = cp_elf_file_header(source->cpu->elf_machine);
    file->header.e_phoff = offsetof(struct made_up_file, segment);
    file->header.e_phnum = 1;
    file->segment = index;
    file->segment.p_offset = offsetof(struct made_up_file, tables) + (index.p_vaddr - start);
    copy_with_gaps(&source->memory, image->bias + start, file->tables, end - start);
    return elf_memory((char *)file, size);
}

static struct cp_span copy_whole(struct cp_reader *reader, struct cp_range range,
                                 struct cp_arena *arena)
{
    uint64_t size = range.end - range.start;
    uint8_t *bytes = size <= TABLE_SIZE_MAX ? cp_arena_alloc(arena, size, 1) : NULL;
    if (!bytes)
        return (struct cp_span){0};
    cp_read_bytes(reader, range.start, bytes, size);
    return reader->status ? (struct cp_span){0} : (struct cp_span){bytes, size};
}

static bool locates_table(int64_t tag)
{
    return tag == DT_STRTAB || tag == DT_HASH || tag == DT_GNU_HASH || tag == DT_VERSYM ||
           tag == DT_VERDEF || tag == DT_VERNEED || tag == DT_RELA || tag == DT_JMPREL;
}

void cp_loaded_symbols(struct cp_source *source, const struct cp_elf_image *image,
                       struct cp_arena *arena, struct cp_symbol_table *table)
{
    struct cp_reader reader = cp_reader_over(&source->memory);
    Elf64_Dyn entries[DYNAMIC_ENTRIES_MAX];
    size_t limit = cp_read_some(&reader, image->dynamic, entries, sizeof(entries)).size;
    struct cp_range symbols = {0, UINT64_MAX};
    uint64_t strings = 0;
    uint64_t strings_size = 0;
    size_t count = 0;
    for (; count < limit / sizeof(*entries) && entries[count].d_tag != DT_NULL; count++) {
        Elf64_Dyn *entry = &entries[count];
        if (entry->d_tag == DT_STRSZ)
            strings_size = entry->d_un.d_val;
        /* Only some loaders relocate these. */
        if (!cp_range_contains(image->range, entry->d_un.d_ptr))
            entry->d_un.d_ptr += image->bias;
        if (entry->d_tag == DT_SYMTAB)
            symbols.start = entry->d_un.d_ptr;
        else if (entry->d_tag == DT_STRTAB)
            strings = entry->d_un.d_ptr;
    }
    /* No entry gives the number of symbols; they end where the next table starts. */
    for (size_t i = 0; i < count; i++) {
        if (locates_table(entries[i].d_tag) && entries[i].d_un.d_ptr > symbols.start)
            symbols.end = cp_min(symbols.end, entries[i].d_un.d_ptr);
    }
    table->symbols = copy_whole(&reader, symbols, arena);
    table->strings = copy_whole(&reader, (struct cp_range){strings, strings + strings_size}, arena);
}
