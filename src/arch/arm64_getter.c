/* Finding what a function returns, or the variable behind that, by acting it out on paper.
 *
 * No one instruction holds a variable's address. It takes `adrp` and then `add` or `ldr`, which a
 * compiler may put far apart, and often a load from the global offset table as well. So no byte
 * pattern will do, and every search uses the machine. */
#include "arch/arm64_machine.h"

enum {
    STEP_MAX = 64,
    LOOP_STEP_MAX = 32 * 1024, /* for a sum over a few thousand heaps */
};

static enum cp_arm64_outcome run(struct cp_arm64_machine *machine, struct cp_memory *memory,
                                 uint64_t pc, const uint64_t arguments[CP_GETTER_ARGUMENTS],
                                 unsigned step_max)
{
    cp_arm64_start(machine, memory, pc);
    for (size_t i = 0; i < CP_GETTER_ARGUMENTS; i++)
        machine->registers[i] = cp_arm64_number(arguments[i]);
    enum cp_arm64_outcome outcome = CP_ARM64_GOES_ON;
    for (unsigned i = 0; i < step_max && outcome == CP_ARM64_GOES_ON; i++)
        outcome = cp_arm64_step(machine);
    return outcome;
}

uint64_t cp_arm64_find_getter_source(struct cp_memory *memory, uint64_t pc,
                                     const uint64_t arguments[CP_GETTER_ARGUMENTS])
{
    struct cp_arm64_machine machine;
    bool returns = run(&machine, memory, pc, arguments, STEP_MAX) == CP_ARM64_RETURNS;
    const struct cp_arm64_value *result = &machine.registers[0];
    return returns && result->kind == CP_ARM64_NUMBER ? result->loaded_from : 0;
}

bool cp_arm64_evaluate_getter(struct cp_memory *memory, uint64_t pc,
                              const uint64_t arguments[CP_GETTER_ARGUMENTS], uint64_t *result)
{
    struct cp_arm64_machine machine;
    bool returns = run(&machine, memory, pc, arguments, LOOP_STEP_MAX) == CP_ARM64_RETURNS;
    *result = machine.registers[0].bits;
    return returns && machine.registers[0].kind == CP_ARM64_NUMBER;
}

/* The very first loads are of the global offset table, the stack protector's word, or an object
 * whose method is about to be called. None of those is returned, or kept across that call.
 *
 *     adrp x8, ...                adrp x8, ...
 *     add  x8, x8, #...           ldr  x8, [x8, #...]
 *     ldar x0, [x8]               ldr  x20, [x8]
 *     ret                         blr  ... */
uint64_t cp_arm64_find_first_load(struct cp_memory *memory, uint64_t pc,
                                  const uint64_t arguments[CP_GETTER_ARGUMENTS])
{
    struct cp_arm64_machine machine;
    enum cp_arm64_outcome outcome = run(&machine, memory, pc, arguments, STEP_MAX);
    if (outcome != CP_ARM64_CALLS)
        return outcome == CP_ARM64_RETURNS ? machine.registers[0].loaded_from : 0;
    uint64_t kept = 0;
    for (unsigned number = CP_X19; number < CP_ARM64_FP; number++) {
        uint64_t source = machine.registers[number].loaded_from;
        if (source && kept)
            return 0;
        kept = source ?: kept;
    }
    return kept;
}

/*     blr  x1                     for a thread-local variable
 *     adrp x1, ...
 *     mov  w0, #number
 *     ldr  x1, [x1, #...]
 *     bl   ... */
uint64_t cp_arm64_find_passed_variable(struct cp_memory *memory, uint64_t pc, uint64_t *number)
{
    struct cp_arm64_machine machine;
    cp_arm64_start(&machine, memory, pc);
    const struct cp_arm64_value *first = &machine.registers[0], *second = &machine.registers[1];
    for (unsigned i = 0; i < STEP_MAX; i++) {
        enum cp_arm64_outcome outcome = cp_arm64_step(&machine);
        if (outcome == CP_ARM64_GOES_ON)
            continue;
        if (outcome != CP_ARM64_CALLS)
            return 0;
        uint32_t call = cp_read_u32(&machine.reader, machine.pc - CP_ARM64_INSTRUCTION_SIZE);
        if (cp_arm64_branch_of(call).kind == CP_ARM64_CALL && first->kind == CP_ARM64_NUMBER &&
            first->bits <= UINT32_MAX && second->kind == CP_ARM64_NUMBER) {
            *number = first->bits;
            return second->bits;
        }
        cp_arm64_pass_call(&machine);
    }
    return 0;
}

/*     f100001f    cmp  A, #0
 *     9a800000    csel R, B, A, eq
 *     f9000040    str  R, [x2] */
static bool prefers(const uint32_t *code)
{
    uint32_t a = cp_arm64_bits(code[0], 5, 5), b = cp_arm64_bits(code[1], 5, 5);
    uint32_t result = cp_arm64_bits(code[1], 0, 5);
    return code[0] == (0xf100001f | a << 5) &&
           code[1] == (0x9a800000 | a << 16 | b << 5 | result) && code[2] == (0xf9000040 | result);
}

/* Where A came from shows when the code since the last branch is acted out. */
uint64_t cp_arm64_find_preferred_source(struct cp_memory *memory, uint64_t pc)
{
    enum {
        SEARCHED = 128,
        PATTERN = 3,
    };
    uint32_t code[SEARCHED];
    struct cp_reader reader = cp_reader_over(memory);
    size_t count = cp_read_some(&reader, pc, code, sizeof(code)).size / sizeof(*code);
    for (size_t at = 0, start = 0; at + PATTERN <= count; at++) {
        if (cp_arm64_branch_of(code[at]).kind)
            start = at + 1;
        if (!prefers(&code[at]))
            continue;
        struct cp_arm64_machine machine;
        cp_arm64_start(&machine, memory, pc + start * CP_ARM64_INSTRUCTION_SIZE);
        for (; start < at; start++) {
            if (cp_arm64_step(&machine) == CP_ARM64_IS_LOST)
                return 0;
        }
        return machine.registers[cp_arm64_bits(code[at], 5, 5)].loaded_from;
    }
    return 0;
}
