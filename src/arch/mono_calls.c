#include "arch/mono_calls.h"

/* Mono's map has a byte for the count of an argument's slots. */
enum {
    TRANSITION_SLOTS_MAX = 255
};

uint32_t cp_mono_slot_count(const struct cp_mono_value *value)
{
    if (!value->location.on_stack)
        return value->shape.part_count;
    return (uint32_t)(cp_align_up(value->shape.size, CP_CALL_WORD) / CP_CALL_WORD);
}

static struct cp_mono_slot stack_slot(uint64_t offset)
{
    return (struct cp_mono_slot){.on_stack = true, .index = offset / CP_CALL_WORD};
}

struct cp_mono_slot cp_mono_slot_of(const struct cp_mono_value *value, uint32_t part)
{
    if (value->location.on_stack)
        return stack_slot(value->location.stack_offset + (uint64_t)part * CP_CALL_WORD);
    return (struct cp_mono_slot){.class_ = value->shape.classes[part],
                                 .size = value->shape.part_size,
                                 .index = value->location.registers[part]};
}

const char *cp_mono_small_integer_name(const struct cp_mono_value *value)
{
    static const char *const names[][2] = {
        [1] = {"u1", "i1"}, [2] = {"u2", "i2"}, [4] = {"u4", "i4"}};
    const struct cp_passed_type *type = &value->type;
    bool is_integer = type->kind == CP_PASSED_SCALAR && type->class_ == CP_WORD_INTEGER;
    return is_integer && type->size < CP_COUNT_OF(names) ? names[type->size][value->is_signed]
                                                         : NULL;
}

static const char *move_argument(const struct cp_mono_convention *convention,
                                 const struct cp_mono_value *from, const struct cp_mono_value *to,
                                 cp_mono_move_visitor *visit, void *context)
{
    if (cp_max(cp_mono_slot_count(from), cp_mono_slot_count(to)) > TRANSITION_SLOTS_MAX)
        return "an argument is too large for a gsharedvt transition";
    struct cp_mono_move move = {.from = cp_mono_slot_of(from, 0)};
    const char *problem = convention->plan_move(from, to, &move);
    uint64_t count = cp_min(cp_mono_slot_count(from), cp_mono_slot_count(to));
    for (uint32_t i = 0; i < count && !problem; i++) {
        move.from = cp_mono_slot_of(from, i);
        move.to = cp_mono_slot_of(to, i);
        visit(context, &move);
    }
    return problem;
}

struct cp_mono_transition cp_mono_plan_transition(const struct cp_mono_convention *convention,
                                                  const struct cp_mono_call *ordinary,
                                                  const struct cp_mono_call *gsharedvt, bool inward,
                                                  cp_mono_move_visitor *visit, void *context)
{
    const struct cp_mono_call *caller = inward ? ordinary : gsharedvt;
    const struct cp_mono_call *callee = inward ? gsharedvt : ordinary;
    struct cp_mono_transition transition = {.stack_size = callee->stack_size};
    for (uint32_t i = 0; i < caller->argument_count && !transition.problem; i++)
        transition.problem =
            move_argument(convention, &caller->arguments[i], &callee->arguments[i], visit, context);

    if (ordinary->result_buffer_register >= 0) {
        /* Mono takes it that both sides have the buffer in the same register. */
        struct cp_mono_slot buffer = {.class_ = CP_WORD_INTEGER,
                                      .index = (uint64_t)ordinary->result_buffer_register};
        visit(context, &(struct cp_mono_move){.from = buffer, .to = buffer});
    } else if (gsharedvt->result_buffer_register >= 0) {
        transition.result_marshal = convention->result_marshal(&ordinary->result, inward);
        transition.has_result_slot = inward;
    }
    if (transition.has_result_slot) {
        /* The buffer, and a spare word. */
        uint64_t start = cp_align_up(callee->stack_size, convention->result_slot_alignment);
        transition.result_slot = stack_slot(start);
        transition.stack_size =
            start + cp_align_up(ordinary->result.type.size, CP_CALL_WORD) + CP_CALL_WORD;
    }
    transition.stack_size = cp_align_up(transition.stack_size, CP_MONO_FRAME_ALIGNMENT);
    return transition;
}
