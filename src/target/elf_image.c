#include "target/elf_image.h"

#include "base/compare.h"

#include <libelf.h>

#include "format/elf_notes.h"

enum {
    PROGRAM_HEADERS_MAX = 128,
    NOTES_MAX = 2048,
    DYNAMIC_ENTRIES_USUAL = 40,
    DYNAMIC_ENTRIES_MAX = 1024,
    HASH_CHAIN_MAX = 4096,
    SYMBOL_NAME_MAX = 1024,
    /* How many regions may lie between an image's header and its end. */
    IMAGE_REGIONS_MAX = 64,
};

static void read_build_id(struct cp_source *source, const Elf64_Phdr *segment,
                          struct cp_elf_image *image)
{
    uint8_t buffer[NOTES_MAX];
    struct cp_reader reader = cp_reader_over(&source->memory);
    struct cp_span notes = cp_read_some(&reader, image->bias + segment->p_vaddr, buffer,
                                        cp_min(segment->p_filesz, sizeof(buffer)));
    struct cp_span id = cp_elf_find_build_id(notes, segment->p_align);
    if (id.data && id.size <= CP_BUILD_ID_MAX) {
        memcpy(image->build_id, id.data, id.size);
        image->build_id_size = id.size;
    }
}

static bool is_same_file(const struct cp_region *a, const struct cp_region *b)
{
    return a->path && b->path && strcmp(a->path, b->path) == 0;
}

/* A header also shows where a file is mapped as mere data, and at the start of a later segment
 * that shares the file's first page. There, the last segment is not where the header says. */
static bool is_loaded_at(const struct cp_source *source, const struct cp_region *first,
                         const Elf64_Phdr *last, uint64_t bias)
{
    uint64_t address = bias + last->p_vaddr;
    const struct cp_region *region = cp_source_find_region(source, address);
    if (!first->path)
        return region != NULL;
    return region && is_same_file(region, first) &&
           cp_region_offset_of(region, address) == last->p_offset;
}

static bool place_segments(const struct cp_source *source, const struct cp_region *region,
                           const Elf64_Phdr *segments, size_t count, struct cp_elf_image *image)
{
    const Elf64_Phdr *last = NULL;
    for (const Elf64_Phdr *segment = segments; segment < segments + count; segment++) {
        if (segment->p_type == PT_GNU_RELRO && last)
            image->relro = (struct cp_range){image->bias + segment->p_vaddr,
                                             image->bias + segment->p_vaddr + segment->p_memsz};
        if (segment->p_type != PT_LOAD)
            continue;
        if (!last)
            image->bias = region->range.start - (segment->p_vaddr - segment->p_offset);
        uint64_t start = image->bias + segment->p_vaddr;
        if (start < region->range.start || segment->p_filesz > segment->p_memsz ||
            !cp_fits(start, segment->p_memsz, UINT64_MAX))
            return false;
        image->range.end = cp_max(image->range.end, start + segment->p_memsz);
        if (segment->p_flags & PF_W) {
            image->data.start = image->data.end ? cp_min(image->data.start, start) : start;
            image->data.end = cp_max(image->data.end, start + segment->p_filesz);
        }
        if (!last || segment->p_filesz)
            last = segment;
    }
    return last && is_loaded_at(source, region, last, image->bias);
}

bool cp_elf_image_read(struct cp_source *source, const struct cp_region *region,
                       struct cp_elf_image *image)
{
    /* Reading a device's memory can have effects. */
    if (region->file_offset != 0 ||
        (region->path && strncmp(region->path, "/dev/", strlen("/dev/")) == 0 &&
         region->flags & CP_REGION_SHARED))
        return false;
    struct cp_reader reader = cp_reader_over(&source->memory);
    Elf64_Ehdr header;
    cp_read_bytes(&reader, region->range.start, &header, sizeof(header));
    if (!cp_elf_is_program(&header) || header.e_phnum > PROGRAM_HEADERS_MAX)
        return false;
    Elf64_Phdr segments[PROGRAM_HEADERS_MAX];
    cp_read_bytes(&reader, region->range.start + header.e_phoff, segments,
                  header.e_phnum * sizeof(*segments));

    *image = (struct cp_elf_image){.path = region->path, .range.start = region->range.start};
    if (reader.status || !place_segments(source, region, segments, header.e_phnum, image))
        return false;
    for (size_t i = 0; i < header.e_phnum; i++) {
        if (segments[i].p_type == PT_DYNAMIC)
            image->dynamic = image->bias + segments[i].p_vaddr;
        else if (segments[i].p_type == PT_NOTE && !image->build_id_size)
            read_build_id(source, &segments[i], image);
    }
    return true;
}

bool cp_elf_image_containing(struct cp_source *source, uint64_t address, struct cp_elf_image *image)
{
    const struct cp_region *holder = cp_source_find_region(source, address);
    size_t candidates = holder ? (size_t)(holder - source->regions.items) + 1 : 0;
    /* Zero-filled data is anonymous, and belongs to the file just below it. */
    const struct cp_region *file = NULL;
    for (size_t back = 0; back < cp_min(candidates, IMAGE_REGIONS_MAX); back++) {
        const struct cp_region *region = holder - back;
        if (!region->path || (back == 0 && strcmp(region->path, "[heap]") == 0))
            continue;
        file = file ? file : region;
        if (is_same_file(region, file) && cp_elf_image_read(source, region, image))
            return cp_range_contains(image->range, address);
    }
    return false;
}

struct lookup {
    struct cp_reader reader;
    uint64_t symbols, strings, gnu_hash, sysv_hash;
    uint64_t relocations, relative_count;
    const char *name;
    Elf64_Sym found;
};

static void read_dynamic(struct lookup *lookup, const struct cp_elf_image *image)
{
    Elf64_Dyn batch[DYNAMIC_ENTRIES_USUAL];
    struct cp_reader ahead = lookup->reader;
    size_t at_hand =
        cp_read_some(&ahead, image->dynamic, batch, sizeof(batch)).size / sizeof(*batch);
    for (size_t i = 0; i < DYNAMIC_ENTRIES_MAX; i++) {
        Elf64_Dyn entry;
        if (i < at_hand)
            entry = batch[i];
        else
            cp_read_bytes(&lookup->reader, image->dynamic + i * sizeof(entry), &entry,
                          sizeof(entry));
        /* glibc relocates these entries in place; musl and the vDSO do not. */
        uint64_t address = entry.d_un.d_ptr;
        address += cp_range_contains(image->range, address) ? 0 : image->bias;
        if (entry.d_tag == DT_NULL)
            return;
        if (entry.d_tag == DT_SYMTAB)
            lookup->symbols = address;
        else if (entry.d_tag == DT_STRTAB)
            lookup->strings = address;
        else if (entry.d_tag == DT_GNU_HASH)
            lookup->gnu_hash = address;
        else if (entry.d_tag == DT_HASH)
            lookup->sysv_hash = address;
        else if (entry.d_tag == DT_RELA)
            lookup->relocations = address;
        else if (entry.d_tag == DT_RELACOUNT)
            lookup->relative_count = entry.d_un.d_val;
    }
}

static bool symbol_matches(struct lookup *lookup, uint64_t index)
{
    Elf64_Sym *symbol = &lookup->found;
    cp_read_bytes(&lookup->reader, lookup->symbols + index * sizeof(*symbol), symbol,
                  sizeof(*symbol));
    if (symbol->st_shndx == SHN_UNDEF)
        return false;
    char name[SYMBOL_NAME_MAX];
    size_t size = strlen(lookup->name) + 1;
    return cp_read_some(&lookup->reader, lookup->strings + symbol->st_name, name, size).size ==
               size &&
           memcmp(name, lookup->name, size) == 0;
}

static uint32_t read_word(struct lookup *lookup, uint64_t table, uint64_t index)
{
    return cp_read_u32(&lookup->reader, table + index * sizeof(uint32_t));
}

static bool search_gnu_hash(struct lookup *lookup)
{
    uint32_t hash = (uint32_t)elf_gnu_hash(lookup->name);
    struct {
        uint32_t bucket_count, first_symbol, bloom_words, bloom_shift;
    } header;
    cp_read_bytes(&lookup->reader, lookup->gnu_hash, &header, sizeof(header));
    if (!header.bucket_count)
        return false;
    uint64_t buckets = lookup->gnu_hash + sizeof(header) + header.bloom_words * sizeof(uint64_t);
    uint64_t chains = buckets + header.bucket_count * sizeof(uint32_t);
    uint64_t first = read_word(lookup, buckets, hash % header.bucket_count);
    if (first == STN_UNDEF || first < header.first_symbol)
        return false;
    for (uint64_t i = first; i < first + HASH_CHAIN_MAX && !lookup->reader.status; i++) {
        /* The lowest bit of a stored hash marks the end of its chain. */
        uint32_t stored = read_word(lookup, chains, i - header.first_symbol);
        if ((stored | 1) == (hash | 1) && symbol_matches(lookup, i))
            return true;
        if (stored & 1)
            break;
    }
    return false;
}

static bool search_sysv_hash(struct lookup *lookup)
{
    struct {
        uint32_t bucket_count, chain_count;
    } header;
    cp_read_bytes(&lookup->reader, lookup->sysv_hash, &header, sizeof(header));
    if (!header.bucket_count)
        return false;
    uint64_t buckets = lookup->sysv_hash + sizeof(header);
    uint64_t chains = buckets + header.bucket_count * sizeof(uint32_t);
    uint32_t index = read_word(lookup, buckets, elf_hash(lookup->name) % header.bucket_count);
    for (size_t steps = 0; index != STN_UNDEF && steps < HASH_CHAIN_MAX; steps++) {
        if (symbol_matches(lookup, index))
            return true;
        index = read_word(lookup, chains, index);
    }
    return false;
}

bool cp_elf_image_export(struct cp_source *source, const struct cp_elf_image *image,
                         const char *name, struct cp_range *symbol)
{
    if (!image->dynamic || strlen(name) >= SYMBOL_NAME_MAX)
        return false;
    struct lookup lookup = {.reader = cp_reader_over(&source->memory), .name = name};
    read_dynamic(&lookup, image);
    if (!lookup.symbols || !lookup.strings ||
        !(lookup.gnu_hash ? search_gnu_hash(&lookup)
                          : lookup.sysv_hash && search_sysv_hash(&lookup)))
        return false;
    uint64_t start = image->bias + lookup.found.st_value;
    *symbol = (struct cp_range){start, start + lookup.found.st_size};
    return symbol->start <= symbol->end;
}

static Elf64_Rela read_relocation(struct lookup *lookup, uint64_t index)
{
    Elf64_Rela relocation;
    cp_read_bytes(&lookup->reader, lookup->relocations + index * sizeof(relocation), &relocation,
                  sizeof(relocation));
    return relocation;
}

/* Linkers put the relative relocations first, in the order of their addresses. */
void cp_elf_image_relocate(struct cp_source *source, const struct cp_elf_image *image,
                           uint64_t start, uint64_t *words, size_t count)
{
    struct lookup lookup = {.reader = cp_reader_over(&source->memory)};
    if (image->dynamic)
        read_dynamic(&lookup, image);
    size_t first, total = lookup.relocations ? (uint32_t)lookup.relative_count : 0;
    CP_BISECT(first, total, read_relocation(&lookup, first).r_offset >= start - image->bias);
    for (size_t i = first; i < cp_min(total, first + count); i++) {
        Elf64_Rela found = read_relocation(&lookup, i);
        uint64_t offset = image->bias + found.r_offset - start, index = offset / sizeof(*words);
        if (lookup.reader.status || index >= count)
            return;
        if (offset % sizeof(*words) == 0 && !words[index])
            words[index] = image->bias + (uint64_t)found.r_addend;
    }
}

uint64_t cp_elf_image_relocated(struct cp_source *source, const struct cp_elf_image *image,
                                uint64_t slot)
{
    uint64_t word = 0;
    cp_elf_image_relocate(source, image, slot, &word, 1);
    return word;
}
