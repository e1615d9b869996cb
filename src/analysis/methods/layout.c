#include "analysis/methods/calls.h"

enum {
    GENERIC_COUNT_MAX = 1024,
    PARAMETER_MUST_BE_STRUCT = 0x8,
    TYPE_IS_INTERFACE = 0x20,
    METHOD_IS_ABSTRACT = 0x400,
};

static bool is_interface_body(const struct cp_method_def *method)
{
    uint32_t type_flags =
        cp_metadata_cell(method->metadata, CP_COLUMN_TYPE_DEF_FLAGS, cp_token_row(method->type));
    return (type_flags & TYPE_IS_INTERFACE) &&
           !(cp_metadata_method_flags(method->metadata, method->token) & METHOD_IS_ABSTRACT);
}

static bool demands_struct(const struct cp_metadata *metadata, uint32_t owner)
{
    struct cp_rows rows = cp_metadata_find(metadata, CP_COLUMN_GENERIC_PARAM_OWNER, owner);
    for (uint32_t i = 0; i < rows.count; i++) {
        uint32_t row = cp_token_row(cp_rows_token(&rows, i));
        if (cp_metadata_cell(metadata, CP_COLUMN_GENERIC_PARAM_FLAGS, row) &
            PARAMETER_MUST_BE_STRUCT)
            return true;
    }
    return false;
}

static cp_status assume_references(const struct cp_call *call, uint32_t count,
                                   struct cp_closed_types *arguments)
{
    const struct cp_method_def *method = call->method;
    if (demands_struct(method->metadata, method->type) ||
        demands_struct(method->metadata, method->token))
        return cp_fail(call->resolver.error, CLRPEEK_NOT_FOUND,
                       "it depends on the type arguments, which must be structs; see --type-args");
    struct cp_closed_type *items = cp_arena_new(call->resolver.arena, struct cp_closed_type, count);
    if (!items)
        return cp_fail_no_memory(call->resolver.error);
    for (uint32_t i = 0; i < count; i++)
        items[i] = CP_CLOSED_REFERENCE;
    *arguments = (struct cp_closed_types){items, count};
    return CLRPEEK_OK;
}

static cp_status take_given(struct cp_layout_request *request, const struct cp_call *call,
                            uint32_t count, struct cp_closed_types *arguments)
{
    struct clrpeek_error *failure = &request->arguments_error;
    if (!request->tried_arguments) {
        request->tried_arguments = true;
        struct cp_type_resolver lasting = {request->references, request->arena, failure};
        failure->status = cp_parse_closed_types(&lasting, call->method->metadata,
                                                request->type_arguments, &request->arguments);
    }
    if (failure->status)
        return cp_fail(call->resolver.error, failure->status, "%s", failure->message);
    if (request->arguments.count != count)
        return cp_fail(call->resolver.error, CLRPEEK_INVALID,
                       "it takes %u type argument%s, counting its class's, and not %u", count,
                       count == 1 ? "" : "s", request->arguments.count);
    *arguments = request->arguments;
    return CLRPEEK_OK;
}

static cp_status choose_instance(struct cp_layout_request *request, struct cp_call *call,
                                 struct clrpeek_method_layout *layout)
{
    const struct cp_method_def *method = call->method;
    uint32_t of_type = cp_metadata_generic_count(method->metadata, method->type);
    uint32_t count = of_type + cp_metadata_generic_count(method->metadata, method->token);
    if (count > GENERIC_COUNT_MAX)
        return cp_fail(call->resolver.error, CLRPEEK_LIMIT, "it has too many generic parameters");
    if (!count)
        return CLRPEEK_OK;

    struct cp_closed_types all = {0};
    call->has_given_arguments = request->type_arguments;
    cp_status status = call->has_given_arguments ? take_given(request, call, count, &all)
                                                 : assume_references(call, count, &all);
    if (status)
        return status;
    call->context.type_arguments = (struct cp_closed_types){all.items, of_type};
    call->context.method_arguments = (struct cp_closed_types){all.items + of_type, count - of_type};
    layout->type_arguments =
        call->has_given_arguments ? request->type_arguments : "reference types";
    return CLRPEEK_OK;
}

static enum cp_word_class class_of(const struct cp_value_layout *value)
{
    switch (value->element) {
    case CP_ELEMENT_R4:
    case CP_ELEMENT_R8:
        return CP_WORD_FLOAT;
    case CP_ELEMENT_BYREF:
        return CP_WORD_INTERIOR;
    case CP_ELEMENT_OBJECT:
        return CP_WORD_OBJECT;
    case CP_ELEMENT_VALUETYPE:
        return value->is_vector_of_numbers ? CP_WORD_FLOAT : CP_WORD_PADDING;
    default:
        return CP_WORD_INTEGER;
    }
}

/* False if memory runs out. */
static bool describe(const struct cp_value_layout *value, struct cp_arena *arena,
                     struct cp_passed_type *type)
{
    *type = (struct cp_passed_type){
        .class_ = class_of(value), .offset = value->offset, .size = value->size};
    if (value->element != CP_ELEMENT_VALUETYPE)
        return true;
    struct cp_passed_type *fields = cp_arena_new(arena, struct cp_passed_type, value->field_count);
    type->kind = value->is_vector ? CP_PASSED_VECTOR : CP_PASSED_STRUCT;
    type->fields = fields;
    type->field_count = value->field_count;
    type->repeat_count = value->repeat_count;
    for (uint32_t i = 0; fields && i < value->field_count; i++) {
        if (!describe(&value->fields[i], arena, &fields[i]))
            return false;
    }
    return fields;
}

static cp_status read_value(const struct cp_call *call, enum cp_layout_rules rules,
                            const struct cp_sig_type *declared, struct cp_call_value *value)
{
    const struct cp_type_resolver *resolver = &call->resolver;
    struct cp_value_layout layout;
    cp_status status = cp_close_type(resolver, &call->context, declared, &value->type);
    if (!status)
        status =
            cp_value_layout_of(resolver, cp_cpu_calls(call->cpu), rules, &value->type, &layout);
    if (status)
        return status;
    value->declared = declared;
    value->element = layout.element;
    return describe(&layout, resolver->arena, &value->passed) ? CLRPEEK_OK
                                                              : cp_fail_no_memory(resolver->error);
}

/* The core library's own helpers are async and give no task, so they have only the one entry. */
static const struct cp_sig_type *awaited_type(const struct cp_method_def *method)
{
    static const struct cp_sig_type nothing = {.element = CP_ELEMENT_VOID};
    const struct cp_sig_type *result = &method->signature.result;
    bool is_instance = result->element == CP_ELEMENT_GENERICINST && result->argument_count == 1;
    if (!cp_metadata_is_task(method->metadata, is_instance ? result->inner->token : result->token))
        return result;
    return is_instance ? &result->arguments[0] : &nothing;
}

static cp_status work_out(struct cp_layout_request *request, struct cp_call *call,
                          struct clrpeek_method_layout *layout)
{
    const struct cp_sig_method *signature = &call->method->signature;
    call->parameters =
        cp_arena_new(call->resolver.arena, struct cp_call_value, signature->parameter_count);
    if (!call->parameters)
        return cp_fail_no_memory(call->resolver.error);
    cp_status status = choose_instance(request, call, layout);
    if (!status)
        status = read_value(call, request->rules, &signature->result, &call->result);
    if (!status && cp_metadata_is_runtime_async(call->method->metadata, call->method->token))
        status = read_value(call, request->rules, awaited_type(call->method), &call->awaited);
    for (uint32_t i = 0; i < signature->parameter_count && !status; i++)
        status = read_value(call, request->rules, &signature->parameters[i], &call->parameters[i]);
    if (status)
        return status;
    return request->rules == CP_LAYOUT_MONO ? cp_mono_call_layout(call, layout)
                                            : cp_coreclr_call_layout(call, layout);
}

const struct clrpeek_method_layout *cp_layout_of_method(struct cp_layout_request *request,
                                                        const struct cp_method_def *method)
{
    struct cp_arena scratch = {0};
    struct clrpeek_error error;
    struct cp_definition owner = {method->metadata, method->type};
    struct cp_call call = {
        .cpu = request->cpu,
        .method = method,
        .resolver = {request->references, &scratch, &error},
        .context = {.metadata = method->metadata},
        .is_in_value_type =
            cp_close_definition(owner, (struct cp_closed_types){0}).element != CP_ELEMENT_OBJECT,
        .is_interface_body = is_interface_body(method),
        .answers = request->arena,
    };
    struct clrpeek_method_layout layout = {0};
    cp_status status = work_out(request, &call, &layout);
    cp_arena_deinit(&scratch);
    if (status)
        layout = (struct clrpeek_method_layout){.problem =
                                                    cp_arena_strdup(request->arena, error.message)};
    if (status == CLRPEEK_NO_MEMORY || (status && !layout.problem))
        return NULL;
    layout.runtime = request->rules == CP_LAYOUT_MONO ? "mono" : "coreclr";
    layout.cpu = request->cpu->name;
    layout.stack_pointer = request->cpu->register_names[request->cpu->sp];
    return cp_arena_copy(request->arena, &layout, sizeof(layout));
}
