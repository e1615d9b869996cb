#include <clrpeek/files.h>

#include "api/options.h"
#include "api/target.h"
#include "runtime/modules.h"
#include "target/program.h"

struct file_list {
    struct clrpeek_files public;
    struct clrpeek_target *target;
    CP_VECTOR(const struct clrpeek_file *) found;
    struct cp_notes notes;
    struct cp_servers servers; /* zeroed unless files are fetched */
};

static enum clrpeek_file_state check(struct cp_source *source, const struct cp_region *region,
                                     struct cp_file_copy **file, struct clrpeek_error *problem)
{
    bool verified;
    switch (cp_source_copy_mapped(source, region, file, &verified, problem)) {
    case CLRPEEK_OK:
        return verified ? CLRPEEK_FILE_SAME : CLRPEEK_FILE_UNCONFIRMED;
    case CLRPEEK_NOT_FOUND:
        return CLRPEEK_FILE_MISSING;
    case CLRPEEK_CHANGED:
        return CLRPEEK_FILE_DIFFERENT;
    default:
        return CLRPEEK_FILE_UNREADABLE;
    }
}

/* For a file of which a core holds nothing. */
static bool is_named_as_module(const char *path)
{
    const char *suffix = strrchr(path, '.');
    return suffix && (strcmp(suffix, ".dll") == 0 || strcmp(suffix, ".exe") == 0 ||
                      strcmp(suffix, ".so") == 0 || strstr(path, ".so."));
}

/* NULL for an empty text. */
static bool keep_text(struct cp_arena *arena, const char *text, const char **kept)
{
    return !*text || (*kept = cp_arena_strdup(arena, text));
}

/* False when memory runs out. */
static bool add_file(struct file_list *list, const struct cp_region *region)
{
    struct cp_source *source = list->target->source;
    struct cp_file_identity identity = cp_source_identify(source, region);
    if (!identity.is_module && !is_named_as_module(region->path))
        return true;
    struct cp_arena *arena = &list->target->arena;
    struct clrpeek_file *file = cp_arena_new(arena, struct clrpeek_file, 1);
    if (!file)
        return false;
    struct clrpeek_error problem = {0};
    CP_AUTO_COPY struct cp_file_copy *copy = NULL;
    *file = (struct clrpeek_file){.path = region->path,
                                  .size = identity.size,
                                  .pe_stamp = identity.stamp,
                                  .pe_image_size = identity.image_size,
                                  .state = check(source, region, &copy, &problem)};
    struct cp_symbol_key key = cp_file_identity_key(&identity, region->path);
    if (*key.id && !(file->key = cp_arena_printf(arena, CP_KEY_FORMAT, CP_KEY_PARTS(&key))))
        return false;
    bool is_elsewhere = copy && cp_source_is_from_store(source, region);
    return keep_text(arena, is_elsewhere ? copy->path : "", &file->found_at) &&
           keep_text(arena, identity.build_id.hex, &file->build_id) &&
           keep_text(arena, identity.mvid.digits, &file->mvid) &&
           (file->state <= CLRPEEK_FILE_UNCONFIRMED ||
            keep_text(arena, problem.message, &file->problem)) &&
           cp_vector_push(&list->found, file);
}

static int compare_paths(const void *a, const void *b)
{
    return strcmp((*(const struct clrpeek_file *const *)a)->path,
                  (*(const struct clrpeek_file *const *)b)->path);
}

/* The servers' answers are known if they were asked. Otherwise the advice is to ask them. */
static void note_unusable(struct file_list *list)
{
    const struct cp_source *source = list->target->source;
    size_t unusable = 0, keyed = 0;
    const char *server = "URL";
    CP_FOR_EACH(file, &list->found) {
        if ((*file)->state <= CLRPEEK_FILE_UNCONFIRMED)
            continue;
        unusable++;
        keyed += (*file)->key != NULL;
        if ((*file)->key && strcmp(server, "URL") == 0)
            server = cp_likely_symbol_server((*file)->path);
    }
    if (unusable)
        cp_note_gap(&list->notes, CP_FILE_UNUSABLE, "%zu of %zu files cannot be used%s", unusable,
                    list->found.count,
                    source->live
                        ? ""
                        : "; put each at its path under a folder, and give that with --sysroot");
    if (keyed && source->fetch_command && !list->servers.count)
        cp_note_warning(&list->notes, CP_FILE_UNUSABLE,
                        "a symbol server may have %zu of them; ask it with `%s %s`", keyed,
                        source->fetch_command, server);
}

/* The advice for one stands for all, and one command gets all those of the framework. */
static void note_unstamped(struct file_list *list)
{
    const struct clrpeek_file *example = NULL;
    size_t count = 0;
    CP_FOR_EACH(file, &list->found) {
        if ((*file)->state != CLRPEEK_FILE_MISSING || (*file)->key)
            continue;
        count++;
        if (!example ||
            (cp_is_framework_path((*file)->path) && !cp_is_framework_path(example->path)))
            example = *file;
    }
    if (example && !list->target->source->live)
        cp_note_warning(
            &list->notes, CP_FILE_UNUSABLE,
            "the core holds too little of %zu of them to ask a symbol server. For one, %s", count,
            example->problem);
}

static cp_status add_files(struct file_list *list, struct clrpeek_error *error)
{
    CP_CLEANUP(cp_map_deinit) struct cp_map seen = {0};
    CP_FOR_EACH(region, &list->target->source->regions) {
        if (!cp_region_has_file(region) || cp_map_get(&seen, (uintptr_t)region->path))
            continue;
        if (!cp_map_put(&seen, (uintptr_t)region->path, region) || !add_file(list, region))
            return cp_fail_no_memory(error);
    }
    cp_vector_sort(&list->found, compare_paths);
    note_unusable(list);
    note_unstamped(list);
    return CLRPEEK_OK;
}

static cp_status seek_symbols(CP_UNUSED void *context, const struct cp_loaded_module *module)
{
    if (module->image)
        cp_assembly_symbol_state(module->image->assembly, NULL);
    return CLRPEEK_OK;
}

static cp_status conclude_fetching(struct file_list *list, struct clrpeek_error *error)
{
    const struct cp_servers *servers = &list->servers;
    if (servers->failure.status)
        return cp_fail(error, servers->failure.status, "%s", servers->failure.message);
    size_t failed = 0;
    CP_FOR_EACH(download, &servers->downloads)
        failed += (*download)->outcome == CLRPEEK_DOWNLOAD_FAILED;
    cp_notes_merge(&list->notes, &servers->notes);
    if (failed)
        cp_note_gap(&list->notes, CP_FILE_UNUSABLE, "%zu of %zu downloads failed", failed,
                    servers->downloads.count);
    return CLRPEEK_OK;
}

static cp_status fill(struct file_list *list, int32_t pid, const char *path,
                      const struct clrpeek_target_options *options, struct clrpeek_error *error)
{
    struct clrpeek_error cause;
    /* A file is fetched at the moment when it is missed, so one that was fetched can name the next.
     */
    struct cp_servers *servers = list->servers.count ? &list->servers : NULL;
    cp_status status = cp_target_open_with(pid, path, options, servers, &list->target, &cause);
    if (status &&
        (!path || !list->target || !list->target->source || status == CLRPEEK_NO_MEMORY)) {
        if (error)
            *error = cause;
        return status;
    }
    /* A core's own losses come first. Its other notes would only repeat the list. */
    const struct cp_notes *notes = &list->target->source->notes;
    if (notes->gaps && notes->texts.count)
        cp_note_gap(&list->notes, CP_CORE_INCOMPLETE, "%s", notes->texts.items[0]);
    if (!status)
        list->public.target = clrpeek_target_describe(list->target);
    if (status == CLRPEEK_NOT_DUMPED)
        cp_note_gap(&list->notes, CP_FILE_UNUSABLE,
                    "once the runtime's file is there, more can be told of the rest");
    else if (status ||
             (path && cp_target_visit_modules(list->target, servers ? seek_symbols : NULL, &cause)))
        cp_note_failure(&list->notes, CP_FILE_UNUSABLE, &cause);
    status = add_files(list, error);
    if (!status)
        status = conclude_fetching(list, error);
    cp_file_watch_report(&list->target->source->watch, &list->notes);
    return cp_source_conclude(list->target->source, status, error);
}

static cp_status list_files(int32_t pid, const char *path,
                            const struct clrpeek_target_options *options,
                            const struct clrpeek_fetch_options *fetching,
                            const struct clrpeek_files **files, struct clrpeek_error *error)
{
    struct file_list *list = calloc(1, sizeof(*list));
    if (!list)
        return cp_fail_no_memory(error);
    atomic_bool ran_out = false;
    CP_WATCH_ALLOCATIONS(&ran_out);
    cp_status status = fetching ? cp_servers_open(&list->servers, fetching, error) : CLRPEEK_OK;
    if (!status)
        status = fill(list, pid, path, options, error);
    /* A file that was not found may well be there. */
    if (ran_out || (list->target && list->target->ran_out))
        status = cp_fail_no_memory(error);
    if (status) {
        clrpeek_files_free(&list->public);
        return status;
    }
    list->public.files = list->found.items;
    list->public.file_count = list->found.count;
    list->public.warnings = list->notes.texts.items;
    list->public.warning_count = list->notes.texts.count;
    list->public.is_complete = !list->notes.gaps;
    list->public.diagnostics = list->notes.diagnostics.items;
    list->public.diagnostic_count = list->notes.diagnostics.count;
    list->public.downloads = list->servers.downloads.items;
    list->public.download_count = list->servers.downloads.count;
    *files = &list->public;
    return CLRPEEK_OK;
}

enum clrpeek_status clrpeek_files_of_core(const char *path,
                                          const struct clrpeek_target_options *options,
                                          const struct clrpeek_files **files,
                                          struct clrpeek_error *error)
{
    if (!path)
        return cp_fail(error, CLRPEEK_INVALID, "the core's path is NULL");
    return list_files(0, path, options, NULL, files, error);
}

enum clrpeek_status clrpeek_files_fetch(const char *path,
                                        const struct clrpeek_target_options *options,
                                        const struct clrpeek_fetch_options *fetch_options,
                                        const struct clrpeek_files **files,
                                        struct clrpeek_error *error)
{
    if (!path)
        return cp_fail(error, CLRPEEK_INVALID, "the core's path is NULL");
    struct clrpeek_fetch_options fetching;
    cp_status status = cp_options_copy(fetch_options, &fetching, sizeof(fetching), 0, error);
    return status ? status : list_files(0, path, options, &fetching, files, error);
}

enum clrpeek_status clrpeek_files_of_process(int32_t pid,
                                             const struct clrpeek_target_options *options,
                                             const struct clrpeek_files **files,
                                             struct clrpeek_error *error)
{
    return list_files(pid, NULL, options, NULL, files, error);
}

void clrpeek_files_free(const struct clrpeek_files *files)
{
    if (!files)
        return;
    struct file_list *list = CP_CONTAINER_OF(files, struct file_list, public);
    clrpeek_target_close(list->target);
    cp_servers_close(&list->servers);
    cp_vector_deinit(&list->found);
    cp_notes_deinit(&list->notes);
    free(list);
}
