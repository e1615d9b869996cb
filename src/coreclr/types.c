#include "coreclr/types.h"

#include "format/metadata.h"

enum {
    TYPE_DESC_TAG = 2,
    CANONICAL_TAG_MASK = 3, /* set where a MethodTable points to the one that it shares code with */
    VIRTUALS_PER_CHUNK = 8,
    INHERITANCE_MAX = 1024,
};

/* Up to .NET 8, low flag bits each claim an optional slot. Two slots are inside the structure, and
 * the rest follow its vtable chunks. The interface map, bit 1, always takes the second. */
static uint64_t optional_slot(struct cp_layout_reader *reader, uint64_t table, uint32_t flags,
                              uint32_t wanted)
{
    enum {
        INNER_SLOTS = 2,
        ONLY_INTERFACE_MAP = 2
    };
    uint32_t earlier = flags & (wanted - 1);
    uint64_t index = earlier == ONLY_INTERFACE_MAP ? 0 : (uint64_t)__builtin_popcount(earlier);
    if (index >= INNER_SLOTS) {
        uint64_t virtuals = layout_read(reader, table, CLR_MethodTable_NumVirtuals);
        index += cp_align_up(virtuals, VIRTUALS_PER_CHUNK) / VIRTUALS_PER_CHUNK;
    }
    return layout_pointer_at(reader, layout_address(reader, table, CLR_MethodTable_OptionalSlots),
                             index);
}

static uint64_t defining_module(struct cp_layout_reader *reader, uint64_t canonical)
{
    uint32_t flags = (uint32_t)layout_read(reader, canonical, CLR_MethodTable_MTFlags2);
    uint32_t override = (uint32_t)layout_value(reader, CLR_MethodTableHasModuleOverride);
    return flags & override ? optional_slot(reader, canonical, flags, override)
                            : layout_read(reader, canonical, CLR_MethodTable_Module);
}

static void read_array_shape(struct cp_layout_reader *reader, struct cp_clr_type *type)
{
    type->inner = layout_read(reader, type->handle, CLR_MethodTable_PerInstInfo);
    type->element = type->flags & CLR_TYPE_IS_VECTOR ? CP_ELEMENT_SZARRAY : CP_ELEMENT_ARRAY;
    /* Each dimension adds a length and a lower bound to the base size. */
    uint64_t plain =
        layout_value(reader, CLR_ObjectHeaderSize) + layout_value(reader, CLR_SIZEOF_Array);
    if (type->base_size < plain)
        layout_reject(reader, type->handle);
    type->rank = (uint32_t)cp_max((type->base_size - plain) / (2 * sizeof(int32_t)), 1);
}

/* There is a dictionary for each generic type in the line of descent; the type's own is last. */
static void read_instantiation(struct cp_layout_reader *reader, struct cp_clr_type *type)
{
    uint64_t dictionaries = layout_read(reader, type->handle, CLR_MethodTable_PerInstInfo);
    uint64_t info = dictionaries - layout_value(reader, CLR_SIZEOF_GenericsDictInfo);
    uint64_t count = layout_read(reader, info, CLR_GenericsDictInfo_NumDicts);
    type->arguments = layout_pointer_at(reader, dictionaries, count - 1);
    type->argument_count = (uint32_t)layout_read(reader, info, CLR_GenericsDictInfo_NumTypeArgs);
}

/* All such types share one EEClass, which points back to a sibling that has no instances. */
static bool is_continuation(struct cp_layout_reader *reader, const struct cp_clr_type *type)
{
    if (!layout_has(reader->layout, CLR_ContinuationSingletonEEClass) ||
        type->ee_class != clr_global(reader, CLR_ContinuationSingletonEEClass))
        return false;
    uint64_t sibling = layout_read(reader, type->ee_class, CLR_EEClass_MethodTable);
    return layout_read(reader, type->handle, CLR_MethodTable_ParentMethodTable) ==
           layout_read(reader, sibling, CLR_MethodTable_ParentMethodTable);
}

static void read_method_table(struct cp_layout_reader *reader, struct cp_clr_type *type)
{
    uint64_t table = type->handle, canonical = table;
    type->ee_class = layout_read(reader, table, CLR_MethodTable_EEClassOrCanonMT);
    if (type->ee_class & CANONICAL_TAG_MASK) {
        canonical = type->ee_class & ~(uint64_t)CANONICAL_TAG_MASK;
        type->ee_class = layout_read(reader, canonical, CLR_MethodTable_EEClassOrCanonMT);
    }
    if (layout_read(reader, type->ee_class, CLR_EEClass_MethodTable) != canonical) {
        type->is_continuation = canonical == table && is_continuation(reader, type);
        if (!type->is_continuation)
            layout_reject(reader, table);
    }

    type->flags = (uint32_t)layout_read(reader, table, CLR_MethodTable_MTFlags);
    if (type->flags & CLR_TYPE_HAS_COMPONENT_SIZE) {
        type->component_size = (uint16_t)type->flags;
        type->flags -= type->component_size;
    }
    type->base_size = (uint32_t)layout_read(reader, table, CLR_MethodTable_BaseSize);
    type->parent = layout_read(reader, table, CLR_MethodTable_ParentMethodTable);

    uint32_t category = type->flags & CLR_TYPE_CATEGORY_MASK;
    if (category == CLR_TYPE_CATEGORY_ARRAY) {
        read_array_shape(reader, type);
        return;
    }
    type->element = category == CLR_TYPE_CATEGORY_VALUE ? CP_ELEMENT_VALUETYPE : CP_ELEMENT_CLASS;
    type->module = defining_module(reader, canonical);
    uint64_t row = layout_read(reader, table, CLR_MethodTable_MTFlags2) >>
                   layout_value(reader, CLR_MethodTableRowShift);
    /* Up to .NET 8, a row too large for 16 bits is kept elsewhere. */
    bool overflowed = row == UINT32_MAX >> layout_value(reader, CLR_MethodTableRowShift);
    type->token = cp_token(CP_TABLE_TYPE_DEF, overflowed ? 0 : (uint32_t)row);
    if (type->flags & CLR_TYPE_GENERICS_MASK)
        read_instantiation(reader, type);
}

static void read_type_desc(struct cp_layout_reader *reader, struct cp_clr_type *type)
{
    uint64_t desc = type->handle - TYPE_DESC_TAG;
    type->element = (uint8_t)layout_read(reader, desc, CLR_TypeDesc_TypeAndFlags);
    switch (type->element) {
    case CP_ELEMENT_PTR:
    case CP_ELEMENT_BYREF:
    case CP_ELEMENT_VALUETYPE: /* a struct in its marshalled form */
        type->inner = layout_read(reader, desc, CLR_ParamTypeDesc_TypeArg);
        break;
    case CP_ELEMENT_VAR:
    case CP_ELEMENT_MVAR:
        type->module = layout_read(reader, desc, CLR_TypeVarTypeDesc_Module);
        type->token = (uint32_t)layout_read(reader, desc, CLR_TypeVarTypeDesc_Token);
        break;
    case CP_ELEMENT_FNPTR:
        type->arguments = layout_address(reader, desc, CLR_FnPtrTypeDesc_RetAndArgTypes);
        type->argument_count = 1 + (uint16_t)layout_read(reader, desc, CLR_FnPtrTypeDesc_NumArgs);
        break;
    default:
        layout_reject(reader, desc);
    }
}

cp_status cp_clr_type_get(struct cp_clr *clr, uint64_t handle, struct cp_clr_type **type,
                          struct clrpeek_error *error)
{
    *type = cp_cache_get(&clr->runtime, &clr->types, handle);
    if (*type)
        return CLRPEEK_OK;

    CP_CACHE_SCOPE(scope, &clr->runtime);

    struct cp_layout_reader reader = clr_reader(clr);
    struct cp_clr_type found = {.handle = handle};
    if (handle % CP_POINTER_SIZE == TYPE_DESC_TAG)
        read_type_desc(&reader, &found);
    else if (handle % CP_POINTER_SIZE == 0)
        read_method_table(&reader, &found);
    else
        layout_reject(&reader, handle);
    cp_status status = layout_check(&reader, "a type", error);
    if (status)
        return status;
    *type = cp_cache_put(&scope, &clr->types, handle, &found, sizeof(found));
    return *type ? CLRPEEK_OK : cp_fail_no_memory(error);
}

uint64_t cp_clr_object_type(struct cp_layout_reader *reader, uint64_t object)
{
    layout_require(reader, CLR_CONTRACT_Object);
    return layout_read(reader, object, CLR_Object_m_pMethTab) &
           ~layout_value(reader, CLR_ObjectToMethodTableUnmask);
}

bool cp_clr_type_derives_from(struct cp_layout_reader *reader, uint64_t handle, uint64_t ancestor)
{
    for (unsigned depth = 0; handle; depth++) {
        if (handle == ancestor)
            return true;
        if (depth == INHERITANCE_MAX)
            layout_reject(reader, handle);
        handle = layout_read(reader, handle, CLR_MethodTable_ParentMethodTable);
    }
    return false;
}
