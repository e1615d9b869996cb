#include "mono/roots/statics.h"

#include "mono/heap/vtables.h"
#include "mono/modules.h"
#include "mono/names.h"
#include "mono/roots/handles.h"
#include "mono/values/fields.h"
#include "target/ranges.h"

enum {
    /* How a domain's table says where a special static is. */
    PLACE_CHUNK_BITS = 6,
    PLACE_CONTEXT_BIT = 31,
    CHUNK_COUNT = 8,

    SPECIAL_STATIC_MAX = 10 * 1000 * 1000,
    STRUCT_SIZE_MAX = 1 << 20, /* the runtime's own limit */
};

struct placed_field {
    struct cp_range range; /* in its block, up to the next field */
    struct cp_mono_field field;
};

struct cp_mono_roots {
    struct cp_map classes_by_block;
    uint64_t placed_block; /* the last that a name was wanted in */
    CP_VECTOR(struct placed_field) placed;
    cp_mono_special_statics special; /* the root domain's first */
    struct cp_once indexing_blocks, listing_special;
    struct cp_notes placed_notes;
};

static void release(void *data)
{
    struct cp_mono_roots *roots = data;
    cp_map_deinit(&roots->classes_by_block);
    cp_vector_deinit(&roots->placed);
    cp_notes_deinit(&roots->placed_notes);
    cp_vector_deinit(&roots->special);
}

static struct cp_mono_roots *roots_of(struct cp_mono *mono)
{
    if (!mono->learnt.roots)
        mono->learnt.roots =
            cp_runtime_new_state(&mono->runtime, sizeof(struct cp_mono_roots), release);
    return mono->learnt.roots;
}

static const char *name_slot(struct cp_mono *mono, const struct cp_mono_field *field,
                             uint64_t offset)
{
    struct cp_runtime *runtime = &mono->runtime;
    const char *owner = cp_mono_class_name(mono, field->owner);
    const char *name = cp_mono_field_name(mono, field);
    if (!owner || !name)
        return NULL;
    CP_AUTO_TEXT struct cp_text text = {0}, inner = {0};
    cp_text_printf(&text, "%s.", owner);
    cp_append_field_name(&text, name);
    struct cp_slot slot = cp_mono_storage_of_type(mono, field->type);
    if (slot.kind == CP_SLOT_STRUCT &&
        cp_append_slot_name(&inner, runtime, slot.type,
                            mono->layout.value[MONO_SIZEOF_Object] + offset))
        cp_text_printf(&text, ".%s", inner.failed ? "" : inner.data);
    return cp_text_keep(&text, runtime->arena);
}

static void describe_slot(struct cp_mono_root_walk *walk, const struct cp_mono_field *field,
                          uint64_t offset)
{
    struct cp_layout_reader reader = mono_reader(walk->mono);
    uint64_t image = layout_read(&reader, field->owner, MONO_Class_Image);
    walk->like.name = name_slot(walk->mono, field, offset);
    walk->like.origin =
        image ? cp_mono_module_get(walk->mono, image)->origin : CLRPEEK_ORIGIN_UNKNOWN;
}

/* ---- Ordinary statics ---- */

/* Its address follows the vtable's last method. */
uint64_t cp_mono_static_block(struct cp_mono *mono, uint64_t vtable)
{
    struct cp_layout_reader reader = mono_reader(mono);
    if (!layout_read(&reader, vtable, MONO_VTable_HasStatics))
        return 0;
    uint64_t klass = cp_mono_class_of_vtable(mono, vtable);
    return layout_pointer_at(&reader, layout_address(&reader, vtable, MONO_VTable_Slots),
                             layout_read(&reader, klass, MONO_Class_VTableSlotCount));
}

static cp_status index_block(void *context, CP_UNUSED uint64_t slot, uint64_t vtable)
{
    struct cp_mono *mono = context;
    uint64_t block = cp_mono_static_block(mono, vtable);
    uint64_t klass = block ? cp_mono_class_of_vtable(mono, vtable) : 0;
    struct cp_map *classes = &mono->learnt.roots->classes_by_block;
    if (klass && !mono_remember(mono, classes, block, &klass, sizeof(klass)))
        return CLRPEEK_NO_MEMORY;
    return CLRPEEK_OK;
}

static void place_fields(struct cp_mono *mono, struct cp_mono_roots *roots, uint64_t klass)
{
    struct cp_layout_reader reader = mono_reader(mono);
    for (uint32_t i = 0, count = cp_mono_field_count(&reader, klass); i < count; i++) {
        struct cp_mono_field field = cp_mono_field_at(&reader, klass, i);
        if (field.storage == CP_MONO_FIELD_STATIC &&
            !cp_vector_push(&roots->placed,
                            (struct placed_field){{field.offset, UINT64_MAX}, field}))
            cp_allocation_failed();
    }
    mono_check(mono, &reader, CP_ROOTS_MISSING, "the static fields of a class");
    cp_vector_sort(&roots->placed, cp_ranges_compare);
    for (size_t i = 1; i < roots->placed.count; i++)
        roots->placed.items[i - 1].range.end = roots->placed.items[i].range.start;
}

void cp_mono_describe_static(struct cp_mono_root_walk *walk, uint64_t block, uint64_t offset)
{
    struct cp_mono *mono = walk->mono;
    walk->like.name = NULL;
    walk->like.origin = CLRPEEK_ORIGIN_UNKNOWN;
    struct cp_mono_roots *roots = roots_of(mono);
    if (!roots)
        return;
    if (!cp_cache_is_done(&mono->runtime, &roots->indexing_blocks)) {
        CP_CACHE_ONCE(&mono->runtime, &roots->indexing_blocks);
        if (cp_mono_vtables_visit(mono, index_block, mono))
            return;
    }
    if (block != roots->placed_block) {
        CP_NOTES_SCOPE(scope, &mono->runtime);
        const uint64_t *klass = cp_map_get(&roots->classes_by_block, block);
        roots->placed_block = block;
        roots->placed.count = 0;
        if (klass)
            place_fields(mono, roots, *klass);
        cp_scope_copy_notes(&scope, &roots->placed_notes);
    }
    cp_cache_replay_copy(&mono->runtime, &roots->placed_notes);
    const struct placed_field *placed = cp_ranges_from(&roots->placed, offset);
    if (placed && placed->range.start <= offset)
        describe_slot(walk, &placed->field, offset - placed->range.start);
}

/* ---- Thread statics and context statics ---- */

static void load_special_of(struct cp_mono *mono, struct cp_mono_roots *roots, uint64_t domain)
{
    struct cp_layout_reader reader = mono_reader(mono);
    uint64_t table = layout_read(&reader, domain, MONO_Domain_SpecialStatics);
    uint64_t buckets = table ? layout_read(&reader, table, MONO_HashTable_Buckets) : 0;
    uint64_t count = table ? layout_read(&reader, table, MONO_HashTable_BucketCount) : 0;
    struct cp_list_guard guard = {0};
    for (uint64_t i = 0; i < count && layout_ok(&reader); i++) {
        for (uint64_t entry = layout_pointer_at(&reader, buckets, i);
             layout_list_continues(&reader, &guard, entry, SPECIAL_STATIC_MAX);
             entry = layout_read(&reader, entry, MONO_HashSlot_Next)) {
            uint32_t place = (uint32_t)layout_read(&reader, entry, MONO_HashSlot_Value);
            struct cp_mono_special_static special = {
                .field =
                    cp_mono_field_read(&reader, layout_read(&reader, entry, MONO_HashSlot_Key)),
                .domain = domain,
                .chunk = place % (1 << PLACE_CHUNK_BITS),
                .offset = place % (1U << PLACE_CONTEXT_BIT) >> PLACE_CHUNK_BITS,
                .of_context = place >> PLACE_CONTEXT_BIT,
            };
            if (special.chunk >= CHUNK_COUNT)
                layout_reject(&reader, entry);
            if (layout_ok(&reader) && !cp_vector_push(&roots->special, special))
                cp_allocation_failed();
        }
    }
    mono_check(mono, &reader, CP_ROOTS_MISSING, "a domain's table of thread statics");
}

static struct cp_mono_roots *load_special(struct cp_mono *mono)
{
    struct cp_mono_roots *roots = roots_of(mono);
    if (!roots || cp_cache_is_done(&mono->runtime, &roots->listing_special))
        return roots;
    CP_CACHE_ONCE(&mono->runtime, &roots->listing_special);
    cp_mono_domains_load(mono);
    CP_FOR_EACH(domain, &mono->learnt.domains)
        load_special_of(mono, roots, domain->address);
    return roots;
}

const cp_mono_special_statics *cp_mono_special_statics_get(struct cp_mono *mono)
{
    const struct cp_mono_roots *roots = load_special(mono);
    return roots ? &roots->special : NULL;
}

uint64_t cp_mono_special_address(struct cp_layout_reader *reader, uint64_t chunks,
                                 const struct cp_mono_special_static *special)
{
    uint64_t chunk = layout_pointer_at(reader, chunks, special->chunk);
    return chunk ? chunk + special->offset : 0;
}

static cp_status visit_special(struct cp_mono_root_walk *walk, struct cp_layout_reader *reader,
                               const struct cp_mono_field *field, uint64_t address)
{
    struct cp_mono *mono = walk->mono;
    struct cp_slot slot = cp_mono_storage_of_type(mono, field->type);
    cp_status status = CLRPEEK_OK;
    for (uint64_t offset = 0;
         offset + CP_POINTER_SIZE <= cp_min(slot.size, STRUCT_SIZE_MAX) && !status;
         offset += CP_POINTER_SIZE) {
        uint64_t value = layout_pointer(reader, address + offset);
        if (value && !walk->only_reads && cp_mono_holds_reference(mono, slot, offset)) {
            describe_slot(walk, field, offset);
            status = cp_mono_report_root(walk, address + offset, value);
        }
    }
    return status;
}

cp_status cp_mono_visit_special_statics(struct cp_mono_root_walk *walk, uint64_t chunks,
                                        bool of_context)
{
    const struct cp_mono_roots *roots = load_special(walk->mono);
    if (!roots)
        return CLRPEEK_NO_MEMORY;
    struct cp_layout_reader reader = mono_reader(walk->mono);
    cp_status status = CLRPEEK_OK;
    CP_FOR_EACH(special, &roots->special) {
        uint64_t address = special->of_context == of_context
                               ? cp_mono_special_address(&reader, chunks, special)
                               : 0;
        if (address && !status)
            status = visit_special(walk, &reader, &special->field, address);
    }
    mono_check(walk->mono, &reader, CP_ROOTS_MISSING,
               of_context ? "context statics" : "thread statics");
    return status;
}

uint64_t cp_mono_thread_statics(struct cp_mono *mono, const struct cp_mono_thread *thread)
{
    struct cp_layout_reader reader = mono_reader(mono);
    uint64_t handle = layout_read(&reader, thread->info, MONO_ThreadInfo_InternalThreadHandle);
    uint64_t internal = cp_mono_handle_target(mono, (uint32_t)handle);
    return internal ? layout_read(&reader, internal, MONO_InternalThread_StaticData) : 0;
}

/* ---- By name ---- */

struct static_search {
    struct cp_mono *mono;
    const struct cp_static_query *query;
    uint64_t address, vtable;
};

static bool is_wanted(const struct static_search *search, const struct cp_mono_field *field)
{
    const char *name = cp_mono_field_name(search->mono, field);
    if (!name || strcmp(name, search->query->field_name) != 0)
        return false;
    name = cp_mono_class_name(search->mono, field->owner);
    return name && strcmp(name, search->query->type_name) == 0;
}

static cp_status search_vtable(void *context, CP_UNUSED uint64_t slot, uint64_t vtable)
{
    struct static_search *search = context;
    struct cp_layout_reader reader = mono_reader(search->mono);
    uint64_t block = cp_mono_static_block(search->mono, vtable);
    uint64_t klass = block ? cp_mono_class_of_vtable(search->mono, vtable) : 0;
    for (uint32_t i = 0, count = klass ? cp_mono_field_count(&reader, klass) : 0; i < count; i++) {
        struct cp_mono_field field = cp_mono_field_at(&reader, klass, i);
        if (field.storage == CP_MONO_FIELD_STATIC && is_wanted(search, &field)) {
            search->address = block + field.offset;
            search->vtable = vtable;
            return CLRPEEK_CANCELLED;
        }
    }
    return CLRPEEK_OK;
}

static void search_thread(struct static_search *search)
{
    const struct cp_mono_thread *thread = mono_thread_of(search->mono, search->query->thread);
    uint64_t chunks = thread ? cp_mono_thread_statics(search->mono, thread) : 0;
    const struct cp_mono_roots *roots = chunks ? load_special(search->mono) : NULL;
    struct cp_layout_reader reader = mono_reader(search->mono);
    for (size_t i = 0; roots && i < roots->special.count && !search->address; i++) {
        const struct cp_mono_special_static *special = &roots->special.items[i];
        if (!special->of_context && is_wanted(search, &special->field))
            search->address = cp_mono_special_address(&reader, chunks, special);
    }
}

/* Going through the vtables is slow, so a class that stays is sought only once. */
static cp_status search_vtables(struct static_search *search)
{
    struct cp_mono *mono = search->mono;
    struct cp_map *owners = &mono->learnt.static_owners;
    uint64_t key = cp_hash_bytes(search->query->type_name, strlen(search->query->type_name));
    const uint64_t *known = cp_map_get(owners, key);
    if (known && search_vtable(search, 0, *known) == CLRPEEK_CANCELLED)
        return CLRPEEK_OK;
    if (cp_mono_vtables_visit(mono, search_vtable, search) == CLRPEEK_NO_MEMORY)
        return CLRPEEK_NO_MEMORY;
    bool lasts =
        search->address && mono->runtime.source->live && cp_mono_vtable_lasts(mono, search->vtable);
    return lasts && !mono_remember(mono, owners, key, &search->vtable, sizeof(search->vtable))
               ? CLRPEEK_NO_MEMORY
               : CLRPEEK_OK;
}

cp_status cp_mono_find_static(struct cp_runtime *runtime, const struct cp_static_query *query,
                              uint64_t *address, struct clrpeek_error *error)
{
    struct static_search search = {mono_of(runtime), .query = query};
    if (query->thread)
        search_thread(&search);
    else if (search_vtables(&search))
        return cp_fail_no_memory(error);
    *address = search.address;
    if (!search.address)
        return cp_fail(error, CLRPEEK_NOT_FOUND, "the static field %s.%s has no storage yet",
                       query->type_name, query->field_name);
    return CLRPEEK_OK;
}
