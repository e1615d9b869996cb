#include "target/core_recovery.h"

#include <limits.h>
#include <stdio.h>

#include "format/pe.h"
#include "target/core_files.h"
#include "target/ranges.h"
#include "target/root.h"

enum {
    /* Mappings and the segments under them. A large program has some tens of thousands. */
    STEPS_MAX = 1 << 20,
};

static bool name_of(int fd, char name[PATH_MAX])
{
    char link[sizeof("/proc/self/fd/-2147483648")];
    snprintf(link, sizeof(link), "/proc/self/fd/%d", fd);
    ssize_t length = readlink(link, name, PATH_MAX - 1);
    name[length > 0 ? length : 0] = '\0';
    return length > 0;
}

const char *cp_recovery_find_file(struct cp_core *core, const char *path,
                                  struct cp_file_copy **copy)
{
    CP_AUTO_CLOSE int fd = -1;
    char root[PATH_MAX], real[PATH_MAX];
    if (!cp_root_open(core->root, path, &fd, NULL) &&
        !cp_file_copy_open(fd, path, &core->source.watch, copy, NULL) &&
        name_of(core->root, root) && name_of(fd, real)) {
        size_t length = strcmp(root, "/") == 0 ? 0 : strlen(root);
        if (strncmp(real, root, length) == 0 && real[length] == '/')
            path = real + length;
    }
    struct cp_region named = {0};
    core->recovery.out_of_memory |= !cp_source_name_region(&core->source, &named, path);
    return named.path;
}

/* A loader protects parts of what it mapped, and each is then a mapping of its own. */
void cp_recovery_add(struct cp_core *core, const char *path, uint64_t address, uint64_t offset,
                     uint64_t size)
{
    struct cp_core_recovery *recovery = &core->recovery;
    uint64_t page_size = core->source.page_size, before = address % page_size;
    if (!size || offset % page_size != before || !cp_fits(address, size, INT64_MAX) ||
        !cp_fits(offset, size, INT64_MAX))
        return;
    struct cp_region rest = {.range = {address - before, cp_align_up(address + size, page_size)},
                             .file_offset = offset - before,
                             .path = path};
    const struct cp_region *first = cp_ranges_from(&recovery->segments, rest.range.start);
    for (const struct cp_region *next = first; recovery->steps++ < STEPS_MAX;) {
        next = next ? cp_ranges_from(&recovery->segments, next->range.end) : NULL;
        bool is_last = !next || next->range.start >= rest.range.end;
        if (!is_last && next->flags == first->flags)
            continue;
        struct cp_region part = rest;
        part.range.end = is_last ? rest.range.end : next->range.start;
        recovery->out_of_memory |= !cp_vector_push(&recovery->mappings, part);
        if (is_last)
            return;
        rest.file_offset = cp_region_offset_of(&rest, part.range.end);
        rest.range.start = part.range.end;
        first = next;
    }
    cp_note_gap(&core->source.notes, CP_CORE_INCOMPLETE,
                "the core's libraries and assemblies have too many mappings");
}

bool cp_recovery_apply(struct cp_core *core)
{
    cp_core_release_files(core);
    core->source.regions.count = 0;
    CP_FOR_EACH(mapping, &core->recovery.mappings)
        core->recovery.out_of_memory |= !cp_vector_push(&core->source.regions, *mapping);
    return cp_core_arrange_regions(core, &core->recovery.segments) && cp_core_index_files(core) &&
           !core->recovery.out_of_memory;
}

void cp_core_await_assembly(struct cp_core *core, const struct cp_assembly_record *record)
{
    struct cp_core_recovery *recovery = &core->recovery;
    if (record->is_path_lost)
        cp_note_gap(&core->source.notes, CP_CORE_INCOMPLETE,
                    "the core lacks the runtime's record of where some assemblies came from");
    if (recovery->has_assemblies || !record->path || record->path[0] != '/')
        return;
    struct cp_assembly_record kept = *record;
    kept.path = cp_arena_strdup(&core->source.arena, record->path);
    recovery->out_of_memory |= !kept.path || !cp_vector_push(&recovery->assemblies, kept);
}

/* .NET maps the headers and each section apart (MAPmapPEFile, in pal/src/map/map.cpp). */
static bool add_sections(struct cp_core *core, const char *path, struct cp_file_copy *copy,
                         const struct cp_assembly_record *record)
{
    uint8_t page[CP_SMALLEST_PAGE];
    size_t size;
    struct cp_pe_headers headers;
    cp_core_read_dumped(core, record->address, page, sizeof(page), &size);
    if (cp_pe_read_headers((struct cp_span){page, size}, NULL, &headers, NULL) &&
        (!copy || cp_pe_read_headers(cp_span_from(copy->bytes, record->bundle_offset), copy,
                                     &headers, NULL)))
        return false;
    cp_recovery_add(core, path, record->address, record->bundle_offset, headers.all.size);
    for (size_t at = 0; at < headers.sections.size; at += sizeof(struct cp_pe_section)) {
        struct cp_pe_section section;
        memcpy(&section, headers.sections.data + at, sizeof(section));
        if (cp_fits(section.address, section.stored_size, record->image_size))
            cp_recovery_add(core, path, record->address + section.address,
                            record->bundle_offset + section.file_offset, section.stored_size);
    }
    return true;
}

static void add_assembly(struct cp_core *core, const struct cp_assembly_record *record)
{
    CP_AUTO_COPY struct cp_file_copy *copy = NULL;
    const char *program = core->recovery.program;
    const char *path = cp_recovery_find_file(
        core, record->bundle_offset && program ? program : record->path, &copy);
    /* With no headers to go by, one mapping is enough to say that the file is missing. */
    if (path && (!record->image_size || !add_sections(core, path, copy, record)))
        cp_recovery_add(core, path, record->address, record->bundle_offset,
                        cp_max(record->file_size, record->image_size));
}

cp_status cp_source_place_assemblies(struct cp_source *source, struct clrpeek_error *error)
{
    struct cp_core *core = cp_core_of(source);
    CP_FOR_EACH(record, &core->recovery.assemblies)
        add_assembly(core, record);
    core->recovery.has_assemblies = true;
    return cp_recovery_apply(core) ? CLRPEEK_OK : cp_fail_no_memory(error);
}
