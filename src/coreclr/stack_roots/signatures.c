#include "coreclr/modules.h"
#include "coreclr/stack_roots/arguments.h"
#include "coreclr/stack_roots/loaders.h"
#include "coreclr/stack_roots/structs.h"
#include "coreclr/values/resolve.h"

enum {
    TYPE_IS_SHARED = 0x20, /* under CLR_TYPE_GENERICS_MASK */
    TYPE_KIND_MASK = 0xf0000,
    TYPE_IS_INTERFACE = 0xc0000,
    METHOD_IS_ABSTRACT = 0x400,
};

struct callee {
    struct cp_clr_scan *scan;
    struct cp_layout_reader reader;
    struct cp_clr_scope scope;
    const struct cp_metadata *metadata; /* NULL for a method that has none */
    struct cp_sig_method signature;
    uint64_t block;
};

static bool is_unboxing_stub(struct callee *callee)
{
    return layout_read(&callee->reader, callee->scope.method->address,
                       CLR_MethodDesc_Flags3AndTokenRemainder) &
           layout_value(&callee->reader, CLR_MethodDescIsUnboxingStub);
}

/* Shared code is told its instantiation, unless it can take that from an object's type. */
static bool needs_instantiation(struct callee *callee)
{
    struct cp_layout_reader *reader = &callee->reader;
    const struct cp_clr_method *method = callee->scope.method;
    uint64_t kind = 0;
    if (method->kind == CLR_METHOD_GENERIC)
        kind = layout_read(reader, method->address, CLR_InstantiatedMethodDesc_Flags2) &
               layout_value(reader, CLR_InstantiationKindMask);
    if (!callee->metadata || kind == layout_value(reader, CLR_InstantiationIsStub) ||
        is_unboxing_stub(callee))
        return false;
    if (kind == layout_value(reader, CLR_InstantiationIsShared))
        return true;

    uint32_t flags = method->type->flags;
    bool is_default_implementation =
        (flags & TYPE_KIND_MASK) == TYPE_IS_INTERFACE &&
        !(cp_metadata_method_flags(callee->metadata, method->token) & METHOD_IS_ABSTRACT);
    return (flags & CLR_TYPE_GENERICS_MASK) == TYPE_IS_SHARED &&
           (!callee->signature.has_this || method->type->element == CP_ELEMENT_VALUETYPE ||
            is_default_implementation);
}

/* A string's constructor makes the object itself. */
static bool has_this(struct callee *callee)
{
    const struct cp_clr_method *method = callee->scope.method;
    return callee->signature.has_this &&
           !(method->type->handle == clr_global(&callee->reader, CLR_StringMethodTable) &&
             callee->metadata &&
             strcmp(cp_metadata_method_name(callee->metadata, method->token), ".ctor") == 0);
}

static cp_status passing_of(struct callee *callee, const struct cp_sig_type *type,
                            struct cp_slot *slot, struct cp_call_shape *shape,
                            struct clrpeek_error *error)
{
    struct cp_clr *clr = callee->scan->clr;
    *slot = cp_clr_slot_of_signature(clr, callee->scope, type);
    enum cp_word_class class_ = cp_clr_scalar_class(slot->kind);
    *shape = cp_scalar_shape(class_, CP_CALL_WORD);
    return class_ == CP_WORD_PADDING ? cp_clr_struct_passing(clr, *slot, shape, error) : CLRPEEK_OK;
}

/* A register that is only for the result buffer is saved ahead of the others. */
static uint64_t register_slot(struct callee *callee, uint64_t index)
{
    if (index == cp_cpu_calls(callee->scan->cpu)->integer_registers)
        return layout_address(&callee->reader, callee->block,
                              CLR_TransitionBlock_FirstGCRefMapSlot);
    return layout_address(&callee->reader, callee->block, CLR_TransitionBlock_ArgumentRegisters) +
           index * CP_POINTER_SIZE;
}

static void report_hidden(struct callee *callee, const struct cp_call_state *call)
{
    const struct cp_clr_method *method = callee->scope.method;
    const int *registers = call->hidden_register;
    if (registers[CP_HIDDEN_THIS] >= 0) {
        bool is_unboxed =
            method->type->element == CP_ELEMENT_VALUETYPE && !is_unboxing_stub(callee);
        cp_clr_report_slot(callee->scan, register_slot(callee, registers[CP_HIDDEN_THIS]),
                           is_unboxed ? CLRPEEK_ROOT_INTERIOR : 0);
    }
    if (registers[CP_HIDDEN_RESULT_BUFFER] >= 0)
        cp_clr_report_slot(callee->scan, register_slot(callee, registers[CP_HIDDEN_RESULT_BUFFER]),
                           CLRPEEK_ROOT_INTERIOR);
    if (registers[CP_HIDDEN_CONTINUATION] >= 0)
        cp_clr_report_slot(callee->scan, register_slot(callee, registers[CP_HIDDEN_CONTINUATION]),
                           0);
    if (registers[CP_HIDDEN_INSTANTIATION] < 0 || callee->signature.has_instantiation_argument)
        return;
    uint64_t instantiation =
        layout_pointer(&callee->reader, register_slot(callee, registers[CP_HIDDEN_INSTANTIATION]));
    if (method->argument_count)
        cp_clr_report_method_loader(callee->scan, instantiation);
    else
        cp_clr_report_type_loader(callee->scan, instantiation);
}

static cp_status report_parameter(struct callee *callee, struct cp_call_state *call,
                                  const struct cp_sig_type *type, struct clrpeek_error *error)
{
    struct cp_slot slot;
    struct cp_call_shape shape;
    cp_status status = passing_of(callee, type, &slot, &shape, error);
    if (status)
        return status;

    struct cp_call_location place = cp_call_place(cp_cpu_calls(callee->scan->cpu), call, shape);
    uint64_t on_stack = callee->block + layout_value(&callee->reader, CLR_SIZEOF_TransitionBlock) +
                        place.stack_offset;
    if (place.on_stack && slot.kind == CP_SLOT_STRUCT && !shape.by_reference)
        cp_clr_report_struct(callee->scan, slot.type, on_stack);
    else if (place.on_stack)
        cp_clr_report_word(callee->scan, on_stack, shape.classes[0]);
    for (uint32_t i = 0; i < shape.part_count && !place.on_stack; i++)
        cp_clr_report_word(callee->scan, register_slot(callee, place.registers[i]),
                           shape.classes[i]);
    return CLRPEEK_OK;
}

static cp_status report_arguments(struct callee *callee, bool is_unresolved,
                                  struct clrpeek_error *error)
{
    const struct cp_sig_method *signature = &callee->signature;
    struct cp_slot slot;
    struct cp_call_shape result = cp_scalar_shape(CP_WORD_INTEGER, CP_CALL_WORD);
    cp_status status = signature->result.element == CP_ELEMENT_VOID
                           ? CLRPEEK_OK
                           : passing_of(callee, &signature->result, &slot, &result, error);
    if (status)
        return status;

    struct cp_call_state call = cp_call_begin(
        cp_cpu_calls(callee->scan->cpu),
        (const bool[CP_HIDDEN_COUNT]){
            [CP_HIDDEN_THIS] = has_this(callee),
            [CP_HIDDEN_RESULT_BUFFER] = cp_needs_result_buffer(result),
            [CP_HIDDEN_INSTANTIATION] = signature->has_instantiation_argument ||
                                        (!is_unresolved && needs_instantiation(callee)),
            [CP_HIDDEN_CONTINUATION] = callee->scope.method->takes_continuation,
        });
    report_hidden(callee, &call);
    for (uint32_t i = 0; i < signature->parameter_count && !status; i++)
        status = report_parameter(callee, &call, &signature->parameters[i], error);
    return status ? status : layout_check(&callee->reader, "the arguments of a call", error);
}

static cp_status report_call(struct cp_clr_scan *scan, const struct cp_clr_call *call,
                             struct clrpeek_error *error)
{
    struct cp_clr_method *method;
    struct cp_clr_type *type = NULL;
    cp_status status =
        clr_require(scan->clr, CLR_CONTRACT_CallingConvention, "the arguments of a call", error);
    if (!status)
        status = cp_clr_method_get(scan->clr, call->method, &method, error);
    if (!status && call->type)
        status = cp_clr_type_get(scan->clr, call->type, &type, error);
    if (status)
        return status;

    struct callee callee = {.scan = scan,
                            .reader = clr_reader(scan->clr),
                            .scope = {type ? type : method->type, method},
                            .block = call->block};
    if (method->token)
        callee.metadata = cp_clr_module_get(scan->clr, method->type->module)->metadata;
    struct cp_span blob = callee.metadata && !method->is_async_variant
                              ? cp_metadata_method_signature(callee.metadata, method->token)
                              : method->stored_signature;
    CP_CLEANUP(cp_arena_deinit) struct cp_arena arena = {0};
    status = cp_sig_decode_method(blob, &arena, &callee.signature);
    if (status)
        return cp_fail(error, status, "the signature of a method being called cannot be read");
    return report_arguments(&callee, call->is_unresolved, error);
}

void cp_clr_report_by_signature(struct cp_clr_scan *scan, const struct cp_clr_call *call)
{
    struct clrpeek_error error;
    if (report_call(scan, call, &error) == CLRPEEK_OK)
        return;
    cp_clr_scan_gap(scan, &error);
    cp_clr_guess_argument_registers(scan, call->block);
}

void cp_clr_guess_argument_registers(struct cp_clr_scan *scan, uint64_t block)
{
    struct cp_layout_reader reader = clr_reader(scan->clr);
    uint64_t size = (uint64_t)cp_cpu_calls(scan->cpu)->integer_registers * CP_POINTER_SIZE;
    struct cp_range saved = {layout_address(&reader, block, CLR_TransitionBlock_FirstGCRefMapSlot),
                             layout_address(&reader, block, CLR_TransitionBlock_ArgumentRegisters) +
                                 size};
    if (cp_clr_scan_check(scan, &reader, "the arguments of a call"))
        cp_clr_guess_slots(scan, saved);
}
