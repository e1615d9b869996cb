/* What a core says about the build of a mapped file: its own bytes of it, and the runtime's
 * records. */
#include "format/pe.h"
#include "target/core_files.h"
#include "target/ranges.h"

enum {
    /* Real assemblies stay below a few hundred megabytes. */
    REBUILT_MAX = 1 << 30,
};

static enum cp_likeness compare_dumped(const struct cp_core *core, uint64_t address,
                                       struct cp_span expected)
{
    uint8_t dumped[CP_SMALLEST_PAGE];
    for (size_t at = 0, count; at < expected.size; at += count) {
        if (cp_core_read_dumped(core, address + at, dumped,
                                cp_min(expected.size - at, sizeof(dumped)), &count))
            return CP_LIKENESS_UNKNOWN;
        if (memcmp(dumped, expected.data + at, count) != 0)
            return CP_LIKENESS_DIFFERENT;
    }
    return CP_LIKENESS_SAME;
}

static enum cp_likeness compare_mark(const struct cp_core *core, const struct cp_core_file *file,
                                     uint64_t offset, struct cp_span expected)
{
    CP_FOR_EACH(mapping, &file->mappings) {
        const struct cp_region *region = *mapping;
        if (offset < region->file_offset ||
            !cp_fits(offset - region->file_offset, expected.size, cp_range_size(region->range)))
            continue;
        enum cp_likeness likeness =
            compare_dumped(core, region->range.start + (offset - region->file_offset), expected);
        /* patchelf moves a build id to a writable segment, where only a match proves anything. */
        if (likeness == CP_LIKENESS_SAME ||
            (likeness == CP_LIKENESS_DIFFERENT && !(region->flags & CP_REGION_WRITE)))
            return likeness;
    }
    return CP_LIKENESS_UNKNOWN;
}

/* `traits` may be those of a part of `bytes`. */
static enum cp_likeness compare_marks(const struct cp_core *core, const struct cp_core_file *file,
                                      struct cp_span bytes, const struct cp_file_traits *traits)
{
    enum cp_likeness result = CP_LIKENESS_UNKNOWN;
    for (size_t i = 0; i < traits->mark_count; i++) {
        const struct cp_file_mark *mark = &traits->marks[i];
        enum cp_likeness likeness =
            compare_mark(core, file, (uint64_t)(mark->bytes.data - bytes.data), mark->bytes);
        if (likeness == CP_LIKENESS_DIFFERENT)
            return CP_LIKENESS_DIFFERENT;
        if (likeness == CP_LIKENESS_SAME && mark->conclusive)
            result = CP_LIKENESS_SAME;
    }
    return result;
}

static uint64_t mapped_end(const struct cp_core_file *file)
{
    uint64_t end = 0;
    CP_FOR_EACH(mapping, &file->mappings) {
        if ((*mapping)->flags & CP_REGION_READ)
            end = cp_max(end, cp_region_offset_of(*mapping, (*mapping)->range.end));
    }
    return end;
}

enum cp_likeness cp_core_compare_file(const struct cp_core *core, const struct cp_core_file *file,
                                      struct cp_file_copy *copy,
                                      const struct cp_file_traits *traits)
{
    struct cp_span bytes = copy->bytes;
    enum cp_likeness result = compare_marks(core, file, bytes, traits);
    if (result != CP_LIKENESS_UNKNOWN)
        return result;
    if (traits->elf_machine && traits->elf_machine != core->source.cpu->elf_machine)
        return CP_LIKENESS_DIFFERENT;
    /* A module's mappings reach its last loaded byte, and no further than its last page. */
    uint64_t end = mapped_end(file);
    return traits->loaded_end <= end && end <= cp_align_up(bytes.size, core->source.page_size)
               ? CP_LIKENESS_UNKNOWN
               : CP_LIKENESS_DIFFERENT;
}

/* UINT64_MAX if the address is not in this file. */
static uint64_t offset_in(const struct cp_core *core, const struct cp_core_file *file,
                          uint64_t address)
{
    const struct cp_region *region = cp_source_find_region(&core->source, address);
    return region && region->path == file->mappings.items[0]->path
               ? cp_region_offset_of(region, address)
               : UINT64_MAX;
}

static bool row_counts_fit(const struct cp_assembly_record *record, const struct cp_pe *pe)
{
    CP_CLEANUP(cp_arena_deinit) struct cp_arena arena = {0};
    struct cp_metadata metadata;
    if (cp_metadata_init(&metadata, pe->metadata, pe->file, &arena, NULL))
        return false;
    for (size_t table = 0; table < CP_COUNT_OF(record->row_counts); table++) {
        if (record->row_counts[table] != cp_metadata_row_count(&metadata, table))
            return false;
    }
    return true;
}

/* Compilers put the metadata after the IL, so its place gives the size of all the code. */
static bool sizes_fit(const struct cp_core *core, const struct cp_core_file *file,
                      struct cp_file_copy *copy, const struct cp_assembly_record *record)
{
    struct cp_span bytes = copy->bytes;
    uint64_t start = offset_in(core, file, record->address);
    struct cp_span image = cp_span_from(bytes, start);
    struct cp_pe_headers headers;
    struct cp_pe pe;
    if (cp_pe_read_headers(image, copy, &headers, NULL) ||
        cp_pe_init(&pe, image, copy, false, NULL))
        return false;
    if (record->file_size && start == 0 && record->file_size != bytes.size)
        return false;
    if (record->image_size && cp_align_up(record->image_size, core->source.page_size) !=
                                  cp_align_up(headers.image_size, core->source.page_size))
        return false;
    uint64_t metadata = offset_in(core, file, record->metadata.start);
    if (metadata != UINT64_MAX && (metadata != (uint64_t)(pe.metadata.data - bytes.data) ||
                                   cp_range_size(record->metadata) != pe.metadata.size))
        return false;
    return !record->has_row_counts || row_counts_fit(record, &pe);
}

enum cp_likeness cp_core_compare_assembly(const struct cp_core *core,
                                          const struct cp_core_file *file,
                                          struct cp_file_copy *copy,
                                          const struct cp_assembly_record *record)
{
    struct cp_span bytes = copy->bytes;
    struct cp_file_traits traits =
        cp_file_traits_of(cp_span_from(bytes, offset_in(core, file, record->address)), copy);
    enum cp_likeness result = compare_marks(core, file, bytes, &traits);
    if (result != CP_LIKENESS_UNKNOWN)
        return result;
    if (!sizes_fit(core, file, copy, record))
        return CP_LIKENESS_DIFFERENT;
    if (!*record->mvid.digits || !traits.mvid.data)
        return CP_LIKENESS_UNKNOWN;
    return strcmp(record->mvid.digits, cp_guid_text(traits.mvid.data).digits) == 0
               ? CP_LIKENESS_SAME
               : CP_LIKENESS_DIFFERENT;
}

/* Puts the core's pieces of the file where they were in it. */
static void rebuild(struct cp_core *core, const struct cp_core_file *file, uint8_t *copy,
                    uint64_t size, bool with_writable)
{
    CP_FOR_EACH(mapping, &file->mappings) {
        const struct cp_region *region = *mapping;
        if ((region->flags & CP_REGION_WRITE && !with_writable) || region->file_offset >= size)
            continue;
        uint64_t end =
            region->range.start + cp_min(cp_range_size(region->range), size - region->file_offset);
        for (const struct cp_region *piece = cp_ranges_from(&core->dumped, region->range.start);
             piece && piece->range.start < end && core->bytes_examined <= 2 * core->reader->size;
             piece = cp_ranges_from(&core->dumped, piece->range.end)) {
            uint64_t address = cp_max(piece->range.start, region->range.start);
            size_t done;
            cp_core_read_dumped(core, address, copy + cp_region_offset_of(region, address),
                                end - address, &done);
            core->bytes_examined += done;
        }
    }
}

static struct cp_file_identity identify_dumped(struct cp_core *core,
                                               const struct cp_core_file *file)
{
    uint8_t start[CP_SMALLEST_PAGE] = {0};
    rebuild(core, file, start, sizeof(start), false);
    struct cp_file_identity identity =
        cp_file_identity_of((struct cp_span){start, sizeof(start)}, NULL);

    /* An MVID may be anywhere. A build id is in the first page, unless patchelf has moved it. */
    bool lacks_build_id = identity.is_module && !identity.image_size && !*identity.build_id.hex;
    uint64_t size =
        identity.image_size || lacks_build_id ? cp_min(mapped_end(file), REBUILT_MAX) : 0;
    CP_AUTO_FREE uint8_t *copy = size ? cp_allocated(calloc(size, 1)) : NULL;
    if (copy) {
        rebuild(core, file, copy, size, lacks_build_id);
        struct cp_file_identity whole = cp_file_identity_of((struct cp_span){copy, size}, NULL);
        identity.mvid = whole.mvid;
        identity.build_id = whole.build_id;
    }
    return identity;
}

struct cp_file_identity cp_core_file_identity(struct cp_core *core, struct cp_core_file *file)
{
    if (!file->has_dumped_identity)
        file->dumped_identity = identify_dumped(core, file);
    file->has_dumped_identity = true;

    struct cp_file_identity identity = file->dumped_identity;
    CP_FOR_EACH(record, &file->records) {
        identity.is_module = true;
        if (offset_in(core, file, record->address) != 0)
            continue;
        if (!*identity.mvid.digits)
            identity.mvid = record->mvid;
        if (!identity.stamp)
            identity.stamp = record->stamp;
        if (!identity.image_size)
            identity.image_size = record->header_image_size ?: (uint32_t)record->image_size;
        identity.size = cp_max(identity.size, record->file_size);
    }
    return identity;
}
