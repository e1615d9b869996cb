#include "mono/heap/heap.h"

#include "mono/code.h"
#include "mono/heap/collector.h"

static const char *const GENERATION_NAMES[] = {
    [CP_MONO_NURSERY] = "nursery",
    [CP_MONO_MAJOR] = "major",
    [CP_MONO_LARGE] = "large",
    NULL,
};

static void prepare(struct cp_runtime *runtime)
{
    cp_mono_collector_find(mono_of(runtime));
}

static bool runs_native_code(struct cp_runtime *runtime, const struct cp_os_thread *thread)
{
    const struct cp_cpu *cpu = runtime->source->cpu;
    if (cpu->is_in_system_call(&runtime->snapshot->memory, &thread->registers))
        return false;
    const struct cp_mono_code *code;
    uint64_t pc = thread->registers.value[cpu->pc];
    return cp_mono_code_find(mono_of(runtime), pc, &code, NULL) != CLRPEEK_OK ||
           code->kind == MONO_CODE_NONE;
}

/* Only the allocator's fast paths announce themselves. Under its lock, sgen_alloc_obj_nolock in
 * sgen/sgen-alloc.c takes space before it clears it, and the sweeper is a thread of its own. */
static uint32_t unsettled_generations(const struct cp_heap *heap)
{
    bool is_busy = heap->state != CP_HEAP_AT_REST;
    CP_FOR_EACH(thread, &heap->runtime->snapshot->threads)
        is_busy = is_busy || runs_native_code(heap->runtime, thread);
    return is_busy ? UINT32_MAX : 0;
}

const struct cp_heap_ops cp_mono_heap_ops = {
    .generation_names = GENERATION_NAMES,
    .young_generations = 1U << CP_MONO_NURSERY,
    .find_counts = cp_mono_heap_find_counts,
    .create_survey = cp_mono_survey_create,
    .prepare = prepare,
    .state = cp_mono_heap_state,
    .unsettled_generations = unsettled_generations,
    .open = cp_mono_heap_open,
    .read_type = cp_mono_heap_read_type,
    .type_name = cp_mono_heap_type_name,
    .scan = cp_mono_heap_scan,
    .audit_type = cp_mono_heap_audit_type,
    .list_types = cp_mono_heap_list_types,
};
