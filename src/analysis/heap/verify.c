/* One walk marks where objects start, and a second checks every reference against the marks. */
#include "analysis/heap/verify.h"

#include "analysis/frames.h"
#include "base/shortage.h"
#include "target/ranges.h"

enum {
    WORD_BITS = 64,
    CACHE_LINE = 64,
};

/* A range, with a bit for each place in it where an object could start. */
struct starts {
    struct cp_range range;
    uint64_t *bits;
};

struct worker {
    _Alignas(CACHE_LINE) uint64_t object_count, reference_count;
    struct cp_heap_object last;
};

struct check {
    struct cp_findings findings;
    struct cp_heap *heap;
    CP_VECTOR(struct starts) starts;
    uint64_t *bits;
    __typeof__(((struct cp_heap *)0)->damage) damage; /* that the first walk found */
    bool has_damaged_types;
    uint64_t root_count;
    pthread_mutex_t lock; /* of the findings */
    struct worker workers[CP_WORKER_MAX];
};

static void release(struct check *check)
{
    cp_vector_deinit(&check->starts);
    cp_vector_deinit(&check->damage);
    cp_vector_deinit(&check->findings.strays);
    free(check->bits);
    pthread_mutex_destroy(&check->lock);
}

static size_t words_for(struct cp_range range)
{
    return cp_range_size(range) / CP_OBJECT_ALIGNMENT / WORD_BITS + 1;
}

static bool make_marks(struct check *check)
{
    size_t words = 1;
    CP_FOR_EACH(range, &check->heap->ranges)
        words += words_for(range->range);
    uint64_t *next = check->bits = calloc(words, sizeof(uint64_t));
    CP_FOR_EACH(range, &check->heap->ranges) {
        if (!next || !cp_vector_push(&check->starts, (struct starts){range->range, next}))
            return false;
        next += words_for(range->range);
    }
    return true;
}

static cp_status mark_objects(void *context, const struct cp_heap_batch *batch,
                              struct clrpeek_error *error CP_UNUSED)
{
    struct check *check = context;
    const struct starts starts = check->starts.items[batch->range];
    for (size_t i = 0, count = batch->object_count; i < count; i++) {
        uint64_t bit = (batch->objects[i].address - starts.range.start) / CP_OBJECT_ALIGNMENT;
        starts.bits[bit / WORD_BITS] |= UINT64_C(1) << bit % WORD_BITS;
    }
    check->workers[batch->worker].object_count += batch->object_count;
    return CLRPEEK_OK;
}

/* `near` is tried first, and is left at the range that was found. */
static inline bool is_object(const struct check *check, struct starts *near, uint64_t address)
{
    if (address - near->range.start >= cp_range_size(near->range)) {
        const struct starts *next = cp_ranges_from(&check->starts, address);
        if (!next || next->range.start > address)
            return false;
        *near = *next;
    }
    uint64_t bit = (address - near->range.start) / CP_OBJECT_ALIGNMENT;
    return address % CP_OBJECT_ALIGNMENT == 0 && near->bits[bit / WORD_BITS] >> bit % WORD_BITS & 1;
}

/* Keeps the group in order, so that the result does not depend on how the workers took turns. */
static void add_to_group(struct cp_flaw_group *group, struct cp_flaw flaw)
{
    size_t kept = cp_min(group->count++, CP_MENTION_MAX);
    for (size_t i = 0; i < kept; i++) {
        if (flaw.slot < group->first[i].slot) {
            struct cp_flaw later = group->first[i];
            group->first[i] = flaw;
            flaw = later;
        }
    }
    if (kept < CP_MENTION_MAX)
        group->first[kept] = flaw;
}

/* Whether a reference to what is no known object may be sound all the same. */
static bool is_excusable(const struct cp_heap *heap, uint64_t value)
{
    if (value % CP_OBJECT_ALIGNMENT)
        return false;
    const struct cp_range *reserved = cp_ranges_from(&heap->reserved, value);
    if (heap->state == CP_HEAP_CONCURRENT && reserved && reserved->start <= value)
        return true;
    return heap->lacks_ranges && !cp_heap_range_at(heap, value);
}

/* After memory that is missing, the walk goes on at its best guess of where an object starts. */
static bool is_guessed(const struct check *check, uint64_t object)
{
    const struct cp_heap_damage *before = cp_ranges_from(&check->damage, object - 1);
    return before && before->kind == CP_DAMAGE_UNREADABLE && before->range.end == object;
}

static cp_status record_flaw(struct check *check, struct cp_flaw flaw)
{
    struct cp_findings *findings = &check->findings;
    const struct cp_heap_damage *damage = cp_ranges_from(&check->damage, flaw.value);
    bool kept = true;
    pthread_mutex_lock(&check->lock);
    if (damage && damage->range.start <= flaw.value) {
        if (damage - check->damage.items < CP_PROBLEM_MAX)
            add_to_group(&findings->into_damage[damage - check->damage.items], flaw);
    } else if (!is_excusable(check->heap, flaw.value) && findings->stray_count++ < CP_PROBLEM_MAX) {
        kept = cp_vector_push(&findings->strays, flaw);
    }
    pthread_mutex_unlock(&check->lock);
    return kept ? CLRPEEK_OK : CLRPEEK_NO_MEMORY;
}

static void record_instances(struct check *check, const struct cp_heap_batch *batch)
{
    pthread_mutex_lock(&check->lock);
    for (size_t i = 0; i < batch->object_count; i++) {
        const struct cp_heap_object *object = &batch->objects[i];
        if (object->type < check->findings.type_count &&
            check->findings.types[object->type].problem)
            add_to_group(check->findings.types[object->type].instances,
                         (struct cp_flaw){*object, .slot = object->address});
    }
    pthread_mutex_unlock(&check->lock);
}

static cp_status check_references(void *context, const struct cp_heap_batch *batch,
                                  struct clrpeek_error *error CP_UNUSED)
{
    struct check *check = context;
    struct worker *worker = &check->workers[batch->worker];
    struct starts near = check->starts.items[batch->range];
    const struct cp_heap_object *holder = batch->objects;
    for (size_t i = 0, count = batch->edge_count; i < count; i++) {
        if (__builtin_expect(is_object(check, &near, batch->edges[i]), true))
            continue;
        struct cp_flaw flaw = {worker->last, .value = batch->edges[i]};
        if (i >= batch->carried_edges) {
            while (holder->edges_end <= i)
                holder++;
            flaw.holder = *holder;
        }
        flaw.slot = flaw.holder.address + (uint64_t)batch->slots[i] * CP_POINTER_SIZE;
        if (!is_guessed(check, flaw.holder.address) && record_flaw(check, flaw))
            return CLRPEEK_NO_MEMORY;
    }
    worker->reference_count += batch->edge_count;
    if (batch->object_count)
        worker->last = batch->objects[batch->object_count - 1];
    if (check->has_damaged_types)
        record_instances(check, batch);
    return CLRPEEK_OK;
}

static const char *describe_root(struct cp_runtime *runtime, const struct cp_root *root)
{
    struct cp_arena *arena = runtime->arena;
    if (root->kind == CLRPEEK_ROOT_HANDLE && root->handle_kind)
        return cp_arena_printf(arena, "a %s handle", root->handle_kind);
    if (root->kind == CLRPEEK_ROOT_FINALIZER)
        return "the finalizer queue";
    if (root->name && root->kind != CLRPEEK_ROOT_STACK)
        return root->kind == CLRPEEK_ROOT_RUNTIME ? root->name
                                                  : cp_arena_printf(arena, "static %s", root->name);
    if (!root->thread)
        return "a root of the runtime's";
    struct clrpeek_frame frame = {0};
    if (root->frame && root->frame->method)
        frame = cp_frame_describe(runtime, root->frame, CLRPEEK_STACKS_NO_IL_OFFSETS);
    return cp_arena_printf(
        arena, "%s of thread %d%s%s", root->register_name ? root->register_name : "the stack",
        root->thread->tid, frame.method ? ", in " : "", frame.method ? frame.method : "");
}

/* The compiler may keep an object that does not escape in its method's frame. */
static bool points_to_own_stack(const struct cp_source *source, const struct cp_root *root)
{
    const struct cp_region *region = cp_source_find_region(source, root->value);
    return root->thread && region &&
           cp_range_contains(region->range, root->thread->registers.value[source->cpu->sp]);
}

static cp_status check_root(void *context, const struct cp_root *root)
{
    struct check *check = context;
    struct cp_runtime *runtime = check->heap->runtime;
    if (root->flags & (CLRPEEK_ROOT_INTERIOR | CLRPEEK_ROOT_CONSERVATIVE))
        return CLRPEEK_OK;
    check->root_count++;
    const uint64_t values[] = {root->value, root->dependent};
    for (size_t i = 0; i < CP_COUNT_OF(values) && values[i]; i++) {
        struct starts near = {0};
        if (is_object(check, &near, values[i]) || points_to_own_stack(runtime->source, root))
            continue;
        struct cp_flaw flaw = {.slot = root->slot, values[i], describe_root(runtime, root)};
        if (!flaw.root || record_flaw(check, flaw))
            return CLRPEEK_NO_MEMORY;
    }
    return CLRPEEK_OK;
}

static bool audit_types(struct check *check)
{
    struct cp_heap *heap = check->heap;
    const struct cp_heap_ops *ops = heap->runtime->backend->heap;
    if (!ops->audit_type)
        return true;
    if (ops->list_types)
        ops->list_types(heap);
    size_t count = heap->types.count;
    struct cp_damaged_type *types =
        cp_arena_new(heap->runtime->arena, struct cp_damaged_type, count + 1);
    for (size_t i = 0; types && i < count; i++) {
        types[i].problem = ops->audit_type(heap->runtime, heap->types.items[i]);
        check->has_damaged_types |= types[i].problem != NULL;
        if (types[i].problem &&
            !(types[i].instances = cp_arena_new(heap->runtime->arena, struct cp_flaw_group, 1)))
            return false;
    }
    check->findings.types = types;
    check->findings.type_count = count;
    return types;
}

/* Each walk replaces the heap's list, and the first one's is what the findings are filed under. */
static void swap_damage(struct check *check)
{
    __typeof__(check->damage) other = check->heap->damage;
    check->heap->damage = check->damage;
    check->damage = other;
}

static cp_status find_flaws(struct check *check, struct clrpeek_error *error)
{
    struct cp_heap *heap = check->heap;
    struct cp_scan scan = {CP_SCAN_OBJECTS, "checking objects", mark_objects, check,
                           .expects_damage = true};
    cp_status status =
        make_marks(check) ? cp_heap_scan(heap, &scan, error) : cp_fail_no_memory(error);
    if (status)
        return status;
    check->findings.into_damage = cp_arena_new(heap->runtime->arena, struct cp_flaw_group,
                                               cp_min(heap->damage.count, CP_PROBLEM_MAX) + 1);
    if (!check->findings.into_damage || !audit_types(check))
        return cp_fail_no_memory(error);

    swap_damage(check);
    scan.mode = CP_SCAN_EDGES;
    scan.activity = "checking references";
    scan.visit = check_references;
    if (!(status = cp_heap_scan(heap, &scan, error)))
        status = cp_roots_visit(heap->runtime, check_root, check, error);
    swap_damage(check);
    return status;
}

static cp_status run(struct cp_heap *heap, struct clrpeek_verification *verification,
                     struct clrpeek_error *error)
{
    CP_CLEANUP(release)
    struct check check = {.findings.heap = heap, .heap = heap, .lock = PTHREAD_MUTEX_INITIALIZER};
    cp_status status = find_flaws(&check, error);
    if (status)
        return status;
    /* A type that could not be remembered makes its objects look damaged. */
    if (!cp_findings_explain(&check.findings, verification) ||
        (verification->problem_total && cp_shortage_count() != heap->runtime->source->shortages))
        return cp_fail_no_memory(error);
    for (size_t i = 0; i < CP_WORKER_MAX; i++) {
        verification->object_count += check.workers[i].object_count;
        verification->reference_count += check.workers[i].reference_count;
    }
    verification->root_count = check.root_count;
    return cp_snapshot_poll(heap->runtime->snapshot, "checking roots", 0, 0, error);
}

cp_status cp_heap_verify(struct cp_heap *heap, bool resumes,
                         const struct clrpeek_verification **verification,
                         struct clrpeek_error *error)
{
    struct cp_runtime *runtime = heap->runtime;
    struct clrpeek_verification *result =
        cp_arena_new(runtime->arena, struct clrpeek_verification, 1);
    if (!result)
        return cp_fail_no_memory(error);
    cp_status status = heap->state == CP_HEAP_COLLECTING ? CLRPEEK_OK : run(heap, result, error);
    if (resumes)
        cp_snapshot_resume(runtime->snapshot);

    if (heap->state == CP_HEAP_COLLECTING)
        cp_note_gap(runtime->notes, "nothing was checked: objects that a collection is moving look "
                                    "damaged, but that is not corruption");
    else if (heap->state == CP_HEAP_CONCURRENT)
        cp_note_gap(runtime->notes, "a background collection was in progress, so references to "
                                    "freed memory were not counted as corruption");
    if (heap->state != CP_HEAP_AT_REST && result->problem_total)
        cp_note_warning(runtime->notes, "the runtime was changing the heap at this very moment; "
                                        "real damage shows again at another");
    if (!status)
        *verification = result;
    return status;
}
