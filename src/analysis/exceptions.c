/* The thrown exceptions on the heap, grouped by type and trace. An exception has no time in it, so
 * its generation stands for its age. */
#include "analysis/exceptions.h"

#include "analysis/instances.h"
#include "runtime/objects.h"

enum {
    EXCEPTIONS_MAX = 10 * 1000,
    TRACE_MAX = 16,
    MESSAGE_MAX = 1000,
};

struct trace {
    struct clrpeek_frame frames[TRACE_MAX];
    size_t count;
};

struct group {
    struct clrpeek_exception_group record; /* first, so that its address is the group's */
    uint32_t generation;
    struct trace trace;
    const struct clrpeek_frame *frames[TRACE_MAX];
};

struct search {
    struct cp_runtime *runtime;
    struct cp_map by_key;
    CP_VECTOR(struct group *) groups;
};

static bool is_exception(CP_UNUSED struct cp_runtime *runtime, const struct cp_shape *shape)
{
    return cp_shape_is(shape, CP_TYPE_EXCEPTION);
}

static cp_status add_frame(void *context, const struct clrpeek_frame *frame)
{
    struct trace *trace = context;
    trace->frames[trace->count++] = *frame;
    return trace->count == TRACE_MAX ? CLRPEEK_LIMIT : CLRPEEK_OK;
}

static uint64_t hash_text(const char *text)
{
    return text ? cp_hash_bytes(text, strlen(text)) : 0;
}

/* By line where there is one, since each tier's code has offsets of its own. */
static uint64_t key_of(const struct cp_shape *shape, const struct trace *trace)
{
    uint64_t parts[1 + 2 * TRACE_MAX] = {hash_text(shape->name)};
    for (size_t i = 0; i < trace->count; i++) {
        parts[1 + 2 * i] = hash_text(trace->frames[i].method);
        parts[2 + 2 * i] = trace->frames[i].line;
    }
    return cp_hash_bytes(parts, sizeof(parts));
}

static cp_status add_exception(struct search *search, uint64_t address, uint32_t generation,
                               struct clrpeek_error *error)
{
    struct cp_runtime *runtime = search->runtime;
    struct cp_datum exception = cp_object_at(runtime, address);
    struct trace trace = {0};
    struct clrpeek_error reason;
    if (exception.shape &&
        runtime->backend->values->exception_trace(runtime, address, add_frame, &trace, &reason) &&
        trace.count < TRACE_MAX)
        cp_note_gap(runtime->notes, CP_VALUES_MISSING, "an exception's trace is partial: %s",
                    reason.message);
    if (!exception.shape || !trace.count)
        return CLRPEEK_OK;

    uint64_t key = key_of(exception.shape, &trace);
    struct group *group = cp_map_get(&search->by_key, key);
    if (group) {
        group->record.count++;
        return CLRPEEK_OK;
    }
    group = cp_arena_new(runtime->arena, struct group, 1);
    if (!group || !cp_map_put(&search->by_key, key, group) ||
        !cp_vector_push(&search->groups, group))
        return cp_fail_no_memory(error);
    group->generation = generation;
    group->trace = trace;
    for (size_t i = 0; i < trace.count; i++)
        group->frames[i] = &group->trace.frames[i];
    group->record = (struct clrpeek_exception_group){
        .count = 1,
        .type = exception.shape->name,
        .object = address,
        .generation = runtime->backend->heap->generation_names[generation],
        .message =
            cp_datum_string(cp_datum_field(exception, CP_FIELD_EXCEPTION_MESSAGE), MESSAGE_MAX),
        .frames = group->frames,
        .frame_count = trace.count,
    };
    return CLRPEEK_OK;
}

static int compare_groups(const void *a, const void *b)
{
    const struct group *left = *(void *const *)a, *right = *(void *const *)b;
    if (left->generation != right->generation)
        return left->generation < right->generation ? -1 : 1;
    if (left->record.count != right->record.count)
        return left->record.count > right->record.count ? -1 : 1;
    return left->record.object > right->record.object ? -1 : 1;
}

cp_status cp_exceptions_find(struct cp_heap *heap, const struct clrpeek_exception_groups **groups,
                             struct clrpeek_error *error)
{
    struct cp_runtime *runtime = heap->runtime;
    struct search search = {.runtime = runtime};
    cp_addresses objects = {0};
    uint64_t read = 0;
    cp_status status = cp_instances_by_shape(heap, is_exception, &objects, error);
    for (uint32_t generation = 0; generation < CP_GENERATION_MAX; generation++) {
        /* Within a generation, higher addresses tend to be newer. */
        for (size_t i = objects.count; !status && read < EXCEPTIONS_MAX && i-- > 0;) {
            const struct cp_heap_range *range = cp_heap_range_at(heap, objects.items[i]);
            if (!range || range->generation != generation)
                continue;
            status = add_exception(&search, objects.items[i], generation, error);
            if (!status)
                status = cp_snapshot_poll(runtime->snapshot, "reading exceptions", ++read,
                                          cp_min(objects.count, EXCEPTIONS_MAX), error);
        }
    }
    cp_vector_sort(&search.groups, compare_groups);
    struct clrpeek_exception_groups answer = {
        .groups = cp_arena_copy(runtime->arena, search.groups.items,
                                search.groups.count * sizeof(const void *)),
        .group_count = search.groups.count,
        .unread_count = objects.count - read,
    };
    const struct clrpeek_exception_groups *kept =
        cp_arena_copy(runtime->arena, &answer, sizeof(answer));
    cp_vector_deinit(&objects);
    cp_vector_deinit(&search.groups);
    cp_map_deinit(&search.by_key);
    if (status || !answer.groups || !kept)
        return status ? status : cp_fail_no_memory(error);
    *groups = kept;
    return CLRPEEK_OK;
}
