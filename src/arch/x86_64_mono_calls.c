/* Mono's managed calls on System V x86-64; see mini-amd64.c and mini-amd64-gsharedvt.c. Structs
 * never use the SSE registers, and only those of one eightbyte return in a register. */
#include "arch/x86_64_calls.h"

/* Whether a field lies across two eightbytes. Mono counts the fields of a nested struct from that
 * struct's place in its direct parent. */
static bool has_split_field(const struct cp_passed_type *type, uint32_t start)
{
    for (uint32_t i = 0; i < type->field_count; i++) {
        const struct cp_passed_type *field = &type->fields[i];
        uint32_t offset = start + field->offset;
        if (field->kind == CP_PASSED_SCALAR
                ? offset < CP_CALL_WORD && offset + field->size > CP_CALL_WORD
                : has_split_field(field, field->offset))
            return true;
    }
    return false;
}

static struct cp_call_shape shape_of(const struct cp_mono_value *value)
{
    const struct cp_passed_type *type = &value->type;
    if (value->is_variable) {
        struct cp_call_shape pointer = cp_scalar_shape(CP_WORD_INTEGER, CP_CALL_WORD);
        pointer.by_reference = true;
        return pointer;
    }
    if (type->kind == CP_PASSED_SCALAR)
        return cp_scalar_shape(type->class_, type->size);
    bool fits = type->size <= cp_calls_x86_64.register_struct_max && !has_split_field(type, 0);
    return (struct cp_call_shape){
        .size = type->size,
        .part_count = fits ? (type->size + CP_CALL_WORD - 1) / CP_CALL_WORD : 0,
        .part_size = CP_CALL_WORD,
        .classes = {CP_WORD_INTEGER, CP_WORD_INTEGER},
    };
}

static void place(struct cp_call_state *taken, struct cp_mono_value *value)
{
    value->shape = shape_of(value);
    value->location = cp_call_place(&cp_calls_x86_64, taken, value->shape);
}

static void place_call(struct cp_mono_call *call)
{
    /* A struct result goes by address even if it mentions a parameter only inside a class. */
    struct cp_mono_value *result = &call->result;
    result->is_variable |= result->mentions_parameter;
    place(&(struct cp_call_state){0}, result);
    bool has_buffer = result->is_variable || result->type.size > CP_CALL_WORD;

    /* Whatever could be `this` keeps the first register, even in a static method. */
    struct cp_call_state taken = {0};
    const struct cp_mono_value *first = call->arguments;
    uint32_t next = 0;
    if (call->argument_count && first->type.class_ == CP_WORD_OBJECT && !first->is_variable)
        place(&taken, &call->arguments[next++]);
    call->result_buffer_register = has_buffer ? (int)taken.integer_registers++ : -1;
    for (; next < call->argument_count; next++)
        place(&taken, &call->arguments[next]);
    call->stack_size = taken.stack_size;
}

static const char *plan_move(const struct cp_mono_value *from, const struct cp_mono_value *to,
                             struct cp_mono_move *move)
{
    if (to->is_variable) {
        move->kind = CP_MONO_TAKE_ADDRESS;
    } else if (from->is_variable) {
        move->kind = CP_MONO_LOAD;
        move->slot_count = cp_mono_slot_count(to);
        move->widens = cp_mono_small_integer_name(to);
    }
    return NULL;
}

static const char *result_marshal(const struct cp_mono_value *result, bool inward)
{
    if (result->type.class_ == CP_WORD_FLOAT)
        return "r8";
    if (!inward || result->type.kind != CP_PASSED_SCALAR)
        return "register";
    return cp_mono_small_integer_name(result) ?: "i8";
}

const struct cp_mono_convention cp_mono_calls_x86_64 = {
    .context_register = "r10",
    .place_call = place_call,
    .plan_move = plan_move,
    .result_marshal = result_marshal,
    .result_slot_alignment = CP_CALL_WORD,
};
