#include "mono/operands.h"

enum {
    CODE_MAX = 8192,
    FUNCTION_MAX = 256, /* in one search */
};

/* The functions of one search, in the order in which they were met. */
struct queue {
    struct function {
        uint64_t start, size; /* the size is 0 if unknown */
        unsigned depth;
    } items[FUNCTION_MAX];
    size_t count;
};

static void enqueue(struct queue *queue, uint64_t start, unsigned depth)
{
    for (size_t i = 0; i < queue->count; i++) {
        if (queue->items[i].start == start)
            return;
    }
    if (queue->count < FUNCTION_MAX)
        queue->items[queue->count++] = (struct function){start, 0, depth};
}

/* Position-independent code refers to data relative to RIP, and other code by plain numbers. */
static uint64_t address_of(const cs_insn *instruction, const cs_x86_op *operand)
{
    if (operand->type == X86_OP_IMM)
        return (uint64_t)operand->imm;
    if (operand->type != X86_OP_MEM)
        return 0;
    uint64_t next = instruction->address + instruction->size;
    return (uint64_t)operand->mem.disp + (operand->mem.base == X86_REG_RIP ? next : 0);
}

static uint64_t test_operands(const struct cp_mono_operand_search *search,
                              const cs_insn *instruction)
{
    const cs_x86 *x86 = &instruction->detail->x86;
    for (size_t i = 0; i < x86->op_count; i++) {
        uint64_t address = address_of(instruction, &x86->operands[i]);
        if ((!search->width || search->width == x86->operands[i].size) &&
            cp_range_contains(search->image, address) && search->test(search->context, address))
            return address;
    }
    return 0;
}

static uint64_t search_function(struct cp_decoder *decoder,
                                const struct cp_mono_operand_search *search,
                                struct function function, struct queue *queue)
{
    uint8_t buffer[CODE_MAX];
    struct cp_reader reader = cp_reader_over(search->memory);
    struct cp_span code = cp_read_some(&reader, function.start, buffer,
                                       function.size ? cp_min(function.size, CODE_MAX) : CODE_MAX);
    struct cp_range inside = {function.start, function.start + code.size};
    /* Code of unknown size ends at the first return or jump that no branch leads past. */
    uint64_t reach = function.start + function.size;
    const cs_insn *instruction;

    for (uint64_t address = function.start;
         (instruction = cp_decoder_next(decoder, &code, &address));) {
        const cs_x86_op *first = &instruction->detail->x86.operands[0];
        bool jumps = cp_instruction_is(instruction, X86_GRP_JUMP);
        if ((jumps || cp_instruction_is(instruction, X86_GRP_CALL)) && first->type == X86_OP_IMM) {
            uint64_t target = (uint64_t)first->imm;
            if (jumps && cp_range_contains(inside, target))
                reach = cp_max(reach, target);
            else if (function.depth && cp_range_contains(search->image, target))
                enqueue(queue, target, function.depth - 1);
        } else {
            uint64_t found = test_operands(search, instruction);
            if (found)
                return found;
        }
        if (address > reach && (instruction->id == X86_INS_RET || instruction->id == X86_INS_JMP))
            break;
    }
    return 0;
}

uint64_t cp_mono_find_operand(struct cp_decoder *decoder,
                              const struct cp_mono_operand_search *search, struct cp_range function,
                              unsigned depth)
{
    struct queue queue = {{{function.start, function.end - function.start, depth}}, 1};
    uint64_t found = 0;
    for (size_t i = 0; i < queue.count && !found; i++)
        found = search_function(decoder, search, queue.items[i], &queue);
    return found;
}
