/* The files that a core's process had mapped, and whether those on disk are the same. */
#include "target/core_files.h"

#include "base/file.h"
#include "base/text.h"
#include "target/root.h"

enum {
    /* A single-file program holds a few hundred. */
    RECORDS_MAX = 4096
};

static struct cp_core_file *file_behind(const struct cp_core *core, const struct cp_region *region)
{
    return region ? cp_map_get(&core->files, (uintptr_t)region->path) : NULL;
}

bool cp_core_index_files(struct cp_core *core)
{
    CP_FOR_EACH(region, &core->source.regions) {
        if (!region->path || region->path[0] != '/')
            continue;
        struct cp_core_file *file = file_behind(core, region);
        if (!file && (!(file = cp_arena_new(&core->source.arena, struct cp_core_file, 1)) ||
                      !cp_map_put(&core->files, (uintptr_t)region->path, file)))
            return false;
        if (!cp_vector_push(&file->mappings, region))
            return false;
    }
    return true;
}

struct candidate {
    struct cp_file_copy *copy;
    struct cp_file_traits traits;
    bool verified;
    bool has_unsure_assembly;
};

static void release_candidate(struct candidate *candidate)
{
    cp_file_copy_close(&candidate->copy);
}

static bool is_same_build(const struct cp_core *core, const struct cp_core_file *file,
                          struct candidate *candidate)
{
    enum cp_likeness whole = cp_core_compare_file(core, file, candidate->copy, &candidate->traits);
    if (whole == CP_LIKENESS_DIFFERENT)
        return false;
    candidate->verified = whole == CP_LIKENESS_SAME;
    bool is_assembly = candidate->traits.is_assembly;
    /* Every single-file program for one runtime has the same build id. */
    CP_FOR_EACH(record, &file->records) {
        enum cp_likeness part = cp_core_compare_assembly(core, file, candidate->copy, record);
        if (part == CP_LIKENESS_DIFFERENT)
            return false;
        candidate->verified |= is_assembly && part == CP_LIKENESS_SAME;
        candidate->has_unsure_assembly |= part == CP_LIKENESS_UNKNOWN;
    }
    if (is_assembly)
        candidate->has_unsure_assembly = !candidate->verified;
    /* A deleted file's name now belongs to another, unless that proves to be a copy. */
    return candidate->verified || !(file->mappings.items[0]->flags & CP_REGION_DELETED);
}

/* All readers of a module share one copy, so they see the version that was compared. */
static cp_status copy_from_disk(struct cp_core *core, const struct cp_core_file *file,
                                struct cp_file_copy **copy, struct clrpeek_error *error)
{
    if (file->copy) {
        *copy = cp_file_copy_share(file->copy);
        return CLRPEEK_OK;
    }
    const char *path = file->mappings.items[0]->path;
    CP_AUTO_CLOSE int fd = -1;
    cp_status status = cp_root_open(core->root, path, &fd, error);
    return status ? status : cp_file_copy_open(fd, path, &core->source.watch, copy, error);
}

/* Whether the process had the file from the same release as its runtime: from the same folder, or
 * from that of another framework with the same version. */
static bool came_with_runtime(const struct cp_core *core, const struct cp_core_file *file)
{
    if (!core->runtime_path)
        return false;
    const char *end = cp_path_file_name(core->runtime_path), *start = end - 1;
    while (start > core->runtime_path && *--start != '/') {
    }
    const char *path = file->mappings.items[0]->path;
    size_t length = (size_t)(end - start), own_length = (size_t)(cp_path_file_name(path) - path);
    return length <= own_length && memcmp(path + own_length - length, start, length) == 0;
}

/* A store has many builds of a name, and sizes alone would not tell one patch from the next. */
static bool may_come_from_store(const struct cp_core *core, const struct cp_core_file *file,
                                const struct candidate *candidate, bool is_of_runtime)
{
    return (candidate->verified && !candidate->has_unsure_assembly) ||
           (is_of_runtime && came_with_runtime(core, file));
}

struct quest {
    const struct cp_core *core;
    const struct cp_core_file *file;
    bool is_of_runtime; /* the last candidate was */
};

static const char *refuse_binary(void *context, struct cp_file_copy *copy, bool is_of_runtime)
{
    struct quest *quest = context;
    quest->is_of_runtime = is_of_runtime;
    struct candidate candidate = {copy, .traits = cp_file_traits_of(copy->bytes, copy)};
    if (!candidate.traits.is_module || candidate.traits.stored_end > copy->bytes.size)
        return "is not a whole library or assembly";
    if (!is_same_build(quest->core, quest->file, &candidate))
        return "is another build";
    if (!may_come_from_store(quest->core, quest->file, &candidate, is_of_runtime))
        return "cannot be told from another build by what the core holds";
    return NULL;
}

/* True if the file has a new copy. A new record is a reason to search again, and may have refuted
 * the last find: a single-file program is needed before its assemblies are known. */
static bool search_stores(struct cp_core *core, struct cp_core_file *file)
{
    if (!core->source.stores || file->searches > file->records.count ||
        !cp_region_has_file(file->mappings.items[0]))
        return false;
    file->searches = file->records.count + 1;
    const char *path = file->mappings.items[0]->path;
    struct cp_file_identity identity = cp_core_file_identity(core, file);
    struct quest quest = {core, file, false};
    struct cp_wanted_file wanted = {.name = cp_path_file_name(path),
                                    .key = cp_file_identity_key(&identity, path),
                                    .refutes_last = file->copy,
                                    .refuse = refuse_binary,
                                    .context = &quest};
    bool has_id = *identity.build_id.hex || *identity.mvid.digits || identity.stamp;
    if (!has_id && !came_with_runtime(core, file))
        return false;
    CP_AUTO_COPY struct cp_file_copy *found =
        cp_source_find_in_stores(&core->source, &wanted, path);
    if (!found)
        return false;
    if (file->copy) {
        if (!cp_vector_push(&file->replaced, file->copy))
            return false;
        file->tried = file->stands_in = false;
    }
    file->copy = cp_file_copy_share(found);
    file->is_from_store = true;
    file->is_of_runtime = quest.is_of_runtime;
    return true;
}

/* Fails with CLRPEEK_NOT_FOUND or CLRPEEK_CHANGED, and no message, if it is missing or differs. */
static cp_status examine(struct cp_core *core, const struct cp_core_file *file,
                         struct candidate *candidate, struct clrpeek_error *error)
{
    cp_status status = copy_from_disk(core, file, &candidate->copy, error);
    if (status)
        return status == CLRPEEK_CORRUPT ? CLRPEEK_CHANGED : status; /* an empty file differs */
    candidate->traits = cp_file_traits_of(candidate->copy->bytes, candidate->copy);
    bool fits = is_same_build(core, file, candidate);
    if (!file->is_from_store)
        return fits ? CLRPEEK_OK : CLRPEEK_CHANGED;
    return fits && may_come_from_store(core, file, candidate, file->is_of_runtime)
               ? CLRPEEK_OK
               : CLRPEEK_NOT_FOUND;
}

/* The caller holds the lock. */
static cp_status open_candidate(struct cp_core *core, struct cp_core_file *file,
                                struct candidate *candidate, struct clrpeek_error *error)
{
    cp_status status = examine(core, file, candidate, error);
    if (status && (!file->copy || file->is_from_store) &&
        !cp_file_copy_has_failed(candidate->copy) && search_stores(core, file)) {
        release_candidate(candidate);
        *candidate = (struct candidate){0};
        status = examine(core, file, candidate, error);
    }
    if (cp_file_copy_has_failed(candidate->copy))
        return cp_fail_changed(error, candidate->copy->path, CP_FILE_TOUCHED);
    if (status == CLRPEEK_NOT_FOUND || status == CLRPEEK_CHANGED)
        return cp_core_fail_without_file(core, file, status, error);
    if (status)
        return status;
    if (candidate->has_unsure_assembly)
        cp_note_warning(&core->source.notes, CP_FILE_UNVERIFIED,
                        "the core identifies some assemblies only by their sizes; make sure that "
                        "those that `clrpeek files` calls unconfirmed are the ones that ran");
    if (!file->copy && candidate->traits.is_module)
        file->copy = cp_file_copy_share(candidate->copy);
    return CLRPEEK_OK;
}

cp_status cp_core_copy_mapped(struct cp_source *source, const struct cp_region *region,
                              struct cp_file_copy **copy, bool *verified,
                              struct clrpeek_error *error)
{
    struct cp_core *core = cp_core_of(source);
    struct cp_core_file *file = file_behind(core, region);
    if (!file)
        return cp_fail(error, CLRPEEK_NOT_FOUND, "the process had not mapped %s", region->path);
    CP_CLEANUP(release_candidate) struct candidate candidate = {0};
    pthread_mutex_lock(&core->lock);
    cp_status status = open_candidate(core, file, &candidate, error);
    pthread_mutex_unlock(&core->lock);
    if (status)
        return status;
    *verified = candidate.verified;
    *copy = cp_file_copy_share(candidate.copy);
    return CLRPEEK_OK;
}

/* The caller holds the lock. */
static const char *find_doubt(struct cp_core *core, const struct cp_core_file *file,
                              const struct cp_region *region, uint64_t address)
{
    struct cp_assembly_record record = {.address = address};
    CP_FOR_EACH(known, &file->records) {
        if (known->address == address)
            record = *known;
    }
    if (cp_core_compare_assembly(core, file, file->copy, &record) == CP_LIKENESS_SAME)
        return NULL;
    return cp_core_search_for_build(core, file->copy, cp_region_offset_of(region, address));
}

const char *cp_core_doubt_assembly(struct cp_source *source, uint64_t address)
{
    struct cp_core *core = cp_core_of(source);
    const struct cp_region *region = cp_source_find_region(source, address);
    struct cp_core_file *file = file_behind(core, region);
    if (!file)
        return NULL;
    pthread_mutex_lock(&core->lock);
    const char *doubt = cp_map_get(&file->doubts, address);
    if (!doubt && file->copy) {
        doubt = find_doubt(core, file, region, address);
        CP_UNUSED bool is_kept = cp_map_put(&file->doubts, address, (void *)(doubt ? doubt : ""));
    }
    pthread_mutex_unlock(&core->lock);
    return doubt && *doubt ? doubt : NULL;
}

struct cp_file_identity cp_core_identify(struct cp_source *source, const struct cp_region *region)
{
    struct cp_core *core = cp_core_of(source);
    struct cp_core_file *file = file_behind(core, region);
    if (!file)
        return (struct cp_file_identity){0};
    pthread_mutex_lock(&core->lock);
    struct cp_file_identity identity = cp_core_file_identity(core, file);
    pthread_mutex_unlock(&core->lock);
    return identity;
}

static void add_record(struct cp_core *core, struct cp_core_file *file,
                       const struct cp_assembly_record *record)
{
    CP_FOR_EACH(known, &file->records) {
        if (known->address == record->address)
            return;
    }
    struct cp_assembly_record kept = *record;
    kept.path = NULL;
    if (file->records.count == RECORDS_MAX || !cp_vector_push(&file->records, kept))
        cp_note_gap(&core->source.notes, CP_FILE_UNVERIFIED,
                    "some assemblies could not be checked against the core");
    /* The search for the runtime may already have read from the file. */
    if (!file->stands_in)
        return;
    enum cp_likeness likeness = cp_core_compare_assembly(core, file, file->copy, record);
    bool needs_proof = file->is_from_store && !file->is_of_runtime;
    if (likeness == CP_LIKENESS_DIFFERENT || (likeness == CP_LIKENESS_UNKNOWN && needs_proof)) {
        file->stands_in = false;
        file->tried = !file->is_from_store; /* the stores may have another */
    }
}

void cp_core_expect_assembly(struct cp_source *source, const struct cp_assembly_record *record)
{
    struct cp_core *core = cp_core_of(source);
    struct cp_core_file *file = file_behind(core, cp_source_find_region(source, record->address));
    pthread_mutex_lock(&core->lock);
    if (file)
        add_record(core, file, record);
    else if (source->lacks_file_list)
        cp_core_await_assembly(core, record);
    pthread_mutex_unlock(&core->lock);
}

static void load_stand_in(struct cp_core *core, struct cp_core_file *file)
{
    struct clrpeek_error error;
    CP_CLEANUP(release_candidate) struct candidate candidate = {0};
    cp_status status = open_candidate(core, file, &candidate, &error);
    file->tried = true;
    if (status && cp_region_has_file(file->mappings.items[0]))
        cp_note_warning(&core->source.notes, CP_FILE_UNUSABLE, "%s", error.message);
    if (status || !candidate.traits.is_module)
        return;
    if (!candidate.verified && !candidate.traits.is_assembly)
        cp_note_warning(&core->source.notes, CP_FILE_UNVERIFIED,
                        "the core holds no build id of some libraries, so those on disk were "
                        "checked only by size");
    file->traits = candidate.traits;
    file->stands_in = true;
}

/* Whether the region is another section of an assembly that was mapped section by section. With
 * large pages, they may all show the same page of the file. */
static bool is_other_section(const struct cp_core_file *file, const struct cp_region *region,
                             const struct cp_writable_part *part)
{
    if (!file->traits.is_assembly)
        return false;
    CP_FOR_EACH(record, &file->records) {
        uint64_t start = record->address + part->address;
        if (region->range.start - record->address < record->image_size)
            return start >= region->range.end ||
                   start + cp_range_size(part->stored) <= region->range.start;
    }
    return false;
}

/* A region's own flags do not settle it: relocated data is often made read-only afterwards. */
static bool may_be_modified(const struct cp_core_file *file, const struct cp_region *region,
                            uint64_t page_size)
{
    /* In a small library, code and data share pages of the file. Only the address tells. */
    const struct cp_region *first = file->mappings.items[0];
    if (first->file_offset == 0 &&
        region->range.end - first->range.start <= file->traits.read_only_size)
        return false;
    for (size_t i = 0; i < file->traits.writable_count; i++) {
        const struct cp_writable_part *part = &file->traits.writable[i];
        if (cp_align_down(part->stored.start, page_size) <= region->file_offset &&
            cp_region_offset_of(region, region->range.end) <=
                cp_align_up(part->stored.end, page_size) &&
            !is_other_section(file, region, part))
            return true;
    }
    return false;
}

struct cp_span cp_core_substitute(struct cp_core *core, uint64_t address, uint64_t size)
{
    const struct cp_region *region = cp_source_find_region(&core->source, address);
    struct cp_core_file *file = file_behind(core, region);
    if (!file || !(region->flags & CP_REGION_READ))
        return (struct cp_span){0};
    bool is_writable = region->flags & CP_REGION_WRITE;
    if (is_writable && !core->source.reads_assembly_constants)
        return (struct cp_span){0};

    pthread_mutex_lock(&core->lock);
    if (!file->tried)
        load_stand_in(core, file);
    bool is_constant = core->source.reads_assembly_constants && file->traits.is_assembly;
    bool stands_in =
        file->stands_in &&
        (is_constant || !(is_writable || may_be_modified(file, region, core->source.page_size)));
    struct cp_file_copy *copy = file->copy;
    pthread_mutex_unlock(&core->lock);
    if (!stands_in)
        return (struct cp_span){0};
    struct cp_span rest = cp_span_from(copy->bytes, cp_region_offset_of(region, address));
    return cp_file_load_start(copy, rest, cp_min(size, region->range.end - address));
}

cp_status cp_source_use_stores(struct cp_source *source, const char *path, const char *sysroot,
                               const struct cp_stores_options *options, struct clrpeek_error *error)
{
    struct cp_core *core = cp_core_of(source);
    struct cp_file_identity runtime = {0};
    CP_FOR_EACH(region, &source->regions) {
        const char *name = cp_region_has_file(region) ? cp_path_file_name(region->path) : "";
        core->uses_musl |= cp_starts_with(name, "ld-musl-");
        if (!core->runtime_path && strcmp(name, CP_CORECLR_FILE) == 0) {
            core->runtime_path = region->path;
            runtime = cp_core_identify(source, region);
        }
    }
    source->stores = cp_stores_create(options, source->cpu, runtime.build_id.hex, &source->watch);
    source->fetch_command = cp_core_spell_fetch(&source->arena, path, sysroot, options);
    return source->stores && source->fetch_command ? CLRPEEK_OK : cp_fail_no_memory(error);
}

struct cp_file_copy *cp_source_find_in_stores(struct cp_source *source,
                                              const struct cp_wanted_file *wanted, const char *path)
{
    if (!source->stores)
        return NULL;
    return cp_stores_find(source->stores, wanted, path && strstr(path, "/shared/Microsoft."));
}

bool cp_source_is_from_store(struct cp_source *source, const struct cp_region *region)
{
    if (!source->stores)
        return false;
    struct cp_core *core = cp_core_of(source);
    const struct cp_core_file *file = file_behind(core, region);
    pthread_mutex_lock(&core->lock);
    bool is_from_store = file && file->is_from_store;
    pthread_mutex_unlock(&core->lock);
    return is_from_store;
}

void cp_core_release_files(struct cp_core *core)
{
    for (size_t i = 0; i < core->files.capacity; i++) {
        struct cp_core_file *file = core->files.entries[i].value;
        if (file) {
            cp_vector_deinit(&file->mappings);
            cp_vector_deinit(&file->records);
            cp_map_deinit(&file->doubts);
            cp_file_copy_close(&file->copy);
            CP_FOR_EACH(copy, &file->replaced)
                cp_file_copy_close(copy);
            cp_vector_deinit(&file->replaced);
        }
    }
    cp_map_deinit(&core->files);
}
