#include "analysis/methods/calls.h"
#include "analysis/methods/passings.h"

enum {
    FIRST_MAJOR_WITH_EMPTY_PADDING = 9
};

static bool has_empty_struct(const struct cp_passed_type *type)
{
    for (uint32_t i = 0; i < type->field_count; i++) {
        if (has_empty_struct(&type->fields[i]))
            return true;
    }
    return type->kind == CP_PASSED_STRUCT && !type->field_count;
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

static cp_status shape_of(const struct cp_call *call, const struct cp_passed_type *type,
                          struct cp_call_shape *shape)
{
    const struct cp_call_convention *convention = cp_cpu_calls(call->cpu);
    bool is_padding = false;
    cp_status status = CLRPEEK_OK;
    if (convention->minds_empty_structs && type->size <= convention->register_struct_max &&
        has_empty_struct(type))
        status = read_empty_struct_rule(call, &is_padding);
    *shape = cp_call_classify(convention, type, is_padding);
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

static struct cp_call_state add_hidden(struct cp_passings *passings, const struct cp_call *call,
                                       struct cp_call_shape result, bool is_async)
{
    static const enum clrpeek_passing_role roles[] = {
        [CP_HIDDEN_THIS] = CLRPEEK_PASSING_THIS,
        [CP_HIDDEN_RESULT_BUFFER] = CLRPEEK_PASSING_RESULT_BUFFER,
        [CP_HIDDEN_INSTANTIATION] = CLRPEEK_PASSING_GENERIC_CONTEXT,
        [CP_HIDDEN_CONTINUATION] = CLRPEEK_PASSING_CONTINUATION,
    };
    const bool has_hidden[CP_HIDDEN_COUNT] = {
        [CP_HIDDEN_THIS] = call->method->signature.has_this,
        [CP_HIDDEN_RESULT_BUFFER] = cp_needs_result_buffer(result),
        [CP_HIDDEN_INSTANTIATION] = needs_generic_context(call),
        [CP_HIDDEN_CONTINUATION] = is_async,
    };
    struct cp_call_state taken = cp_call_begin(cp_cpu_calls(call->cpu), has_hidden);
    for (size_t i = 0; i < CP_COUNT_OF(roles); i++) {
        if (has_hidden[i])
            cp_passings_add_hidden(passings, roles[i],
                                   cp_integer_register_name(call->cpu, taken.hidden_register[i]));
    }
    return taken;
}

static cp_status place_call(const struct cp_call *call, bool is_async,
                            const struct clrpeek_call **placed)
{
    const struct cp_call_convention *convention = cp_cpu_calls(call->cpu);
    const struct cp_sig_method *signature = &call->method->signature;
    const struct cp_call_value *result = is_async ? &call->awaited : &call->result;
    struct cp_call_shape shape;
    cp_status status = shape_of(call, &result->passed, &shape);
    if (status)
        return status;

    struct cp_passings passings =
        cp_passings_begin(call->answers, call->cpu, signature->parameter_count);
    struct cp_call_state taken = add_hidden(&passings, call, shape, is_async);
    if (cp_needs_result_buffer(shape))
        cp_passings_add_buffered_result(&passings, result->passed.size,
                                        convention->returns_result_buffer);
    else if (result->element != CP_ELEMENT_VOID)
        cp_passings_add_result(&passings, shape);
    for (uint32_t i = 0; i < signature->parameter_count; i++) {
        const struct cp_passed_type *type = &call->parameters[i].passed;
        status = shape_of(call, type, &shape);
        if (status)
            return status;
        cp_passings_add_parameter(&passings, i, type->size, shape,
                                  cp_call_place(convention, &taken, shape));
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
