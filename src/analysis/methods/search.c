#include "analysis/methods/search.h"

#include "analysis/methods/calls.h"
#include "base/allocation.h"
#include "base/file.h"
#include "symbols/origins.h"
#include "symbols/pattern.h"

struct search {
    struct cp_method_setting setting;
    const struct clrpeek_methods_options *options;
    struct cp_runtime *runtime; /* NULL for a file */
    CP_VECTOR(struct cp_loaded_module) modules;
    CP_VECTOR(struct cp_code_range) code; /* by module, token and address */
    CP_VECTOR(const struct clrpeek_method *) found;
    bool out_of_memory;
};

/* The search of one module. */
struct scan {
    struct search *search;
    const struct cp_loaded_module *module;
    const struct cp_metadata *metadata;
    struct cp_layout_request layouts;
    struct cp_text text;
    uint32_t damaged_count;
};

static void *require(struct search *search, void *allocation)
{
    search->out_of_memory |= !allocation;
    return allocation;
}

static int compare_owners(const struct cp_code_range *a, const struct cp_code_range *b)
{
    if (a->module != b->module)
        return a->module < b->module ? -1 : 1;
    return (a->token > b->token) - (a->token < b->token);
}

static int compare_code(const void *left, const void *right)
{
    const struct cp_code_range *a = left, *b = right;
    int order = compare_owners(a, b);
    return order ? order : (a->range.start > b->range.start) - (a->range.start < b->range.start);
}

/* Gives how many ranges the method has, from `*first` on. */
static size_t find_code(const struct scan *scan, uint32_t token, size_t *first)
{
    const struct search *search = scan->search;
    const struct cp_code_range key = {.module = scan->module->id, .token = token};
    size_t low = 0, high = search->code.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (compare_owners(&search->code.items[middle], &key) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    while (high < search->code.count && compare_owners(&search->code.items[high], &key) == 0)
        high++;
    *first = low;
    return high - low;
}

static void add_code(struct search *search, size_t first, size_t count,
                     struct clrpeek_method *record)
{
    struct cp_arena *arena = search->setting.arena;
    struct clrpeek_code *codes = require(search, cp_arena_new(arena, struct clrpeek_code, count));
    const struct clrpeek_code **list =
        require(search, cp_arena_new(arena, const struct clrpeek_code *, count));
    for (size_t i = 0; i < count && codes && list; i++) {
        const struct cp_code_range *code = &search->code.items[first + i];
        codes[i] = (struct clrpeek_code){
            code->range.start,
            code->range.end - code->range.start,
            code->kind,
            code->tier,
            search->runtime->backend->modules->name_code(search->runtime, code),
            .may_be_freed = code->may_be_freed};
        list[i] = &codes[i];
    }
    record->code = list;
    record->code_count = count;
}

/* Keeps the scan's text and empties it. Once the text has failed, it stays so. */
static const char *take_text(struct scan *scan)
{
    if (scan->text.failed)
        return NULL;
    const char *kept = cp_text_keep(&scan->text, scan->search->setting.arena);
    scan->text.length = 0;
    return require(scan->search, (void *)kept);
}

/* False if the metadata is damaged. */
static bool spell(struct scan *scan, const struct cp_method_def *method,
                  struct clrpeek_method *record)
{
    struct search *search = scan->search;
    enum clrpeek_spelling spelling = search->options->spelling;
    scan->text.length = 0;
    scan->text.failed = false;
    cp_spell_full_name(&scan->text, spelling, method);
    record->name = take_text(scan);
    cp_spell_signature(&scan->text, spelling, method);
    record->signature = take_text(scan);
    cp_spell_result_type(&scan->text, spelling, method);
    record->returns = take_text(scan);

    uint32_t count = scan->text.failed ? 0 : method->signature.parameter_count;
    struct clrpeek_parameter *parameters =
        require(search, cp_arena_new(search->setting.arena, struct clrpeek_parameter, count));
    const struct clrpeek_parameter **list = require(
        search, cp_arena_new(search->setting.arena, const struct clrpeek_parameter *, count));
    for (uint32_t i = 0; i < count && parameters && list; i++) {
        const char *name = cp_metadata_parameter_name(method->metadata, method->token, i);
        cp_spell_parameter_type(&scan->text, spelling, method, i);
        parameters[i] = (struct clrpeek_parameter){*name ? name : NULL, take_text(scan)};
        list[i] = &parameters[i];
    }
    record->parameters = list;
    record->parameter_count = count;
    return !scan->text.failed;
}

/* The source of an async method or an iterator belongs to its state machine. */
static void add_location(const struct scan *scan, struct clrpeek_method *record)
{
    struct cp_assembly *assembly = scan->module->image->assembly;
    struct cp_origins *origins = cp_assembly_origins(scan->metadata);
    struct cp_source_line line;
    if (cp_assembly_first_line(assembly, record->token, &line) ||
        cp_assembly_first_line(assembly, cp_move_next_of(origins, record->token), &line)) {
        record->file = line.file;
        record->line = line.line;
        record->line_problem = cp_image_doubt(scan->module->image);
        if (record->line_problem)
            cp_note_gap(scan->search->setting.notes, CP_UNCERTAIN,
                        "the lines in %s are uncertain: %s", scan->module->name,
                        record->line_problem);
    }
}

static void add_layout(struct scan *scan, const struct cp_method_def *method,
                       struct clrpeek_method *record)
{
    record->layout = require(scan->search, (void *)cp_layout_of_method(&scan->layouts, method));
    if (record->layout && record->layout->problem)
        cp_note_gap(scan->search->setting.notes, CP_METHODS_MISSING, "no layout for a method: %s",
                    record->layout->problem);
}

static void consider(struct scan *scan, uint32_t token, struct cp_arena *scratch)
{
    struct search *search = scan->search;
    const struct clrpeek_methods_options *options = search->options;
    size_t first, code_count = find_code(scan, token, &first);
    if ((options->flags & CLRPEEK_METHODS_COMPILED) && !code_count)
        return;

    struct cp_method_def method;
    struct clrpeek_method record = {
        .module = scan->module->name,
        .token = token,
        .origin = scan->module->origin,
        .is_runtime_async = cp_metadata_is_runtime_async(scan->metadata, token),
    };
    bool is_readable = cp_method_def_read(scan->metadata, token, scratch, &method) == CLRPEEK_OK;
    if (is_readable && options->pattern && !cp_pattern_matches_arguments(options->pattern, &method))
        return;
    if (!is_readable || !spell(scan, &method, &record)) {
        scan->damaged_count++;
        return;
    }
    add_location(scan, &record);
    if (code_count)
        add_code(search, first, code_count, &record);
    if (options->flags & CLRPEEK_METHODS_LAYOUT)
        add_layout(scan, &method, &record);
    const struct clrpeek_method *kept =
        cp_arena_copy(search->setting.arena, &record, sizeof(record));
    search->out_of_memory |= !kept || !cp_vector_push(&search->found, kept);
}

static void scan_methods(struct scan *scan)
{
    const struct clrpeek_pattern *pattern = scan->search->options->pattern;
    uint32_t count = cp_metadata_row_count(scan->metadata, CP_TABLE_METHOD);
    uint32_t last_type = UINT32_MAX;
    bool type_matches = false;
    for (uint32_t row = 1; row <= count && !scan->search->out_of_memory; row++) {
        uint32_t token = cp_token(CP_TABLE_METHOD, row);
        if (pattern) {
            if (!cp_pattern_matches_name(pattern, cp_metadata_method_name(scan->metadata, token)))
                continue;
            uint32_t type = cp_metadata_declaring_type(scan->metadata, token);
            if (type != last_type)
                type_matches = cp_pattern_matches_class(pattern, scan->metadata, type);
            last_type = type;
            if (!type_matches)
                continue;
        }
        struct cp_arena scratch = {0};
        consider(scan, token, &scratch);
        cp_arena_deinit(&scratch);
    }
}

static void scan_module(struct search *search, const struct cp_loaded_module *module)
{
    const struct cp_method_setting *setting = &search->setting;
    const char *type_arguments = search->options->type_arguments;
    struct scan scan = {
        .search = search,
        .module = module,
        .metadata = cp_assembly_metadata(module->image->assembly),
        .layouts = {.references = setting->references,
                    .cpu = setting->cpu,
                    .rules = setting->is_mono ? CP_LAYOUT_MONO : CP_LAYOUT_CORECLR,
                    .arena = setting->arena},
    };
    if (type_arguments)
        scan.layouts.type_arguments =
            require(search, cp_arena_strdup(setting->arena, type_arguments));
    size_t before = search->found.count;
    scan_methods(&scan);
    cp_text_deinit(&scan.text);
    if (search->found.count > before)
        cp_image_note_symbols(module->image, module->name, module->origin, setting->notes);
    if (scan.damaged_count)
        cp_note_gap(setting->notes, CP_METHODS_MISSING,
                    "%s has damaged metadata; methods left out: %u", module->name,
                    scan.damaged_count);
}

static cp_status finish(struct search *search, cp_status status,
                        const struct clrpeek_methods **methods, struct clrpeek_error *error)
{
    struct cp_arena *arena = search->setting.arena;
    struct clrpeek_methods *answer =
        require(search, cp_arena_new(arena, struct clrpeek_methods, 1));
    const struct clrpeek_method **list =
        require(search, cp_arena_new(arena, const struct clrpeek_method *, search->found.count));
    if (!status && (search->out_of_memory || !answer || !list))
        status = cp_fail_no_memory(error);
    if (!status) {
        for (size_t i = 0; i < search->found.count; i++)
            list[i] = search->found.items[i];
        *answer = (struct clrpeek_methods){list, search->found.count};
        *methods = answer;
    }
    cp_vector_deinit(&search->modules);
    cp_vector_deinit(&search->code);
    cp_vector_deinit(&search->found);
    return status;
}

cp_status cp_methods_find_in_module(const struct cp_method_setting *setting,
                                    const struct cp_loaded_module *module,
                                    const struct clrpeek_methods_options *options,
                                    const struct clrpeek_methods **methods,
                                    struct clrpeek_error *error)
{
    struct search search = {.setting = *setting, .options = options};
    scan_module(&search, module);
    return finish(&search, CLRPEEK_OK, methods, error);
}

/* What is referred to but not yet loaded is likely to lie beside something that is. */
static bool add_folder_of(struct search *search, const char *path)
{
    CP_AUTO_FREE char *folder =
        cp_allocated(strndup(path, (size_t)(cp_path_file_name(path) - path)));
    return folder && cp_references_add_folder(search->setting.references, folder,
                                              &search->runtime->images->search);
}

static cp_status collect_module(void *context, const struct cp_loaded_module *module)
{
    struct search *search = context;
    const struct cp_image *image = module->image;
    if (image)
        search->out_of_memory |=
            !cp_vector_push(&search->modules, *module) ||
            !cp_references_add_assembly(search->setting.references,
                                        cp_assembly_metadata(image->assembly)) ||
            (image->path && !add_folder_of(search, image->path));
    return CLRPEEK_OK;
}

static cp_status collect_code(void *context, const struct cp_code_range *code)
{
    struct search *search = context;
    search->out_of_memory |= code->token && !cp_vector_push(&search->code, *code);
    return CLRPEEK_OK;
}

static cp_status scan_target(struct search *search, struct clrpeek_error *error)
{
    struct cp_runtime *runtime = search->runtime;
    const struct cp_module_ops *ops = runtime->backend->modules;
    struct clrpeek_error failure;
    cp_status status = ops->list_modules(runtime, collect_module, search, &failure);
    if (status && !search->modules.count)
        return cp_fail(error, status, "%s", failure.message);
    if (status)
        cp_note_failure(runtime->notes, CP_METHODS_MISSING, &failure);
    if (ops->list_code(runtime, collect_code, search, &failure) != CLRPEEK_OK)
        cp_note_failure(runtime->notes, CP_METHODS_MISSING, &failure);

    cp_vector_sort(&search->code, compare_code);
    CP_FOR_EACH(module, &search->modules) {
        scan_module(search, module);
    }
    return CLRPEEK_OK;
}

cp_status cp_methods_find_in_target(struct cp_runtime *runtime,
                                    const struct clrpeek_methods_options *options,
                                    const struct clrpeek_methods **methods,
                                    struct clrpeek_error *error)
{
    CP_CLEANUP(cp_references_deinit)
    struct cp_references references = {.watch = &runtime->source->watch};
    struct search search = {
        .setting = {&references, runtime->source->cpu, strcmp(runtime->backend->name, "mono") == 0,
                    runtime->arena, runtime->notes},
        .options = options,
        .runtime = runtime,
    };
    return finish(&search, scan_target(&search, error), methods, error);
}
