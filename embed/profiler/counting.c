#include "profiler/counting.h"

#include <dlfcn.h>
#include <fnmatch.h>
#include <stdatomic.h>

#include "base/map.h"
#include "base/output.h"
#include "profiler/counter_sets.h"
#include "profiler/reports.h"
#include "shared/sources.h"

/* Mono has one set of counters for each MonoMethod, so each generic instance has its own. It
 * replaces the set when it compiles the method again, for another domain or on a second thread. */
struct instance {
    MonoMethod *method;
    struct cp_covered_method *covered;
    MonoDomain *domain;    /* NULL once its counters have been gathered */
    MonoJitInfo *code;     /* NULL until it is compiled */
    bool has_several_sets; /* each is then kept, and Mono is not asked */
};

struct kept_set {
    const struct cp_counter_set *set;
    struct cp_covered_method *covered;
};

/* Guarded by the sources' lock. */
static struct {
    const struct cp_profiler_options *options;
    MonoProfilerHandle events;
    pid_t pid;
    struct cp_output outputs[CP_FORMAT_COUNT]; /* open where the options give a path */
    struct cp_covered_assembly *assemblies;
    struct cp_map assemblies_by_file, instances_by_method;
    CP_VECTOR(struct instance *) instances;
    CP_VECTOR(struct kept_set) kept_sets;
    struct cp_map kept_sets_by_address;
    atomic_flag is_finished;
} state;

static __thread bool is_about_to_compile;
static __thread struct cp_covered_method *being_gathered;

static bool matches(const struct cp_filter *filter, const char *name)
{
    CP_FOR_EACH(glob, &filter->assemblies) {
        if (fnmatch(*glob, name, 0) == 0)
            return true;
    }
    return false;
}

static bool is_wanted(MonoImage *image)
{
    const char *name = mono_image_get_name(image), *path = mono_image_get_filename(image);
    if (!name || !path || matches(&state.options->exclude, name))
        return false;
    if (state.options->include.assemblies.count)
        return matches(&state.options->include, name);
    return strcmp(name, "mscorlib") != 0 && !strstr(path, "/mono/gac/") &&
           !strstr(path, "/mono/4.5/");
}

static struct cp_covered_assembly *add_assembly(struct cp_assembly *file, const char *name,
                                                const char *guid, const char *path)
{
    struct cp_covered_assembly *assembly = calloc(1, sizeof(*assembly));
    cp_require_memory(assembly && cp_map_put(&state.assemblies_by_file, (uintptr_t)file, assembly));
    assembly->file = file;
    assembly->name = cp_arena_strdup(&assembly->arena, name);
    assembly->guid = cp_arena_strdup(&assembly->arena, guid);
    assembly->path = cp_arena_strdup(&assembly->arena, path);
    cp_require_memory(assembly->name && assembly->guid && assembly->path);

    const char *reason;
    enum cp_symbol_state symbols = cp_assembly_symbol_state(file, &reason);
    if (symbols == CP_SYMBOLS_LOADED) {
        cp_coverage_list(assembly, state.options);
        assembly->next = state.assemblies;
        state.assemblies = assembly;
    } else if (symbols == CP_SYMBOLS_REJECTED || state.options->include.assemblies.count) {
        cp_warn("%s is not covered: %s", name,
                symbols == CP_SYMBOLS_REJECTED ? reason : "it has no .pdb or .mdb");
    }
    return assembly;
}

static struct cp_covered_assembly *assembly_of(MonoImage *image)
{
    struct cp_assembly *file = is_wanted(image) ? cp_sources_of(image) : NULL;
    if (!file)
        return NULL;
    const char *name = mono_image_get_name(image), *guid = mono_image_get_guid(image);
    const char *path = mono_image_get_filename(image);
    cp_sources_lock();
    struct cp_covered_assembly *assembly = cp_map_get(&state.assemblies_by_file, (uintptr_t)file);
    if (!assembly)
        assembly = add_assembly(file, name, guid, path);
    cp_sources_unlock();
    return assembly;
}

static void on_assembly_loaded(CP_UNUSED MonoProfiler *profiler, MonoAssembly *assembly)
{
    assembly_of(mono_assembly_get_image(assembly));
}

static void add_counter(CP_UNUSED MonoProfiler *profiler, const MonoProfilerCoverageData *data)
{
    cp_sources_lock();
    cp_coverage_add(being_gathered, data->il_offset, data->counter);
    cp_sources_unlock();
}

/* Adds an instance's counters to the totals, once, if it is of `domain` or that is NULL. */
static void gather(struct instance *instance, MonoDomain *domain)
{
    cp_sources_lock();
    struct instance taken = *instance;
    bool is_due = taken.domain && !taken.has_several_sets && (!domain || taken.domain == domain);
    if (is_due)
        instance->domain = NULL;
    cp_sources_unlock();
    being_gathered = taken.covered;
    if (is_due)
        mono_profiler_get_coverage_data(state.events, taken.method, add_counter);
}

static void gather_domain(CP_UNUSED MonoProfiler *profiler, MonoDomain *domain)
{
    for (size_t i = 0;; i++) {
        cp_sources_lock();
        struct instance *instance = i < state.instances.count ? state.instances.items[i] : NULL;
        cp_sources_unlock();
        if (!instance)
            return;
        gather(instance, domain);
    }
}

static void keep_set(const struct instance *instance, MonoJitInfo *code)
{
    const struct cp_counter_set *set = cp_counter_set_find(instance->method, code);
    if (!set) {
        cp_warn("the counts of %s:%s are too low: it was compiled more than once, and some of its "
                "counters cannot be found",
                instance->covered->class_name, instance->covered->name);
        return;
    }
    cp_sources_lock();
    if (!cp_map_get(&state.kept_sets_by_address, (uintptr_t)set))
        cp_require_memory(
            cp_map_put(&state.kept_sets_by_address, (uintptr_t)set, instance->covered) &&
            cp_vector_push(&state.kept_sets, (struct kept_set){set, instance->covered}));
    cp_sources_unlock();
}

static void add_kept_sets(void)
{
    CP_FOR_EACH(kept, &state.kept_sets) {
        for (uint32_t offset = 0; offset < kept->set->count; offset++) {
            if (kept->set->counters[offset].hits)
                cp_coverage_add(kept->covered, offset, kept->set->counters[offset].hits);
        }
    }
}

static void note_code(MonoMethod *method, MonoJitInfo *code)
{
    cp_sources_lock();
    struct instance *instance = cp_map_get(&state.instances_by_method, (uintptr_t)method);
    struct instance taken = instance ? *instance : (struct instance){0};
    if (instance)
        instance->code = code;
    cp_sources_unlock();
    if (taken.has_several_sets)
        keep_set(&taken, code);
}

static void follow(MonoMethod *method, struct cp_covered_method *covered)
{
    MonoDomain *domain = mono_domain_get();
    cp_sources_lock();
    struct instance *instance = cp_map_get(&state.instances_by_method, (uintptr_t)method);
    if (!instance) {
        instance = calloc(1, sizeof(*instance));
        cp_require_memory(instance && cp_vector_push(&state.instances, instance) &&
                          cp_map_put(&state.instances_by_method, (uintptr_t)method, instance));
    }
    struct instance old = *instance;
    *instance = (struct instance){method, covered, domain, .has_several_sets = old.domain != NULL};
    cp_sources_unlock();
    if (old.domain && old.code && !old.has_several_sets)
        keep_set(&old, old.code);
}

static void on_jit_begin(CP_UNUSED MonoProfiler *profiler, CP_UNUSED MonoMethod *method)
{
    is_about_to_compile = true;
}

/* Mono asks first about what it really compiles, which may be shared code, and later about what it
 * might inline. Wrappers have no token. */
static mono_bool wants_counters(CP_UNUSED MonoProfiler *profiler, MonoMethod *method)
{
    bool is_compiled = is_about_to_compile;
    is_about_to_compile = false;
    uint32_t token = mono_method_get_token(method);
    const struct cp_covered_assembly *assembly =
        token ? assembly_of(cp_image_of_method(method)) : NULL;
    struct cp_covered_method *covered = assembly ? cp_coverage_method(assembly, token) : NULL;
    if (covered && is_compiled)
        follow(method, covered);
    return covered != NULL;
}

static void on_jit_done(CP_UNUSED MonoProfiler *profiler, MonoMethod *method, MonoJitInfo *code)
{
    is_about_to_compile = false;
    struct dl_find_object image;
    if (_dl_find_object(mono_jit_info_get_code_start(code), &image)) {
        note_code(method, code);
        return;
    }
    struct cp_covered_assembly *assembly = assembly_of(cp_image_of_method(method));
    if (assembly && cp_coverage_method(assembly, mono_method_get_token(method)) &&
        !atomic_exchange(&assembly->has_warned, true))
        cp_warn("%s runs precompiled code, which counts as uncovered; run mono with -O=-aot",
                assembly->name);
}

static cp_status write_report(enum cp_coverage_format format, struct clrpeek_error *error)
{
    struct cp_output *output = &state.outputs[format];
    cp_status status = cp_output_begin(output, error);
    if (status)
        return status;
    /* The program may have used up its descriptors, so the stream takes over this one. */
    FILE *file = fdopen(output->fd, "w");
    if (!file)
        return cp_output_fail(output, error);
    cp_write_report(file, format, state.assemblies);
    status = fflush(file) || ferror(file) ? cp_output_fail(output, error)
                                          : cp_output_publish(output, error);
    fclose(file);
    output->fd = -1;
    return status;
}

static void finish(MonoProfiler *profiler)
{
    if (getpid() != state.pid || atomic_flag_test_and_set(&state.is_finished))
        return;
    /* exit may be called on any thread, and in any state. */
    void *slot;
    MonoDomain *previous = mono_threads_attach_coop(mono_domain_get(), &slot);
    gather_domain(profiler, NULL);
    mono_threads_detach_coop(previous, &slot);

    cp_sources_lock();
    add_kept_sets();
    if (!state.assemblies)
        cp_warn("nothing was covered: no assembly both passed the filters and had a .pdb or .mdb");
    for (enum cp_coverage_format format = 0; format < CP_FORMAT_COUNT; format++) {
        if (!state.options->coverage_paths[format])
            continue;
        struct clrpeek_error error;
        if (write_report(format, &error))
            cp_warn("%s", error.message);
        cp_output_close(&state.outputs[format]);
    }
    cp_sources_unlock();
}

/* An unhandled exception, or a host that just exits, skips Mono's shutdown. */
static void finish_at_exit(void)
{
    finish(NULL);
}

static void on_initialized(CP_UNUSED MonoProfiler *profiler)
{
    if (mono_use_interpreter)
        cp_die("Mono's interpreter does not count coverage; run without --interpreter");
    cp_require_memory(atexit(finish_at_exit) == 0);
}

void cp_counting_start(const struct cp_profiler_options *options)
{
    if (!mono_profiler_enable_coverage())
        cp_die("coverage must be asked for before Mono starts");
    for (size_t i = 0; i < CP_FORMAT_COUNT; i++) {
        const char *path = options->coverage_paths[i];
        struct clrpeek_error error;
        if (path && cp_output_open(&state.outputs[i], path, 0, getpid(), &error))
            cp_die("%s", error.message);
    }
    state.options = options;
    state.pid = getpid();
    state.events = mono_profiler_create(NULL);
    mono_profiler_set_coverage_filter_callback(state.events, wants_counters);
    mono_profiler_set_assembly_loaded_callback(state.events, on_assembly_loaded);
    mono_profiler_set_jit_begin_callback(state.events, on_jit_begin);
    mono_profiler_set_jit_done_callback(state.events, on_jit_done);
    mono_profiler_set_domain_unloading_callback(state.events, gather_domain);
    mono_profiler_set_runtime_initialized_callback(state.events, on_initialized);
    mono_profiler_set_runtime_shutdown_end_callback(state.events, finish);
}
