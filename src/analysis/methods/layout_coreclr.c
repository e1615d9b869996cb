#include "analysis/methods/calls.h"
#include "analysis/methods/passings.h"
#include "base/vector.h"

enum {
    FIRST_MAJOR_WITH_EMPTY_PADDING = 9,
    REGISTER_STRUCT_MAX = CP_SYSV_EIGHTBYTES_MAX * CP_SYSV_EIGHTBYTE,
    LEAF_MAX = 4096,
};

struct leaves {
    CP_VECTOR(struct cp_sysv_field) fields;
    bool has_empty_struct, failed;
};

static enum cp_sysv_class class_of(enum cp_element_type element)
{
    if (element == CP_ELEMENT_R4 || element == CP_ELEMENT_R8)
        return CP_SYSV_SSE;
    if (element == CP_ELEMENT_BYREF)
        return CP_SYSV_INTERIOR;
    return element == CP_ELEMENT_OBJECT ? CP_SYSV_OBJECT : CP_SYSV_INTEGER;
}

static void flatten(const struct cp_value_layout *value, uint32_t offset, struct leaves *leaves)
{
    if (value->field_count && !value->is_vector) {
        for (uint32_t copy = 0; copy < value->repeat_count; copy++) {
            uint32_t start = offset + copy * (value->size / value->repeat_count);
            for (uint32_t i = 0; i < value->field_count && !leaves->failed; i++)
                flatten(&value->fields[i], start + value->fields[i].offset, leaves);
        }
        return;
    }
    struct cp_sysv_field leaf = {CP_SYSV_FIELD_SCALAR, offset, value->size,
                                 class_of(value->element)};
    if (value->element == CP_ELEMENT_VALUETYPE)
        leaf.kind = value->is_vector ? CP_SYSV_FIELD_VECTOR : CP_SYSV_FIELD_EMPTY_STRUCT;
    leaves->has_empty_struct |= leaf.kind == CP_SYSV_FIELD_EMPTY_STRUCT;
    leaves->failed |= leaves->fields.count == LEAF_MAX || !cp_vector_push(&leaves->fields, leaf);
}

/* The core library has the runtime's version. */
static cp_status read_empty_struct_rule(const struct cp_call *call, bool *is_padding)
{
    const struct cp_metadata *core;
    cp_status status = cp_references_core_library(call->resolver.references, call->method->metadata,
                                                  &core, call->resolver.error);
    *is_padding = !status && cp_metadata_cell(core, CP_COLUMN_ASSEMBLY_MAJOR, 1) >=
                                 FIRST_MAJOR_WITH_EMPTY_PADDING;
    return status;
}

static cp_status shape_of(const struct cp_call *call, const struct cp_value_layout *value,
                          struct cp_sysv_shape *shape)
{
    *shape = cp_sysv_scalar(class_of(value->element));
    if (value->element != CP_ELEMENT_VALUETYPE)
        return CLRPEEK_OK;

    struct leaves leaves = {0};
    if (value->size <= REGISTER_STRUCT_MAX)
        flatten(value, 0, &leaves);
    bool is_padding = false;
    cp_status status = CLRPEEK_OK;
    if (leaves.failed)
        status = cp_fail(call->resolver.error, CLRPEEK_LIMIT, "a struct has too many fields");
    else if (leaves.has_empty_struct)
        status = read_empty_struct_rule(call, &is_padding);
    *shape =
        cp_sysv_classify_struct(value->size, leaves.fields.items, leaves.fields.count, is_padding);
    cp_vector_deinit(&leaves.fields);
    return status;
}

static bool mention_reference(struct cp_closed_types types)
{
    for (uint32_t i = 0; i < types.count; i++) {
        if (types.items[i].mentions_reference)
            return true;
    }
    return false;
}

/* Instances over references share code, which has to be told its instance unless `this` tells. */
static bool needs_generic_context(const struct cp_call *call)
{
    const struct cp_method_def *method = call->method;
    if (!mention_reference(call->context.type_arguments) &&
        !mention_reference(call->context.method_arguments))
        return false;
    return call->context.method_arguments.count || !method->signature.has_this ||
           call->is_in_value_type || call->is_interface_body;
}

static void add_result(struct cp_passings *passings, uint32_t size, struct cp_sysv_shape shape)
{
    const char *registers[CP_SYSV_EIGHTBYTES_MAX] = {"rax"};
    for (uint32_t i = 0; i < shape.eightbyte_count; i++) {
        bool is_sse = shape.classes[i] == CP_SYSV_SSE;
        bool is_second = i && is_sse == (shape.classes[0] == CP_SYSV_SSE);
        if (is_sse)
            registers[i] = is_second ? "xmm1" : "xmm0";
        else
            registers[i] = is_second ? "rdx" : "rax";
    }
    cp_passings_add(passings,
                    (struct clrpeek_passing){.role = CLRPEEK_PASSING_RESULT,
                                             .size = size,
                                             .is_indirect = cp_sysv_needs_return_buffer(shape),
                                             .registers = registers,
                                             .register_count = cp_max(shape.eightbyte_count, 1)});
}

static void add_parameter(struct cp_passings *passings, struct cp_sysv_call *taken, uint32_t index,
                          uint32_t size, struct cp_sysv_shape shape)
{
    const char *registers[CP_SYSV_EIGHTBYTES_MAX];
    struct cp_sysv_location location = cp_sysv_place_argument(taken, shape);
    struct clrpeek_passing passing = {.parameter = index, .size = size, .registers = registers};
    if (location.on_stack)
        passing.stack_offset = CP_ENTRY_STACK_OFFSET + location.stack_offset;
    for (uint32_t i = 0; i < shape.eightbyte_count && !location.on_stack; i++)
        registers[passing.register_count++] =
            cp_argument_register_name(shape.classes[i], location.registers[i]);
    cp_passings_add(passings, passing);
}

static struct cp_sysv_call add_hidden(struct cp_passings *passings, const struct cp_call *call,
                                      struct cp_sysv_shape result, bool is_async)
{
    static const enum clrpeek_passing_role roles[] = {
        [CP_SYSV_THIS] = CLRPEEK_PASSING_THIS,
        [CP_SYSV_RETURN_BUFFER] = CLRPEEK_PASSING_RESULT_BUFFER,
        [CP_SYSV_INSTANTIATION] = CLRPEEK_PASSING_GENERIC_CONTEXT,
        [CP_SYSV_ASYNC_CONTINUATION] = CLRPEEK_PASSING_CONTINUATION,
    };
    const bool has_hidden[CP_SYSV_HIDDEN_COUNT] = {
        [CP_SYSV_THIS] = call->method->signature.has_this,
        [CP_SYSV_RETURN_BUFFER] = cp_sysv_needs_return_buffer(result),
        [CP_SYSV_INSTANTIATION] = needs_generic_context(call),
        [CP_SYSV_ASYNC_CONTINUATION] = is_async,
    };
    struct cp_sysv_call taken = cp_sysv_begin_call(has_hidden);
    for (size_t i = 0; i < CP_COUNT_OF(roles); i++) {
        if (has_hidden[i])
            cp_passings_add_hidden(
                passings, roles[i],
                cp_argument_register_name(CP_SYSV_INTEGER, (uint32_t)taken.hidden_register[i]));
    }
    return taken;
}

static cp_status place_call(const struct cp_call *call, bool is_async,
                            const struct clrpeek_call **placed)
{
    const struct cp_sig_method *signature = &call->method->signature;
    const struct cp_call_value *result = is_async ? &call->awaited : &call->result;
    struct cp_sysv_shape shape;
    cp_status status = shape_of(call, &result->layout, &shape);
    if (status)
        return status;

    struct cp_passings passings = cp_passings_begin(call->answers, signature->parameter_count);
    struct cp_sysv_call taken = add_hidden(&passings, call, shape, is_async);
    if (result->type.element != CP_ELEMENT_VOID)
        add_result(&passings, result->layout.size, shape);
    for (uint32_t i = 0; i < signature->parameter_count; i++) {
        status = shape_of(call, &call->parameters[i].layout, &shape);
        if (status)
            return status;
        add_parameter(&passings, &taken, i, call->parameters[i].layout.size, shape);
    }
    *placed = cp_passings_end(&passings, taken.stack_size);
    return *placed ? CLRPEEK_OK : cp_fail_no_memory(call->resolver.error);
}

cp_status cp_coreclr_call_layout(const struct cp_call *call, struct clrpeek_method_layout *layout)
{
    if (call->method->signature.convention == CP_CONVENTION_VARARG)
        return cp_fail(call->resolver.error, CLRPEEK_UNSUPPORTED,
                       ".NET cannot call a method with __arglist on Linux");
    bool is_only_async = call->awaited.declared == call->result.declared;
    cp_status status = place_call(call, is_only_async, &layout->call);
    if (!status && call->awaited.declared && !is_only_async)
        status = place_call(call, true, &layout->async_call);
    return status;
}
