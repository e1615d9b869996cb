/* The memory that has been registered with SGen as roots: statics, the runtime's own tables, and
 * whatever a host program has added. */
#include "mono/heap/descriptors.h"
#include "mono/heap/words.h"
#include "mono/modules.h"
#include "mono/roots/statics.h"

/* Of MonoGCRootSource, which is public. */
enum source {
    SOURCE_STATIC = 3,
    SOURCE_THREAD_STATIC = 4,
    SOURCE_CONTEXT_STATIC = 5,
    SOURCE_HANDLE = 6,
};

enum {
    RECORD_MAX = 100 * 1000 * 1000
};

struct registry_walk {
    struct cp_mono_root_walk *walk;
    struct cp_map listed; /* the thread statics that come with their threads, by their chunks */
    uint64_t start;       /* of the record at hand */
    bool has_gap;
};

/* Thousands of records may share one cause. */
static void check_once(struct registry_walk *registry, const struct cp_layout_reader *reader)
{
    if (!registry->has_gap)
        registry->has_gap =
            !mono_check(registry->walk->mono, reader, CP_ROOTS_MISSING, "the registered roots");
}

static cp_status report_precise(void *context, uint64_t slot, uint64_t value)
{
    const struct registry_walk *registry = context;
    struct cp_mono_root_walk *walk = registry->walk;
    if (walk->like.kind == CLRPEEK_ROOT_STATIC && !walk->only_reads)
        cp_mono_describe_static(walk, registry->start, slot - registry->start);
    else if (value == UINT64_MAX) /* a key that was removed from a table */
        return CLRPEEK_OK;
    return cp_mono_report_root(walk, slot, value);
}

static cp_status visit_memory(struct registry_walk *registry, struct cp_layout_reader *reader,
                              uint64_t descriptor, uint64_t size)
{
    struct cp_mono_root_walk *walk = registry->walk;
    if (size > UINT32_MAX)
        layout_reject(reader, registry->start);
    if (!descriptor) {
        walk->like.flags = CLRPEEK_ROOT_CONSERVATIVE | CLRPEEK_ROOT_INTERIOR | CLRPEEK_ROOT_PINNED;
        return cp_mono_words_visit(reader, registry->start, size / CP_POINTER_SIZE,
                                   cp_mono_report_guess, walk);
    }
    struct cp_mono_runs runs = cp_mono_root_runs(walk->mono, reader, descriptor, (uint32_t)size);
    cp_status status = CLRPEEK_OK;
    for (uint32_t i = 0; i < runs.count && !status; i++)
        status = cp_mono_words_visit(reader, registry->start + runs.items[i].offset,
                                     runs.items[i].count, report_precise, registry);
    return status;
}

static cp_status visit_entry(struct registry_walk *registry, uint64_t entry)
{
    struct cp_mono_root_walk *walk = registry->walk;
    struct cp_layout_reader reader = mono_reader(walk->mono);
    uint64_t record = layout_address(&reader, entry, MONO_SgenHashEntry_Data);
    uint64_t start = registry->start = layout_read(&reader, entry, MONO_SgenHashEntry_Key);
    uint64_t size = layout_read(&reader, record, MONO_RootRecord_End) - start;
    uint64_t descriptor = layout_read(&reader, record, MONO_RootRecord_Descriptor);
    uint64_t source = layout_read(&reader, record, MONO_RootRecord_Source);

    if (source == SOURCE_HANDLE || cp_map_get(&registry->listed, start))
        return CLRPEEK_OK;
    if (source == SOURCE_THREAD_STATIC || source == SOURCE_CONTEXT_STATIC) {
        bool of_context = source == SOURCE_CONTEXT_STATIC;
        walk->like =
            (struct cp_root){.kind = of_context ? CLRPEEK_ROOT_STATIC : CLRPEEK_ROOT_THREAD_STATIC};
        return cp_mono_visit_special_statics(walk, start, of_context);
    }
    walk->like = (struct cp_root){.kind = CLRPEEK_ROOT_STATIC};
    if (source != SOURCE_STATIC) {
        /* A host's label may be gone. */
        struct cp_layout_reader own = reader;
        walk->like.kind = CLRPEEK_ROOT_RUNTIME;
        if (!walk->only_reads)
            walk->like.name = cp_mono_text_read(walk->mono, &own,
                                                layout_read(&own, record, MONO_RootRecord_Label));
    }
    cp_status status = visit_memory(registry, &reader, descriptor, size);
    check_once(registry, &reader);
    return status;
}

static cp_status visit_bucket(void *context, CP_UNUSED uint64_t slot, uint64_t first)
{
    struct registry_walk *registry = context;
    struct cp_layout_reader reader = mono_reader(registry->walk->mono);
    struct cp_list_guard guard = {0};
    cp_status status = CLRPEEK_OK;
    for (uint64_t entry = first;
         !status && layout_list_continues(&reader, &guard, entry, RECORD_MAX);
         entry = layout_read(&reader, entry, MONO_SgenHashEntry_Next))
        status = visit_entry(registry, entry);
    check_once(registry, &reader);
    return status;
}

cp_status cp_mono_visit_registered(struct cp_mono_root_walk *walk)
{
    struct cp_mono *mono = walk->mono;
    if (!cp_mono_collector_has(mono, walk->collector->roots, "table of registered roots"))
        return CLRPEEK_OK;
    struct registry_walk registry = {.walk = walk};
    cp_status status = CLRPEEK_OK;
    CP_FOR_EACH(thread, &mono->learnt.threads) {
        uint64_t chunks = (*thread)->os ? cp_mono_thread_statics(mono, *thread) : 0;
        if (chunks && !cp_map_put(&registry.listed, chunks, *thread))
            status = CLRPEEK_NO_MEMORY;
    }
    for (unsigned i = 0; i < CP_MONO_ROOT_TABLE_COUNT && !status; i++) {
        struct cp_layout_reader reader = mono_reader(mono);
        uint64_t table =
            walk->collector->roots + i * layout_value(&reader, MONO_SIZEOF_SgenHashTable);
        status = cp_mono_words_visit(
            &reader, layout_read(&reader, table, MONO_SgenHashTable_Buckets),
            layout_read(&reader, table, MONO_SgenHashTable_BucketCount), visit_bucket, &registry);
        check_once(&registry, &reader);
    }
    cp_map_deinit(&registry.listed);
    return status;
}
