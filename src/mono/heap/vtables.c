#include "mono/heap/vtables.h"

#include "mono/globals.h"
#include "mono/modules.h"

/* The classes of vtables, as the classes tell it. It is made only if a vtable is in doubt. */
struct cp_mono_heap {
    struct cp_once indexing;
    struct cp_map classes;
};

/* Spares most of the reads that stray bits would cause. */
static bool may_be_record(const struct cp_mono *mono, uint64_t address)
{
    return address % CP_POINTER_SIZE == 0 && cp_mono_is_writable(mono, address);
}

/* The list of a class's ancestors ends with the class itself. */
bool cp_mono_is_class(struct cp_mono *mono, uint64_t klass)
{
    if (!may_be_record(mono, klass))
        return false;
    struct cp_layout_reader reader = mono_reader(mono);
    uint64_t supertypes = layout_read(&reader, klass, MONO_Class_Supertypes);
    uint64_t depth = layout_read(&reader, klass, MONO_Class_Depth);
    return depth && may_be_record(mono, supertypes) &&
           layout_pointer_at(&reader, supertypes, depth - 1) == klass;
}

static bool is_domain(struct cp_mono *mono, uint64_t address)
{
    cp_mono_domains_load(mono);
    CP_FOR_EACH(domain, &mono->learnt.domains) {
        if (domain->address == address)
            return true;
    }
    return false;
}

/* A class has a vtable for each domain that uses it. */
static cp_status visit_vtables_of(struct cp_mono *mono, uint64_t klass, cp_mono_word_visitor *visit,
                                  void *context)
{
    if (!cp_mono_is_class(mono, klass))
        return CLRPEEK_OK;
    struct cp_layout_reader reader = mono_reader(mono);
    uint64_t info = layout_read(&reader, klass, MONO_Class_RuntimeInfo);
    uint64_t count = info ? layout_read(&reader, info, MONO_ClassRuntimeInfo_LastDomain) + 1 : 0;
    return cp_mono_words_visit(&reader,
                               layout_address(&reader, info, MONO_ClassRuntimeInfo_VTables), count,
                               visit, context);
}

static cp_status stop_at(void *context, CP_UNUSED uint64_t slot, uint64_t vtable)
{
    return vtable == *(const uint64_t *)context ? CLRPEEK_CANCELLED : CLRPEEK_OK;
}

static bool owns(struct cp_mono *mono, uint64_t klass, uint64_t vtable)
{
    return visit_vtables_of(mono, klass, stop_at, &vtable) == CLRPEEK_CANCELLED;
}

struct indexer {
    struct cp_mono *mono;
    uint64_t klass;
};

static cp_status index_vtable(void *context, CP_UNUSED uint64_t slot, uint64_t vtable)
{
    const struct indexer *indexer = context;
    struct cp_mono *mono = indexer->mono;
    return mono_remember(mono, &mono->learnt.heap->classes, vtable, &indexer->klass,
                         sizeof(indexer->klass))
               ? CLRPEEK_OK
               : CLRPEEK_NO_MEMORY;
}

static cp_status index_type(void *context, CP_UNUSED uint64_t slot, uint64_t type)
{
    struct cp_mono *mono = context;
    struct indexer indexer = {mono, type - mono->layout.value[MONO_Class_Type]};
    return visit_vtables_of(mono, indexer.klass, index_vtable, &indexer);
}

static void release_index(void *data)
{
    cp_map_deinit(&((struct cp_mono_heap *)data)->classes);
}

/* Making a vtable makes its System.Type too, which the domain files under the class's MonoType. */
static const struct cp_map *classes_by_vtable(struct cp_mono *mono)
{
    if (mono->learnt.heap && cp_cache_is_done(&mono->runtime, &mono->learnt.heap->indexing))
        return &mono->learnt.heap->classes;
    struct cp_mono_heap *index =
        cp_runtime_new_state(&mono->runtime, sizeof(*index), release_index);
    if (!index)
        return NULL;
    CP_CACHE_ONCE(&mono->runtime, &index->indexing);
    mono->learnt.heap = index;
    cp_mono_domains_load(mono);
    CP_FOR_EACH(domain, &mono->learnt.domains) {
        struct cp_layout_reader reader = mono_reader(mono);
        uint64_t table = layout_read(&reader, domain->address, MONO_Domain_TypeObjects);
        if (cp_mono_words_visit(&reader, layout_read(&reader, table, MONO_GHashTable_Keys),
                                layout_read(&reader, table, MONO_GHashTable_Size), index_type,
                                mono))
            break;
    }
    return &index->classes;
}

uint64_t cp_mono_class_of_vtable(struct cp_mono *mono, uint64_t vtable)
{
    if (!may_be_record(mono, vtable))
        return 0;
    struct cp_layout_reader reader = mono_reader(mono);
    uint64_t claimed = layout_read(&reader, vtable, MONO_VTable_Class);
    if (owns(mono, claimed, vtable))
        return claimed;
    const struct cp_map *classes = classes_by_vtable(mono);
    const uint64_t *owner = classes ? cp_map_get(classes, vtable) : NULL;
    if (owner)
        return *owner;
    /* No class lists the vtable of a remoting proxy. */
    bool sound = is_domain(mono, layout_read(&reader, vtable, MONO_VTable_Domain)) &&
                 cp_mono_is_class(mono, claimed);
    return sound ? claimed : 0;
}

cp_status cp_mono_vtables_visit(struct cp_mono *mono, cp_mono_word_visitor *visit, void *context)
{
    cp_mono_domains_load(mono);
    CP_FOR_EACH(domain, &mono->learnt.domains) {
        struct cp_layout_reader reader = mono_reader(mono);
        uint64_t array = layout_read(&reader, domain->address, MONO_Domain_VTables);
        if (layout_ok(&reader) && !array) /* it is being made or unloaded */
            continue;
        cp_status status =
            cp_mono_words_visit(&reader, layout_read(&reader, array, MONO_PtrArray_Items),
                                layout_read(&reader, array, MONO_PtrArray_Count), visit, context);
        if (status)
            return status;
        mono_check(mono, &reader, CP_HEAP_DAMAGED, "a domain's list of vtables");
    }
    return CLRPEEK_OK;
}

bool cp_mono_vtable_lasts(const struct cp_mono *mono, uint64_t vtable)
{
    struct cp_layout_reader reader = mono_reader(mono);
    return layout_read(&reader, vtable, MONO_VTable_Domain) == mono->root_domain;
}

static bool entry_lasts(void *mono, uint64_t vtable, CP_UNUSED const void *klass)
{
    return cp_mono_vtable_lasts(mono, vtable);
}

void cp_mono_vtables_sift(struct cp_mono *mono)
{
    if (mono->learnt.heap && mono->learnt.heap->indexing.notes)
        mono->learnt.heap = NULL;
    if (mono->learnt.heap)
        cp_map_retain(&mono->learnt.heap->classes, entry_lasts, mono);
}
