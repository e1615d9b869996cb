/* One walk marks where objects start, and a second checks every reference against the marks.
 *
 * A process may be caught at any instruction, with an allocator or a sweeper halfway through its
 * work. Old bytes then pass for damage, or for objects with wild references, and may lead the walk
 * past real ones. But what the program can reach is whole at every moment. So where the runtime may
 * be at work, a flaw is certain only if a root or a live object refers to what is plainly no
 * object. Finding the live objects takes a graph, so it is done only once there are flaws. */
#include "analysis/heap/verify.h"

#include <inttypes.h>

#include "analysis/frames.h"
#include "analysis/graph/graph.h"
#include "analysis/graph/pages.h"
#include "base/allocation.h"
#include "runtime/heap_later.h"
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
    size_t word_count;
    uint32_t unsettled;   /* a bit for each generation in which a flaw needs proof */
    uint64_t *reachable;  /* laid out as `bits`; only if some generation is unsettled */
    uint64_t swept_count; /* references from the dead to what a background collection has freed */
    __typeof__(((struct cp_heap *)0)->damage) damage; /* that the first walk found */
    _Atomic bool has_stale_flaws;
    bool has_damaged_types;
    bool lacks_bytes; /* of objects or of their types */
    uint64_t root_count;
    pthread_mutex_t lock; /* of the findings */
    struct worker workers[CP_WORKER_MAX];
};

static void release(struct check *check)
{
    cp_vector_deinit(&check->starts);
    cp_vector_deinit(&check->damage);
    cp_vector_deinit(&check->findings.strays.first);
    cp_vector_deinit(&check->findings.uncertain_strays.first);
    cp_pages_free(check->findings.evidence);
    free(check->reachable);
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
    check->word_count = words;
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

/* The place of an object's bit, counted from the start of all marks. */
static size_t mark_of(const struct check *check, uint64_t object)
{
    const struct starts *starts = cp_ranges_from(&check->starts, object);
    return (size_t)(starts->bits - check->bits) * WORD_BITS +
           (object - starts->range.start) / CP_OBJECT_ALIGNMENT;
}

static void mark_reachable(void *context, uint64_t object)
{
    struct check *check = context;
    cp_bitmap_set(check->reachable, mark_of(check, object));
}

static bool is_settled(const struct check *check, uint64_t address)
{
    const struct cp_heap_range *range = cp_heap_range_at(check->heap, address);
    return range ? !(check->unsettled >> range->generation & 1) : !check->unsettled;
}

static bool is_frozen(const struct check *check, uint64_t object)
{
    const struct cp_heap_range *range = cp_heap_range_at(check->heap, object);
    return range &&
           check->heap->runtime->backend->heap->frozen_generations >> range->generation & 1;
}

static bool has_real_holder(const struct check *check, const struct cp_flaw *flaw)
{
    if (flaw->root || is_settled(check, flaw->holder.address))
        return true;
    /* A frozen object is a root just for having been listed, which a walk that guessed may do. */
    return cp_bitmap_has(check->reachable, mark_of(check, flaw->holder.address)) &&
           !(check->lacks_bytes && is_frozen(check, flaw->holder.address));
}

/* Judges by the bytes there, and not by the walk, which may have gone astray. */
static bool is_plainly_no_object(const struct check *check, uint64_t address)
{
    struct cp_heap *heap = check->heap;
    struct cp_source *source = heap->runtime->source;
    if (address % CP_OBJECT_ALIGNMENT)
        return true;
    struct cp_reader reader = cp_reader_over(&source->memory);
    uint64_t word = cp_read_pointer(&reader, address);
    if (reader.status)
        return reader.status != CLRPEEK_CHANGED && !cp_heap_range_at(heap, address);
    const struct cp_heap_type *type =
        cp_heap_type_of(heap, cp_align_down(word, CP_OBJECT_ALIGNMENT));
    if (type)
        return type->flags & CP_HEAP_TYPE_FREE;
    return !check->lacks_bytes || !cp_source_find_region(source, word);
}

static bool is_certain(const struct check *check, const struct cp_flaw *flaw,
                       const struct cp_heap_damage *damage)
{
    if (!has_real_holder(check, flaw))
        return false;
    return is_settled(check, flaw->value) || (damage && damage->range.start == flaw->value) ||
           is_plainly_no_object(check, flaw->value);
}

/* Whether a reference may lead to a part of the heap that could not be listed. */
static bool may_be_unlisted(const struct cp_heap *heap, uint64_t value)
{
    return heap->lacks_ranges && value % CP_OBJECT_ALIGNMENT == 0 && !cp_heap_range_at(heap, value);
}

static bool may_be_swept(const struct cp_heap *heap, uint64_t value)
{
    const struct cp_range *reserved = cp_ranges_from(&heap->reserved, value);
    return heap->state == CP_HEAP_CONCURRENT && value % CP_OBJECT_ALIGNMENT == 0 && reserved &&
           reserved->start <= value;
}

/* After memory that is missing, the walk goes on at its best guess of where an object starts. */
static bool is_guessed(const struct check *check, uint64_t object)
{
    const struct cp_heap_damage *before = cp_ranges_from(&check->damage, object - 1);
    return before && before->kind == CP_DAMAGE_UNREADABLE && before->range.end == object;
}

/* A reference that was read after the stop may be to an object that was born, or moved, since. */
static bool may_be_stale(const struct cp_heap *heap, const struct cp_flaw *flaw)
{
    const struct cp_instant *instant = heap->later.instant;
    if (!heap->later.is_surveyed || flaw->root || cp_instant_has_copied(instant, flaw->slot))
        return false;
    return !cp_instant_trusts(instant, flaw->slot) ||
           (cp_range_set_has(&heap->reserved, flaw->value) &&
            !cp_heap_keeps_place(heap, flaw->value));
}

static bool add_stray(struct cp_strays *strays, struct cp_flaw flaw)
{
    return strays->count++ >= CP_PROBLEM_MAX || cp_vector_push(&strays->first, flaw);
}

static cp_status record_flaw(struct check *check, struct cp_flaw flaw)
{
    struct cp_findings *findings = &check->findings;
    const struct cp_heap_damage *damage = cp_ranges_from(&check->damage, flaw.value);
    if (damage && damage->range.start > flaw.value)
        damage = NULL;
    if (!damage && may_be_unlisted(check->heap, flaw.value))
        return CLRPEEK_OK;
    if (may_be_stale(check->heap, &flaw)) {
        cp_instant_want(check->heap->later.instant, flaw.slot);
        check->has_stale_flaws = true;
        return CLRPEEK_OK;
    }

    bool certain = !check->unsettled || is_certain(check, &flaw, damage), kept = true;
    pthread_mutex_lock(&check->lock);
    if (damage) {
        struct cp_damage_evidence *evidence = &findings->evidence[damage - check->damage.items];
        add_to_group(&evidence->referrers, flaw);
        evidence->is_certain |= certain;
    } else if (!certain && may_be_swept(check->heap, flaw.value)) {
        check->swept_count++;
    } else {
        kept = add_stray(certain ? &findings->strays : &findings->uncertain_strays, flaw);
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

static void forget_flaws(struct check *check)
{
    struct cp_findings *findings = &check->findings;
    for (size_t i = 0; i < check->damage.count; i++)
        findings->evidence[i] = (struct cp_damage_evidence){
            .is_certain = is_settled(check, check->damage.items[i].range.start)};
    for (size_t i = 0; i < findings->type_count; i++) {
        if (findings->types[i].problem)
            findings->types[i].instances->count = 0;
    }
    findings->strays.count = findings->strays.first.count = 0;
    for (size_t i = 0; i < CP_WORKER_MAX; i++)
        check->workers[i].reference_count = 0;
    check->root_count = 0;
}

static cp_status check_references_and_roots(struct check *check, struct clrpeek_error *error)
{
    const struct cp_scan scan = {CP_SCAN_EDGES, "checking references", check_references, check,
                                 .expects_damage = true};
    forget_flaws(check);
    cp_status status = cp_heap_scan(check->heap, &scan, error);
    return status ? status : cp_roots_visit(check->heap->runtime, check_root, check, error);
}

static bool has_flaws(const struct check *check)
{
    CP_FOR_EACH(damage, &check->damage) {
        if (damage->kind != CP_DAMAGE_UNREADABLE)
            return true;
    }
    return check->findings.strays.count;
}

/* Judges the flaws again, if the runtime may have been at work or the walk had to guess its way
 * past missing memory. Without room for a graph no object is known to be alive, and more stays
 * uncertain. */
static cp_status seek_proof(struct check *check, struct clrpeek_error *error)
{
    struct cp_heap *heap = check->heap;
    check->unsettled = heap->runtime->backend->heap->unsettled_generations(heap);
    CP_FOR_EACH(damage, &check->damage)
        check->lacks_bytes |= damage->kind == CP_DAMAGE_UNREADABLE;
    if (check->lacks_bytes)
        check->unsettled = UINT32_MAX;
    if (!check->unsettled)
        return CLRPEEK_OK;
    if (!(check->reachable = calloc(check->word_count, sizeof(uint64_t))))
        return cp_fail_no_memory(error);
    cp_status status = cp_graph_visit_reachable(heap, mark_reachable, check, error);
    return status && status != CLRPEEK_LIMIT ? status : check_references_and_roots(check, error);
}

static cp_status find_flaws(struct check *check, struct clrpeek_error *error)
{
    struct cp_heap *heap = check->heap;
    const struct cp_scan scan = {CP_SCAN_OBJECTS, "checking objects", mark_objects, check,
                                 .expects_damage = true};
    cp_status status = cp_heap_divide(heap, error);
    if (!status)
        status = make_marks(check) ? cp_heap_scan(heap, &scan, error) : cp_fail_no_memory(error);
    if (status)
        return status;
    check->findings.evidence = cp_pages_new(struct cp_damage_evidence, heap->damage.count + 1);
    if (!check->findings.evidence || !audit_types(check))
        return cp_fail_no_memory(error);

    swap_damage(check);
    status = check_references_and_roots(check, error);
    if (!status && has_flaws(check))
        status = seek_proof(check, error);
    swap_damage(check);
    return status;
}

static void note_doubts(const struct check *check, const struct clrpeek_verification *verification)
{
    struct cp_notes *notes = check->heap->runtime->notes;
    uint64_t changed = cp_heap_changed_bytes(check->heap);
    if (changed || check->has_stale_flaws)
        cp_note_gap(notes, CP_HEAP_CHANGED,
                    "%" PRIu64 " bytes of the heap changed while they were read, so not all their "
                    "references could be judged; --exact holds the process meanwhile",
                    cp_max(changed, CP_WATCHED_PAGE));
    if (check->swept_count)
        cp_note_gap(notes, CP_HEAP_BUSY,
                    "a background collection was in progress, so %" PRIu64 " references from "
                    "unreachable objects to freed memory were not counted as corruption",
                    check->swept_count);
    if (verification->uncertain_total && check->lacks_bytes)
        cp_note_gap(notes, CP_HEAP_UNREADABLE,
                    "the walk had to guess its way past missing memory, so %" PRIu64
                    " places could not be judged",
                    verification->uncertain_total);
    else if (verification->uncertain_total)
        cp_note_gap(notes, CP_HEAP_BUSY,
                    "the runtime was changing the heap, so %" PRIu64 " of its places could not be "
                    "judged; real damage shows again at another moment",
                    verification->uncertain_total);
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
        (verification->problem_total && cp_ran_out_of_memory()))
        return cp_fail_no_memory(error);
    for (size_t i = 0; i < CP_WORKER_MAX; i++) {
        verification->object_count += check.workers[i].object_count;
        verification->reference_count += check.workers[i].reference_count;
    }
    verification->root_count = check.root_count;
    note_doubts(&check, verification);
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
        cp_note_gap(runtime->notes, CP_HEAP_BUSY,
                    "nothing was checked: objects that a collection is moving look "
                    "damaged, but that is not corruption");
    if (!status)
        *verification = result;
    return status;
}
