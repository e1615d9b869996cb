#include "analysis/roots.h"

#include "analysis/frames.h"

enum {
    ROOTS_PER_POLL = 4096
};

static const char ACTIVITY[] = "reading the roots";

struct collector {
    struct cp_root_describer describer;
    CP_VECTOR(const struct clrpeek_root *) roots;
    size_t visited;
    struct clrpeek_error interruption;
};

static void enter_thread(struct cp_root_describer *describer, const struct cp_os_thread *thread)
{
    struct cp_runtime *runtime = describer->heap->runtime;
    struct clrpeek_thread record = {.tid = thread->tid};
    runtime->backend->describe_thread(runtime, thread, &record);
    describer->thread = thread;
    describer->thread_name =
        record.name ? record.name : cp_snapshot_thread_name(runtime->snapshot, thread->tid);
    describer->frame = NULL;
}

static const struct clrpeek_frame *describe_frame(struct cp_root_describer *describer,
                                                  const struct cp_frame *frame)
{
    const struct clrpeek_frame *last = describer->frame;
    bool same_code = last && last->pc == frame->pc &&
                     !((last->flags ^ frame->flags) & ~CLRPEEK_FRAME_IN_RUNTIME) &&
                     last->kind == frame->kind && describer->method == frame->method;
    if (same_code && last->sp == frame->sp)
        return last;

    struct cp_runtime *runtime = describer->heap->runtime;
    struct clrpeek_frame record = same_code ? *last : cp_frame_describe(runtime, frame, 0);
    record.sp = frame->sp;
    record.transition = frame->transition;
    describer->method = frame->method;
    describer->frame = cp_arena_copy(runtime->arena, &record, sizeof(record));
    return describer->frame;
}

void cp_root_describe_holder(struct cp_root_describer *describer, const struct cp_root *root,
                             struct clrpeek_root *record)
{
    if (root->thread && root->thread != describer->thread)
        enter_thread(describer, root->thread);
    *record = (struct clrpeek_root){
        .kind = root->kind,
        .flags = root->flags,
        .value = root->value,
        .slot = root->slot,
        .register_name = root->register_name,
        .name = root->name,
        .holder = root->holder,
        .handle_kind = root->handle_kind,
        .dependent = root->dependent,
        .tid = root->thread ? root->thread->tid : 0,
        .frame_kinds = root->frame_kinds,
        .thread_name = root->thread ? describer->thread_name : NULL,
        .frame = root->frame ? describe_frame(describer, root->frame) : NULL,
        .transition = root->transition,
    };
    record->origin = record->frame ? record->frame->origin : root->origin;
}

void cp_root_note_doubt(struct cp_runtime *runtime, const struct clrpeek_root *root)
{
    if (root->flags & CLRPEEK_ROOT_UNCERTAIN)
        cp_note_gap(runtime->notes, CP_UNCERTAIN,
                    "%s handles were taken for strong, but each is weak once native code has "
                    "released its COM wrapper",
                    root->handle_kind);
}

/* Past the snapshot's cache, which a million handles would fill with the whole heap. */
static bool read_word(struct cp_root_describer *describer, uint64_t object, uint64_t *word)
{
    if (!cp_range_contains(describer->window, object)) {
        struct cp_reader reader = cp_reader_over(&describer->heap->runtime->source->memory);
        uint64_t start = cp_align_down(object, sizeof(describer->bytes));
        struct cp_span read =
            cp_read_some(&reader, start, describer->bytes, sizeof(describer->bytes));
        describer->window = (struct cp_range){start, start + read.size};
    }
    struct cp_span window = {describer->bytes, describer->window.end - describer->window.start};
    struct cp_cursor cursor = cp_cursor_at(window, object - describer->window.start);
    *word = cp_cursor_u64(&cursor);
    return !cursor.failed;
}

static const char *type_of_object(struct cp_root_describer *describer, uint64_t object)
{
    struct cp_heap *heap = describer->heap;
    uint64_t word;
    if (!read_word(describer, object, &word)) {
        cp_note_gap(heap->runtime->notes, CP_HEAP_UNREADABLE,
                    "some rooted objects cannot be read, so they have no type");
        return NULL;
    }
    const struct cp_heap_type *type =
        cp_heap_type_of(heap, cp_align_down(word, CP_OBJECT_ALIGNMENT));
    if (type && type->variant_offset && read_word(describer, object + type->variant_offset, &word))
        type = cp_heap_variant_of(heap, type, word);
    if (type)
        return cp_heap_type_name(heap, type->index);
    cp_note_gap(heap->runtime->notes, CP_HEAP_DAMAGED,
                "some roots lead to no known type; `clrpeek verify` looks for damage");
    return NULL;
}

/* False for a conservative root that turns out to be no reference. */
static bool find_objects(struct cp_root_describer *describer, struct clrpeek_root *record)
{
    struct cp_heap *heap = describer->heap;
    if (record->dependent)
        record->dependent_type = type_of_object(describer, record->dependent);
    if (!(record->flags & (CLRPEEK_ROOT_INTERIOR | CLRPEEK_ROOT_CONSERVATIVE))) {
        record->object = record->value;
        record->type = type_of_object(describer, record->object);
        return true;
    }

    struct cp_heap_object object;
    struct clrpeek_error error;
    cp_status status = cp_heap_range_at(heap, record->value)
                           ? cp_heap_find_object(heap, record->value, &object, &error)
                           : CLRPEEK_NOT_FOUND;
    if (status == CLRPEEK_NOT_FOUND)
        return !(record->flags & CLRPEEK_ROOT_CONSERVATIVE);
    if (status) {
        cp_note_failure(heap->runtime->notes, CP_ROOTS_MISSING, &error);
    } else {
        record->object = object.address;
        record->type = cp_heap_type_name(heap, object.type);
    }
    return true;
}

static cp_status collect(void *context, const struct cp_root *root)
{
    struct collector *collector = context;
    struct cp_runtime *runtime = collector->describer.heap->runtime;
    if (collector->visited++ % ROOTS_PER_POLL == 0) {
        cp_status status = cp_snapshot_poll(runtime->snapshot, ACTIVITY, collector->visited, 0,
                                            &collector->interruption);
        if (status)
            return status;
    }

    struct clrpeek_root record;
    cp_root_describe_holder(&collector->describer, root, &record);
    if (!find_objects(&collector->describer, &record))
        return CLRPEEK_OK;
    cp_root_note_doubt(runtime, &record);
    const struct clrpeek_root *kept = cp_arena_copy(runtime->arena, &record, sizeof(record));
    return kept && cp_vector_push(&collector->roots, kept) ? CLRPEEK_OK : CLRPEEK_NO_MEMORY;
}

cp_status cp_roots_find(struct cp_runtime *runtime, const struct clrpeek_roots **roots,
                        struct clrpeek_error *error)
{
    struct collector collector = {0};
    cp_status status = cp_snapshot_require_frozen(runtime->snapshot, error);
    if (!status)
        status = cp_heap_get(runtime, &collector.describer.heap, error);
    /* The types of frames and of rooted objects lie among those that are searched for statics. */
    runtime->snapshot->is_sweeping = true;
    if (!status)
        status = cp_roots_visit(runtime, collect, &collector, error);
    runtime->snapshot->is_sweeping = false;
    if (collector.interruption.status && error)
        *error = collector.interruption;
    if (!status)
        status = cp_snapshot_poll(runtime->snapshot, ACTIVITY, collector.visited, 0, error);

    struct clrpeek_roots list = {collector.roots.items, collector.roots.count};
    if (!status) {
        const struct clrpeek_roots *kept = cp_arena_copy(runtime->arena, &list, sizeof(list));
        if (kept && cp_arena_defer(runtime->arena, free, collector.roots.items)) {
            *roots = kept;
            return CLRPEEK_OK;
        }
        status = cp_fail_no_memory(error);
    }
    cp_vector_deinit(&collector.roots);
    return status;
}
