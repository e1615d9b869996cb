/* Input: a GC descriptor, the size of what it describes, and then the target's memory, which starts
 * with SGen's list of long bitmaps. */
#include "mono/heap/collector.h"
#include "mono/heap/descriptors.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

struct input {
    struct cp_memory memory;
    struct cp_span bytes;
};

static cp_status read_input(struct cp_memory *memory, uint64_t address, void *buffer, size_t size,
                            size_t *done)
{
    const struct input *input = CP_CONTAINER_OF(memory, struct input, memory);
    struct cp_span bytes = cp_span_slice(input->bytes, address, size);
    *done = bytes.size;
    if (!bytes.data)
        return CLRPEEK_UNMAPPED;
    memcpy(buffer, bytes.data, size);
    return CLRPEEK_OK;
}

/* Scans trust that the runs are in order, apart, and inside what they describe. */
static void check(struct cp_mono_runs runs, uint32_t size)
{
    uint64_t end = 0;
    for (uint32_t i = 0; i < runs.count; i++) {
        struct cp_slot_run run = runs.items[i];
        if (!run.count || run.offset < end)
            abort();
        end = run.offset + (uint64_t)run.count * CP_POINTER_SIZE;
    }
    if (end > size)
        abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct cp_mono_collector collector;
    static struct cp_mono mono = {.collector = &collector};
    if (!mono.layout.rows && cp_mono_layout_build("6.12.0", cp_mono_tables.cpu, &mono.layout, NULL))
        abort();
    struct input input = {{read_input}, {data, size}};
    struct cp_cursor cursor = cp_cursor_at(input.bytes, 0);
    uint64_t descriptor = cp_cursor_u64(&cursor);
    uint32_t described = cp_cursor_u32(&cursor);
    collector.descriptors = cursor.position;

    CP_CLEANUP(cp_arena_deinit) struct cp_arena arena = {0};
    mono.runtime.arena = &arena;
    const struct cp_layout_reader fresh = layout_reader(&mono.layout, &input.memory);
    struct cp_layout_reader object = fresh, array = fresh, root = fresh;
    check(cp_mono_object_runs(&mono, &object, descriptor, false, described), described);
    check(cp_mono_object_runs(&mono, &array, descriptor, true, described), described);
    check(cp_mono_root_runs(&mono, &root, descriptor, described), described);
    return 0;
}
