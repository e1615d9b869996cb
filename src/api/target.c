#include "api/target.h"

#include "api/backends.h"
#include "api/options.h"
#include "base/allocation.h"
#include "runtime/modules.h"
#include "runtime/native_only.h"
#include "target/core.h"

const char *clrpeek_version(void)
{
    return CP_VERSION;
}

static const char **copy_texts(struct cp_arena *arena, const char *const *texts, size_t count)
{
    const char **copies = cp_arena_new(arena, const char *, count);
    for (size_t i = 0; copies && i < count; i++) {
        copies[i] = cp_arena_strdup(arena, texts[i]);
        if (!copies[i])
            return NULL;
    }
    return copies;
}

static cp_status open_symbol_readers(struct clrpeek_target *target,
                                     const struct clrpeek_target_options *options,
                                     uint64_t runtime_image, struct clrpeek_error *error)
{
    size_t count = options->symbol_folder_count;
    const char *const *folders = options->symbol_folders;
    target->user_code.pattern_count = options->user_code_count;
    target->user_code.patterns =
        copy_texts(&target->arena, options->user_code, options->user_code_count);
    if (!target->user_code.patterns)
        return cp_fail_no_memory(error);

    cp_images_init(&target->images, target->source, folders, count, &target->user_code);
    target->native_options =
        (struct cp_native_options){folders, count, options->flags & CLRPEEK_TARGET_NATIVE_LINES,
                                   .runtime_image = runtime_image};
    return cp_native_create(target->source, &target->native_options, &target->native, error);
}

static cp_status refuse_unmanaged(struct cp_source *source, struct clrpeek_error *error)
{
    /* A container's first process is often a shell or an init that starts the real one. */
    int32_t descendant = source->live ? cp_find_managed_descendant(source->pid) : 0;
    if (descendant)
        return cp_fail(error, CLRPEEK_NOT_MANAGED,
                       "process %d is not a .NET process, but it started one: try %d", source->pid,
                       descendant);
    if (source->live)
        return cp_fail(error, CLRPEEK_NOT_MANAGED,
                       "process %d is not a .NET process; `clrpeek ps` lists those that are",
                       source->pid);

    if (source->notes.gaps && source->notes.texts.count)
        return cp_fail(error, CLRPEEK_TRUNCATED, "no runtime can be found in what is left: %s",
                       source->notes.texts.items[0]);
    /* A single-file program holds the runtime, and is the first file. */
    const struct cp_region *likeliest = NULL;
    CP_FOR_EACH(region, &source->regions) {
        if (cp_region_has_file(region) && (!likeliest || cp_is_named_as_runtime(region->path)))
            likeliest = region;
    }
    cp_status status = likeliest ? cp_source_require_runtime(source, likeliest, error) : CLRPEEK_OK;
    if (status)
        return status;
    return cp_fail(error, CLRPEEK_NOT_MANAGED, "this is not the core of a .NET process");
}

static void fill_info(struct clrpeek_target *target)
{
    struct cp_source *source = target->source;
    const struct cp_crash *crash = &source->crash;
    target->process =
        cp_process_record(source, target->runtime->backend, &target->runtime->identity);
    target->crash = (struct clrpeek_crash){.signal = crash->signal,
                                           .tid = crash->tid,
                                           .has_address = crash->has_address,
                                           .address = crash->address};
    target->info = (struct clrpeek_target_info){.process = &target->process,
                                                .arch = source->cpu->name,
                                                .crash = crash->signal ? &target->crash : NULL,
                                                .is_live = source->live,
                                                .runtime_problem = target->runtime->problem};
}

static cp_status pass_module(CP_UNUSED void *context,
                             CP_UNUSED const struct cp_loaded_module *module)
{
    return CLRPEEK_OK;
}

cp_status cp_target_consult_runtime(struct clrpeek_target *target, struct clrpeek_error *error)
{
    return cp_target_visit_modules(target, NULL, error);
}

cp_status cp_target_visit_modules(struct clrpeek_target *target, cp_module_visitor *visit,
                                  struct clrpeek_error *error)
{
    const struct cp_module_ops *ops = target->runtime->backend->modules;
    if (!ops)
        return CLRPEEK_OK;
    CP_IGNORE_HOLES();
    struct clrpeek_snapshot *snapshot = NULL;
    cp_status status = clrpeek_snapshot_take(target, NULL, &snapshot, error);
    if (!status)
        status = ops->list_modules(target->runtime, visit ?: pass_module, NULL, error);
    clrpeek_snapshot_free(snapshot);
    return status;
}

static cp_status place_assemblies(struct clrpeek_target *target, struct clrpeek_error *error)
{
    struct clrpeek_error cause;
    if (cp_target_consult_runtime(target, &cause))
        cp_note_gap(&target->source->notes, CP_FILE_UNUSABLE,
                    "the files of the assemblies are not known: %s", cause.message);
    return cp_source_place_assemblies(target->source, error);
}

/* The kernel writes the runtime's data near the end of a core, but the crash and each thread's
 * registers at the start. */
static cp_status open_cut_core(struct clrpeek_target *target, struct cp_runtime *common,
                               struct clrpeek_error *error)
{
    const struct cp_source *source = target->source;
    const char *loss = source->notes.texts.count ? source->notes.texts.items[0] : "it is cut short";
    if (!common->backend)
        common->backend = cp_backend_by_file_name(source);
    if (!common->backend)
        return cp_fail(error, CLRPEEK_TRUNCATED, "no runtime can be found in what is left: %s",
                       loss);
    const char *reason =
        cp_arena_printf(&target->arena, "the runtime's own data is lost: %s", loss);
    return reason ? cp_native_only_stand_in(common, reason, &target->runtime, error)
                  : cp_fail_no_memory(error);
}

/* A runtime that is unknown or damaged gets the native-only back end. One that is still starting,
 * or whose file must first be brought, is refused, since the user can then have all of it. */
static cp_status open_backend(struct clrpeek_target *target, struct cp_runtime *common,
                              struct clrpeek_error *error)
{
    struct clrpeek_error cause = {0};
    cp_status status = common->backend ? common->backend->open(common, &target->runtime, &cause)
                                       : CLRPEEK_TRUNCATED;
    if (status == CLRPEEK_TRUNCATED && target->source->is_cut_short)
        return open_cut_core(target, common, error);
    if (status == CLRPEEK_UNSUPPORTED || status == CLRPEEK_CORRUPT || status == CLRPEEK_UNMAPPED ||
        status == CLRPEEK_LIMIT)
        return cp_native_only_stand_in(common, cause.message, &target->runtime, error);
    if (status && error)
        *error = cause;
    return status;
}

static cp_status open_runtime(struct clrpeek_target *target,
                              const struct clrpeek_target_options *options,
                              struct clrpeek_error *error)
{
    struct cp_runtime common = {.source = target->source, .images = &target->images};
    common.backend = cp_backend_find(target->source, &common.identity);
    if (!common.backend && !target->source->is_cut_short)
        return refuse_unmanaged(target->source, error);

    cp_status status =
        open_symbol_readers(target, options, common.identity.image.range.start, error);
    common.native = target->native;
    struct cp_notes *const notes = &target->source->notes;
    CP_WATCH_HOLES(cp_core_holes(target->source, &notes));
    if (!status)
        status = open_backend(target, &common, error);
    if (!status && target->source->lacks_file_list)
        status = place_assemblies(target, error);
    if (status)
        return status;
    fill_info(target);
    cp_user_code_load(&target->user_code, target->source, target->process.program);
    return CLRPEEK_OK;
}

static cp_status open_core(struct clrpeek_target *target, const char *path,
                           const struct clrpeek_target_options *options, struct cp_servers *servers,
                           struct clrpeek_error *error)
{
    struct cp_stores_options stores = {options->symbol_folders, options->symbol_folder_count,
                                       servers};
    cp_status status = cp_source_open_core(path, options->sysroot, &target->source, error);
    return status ? status
                  : cp_source_use_stores(target->source, path, options->sysroot, &stores, error);
}

cp_status cp_target_open(int32_t pid, const char *path, const struct clrpeek_target_options *given,
                         struct clrpeek_target **target, struct clrpeek_error *error)
{
    return cp_target_open_with(pid, path, given, NULL, target, error);
}

cp_status cp_target_open_with(int32_t pid, const char *path,
                              const struct clrpeek_target_options *given,
                              struct cp_servers *servers, struct clrpeek_target **target,
                              struct clrpeek_error *error)
{
    *target = NULL;
    struct clrpeek_target_options options;
    cp_status status =
        cp_options_copy(given, &options, sizeof(options), CLRPEEK_TARGET_NATIVE_LINES, error);
    if (status)
        return status;
    struct clrpeek_target *opened = *target = calloc(1, sizeof(*opened));
    if (!opened)
        return cp_fail_no_memory(error);

    CP_WATCH_ALLOCATIONS(&opened->ran_out);
    options.symbol_folders =
        copy_texts(&opened->arena, options.symbol_folders, options.symbol_folder_count);
    if (!options.symbol_folders)
        return cp_fail_no_memory(error);
    status = path ? open_core(opened, path, &options, servers, error)
                  : cp_source_open_process(pid, &opened->source, error);
    if (!status) {
        status = cp_source_conclude(opened->source, open_runtime(opened, &options, error), error);
        cp_notes_merge(&opened->notes, &opened->source->notes);
    }
    /* Whatever was not found may well be there. */
    if (opened->ran_out)
        status = cp_fail_no_memory(error);
    /* Whatever else went wrong is then only a consequence. */
    if (opened->source && opened->source->was_lost)
        status = cp_fail(error, CLRPEEK_GONE, "process %d has exited", opened->source->pid);
    return status;
}

static cp_status open_target(int32_t pid, const char *path,
                             const struct clrpeek_target_options *options,
                             struct clrpeek_target **target, struct clrpeek_error *error)
{
    struct clrpeek_target *opened;
    cp_status status = cp_target_open(pid, path, options, &opened, error);
    if (status)
        clrpeek_target_close(opened);
    else
        *target = opened;
    return status;
}

enum clrpeek_status clrpeek_target_open_process(int32_t pid,
                                                const struct clrpeek_target_options *options,
                                                struct clrpeek_target **target,
                                                struct clrpeek_error *error)
{
    return open_target(pid, NULL, options, target, error);
}

enum clrpeek_status clrpeek_target_open_core(const char *path,
                                             const struct clrpeek_target_options *options,
                                             struct clrpeek_target **target,
                                             struct clrpeek_error *error)
{
    if (!path)
        return cp_fail(error, CLRPEEK_INVALID, "the core's path is NULL");
    return open_target(0, path, options, target, error);
}

void clrpeek_target_close(struct clrpeek_target *target)
{
    if (!target)
        return;
    clrpeek_snapshot_free(target->snapshot);
    if (target->runtime)
        target->runtime->backend->close(target->runtime);
    if (target->native)
        cp_native_destroy(target->native);
    if (target->source)
        cp_source_close(target->source);
    cp_user_code_deinit(&target->user_code);
    cp_notes_deinit(&target->notes);
    cp_arena_deinit(&target->arena);
    free(target);
}

const struct clrpeek_target_info *clrpeek_target_describe(const struct clrpeek_target *target)
{
    return &target->info;
}
