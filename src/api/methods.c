#include <fcntl.h>

#include "analysis/methods/search.h"
#include "api/options.h"
#include "api/question.h"
#include "arch/cpu_choice.h"
#include "arch/host.h"
#include "base/file.h"
#include "format/guid.h"
#include "symbols/frameworks.h"
#include "symbols/pattern.h"

struct clrpeek_assembly {
    struct cp_image image;
    struct cp_file_watch watch;
    struct cp_symbol_search search;
    struct cp_references references;
    const struct cp_cpu *cpu;
    bool is_mono;
    struct cp_notes notes;
    struct cp_answers answers;
    atomic_bool ran_out;
    struct cp_arena arena;
    struct clrpeek_assembly_info info;
};

enum clrpeek_status clrpeek_pattern_parse(const char *text, struct clrpeek_pattern **pattern,
                                          struct clrpeek_error *error)
{
    return cp_pattern_parse(text, pattern, error);
}

void clrpeek_pattern_free(struct clrpeek_pattern *pattern)
{
    cp_pattern_free(pattern);
}

static cp_status copy_method_options(const struct clrpeek_methods_options *given,
                                     struct clrpeek_methods_options *ours,
                                     struct clrpeek_error *error)
{
    cp_status status = cp_options_copy(given, ours, sizeof(*ours),
                                       CLRPEEK_METHODS_LAYOUT | CLRPEEK_METHODS_COMPILED, error);
    if (!status && (ours->spelling > CLRPEEK_SPELLING_MONO_SHORT || ours->padding))
        return cp_fail(error, CLRPEEK_INVALID, "this release does not know that spelling");
    return status;
}

enum clrpeek_status clrpeek_methods_find(struct clrpeek_snapshot *snapshot,
                                         const struct clrpeek_methods_options *options,
                                         const struct clrpeek_methods **methods,
                                         struct clrpeek_error *error)
{
    struct cp_question question;
    cp_question_begin(&question, snapshot);
    const struct clrpeek_methods *found = NULL;
    struct clrpeek_methods_options ours;
    cp_status status = copy_method_options(options, &ours, error);
    if (!status)
        status = cp_runtime_check_limit(snapshot->runtime, error);
    if (!status)
        status = cp_methods_find_in_target(snapshot->runtime, &ours, &found, error);
    return cp_question_answer(&question, status, found, methods, error);
}

struct module_list {
    struct cp_arena *arena;
    CP_VECTOR(const struct clrpeek_module *) found;
    struct clrpeek_error *error;
};

static cp_status add_module(void *context, const struct cp_loaded_module *module)
{
    struct module_list *list = context;
    struct clrpeek_module record = {.name = module->name,
                                    .name_in_memory = module->name_in_memory,
                                    .id = module->id,
                                    .origin = module->origin};
    if (module->image) {
        struct cp_span mvid = cp_metadata_mvid(cp_assembly_metadata(module->image->assembly));
        record.path = module->image->path;
        if (mvid.size == CP_GUID_SIZE)
            record.mvid = cp_arena_strdup(list->arena, cp_guid_text(mvid.data).digits);
    }
    const struct clrpeek_module *kept = cp_arena_copy(list->arena, &record, sizeof(record));
    return kept && cp_vector_push(&list->found, kept) ? CLRPEEK_OK : cp_fail_no_memory(list->error);
}

enum clrpeek_status clrpeek_modules_list(struct clrpeek_snapshot *snapshot,
                                         const struct clrpeek_modules_options *options,
                                         const struct clrpeek_modules **modules,
                                         struct clrpeek_error *error)
{
    struct cp_runtime *runtime = snapshot->runtime;
    struct cp_question question;
    cp_question_begin(&question, snapshot);
    struct module_list list = {&question.arena, .error = error};
    struct clrpeek_modules_options ours;
    cp_status status = cp_options_copy(options, &ours, sizeof(ours), 0, error)
                           ?: cp_runtime_check_limit(runtime, error);
    if (!status)
        status = runtime->backend->modules->list_modules(runtime, add_module, &list, error);
    struct clrpeek_modules found = {
        cp_arena_copy(list.arena, list.found.items, list.found.count * sizeof(void *)),
        list.found.count};
    cp_vector_deinit(&list.found);
    if (!status && found.module_count && !found.modules)
        status = cp_fail_no_memory(error);
    return cp_question_answer(&question, status, &found, modules, error);
}

static cp_status open_local_path(CP_UNUSED void *context, const char *path, int *fd,
                                 struct clrpeek_error *error)
{
    return cp_file_open(AT_FDCWD, path, fd, error);
}

static bool keep_symbol_folders(struct clrpeek_assembly *assembly,
                                const struct clrpeek_assembly_options *options)
{
    size_t count = options->symbol_folder_count;
    const char **folders = cp_arena_new(&assembly->arena, const char *, count);
    assembly->search = (struct cp_symbol_search){.folders = folders,
                                                 .folder_count = count,
                                                 .open_target_path = open_local_path,
                                                 .watch = &assembly->watch};
    for (size_t i = 0; folders && i < count; i++) {
        folders[i] = cp_arena_strdup(&assembly->arena, options->symbol_folders[i]);
        if (!folders[i])
            return false;
    }
    return folders;
}

static bool add_references(struct clrpeek_assembly *assembly,
                           const struct clrpeek_assembly_options *options)
{
    struct cp_references *references = &assembly->references;
    const struct cp_metadata *metadata = cp_assembly_metadata(assembly->image.assembly);
    const char *path = assembly->image.path;
    references->watch = &assembly->watch;
    references->advice = "; see --references";
    for (size_t i = 0; i < options->reference_folder_count; i++) {
        if (!cp_references_add_folder(references, options->reference_folders[i], NULL))
            return false;
    }
    const char *own =
        cp_arena_printf(&assembly->arena, "%.*s.", (int)(cp_path_file_name(path) - path), path);
    return own && cp_references_add_folder(references, own, NULL) &&
           cp_references_add_assembly(references, metadata) &&
           cp_references_add_framework(references, metadata, path, assembly->is_mono);
}

static cp_status load(struct clrpeek_assembly *assembly, const char *path,
                      const struct clrpeek_assembly_options *options, struct clrpeek_error *error)
{
    CP_AUTO_CLOSE int fd = -1;
    cp_status status = cp_file_open(AT_FDCWD, path, &fd, error);
    if (status)
        return status;
    assembly->image.path = cp_arena_strdup(&assembly->arena, path);
    if (!assembly->image.path || !keep_symbol_folders(assembly, options))
        return cp_fail_no_memory(error);

    struct clrpeek_error cause;
    CP_AUTO_COPY struct cp_file_copy *file = NULL;
    status = cp_file_copy_open(fd, path, &assembly->watch, &file, &cause);
    if (!status)
        status = cp_assembly_open_file(file, 0, path, &assembly->search, &assembly->image.assembly,
                                       &cause);
    if (status)
        return cp_fail(error, status, "cannot read %s as an assembly: %s", path, cause.message);
    assembly->is_mono = options->runtime
                            ? strcmp(options->runtime, "mono") == 0
                            : cp_is_built_for_mono(cp_assembly_metadata(assembly->image.assembly));
    return add_references(assembly, options) ? CLRPEEK_OK : cp_fail_no_memory(error);
}

enum clrpeek_status clrpeek_assembly_open(const char *path,
                                          const struct clrpeek_assembly_options *options,
                                          struct clrpeek_assembly **assembly,
                                          struct clrpeek_error *error)
{
    struct clrpeek_assembly_options ours;
    cp_status status = cp_options_copy(options, &ours, sizeof(ours), 0, error);
    if (status)
        return status;
    if (ours.runtime && strcmp(ours.runtime, "mono") != 0 && strcmp(ours.runtime, "coreclr") != 0)
        return cp_fail(error, CLRPEEK_INVALID, "the runtime is coreclr or mono, not '%s'",
                       ours.runtime);
    const struct cp_cpu *cpu = CP_HOST_CPU;
    if (ours.cpu && (status = cp_cpu_for_name(ours.cpu, &cpu, error)))
        return status;

    struct clrpeek_assembly *opened = calloc(1, sizeof(*opened));
    if (!opened)
        return cp_fail_no_memory(error);
    CP_WATCH_ALLOCATIONS(&opened->ran_out);
    opened->cpu = cpu;
    status = load(opened, path, &ours, error);
    if (status)
        clrpeek_assembly_close(opened);
    else
        *assembly = opened;
    return status;
}

void clrpeek_assembly_close(struct clrpeek_assembly *assembly)
{
    if (!assembly)
        return;
    cp_answers_free_all(&assembly->answers);
    cp_references_deinit(&assembly->references);
    cp_assembly_close(assembly->image.assembly);
    cp_file_watch_deinit(&assembly->watch);
    cp_notes_deinit(&assembly->notes);
    cp_arena_deinit(&assembly->arena);
    free(assembly);
}

static void note_circumstances(struct clrpeek_assembly *assembly, struct cp_notes *notes)
{
    if (assembly->ran_out)
        cp_note_out_of_memory(notes);
    cp_file_watch_report(&assembly->watch, notes);
}

const struct clrpeek_assembly_info *clrpeek_assembly_describe(struct clrpeek_assembly *assembly)
{
    CP_WATCH_ALLOCATIONS(&assembly->ran_out);
    const char *module = cp_assembly_module_name(assembly->image.assembly);
    note_circumstances(assembly, &assembly->notes);
    assembly->info = (struct clrpeek_assembly_info){
        .module = module,
        .runtime = assembly->is_mono ? "mono" : "coreclr",
        .warnings = assembly->notes.texts.items,
        .warning_count = assembly->notes.texts.count,
        .complete = !assembly->notes.gaps,
        .diagnostics = assembly->notes.diagnostics.items,
        .diagnostic_count = assembly->notes.diagnostics.count,
    };
    return &assembly->info;
}

enum clrpeek_status clrpeek_assembly_find_methods(struct clrpeek_assembly *assembly,
                                                  const struct clrpeek_methods_options *options,
                                                  const struct clrpeek_methods **methods,
                                                  struct clrpeek_error *error)
{
    struct clrpeek_methods_options ours;
    cp_status status = copy_method_options(options, &ours, error);
    if (status)
        return status;
    CP_WATCH_ALLOCATIONS(&assembly->ran_out);
    CP_CLEANUP(cp_arena_deinit) struct cp_arena arena = {0};
    CP_CLEANUP(cp_notes_deinit) struct cp_notes notes = {0};
    struct cp_method_setting setting = {&assembly->references, assembly->cpu, assembly->is_mono,
                                        &arena, &notes};
    struct cp_loaded_module module = {.name = cp_assembly_module_name(assembly->image.assembly),
                                      .image = &assembly->image};
    module.origin = cp_user_code_judge(&(struct cp_user_code){0}, module.name, assembly->image.path,
                                       assembly->image.assembly);
    const struct clrpeek_methods *found;
    status = cp_methods_find_in_module(&setting, &module, &ours, &found, error);
    cp_notes_merge(&assembly->notes, &notes);
    if (status)
        return status;
    note_circumstances(assembly, &notes);
    return cp_answers_add(&assembly->answers, &arena, &notes, found, sizeof(*found),
                          (const void **)methods, error);
}
