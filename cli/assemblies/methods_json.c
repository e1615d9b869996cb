#include "assemblies/methods_output.h"
#include "common/json_output.h"
#include "print/phrases.h"

static json_t *passing_value(const struct clrpeek_method *method,
                             const struct clrpeek_passing *passing)
{
    static const char *const roles[] = {
        [CLRPEEK_PASSING_PARAMETER] = "parameter",
        [CLRPEEK_PASSING_THIS] = "this",
        [CLRPEEK_PASSING_RESULT_BUFFER] = "result-buffer",
        [CLRPEEK_PASSING_GENERIC_CONTEXT] = "generic-context",
        [CLRPEEK_PASSING_VARARG_COOKIE] = "vararg-cookie",
        [CLRPEEK_PASSING_RESULT] = "result",
        [CLRPEEK_PASSING_CONTINUATION] = "continuation",
    };
    json_t *object = json_object();
    put(object, "role", json_string(roles[passing->role]));
    if (passing->role == CLRPEEK_PASSING_PARAMETER) {
        put(object, "index", json_integer(passing->parameter));
        put(object, "name", text_value(method->parameters[passing->parameter]->name));
    }
    put(object, "size", json_integer(passing->size));
    put(object, "indirect", flag_value(passing->is_indirect));
    json_t *registers = passing->register_count ? json_array() : NULL;
    for (size_t i = 0; i < passing->register_count; i++)
        json_array_append_new(registers, json_string(passing->registers[i]));
    put(object, "registers", registers);
    if (methods_is_on_stack(passing))
        put(object, "stack_offset", json_integer((json_int_t)passing->stack_offset));
    return object;
}

static void put_call(json_t *object, const struct clrpeek_method *method,
                     const struct clrpeek_call *call)
{
    json_t *arguments = json_array();
    for (size_t i = 0; i < call->argument_count; i++)
        json_array_append_new(arguments, passing_value(method, call->arguments[i]));
    put(object, "arguments", arguments);
    put(object, "result", call->result ? passing_value(method, call->result) : NULL);
    put(object, "stack_size", json_integer((json_int_t)call->stack_size));
}

static json_t *move_value(const struct clrpeek_move *move)
{
    static const char *const kinds[] = {
        [CLRPEEK_MOVE_COPY] = "copy",
        [CLRPEEK_MOVE_TAKE_ADDRESS] = "value-to-reference",
        [CLRPEEK_MOVE_LOAD] = "reference-to-value",
    };
    json_t *object = json_object();
    put(object, "from", json_string(move->from));
    put(object, "to", json_string(move->to));
    put(object, "marshal", json_string(kinds[move->kind]));
    put(object, "slots", nonzero_value(move->slot_count));
    put(object, "widens", text_value(move->widens));
    return object;
}

static json_t *transition_value(const struct clrpeek_gsharedvt_transition *transition)
{
    json_t *object = json_object(), *map = json_array();
    for (size_t i = 0; i < transition->move_count; i++)
        json_array_append_new(map, move_value(transition->moves[i]));
    put(object, "map", map);
    put(object, "result_marshal", text_value(transition->result_marshal));
    put(object, "result_buffer", text_value(transition->result_buffer));
    put(object, "result_slot", text_value(transition->result_slot));
    put(object, "stack_size", json_integer((json_int_t)transition->stack_size));
    return object;
}

static json_t *layout_value(const struct clrpeek_method *method)
{
    const struct clrpeek_method_layout *layout = method->layout;
    json_t *object = json_object();
    put(object, "runtime", json_string(layout->runtime));
    put(object, "cpu", json_string(layout->cpu));
    put(object, "problem", text_value(layout->problem));
    put(object, "type_arguments", text_value(layout->type_arguments));
    if (layout->call)
        put_call(object, method, layout->call);
    if (layout->async_call) {
        json_t *awaited = json_object();
        put_call(awaited, method, layout->async_call);
        put(object, "async", awaited);
    }
    if (layout->gsharedvt) {
        json_t *shared = json_object();
        put_call(shared, method, layout->gsharedvt);
        put(shared, "in", transition_value(layout->gsharedvt_in));
        put(shared, "out", transition_value(layout->gsharedvt_out));
        put(object, "gsharedvt", shared);
    }
    return object;
}

static json_t *code_value(const struct clrpeek_code *code)
{
    json_t *object = json_object();
    put(object, "start", address_value(code->start));
    put(object, "end", address_value(code->start + code->size));
    put(object, "size", json_integer((json_int_t)code->size));
    put(object, "kind", text_value(code->kind));
    put(object, "tier", text_value(code->tier));
    put(object, "name", text_value(code->name));
    return object;
}

static json_t *method_value(const struct clrpeek_method *method)
{
    json_t *object = json_object(), *parameters = json_array();
    put(object, "name", text_value(method->name));
    put(object, "token", json_integer(method->token));
    put(object, "module", text_value(method->module));
    put(object, "origin", text_value(cp_origin_name(method->origin)));
    put(object, "signature", text_value(method->signature));
    put(object, "returns", text_value(method->returns));
    put(object, "runtime_async", flag_value(method->is_runtime_async));
    for (size_t i = 0; i < method->parameter_count; i++) {
        json_t *parameter = json_object();
        put(parameter, "name", text_value(method->parameters[i]->name));
        put(parameter, "type", text_value(method->parameters[i]->type));
        json_array_append_new(parameters, parameter);
    }
    put(object, "parameters", parameters);
    put(object, "file", text_value(method->file));
    put(object, "line", nonzero_value(method->line));
    put(object, "line_uncertain", flag_value(method->line_problem));
    put(object, "line_problem", text_value(method->line_problem));
    json_t *code = method->code_count ? json_array() : NULL;
    for (size_t i = 0; i < method->code_count; i++)
        json_array_append_new(code, code_value(method->code[i]));
    put(object, "code", code);
    put(object, "layout", method->layout ? layout_value(method) : NULL);
    return object;
}

void methods_write_json(struct cp_sink *out, const struct clrpeek_methods *methods)
{
    cp_json_begin_list(out, "methods");
    for (size_t i = 0; i < methods->method_count; i++)
        cp_json_add_item(out, method_value(methods->methods[i]));
    cp_json_end_list(out);
}
