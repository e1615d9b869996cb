#include "api/backends.h"

#include "base/file.h"
#include "base/text.h"
#include "coreclr/coreclr.h"
#include "mono/mono.h"
#include "nativeaot/nativeaot.h"
#include "target/program.h"

enum {
    REGIONS_BEFORE_CODE_MAX = 8
};

static const struct cp_backend *const backends[] = {
    &cp_coreclr_backend,
    &cp_mono_backend,
    &cp_nativeaot_backend,
};

static const struct cp_backend *probe_region(struct cp_source *source,
                                             const struct cp_region *region,
                                             struct cp_runtime_identity *identity)
{
    *identity = (struct cp_runtime_identity){0};
    if (!cp_elf_image_read(source, region, &identity->image))
        return NULL;
    for (size_t i = 0; i < CP_COUNT_OF(backends); i++) {
        if (backends[i]->probe(source, identity))
            return backends[i];
    }
    return NULL;
}

bool cp_is_named_as_runtime(const char *path)
{
    static const char *const prefixes[] = {"libcoreclr", "mono-sgen", "mono-boehm", "libmonosgen",
                                           "libmonoboehm"};
    for (size_t i = 0; i < CP_COUNT_OF(prefixes); i++) {
        if (cp_starts_with(cp_path_file_name(path), prefixes[i]))
            return true;
    }
    return false;
}

/* To read a mapping may fetch a page from a disk or a server, so files of data are not touched. A
 * core may not say what could be executed. */
static bool may_be_program(const struct cp_source *source, const struct cp_region *first)
{
    const struct cp_region *end = source->regions.items + source->regions.count;
    for (const struct cp_region *region = first; source->live; region++) {
        if (region == end || (region->path && strcmp(region->path, first->path) != 0) ||
            region - first == REGIONS_BEFORE_CODE_MAX)
            return false;
        if (region->flags & CP_REGION_EXECUTE)
            break;
    }
    return true;
}

const struct cp_backend *cp_backend_find(struct cp_source *source,
                                         struct cp_runtime_identity *identity)
{
    /* A program on another runtime may have loaded a Native AOT library. */
    const struct cp_backend *lesser = NULL;
    struct cp_runtime_identity lesser_identity = {0};
    for (int likely = 1; likely >= 0; likely--) {
        CP_FOR_EACH(region, &source->regions) {
            if (!region->path || region->file_offset ||
                cp_is_named_as_runtime(region->path) != likely || !may_be_program(source, region))
                continue;
            const struct cp_backend *backend = probe_region(source, region, identity);
            if (backend && !backend->limit)
                return backend;
            if (backend && !lesser) {
                lesser = backend;
                lesser_identity = *identity;
            }
        }
    }
    *identity = lesser_identity;
    return lesser;
}

const struct cp_backend *cp_backend_by_file_name(const struct cp_source *source)
{
    CP_FOR_EACH(region, &source->regions) {
        if (region->path && cp_is_named_as_runtime(region->path))
            return strstr(cp_path_file_name(region->path), "coreclr") ? &cp_coreclr_backend
                                                                      : &cp_mono_backend;
    }
    return NULL;
}

struct clrpeek_process cp_process_record(struct cp_source *source, const struct cp_backend *backend,
                                         const struct cp_runtime_identity *identity)
{
    return (struct clrpeek_process){
        .pid = source->pid,
        .namespace_pid = source->namespace_pid,
        .runtime = backend->name,
        .version = identity->major_version ? identity->version : NULL,
        .command = source->command,
        .program = cp_source_name_program(source),
    };
}
