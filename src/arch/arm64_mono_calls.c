/* Mono's managed calls on arm64; see mini-arm64.c and mini-arm64-gsharedvt.c. They are CoreCLR's,
 * but that vectors are ordinary structs, and that the members of a homogeneous aggregate are
 * counted by its fields, wherever they lie. */
#include "arch/arm64_calls.h"

enum {
    GENERAL_STRUCT_MAX = 2 * CP_CALL_WORD,
    /* The map has six bits for a slot that holds an address, and numbers 17 registers first. */
    ADDRESS_STACK_SLOTS = 64 - 17,
};

/* False once the struct is no homogeneous aggregate. */
static bool add_member(void *context, const struct cp_passed_type *leaf, CP_UNUSED uint32_t offset)
{
    struct cp_call_shape *shape = context;
    if (leaf->class_ != CP_WORD_FLOAT || shape->part_count == CP_CALL_PARTS_MAX ||
        (shape->part_count && shape->part_size != leaf->size))
        return false;
    shape->part_size = leaf->size;
    shape->classes[shape->part_count++] = CP_WORD_FLOAT;
    return true;
}

static struct cp_call_shape shape_of(const struct cp_mono_value *value)
{
    const struct cp_passed_type *type = &value->type;
    struct cp_call_shape pointer = cp_scalar_shape(CP_WORD_INTEGER, CP_CALL_WORD);
    pointer.by_reference = true;
    if (value->is_variable)
        return pointer;
    if (type->kind == CP_PASSED_SCALAR)
        return cp_scalar_shape(type->class_, type->size);
    struct cp_call_shape aggregate = {.size = type->size};
    if (cp_visit_leaves(type, add_member, &aggregate))
        return aggregate;
    if (type->size > GENERAL_STRUCT_MAX)
        return pointer;
    return (struct cp_call_shape){.size = type->size,
                                  .part_count = (type->size + CP_CALL_WORD - 1) / CP_CALL_WORD,
                                  .part_size = CP_CALL_WORD,
                                  .classes = {CP_WORD_INTEGER, CP_WORD_INTEGER}};
}

static void place(struct cp_call_state *taken, struct cp_mono_value *value)
{
    value->shape = shape_of(value);
    value->location = cp_call_place(&cp_calls_arm64, taken, value->shape);
}

static void place_call(struct cp_mono_call *call)
{
    place(&(struct cp_call_state){0}, &call->result);
    const bool has_hidden[CP_HIDDEN_COUNT] = {[CP_HIDDEN_RESULT_BUFFER] =
                                                  call->result.shape.by_reference};
    struct cp_call_state taken = cp_call_begin(&cp_calls_arm64, has_hidden);
    call->result_buffer_register = taken.hidden_register[CP_HIDDEN_RESULT_BUFFER];
    for (uint32_t i = 0; i < call->argument_count; i++)
        place(&taken, &call->arguments[i]);
    call->stack_size = taken.stack_size;
}

static bool is_float_on_stack(const struct cp_mono_value *value)
{
    return value->location.on_stack && !value->is_variable &&
           value->type.kind == CP_PASSED_SCALAR && value->type.class_ == CP_WORD_FLOAT;
}

static bool is_aggregate_of_singles(const struct cp_mono_value *value)
{
    return !value->location.on_stack && value->type.kind != CP_PASSED_SCALAR &&
           value->shape.part_size == sizeof(float);
}

static const char *plan_move(const struct cp_mono_value *from, const struct cp_mono_value *to,
                             struct cp_mono_move *move)
{
    if (is_float_on_stack(from) || is_float_on_stack(to))
        return "Mono's gsharedvt transition cannot move a float that is passed on the stack";
    if (from->is_variable && move->from.on_stack && move->from.index >= ADDRESS_STACK_SLOTS)
        return "there are too many arguments for a gsharedvt transition";

    /* Mono sees that a struct already goes by address only if that address is in a register, and
     * packs singles only for an address that goes in one. */
    if (to->is_variable && (!from->shape.by_reference || from->location.on_stack)) {
        move->kind = CP_MONO_TAKE_ADDRESS;
        if (is_aggregate_of_singles(from) && !to->location.on_stack)
            move->slot_count = from->shape.part_count;
    } else if (from->is_variable && !to->shape.by_reference) {
        move->kind = CP_MONO_LOAD;
        move->slot_count = cp_mono_slot_count(to);
    }
    return NULL;
}

static const char *result_marshal(const struct cp_mono_value *result, bool inward)
{
    if (result->type.kind != CP_PASSED_SCALAR)
        return "register";
    if (result->type.class_ == CP_WORD_FLOAT)
        return result->type.size == sizeof(float) ? "r4" : "r8";
    const char *narrow = inward ? cp_mono_small_integer_name(result) : NULL;
    return narrow ?: "i8";
}

const struct cp_mono_convention cp_mono_calls_arm64 = {
    .context_register = "x15",
    .place_call = place_call,
    .plan_move = plan_move,
    .result_marshal = result_marshal,
    .result_slot_alignment = CP_MONO_FRAME_ALIGNMENT,
};
