#include <inttypes.h>
#include <string.h>

#include "assemblies/methods_output.h"
#include "common/support.h"
#include "common/terminal.h"

/* What follows a method lines up under its name. */
#define INDENT "              "

enum {
    PLACE_SIZE = 32
};

static void print_passing(struct cp_sink *out, const struct clrpeek_method *method,
                          const struct clrpeek_passing *passing)
{
    static const char *const roles[] = {
        [CLRPEEK_PASSING_THIS] = "this",
        [CLRPEEK_PASSING_RESULT_BUFFER] = "hidden pointer to the result buffer",
        [CLRPEEK_PASSING_GENERIC_CONTEXT] = "hidden generic context",
        [CLRPEEK_PASSING_VARARG_COOKIE] = "hidden description of the arguments that follow",
        [CLRPEEK_PASSING_CONTINUATION] = "hidden continuation",
    };
    char place[PLACE_SIZE] = "buffer";
    const char *const *registers = passing->registers;
    if (methods_is_on_stack(passing))
        snprintf(place, sizeof(place), "[%s+%" PRIu64 "]", method->layout->stack_pointer,
                 passing->stack_offset);
    else if (passing->register_count > 2)
        snprintf(place, sizeof(place), "%s to %s", registers[0],
                 registers[passing->register_count - 1]);
    else if (passing->register_count > 1)
        snprintf(place, sizeof(place), "%s, %s", registers[0], registers[1]);
    else if (passing->register_count)
        snprintf(place, sizeof(place), "%s", registers[0]);
    print_styled(out, STYLE_EMPHASIS, INDENT "  %-11s ", place);

    const char *address = passing->is_indirect && strcmp(place, "buffer") != 0 ? "address of " : "";
    const struct clrpeek_call *async_call = method->layout->async_call;
    if (async_call && passing == async_call->result) {
        cp_print(out, "%sresult of the %s", address, method->returns);
    } else if (passing->role == CLRPEEK_PASSING_RESULT) {
        cp_print(out, "%sresult: %s", address, method->returns);
    } else if (passing->role == CLRPEEK_PASSING_PARAMETER) {
        const struct clrpeek_parameter *parameter = method->parameters[passing->parameter];
        cp_print(out, "%s%s: %s", address, parameter->name ? parameter->name : "unnamed",
                 parameter->type);
    } else {
        cp_print(out, "%s\n", roles[passing->role]);
        return;
    }
    print_styled(out, STYLE_FAINT, "  (%u byte%s)", passing->size, cp_plural(passing->size));
    cp_print(out, "\n");
}

static void print_call(struct cp_sink *out, const struct clrpeek_method *method,
                       const struct clrpeek_call *call)
{
    cp_print(out, ", %" PRIu64 " bytes of stack:\n", call->stack_size);
    for (size_t i = 0; i < call->argument_count; i++)
        print_passing(out, method, call->arguments[i]);
    if (call->result)
        print_passing(out, method, call->result);
}

static void print_move(struct cp_sink *out, const struct clrpeek_move *move)
{
    print_styled(out, STYLE_EMPHASIS, INDENT "  %-9s -> %-9s ", move->from, move->to);
    if (move->kind == CLRPEEK_MOVE_COPY)
        cp_print(out, "copied\n");
    else if (move->kind == CLRPEEK_MOVE_TAKE_ADDRESS && move->slot_count)
        cp_print(out, "by value to by reference, packing %u float%s\n", move->slot_count,
                 cp_plural(move->slot_count));
    else if (move->kind == CLRPEEK_MOVE_TAKE_ADDRESS)
        cp_print(out, "by value to by reference\n");
    else if (move->widens)
        cp_print(out, "by reference to by value, widening %s\n", move->widens);
    else
        cp_print(out, "by reference to by value, %u slot%s\n", move->slot_count,
                 cp_plural(move->slot_count));
}

static void print_transition(struct cp_sink *out,
                             const struct clrpeek_gsharedvt_transition *transition, bool inward)
{
    cp_print(out, INDENT "%s gsharedvt code, %" PRIu64 " bytes of stack:\n",
             inward ? "Into" : "Out of", transition->stack_size);
    for (size_t i = 0; i < transition->move_count; i++)
        print_move(out, transition->moves[i]);
    if (transition->result_marshal && inward)
        cp_print(out, INDENT "  result: loaded as %s from a buffer at %s, passed in %s\n",
                 transition->result_marshal, transition->result_slot, transition->result_buffer);
    else if (transition->result_marshal)
        cp_print(out, INDENT "  result: stored from its register in the buffer passed in %s\n",
                 transition->result_buffer);
}

static void print_layout(struct cp_sink *out, const struct clrpeek_method *method)
{
    const struct clrpeek_method_layout *layout = method->layout;
    if (layout->problem) {
        print_styled(out, STYLE_ALERT, INDENT "No layout: %s", layout->problem);
        cp_print(out, "\n");
        return;
    }
    cp_print(out, INDENT "On %s", strcmp(layout->runtime, "mono") == 0 ? "Mono" : ".NET");
    if (layout->type_arguments)
        cp_print(out, " for <%s>", layout->type_arguments);
    print_call(out, method, layout->call);
    if (layout->async_call) {
        cp_print(out, INDENT "When it is awaited or resumed");
        print_call(out, method, layout->async_call);
    }
    if (layout->gsharedvt) {
        cp_print(out, INDENT "As gsharedvt code");
        print_call(out, method, layout->gsharedvt);
        print_transition(out, layout->gsharedvt_in, true);
        print_transition(out, layout->gsharedvt_out, false);
    }
}

static void print_code(struct cp_sink *out, const struct clrpeek_method *method,
                       const struct clrpeek_code *code)
{
    cp_print(out, INDENT "0x%" PRIx64 "-0x%" PRIx64 "  %s%s%s", code->start,
             code->start + code->size, code->kind, code->tier ? " " : "",
             code->tier ? code->tier : "");
    if (code->name && strcmp(code->name, method->name) != 0)
        print_styled(out, STYLE_FAINT, "  %s", code->name);
    cp_print(out, "\n");
}

static void print_method(struct cp_sink *out, const struct clrpeek_method *method)
{
    print_styled(out, STYLE_FAINT, "  0x%08x  ", method->token);
    print_styled(out, STYLE_EMPHASIS, "%s", method->name);
    if (method->file)
        print_styled(out, STYLE_LOCATION, "  %s:%u", method->file, method->line);
    if (method->line_problem)
        print_styled(out, STYLE_ALERT, "  [uncertain line]");
    cp_print(out, "\n" INDENT "(");
    for (size_t i = 0; i < method->parameter_count; i++) {
        const struct clrpeek_parameter *parameter = method->parameters[i];
        cp_print(out, "%s%s%s%s", i ? ", " : "", parameter->type, parameter->name ? " " : "",
                 parameter->name ? parameter->name : "");
    }
    cp_print(out, ") -> %s", method->returns);
    if (method->is_runtime_async)
        print_styled(out, STYLE_FAINT, "  [runtime-async]");
    cp_print(out, "\n");
    for (size_t i = 0; i < method->code_count; i++)
        print_code(out, method, method->code[i]);
    if (method->layout)
        print_layout(out, method);
}

void methods_print(struct cp_sink *out, const struct clrpeek_methods *methods)
{
    if (!methods->method_count)
        cp_print(out, "No method matches. Patterns are spelt as in Mono, such as List`1:Add(T) or "
                      "Outer/Inner:.ctor(single,int&); try a * for the part in doubt.\n");
    for (size_t i = 0; i < methods->method_count; i++) {
        const struct clrpeek_method *method = methods->methods[i];
        if (!i || method->module != methods->methods[i - 1]->module) {
            cp_print(out, "%s", i ? "\n" : "");
            print_styled(out, STYLE_HEADING, "%s", method->module);
            cp_print(out, "\n");
        }
        print_method(out, method);
    }
}
