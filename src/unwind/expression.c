#include "unwind/expression.h"

#include <dwarf.h>

enum {
    STACK_MAX = 64,
    STEPS_MAX = 1024,
    BRANCH_SIZE = 3,
    WORD_BITS = 64,
};

struct machine {
    struct cp_expression expression;
    const struct cp_expression_frame *frame;
    struct cp_reader *reader;
    uint64_t stack[STACK_MAX];
    size_t depth, next;
    bool failed;
};

static uint64_t fail(struct machine *machine)
{
    machine->failed = true;
    return 0;
}

static void push(struct machine *machine, uint64_t value)
{
    if (machine->depth == STACK_MAX)
        fail(machine);
    else
        machine->stack[machine->depth++] = value;
}

static uint64_t pop(struct machine *machine)
{
    return machine->depth ? machine->stack[--machine->depth] : fail(machine);
}

static uint64_t peek(struct machine *machine, uint64_t index)
{
    return index < machine->depth ? machine->stack[machine->depth - 1 - index] : fail(machine);
}

static uint64_t register_value(struct machine *machine, uint64_t number)
{
    const struct cp_registers *registers = machine->frame->registers;
    bool known = number < CP_REGISTER_MAX && cp_register_known(registers, (unsigned)number);
    return known ? registers->value[number] : fail(machine);
}

static uint64_t load(struct machine *machine, uint64_t address, uint64_t width)
{
    if (width == 0 || width > CP_POINTER_SIZE)
        return fail(machine);
    return cp_read_uint(machine->reader, address, width);
}

/* Moves the top entry below the `count - 1` entries under it. */
static void rotate(struct machine *machine, size_t count)
{
    if (machine->depth < count) {
        fail(machine);
        return;
    }
    uint64_t *first = machine->stack + machine->depth - count;
    uint64_t top = first[count - 1];
    memmove(first + 1, first, (count - 1) * sizeof(*first));
    *first = top;
}

static void branch(struct machine *machine, const Dwarf_Op *op)
{
    uint64_t target = op->offset + BRANCH_SIZE + (uint64_t)(int16_t)op->number;
    struct cp_expression expression = machine->expression;
    for (machine->next = 0; machine->next < expression.count; machine->next++) {
        if (expression.ops[machine->next].offset == target)
            return;
    }
    if ((int64_t)target < (int64_t)expression.ops[expression.count - 1].offset)
        fail(machine);
}

/* clang-format off */
static uint64_t combine(struct machine *machine, uint8_t atom)
{
    uint64_t b = pop(machine);
    uint64_t a = pop(machine);
    switch (atom) {
    case DW_OP_and:   return a & b;
    case DW_OP_or:    return a | b;
    case DW_OP_xor:   return a ^ b;
    case DW_OP_plus:  return a + b;
    case DW_OP_minus: return a - b;
    case DW_OP_mul:   return a * b;
    case DW_OP_mod:   return b ? a % b : fail(machine);
    case DW_OP_shl:   return b < WORD_BITS ? a << b : 0;
    case DW_OP_shr:   return b < WORD_BITS ? a >> b : 0;
    case DW_OP_shra:  return (uint64_t)((int64_t)a >> cp_min(b, WORD_BITS - 1));
    case DW_OP_eq:    return a == b;
    case DW_OP_ne:    return a != b;
    case DW_OP_lt:    return (int64_t)a < (int64_t)b;
    case DW_OP_le:    return (int64_t)a <= (int64_t)b;
    case DW_OP_gt:    return (int64_t)a > (int64_t)b;
    case DW_OP_ge:    return (int64_t)a >= (int64_t)b;
    case DW_OP_div:
        if (b == UINT64_MAX) /* dividing the lowest value by -1 would trap */
            return -a;
        return b ? (uint64_t)((int64_t)a / (int64_t)b) : fail(machine);
    default:
        return fail(machine);
    }
}

/* The value that an operation pushes. */
static uint64_t compute(struct machine *machine, const Dwarf_Op *op)
{
    switch (op->atom) {
    case DW_OP_lit0 ... DW_OP_lit31:     return op->atom - DW_OP_lit0;
    case DW_OP_const1u ... DW_OP_consts: return op->number;
    case DW_OP_addr:                     return op->number + machine->frame->bias;
    case DW_OP_call_frame_cfa:           return machine->frame->cfa;
    case DW_OP_reg0 ... DW_OP_reg31:     return register_value(machine, op->atom - DW_OP_reg0);
    case DW_OP_regx:                     return register_value(machine, op->number);
    case DW_OP_bregx:                    return register_value(machine, op->number) + op->number2;
    case DW_OP_breg0 ... DW_OP_breg31:
        return register_value(machine, op->atom - DW_OP_breg0) + op->number;
    case DW_OP_dup:                      return peek(machine, 0);
    case DW_OP_over:                     return peek(machine, 1);
    case DW_OP_pick:                     return peek(machine, op->number);
    case DW_OP_deref:                    return load(machine, pop(machine), CP_POINTER_SIZE);
    case DW_OP_deref_size:               return load(machine, pop(machine), op->number);
    case DW_OP_plus_uconst:              return pop(machine) + op->number;
    case DW_OP_neg:                      return -pop(machine);
    case DW_OP_not:                      return ~pop(machine);
    case DW_OP_abs: {
        uint64_t value = pop(machine);
        return cp_min(value, -value);
    }
    default:
        return combine(machine, op->atom);
    }
}
/* clang-format on */

static void execute(struct machine *machine, const Dwarf_Op *op)
{
    switch (op->atom) {
    case DW_OP_nop:
    case DW_OP_stack_value:
        break;
    case DW_OP_drop:
        pop(machine);
        break;
    case DW_OP_swap:
        rotate(machine, 2);
        break;
    case DW_OP_rot:
        rotate(machine, 3);
        break;
    case DW_OP_skip:
    case DW_OP_bra:
        if (op->atom == DW_OP_skip || pop(machine))
            branch(machine, op);
        break;
    default:
        push(machine, compute(machine, op));
    }
}

uint64_t cp_expression_evaluate(struct cp_expression expression,
                                const struct cp_expression_frame *frame, struct cp_reader *reader)
{
    struct machine machine = {.expression = expression, .frame = frame, .reader = reader};
    for (size_t steps = 0; machine.next < expression.count && !machine.failed; steps++) {
        execute(&machine, &expression.ops[machine.next++]);
        machine.failed |= steps == STEPS_MAX;
    }
    uint64_t result = pop(&machine);
    if (machine.failed)
        cp_reader_reject(reader, frame->cfa);
    return result;
}
