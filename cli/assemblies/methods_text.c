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

static void print_passing(const struct clrpeek_method *method,
                          const struct clrpeek_passing *passing)
{
    static const char *const roles[] = {
        [CLRPEEK_PASSING_THIS] = "this",
        [CLRPEEK_PASSING_RESULT_BUFFER] = "hidden pointer to the result buffer",
        [CLRPEEK_PASSING_GENERIC_CONTEXT] = "hidden generic context",
        [CLRPEEK_PASSING_VARARG_COOKIE] = "hidden description of the arguments that follow",
    };
    char place[PLACE_SIZE] = "buffer";
    if (passing->stack_offset)
        snprintf(place, sizeof(place), "[rsp+%" PRIu64 "]", passing->stack_offset);
    else if (passing->register_count > 1)
        snprintf(place, sizeof(place), "%s, %s", passing->registers[0], passing->registers[1]);
    else if (passing->register_count)
        snprintf(place, sizeof(place), "%s", passing->registers[0]);
    print_styled(STYLE_EMPHASIS, INDENT "  %-11s ", place);

    const char *address = passing->is_indirect && strcmp(place, "buffer") != 0 ? "address of " : "";
    if (passing->role == CLRPEEK_PASSING_RESULT) {
        print_styled(STYLE_PLAIN, "%sresult: %s", address, method->returns);
    } else if (passing->role == CLRPEEK_PASSING_PARAMETER) {
        const struct clrpeek_parameter *parameter = method->parameters[passing->parameter];
        print_styled(STYLE_PLAIN, "%s%s: %s", address,
                     parameter->name ? parameter->name : "unnamed", parameter->type);
    } else {
        printf("%s\n", roles[passing->role]);
        return;
    }
    print_styled(STYLE_FAINT, "  (%u byte%s)", passing->size, plural(passing->size));
    putchar('\n');
}

static void print_call(const struct clrpeek_method *method, const struct clrpeek_call *call)
{
    printf(", %" PRIu64 " bytes of stack:\n", call->stack_size);
    for (size_t i = 0; i < call->argument_count; i++)
        print_passing(method, call->arguments[i]);
    if (call->result)
        print_passing(method, call->result);
}

static void print_move(const struct clrpeek_move *move)
{
    print_styled(STYLE_EMPHASIS, INDENT "  %-9s -> %-9s ", move->from, move->to);
    if (move->kind == CLRPEEK_MOVE_COPY)
        puts("copied");
    else if (move->kind == CLRPEEK_MOVE_TAKE_ADDRESS)
        puts("by value to by reference");
    else if (move->widens)
        printf("by reference to by value, widening %s\n", move->widens);
    else
        printf("by reference to by value, %u slot%s\n", move->slot_count, plural(move->slot_count));
}

static void print_transition(const struct clrpeek_gsharedvt_transition *transition, bool inward)
{
    printf(INDENT "%s gsharedvt code, %" PRIu64 " bytes of stack:\n", inward ? "Into" : "Out of",
           transition->stack_size);
    for (size_t i = 0; i < transition->move_count; i++)
        print_move(transition->moves[i]);
    if (transition->result_marshal && inward)
        printf(INDENT "  result: loaded as %s from a buffer at %s, passed in %s\n",
               transition->result_marshal, transition->result_slot, transition->result_buffer);
    else if (transition->result_marshal)
        printf(INDENT "  result: stored from its register in the buffer passed in %s\n",
               transition->result_buffer);
}

static void print_layout(const struct clrpeek_method *method)
{
    const struct clrpeek_method_layout *layout = method->layout;
    if (layout->problem) {
        print_styled(STYLE_ALERT, INDENT "No layout: %s", layout->problem);
        putchar('\n');
        return;
    }
    printf(INDENT "On %s", strcmp(layout->runtime, "mono") == 0 ? "Mono" : ".NET");
    if (layout->type_arguments)
        print_styled(STYLE_PLAIN, " for <%s>", layout->type_arguments);
    print_call(method, layout->call);
    if (layout->gsharedvt) {
        printf(INDENT "As gsharedvt code");
        print_call(method, layout->gsharedvt);
        print_transition(layout->gsharedvt_in, true);
        print_transition(layout->gsharedvt_out, false);
    }
}

static void print_code(const struct clrpeek_method *method, const struct clrpeek_code *code)
{
    print_styled(STYLE_PLAIN, INDENT "0x%" PRIx64 "-0x%" PRIx64 "  %s%s%s", code->start,
                 code->start + code->size, code->kind, code->tier ? " " : "",
                 code->tier ? code->tier : "");
    if (code->name && strcmp(code->name, method->name) != 0)
        print_styled(STYLE_FAINT, "  %s", code->name);
    putchar('\n');
}

static void print_method(const struct clrpeek_method *method)
{
    print_styled(STYLE_FAINT, "  0x%08x  ", method->token);
    print_styled(STYLE_EMPHASIS, "%s", method->name);
    if (method->file)
        print_styled(STYLE_LOCATION, "  %s:%u", method->file, method->line);
    printf("\n" INDENT "(");
    for (size_t i = 0; i < method->parameter_count; i++) {
        const struct clrpeek_parameter *parameter = method->parameters[i];
        print_styled(STYLE_PLAIN, "%s%s%s%s", i ? ", " : "", parameter->type,
                     parameter->name ? " " : "", parameter->name ? parameter->name : "");
    }
    print_styled(STYLE_PLAIN, ") -> %s", method->returns);
    putchar('\n');
    for (size_t i = 0; i < method->code_count; i++)
        print_code(method, method->code[i]);
    if (method->layout)
        print_layout(method);
}

void methods_print(const struct clrpeek_methods *methods)
{
    if (!methods->method_count)
        puts("No method matches. Patterns are spelt as in Mono, such as List`1:Add(T) or "
             "Outer/Inner:.ctor(single,int&); try a * for the part in doubt.");
    for (size_t i = 0; i < methods->method_count; i++) {
        const struct clrpeek_method *method = methods->methods[i];
        if (!i || method->module != methods->methods[i - 1]->module) {
            printf("%s", i ? "\n" : "");
            print_styled(STYLE_HEADING, "%s", method->module);
            putchar('\n');
        }
        print_method(method);
    }
}
