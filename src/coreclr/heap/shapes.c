/* What a scan needs of a MethodTable: the size of its instances, and where their references are. */
#include "coreclr/collectible.h"
#include "coreclr/heap/parts.h"

enum {
    /* No class has more fields, though a struct with a repeated one may have more runs. */
    RUN_MAX = 1 << 24,
};

typedef CP_VECTOR(struct cp_slot_run) slot_runs;

static uint64_t end_of(struct cp_slot_run run)
{
    return run.offset + (uint64_t)run.count * CP_POINTER_SIZE;
}

/* Adds a run that has to end within `limit` bytes. */
static bool add_run(slot_runs *runs, uint64_t offset, uint64_t count, uint64_t limit)
{
    return offset % CP_POINTER_SIZE == 0 && count && count <= limit / CP_POINTER_SIZE &&
           cp_fits(offset, count * CP_POINTER_SIZE, limit) &&
           cp_vector_push(runs, (struct cp_slot_run){(uint32_t)offset, (uint32_t)count});
}

static int compare_runs(const void *a, const void *b)
{
    const struct cp_slot_run *left = a, *right = b;
    return (left->offset > right->offset) - (left->offset < right->offset);
}

/* A series' size is stored less the size of the object, so that one series fits any array. */
static bool read_fields(struct cp_layout_reader *reader, const struct cp_heap_type *type,
                        uint64_t series, uint64_t count, slot_runs *runs)
{
    uint64_t limit = type->base_size - layout_value(reader, CLR_ObjectHeaderSize);
    for (uint64_t i = 0; i < count; i++, series -= layout_value(reader, CLR_SIZEOF_GCDescSeries)) {
        uint64_t offset = layout_read(reader, series, CLR_GCDescSeries_Offset);
        uint64_t size = layout_read(reader, series, CLR_GCDescSeries_Size) + type->base_size;
        if (offset < CP_POINTER_SIZE || size % CP_POINTER_SIZE ||
            !add_run(runs, offset, size / CP_POINTER_SIZE, limit))
            return false;
    }
    cp_vector_sort(runs, compare_runs);
    for (size_t i = 1; i < runs->count; i++) {
        if (runs->items[i].offset < end_of(runs->items[i - 1]))
            return false;
    }
    return true;
}

/* For an array of structs, items of references and a skip take the place of the series' size. */
static bool read_elements(struct cp_layout_reader *reader, const struct cp_heap_type *type,
                          uint64_t series, uint64_t count, slot_runs *runs)
{
    uint64_t offset = layout_read(reader, series, CLR_GCDescSeries_Offset) - type->elements_offset;
    for (uint64_t i = 0; i < count; i++, series -= layout_value(reader, CLR_SIZEOF_GCDescItem)) {
        uint64_t references = layout_read(reader, series, CLR_GCDescItem_References);
        if (!add_run(runs, offset, references, type->element_size))
            return false;
        offset += references * CP_POINTER_SIZE + layout_read(reader, series, CLR_GCDescItem_Skip);
    }
    return true;
}

static bool read_runs(struct cp_layout_reader *reader, uint64_t table,
                      const struct cp_heap_type *type, slot_runs *runs)
{
    uint64_t counter = table - CP_POINTER_SIZE;
    uint64_t series = counter - layout_value(reader, CLR_SIZEOF_GCDescSeries);
    int64_t count = (int64_t)layout_pointer(reader, counter);
    if (count < -RUN_MAX || count > RUN_MAX)
        return false;
    if (count < 0)
        return read_elements(reader, type, series, (uint64_t)-count, runs);
    if (type->element_size)
        return add_run(runs, 0, type->element_size / CP_POINTER_SIZE, type->element_size);
    return read_fields(reader, type, series, (uint64_t)count, runs);
}

static void find_references(struct cp_clr *clr, struct cp_layout_reader *reader, uint64_t table,
                            struct cp_heap_type *type)
{
    slot_runs runs = {0};
    if (!read_runs(reader, table, type, &runs))
        layout_reject(reader, table);
    else if (runs.count) {
        size_t size = runs.count * sizeof(*runs.items);
        type->runs = cp_arena_copy(clr->runtime.arena, runs.items, size);
        type->run_count = type->runs ? (uint32_t)runs.count : 0;
    }
    cp_vector_deinit(&runs);
}

/* The LoaderAllocator of a type that can be unloaded has a managed twin, which instances keep. */
static uint64_t find_loader_object(struct cp_clr *clr, uint64_t table)
{
    struct cp_layout_reader reader = clr_reader(clr);
    uint64_t object = clr_loader_object(&reader, clr_loader_module(&reader, table));
    clr_check(clr, &reader, CP_HEAP_DAMAGED, "the loader of a collectible type");
    return object;
}

static void describe_elements(struct cp_layout_reader *reader, struct cp_heap_type *type)
{
    type->length_offset = (uint32_t)layout_value(reader, CLR_Array_m_NumComponents);
    if (type->id == clr_global(reader, CLR_StringMethodTable)) {
        type->flags = CP_HEAP_TYPE_STRING;
        type->elements_offset = (uint32_t)layout_value(reader, CLR_String_m_FirstChar);
    } else {
        type->flags = CP_HEAP_TYPE_ARRAY;
        type->elements_offset =
            type->base_size - (uint32_t)layout_value(reader, CLR_ObjectHeaderSize);
    }
}

cp_status cp_clr_heap_read_type(struct cp_runtime *runtime, struct cp_heap_type *type,
                                struct clrpeek_error *error)
{
    struct cp_clr *clr = clr_of(runtime);
    struct cp_layout_reader reader = clr_reader(clr);
    uint32_t smallest = (uint32_t)layout_value(&reader, CLR_ObjectMinimumSize);
    if (type->id == clr_global(&reader, CLR_FreeObjectMethodTable)) {
        *type = (struct cp_heap_type){
            .id = type->id, .flags = CP_HEAP_TYPE_FREE, .base_size = smallest, .element_size = 1};
        type->length_offset = (uint32_t)layout_value(&reader, CLR_Array_m_NumComponents);
        return CLRPEEK_OK;
    }
    struct cp_clr_type *table;
    cp_status status = cp_clr_type_get(clr, type->id, &table, error);
    if (status)
        return status;
    if (!table->ee_class)
        return cp_fail(error, CLRPEEK_CORRUPT, "0x%" PRIx64 " is no MethodTable", type->id);

    type->shared_id = type->id == table->handle ? 0 : table->handle;
    if (table->is_continuation && !type->shared_id)
        type->variant_offset = (uint32_t)layout_value(&reader, CLR_ContinuationObject_ResumeInfo);
    type->base_size = table->base_size;
    type->element_size = table->component_size;
    if (type->element_size)
        describe_elements(&reader, type);
    if (cp_align_up(type->base_size, CP_OBJECT_ALIGNMENT) < smallest ||
        (!type->element_size && type->base_size % CP_OBJECT_ALIGNMENT))
        layout_reject(&reader, type->id);
    else if (table->flags & CLR_TYPE_HAS_REFERENCES)
        find_references(clr, &reader, table->handle, type);
    if (layout_ok(&reader) && clr_type_is_collectible(&reader, table))
        type->loader_object = find_loader_object(clr, table->handle);
    return layout_check(&reader, "a type", error);
}
