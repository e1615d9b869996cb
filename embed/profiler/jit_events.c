#include "profiler/jit_events.h"

#include <dlfcn.h>

#include "base/map.h"
#include "shared/sources.h"

/* Mono's header names this, and does not define it. */
struct _MonoDebugLineNumberEntry {
    uint32_t il_offset, native_offset;
};

static const struct cp_profiler_options *wanted;

/* Mono announces one compilation again for each method that shares its code. */
static struct cp_map announced; /* by address; guarded by the sources' lock */

static void announce(const struct cp_jit_code *code)
{
    cp_sources_lock();
    if (wanted->jitdump_folder)
        cp_jitdump_write(code);
    if (wanted->vtune)
        cp_vtune_notify(code);
    cp_sources_unlock();
}

static int compare_entries(const void *left, const void *right)
{
    const MonoDebugLineNumberEntry *a = left, *b = right;
    if (a->native_offset != b->native_offset)
        return a->native_offset > b->native_offset ? 1 : -1;
    return (a->il_offset > b->il_offset) - (a->il_offset < b->il_offset);
}

static void add_line(struct cp_jit_code *code, uint32_t offset, struct cp_source_line source)
{
    struct cp_jit_line *last = code->lines.count ? &code->lines.items[code->lines.count - 1] : NULL;
    if (last && last->line == source.line && last->file == source.file)
        return;
    if (last && last->offset == offset)
        code->lines.count--;
    cp_require_memory(cp_vector_push(
        &code->lines, (struct cp_jit_line){last ? offset : 0, source.line, source.file}));
}

static void find_lines(MonoMethod *method, struct cp_jit_code *code)
{
    uint32_t token = mono_method_get_token(method);
    struct cp_assembly *assembly = token ? cp_sources_of(cp_image_of_method(method)) : NULL;
    MonoDebugMethodJitInfo *info =
        assembly ? mono_debug_find_method(method, mono_domain_get()) : NULL;
    if (!info)
        return;
    if (info->num_line_numbers && info->code_start == code->start) {
        qsort(info->line_numbers, info->num_line_numbers, sizeof(*info->line_numbers),
              compare_entries);
        for (uint32_t i = 0; i < info->num_line_numbers; i++) {
            MonoDebugLineNumberEntry entry = info->line_numbers[i];
            struct cp_source_line source;
            if (entry.native_offset < code->size &&
                cp_sources_find_line(assembly, token, entry.il_offset, &source))
                add_line(code, entry.native_offset, source);
        }
    }
    mono_debug_free_method_jit_info(info);
}

/* The address of freed code may be used again, for another method. */
static bool is_new(const struct cp_jit_code *code)
{
    uint64_t hash = cp_hash_bytes(code->name, strlen(code->name)) + code->size;
    void *mark = (void *)(hash << 1 | 1);
    cp_sources_lock();
    bool is_known = cp_map_get(&announced, (uintptr_t)code->start) == mark;
    cp_require_memory(cp_map_put(&announced, (uintptr_t)code->start, mark));
    cp_sources_unlock();
    return !is_known;
}

static void on_jit_done(CP_UNUSED MonoProfiler *profiler, CP_UNUSED MonoMethod *asked_for,
                        MonoJitInfo *record)
{
    /* Precompiled code lies in a file, whose own symbols name it. */
    void *start = mono_jit_info_get_code_start(record);
    struct dl_find_object image;
    if (_dl_find_object(start, &image) == 0)
        return;
    MonoMethod *method = mono_jit_info_get_method(record);
    CP_AUTO_MONO_FREE char *name = mono_method_full_name(method, true);
    struct cp_jit_code code = {start, (uint32_t)mono_jit_info_get_code_size(record), name,
                               .assembly = mono_image_get_name(cp_image_of_method(method))};
    if (!is_new(&code))
        return;
    find_lines(method, &code);
    announce(&code);
    cp_vector_deinit(&code.lines);
}

static void on_code_buffer(CP_UNUSED MonoProfiler *profiler, const mono_byte *start, uint64_t size,
                           MonoProfilerCodeBufferType type, CP_UNUSED const void *data)
{
    static const char *const names[] = {
        [MONO_PROFILER_CODE_BUFFER_UNBOX_TRAMPOLINE] = "(trampoline) unbox",
        [MONO_PROFILER_CODE_BUFFER_IMT_TRAMPOLINE] = "(trampoline) interface dispatch",
        [MONO_PROFILER_CODE_BUFFER_GENERICS_TRAMPOLINE] = "(trampoline) generics",
        [MONO_PROFILER_CODE_BUFFER_HELPER] = "(trampoline) helper",
        [MONO_PROFILER_CODE_BUFFER_DELEGATE_INVOKE] = "(trampoline) delegate invoke",
        [MONO_PROFILER_CODE_BUFFER_EXCEPTION_HANDLING] = "(trampoline) exception handling",
    };
    /* The others are methods, or run once; perf would make a file for each. */
    if (size && type < CP_COUNT_OF(names) && names[type])
        announce(&(struct cp_jit_code){start, (uint32_t)size, .name = names[type]});
}

void cp_jit_events_start(const struct cp_profiler_options *options)
{
    if (mono_use_interpreter)
        cp_die("Mono's interpreter makes no code to report; run without --interpreter");
    wanted = options;
    if (options->vtune)
        cp_vtune_open();
    if (options->jitdump_folder)
        cp_jitdump_open(options->jitdump_folder);
    if (!mono_debug_enabled())
        mono_debug_init(MONO_DEBUG_FORMAT_MONO);
    MonoProfilerHandle events = mono_profiler_create(NULL);
    mono_profiler_set_jit_done_callback(events, on_jit_done);
    mono_profiler_set_jit_code_buffer_callback(events, on_code_buffer);
}
