/* What a scan needs of each vtable. A vtable and its class both hold the GC descriptor, so
 * instances can still be walked when one of the two has been overwritten. */
#include "format/signature.h"
#include "mono/heap/collector.h"
#include "mono/heap/descriptors.h"
#include "mono/heap/heap.h"
#include "mono/heap/vtables.h"
#include "mono/names.h"

/* SGen fills holes with arrays of words, whose vtable lies in the runtime's own data. */
static bool is_filler(struct cp_mono *mono, uint64_t vtable)
{
    struct cp_layout_reader reader = mono_reader(mono);
    return cp_range_contains(mono->runtime.identity.image.range, vtable) &&
           cp_mono_describes_plain_vector(layout_read(&reader, vtable, MONO_VTable_Descriptor),
                                          CP_POINTER_SIZE) &&
           layout_read(&reader, vtable, MONO_VTable_Rank) == 1;
}

static void make_array(struct cp_layout_reader *reader, struct cp_heap_type *type,
                       uint64_t element_size)
{
    type->flags |= CP_HEAP_TYPE_ARRAY;
    type->element_size = (uint32_t)element_size;
    type->length_offset = (uint32_t)layout_value(reader, MONO_Array_Length);
    type->base_size = type->elements_offset = (uint32_t)layout_value(reader, MONO_Array_Elements);
}

static void read_sizes(struct cp_layout_reader *reader, uint64_t klass, struct cp_heap_type *type)
{
    uint64_t element =
        layout_read(reader, layout_address(reader, klass, MONO_Class_Type), MONO_Type_Element);
    if (element == CP_ELEMENT_STRING) {
        type->flags = CP_HEAP_TYPE_STRING;
        type->element_size = sizeof(uint16_t);
        type->length_offset = (uint32_t)layout_value(reader, MONO_String_Length);
        type->elements_offset = (uint32_t)layout_value(reader, MONO_String_Characters);
        type->base_size = type->elements_offset + type->element_size; /* with a final NUL */
    } else if (element == CP_ELEMENT_SZARRAY || element == CP_ELEMENT_ARRAY) {
        make_array(reader, type, layout_read(reader, klass, MONO_Class_ElementSize));
        /* The bounds follow the elements. */
        if (element == CP_ELEMENT_ARRAY)
            type->base_size += (uint32_t)(layout_read(reader, klass, MONO_Class_Rank) *
                                          layout_value(reader, MONO_SIZEOF_ArrayBounds));
    } else {
        type->base_size = (uint32_t)layout_read(reader, klass, MONO_Class_InstanceSize);
    }
    if (type->base_size < layout_value(reader, MONO_SIZEOF_Object) || type->base_size > INT32_MAX)
        layout_reject(reader, klass);
}

static cp_status take_descriptor(struct cp_mono *mono, uint64_t record, unsigned field,
                                 struct cp_heap_type *type)
{
    struct cp_layout_reader reader = mono_reader(mono);
    struct cp_mono_runs runs = cp_mono_object_runs(
        mono, &reader, layout_read(&reader, record, field), type->flags & CP_HEAP_TYPE_ARRAY,
        type->elements_offset ? type->element_size : type->base_size);
    type->runs = runs.items;
    type->run_count = runs.count;
    return reader.bytes.status;
}

cp_status cp_mono_heap_read_type(struct cp_runtime *runtime, struct cp_heap_type *type,
                                 struct clrpeek_error *error)
{
    struct cp_mono *mono = mono_of(runtime);
    struct cp_layout_reader reader = mono_reader(mono);
    if (is_filler(mono, type->id)) {
        type->flags = CP_HEAP_TYPE_FREE;
        make_array(&reader, type, CP_POINTER_SIZE);
        return CLRPEEK_OK;
    }
    uint64_t klass = cp_mono_class_of_vtable(mono, type->id);
    if (!klass)
        return cp_fail(error, CLRPEEK_CORRUPT, "0x%" PRIx64 " is not a vtable", type->id);
    read_sizes(&reader, klass, type);
    if (layout_ok(&reader) && take_descriptor(mono, klass, MONO_Class_Descriptor, type) &&
        take_descriptor(mono, type->id, MONO_VTable_Descriptor, type)) {
        const char *name = cp_mono_class_name(mono, klass);
        cp_note_gap(runtime->notes, CP_HEAP_DAMAGED,
                    "the references in instances of %s are unknown",
                    name ? name : "a damaged type");
    }
    return layout_check(&reader, "a class", error);
}

const char *cp_mono_heap_type_name(struct cp_runtime *runtime, uint64_t id)
{
    struct cp_mono *mono = mono_of(runtime);
    if (is_filler(mono, id))
        return "free space";
    return cp_mono_class_name(mono, cp_mono_class_of_vtable(mono, id));
}

static const char *disagreement(struct cp_runtime *runtime, const char *what, uint64_t found,
                                uint64_t expected)
{
    char *text = cp_arena_printf(runtime->arena,
                                 "the %s in its MonoVTable is 0x%" PRIx64 " in place of 0x%" PRIx64,
                                 what, found, expected);
    return cp_allocated(text);
}

const char *cp_mono_heap_audit_type(struct cp_runtime *runtime, const struct cp_heap_type *type)
{
    if (type->flags & CP_HEAP_TYPE_FREE)
        return NULL;
    struct cp_mono *mono = mono_of(runtime);
    struct cp_layout_reader reader = mono_reader(mono);
    uint64_t klass = cp_mono_class_of_vtable(mono, type->id);
    const struct {
        const char *what;
        unsigned field;
        uint64_t expected;
    } copies[] = {
        {"class pointer", MONO_VTable_Class, klass},
        {"GC descriptor", MONO_VTable_Descriptor,
         layout_read(&reader, klass, MONO_Class_Descriptor)},
        {"rank", MONO_VTable_Rank, layout_read(&reader, klass, MONO_Class_Rank)},
    };
    for (size_t i = 0; i < CP_COUNT_OF(copies); i++) {
        uint64_t found = layout_read(&reader, type->id, copies[i].field);
        if (!mono_check(mono, &reader, CP_HEAP_DAMAGED, "a vtable"))
            return NULL;
        if (found != copies[i].expected)
            return disagreement(runtime, copies[i].what, found, copies[i].expected);
    }
    struct cp_heap_type scratch = *type;
    if (mono->collector->descriptors &&
        take_descriptor(mono, klass, MONO_Class_Descriptor, &scratch) == CLRPEEK_CORRUPT)
        return "its GC descriptor does not fit its size";
    return NULL;
}

static cp_status learn_type(void *context, CP_UNUSED uint64_t slot, uint64_t vtable)
{
    struct cp_heap *heap = context;
    if (!cp_heap_type_of(heap, vtable))
        cp_note_gap(heap->runtime->notes, CP_HEAP_DAMAGED,
                    "some MonoVTables or their classes cannot be read");
    return CLRPEEK_OK;
}

void cp_mono_heap_list_types(struct cp_heap *heap)
{
    CP_UNUSED cp_status never_fails =
        cp_mono_vtables_visit(mono_of(heap->runtime), learn_type, heap);
}
