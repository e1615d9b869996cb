/* The kernel's records of mappings settle it. Without them, the library is identified while the
 * sample's thread stands still, since a program cannot unload code that a thread is in. */
#include "analysis/profile/libraries.h"

#include <elf.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "target/procfs.h"

enum {
    HEADER_SIZE = 1024,
    /* Searching a larger stack for a library takes longer than identifying that library. */
    SEARCHED_STACK_MAX = 32 * 1024,
};

/* Nothing can unload the executable. The runtime never unloads its own libraries, and it needs the
 * C library. */
static bool is_permanent(const struct cp_libraries *libraries, const char *path)
{
    static const char *const NEEDED[] = {"libc.so.",       "libc-2.",       "ld-linux", "ld-musl-",
                                         "libpthread.so.", "libpthread-2.", "[vdso]"};
    const char *own = libraries->runtime_path, *name = cp_path_file_name(path);
    for (size_t i = 0; i < CP_COUNT_OF(NEEDED); i++) {
        if (cp_starts_with(name, NEEDED[i]))
            return true;
    }
    size_t folder = (size_t)(cp_path_file_name(own) - own);
    return strcmp(path, own) == 0 || strcmp(path, libraries->executable) == 0 ||
           (name == path + folder && strncmp(path, own, folder) == 0 &&
            (cp_starts_with(name, "libclr") || cp_starts_with(name, "libSystem.")));
}

/* Assemblies and the runtime's own code heaps are mapped from files too. */
static bool is_native(const struct cp_libraries *libraries, const struct cp_region *first)
{
    char magic[SELFMAG] = {0};
    struct cp_reader reader = cp_reader_over(&libraries->view->snapshot.source->memory);
    cp_read_bytes(&reader, first->range.start, magic, sizeof(magic));
    return memcmp(magic, ELFMAG, sizeof(magic)) == 0;
}

bool cp_libraries_update(struct cp_libraries *libraries)
{
    libraries->unloadable.count = 0;
    if (!*libraries->executable &&
        !cp_proc_read_link(libraries->view->snapshot.source->pid, "exe", libraries->executable,
                           sizeof(libraries->executable)))
        *libraries->executable = '\0';
    const struct cp_region *first = NULL;
    CP_FOR_EACH(region, &libraries->view->snapshot.source->regions) {
        /* A small library may map its first page for each of its segments. */
        bool goes_on = first && first->inode == region->inode &&
                       region[-1].inode == region->inode &&
                       region[-1].range.end == region->range.start;
        if (region->path && !region->file_offset && !goes_on)
            first = region;
        if (!first || first->inode != region->inode || !region->path ||
            !(region->flags & CP_REGION_EXECUTE) || is_permanent(libraries, region->path) ||
            !is_native(libraries, first))
            continue;
        if (!cp_vector_push(&libraries->unloadable,
                            (struct cp_unloadable){first->range, region->range}))
            return false;
    }
    return true;
}

/* A hash of its header, which holds any build id, and of the path that is mapped there. An empty
 * mapping leaves the path out. */
static uint64_t identify(const struct cp_libraries *libraries, struct cp_range first_mapping)
{
    struct cp_source *source = libraries->view->snapshot.source;
    char bytes[HEADER_SIZE + PATH_MAX], link[sizeof("/proc/-2147483648/map_files/-") + 32];
    struct cp_reader reader = cp_reader_over(&source->memory);
    size_t size = cp_read_some(&reader, first_mapping.start, bytes, HEADER_SIZE).size;
    snprintf(link, sizeof(link), "/proc/%d/map_files/%" PRIx64 "-%" PRIx64, source->pid,
             first_mapping.start, first_mapping.end);
    ssize_t length = cp_range_size(first_mapping) ? readlink(link, bytes + size, PATH_MAX) : 0;
    return cp_hash_bytes(bytes, size + (length > 0 ? (size_t)length : 0));
}

static bool may_be_in(const struct cp_source *source, const struct cp_sample *sample,
                      struct cp_range code)
{
    const struct cp_cpu *cpu = source->cpu;
    bool found =
        sample->stack.size > SEARCHED_STACK_MAX ||
        cp_range_contains(code, sample->registers.value[cpu->pc]) ||
        (cp_register_known(&sample->registers, cpu->lr) &&
         cp_range_contains(code, cp_source_strip(source, sample->registers.value[cpu->lr])));
    for (size_t at = 0; !found && at + CP_POINTER_SIZE <= sample->stack.size;
         at += CP_POINTER_SIZE) {
        uint64_t word;
        memcpy(&word, sample->stack.data + at, sizeof(word));
        found = cp_range_contains(code, cp_source_strip(source, word));
    }
    return found;
}

void cp_libraries_witness(struct cp_libraries *libraries, const struct cp_sample *sample)
{
    libraries->witnessed.count = 0;
    CP_FOR_EACH(library, &libraries->unloadable) {
        if (!may_be_in(libraries->view->snapshot.source, sample, library->code))
            continue;
        struct cp_sighting sighting = {library->first_mapping.start,
                                       identify(libraries, library->first_mapping)};
        if (!cp_vector_push(&libraries->witnessed, sighting))
            return;
    }
}

struct cp_library cp_libraries_sight(struct cp_libraries *libraries,
                                     const struct cp_elf_image *image)
{
    uint64_t start = image->range.start;
    const struct cp_region *first = cp_source_find_region(libraries->view->snapshot.source, start);
    struct cp_library library = {image->range, .first_mapping = {start, start}};
    library.is_permanent = first && first->path && is_permanent(libraries, first->path);
    if (first && !library.is_permanent)
        library.first_mapping = first->range;
    library.identity = identify(libraries, library.first_mapping);
    library.present = (struct cp_range){libraries->view->renewed_ns, cp_now()};
    return library;
}

bool cp_libraries_look_same(struct cp_libraries *libraries, const struct cp_library *library)
{
    return library->identity == identify(libraries, library->first_mapping);
}

static bool was_witnessed(const struct cp_libraries *libraries, const struct cp_library *library)
{
    CP_FOR_EACH(sighting, &libraries->witnessed) {
        if (sighting->address == library->range.start && sighting->identity == library->identity)
            return true;
    }
    return false;
}

static enum cp_remapping find_remapping(struct cp_sampler *sampler,
                                        const struct cp_library *library, uint64_t time_ns)
{
    struct cp_range time = {cp_min(time_ns, library->present.start),
                            cp_max(time_ns, library->present.end)};
    return sampler->list_mappings
               ? cp_mapping_log_find(sampler->list_mappings(sampler), library->range, time)
               : CP_REMAPPED_PERHAPS;
}

enum cp_presence cp_libraries_check(struct cp_libraries *libraries, struct cp_library *library)
{
    uint64_t time_ns = libraries->view->sample->time_ns;
    if (library->is_permanent || library->present.start == time_ns ||
        was_witnessed(libraries, library))
        return CP_LIBRARY_WAS_THERE;
    enum cp_remapping remapping = find_remapping(libraries->sampler, library, time_ns);
    if (remapping == CP_REMAPPED_PERHAPS) {
        /* The records may be whole from the sample until now. */
        uint64_t before = cp_now();
        if (!cp_libraries_look_same(libraries, library))
            return CP_LIBRARY_WAS_REPLACED;
        library->present = (struct cp_range){before, cp_now()};
        remapping = find_remapping(libraries->sampler, library, time_ns);
    }
    if (remapping != CP_REMAPPED_NO)
        return time_ns < library->present.end ? CP_LIBRARY_MAY_BE_NEWER : CP_LIBRARY_WAS_REPLACED;
    library->present = (struct cp_range){time_ns, time_ns};
    return CP_LIBRARY_WAS_THERE;
}

void cp_libraries_deinit(struct cp_libraries *libraries)
{
    cp_vector_deinit(&libraries->unloadable);
    cp_vector_deinit(&libraries->witnessed);
}
