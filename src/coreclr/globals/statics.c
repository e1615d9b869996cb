#include "coreclr/globals/statics.h"

#include "coreclr/globals/owners.h"
#include "coreclr/globals/storage.h"
#include "coreclr/modules.h"
#include "coreclr/names.h"
#include "runtime/values.h"

struct walk {
    struct cp_clr *clr;
    const struct cp_os_thread *thread;
    const struct cp_clr_thread *managed;
    cp_root_visitor *visit;
    void *context;
    uint32_t noted; /* see cp_clr_globals_note() */
};

static bool is_reference(const struct cp_clr_field *field)
{
    return field->element == CP_ELEMENT_CLASS || field->element == CP_ELEMENT_VALUETYPE;
}

static const char *field_name(struct cp_clr *clr, const struct cp_clr_static_owner *owner,
                              const struct cp_clr_static *member)
{
    const struct cp_metadata *metadata = cp_clr_module_get(clr, owner->type->module)->metadata;
    return metadata ? cp_metadata_field_name(metadata, member->field.token) : NULL;
}

static const char *full_name(struct cp_clr *clr, const struct cp_clr_static_owner *owner,
                             struct cp_clr_static *member)
{
    if (cp_cache_is_done(&clr->runtime, &member->naming))
        return member->name;
    CP_CACHE_ONCE(&clr->runtime, &member->naming);
    const char *type = cp_clr_type_name(clr, owner->type->handle);
    const char *field = field_name(clr, owner, member);
    if (!type || !field)
        return NULL;
    CP_AUTO_TEXT struct cp_text text = {0};
    cp_text_append(&text, type);
    cp_text_append(&text, ".");
    cp_append_field_name(&text, field);
    member->name = cp_text_keep(&text, clr->runtime.arena);
    return member->name;
}

static bool has_references(const struct cp_clr_static_owner *owner)
{
    for (size_t i = 0; i < owner->count; i++) {
        if (is_reference(&owner->statics[i].field))
            return true;
    }
    return false;
}

static void note_damage(struct walk *walk, const struct cp_layout_reader *reader)
{
    struct clrpeek_error error;
    cp_status status = layout_check(reader, "a type's statics", &error);
    if (status && !(status == CLRPEEK_CHANGED && walk->thread))
        cp_clr_globals_note(walk->clr, &walk->noted, status, &error);
}

static cp_status visit_owner(struct walk *walk, const struct cp_clr_static_owner *owner)
{
    struct cp_layout_reader reader = clr_reader(walk->clr);
    struct cp_clr_storage storage =
        cp_clr_storage_of(walk->clr, &reader, owner->type, walk->managed);
    struct cp_root root = {
        .kind = walk->thread ? CLRPEEK_ROOT_THREAD_STATIC : CLRPEEK_ROOT_STATIC,
        .flags = owner->is_collectible ? CLRPEEK_ROOT_COLLECTIBLE : 0,
        .holder = storage.holder,
        .thread = walk->thread,
    };
    cp_status status = CLRPEEK_OK;
    for (size_t i = 0; storage.references && i < owner->count && !status; i++) {
        struct cp_clr_static *member = &owner->statics[i];
        root.slot = storage.references + member->field.offset;
        root.value = is_reference(&member->field) ? layout_pointer(&reader, root.slot) : 0;
        if (!root.value)
            continue;
        root.name = full_name(walk->clr, owner, member);
        root.origin = cp_clr_module_get(walk->clr, owner->type->module)->origin;
        status = walk->visit(walk->context, &root);
    }
    note_damage(walk, &reader);
    return status;
}

static cp_status visit_thread_storage(struct walk *walk)
{
    struct cp_layout_reader reader = clr_reader(walk->clr);
    struct cp_root root = {
        .kind = CLRPEEK_ROOT_RUNTIME,
        .slot = cp_clr_thread_storage_slot(&reader, walk->managed),
        .name = "storage of thread statics",
        .thread = walk->thread,
    };
    root.value = root.slot ? layout_pointer(&reader, root.slot) : 0;
    note_damage(walk, &reader);
    return walk->visit(walk->context, &root);
}

static cp_status visit_owners(struct walk *walk, const struct cp_clr_globals *globals)
{
    cp_status status = walk->thread ? visit_thread_storage(walk) : CLRPEEK_OK;
    const cp_clr_static_owners *owners = walk->thread ? &globals->per_thread : &globals->plain;
    CP_FOR_EACH(owner, owners) {
        if (!status && has_references(owner))
            status = visit_owner(walk, owner);
    }
    return status;
}

/* Thread statics lie in objects that other roots hold. If those have changed since the stop, the
 * graph still has what they refer to, and lacks only the statics' names. */
static cp_status visit_unchanged_owners(struct walk *walk, const struct cp_clr_globals *globals)
{
    CP_IGNORE_HOLES();
    return visit_owners(walk, globals);
}

cp_status cp_clr_statics_visit(struct cp_clr *clr, const struct cp_os_thread *thread,
                               cp_root_visitor *visit, void *context)
{
    struct walk walk = {clr, thread, thread ? clr_thread_of(clr, thread) : NULL, visit, context, 0};
    if (thread && !walk.managed)
        return CLRPEEK_OK;
    bool was_sweeping = clr->runtime.snapshot->is_sweeping;
    clr->runtime.snapshot->is_sweeping = true;
    const struct cp_clr_globals *globals = cp_clr_globals_get(clr);
    walk.noted = globals ? globals->noted : 0;
    cp_status status = CLRPEEK_NO_MEMORY;
    if (globals)
        status = thread && clr->runtime.source->instant ? visit_unchanged_owners(&walk, globals)
                                                        : visit_owners(&walk, globals);
    clr->runtime.snapshot->is_sweeping = was_sweeping;
    return status;
}

uint64_t cp_clr_static_address(struct cp_clr *clr, struct cp_layout_reader *reader,
                               const struct cp_clr_type *type, const struct cp_clr_field *field,
                               const struct cp_clr_thread *thread)
{
    struct cp_clr_storage storage = cp_clr_storage_of(clr, reader, type, thread);
    uint64_t base = is_reference(field) ? storage.references : storage.numbers;
    if (!base || field->element != CP_ELEMENT_VALUETYPE)
        return base ? base + field->offset : 0;
    uint64_t box = layout_pointer(reader, base + field->offset);
    return box ? layout_address(reader, box, CLR_Object_Data) : 0;
}

static const struct cp_clr_field *find_field(struct cp_clr *clr,
                                             const struct cp_clr_static_owner *owner,
                                             const struct cp_static_query *query)
{
    for (size_t i = 0; i < owner->count; i++) {
        const char *name = field_name(clr, owner, &owner->statics[i]);
        if (!name || strcmp(name, query->field_name) != 0)
            continue;
        const char *type = cp_clr_type_name(clr, owner->type->handle);
        return type && strcmp(type, query->type_name) == 0 ? &owner->statics[i].field : NULL;
    }
    return NULL;
}

static const cp_clr_static_owners *owners_for(const struct cp_clr_globals *globals,
                                              const struct cp_static_query *query)
{
    return query->thread ? &globals->per_thread : &globals->plain;
}

static const struct cp_clr_globals *globals_for(struct cp_clr *clr,
                                                const struct cp_static_query *query)
{
    if (!clr->library_globals)
        return cp_clr_globals_get(clr);
    CP_FOR_EACH(owner, owners_for(clr->library_globals, query)) {
        if (strcmp(owner->type->name.text, query->type_name) == 0)
            return clr->library_globals;
    }
    return cp_clr_globals_get(clr);
}

cp_status cp_clr_find_static(struct cp_runtime *runtime, const struct cp_static_query *query,
                             uint64_t *address, struct clrpeek_error *error)
{
    struct cp_clr *clr = clr_of(runtime);
    const struct cp_clr_globals *globals = globals_for(clr, query);
    if (!globals)
        return cp_fail_no_memory(error);
    const struct cp_clr_thread *thread = query->thread ? clr_thread_of(clr, query->thread) : NULL;
    const cp_clr_static_owners *owners = owners_for(globals, query);

    struct cp_layout_reader reader = clr_reader(clr);
    *address = 0;
    for (size_t i = 0; i < owners->count && !*address && (thread || !query->thread); i++) {
        const struct cp_clr_field *field = find_field(clr, &owners->items[i], query);
        if (field)
            *address = cp_clr_static_address(clr, &reader, owners->items[i].type, field, thread);
    }
    cp_status status = layout_check(&reader, "a type's statics", error);
    if (status || *address)
        return status;
    return cp_fail(error, CLRPEEK_NOT_FOUND, "the static %s.%s is not in use", query->type_name,
                   query->field_name);
}
