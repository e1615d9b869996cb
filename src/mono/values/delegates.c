#include "mono/values/delegates.h"

#include "mono/methods.h"
#include "mono/objects.h"

/* Where the methods that `declarer` declares start in the table of `klass`. False if `klass` is no
 * such type, as a proxy's is not. */
static bool find_first_slot(struct cp_layout_reader *reader, uint64_t klass, uint64_t declarer,
                            uint64_t *first)
{
    uint64_t interfaces = layout_read(reader, klass, MONO_Class_Interfaces);
    uint64_t count = layout_read(reader, klass, MONO_Class_InterfaceCount);
    for (uint64_t i = 0; i < count && layout_ok(reader); i++) {
        if (layout_pointer_at(reader, interfaces, i) == declarer) {
            uint64_t slots = layout_read(reader, klass, MONO_Class_InterfaceSlots);
            *first = cp_read_u16(&reader->bytes, slots + i * sizeof(uint16_t));
            return true;
        }
    }
    *first = 0;
    uint64_t depth = layout_read(reader, declarer, MONO_Class_Depth);
    uint64_t ancestors = layout_read(reader, klass, MONO_Class_Supertypes);
    return depth && depth <= layout_read(reader, klass, MONO_Class_Depth) &&
           layout_pointer_at(reader, ancestors, depth - 1) == declarer;
}

/* 0 if the class has no table of methods, which precompiled code can do without. */
static uint64_t find_override(struct cp_layout_reader *reader, uint64_t klass, uint64_t method)
{
    uint64_t slot;
    if (!find_first_slot(reader, klass, layout_read(reader, method, MONO_Method_Class), &slot))
        return 0;
    slot += layout_read(reader, method, MONO_Method_Slot);
    uint64_t methods = layout_read(reader, klass, MONO_Class_VirtualMethods);
    return methods && slot < layout_read(reader, klass, MONO_Class_VTableSlotCount)
               ? layout_pointer_at(reader, methods, slot)
               : 0;
}

const char *cp_mono_delegate_method(struct cp_runtime *runtime, uint64_t delegate)
{
    struct cp_mono *mono = mono_of(runtime);
    struct cp_layout_reader reader = mono_reader(mono);
    uint64_t method = layout_read(&reader, delegate, MONO_Delegate_Method);
    /* Such a delegate holds the method as it was declared, and looks for the override on each call.
     */
    if (layout_read(&reader, delegate, MONO_Delegate_IsVirtual)) {
        uint64_t klass =
            mono_class_of_object(mono, layout_read(&reader, delegate, MONO_Delegate_Target));
        uint64_t override = klass ? find_override(&reader, klass, method) : 0;
        method = override ? override : method;
    }
    return method ? cp_mono_method_get(mono, method)->name : NULL;
}
