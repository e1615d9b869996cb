#include <inttypes.h>

#include "analysis/methods/calls.h"
#include "analysis/methods/passings.h"
#include "arch/mono_arguments.h"
#include "base/vector.h"

/* Mono's map has a byte for the count of an argument's slots. */
enum {
    TRANSITION_SLOTS_MAX = 255
};

/* Mono counts the fields of a nested struct from that struct's place in its direct parent. */
static bool has_split_field(const struct cp_value_layout *value, uint32_t start)
{
    for (uint32_t i = 0; i < value->field_count; i++) {
        const struct cp_value_layout *field = &value->fields[i];
        uint32_t offset = start + field->offset;
        if (field->element == CP_ELEMENT_VALUETYPE
                ? has_split_field(field, field->offset)
                : offset < CP_SYSV_EIGHTBYTE && offset + field->size > CP_SYSV_EIGHTBYTE)
            return true;
    }
    return false;
}

static enum cp_mono_value_kind kind_of(const struct cp_value_layout *value)
{
    switch (value->element) {
    case CP_ELEMENT_VOID:
        return CP_MONO_VOID;
    case CP_ELEMENT_I1:
    case CP_ELEMENT_I2:
    case CP_ELEMENT_I4:
        return CP_MONO_SIGNED;
    case CP_ELEMENT_R4:
    case CP_ELEMENT_R8:
        return CP_MONO_FLOAT;
    case CP_ELEMENT_OBJECT:
        return CP_MONO_REFERENCE;
    case CP_ELEMENT_VALUETYPE:
        return has_split_field(value, 0) ? CP_MONO_SPLIT_STRUCT : CP_MONO_STRUCT;
    default:
        return CP_MONO_UNSIGNED;
    }
}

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

/* A struct result goes by address even if it mentions a parameter only inside a class. */
static bool returns_variable(const struct cp_call_value *result)
{
    return is_generic_parameter(result->declared) ||
           (is_struct(&result->type) && mentions_parameter(result->declared));
}

static struct cp_mono_value value_of(const struct cp_call_value *value, bool is_variable)
{
    return (struct cp_mono_value){.kind = is_variable ? CP_MONO_VARIABLE : kind_of(&value->layout),
                                  .size = value->layout.size};
}

static bool place(const struct cp_call *call, bool is_gsharedvt, struct cp_mono_call *placed)
{
    const struct cp_sig_method *signature = &call->method->signature;
    uint32_t count = signature->has_this + signature->parameter_count;
    *placed = (struct cp_mono_call){
        .arguments = cp_arena_new(call->resolver.arena, struct cp_mono_value, count),
        .argument_count = count,
        .result = value_of(&call->result, is_gsharedvt && returns_variable(&call->result)),
    };
    if (!placed->arguments)
        return false;
    if (signature->has_this)
        placed->arguments[0] = (struct cp_mono_value){CP_MONO_REFERENCE, CP_SYSV_EIGHTBYTE, 0};
    for (uint32_t i = 0; i < signature->parameter_count; i++) {
        const struct cp_call_value *parameter = &call->parameters[i];
        placed->arguments[signature->has_this + i] = value_of(
            parameter, is_gsharedvt && has_variable_size(parameter->declared, &parameter->type));
    }
    cp_mono_place_call(placed);
    return true;
}

static const char *register_name(uint64_t slot)
{
    if (slot < CP_MONO_FIRST_SSE_SLOT)
        return cp_argument_register_name(CP_SYSV_INTEGER, (uint32_t)slot);
    return cp_argument_register_name(CP_SYSV_SSE, (uint32_t)(slot - CP_MONO_FIRST_SSE_SLOT));
}

static uint64_t stack_offset(uint64_t slot)
{
    return CP_ENTRY_STACK_OFFSET + (slot - CP_MONO_FIRST_STACK_SLOT) * CP_SYSV_EIGHTBYTE;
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

static void add_parameter(struct cp_passings *passings, uint32_t index,
                          const struct cp_mono_value *value)
{
    const char *registers[CP_SYSV_EIGHTBYTES_MAX];
    struct clrpeek_passing passing = {.parameter = index,
                                      .size = value->size,
                                      .is_indirect = value->kind == CP_MONO_VARIABLE,
                                      .registers = registers};
    if (value->slot >= CP_MONO_FIRST_STACK_SLOT)
        passing.stack_offset = stack_offset(value->slot);
    for (uint32_t i = 0; !passing.stack_offset && i < cp_mono_slot_count(value); i++)
        registers[passing.register_count++] = register_name(value->slot + i);
    cp_passings_add(passings, passing);
}

static void add_result(struct cp_passings *passings, const struct cp_mono_call *placed)
{
    /* Unlike C, Mono does not hand the buffer's address back. */
    const char *name = placed->result.kind == CP_MONO_FLOAT ? "xmm0" : "rax";
    cp_passings_add(passings,
                    (struct clrpeek_passing){.role = CLRPEEK_PASSING_RESULT,
                                             .size = placed->result.size,
                                             .is_indirect = placed->has_result_buffer,
                                             .registers = &name,
                                             .register_count = !placed->has_result_buffer});
}

static const struct clrpeek_call *describe(const struct cp_call *call,
                                           const struct cp_mono_call *placed, bool is_gsharedvt)
{
    const struct cp_sig_method *signature = &call->method->signature;
    struct cp_passings passings = cp_passings_begin(call->answers, signature->parameter_count);
    if (signature->has_this)
        cp_passings_add_hidden(&passings, CLRPEEK_PASSING_THIS, register_name(0));
    if (placed->has_result_buffer)
        cp_passings_add_hidden(&passings, CLRPEEK_PASSING_RESULT_BUFFER,
                               register_name(placed->result_buffer_slot));
    if (needs_generic_context(call, is_gsharedvt))
        cp_passings_add_hidden(&passings, CLRPEEK_PASSING_GENERIC_CONTEXT, "r10");
    uint64_t stack_size = placed->stack_size;
    if (signature->convention == CP_CONVENTION_VARARG) {
        cp_passings_add(&passings, (struct clrpeek_passing){.role = CLRPEEK_PASSING_VARARG_COOKIE,
                                                            .size = CP_SYSV_EIGHTBYTE,
                                                            .stack_offset = CP_ENTRY_STACK_OFFSET +
                                                                            stack_size});
        stack_size += CP_SYSV_EIGHTBYTE;
    }
    for (uint32_t i = 0; i < signature->parameter_count; i++)
        add_parameter(&passings, i, &placed->arguments[signature->has_this + i]);
    if (placed->result.kind != CP_MONO_VOID)
        add_result(&passings, placed);
    return cp_passings_end(&passings, stack_size);
}

struct move_list {
    struct cp_arena *arena;
    CP_VECTOR(const struct clrpeek_move *) moves;
    bool failed;
};

static const char *slot_name(struct move_list *list, uint64_t slot)
{
    const char *name = slot < CP_MONO_FIRST_STACK_SLOT
                           ? register_name(slot)
                           : cp_arena_printf(list->arena, "[rsp+%" PRIu64 "]", stack_offset(slot));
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

static const struct clrpeek_gsharedvt_transition *
describe_transition(struct cp_arena *arena, const struct cp_mono_call *ordinary,
                    const struct cp_mono_call *gsharedvt, bool inward)
{
    struct move_list list = {.arena = arena};
    struct cp_mono_transition plan =
        cp_mono_plan_transition(ordinary, gsharedvt, inward, add_move, &list);
    const struct clrpeek_move **moves =
        cp_arena_new(arena, const struct clrpeek_move *, list.moves.count);
    for (size_t i = 0; moves && i < list.moves.count; i++)
        moves[i] = list.moves.items[i];
    struct clrpeek_gsharedvt_transition transition = {
        .moves = moves,
        .move_count = list.moves.count,
        .result_marshal = plan.result_marshal,
        .result_buffer = gsharedvt->result.kind == CP_MONO_VARIABLE
                             ? register_name(gsharedvt->result_buffer_slot)
                             : NULL,
        .result_slot = plan.has_result_slot ? slot_name(&list, plan.result_slot) : NULL,
        .stack_size = plan.stack_size,
    };
    cp_vector_deinit(&list.moves);
    return moves && !list.failed ? cp_arena_copy(arena, &transition, sizeof(transition)) : NULL;
}

cp_status cp_mono_call_layout(const struct cp_call *call, struct clrpeek_method_layout *layout)
{
    struct cp_mono_call ordinary, gsharedvt;
    layout->call = place(call, false, &ordinary) ? describe(call, &ordinary, false) : NULL;
    if (!layout->call)
        return cp_fail_no_memory(call->resolver.error);
    if (!call->has_given_arguments)
        return CLRPEEK_OK;

    for (uint32_t i = 0; i < ordinary.argument_count; i++) {
        if (cp_mono_slot_count(&ordinary.arguments[i]) > TRANSITION_SLOTS_MAX)
            return cp_fail(call->resolver.error, CLRPEEK_LIMIT,
                           "an argument is too large for a gsharedvt transition");
    }
    if (!place(call, true, &gsharedvt))
        return cp_fail_no_memory(call->resolver.error);
    layout->gsharedvt = describe(call, &gsharedvt, true);
    layout->gsharedvt_in = describe_transition(call->answers, &ordinary, &gsharedvt, true);
    layout->gsharedvt_out = describe_transition(call->answers, &ordinary, &gsharedvt, false);
    return layout->gsharedvt && layout->gsharedvt_in && layout->gsharedvt_out
               ? CLRPEEK_OK
               : cp_fail_no_memory(call->resolver.error);
}
