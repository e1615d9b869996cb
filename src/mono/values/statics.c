/* The statics of the classes in use, as values. Each domain gives a class a vtable, and with it a
 * block for its statics; see mono_class_create_runtime_vtable in metadata/object.c. That also
 * copies in the bytes of any field that the assembly has them for. */
#include "mono/values/statics.h"

#include "mono/heap/vtables.h"
#include "mono/modules.h"
#include "mono/names.h"
#include "mono/roots/statics.h"
#include "mono/threads.h"

/* A record's `detail` is a cp_mono_special_static, of which an ordinary static has only the field
 * and the domain. Its `holder` is the vtable of an ordinary one. */
struct listing {
    struct cp_mono *mono;
    cp_static_visitor *visit;
    void *context;
};

static const char *domain_name(const struct cp_mono *mono, uint64_t address)
{
    CP_FOR_EACH(domain, &mono->learnt.domains) {
        if (domain->address == address && address != mono->root_domain)
            return domain->name;
    }
    return NULL;
}

static cp_status visit_field(const struct listing *listing, uint64_t vtable,
                             const struct cp_mono_special_static *detail)
{
    struct cp_mono *mono = listing->mono;
    struct cp_layout_reader reader = mono_reader(mono);
    uint64_t image = layout_read(&reader, detail->field.owner, MONO_Class_Image);
    uint64_t attributes = layout_read(&reader, detail->field.type, MONO_Type_Attributes);
    if (!mono_check(mono, &reader, CP_ROOTS_MISSING, "a static field"))
        return CLRPEEK_OK;
    struct cp_static field = {
        .owner = cp_mono_class_name(mono, detail->field.owner),
        .name = cp_mono_field_name(mono, &detail->field),
        .origin = cp_mono_module_get(mono, image)->origin,
        .is_per_thread = !vtable && !detail->of_context,
        .is_in_image = attributes & CP_FIELD_HAS_RVA,
        .domain = domain_name(mono, detail->domain),
        .problem = detail->of_context ? "a context static is not read" : NULL,
        .holder = vtable,
        .detail = cp_arena_copy(mono->runtime.arena, detail, sizeof(*detail)),
    };
    if (!field.detail)
        return CLRPEEK_NO_MEMORY;
    return field.owner && field.name ? listing->visit(listing->context, &field) : CLRPEEK_OK;
}

static cp_status visit_vtable(void *context, CP_UNUSED uint64_t slot, uint64_t vtable)
{
    const struct listing *listing = context;
    struct cp_mono *mono = listing->mono;
    struct cp_layout_reader reader = mono_reader(mono);
    bool has_statics = layout_read(&reader, vtable, MONO_VTable_HasStatics);
    uint64_t klass = has_statics ? cp_mono_class_of_vtable(mono, vtable) : 0;
    if (has_statics && !klass)
        layout_reject(&reader, vtable);
    uint32_t count = klass ? cp_mono_field_count(&reader, klass) : 0;
    cp_status status = CLRPEEK_OK;
    for (uint32_t i = 0; i < count && layout_ok(&reader) && !status; i++) {
        struct cp_mono_special_static detail = {
            .field = cp_mono_field_at(&reader, klass, i),
            .domain = layout_read(&reader, vtable, MONO_VTable_Domain),
        };
        if (detail.field.storage == CP_MONO_FIELD_STATIC)
            status = visit_field(listing, vtable, &detail);
    }
    mono_check(mono, &reader, CP_ROOTS_MISSING, "the static fields of a class");
    return status;
}

cp_status cp_mono_list_statics(struct cp_runtime *runtime, cp_static_visitor *visit, void *context)
{
    struct listing listing = {mono_of(runtime), visit, context};
    const cp_mono_special_statics *special = cp_mono_special_statics_get(listing.mono);
    if (!special)
        return CLRPEEK_NO_MEMORY;
    cp_status status = cp_mono_vtables_visit(listing.mono, visit_vtable, &listing);
    for (size_t i = 0; i < special->count && !status; i++)
        status = visit_field(&listing, 0, &special->items[i]);
    return status;
}

struct cp_slot cp_mono_static_slot(struct cp_runtime *runtime, const struct cp_static *field)
{
    const struct cp_mono_special_static *detail = field->detail;
    return cp_mono_slot_of_type(mono_of(runtime), detail->field.type);
}

/* The runtime need not ever mark a class that has no static constructor as initialised. */
static enum clrpeek_static_state class_state(struct cp_mono *mono, struct cp_layout_reader *reader,
                                             uint64_t vtable, uint64_t klass)
{
    if (layout_read(reader, vtable, MONO_VTable_HasInitError))
        return CLRPEEK_STATIC_FAILED;
    if (layout_read(reader, vtable, MONO_VTable_IsInitialized))
        return CLRPEEK_STATIC_INITIALISED;
    uint32_t token = (uint32_t)layout_read(reader, klass, MONO_Class_Token);
    const struct cp_metadata *metadata =
        cp_mono_module_get(mono, layout_read(reader, klass, MONO_Class_Image))->metadata;
    bool has_constructor = !metadata || cp_metadata_find_method(metadata, token, ".cctor");
    return has_constructor ? CLRPEEK_STATIC_UNINITIALISED : CLRPEEK_STATIC_INITIALISED;
}

cp_status cp_mono_locate_static(struct cp_runtime *runtime, const struct cp_static *field,
                                const struct cp_os_thread *thread, struct cp_static_place *place,
                                struct clrpeek_error *error)
{
    struct cp_mono *mono = mono_of(runtime);
    const struct cp_mono_special_static *detail = field->detail;
    struct cp_layout_reader reader = mono_reader(mono);
    if (thread) {
        const struct cp_mono_thread *attached = mono_thread_of(mono, thread);
        bool is_attached = attached && attached->os == thread;
        uint64_t chunks = is_attached ? cp_mono_thread_statics(mono, attached) : 0;
        place->address = chunks ? cp_mono_special_address(&reader, chunks, detail) : 0;
    } else {
        uint64_t block = cp_mono_static_block(mono, field->holder);
        if (!block)
            layout_reject(&reader, field->holder);
        place->address = block + detail->field.offset;
        place->state = class_state(mono, &reader, field->holder, detail->field.owner);
    }
    return layout_check(&reader, "a class's statics", error);
}
