#include "coreclr/counters.h"

#include "coreclr/heap/parts.h"
#include "coreclr/internal_calls.h"
#include "coreclr/named_types.h"
#include "coreclr/threads.h"
#include "runtime/heap_survey.h"
#include "target/relocated_memory.h"

/* To an internal call, these mean "for all threads" and "not precisely". */
static const uint64_t NO_ARGUMENTS[CP_GETTER_ARGUMENTS];

static struct cp_relocated_memory code_of(struct cp_runtime *runtime)
{
    return cp_relocated_memory_over(&runtime->snapshot->memory, runtime->source);
}

static uint64_t read_variable(struct cp_runtime *runtime, uint64_t address, size_t width,
                              const char *what)
{
    struct cp_reader reader = cp_reader_over(&runtime->snapshot->memory);
    uint64_t value = address ? cp_read_uint(&reader, address, width) : 0;
    if (address && !reader.status)
        return value;
    cp_note_counter_missing(runtime, what);
    return CLRPEEK_UNKNOWN;
}

static uint64_t microseconds_of(uint64_t ticks)
{
    return ticks == CLRPEEK_UNKNOWN ? ticks : ticks / CP_TICKS_PER_MICROSECOND;
}

/* ---- The collector ---- */

static void find_collector(struct cp_runtime *runtime, struct cp_counter_places *places)
{
    uint64_t words[CP_WORD_COUNT];
    if (!cp_clr_heap_find_counts(runtime, words, NULL)) {
        places->collections[CLR_GENERATION_0] = words[CP_WORD_ANY];
        places->collections[CLR_GENERATION_1] = words[CP_WORD_PROMOTING];
        places->collections[CLR_GENERATION_2] = words[CP_WORD_FULL];
    }
    places->pause = cp_clr_collector_method(clr_of(runtime), CLR_GcMethods_GetTotalPauseDuration);
    places->allocated =
        cp_clr_collector_method(clr_of(runtime), CLR_GcMethods_GetTotalAllocatedBytes);
}

/* These methods use only static variables, so they need no `this`. */
static uint64_t evaluate(struct cp_runtime *runtime, uint64_t method, const char *what)
{
    struct cp_relocated_memory code = code_of(runtime);
    uint64_t result;
    if (method &&
        runtime->source->cpu->evaluate_getter(&code.memory, method, NO_ARGUMENTS, &result))
        return result;
    cp_note_counter_missing(runtime, what);
    return CLRPEEK_UNKNOWN;
}

static void read_collector(struct cp_runtime *runtime, const struct cp_counter_places *places,
                           struct clrpeek_totals *totals)
{
    for (unsigned i = CLR_GENERATION_0; i <= CLR_GENERATION_2; i++)
        totals->collections[i] =
            read_variable(runtime, places->collections[i], sizeof(uint32_t), "collections");
    totals->all_collections = totals->collections[CLR_GENERATION_0];
    totals->full_collections = totals->collections[CLR_GENERATION_2];
    totals->pause_us = microseconds_of(evaluate(runtime, places->pause, "paused time"));
    totals->allocated_bytes = evaluate(runtime, places->allocated, "allocated bytes");
}

static bool is_paused(struct cp_runtime *runtime)
{
    struct cp_layout_reader reader = clr_reader(clr_of(runtime));
    return cp_clr_is_suspending(&reader) && layout_ok(&reader);
}

/* IGCHeap::GetMemoryInfo stores gc_heap::heap_hard_limit through its second parameter, or the
 * machine's memory if that is 0. */
static uint64_t find_heap_limit(struct cp_runtime *runtime)
{
    struct cp_relocated_memory code = code_of(runtime);
    uint64_t function = cp_clr_collector_method(clr_of(runtime), CLR_GcMethods_GetMemoryInfo);
    return function ? runtime->source->cpu->find_preferred_source(&code.memory, function) : 0;
}

uint64_t cp_clr_heap_limit(struct cp_runtime *runtime)
{
    uint64_t variable = find_heap_limit(runtime);
    struct cp_layout_reader reader = clr_reader(clr_of(runtime));
    return variable ? layout_pointer(&reader, variable) : 0;
}

/* The collector's record goes stale at once, so it is kept no longer than this reading's arena. */
static cp_status list_ranges(struct cp_runtime *runtime, struct cp_heap *heap,
                             struct clrpeek_error *error)
{
    struct cp_arena *lasting = runtime->cache_arena;
    runtime->cache_arena = runtime->arena;
    cp_status status = cp_clr_heap_open(runtime, heap, error);
    clr_of(runtime)->heap = NULL;
    runtime->cache_arena = lasting;
    return status;
}

static void measure_heap(struct cp_runtime *runtime, const struct cp_counter_places *places,
                         struct clrpeek_stats *stats)
{
    CP_NOTES_SCOPE(scope, runtime);
    struct cp_heap heap = {.runtime = runtime};
    struct clrpeek_error error;
    if (list_ranges(runtime, &heap, &error))
        cp_note_failure(runtime->notes, CP_HEAP_UNREADABLE, &error);
    uint64_t all = 0, young = 0;
    CP_FOR_EACH(range, &heap.ranges) {
        all += range->generation == CLR_GENERATION_FROZEN ? 0 : cp_range_size(range->range);
        young += range->generation < CLR_GENERATION_2 ? cp_range_size(range->range) : 0;
    }
    if (!cp_notes_lack(runtime->notes, CP_DOMAIN_HEAP)) {
        stats->heap_bytes = all;
        stats->young_bytes = young;
    }
    stats->heap_limit =
        read_variable(runtime, places->limit, sizeof(uint64_t), "bytes that the heap may take")
            ?: CLRPEEK_UNKNOWN;
    cp_vector_deinit(&heap.ranges);
    cp_vector_deinit(&heap.reserved);
    cp_vector_deinit(&heap.unused);
}

/* ---- The engine ---- */

static uint64_t first_variable_of(struct cp_runtime *runtime, uint64_t function)
{
    struct cp_relocated_memory code = code_of(runtime);
    uint64_t address =
        function ? runtime->source->cpu->find_first_load(&code.memory, function, NO_ARGUMENTS) : 0;
    const struct cp_elf_image *image = &runtime->identity.image;
    return address >= image->data.start && address < image->range.end ? address : 0;
}

static void find_rest(struct cp_runtime *runtime, struct cp_counter_places *places)
{
    uint64_t calls[CLR_CALL_COUNT] = {0};
    cp_clr_find_internal_calls(clr_of(runtime), calls);
    places->limit = find_heap_limit(runtime);
    places->unused_bytes = first_variable_of(runtime, calls[CLR_CALL_ALLOCATED_BYTES]);
    places->exceptions = first_variable_of(runtime, calls[CLR_CALL_EXCEPTIONS]);
    places->compiled_methods = first_variable_of(runtime, calls[CLR_CALL_COMPILED_METHODS]);
    places->compiled_il_bytes = first_variable_of(runtime, calls[CLR_CALL_COMPILED_IL_BYTES]);
    places->compile_time = first_variable_of(runtime, calls[CLR_CALL_COMPILE_TIME]);
    struct cp_relocated_memory code = code_of(runtime);
    /* It passes on the offset of each thread's count, and the total of those that have ended. */
    if (calls[CLR_CALL_CONTENTIONS])
        places->contentions = runtime->source->cpu->find_passed_variable(
            &code.memory, calls[CLR_CALL_CONTENTIONS], &places->contentions_of_thread);
}

static void read_rest(struct cp_runtime *runtime, const struct cp_counter_places *places,
                      struct clrpeek_totals *totals)
{
    const size_t wide = sizeof(uint64_t);
    /* The collector counts all that it has handed out, with what threads left when they ended. */
    uint64_t unused = read_variable(runtime, places->unused_bytes, wide, "allocated bytes");
    if (totals->allocated_bytes != CLRPEEK_UNKNOWN)
        totals->allocated_bytes =
            unused <= totals->allocated_bytes ? totals->allocated_bytes - unused : CLRPEEK_UNKNOWN;
    totals->exceptions = read_variable(runtime, places->exceptions, sizeof(uint32_t), "exceptions");
    totals->compiled_methods =
        read_variable(runtime, places->compiled_methods, wide, "compiled methods");
    totals->compiled_il_bytes =
        read_variable(runtime, places->compiled_il_bytes, wide, "compiled methods");
    totals->compile_us =
        microseconds_of(read_variable(runtime, places->compile_time, wide, "compiled methods"));
}

static bool sum_contentions(struct cp_runtime *runtime, const struct cp_counter_places *places,
                            struct cp_thread_sum *sum)
{
    *sum = (struct cp_thread_sum){0};
    /* Where monitors are managed code, the class library counts them all. */
    if (clr_has(clr_of(runtime), CLR_SyncBlock_Lock))
        return true;
    struct cp_layout_reader reader = clr_reader(clr_of(runtime));
    sum->stamp = sum->value = layout_pointer(&reader, places->contentions);
    uint64_t thread = cp_clr_first_thread(&reader);
    for (struct cp_list_guard guard = {0};
         layout_list_continues(&reader, &guard, thread, CP_THREAD_MAX);
         thread = cp_clr_next_thread(&reader, thread)) {
        sum->value += cp_read_u32(&reader.bytes, thread + places->contentions_of_thread);
        sum->stamp += cp_hash_bytes(&thread, sizeof(thread));
    }
    return places->contentions && layout_ok(&reader);
}

const struct cp_counter_ops cp_clr_counter_ops = {
    .worker_name = ".NET TP Worker",
    .find_collector = find_collector,
    .read_collector = read_collector,
    .find_rest = find_rest,
    .read_rest = read_rest,
    .sum_contentions = sum_contentions,
    .is_paused = is_paused,
    .measure_heap = measure_heap,
    .find_static = cp_clr_find_library_static,
    .has_loaded = cp_clr_has_loaded,
};
