/* Counts of what a runtime has too much of when something is wrong. A running program makes and
 * drops timers and tasks all the time, so one that has changed before it is read is passed over:
 * it is not what was left behind. */
#include "analysis/report/vitals.h"

#include <ctype.h>

#include "analysis/async/async.h"
#include "diagnosis/diagnosis.h"
#include "runtime/modules.h"
#include "runtime/vitals.h"

enum {
    /* Of each kind, only so many are looked into, and the rest count as unknown. */
    READ_MAX = 200 * 1000,
    FAULTS_MAX = 1000,
    FEW_HANDLES = 50,
    MUCH_FREE_SPACE = 32 << 20,
};

struct reading {
    const struct cp_vitals_work *work;
    struct cp_runtime *runtime;
    struct cp_counter pins, waiting, timers, handles, assemblies;
    struct cp_map callbacks; /* their names, by the delegate's address */
    CP_VECTOR(struct clrpeek_fault *) faults;
    size_t faults_read;
};

/* ---- Roots and modules ---- */

static void count_type(struct reading *reading, struct cp_counter *counter, uint64_t object)
{
    struct cp_datum datum = cp_object_at(reading->runtime, counter->total < READ_MAX ? object : 0);
    cp_counter_add(counter, datum.shape ? datum.shape->name : NULL, reading->runtime->arena);
}

static cp_status count_root(void *context, const struct cp_root *root)
{
    struct reading *reading = context;
    if (root->value && root->kind == CLRPEEK_ROOT_FINALIZER)
        count_type(reading, &reading->waiting, root->value);
    else if (root->value && root->kind == CLRPEEK_ROOT_HANDLE &&
             (root->flags & CLRPEEK_ROOT_PINNED))
        count_type(reading, &reading->pins, root->value);
    return CLRPEEK_OK;
}

/* Names that are made up for each differ in a number, or in a GUID, which may begin with a letter.
 */
static const char *stem_of(const char *name, struct cp_arena *arena)
{
    const size_t guid_min = 32;
    size_t length = 0;
    while (name[length] && !isdigit((unsigned char)name[length]) &&
           strspn(name + length, "0123456789abcdef-") < guid_min)
        length++;
    return name[length] ? cp_arena_printf(arena, "%.*s*", (int)length, name) : name;
}

static cp_status count_module(void *context, const struct cp_loaded_module *module)
{
    struct reading *reading = context;
    struct cp_arena *arena = reading->runtime->arena;
    if (module->name_in_memory)
        cp_counter_add(&reading->assemblies, stem_of(module->name_in_memory, arena), arena);
    return CLRPEEK_OK;
}

static void read_roots(struct reading *reading)
{
    struct cp_runtime *runtime = reading->runtime;
    struct clrpeek_vitals *vitals = reading->work->vitals;
    struct clrpeek_error error;
    bool has_roots = !runtime->backend->roots->global_roots(runtime, count_root, reading, &error);
    if (!has_roots)
        cp_note_failure(runtime->notes, CP_ROOTS_MISSING, &error);
    const struct clrpeek_tallies *pins = cp_counter_finish(&reading->pins, runtime->arena);
    const struct clrpeek_tallies *queue = cp_counter_finish(&reading->waiting, runtime->arena);
    vitals->pins = has_roots ? pins : NULL;
    vitals->finalizer_queue = has_roots ? queue : NULL;
}

/* Only their names matter here, and not what their files lack. */
static void read_modules(struct reading *reading, uint64_t *hole)
{
    struct cp_runtime *runtime = reading->runtime;
    struct clrpeek_vitals *vitals = reading->work->vitals;
    struct clrpeek_error error;
    CP_NOTES_SCOPE(scope, runtime);
    CP_DEFER_HOLES(hole);
    bool has_modules =
        !runtime->backend->modules->list_modules(runtime, count_module, reading, &error);
    const struct clrpeek_tallies *assemblies =
        cp_counter_finish(&reading->assemblies, runtime->arena);
    vitals->assemblies = has_modules ? assemblies : NULL;
    cp_notes_deinit(&scope.notes);
}

/* ---- Objects ---- */

static const char *callback_of(struct reading *reading, struct cp_datum timer)
{
    struct cp_runtime *runtime = reading->runtime;
    uint64_t delegate = cp_datum_number_or_zero(timer, CP_FIELD_CALLBACK);
    const char *name = cp_map_get(&reading->callbacks, delegate);
    if (!name && delegate && reading->timers.total < READ_MAX &&
        (name = runtime->backend->values->delegate_method(runtime, delegate)) &&
        !cp_map_put(&reading->callbacks, delegate, (void *)name))
        cp_allocation_failed();
    return name;
}

static void add_timer(struct reading *reading, struct cp_datum timer)
{
    uint64_t due;
    if (cp_datum_number(timer, CP_FIELD_TIMER_DUE, &due) && !cp_timer_is_off(due) &&
        !cp_datum_number_or_zero(timer, CP_FIELD_TIMER_DISPOSED))
        cp_counter_add(&reading->timers, callback_of(reading, timer), reading->runtime->arena);
}

static void add_handle(struct reading *reading, struct cp_datum handle)
{
    uint64_t state, number;
    if (!cp_datum_number(handle, CP_FIELD_HANDLE_STATE, &state) || (state & CP_HANDLE_CLOSED) ||
        !cp_datum_number(handle, CP_FIELD_HANDLE, &number) || number > INT32_MAX)
        return;
    struct clrpeek_tally *tally =
        cp_counter_add(&reading->handles, handle.shape->name, reading->runtime->arena);
    if (tally && tally->count >= FEW_HANDLES / 2)
        cp_wishes_add(reading->work->wishes, &tally->holder, CP_HOLDER_USERS, handle.address);
}

static cp_status keep_users_frame(void *context, const struct clrpeek_frame *frame)
{
    if (cp_is_users(frame))
        *(struct clrpeek_frame *)context = *frame;
    return CLRPEEK_OK;
}

static void add_fault(struct reading *reading, struct cp_datum holder)
{
    struct cp_runtime *runtime = reading->runtime;
    struct cp_items all = cp_items_of(cp_datum_follow(holder, CP_FIELD_FAULTS));
    uint64_t is_observed, first;
    if (!cp_datum_number(holder, CP_FIELD_FAULTS_OBSERVED, &is_observed) || is_observed ||
        !cp_items_next(&all, &first) || reading->faults_read++ >= FAULTS_MAX)
        return;
    struct cp_datum exception =
        cp_datum_follow(cp_object_at(runtime, first), CP_FIELD_DISPATCHED_EXCEPTION);
    struct clrpeek_frame frame = {0};
    struct clrpeek_error ignored;
    if (!exception.shape)
        return;
    runtime->backend->values->exception_trace(runtime, exception.address, keep_users_frame, &frame,
                                              &ignored);
    CP_FOR_EACH(each, &reading->faults) {
        const struct clrpeek_frame *known = (*each)->frame;
        if ((*each)->type == exception.shape->name &&
            (known ? frame.method && cp_frames_compare(known, &frame) == 0 : !frame.method)) {
            (*each)->count++;
            return;
        }
    }
    struct clrpeek_fault fault = {
        1, exception.shape->name,
        frame.method ? cp_arena_copy(runtime->arena, &frame, sizeof(frame)) : NULL};
    struct clrpeek_fault *kept = cp_arena_copy(runtime->arena, &fault, sizeof(fault));
    if (kept && !cp_vector_push(&reading->faults, kept))
        cp_allocation_failed();
}

static bool is_counted(CP_UNUSED struct cp_runtime *runtime, const struct cp_shape *shape)
{
    return cp_shape_is(shape, CP_TYPE_TIMER) || cp_shape_is(shape, CP_TYPE_FAULT_HOLDER) ||
           cp_shape_is(shape, CP_TYPE_OPEN_HANDLE);
}

static void read_object(struct reading *reading, struct cp_datum object)
{
    if (cp_is_instance(object, CP_TYPE_TIMER))
        add_timer(reading, object);
    else if (cp_is_instance(object, CP_TYPE_FAULT_HOLDER))
        add_fault(reading, object);
    else
        add_handle(reading, object);
}

static cp_status read_objects(struct reading *reading, const struct cp_instances *found,
                              struct clrpeek_error *error)
{
    enum {
        POLL_INTERVAL = 1024
    };
    struct cp_runtime *runtime = reading->runtime;
    const cp_addresses *listed = &found->addresses;
    struct cp_window window;
    cp_status status = cp_window_open(&window, runtime) ? CLRPEEK_OK : cp_fail_no_memory(error);
    for (size_t i = 0, next_move = 0; !status && i < listed->count; i++) {
        if (i == next_move)
            next_move += cp_window_move(&window, &listed->items[i], listed->count - i);
        read_object(reading, (struct cp_datum){runtime, listed->items[i],
                                               found->shapes[found->types.items[i]], NULL});
        if (i % POLL_INTERVAL == 0)
            status = cp_snapshot_poll(runtime->snapshot, "reading timers and handles", i,
                                      listed->count, error);
    }
    cp_window_close(&window);
    return status;
}

static cp_status count_objects(struct reading *reading, struct clrpeek_error *error)
{
    struct cp_runtime *runtime = reading->runtime;
    struct cp_heap *heap = runtime->heap;
    struct clrpeek_vitals *vitals = reading->work->vitals;
    CP_CLEANUP(cp_instances_deinit) struct cp_instances found = {0};
    cp_status status = cp_instances_with_shapes(heap, is_counted, &found, error);
    if (status)
        return status;
    for (uint32_t i = 0; i < found.shape_count; i++) {
        if (cp_shape_is(found.shapes[i], CP_TYPE_HTTP_HANDLER))
            vitals->http_handler_count += cp_heap_count_of(heap, i);
    }
    if (runtime->source->instant) {
        CP_NOTES_SCOPE(scope, runtime);
        CP_IGNORE_HOLES();
        status = read_objects(reading, &found, error);
        cp_notes_deinit(&scope.notes);
    } else {
        status = read_objects(reading, &found, error);
    }
    vitals->timers = cp_counter_finish(&reading->timers, runtime->arena);
    vitals->open_handles = cp_counter_finish(&reading->handles, runtime->arena);
    vitals->faults = cp_arena_copy(runtime->arena, reading->faults.items,
                                   reading->faults.count * sizeof(void *));
    vitals->fault_count = vitals->faults ? reading->faults.count : 0;
    return status;
}

static bool is_timer(CP_UNUSED struct cp_runtime *runtime, const struct cp_shape *shape)
{
    return cp_shape_is(shape, CP_TYPE_TIMER);
}

cp_status cp_timers_count(struct cp_heap *heap, const struct clrpeek_tallies **timers,
                          struct clrpeek_error *error)
{
    struct reading reading = {.runtime = heap->runtime};
    CP_CLEANUP(cp_instances_deinit) struct cp_instances found = {0};
    cp_status status = cp_instances_with_shapes(heap, is_timer, &found, error)
                           ?: read_objects(&reading, &found, error);
    *timers = cp_counter_finish(&reading.timers, heap->runtime->arena);
    cp_map_deinit(&reading.callbacks);
    return status || *timers ? status : cp_fail_no_memory(error);
}

/* ---- From the other parts ---- */

static void find_survivors(const struct cp_vitals_work *work)
{
    const struct clrpeek_census *census = work->report->census;
    size_t emptiest = 0;
    for (size_t i = 1; i < census->generation_count; i++)
        emptiest = census->generations[i]->free_bytes > census->generations[emptiest]->free_bytes
                       ? i
                       : emptiest;
    if (!census->generation_count || census->generations[emptiest]->free_bytes < MUCH_FREE_SPACE)
        return;
    work->vitals->fragmented_generation = census->generations[emptiest]->name;
    const struct clrpeek_type_total *most = NULL;
    for (size_t i = 0; i < census->type_count; i++) {
        if (census->types[i]->generation_bytes[emptiest] >
            (most ? most->generation_bytes[emptiest] : 0))
            most = census->types[i];
    }
    if (most)
        work->vitals->survivors = cp_arena_copy(
            work->runtime->arena,
            &(struct clrpeek_tally){most->name, .count = most->generation_counts[emptiest]},
            sizeof(struct clrpeek_tally));
}

static void find_stopping_host(const struct cp_vitals_work *work)
{
    const struct clrpeek_chains *chains = work->report->chains;
    struct cp_runtime *runtime = work->runtime;
    CP_CLEANUP(cp_role_cache_deinit) struct cp_role_cache roles = {.runtime = runtime};
    for (size_t i = 0; chains && i < chains->chain_count; i++) {
        const struct clrpeek_chain *chain = chains->chains[i];
        for (size_t j = 0; j < chain->frame_count; j++) {
            if (!cp_has_role(cp_roles_of(&roles, chain->frames[j]), CP_METHOD_STOPS_HOST))
                continue;
            struct clrpeek_persistence *persistence =
                cp_arena_new(runtime->arena, struct clrpeek_persistence, 1);
            if (!persistence)
                return;
            work->vitals->stopping = chain;
            work->vitals->stopping_persistence = persistence;
            cp_vigil_add_word(
                work->vigil,
                cp_datum_field(cp_object_at(runtime, chain->awaited_object), CP_FIELD_TASK_FLAGS),
                0, persistence);
            return;
        }
    }
}

cp_status cp_vitals_read(const struct cp_vitals_work *work, struct clrpeek_error *error)
{
    struct cp_runtime *runtime = work->runtime;
    struct reading reading = {work, .runtime = runtime};
    const struct cp_vital_ops *ops = runtime->backend->vitals;
    work->vitals->heap_limit = ops->heap_limit ? ops->heap_limit(runtime) : 0;
    read_roots(&reading);
    uint64_t hole = 0;
    read_modules(&reading, &hole);
    cp_hole_met_in_own_core(runtime, hole);
    find_survivors(work);
    find_stopping_host(work);
    cp_status status = count_objects(&reading, error);
    cp_map_deinit(&reading.callbacks);
    cp_vector_deinit(&reading.faults);
    return status;
}
