#include "coreclr/globals/handles.h"

#include "coreclr/heap/collector.h"

enum {
    HANDLES_PER_BLOCK = 64,
    BLOCKS_PER_SEGMENT = 120,
    TABLE_MAX = 8192,       /* one for each processor */
    WAITING_MAX = 1U << 31, /* objects in one heap's queue */
    WAITING_PER_READ = 1024,
};

static const struct {
    const char *name;
    uint32_t flags;
    bool has_interior_slot;
} handle_kinds[] = {
    {"weak-short", .flags = CLRPEEK_ROOT_WEAK},
    {"weak-long", .flags = CLRPEEK_ROOT_WEAK},
    {"strong", .flags = 0},
    {"pinned", .flags = CLRPEEK_ROOT_PINNED},
    {"variable", .flags = 0},
    {"ref-counted", .flags = CLRPEEK_ROOT_UNCERTAIN},
    {"dependent", .flags = CLRPEEK_ROOT_DEPENDENT},
    {"async-pinned", .flags = CLRPEEK_ROOT_PINNED},
    {"sized-ref", .flags = 0},
    {"weak-native-com", .flags = CLRPEEK_ROOT_WEAK},
    {"weak-interior-pointer", CLRPEEK_ROOT_WEAK, .has_interior_slot = true},
    {"cross-reference", .flags = CLRPEEK_ROOT_WEAK},
};

struct walk {
    struct cp_clr *clr;
    cp_root_visitor *visit;
    void *context;
    struct cp_map seen; /* segments */
    uint64_t (*blocks)[HANDLES_PER_BLOCK];
};

/* These tables can be large and are read once, so they go past the snapshot's cache. */
static struct cp_layout_reader bulk_reader(struct cp_clr *clr)
{
    return clr_reader_over(clr, &clr->runtime.source->memory);
}

/* A free handle is null. `extras` may be NULL. */
static cp_status visit_block(const struct walk *walk, unsigned kind, uint64_t address,
                             const uint64_t *values, const uint64_t *extras)
{
    struct cp_root root = {
        .kind = CLRPEEK_ROOT_HANDLE,
        .flags = handle_kinds[kind].flags,
        .handle_kind = handle_kinds[kind].name,
    };
    cp_status status = CLRPEEK_OK;
    for (size_t i = 0; i < HANDLES_PER_BLOCK && !status; i++) {
        if (!values[i])
            continue;
        root.value = values[i];
        root.slot = address + i * CP_POINTER_SIZE;
        root.dependent = extras && (root.flags & CLRPEEK_ROOT_DEPENDENT) ? extras[i] : 0;
        root.interior_slot = extras && handle_kinds[kind].has_interior_slot ? extras[i] : 0;
        status = walk->visit(walk->context, &root);
    }
    return status;
}

static cp_status visit_segment(const struct walk *walk, struct cp_layout_reader *reader,
                               uint64_t segment)
{
    uint8_t kinds[BLOCKS_PER_SEGMENT], extras[BLOCKS_PER_SEGMENT];
    uint64_t blocks = layout_address(reader, segment, CLR_TableSegment_Blocks);
    uint64_t used = layout_read(reader, segment, CLR_TableSegment_EmptyLine);
    if (used > BLOCKS_PER_SEGMENT ||
        layout_value(reader, CLR_HandleBlocksPerSegment) != BLOCKS_PER_SEGMENT ||
        layout_value(reader, CLR_HandlesPerBlock) != HANDLES_PER_BLOCK) {
        layout_reject(reader, segment);
        return CLRPEEK_OK;
    }
    cp_read_bytes(&reader->bytes, layout_address(reader, segment, CLR_TableSegment_BlockKinds),
                  kinds, sizeof(kinds));
    cp_read_bytes(&reader->bytes, layout_address(reader, segment, CLR_TableSegment_BlockExtras),
                  extras, sizeof(extras));
    cp_read_bytes(&reader->bytes, blocks, walk->blocks, used * sizeof(*walk->blocks));

    uint64_t kind_count =
        cp_min(layout_value(reader, CLR_HandleKindCount), CP_COUNT_OF(handle_kinds));
    cp_status status = CLRPEEK_OK;
    for (size_t i = 0; i < used && !status && layout_ok(reader); i++) {
        if (kinds[i] < kind_count)
            status =
                visit_block(walk, kinds[i], blocks + i * sizeof(*walk->blocks), walk->blocks[i],
                            extras[i] < used ? walk->blocks[extras[i]] : NULL);
    }
    return status;
}

/* Rejects a segment that is not the table's, or that was met before. */
static void claim_segment(const struct walk *walk, struct cp_layout_reader *reader, uint64_t table,
                          uint64_t segment)
{
    if (layout_read(reader, segment, CLR_TableSegment_HandleTable) != table ||
        cp_map_get(&walk->seen, segment))
        layout_reject(reader, segment);
}

static cp_status visit_table(struct walk *walk, uint64_t table, uint64_t segment)
{
    struct cp_layout_reader reader = bulk_reader(walk->clr);
    cp_status status = CLRPEEK_OK;
    while (segment && !status) {
        claim_segment(walk, &reader, table, segment);
        if (!layout_ok(&reader))
            break;
        status = cp_map_put(&walk->seen, segment, walk) ? visit_segment(walk, &reader, segment)
                                                        : CLRPEEK_NO_MEMORY;
        segment = layout_read(&reader, segment, CLR_TableSegment_NextSegment);
    }
    clr_check(walk->clr, &reader, CP_ROOTS_MISSING, "a table of handles");
    return status;
}

/* The server collector has a table for each processor of the machine, and does not say how many
 * that is. It is at least the number of heaps, and every table has a segment that points back. */
static cp_status visit_tables(struct walk *walk, const struct cp_clr_collector *collector)
{
    struct cp_layout_reader reader = clr_reader(walk->clr);
    uint64_t buckets =
        layout_read(&reader, collector->handle_table_map, CLR_HandleTableMap_Buckets);
    uint64_t tables =
        layout_read(&reader, layout_pointer(&reader, buckets), CLR_HandleTableBucket_Tables);
    clr_check(walk->clr, &reader, CP_ROOTS_MISSING, "the tables of handles");

    size_t limit = !layout_ok(&reader) ? 0 : collector->is_server ? TABLE_MAX : 1;
    cp_status status = CLRPEEK_OK;
    for (size_t i = 0; i < limit && !status; i++) {
        reader = clr_reader(walk->clr);
        uint64_t table = layout_pointer_at(&reader, tables, i);
        uint64_t segment = layout_read(&reader, table, CLR_HandleTable_SegmentList);
        claim_segment(walk, &reader, table, segment);
        if (layout_ok(&reader))
            status = visit_table(walk, table, segment);
        else if (i < collector->heap_count)
            clr_check(walk->clr, &reader, CP_ROOTS_MISSING, "a table of handles");
        else
            break;
    }
    return status;
}

static const struct cp_clr_collector *collector_of(struct cp_clr *clr)
{
    const struct cp_clr_collector *collector;
    struct clrpeek_error error;
    if (cp_clr_collector_get(clr, &collector, &error) == CLRPEEK_OK)
        return collector;
    cp_note_gap(clr->runtime.notes, CP_ROOTS_MISSING, "no handles and no finalizer queue: %s",
                error.message);
    return NULL;
}

cp_status cp_clr_handles_visit(struct cp_clr *clr, cp_root_visitor *visit, void *context)
{
    const struct cp_clr_collector *collector = collector_of(clr);
    if (!collector)
        return CLRPEEK_OK;
    struct walk walk = {.clr = clr, .visit = visit, .context = context};
    walk.blocks = malloc(BLOCKS_PER_SEGMENT * sizeof(*walk.blocks));
    cp_status status = walk.blocks ? visit_tables(&walk, collector) : CLRPEEK_NO_MEMORY;
    free(walk.blocks);
    cp_map_deinit(&walk.seen);
    return status;
}

static cp_status visit_queue(struct cp_clr *clr, uint64_t queue, cp_root_visitor *visit,
                             void *context)
{
    struct cp_layout_reader reader = bulk_reader(clr);
    struct cp_root root = {.kind = CLRPEEK_ROOT_FINALIZER};
    /* Registering an object moves the end before the start, and so exposes a stale entry. */
    if (layout_read(&reader, queue, CLR_CFinalize_Lock) == 0)
        root.flags = CLRPEEK_ROOT_CONSERVATIVE;
    root.slot = layout_read(&reader, queue, CLR_CFinalize_WaitingStart);
    uint64_t left =
        (layout_read(&reader, queue, CLR_CFinalize_WaitingEnd) - root.slot) / CP_POINTER_SIZE;
    if (left > WAITING_MAX)
        layout_reject(&reader, queue);

    cp_status status = CLRPEEK_OK;
    while (left && !status && layout_ok(&reader)) {
        uint64_t values[WAITING_PER_READ];
        size_t count = cp_min(left, WAITING_PER_READ);
        cp_read_bytes(&reader.bytes, root.slot, values, count * sizeof(*values));
        for (size_t i = 0; i < count && !status; i++, root.slot += sizeof(*values)) {
            root.value = values[i];
            status = visit(context, &root);
        }
        left -= count;
    }
    clr_check(clr, &reader, CP_ROOTS_MISSING, "the finalizer queue");
    return status;
}

cp_status cp_clr_finalizer_queue_visit(struct cp_clr *clr, cp_root_visitor *visit, void *context)
{
    const struct cp_clr_collector *collector = collector_of(clr);
    cp_status status = CLRPEEK_OK;
    for (size_t i = 0; collector && i < collector->heap_count && !status; i++)
        status = visit_queue(clr, collector->heaps[i].finalize_queue, visit, context);
    return status;
}
