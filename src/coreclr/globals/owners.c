#include "coreclr/globals/owners.h"

#include "base/compare.h"
#include "coreclr/collectible.h"
#include "coreclr/globals/stamp.h"
#include "coreclr/loader/module_list.h"
#include "coreclr/modules.h"
#include "coreclr/names.h"
#include "coreclr/values/lookup.h"
#include "runtime/class_library.h"
#include "runtime/window.h"

enum {
    LISTINGS_MAX = 4,
    BATCH_SIZE = 4096,
    BAD_TYPES_MAX = 10 * 1000,  /* in one module, whose tables are then taken to be garbage */
    IS_GENERIC_INSTANCE = 0x10, /* rather than a definition, or what shared code stands for */
};

void cp_clr_globals_note(struct cp_clr *clr, uint32_t *noted, cp_status status,
                         const struct clrpeek_error *error)
{
    if (!(*noted >> status & 1))
        cp_note_gap(clr->runtime.notes, CP_ROOTS_MISSING, "some statics are missing: %s",
                    error->message);
    *noted |= 1U << status;
}

/* Only running out of memory ends the search. */
static cp_status go_on(struct cp_clr *clr, cp_status status, const struct clrpeek_error *error)
{
    if (status && status != CLRPEEK_NO_MEMORY)
        cp_clr_globals_note(clr, &clr->globals->noted, status, error);
    return status == CLRPEEK_NO_MEMORY ? status : CLRPEEK_OK;
}

static bool add_owner(struct cp_clr *clr, struct cp_layout_reader *reader,
                      const struct cp_clr_type *type, const struct cp_clr_field_list *fields,
                      bool per_thread, cp_clr_static_owners *owners)
{
    struct cp_clr_static_owner owner = {type, clr_type_is_collectible(reader, type), NULL, 0};
    for (uint32_t i = 0; i < fields->static_count; i++) {
        struct cp_clr_field field = cp_clr_field_at(reader, fields, fields->instance_count + i);
        if (!layout_ok(reader))
            break;
        if (field.is_in_image || field.is_thread_static != per_thread)
            continue;
        if (!owner.statics &&
            !(owner.statics =
                  cp_arena_new(clr->runtime.arena, struct cp_clr_static, fields->static_count - i)))
            return false;
        owner.statics[owner.count++].field = field;
    }
    return !owner.count || cp_vector_push(owners, owner);
}

static cp_status examine_type(struct cp_clr *clr, uint64_t handle, struct clrpeek_error *error)
{
    struct cp_clr_type *type;
    struct cp_clr_field_list fields;
    cp_status status = cp_clr_type_get(clr, handle, &type, error);
    if (status)
        return status;
    uint32_t generics = type->flags & CLR_TYPE_GENERICS_MASK;
    if (type->rank || (generics && generics != IS_GENERIC_INSTANCE))
        return CLRPEEK_OK;
    if ((status = cp_clr_fields_list(clr, type, &fields, error)))
        return status;

    /* Once its context has died, a type still says where its statics used to be. */
    struct cp_layout_reader reader = clr_reader(clr);
    if (clr_type_is_collectible(&reader, type) &&
        !clr_loader_object(&reader, clr_loader_module(&reader, handle)))
        return layout_check(&reader, "a type's load context", error);
    if (!add_owner(clr, &reader, type, &fields, false, &clr->globals->plain) ||
        !add_owner(clr, &reader, type, &fields, true, &clr->globals->per_thread))
        return CLRPEEK_NO_MEMORY;
    return layout_check(&reader, "the fields of a type", error);
}

struct module_search {
    struct cp_clr *clr;
    struct cp_window *window;
    unsigned bad_types;
    struct clrpeek_error error;

    /* Types are examined in batches. */
    uint64_t *handles, *candidates;
    size_t count;
};

static int by_address(const void *a, const void *b)
{
    return cp_compare_numbers(*(const uint64_t *)a, *(const uint64_t *)b);
}

/* From .NET 9 a flag rules out most types. Reading it through the window, in the order of their
 * addresses, keeps their records out of the snapshot's cache. It gives how many are left. */
static size_t find_candidates(struct module_search *search)
{
    uint64_t *sorted = search->candidates;
    memcpy(sorted, search->handles, search->count * sizeof(*sorted));
    qsort(sorted, search->count, sizeof(*sorted), by_address);
    if (!clr_has(search->clr, CLR_MethodTableHasStatics))
        return search->count;
    size_t kept = 0;
    for (size_t i = 0, next_move = 0; i < search->count; i++) {
        if (i == next_move)
            next_move += cp_window_move(search->window, &sorted[i], search->count - i);
        struct cp_layout_reader reader = clr_reader_over(search->clr, &search->window->memory);
        if ((layout_read(&reader, sorted[i], CLR_MethodTable_MTFlags2) &
             layout_value(&reader, CLR_MethodTableHasStatics)) ||
            !layout_ok(&reader))
            sorted[kept++] = sorted[i];
    }
    return kept;
}

/* In the order of the module's tables. */
static cp_status examine_batch(struct module_search *search)
{
    size_t candidate_count = find_candidates(search);
    cp_status status = CLRPEEK_OK;
    for (size_t i = 0; !status && i < search->count; i++) {
        const uint64_t *handle = &search->handles[i];
        if (!bsearch(handle, search->candidates, candidate_count, sizeof(*handle), by_address))
            continue;
        status = examine_type(search->clr, *handle, &search->error);
        if (status && ++search->bad_types <= BAD_TYPES_MAX)
            status = go_on(search->clr, status, &search->error);
    }
    search->count = 0;
    return status;
}

static cp_status on_type(void *context, uint64_t handle)
{
    struct module_search *search = context;
    if (handle % CP_POINTER_SIZE == 0)
        search->handles[search->count++] = handle;
    return search->count == BATCH_SIZE ? examine_batch(search) : CLRPEEK_OK;
}

static cp_status on_defined_type(void *context, uint64_t handle)
{
    struct module_search *search = context;
    cp_clr_stamp_type(&search->clr->globals->stamp, handle);
    return on_type(search, handle);
}

/* A context is named after the first module that was loaded into it. */
static bool name_context(struct cp_clr *clr, uint64_t module)
{
    struct cp_layout_reader reader = clr_reader(clr);
    uint64_t allocator = clr_loader_object(&reader, module);
    if (!allocator || cp_map_get(&clr->globals->contexts, allocator))
        return true;
    char *name = cp_arena_printf(clr->runtime.arena, "load context of %s",
                                 cp_clr_module_get(clr, module)->name);
    return name && cp_map_put(&clr->globals->contexts, allocator, name);
}

static cp_status on_module(void *context, uint64_t module)
{
    struct module_search *search = context;
    struct cp_clr *clr = search->clr;
    search->bad_types = 0;
    cp_clr_stamp_module(&clr->globals->stamp, clr, module);
    cp_status status =
        name_context(clr, module)
            ? cp_clr_defined_types(clr, module, on_defined_type, search, &search->error)
            : CLRPEEK_NO_MEMORY;
    if (!status)
        status = cp_clr_constructed_types(clr, module, on_type, search, &search->error);
    /* The types that came before any damage still count. */
    status = go_on(clr, status, &search->error);
    return status ? status : go_on(clr, examine_batch(search), &search->error);
}

static cp_status list_owners(struct cp_clr *clr)
{
    CP_CLEANUP(cp_window_close) struct cp_window window;
    CP_CLEANUP(cp_arena_deinit) struct cp_arena scratch = {0};
    uint64_t *handles = cp_arena_new(&scratch, uint64_t, 2 * BATCH_SIZE);
    if (!cp_window_open(&window, &clr->runtime) || !handles)
        return CLRPEEK_NO_MEMORY;
    struct module_search search = {clr, &window, .handles = handles,
                                   .candidates = handles + BATCH_SIZE};
    struct clrpeek_error error;
    return go_on(clr, cp_clr_modules_visit(clr, on_module, &search, &error), &error);
}

static void release(void *data)
{
    struct cp_clr_globals *globals = data;
    cp_vector_deinit(&globals->plain);
    cp_vector_deinit(&globals->per_thread);
    cp_map_deinit(&globals->contexts);
}

struct cp_clr_globals *cp_clr_globals_get(struct cp_clr *clr)
{
    if (clr->globals && cp_cache_is_done(&clr->runtime, &clr->globals->listing))
        return clr->globals;
    struct cp_clr_globals *former = clr->former_globals;
    clr->former_globals = NULL;
    if (former && cp_clr_stamp_holds(clr, former->stamp))
        return clr->globals = former;
    struct cp_clr_globals *globals = cp_runtime_new_state(&clr->runtime, sizeof(*globals), release);
    if (!globals)
        return NULL;

    CP_CACHE_ONCE(&clr->runtime, &globals->listing);
    clr->globals = globals;
    cp_status status = list_owners(clr);
    /* A program that has gone on loads types meanwhile, and a table may be read halfway through
     * that. Real damage is still there the next time. */
    for (unsigned i = 1;
         !status && globals->noted && clr->runtime.source->instant && i < LISTINGS_MAX; i++) {
        cp_notes_deinit(clr->runtime.notes);
        cp_snapshot_forget(clr->runtime.snapshot);
        globals->stamp = globals->plain.count = globals->per_thread.count = globals->noted = 0;
        status = list_owners(clr);
    }
    if (status)
        clr->globals = NULL;
    return clr->globals;
}

static bool is_in_library_table(struct cp_clr *clr, const struct cp_clr_static_owner *owner)
{
    const struct cp_classlib *library = cp_classlib_of(&clr->runtime);
    const char *name = owner->is_collectible || (owner->type->flags & CLR_TYPE_GENERICS_MASK)
                           ? NULL
                           : cp_clr_type_name(clr, owner->type->handle);
    CP_FOR_EACH_ROW(row, library) {
        if (name && row->kind == CP_ROW_STATIC &&
            strcmp(name, cp_classlib_row(library, CP_ROW_TYPE, row->owner)->names) == 0)
            return true;
    }
    return false;
}

static bool copy_library_owners(struct cp_clr *clr, const cp_clr_static_owners *all,
                                cp_clr_static_owners *kept)
{
    CP_FOR_EACH(owner, all) {
        if (is_in_library_table(clr, owner) && !cp_vector_push(kept, *owner))
            return false;
    }
    return true;
}

static bool has_collectible(const cp_clr_static_owners *owners)
{
    CP_FOR_EACH(owner, owners) {
        if (owner->is_collectible)
            return true;
    }
    return false;
}

void cp_clr_globals_set_aside(struct cp_clr *clr)
{
    struct cp_clr_globals *all = clr->globals;
    if (all && !all->noted && !all->listing.notes && !all->contexts.count &&
        !has_collectible(&all->plain) && !has_collectible(&all->per_thread))
        clr->former_globals = all;
    struct cp_clr_globals *kept =
        all && !all->noted ? cp_runtime_new_state(&clr->runtime, sizeof(*kept), release) : NULL;
    if (kept && copy_library_owners(clr, &all->plain, &kept->plain) &&
        copy_library_owners(clr, &all->per_thread, &kept->per_thread))
        clr->library_globals = kept;
}
