#include <inttypes.h>

#include "analysis/methods/calls.h"
#include "analysis/methods/passings.h"
#include "arch/mono_calls.h"
#include "base/vector.h"

static bool is_generic_parameter(const struct cp_sig_type *type)
{
    return type->element == CP_ELEMENT_VAR || type->element == CP_ELEMENT_MVAR;
}

static bool mentions_parameter(const struct cp_sig_type *type)
{
    for (uint32_t i = 0; i < type->argument_count; i++) {
        if (mentions_parameter(&type->arguments[i]))
            return true;
    }
    return is_generic_parameter(type);
}

static bool is_struct(const struct cp_closed_type *type)
{
    return type->element == CP_ELEMENT_VALUETYPE && !cp_definition_is_enum(type->definition);
}

static bool has_variable_size(const struct cp_sig_type *declared, const struct cp_closed_type *type)
{
    for (uint32_t i = 0; i < declared->argument_count && is_struct(type); i++) {
        if (has_variable_size(&declared->arguments[i], &type->arguments.items[i]))
            return true;
    }
    return is_generic_parameter(declared);
}

static struct cp_mono_value value_of(const struct cp_call_value *value, bool is_gsharedvt)
{
    enum cp_element_type element = value->element;
    return (struct cp_mono_value){
        .type = value->passed,
        .is_signed =
            element == CP_ELEMENT_I1 || element == CP_ELEMENT_I2 || element == CP_ELEMENT_I4,
        .is_variable = is_gsharedvt && has_variable_size(value->declared, &value->type),
        .mentions_parameter =
            is_gsharedvt && is_struct(&value->type) && mentions_parameter(value->declared),
    };
}

static bool place(const struct cp_call *call, bool is_gsharedvt, struct cp_mono_call *placed)
{
    const struct cp_sig_method *signature = &call->method->signature;
    uint32_t count = signature->has_this + signature->parameter_count;
    *placed = (struct cp_mono_call){
        .arguments = cp_arena_new(call->resolver.arena, struct cp_mono_value, count),
        .argument_count = count,
        .result = value_of(&call->result, is_gsharedvt),
    };
    if (!placed->arguments)
        return false;
    if (signature->has_this)
        placed->arguments[0] =
            (struct cp_mono_value){.type = {.class_ = CP_WORD_OBJECT, .size = CP_CALL_WORD}};
    for (uint32_t i = 0; i < signature->parameter_count; i++)
        placed->arguments[signature->has_this + i] = value_of(&call->parameters[i], is_gsharedvt);
    cp_cpu_calls(call->cpu)->mono->place_call(placed);
    return true;
}

static bool are_references(struct cp_closed_types types)
{
    for (uint32_t i = 0; i < types.count; i++) {
        if (types.items[i].element != CP_ELEMENT_OBJECT)
            return false;
    }
    return true;
}

/* Shared code has to be told its instance unless `this` tells. The JIT shares only where every
 * type argument is a reference. */
static bool needs_generic_context(const struct cp_call *call, bool is_gsharedvt)
{
    const struct cp_type_context *context = &call->context;
    if (!is_gsharedvt &&
        !(are_references(context->type_arguments) && are_references(context->method_arguments)))
        return false;
    return context->method_arguments.count ||
           (context->type_arguments.count && (!call->method->signature.has_this ||
                                              call->is_in_value_type || call->is_interface_body));
}

static const struct clrpeek_call *describe(const struct cp_call *call,
                                           const struct cp_mono_call *placed, bool is_gsharedvt)
{
    const struct cp_cpu *cpu = call->cpu;
    const struct cp_sig_method *signature = &call->method->signature;
    bool has_buffer = placed->result_buffer_register >= 0;
    struct cp_passings passings = cp_passings_begin(call->answers, cpu, signature->parameter_count);
    if (signature->has_this)
        cp_passings_add_hidden(&passings, CLRPEEK_PASSING_THIS, cp_integer_register_name(cpu, 0));
    if (has_buffer)
        cp_passings_add_hidden(&passings, CLRPEEK_PASSING_RESULT_BUFFER,
                               cp_integer_register_name(cpu, placed->result_buffer_register));
    if (needs_generic_context(call, is_gsharedvt))
        cp_passings_add_hidden(&passings, CLRPEEK_PASSING_GENERIC_CONTEXT,
                               cp_cpu_calls(cpu)->mono->context_register);
    uint64_t stack_size = placed->stack_size;
    if (signature->convention == CP_CONVENTION_VARARG) {
        cp_passings_add(&passings, (struct clrpeek_passing){
                                       .role = CLRPEEK_PASSING_VARARG_COOKIE,
                                       .size = CP_CALL_WORD,
                                       .stack_offset = cp_entry_stack_offset(cpu, stack_size)});
        stack_size += CP_CALL_WORD;
    }
    for (uint32_t i = 0; i < signature->parameter_count; i++) {
        const struct cp_mono_value *value = &placed->arguments[signature->has_this + i];
        cp_passings_add_parameter(&passings, i, value->type.size, value->shape, value->location);
    }
    /* Unlike C, Mono does not hand the buffer's address back. */
    if (has_buffer)
        cp_passings_add_buffered_result(&passings, placed->result.type.size, false);
    else if (call->result.element != CP_ELEMENT_VOID)
        cp_passings_add_result(&passings, placed->result.shape);
    return cp_passings_end(&passings, stack_size);
}

struct move_list {
    struct cp_arena *arena;
    const struct cp_cpu *cpu;
    CP_VECTOR(const struct clrpeek_move *) moves;
    bool failed;
};

static const char *slot_name(struct move_list *list, struct cp_mono_slot slot)
{
    const struct cp_cpu *cpu = list->cpu;
    if (!slot.on_stack)
        return cp_cpu_calls(cpu)->argument_register(slot.class_, (uint32_t)slot.index, slot.size);
    const char *name =
        cp_arena_printf(list->arena, "[%s+%" PRIu64 "]", cpu->register_names[cpu->sp],
                        cp_entry_stack_offset(cpu, slot.index * CP_CALL_WORD));
    list->failed |= !name;
    return name;
}

static void add_move(void *context, const struct cp_mono_move *move)
{
    static const enum clrpeek_move_kind kinds[] = {
        [CP_MONO_COPY] = CLRPEEK_MOVE_COPY,
        [CP_MONO_TAKE_ADDRESS] = CLRPEEK_MOVE_TAKE_ADDRESS,
        [CP_MONO_LOAD] = CLRPEEK_MOVE_LOAD,
    };
    struct move_list *list = context;
    struct clrpeek_move record = {slot_name(list, move->from), slot_name(list, move->to),
                                  kinds[move->kind], move->slot_count, move->widens};
    const struct clrpeek_move *kept = cp_arena_copy(list->arena, &record, sizeof(record));
    list->failed |= !kept || !cp_vector_push(&list->moves, kept);
}

static cp_status describe_transition(const struct cp_call *call,
                                     const struct cp_mono_call *ordinary,
                                     const struct cp_mono_call *gsharedvt, bool inward,
                                     const struct clrpeek_gsharedvt_transition **described)
{
    struct cp_arena *arena = call->answers;
    struct move_list list = {.arena = arena, .cpu = call->cpu};
    struct cp_mono_transition plan = cp_mono_plan_transition(
        cp_cpu_calls(call->cpu)->mono, ordinary, gsharedvt, inward, add_move, &list);
    const struct clrpeek_move **moves =
        cp_arena_new(arena, const struct clrpeek_move *, list.moves.count);
    for (size_t i = 0; moves && i < list.moves.count; i++)
        moves[i] = list.moves.items[i];
    struct clrpeek_gsharedvt_transition transition = {
        .moves = moves,
        .move_count = list.moves.count,
        .result_marshal = plan.result_marshal,
        .result_buffer =
            gsharedvt->result.is_variable
                ? cp_integer_register_name(call->cpu, gsharedvt->result_buffer_register)
                : NULL,
        .result_slot = plan.has_result_slot ? slot_name(&list, plan.result_slot) : NULL,
        .stack_size = plan.stack_size,
    };
    cp_vector_deinit(&list.moves);
    if (plan.problem)
        return cp_fail(call->resolver.error, CLRPEEK_LIMIT, "%s", plan.problem);
    *described =
        moves && !list.failed ? cp_arena_copy(arena, &transition, sizeof(transition)) : NULL;
    return *described ? CLRPEEK_OK : cp_fail_no_memory(call->resolver.error);
}

cp_status cp_mono_call_layout(const struct cp_call *call, struct clrpeek_method_layout *layout)
{
    struct cp_mono_call ordinary, gsharedvt;
    layout->call = place(call, false, &ordinary) ? describe(call, &ordinary, false) : NULL;
    if (!layout->call)
        return cp_fail_no_memory(call->resolver.error);
    if (!call->has_given_arguments)
        return CLRPEEK_OK;

    layout->gsharedvt = place(call, true, &gsharedvt) ? describe(call, &gsharedvt, true) : NULL;
    if (!layout->gsharedvt)
        return cp_fail_no_memory(call->resolver.error);
    cp_status status =
        describe_transition(call, &ordinary, &gsharedvt, true, &layout->gsharedvt_in);
    return status
               ?: describe_transition(call, &ordinary, &gsharedvt, false, &layout->gsharedvt_out);
}
