#include "api/backends.h"
#include "api/cut_core.h"
#include "api/handles.h"
#include "api/options.h"
#include "base/shortage.h"

const char *clrpeek_version(void)
{
    return CP_VERSION;
}

static cp_status open_symbol_readers(struct clrpeek_target *target,
                                     const struct clrpeek_target_options *options,
                                     struct clrpeek_error *error)
{
    size_t count = options->symbol_folder_count;
    const char **folders = cp_arena_new(&target->arena, const char *, count);
    if (!folders)
        return cp_fail_no_memory(error);
    for (size_t i = 0; i < count; i++) {
        folders[i] = cp_arena_strdup(&target->arena, options->symbol_folders[i]);
        if (!folders[i])
            return cp_fail_no_memory(error);
    }

    cp_images_init(&target->images, target->source, folders, count);
    target->native_options =
        (struct cp_native_options){folders, count, options->flags & CLRPEEK_TARGET_NATIVE_LINES};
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

    if (source->notes.incomplete && source->notes.texts.count)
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
    const struct cp_source *source = target->source;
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
                                                .is_live = source->live};
}

static cp_status open_runtime(struct clrpeek_target *target,
                              const struct clrpeek_target_options *options,
                              struct clrpeek_error *error)
{
    struct cp_runtime common = {.source = target->source, .images = &target->images};
    common.backend = cp_backend_find(target->source, &common.identity);
    bool is_cut = target->source->is_cut_short;
    if (!common.backend && !is_cut)
        return refuse_unmanaged(target->source, error);

    cp_status status = open_symbol_readers(target, options, error);
    common.native = target->native;
    if (!status && common.backend)
        status = common.backend->open(&common, &target->runtime, error);
    if (is_cut && (status == CLRPEEK_TRUNCATED || (!status && !common.backend)))
        status = cp_cut_core_open(target, &common, error);
    if (!status)
        fill_info(target);
    return status;
}

cp_status cp_target_open(int32_t pid, const char *path, const struct clrpeek_target_options *given,
                         struct clrpeek_target **target, struct clrpeek_error *error)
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

    uint64_t shortages = cp_shortage_count();
    status = path ? cp_source_open_core(path, options.sysroot, &opened->source, error)
                  : cp_source_open_process(pid, &opened->source, error);
    if (!status) {
        opened->source->shortages = shortages;
        status = open_runtime(opened, &options, error);
    }
    /* Whatever was not found may well be there. */
    if (cp_shortage_count() != shortages)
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
    cp_arena_deinit(&target->arena);
    free(target);
}

const struct clrpeek_target_info *clrpeek_target_describe(const struct clrpeek_target *target)
{
    return &target->info;
}
