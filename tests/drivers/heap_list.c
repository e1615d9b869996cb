/* heap_list PID|CORE [--reads|--ranges]: a line for each object, with its type, size, generation
 * and sorted references. With --reads it prints only how often a census reads the target, and with
 * --ranges where each divided range starts and ends. It also checks that every slot holds its edge,
 * and that every object can be found by address. */
#include <inttypes.h>
#include <stdio.h>

#include <clrpeek/clrpeek.h>

#include "api/handles.h"
#include "runtime/heap.h"

enum {
    LOOKUP_STRIDE = 37,
    SLOT_STRIDE = 101,
};

struct listed {
    struct cp_heap_object object;
    size_t first_edge;
};

/* What was found in one range. */
struct part {
    CP_VECTOR(struct listed) objects;
    CP_VECTOR(uint64_t) edges;
};

static struct cp_heap *heap;

static void check(bool holds, const char *what)
{
    if (!holds) {
        fprintf(stderr, "heap_list: %s\n", what);
        _exit(1);
    }
}

static void add_edges(struct part *part, const struct cp_heap_batch *batch, size_t first,
                      size_t end)
{
    for (size_t i = first; i < end; i++) {
        uint64_t object = part->objects.items[part->objects.count - 1].object.address;
        struct cp_reader reader = cp_reader_over(&heap->runtime->source->memory);
        if (part->edges.count % SLOT_STRIDE == 0 && batch->slots[i] != CP_SLOT_OF_LOADER)
            check(cp_read_pointer(&reader, object + (uint64_t)batch->slots[i] * CP_POINTER_SIZE) ==
                      batch->edges[i],
                  "a slot does not hold its edge");
        check(cp_vector_push(&part->edges, batch->edges[i]), "out of memory");
    }
}

static cp_status visit(void *context, const struct cp_heap_batch *batch,
                       struct clrpeek_error *error CP_UNUSED)
{
    struct part *part = (struct part *)context + batch->range;
    size_t edge = batch->carried_edges;
    add_edges(part, batch, 0, edge);
    for (size_t i = 0; i < batch->object_count; i++) {
        check(cp_vector_push(&part->objects, (struct listed){batch->objects[i], part->edges.count}),
              "out of memory");
        add_edges(part, batch, edge, batch->objects[i].edges_end);
        edge = batch->objects[i].edges_end;
    }
    check(edge == batch->edge_count, "some edges have no object");
    return CLRPEEK_OK;
}

static int compare_addresses(const void *a, const void *b)
{
    uint64_t left = *(const uint64_t *)a, right = *(const uint64_t *)b;
    return (left > right) - (left < right);
}

static void check_lookup(const struct cp_heap_object *object)
{
    const uint64_t addresses[] = {object->address + object->size - 1, object->address};
    for (size_t i = 0; i < CP_COUNT_OF(addresses); i++) {
        struct cp_heap_object found;
        check(cp_heap_find_object(heap, addresses[i], &found, NULL) == CLRPEEK_OK &&
                  found.address == object->address && found.size == object->size &&
                  found.type == object->type,
              "an object is not found by its address");
    }
}

static void print_part(struct part *part, const char *generation)
{
    for (size_t i = 0; i < part->objects.count; i++) {
        const struct listed *item = &part->objects.items[i];
        size_t end = i + 1 < part->objects.count ? item[1].first_edge : part->edges.count;
        printf("%" PRIx64 " %" PRIx64 " %" PRIu64 " %s", item->object.address,
               heap->types.items[item->object.type]->shared_id
                   ?: heap->types.items[item->object.type]->id,
               item->object.size, generation);
        if (end > item->first_edge)
            qsort(part->edges.items + item->first_edge, end - item->first_edge, sizeof(uint64_t),
                  compare_addresses);
        for (size_t edge = item->first_edge; edge < end; edge++)
            printf(" %" PRIx64, part->edges.items[edge]);
        putchar('\n');
        if (i % LOOKUP_STRIDE == 0)
            check_lookup(&part->objects.items[part->objects.count - 1 - i].object);
    }
    cp_vector_deinit(&part->objects);
    cp_vector_deinit(&part->edges);
}

static cp_status (*real_read)(struct cp_memory *, uint64_t, void *, size_t, size_t *);
static _Atomic unsigned read_count;

static cp_status counting_read(struct cp_memory *memory, uint64_t address, void *buffer,
                               size_t size, size_t *done)
{
    read_count++;
    return real_read(memory, address, buffer, size, done);
}

static void count_reads(void)
{
    struct clrpeek_error error;
    real_read = heap->runtime->source->memory.read;
    heap->runtime->source->memory.read = counting_read;
    check(!cp_heap_scan(heap, &(struct cp_scan){CP_SCAN_CENSUS, .activity = "counting"}, &error),
          error.message);
    printf("%u\n", read_count);
}

static void list_objects(void)
{
    struct clrpeek_error error = {0};
    check(!cp_heap_divide(heap, &error), error.message);
    CP_AUTO_FREE struct part *parts = calloc(heap->ranges.count + 1, sizeof(*parts));
    struct cp_scan scan = {CP_SCAN_EDGES, "listing", visit, .context = parts};
    check(parts && !cp_heap_scan(heap, &scan, &error), error.message);
    const char *const *generations = heap->runtime->backend->heap->generation_names;
    for (size_t i = 0; i < heap->ranges.count; i++)
        print_part(&parts[i], generations[heap->ranges.items[i].generation]);
}

static void list_ranges(void)
{
    struct clrpeek_error error = {0};
    check(!cp_heap_divide(heap, &error), error.message);
    CP_FOR_EACH(range, &heap->ranges)
        printf("%" PRIx64 " %" PRIx64 "\n", range->range.start, range->range.end);
}

int main(int count, char **words)
{
    check(count == 2 || count == 3, "usage: heap_list PID|CORE [--reads|--ranges]");
    struct clrpeek_error error = {0};
    struct clrpeek_target *target = NULL;
    struct clrpeek_snapshot *snapshot = NULL;
    struct clrpeek_snapshot_options options = {sizeof(options),
                                               .flags = CLRPEEK_SNAPSHOT_AWAIT_HEAP};
    int32_t pid = (int32_t)strtol(words[1], NULL, 10);
    check(!(pid ? clrpeek_target_open_process(pid, NULL, &target, &error)
                : clrpeek_target_open_core(words[1], NULL, &target, &error)) &&
              !clrpeek_snapshot_take(target, &options, &snapshot, &error) &&
              !cp_heap_get(snapshot->runtime, &heap, &error),
          error.message);

    if (count == 3 && strcmp(words[2], "--ranges") == 0)
        list_ranges();
    else if (count == 3)
        count_reads();
    else
        list_objects();

    const struct clrpeek_snapshot_info *info = clrpeek_snapshot_describe(snapshot);
    check(info->complete, info->warning_count ? info->warnings[0] : "incomplete");
    clrpeek_target_close(target);
    return 0;
}
