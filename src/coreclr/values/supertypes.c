/* A MethodTable has a chain of parents, and one flat map of all its interfaces, inherited ones
 * included; see vm/methodtable.h. */
#include "coreclr/values/supertypes.h"

#include "coreclr/modules.h"
#include "coreclr/names.h"
#include "symbols/csharp_names.h"

enum {
    IS_GENERIC_DEFINITION = 0x30,
    ARGUMENTS_MAX = 8, /* MaxGenericParametersForSpecialMarkerType */
};

/* To load fewer types, the map may hold a generic definition where each argument is the
 * implementing type itself, as in `int : INumber<int>`. The runtime calls that a special marker. */
static const char *interface_name(struct cp_clr *clr, uint64_t implementer,
                                  const struct cp_clr_type *type)
{
    if ((type->flags & CLR_TYPE_GENERICS_MASK) != IS_GENERIC_DEFINITION)
        return cp_clr_type_name(clr, type->handle);
    const char *names[ARGUMENTS_MAX];
    for (size_t i = 0; i < ARGUMENTS_MAX; i++)
        names[i] = cp_clr_type_name(clr, implementer);
    struct cp_name_scope scope = {
        .metadata = cp_clr_module_get(clr, type->module)->metadata,
        .type_arguments = {names, cp_min(type->argument_count, ARGUMENTS_MAX)},
    };
    if (!scope.metadata)
        return NULL;
    CP_AUTO_TEXT struct cp_text text = {0};
    cp_name_type_def(&text, &scope, type->token);
    return cp_text_keep(&text, clr->runtime.arena);
}

cp_status cp_clr_supertypes(struct cp_runtime *runtime, uint64_t type, cp_type_name_visitor *visit,
                            void *context, struct clrpeek_error *error)
{
    struct cp_clr *clr = clr_of(runtime);
    struct cp_clr_type *own;
    cp_status status = cp_clr_type_get(clr, type, &own, error);
    if (status)
        return status;

    struct cp_layout_reader reader = clr_reader(clr);
    struct cp_list_guard guard = {0};
    for (uint64_t base = own->parent; layout_list_continues(&reader, &guard, base, CP_ANCESTOR_MAX);
         base = layout_read(&reader, base, CLR_MethodTable_ParentMethodTable))
        visit(context, cp_clr_type_name(clr, base));

    uint64_t table = own->rank || own->is_continuation ? own->parent : type;
    uint64_t count = layout_read(&reader, table, CLR_MethodTable_NumInterfaces);
    uint64_t map = count ? layout_read(&reader, table, CLR_MethodTable_InterfaceMap) : 0;
    for (uint64_t i = 0; i < count && layout_ok(&reader); i++) {
        struct cp_clr_type *interface;
        if ((status = cp_clr_type_get(clr, layout_pointer_at(&reader, map, i), &interface, error)))
            return status;
        visit(context, interface_name(clr, table, interface));
    }
    return layout_check(&reader, "the base classes and interfaces of a type", error);
}
