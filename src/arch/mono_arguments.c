#include "arch/mono_arguments.h"

enum {
    FRAME_ALIGNMENT = 16
};

uint32_t cp_mono_slot_count(const struct cp_mono_value *value)
{
    if (value->kind == CP_MONO_VARIABLE)
        return 1;
    return (uint32_t)(cp_align_up(value->size, CP_SYSV_EIGHTBYTE) / CP_SYSV_EIGHTBYTE);
}

/* Registers and stack are handed out as in CoreCLR; only the shapes differ. */
static void place(struct cp_sysv_call *taken, struct cp_mono_value *value)
{
    uint32_t count = cp_mono_slot_count(value);
    enum cp_sysv_class class_ = value->kind == CP_MONO_FLOAT ? CP_SYSV_SSE : CP_SYSV_INTEGER;
    bool fits = count <= CP_SYSV_EIGHTBYTES_MAX && value->kind != CP_MONO_SPLIT_STRUCT;
    struct cp_sysv_shape shape = {count * CP_SYSV_EIGHTBYTE, fits ? count : 0, {class_, class_}};
    struct cp_sysv_location location = cp_sysv_place_argument(taken, shape);
    if (location.on_stack)
        value->slot = CP_MONO_FIRST_STACK_SLOT + location.stack_offset / CP_SYSV_EIGHTBYTE;
    else
        value->slot = location.registers[0] + (class_ == CP_SYSV_SSE ? CP_MONO_FIRST_SSE_SLOT : 0);
}

void cp_mono_place_call(struct cp_mono_call *call)
{
    struct cp_sysv_call taken = {0};
    call->has_result_buffer =
        call->result.kind == CP_MONO_VARIABLE || call->result.size > CP_SYSV_EIGHTBYTE;

    /* Whatever could be `this` keeps the first register, even in a static method. */
    uint32_t next = 0;
    if (call->argument_count && call->arguments[0].kind == CP_MONO_REFERENCE)
        place(&taken, &call->arguments[next++]);
    if (call->has_result_buffer)
        call->result_buffer_slot = taken.integer_registers++;
    for (; next < call->argument_count; next++)
        place(&taken, &call->arguments[next]);
    call->stack_size = taken.stack_size;
}

/* NULL unless it is an integer of less than a slot. */
static const char *small_integer_name(const struct cp_mono_value *value)
{
    static const char *const names[][2] = {
        [1] = {"u1", "i1"}, [2] = {"u2", "i2"}, [4] = {"u4", "i4"}};
    bool is_integer = value->kind == CP_MONO_SIGNED || value->kind == CP_MONO_UNSIGNED;
    return is_integer && value->size < CP_COUNT_OF(names)
               ? names[value->size][value->kind == CP_MONO_SIGNED]
               : NULL;
}

static void move_argument(const struct cp_mono_value *from, const struct cp_mono_value *to,
                          cp_mono_move_visitor *visit, void *context)
{
    struct cp_mono_move move = {.kind = CP_MONO_COPY, .from = from->slot, .to = to->slot};
    if (to->kind == CP_MONO_VARIABLE) {
        move.kind = CP_MONO_TAKE_ADDRESS;
    } else if (from->kind == CP_MONO_VARIABLE) {
        move.kind = CP_MONO_LOAD;
        move.slot_count = cp_mono_slot_count(to);
        move.widens = small_integer_name(to);
    }
    uint64_t count = cp_min(cp_mono_slot_count(from), cp_mono_slot_count(to));
    for (uint64_t i = 0; i < count; i++, move.from++, move.to++)
        visit(context, &move);
}

static const char *result_marshal(const struct cp_mono_value *result, bool inward)
{
    if (result->kind == CP_MONO_FLOAT)
        return "r8";
    if (!inward || result->kind == CP_MONO_STRUCT)
        return "register";
    return small_integer_name(result) ? small_integer_name(result) : "i8";
}

struct cp_mono_transition cp_mono_plan_transition(const struct cp_mono_call *ordinary,
                                                  const struct cp_mono_call *gsharedvt, bool inward,
                                                  cp_mono_move_visitor *visit, void *context)
{
    const struct cp_mono_call *caller = inward ? ordinary : gsharedvt;
    const struct cp_mono_call *callee = inward ? gsharedvt : ordinary;
    for (uint32_t i = 0; i < caller->argument_count; i++)
        move_argument(&caller->arguments[i], &callee->arguments[i], visit, context);

    struct cp_mono_transition transition = {.stack_size = callee->stack_size};
    if (ordinary->has_result_buffer) {
        /* Mono takes it that both sides have the buffer in the same register. */
        visit(context, &(struct cp_mono_move){.from = ordinary->result_buffer_slot,
                                              .to = ordinary->result_buffer_slot});
    } else if (gsharedvt->has_result_buffer) {
        transition.result_marshal = result_marshal(&ordinary->result, inward);
        transition.has_result_slot = inward;
    }
    if (transition.has_result_slot) {
        /* The buffer, and a spare word. */
        transition.result_slot = CP_MONO_FIRST_STACK_SLOT + callee->stack_size / CP_SYSV_EIGHTBYTE;
        transition.stack_size += 2 * (uint64_t)CP_SYSV_EIGHTBYTE;
    }
    transition.stack_size = cp_align_up(transition.stack_size, FRAME_ALIGNMENT);
    return transition;
}
