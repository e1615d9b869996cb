#include "runtime/user_code.h"

#include <fnmatch.h>
#include <strings.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "format/deps.h"
#include "format/pe.h"
#include "target/elf_image.h"
#include "target/program.h"

enum {
    /* Of all the files together. A large program's deps.json has about one megabyte. */
    DEPS_MEGABYTES_MAX = 16,
    HOST_DATA_MAX = 4 << 20,
};

/* ---- What deps.json lists ---- */

struct listed {
    const char *name;
    size_t length;
    enum clrpeek_origin origin;
};

struct loader {
    struct cp_user_code *code;
    struct cp_source *source;
    uint64_t bytes_left;
    struct cp_map tried; /* by the address of a path, of which a source keeps one copy */
};

/* The length of an assembly's name, given that of its file. */
static size_t stem_length(const char *name)
{
    const char *dot = strrchr(name, '.');
    bool has_suffix = dot && (strcasecmp(dot, ".dll") == 0 || strcasecmp(dot, ".exe") == 0);
    return has_suffix ? (size_t)(dot - name) : strlen(name);
}

static struct listed *find_listed(const struct cp_user_code *code, const void *name, size_t length)
{
    struct listed *found = cp_map_get(&code->listed, cp_hash_bytes(name, length));
    return found && found->length == length && memcmp(found->name, name, length) == 0 ? found
                                                                                      : NULL;
}

static void add_listed(void *context, struct cp_span name, enum clrpeek_origin origin)
{
    struct cp_user_code *code = context;
    struct listed *known = find_listed(code, name.data, name.size);
    if (known) {
        /* A plug-in may have one of the program's projects as a package. */
        if (origin == CLRPEEK_ORIGIN_USER)
            known->origin = origin;
        return;
    }
    struct listed entry = {cp_arena_strndup(&code->arena, (const char *)name.data, name.size),
                           name.size, origin};
    struct listed *kept = entry.name ? cp_arena_copy(&code->arena, &entry, sizeof(entry)) : NULL;
    if (!kept || !cp_map_put(&code->listed, cp_hash_bytes(name.data, name.size), kept))
        cp_allocation_failed();
}

/* As much of that part as the file has. */
static struct cp_span read_part(struct cp_arena *arena, int fd, uint64_t offset, uint64_t size)
{
    uint8_t *bytes = cp_arena_alloc(arena, size + 1, 1);
    ssize_t done = bytes ? pread(fd, bytes, size, (off_t)offset) : 0;
    return (struct cp_span){bytes, done > 0 ? (size_t)done : 0};
}

static void read_deps(struct loader *loader, const char *path, int fd, uint64_t offset,
                      uint64_t size)
{
    CP_CLEANUP(cp_arena_deinit) struct cp_arena scratch = {0};
    struct clrpeek_error error;
    cp_status status;
    if (size > loader->bytes_left) {
        status =
            cp_fail(&error, CLRPEEK_LIMIT, "it would pass the limit of %d MB", DEPS_MEGABYTES_MAX);
    } else {
        loader->bytes_left -= size;
        status =
            cp_deps_visit(read_part(&scratch, fd, offset, size), add_listed, loader->code, &error);
    }
    if (status)
        cp_note_warning(&loader->source->notes, CP_FILE_UNUSABLE,
                        "the list of projects in %s was not used: %s", path, error.message);
}

static void read_deps_beside(struct loader *loader, const char *assembly_path)
{
    CP_AUTO_TEXT struct cp_text path = {0};
    cp_text_append_bytes(&path, assembly_path, stem_length(assembly_path));
    cp_text_append(&path, ".deps.json");
    int fd;
    if (path.failed || cp_source_open_path(loader->source, path.data, &fd, NULL))
        return;
    CP_AUTO_CLOSE int opened = fd;
    struct stat info;
    if (fstat(opened, &info) == 0)
        read_deps(loader, path.data, opened, 0, (uint64_t)info.st_size);
}

/* The assemblies of a bundle are mapped from the same file, and may lie below it. */
static bool find_host(struct cp_source *source, const char *executable, struct cp_elf_image *host)
{
    CP_FOR_EACH(region, &source->regions) {
        if (region->path && strcmp(region->path, executable) == 0 &&
            cp_elf_image_read(source, region, host))
            return true;
    }
    return false;
}

static void read_bundled_deps(struct loader *loader, const char *executable)
{
    struct cp_elf_image host;
    if (!find_host(loader->source, executable, &host))
        return;
    const struct cp_region *data = cp_source_find_region(loader->source, host.data.start);
    int fd;
    if (!data || cp_source_open_path(loader->source, executable, &fd, NULL))
        return;
    CP_AUTO_CLOSE int opened = fd;
    CP_CLEANUP(cp_arena_deinit) struct cp_arena scratch = {0};
    uint64_t header = cp_bundle_find_header(
        read_part(&scratch, opened, cp_region_offset_of(data, host.data.start),
                  cp_min(cp_range_size(host.data), HOST_DATA_MAX)));
    uint64_t offset, size;
    if (header && cp_bundle_find_deps(read_part(&scratch, opened, header, CP_BUNDLE_HEADER_MAX),
                                      &offset, &size))
        read_deps(loader, executable, opened, offset, size);
}

static bool is_entry_assembly(const struct cp_user_code *code, const char *module)
{
    size_t length = stem_length(module);
    return code->program && stem_length(code->program) == length &&
           strncmp(code->program, module, length) == 0;
}

/* It may be a plug-in, with a list of its own. */
static bool is_unlisted(const struct cp_user_code *code, const char *module)
{
    return !find_listed(code, module, stem_length(module));
}

static void read_deps_of(struct loader *loader,
                         bool (*is_wanted)(const struct cp_user_code *code, const char *module))
{
    CP_FOR_EACH(region, &loader->source->regions) {
        const char *path = region->path;
        if (!cp_region_has_file(region) || !path[stem_length(path)] ||
            cp_map_get(&loader->tried, (uintptr_t)path) || cp_is_framework_path(path) ||
            !is_wanted(loader->code, cp_path_file_name(path)))
            continue;
        if (!cp_map_put(&loader->tried, (uintptr_t)path, loader))
            return;
        read_deps_beside(loader, path);
    }
}

void cp_user_code_load(struct cp_user_code *code, struct cp_source *source, const char *program)
{
    code->program = program ? cp_path_file_name(program) : NULL;
    struct loader loader = {code, source, .bytes_left = (uint64_t)DEPS_MEGABYTES_MAX << 20};
    const char *own_host = cp_source_find_own_host(source);
    if (own_host)
        read_bundled_deps(&loader, own_host);
    read_deps_of(&loader, is_entry_assembly);
    read_deps_of(&loader, is_unlisted);
    cp_map_deinit(&loader.tried);
}

void cp_user_code_deinit(struct cp_user_code *code)
{
    cp_map_deinit(&code->listed);
    cp_arena_deinit(&code->arena);
}

/* ---- Judging an assembly ---- */

static bool is_asked_for(const struct cp_user_code *code, const char *module)
{
    CP_AUTO_TEXT struct cp_text stem = {0};
    cp_text_append_bytes(&stem, module, stem_length(module));
    for (size_t i = 0; i < code->pattern_count && stem.data; i++) {
        if (fnmatch(code->patterns[i], stem.data, FNM_CASEFOLD) == 0 ||
            fnmatch(code->patterns[i], module, FNM_CASEFOLD) == 0)
            return true;
    }
    return false;
}

static bool has_framework_name(const char *module)
{
    static const char *const prefixes[] = {"System.", "Microsoft.", "Mono.", "mscorlib.",
                                           "netstandard."};
    for (size_t i = 0; i < CP_COUNT_OF(prefixes); i++) {
        if (cp_starts_with(module, prefixes[i]))
            return true;
    }
    return false;
}

/* As Shop.Data.dll is after Shop.Web.dll. */
static bool is_named_after_program(const struct cp_user_code *code, const char *module)
{
    size_t length = strcspn(module, ".");
    return code->program && strcspn(code->program, ".") == length &&
           strncmp(code->program, module, length) == 0;
}

static bool has_strong_name(const struct cp_assembly *assembly)
{
    const struct cp_metadata *metadata = cp_assembly_metadata(assembly);
    return cp_metadata_cell_blob(metadata, CP_COLUMN_ASSEMBLY_PUBLIC_KEY, 1).size != 0;
}

/* A build leaves its own projects' PDBs beside them, and not those of packages. Many packages
 * embed theirs, so that tells nothing. */
static bool has_symbol_file(struct cp_assembly *assembly)
{
    return !cp_pe_symbols(cp_assembly_image(assembly)).embedded.data &&
           cp_assembly_symbol_state(assembly, NULL) != CP_SYMBOLS_ABSENT &&
           !cp_assembly_has_pdb_from_store(assembly);
}

enum clrpeek_origin cp_user_code_judge(const struct cp_user_code *code, const char *module,
                                       const char *path, struct cp_assembly *assembly)
{
    if (is_asked_for(code, module))
        return CLRPEEK_ORIGIN_USER;
    if (path && cp_is_framework_path(path))
        return CLRPEEK_ORIGIN_FRAMEWORK;
    const struct listed *listed = find_listed(code, module, stem_length(module));
    if (listed)
        return listed->origin;

    /* The framework and most packages have strong names, and few programs do. */
    if (assembly && (cp_assembly_image(assembly)->has_entry_point || !has_strong_name(assembly)))
        return CLRPEEK_ORIGIN_USER;
    if (has_framework_name(module))
        return CLRPEEK_ORIGIN_FRAMEWORK;
    if (is_named_after_program(code, module))
        return CLRPEEK_ORIGIN_USER;
    if (!assembly)
        return CLRPEEK_ORIGIN_UNKNOWN;
    return has_symbol_file(assembly) ? CLRPEEK_ORIGIN_USER : CLRPEEK_ORIGIN_PACKAGE;
}
