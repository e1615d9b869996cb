/* When the collector counts an allocation, the object has no type word yet. But some function of
 * the allocator is about to write one, and so keeps the type in a register that survives its calls.
 * The unwinder recovers those registers for each frame. One counts only in the frame that saved it
 * for its caller, since any other still has a value from further out. */
#include "analysis/profile/allocated_types.h"

enum {
    LOWEST_ADDRESS = 1 << 16
};

static void refresh_mappings(void *context)
{
    struct cp_allocated_types *types = context;
    cp_side_runtime_refresh(&types->side);
}

cp_status cp_allocated_types_open(struct cp_allocated_types *types,
                                  const struct cp_meter_terms *terms, struct clrpeek_error *error)
{
    types->places = &terms->table->places;
    cp_sample_view_init(&types->view, terms->model->source);
    cp_sample_view_show(&types->view, &types->idle);
    cp_status status = cp_side_runtime_open(&types->side, terms->model, terms->native, error);
    if (status)
        return status;
    struct cp_runtime *runtime = types->side.runtime;
    runtime->snapshot = &types->view.snapshot;
    types->side.images.watch =
        (struct cp_image_watch){&runtime->snapshot->memory, refresh_mappings, types};
    return runtime->backend->allocations->prepare(runtime, error);
}

/* Another type may take the address of one that is unloaded. */
cp_status cp_allocated_types_catch_up(struct cp_allocated_types *types, struct clrpeek_error *error)
{
    cp_sample_view_renew(&types->view);
    bool is_old = cp_side_runtime_is_old(&types->side);
    if (!is_old && !types->has_unloadable)
        return CLRPEEK_OK;
    types->has_unloadable = false;
    cp_map_deinit(&types->known);
    cp_side_runtime_forget(&types->side);
    if (!is_old)
        return CLRPEEK_OK;
    cp_sample_view_forget(&types->view);
    return cp_side_runtime_renew(&types->side, error);
}

const struct cp_allocated_type *cp_allocated_type_of(struct cp_allocated_types *types, uint64_t id)
{
    const struct cp_allocated_type *known = cp_map_get(&types->known, id);
    if (known || id < LOWEST_ADDRESS || id % CP_POINTER_SIZE)
        return known;
    struct cp_runtime *runtime = types->side.runtime;
    const struct cp_heap_ops *heap = runtime->backend->heap;
    struct cp_allocated_type found = {.shape.id = id};
    if (heap->read_type(runtime, &found.shape, NULL))
        return NULL;
    const char *name = found.shape.flags & CP_HEAP_TYPE_FREE ? NULL : heap->type_name(runtime, id);
    found.location = name ? cp_places_label(types->places, CLRPEEK_FUNCTION_TYPE, name) : NULL;
    types->has_unloadable |= runtime->backend->allocations->may_be_unloaded(runtime, &found.shape);
    return cp_runtime_remember(runtime, &types->known, id, &found, sizeof(found));
}

struct search {
    struct cp_allocated_types *types;
    unsigned frame_count;
    struct cp_registers callee; /* of the frame before */
    const struct cp_allocated_type *found;
    bool is_ambiguous;
};

/* An array's allocator may also hold the type of its elements. */
static void consider(struct search *search, uint64_t id)
{
    const struct cp_allocated_type *type = cp_allocated_type_of(search->types, id);
    const struct cp_allocated_type *rival = search->found;
    if (!type || type == rival || (type->shape.flags & CP_HEAP_TYPE_FREE))
        return;
    bool is_array = type->shape.flags & CP_HEAP_TYPE_ARRAY;
    bool is_rival_array = rival && (rival->shape.flags & CP_HEAP_TYPE_ARRAY);
    if (is_rival_array && !is_array)
        return;
    search->is_ambiguous = rival && is_array == is_rival_array;
    search->found = type;
}

/* The allocator of strings has the address of their type's variable, in its code or a register. */
static void search_callee(struct search *search, const struct cp_registers *caller)
{
    struct cp_runtime *runtime = search->types->side.runtime;
    const struct cp_allocation_ops *ops = runtime->backend->allocations;
    const struct cp_cpu *cpu = runtime->source->cpu;
    const struct cp_registers *callee = &search->callee;
    struct cp_reader lasting = cp_reader_over(cp_snapshot_for_unwinding(runtime->snapshot, true));
    uint64_t strings = ops->string_type_variable ? ops->string_type_variable(runtime) : 0;
    if (strings && cpu->soon_uses(lasting.memory, callee->value[cpu->pc], strings)) {
        consider(search, cp_read_pointer(&lasting, strings));
        return;
    }
    const struct cp_range frame = {callee->value[cpu->sp], caller->value[cpu->sp]};
    for (unsigned i = 0; i < cpu->register_count; i++) {
        uint64_t value = callee->value[i];
        if ((cpu->callee_saved & callee->known & CP_REGISTER_BIT(i)) &&
            cp_range_contains(frame, caller->saved_at[i]) &&
            !cp_range_contains(search->types->view.sampling.stack, value))
            consider(search, value && value == strings ? cp_read_pointer(&lasting, value) : value);
    }
}

static cp_status search_frame(void *context, const struct cp_frame *frame)
{
    struct search *search = context;
    if (!frame->registers || frame->kind == CLRPEEK_FRAME_RUNTIME)
        return CLRPEEK_OK;
    if (search->frame_count++)
        search_callee(search, frame->registers);
    search->callee = *frame->registers;
    bool is_over = search->found || frame->kind != CLRPEEK_FRAME_NATIVE ||
                   search->frame_count > search->types->side.runtime->backend->allocations->depth;
    return is_over ? CLRPEEK_CANCELLED : CLRPEEK_OK;
}

const struct clrpeek_location *cp_allocated_types_find(struct cp_allocated_types *types,
                                                       const struct cp_sample *hit)
{
    struct cp_runtime *runtime = types->side.runtime;
    const struct cp_os_thread thread = {.tid = hit->tid, .registers = hit->registers};
    struct search search;
    struct clrpeek_error ignored;
    cp_sample_view_show(&types->view, hit);
    /* A new type may lie in a new mapping. */
    do {
        search = (struct search){.types = types};
        runtime->backend->walk_stack(runtime, &thread, search_frame, &search, &ignored);
    } while (!search.found && cp_side_runtime_refresh(&types->side));
    cp_sample_view_show(&types->view, &types->idle);
    return search.found && !search.is_ambiguous ? search.found->location : NULL;
}

void cp_allocated_types_close(struct cp_allocated_types *types)
{
    cp_side_runtime_close(&types->side);
    cp_sample_view_forget(&types->view);
    cp_map_deinit(&types->known);
}
