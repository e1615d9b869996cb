#include "coreclr/stack_roots/loaders.h"

#include "coreclr/collectible.h"
#include "coreclr/methods.h"

static const char LOAD_CONTEXT[] = "the load context of running code";

static uint64_t loader_of_type(struct cp_clr_scan *scan, struct cp_layout_reader *reader,
                               uint64_t handle)
{
    struct cp_clr_type *type;
    struct clrpeek_error error;
    if (cp_clr_type_get(scan->clr, handle, &type, &error) != CLRPEEK_OK) {
        cp_clr_scan_gap(scan, &error);
        return 0;
    }
    if (!type->ee_class || !clr_type_is_collectible(reader, type))
        return 0;
    return clr_loader_object(reader, clr_loader_module(reader, handle));
}

void cp_clr_report_type_loader(struct cp_clr_scan *scan, uint64_t type)
{
    struct cp_layout_reader reader = clr_reader(scan->clr);
    if (type)
        cp_clr_report_derived(scan, loader_of_type(scan, &reader, type), LOAD_CONTEXT);
    cp_clr_scan_check(scan, &reader, "a type's load context");
}

static bool is_dynamic_method(struct cp_layout_reader *reader, const struct cp_clr_method *method)
{
    return method->kind == CLR_METHOD_DYNAMIC &&
           (layout_read(reader, method->address, CLR_StoredSigMethodDesc_ExtendedFlags) &
            layout_value(reader, CLR_DynamicMethodIsCollectible));
}

static void report_resolver(struct cp_clr_scan *scan, struct cp_layout_reader *reader,
                            uint64_t method)
{
    uint64_t resolver = layout_read(reader, method, CLR_DynamicMethodDesc_Resolver);
    uint64_t handle = layout_read(reader, resolver, CLR_DynamicResolver_ObjectHandle);
    if (handle)
        cp_clr_report_derived(scan, layout_pointer(reader, handle), "a running dynamic method");
}

/* An instantiation belongs to the context of its type or of one of its arguments. If they differ,
 * that one holds the others, so reporting them all keeps nothing more alive. */
static void report_contexts(struct cp_clr_scan *scan, struct cp_layout_reader *reader,
                            const struct cp_clr_method *method)
{
    uint64_t own = loader_of_type(scan, reader, method->type->handle), last = own;
    cp_clr_report_derived(scan, own, LOAD_CONTEXT);
    for (uint32_t i = 0; i < method->argument_count && layout_ok(reader); i++) {
        uint64_t loader =
            loader_of_type(scan, reader, layout_pointer_at(reader, method->arguments, i));
        if (loader && loader != own && loader != last)
            cp_clr_report_derived(scan, last = loader, LOAD_CONTEXT);
    }
}

void cp_clr_report_method_loader(struct cp_clr_scan *scan, uint64_t method)
{
    struct cp_clr_method *record;
    struct clrpeek_error error;
    if (!method)
        return;
    if (cp_clr_method_get(scan->clr, method, &record, &error) != CLRPEEK_OK) {
        cp_clr_scan_gap(scan, &error);
        return;
    }
    struct cp_layout_reader reader = clr_reader(scan->clr);
    if (is_dynamic_method(&reader, record))
        report_resolver(scan, &reader, method);
    else
        report_contexts(scan, &reader, record);
    cp_clr_scan_check(scan, &reader, "a method's load context");
}
