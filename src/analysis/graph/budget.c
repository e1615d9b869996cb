#include "analysis/graph/budget.h"

#include <inttypes.h>
#include <stdatomic.h>
#include <stdio.h>

#include "analysis/graph/filter.h"
#include "base/text.h"
#include "target/cgroup.h"

enum {
    BYTES_PER_OBJECT = 28,
    BYTES_PER_REFERENCE = 9, /* to follow references backwards takes one more than the rest */
    BYTES_PER_LISTED_OBJECT = 16,
    KEPT_BYTES_PER_OBJECT = 10, /* once the graph is read */
    KEPT_BYTES_PER_REFERENCE = 5,
    FIXED_BYTES = 32 << 20, /* names, buffers, and the unused ends of huge pages */
    SMALLEST_OBJECT = 16,
    KILOBYTE = 1 << 10,
    MEGABYTE = 1 << 20,
};

struct counts {
    _Atomic uint64_t objects, references;
};

struct room {
    uint64_t bytes;
    const char *phrase;
};

static struct room room_on_machine(void)
{
    static const char LABEL[] = "MemAvailable:";
    struct room room = {UINT64_MAX, "this machine has only"};
    FILE *file = fopen("/proc/meminfo", "re");
    if (!file)
        return room;
    for (char line[128]; fgets(line, sizeof(line), file);) {
        if (cp_starts_with(line, LABEL))
            room.bytes = strtoull(line + strlen(LABEL), NULL, 10) * KILOBYTE;
    }
    fclose(file);
    return room;
}

/* Our cgroup is often the target's too, and then the kernel might kill the target to make room. */
static struct room find_room(uint64_t limit)
{
    if (limit)
        return (struct room){limit, "the limit that was given is"};
    struct room room = room_on_machine();
    struct cp_cgroup_memory cgroup = cp_cgroup_memory_of(getpid());
    uint64_t used = cgroup.usage - cp_min(cgroup.reclaimable, cgroup.usage);
    uint64_t left = cgroup.limit - cp_min(used, cgroup.limit);
    return cgroup.limit && left < room.bytes ? (struct room){left, "our cgroup has only"} : room;
}

uint64_t cp_memory_available(void)
{
    return find_room(0).bytes;
}

static uint64_t bytes_for(uint64_t objects, uint64_t references)
{
    return FIXED_BYTES + objects * BYTES_PER_OBJECT + references * BYTES_PER_REFERENCE;
}

static cp_status count_batch(void *context, const struct cp_heap_batch *batch,
                             CP_UNUSED struct clrpeek_error *error)
{
    struct counts *counts = context;
    counts->objects += batch->object_count;
    counts->references += batch->edge_count;
    return CLRPEEK_OK;
}

static uint64_t count_heap_bytes(const struct cp_heap *heap)
{
    uint64_t bytes = 0;
    CP_FOR_EACH(range, &heap->ranges)
        bytes += cp_range_size(range->range);
    return bytes;
}

static cp_status require_room(struct room room, uint64_t bytes, const char *activity,
                              struct clrpeek_error *error)
{
    if (bytes <= room.bytes)
        return CLRPEEK_OK;
    return cp_fail(error, CLRPEEK_LIMIT,
                   "%s needs up to %" PRIu64 " MB, and %s %" PRIu64 " MB; take a core with "
                   "`clrpeek dump` and analyse it where there is more memory",
                   activity, bytes / MEGABYTE + 1, room.phrase, room.bytes / MEGABYTE);
}

cp_status cp_graph_check_budget(struct cp_heap *heap, uint64_t limit, struct clrpeek_error *error)
{
    struct room room = find_room(limit);
    uint64_t heap_bytes = count_heap_bytes(heap);
    uint64_t slots = heap_bytes / CP_POINTER_SIZE;
    if (slots <= CP_GRAPH_MAX_COUNT && bytes_for(heap_bytes / SMALLEST_OBJECT, slots) <= room.bytes)
        return CLRPEEK_OK;

    struct counts counts = {0};
    struct cp_scan scan = {.mode = CP_SCAN_EDGES,
                           .activity = "counting references",
                           .visit = count_batch,
                           .context = &counts,
                           .expects_damage = true};
    cp_status status = cp_heap_divide(heap, error) ?: cp_heap_scan(heap, &scan, error);
    if (status)
        return status;
    uint64_t objects = counts.objects, references = counts.references;
    if (cp_max(objects, references) > CP_GRAPH_MAX_COUNT)
        return cp_fail(error, CLRPEEK_LIMIT, "the heap has over 4 billion objects or references");
    char activity[sizeof("following 4294967295 objects and 4294967295 references")];
    snprintf(activity, sizeof(activity), "following %" PRIu32 " objects and %" PRIu32 " references",
             (uint32_t)objects, (uint32_t)references);
    return require_room(room, bytes_for(objects, references), activity, error);
}

cp_status cp_graph_check_list_budget(struct cp_heap *heap, const struct cp_object_filter *filter,
                                     uint64_t limit, struct clrpeek_error *error)
{
    struct room room = find_room(limit);
    uint64_t objects = count_heap_bytes(heap) / SMALLEST_OBJECT;
    if (FIXED_BYTES + objects * BYTES_PER_LISTED_OBJECT <= room.bytes)
        return CLRPEEK_OK;

    cp_status status = cp_heap_take_census(heap, "counting objects", error);
    if (status)
        return status;
    objects = 0;
    for (uint32_t type = 0; type < heap->types.count; type++) {
        uint64_t count = cp_heap_count_of(heap, type);
        if (count && (!filter || cp_filter_has_type(filter, cp_heap_type_name(heap, type))))
            objects += count;
    }
    return require_room(room, FIXED_BYTES + objects * BYTES_PER_LISTED_OBJECT,
                        "listing the objects", error);
}

cp_status cp_graph_check_room(const struct cp_graph *graph, uint64_t bytes, const char *activity,
                              struct clrpeek_error *error)
{
    /* What the machine has left is already less what we hold. */
    if (graph->memory_limit)
        bytes += FIXED_BYTES + graph->derived_bytes +
                 (uint64_t)graph->object_count * KEPT_BYTES_PER_OBJECT +
                 (uint64_t)graph->links.first_edge[graph->object_count] * KEPT_BYTES_PER_REFERENCE;
    return require_room(find_room(graph->memory_limit), bytes, activity, error);
}
