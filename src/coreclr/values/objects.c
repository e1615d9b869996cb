/* The back end's answers about what objects hold. */
#include "runtime/objects.h"
#include "coreclr/code.h"
#include "coreclr/continuations/variants.h"
#include "coreclr/il_origin.h"
#include "coreclr/modules.h"
#include "coreclr/names.h"
#include "coreclr/stacks.h"
#include "coreclr/threads.h"
#include "coreclr/values/shapes.h"
#include "coreclr/values/statics.h"
#include "coreclr/values/supertypes.h"
#include "coreclr/values/variables.h"
#include "coreclr/walk.h"

static const struct cp_image *find_method(struct cp_runtime *runtime, uint64_t handle,
                                          const char *name, struct clrpeek_frame *record)
{
    struct cp_clr *clr = clr_of(runtime);
    struct cp_clr_type *type;
    if (cp_clr_type_get(clr, handle, &type, NULL) != CLRPEEK_OK)
        return NULL;
    const struct cp_clr_module *module = cp_clr_module_get(clr, type->module);
    record->token =
        module->metadata ? cp_metadata_find_method(module->metadata, type->token, name) : 0;
    if (!record->token)
        return NULL;
    record->method =
        cp_clr_method_spell(clr, &(struct cp_clr_method){.type = type, .token = record->token});
    record->module = module->name;
    record->origin = module->origin;
    record->module_path = module->path;
    record->line_problem = cp_clr_edit_problem(clr, type->module, record->token);
    return module->image;
}

static cp_status type_of(struct cp_runtime *runtime, uint64_t object, uint64_t *type,
                         struct clrpeek_error *error)
{
    struct cp_clr *clr = clr_of(runtime);
    struct cp_layout_reader reader = clr_reader_over(clr, cp_object_memory(runtime));
    *type = cp_clr_object_type(&reader, object);
    struct cp_clr_type *table;
    if (clr_has(clr, CLR_ContinuationObject_ResumeInfo) && layout_ok(&reader) &&
        cp_clr_type_get(clr, *type, &table, NULL) == CLRPEEK_OK && table->is_continuation)
        *type = cp_clr_variant_of(runtime, *type,
                                  layout_read(&reader, object, CLR_ContinuationObject_ResumeInfo));
    return layout_check(&reader, "an object", error);
}

/* Unless it is a plain vector, an array has its lengths, then its lower bounds, before its data. */
static cp_status dimensions(struct cp_runtime *runtime, uint64_t array,
                            const struct cp_shape *shape, struct cp_dimension *found,
                            struct clrpeek_error *error)
{
    struct cp_layout_reader reader = clr_reader(clr_of(runtime));
    uint64_t lengths = array + layout_value(&reader, CLR_SIZEOF_Array);
    uint64_t bounds = lengths + shape->rank * sizeof(uint32_t);
    found[0] =
        (struct cp_dimension){(uint32_t)layout_read(&reader, array, CLR_Array_m_NumComponents), 0};
    for (uint32_t i = 0; i < shape->rank && lengths < array + shape->data_offset; i++) {
        found[i].length = cp_read_u32(&reader.bytes, lengths + i * sizeof(uint32_t));
        found[i].lower_bound = (int32_t)cp_read_u32(&reader.bytes, bounds + i * sizeof(uint32_t));
    }
    return layout_check(&reader, "an array", error);
}

/* A method's entry point is its code, or a stub whose data lie a page of stubs further on. That
 * is never less than a page of the kernel (GetStubCodePageSize). The two kinds of stub keep the
 * method in different words. */
static struct cp_clr_method *method_at_entry(struct cp_clr *clr, uint64_t entry)
{
    const struct cp_clr_code *code;
    struct cp_clr_method *method;
    struct clrpeek_error error;
    cp_status status = cp_clr_code_find(clr, entry, &code, &error);
    if (!status && code->kind == CLR_CODE_STUB)
        status = clr_require(clr, CLR_CONTRACT_PrecodeStubs, "a delegate's method", &error);
    if (status == CLRPEEK_UNSUPPORTED)
        cp_note_failure(clr->runtime.notes, CP_NAMES_MISSING, &error);
    if (status)
        return NULL;
    if (clr_code_is_method(code))
        return cp_clr_method_get(clr, code->method, &method, NULL) ? NULL : method;

    static const enum cp_clr_item words[] = {CLR_FixupStubData_Method, CLR_PlainStubData_Method};
    for (size_t i = 0; i < CP_COUNT_OF(words) && code->kind == CLR_CODE_STUB; i++) {
        struct cp_layout_reader reader = clr_reader(clr);
        uint64_t data = entry + cp_max(layout_value(&reader, CLR_StubDataDistance),
                                       clr->runtime.source->page_size);
        if (cp_clr_method_get(clr, layout_read(&reader, data, words[i]), &method, NULL) ==
            CLRPEEK_OK)
            return method;
    }
    return NULL;
}

static const char *delegate_method(struct cp_runtime *runtime, uint64_t address)
{
    struct cp_clr *clr = clr_of(runtime);
    struct cp_datum delegate = cp_object_at(runtime, address);
    /* Without a target, the first pointer is to a stub that shifts the arguments down. If the call
     * is virtual too, the count is the method itself. */
    uint64_t entry = cp_datum_bits(cp_datum_field(delegate, CP_FIELD_DELEGATE_STATIC_ENTRY));
    uint64_t count = cp_datum_bits(cp_datum_field(delegate, CP_FIELD_DELEGATE_COUNT));
    struct cp_clr_method *method = NULL;
    if (!entry || !count || cp_clr_method_get(clr, count, &method, NULL) != CLRPEEK_OK)
        method = method_at_entry(
            clr, entry ? entry : cp_datum_bits(cp_datum_field(delegate, CP_FIELD_DELEGATE_ENTRY)));
    return method ? cp_clr_method_name(clr, method) : NULL;
}

/* The runtime has already moved each return address back into its call. */
static struct clrpeek_frame describe_trace_element(struct cp_clr *clr, uint64_t pc, uint64_t method)
{
    struct clrpeek_frame record = cp_blank_frame(CLRPEEK_FRAME_MANAGED, pc);
    struct cp_clr_frame found = {.interrupted = true};
    bool has_code = cp_clr_code_find(clr, pc, &found.code, NULL) == CLRPEEK_OK &&
                    clr_code_is_method(found.code);
    struct cp_frame frame = {.pc = pc, .method = method, .detail = has_code ? &found : NULL};
    cp_clr_describe_frame(&clr->runtime, &frame, 0, &record);
    return record;
}

static cp_status exception_trace(struct cp_runtime *runtime, uint64_t address,
                                 cp_trace_visitor *visit, void *context,
                                 struct clrpeek_error *error)
{
    struct cp_clr *clr = clr_of(runtime);
    struct cp_layout_reader reader = clr_reader(clr);
    layout_require(&reader, CLR_CONTRACT_Exception);
    uint64_t holder = layout_read(&reader, address, CLR_Exception__stackTrace);
    if (!holder)
        return layout_check(&reader, "an exception", error);

    /* From .NET 9, it may be the first of an array of what must be kept alive for it. */
    struct cp_datum bytes = cp_object_at(runtime, holder);
    if (bytes.shape && bytes.shape->element.kind == CP_SLOT_REFERENCE)
        bytes = cp_datum_object(cp_datum_element(bytes, 0));
    if (!bytes.shape)
        return cp_fail(error, CLRPEEK_NOT_FOUND, "cannot read its array at 0x%" PRIx64, holder);

    uint64_t trace = bytes.address + bytes.shape->data_offset;
    uint64_t size = layout_value(&reader, CLR_SIZEOF_StackTraceElement);
    uint64_t count =
        cp_datum_length(bytes) ? layout_read(&reader, trace, CLR_StackTraceArray_Count) : 0;
    if (count * size > cp_datum_length(bytes))
        layout_reject(&reader, trace);
    for (uint64_t i = 0; i < count; i++) {
        uint64_t element = layout_address(&reader, trace, CLR_StackTraceArray_Elements) + i * size;
        uint64_t pc = layout_read(&reader, element, CLR_StackTraceElement_Ip);
        uint64_t method = layout_read(&reader, element, CLR_StackTraceElement_MethodDesc);
        if (!layout_ok(&reader))
            break;
        struct clrpeek_frame record = describe_trace_element(clr, pc, method);
        cp_status status = visit(context, &record);
        if (status)
            return status;
    }
    return layout_check(&reader, "its array", error);
}

static uint64_t thread_object(struct cp_runtime *runtime, const struct cp_os_thread *thread)
{
    struct cp_clr *clr = clr_of(runtime);
    const struct cp_clr_thread *managed = clr_thread_of(clr, thread);
    struct cp_layout_reader reader = clr_reader(clr);
    return managed ? layout_pointer(&reader, managed->object_handle) : 0;
}

const struct cp_value_ops cp_clr_value_ops = {
    .shape = cp_clr_shape,
    .find_method = find_method,
    .supertypes = cp_clr_supertypes,
    .list_statics = cp_clr_list_statics,
    .static_slot = cp_clr_static_slot,
    .type_of = type_of,
    .locate_static = cp_clr_locate_static,
    .dimensions = dimensions,
    .delegate_method = delegate_method,
    .exception_trace = exception_trace,
    .thread_object = thread_object,
    .frame_variables = cp_clr_frame_variables,
};
