/* A MonoClass has a chain of parents. Once it has a vtable, it also has one flat list of all its
 * interfaces; see setup_interface_offsets in metadata/class-init.c. */
#include "mono/values/supertypes.h"

#include "mono/heap/vtables.h"
#include "mono/names.h"
#include "mono/values/fields.h"

cp_status cp_mono_supertypes(struct cp_runtime *runtime, uint64_t type, cp_type_name_visitor *visit,
                             void *context, struct clrpeek_error *error)
{
    struct cp_mono *mono = mono_of(runtime);
    uint64_t klass = type & CP_MONO_TYPE_IS_CLASS ? type - CP_MONO_TYPE_IS_CLASS
                                                  : cp_mono_class_of_vtable(mono, type);
    struct cp_layout_reader reader = mono_reader(mono);
    struct cp_list_guard guard = {0};
    uint64_t parent = layout_read(&reader, klass, MONO_Class_Parent);
    for (uint64_t base = parent; layout_list_continues(&reader, &guard, base, CP_ANCESTOR_MAX);
         base = layout_read(&reader, base, MONO_Class_Parent))
        visit(context, cp_mono_class_name(mono, base));

    uint64_t implementer = layout_read(&reader, klass, MONO_Class_Rank) ? parent : klass;
    uint64_t interfaces = layout_read(&reader, implementer, MONO_Class_Interfaces);
    uint64_t count = layout_read(&reader, implementer, MONO_Class_InterfaceCount);
    for (uint64_t i = 0; i < count && layout_ok(&reader); i++) {
        uint64_t interface = layout_pointer_at(&reader, interfaces, i);
        if (layout_ok(&reader))
            visit(context, cp_mono_class_name(mono, interface));
    }
    return layout_check(&reader, "the base classes and interfaces of a class", error);
}
