/* The counters of Mono. SGen keeps its own in a GCStats, and the rest of the runtime in the
 * MonoPerfCounters that System.Diagnostics.PerformanceCounter reads. Each thread counts what it has
 * allocated (sgen-alloc.c), but no exported function leads to the total of those that have ended.
 */
#include "runtime/counters.h"

#include "mono/globals.h"
#include "mono/heap/heap.h"
#include "mono/threads.h"
#include "runtime/vitals.h"

static uint64_t read_field(struct cp_runtime *runtime, uint64_t structure, unsigned field,
                           const char *what)
{
    struct cp_layout_reader reader = mono_reader(mono_of(runtime));
    uint64_t value = structure ? layout_read(&reader, structure, field) : 0;
    if (structure && layout_ok(&reader))
        return value;
    cp_note_counter_missing(runtime, what);
    return CLRPEEK_UNKNOWN;
}

static uint64_t sum_of(uint64_t a, uint64_t b)
{
    return a == CLRPEEK_UNKNOWN || b == CLRPEEK_UNKNOWN ? CLRPEEK_UNKNOWN : a + b;
}

/* ---- SGen ---- */

static void find_collector(struct cp_runtime *runtime, struct cp_counter_places *places)
{
    places->gc_stats = mono_of(runtime)->is_boehm ? 0 : cp_mono_find_gc_stats(mono_of(runtime));
}

static void read_collector(struct cp_runtime *runtime, const struct cp_counter_places *places,
                           struct clrpeek_totals *totals)
{
    if (mono_of(runtime)->is_boehm)
        return;
    uint64_t stats = places->gc_stats;
    totals->collections[0] = read_field(runtime, stats, MONO_GcStats_MinorCount, "collections");
    totals->collections[1] = read_field(runtime, stats, MONO_GcStats_MajorCount, "collections");
    totals->all_collections = sum_of(totals->collections[0], totals->collections[1]);
    totals->full_collections = totals->collections[1];
    uint64_t ticks = sum_of(read_field(runtime, stats, MONO_GcStats_MinorTime, "paused time"),
                            read_field(runtime, stats, MONO_GcStats_MajorTime, "paused time"));
    totals->pause_us = ticks == CLRPEEK_UNKNOWN ? ticks : ticks / CP_TICKS_PER_MICROSECOND;
}

static bool is_paused(struct cp_runtime *runtime)
{
    return cp_mono_heap_state(runtime) == CP_HEAP_COLLECTING;
}

static void measure_heap(struct cp_runtime *runtime, const struct cp_counter_places *places,
                         struct clrpeek_stats *stats)
{
    if (mono_of(runtime)->is_boehm)
        return;
    struct cp_layout_reader reader = mono_reader(mono_of(runtime));
    uint64_t use = places->heap_size - layout_value(&reader, MONO_GovernorUse_Mapped);
    uint64_t bytes = layout_read(&reader, use, MONO_GovernorUse_Heap);
    /* The limit that we give has the nursery in it, in a version that leaves it out of both. */
    if (layout_ok(&reader) && bytes <= layout_read(&reader, use, MONO_GovernorUse_Mapped))
        stats->heap_bytes = bytes + layout_value(&reader, MONO_HardLimitDeduction);
    else
        cp_note_counter_missing(runtime, "the heap's bytes");
    stats->heap_limit = places->heap_limit ?: CLRPEEK_UNKNOWN;
}

struct allocations {
    struct cp_thread_sum *sum;
    bool has_failed;
};

static void add_thread(void *context, struct cp_layout_reader reader, uint64_t info)
{
    struct allocations *allocations = context;
    uint64_t start = layout_read(&reader, info, MONO_SgenThread_TlabStart);
    uint64_t cursor = layout_read(&reader, info, MONO_SgenThread_TlabCursor);
    uint64_t end = layout_read(&reader, info, MONO_SgenThread_TlabEnd);
    /* The three disagree for the moment in which a thread takes a new buffer. */
    bool is_settled = start <= cursor && cursor <= end &&
                      end - start <= layout_value(&reader, MONO_DefaultNurserySize);
    allocations->sum->value += layout_read(&reader, info, MONO_SgenThread_AllocatedBytes) +
                               (is_settled ? cursor - start : 0);
    allocations->sum->stamp += cp_hash_bytes(&info, sizeof(info));
    allocations->has_failed |= !layout_ok(&reader);
}

static bool sum_allocations(struct cp_runtime *runtime, struct cp_thread_sum *sum)
{
    struct allocations allocations = {sum, mono_of(runtime)->is_boehm};
    *sum = (struct cp_thread_sum){0};
    if (!allocations.has_failed)
        cp_mono_thread_infos_visit(mono_of(runtime), add_thread, &allocations);
    return !allocations.has_failed && sum->stamp;
}

/* ---- The performance counters ---- */

/* They start where the header before them says that they do. */
static bool points_to_counters(void *context, uint64_t address)
{
    struct cp_mono *mono = context;
    struct cp_layout_reader reader = mono_reader(mono);
    uint64_t header = layout_value(&reader, MONO_SIZEOF_SharedArea);
    uint64_t area = layout_pointer(&reader, address) - header;
    return cp_range_contains(mono_data_range(mono), address) &&
           layout_read(&reader, area, MONO_SharedArea_CountersStart) == header;
}

static void find_rest(struct cp_runtime *runtime, struct cp_counter_places *places)
{
    struct cp_mono *mono = mono_of(runtime);
    const struct cp_mono_clues clues = {"mono_perfcounters", "mono_perfcounters_init",
                                        .test = points_to_counters, .context = mono};
    uint64_t variable = cp_mono_find_global(mono, &clues);
    struct cp_layout_reader reader = mono_reader(mono);
    places->perf_counters = variable ? layout_pointer(&reader, variable) : 0;

    struct cp_range getter;
    if (cp_elf_image_export(runtime->source, &runtime->identity.image, "mono_gc_get_heap_size",
                            &getter))
        places->heap_size = runtime->source->cpu->find_getter_source(
            &runtime->snapshot->memory, getter.start, (const uint64_t[CP_GETTER_ARGUMENTS]){0});
    places->heap_limit = runtime->backend->vitals->heap_limit(runtime);
}

static void read_rest(struct cp_runtime *runtime, const struct cp_counter_places *places,
                      struct clrpeek_totals *totals)
{
    uint64_t all = places->perf_counters;
    totals->exceptions = read_field(runtime, all, MONO_PerfCounters_Exceptions, "exceptions");
    totals->contentions = read_field(runtime, all, MONO_PerfCounters_Contentions, "contentions");
    totals->compiled_methods =
        read_field(runtime, all, MONO_PerfCounters_JitMethods, "compiled methods");
    totals->compiled_il_bytes =
        read_field(runtime, all, MONO_PerfCounters_JitBytes, "compiled methods");
}

const struct cp_counter_ops cp_mono_counter_ops = {
    .worker_name = "Thread Pool Wor",
    .find_collector = find_collector,
    .read_collector = read_collector,
    .find_rest = find_rest,
    .read_rest = read_rest,
    .sum_allocations = sum_allocations,
    .is_paused = is_paused,
    .measure_heap = measure_heap,
};
