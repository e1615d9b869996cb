/* The runtime's assembly stubs on arm64: vm/arm64/asmhelpers.S, and context2.S and
 * callsignalhandlerwrapper.S in pal/src/arch/arm64. */
#include "arch/arm64.h"
#include "coreclr/stubs.h"
#include "coreclr/transitions.h"

enum {
    SIZE = CP_ARM64_INSTRUCTION_SIZE,
    X16 = 16,
    X17 = 17,
};

static const uint8_t CALLEE_SAVED[] = {CP_ARM64_FP, CP_ARM64_LR, 19, 20, 21, 22,
                                       23,          24,          25, 26, 27, 28};
static const uint8_t CAPTURED[] = {19, 20, 21, 22, 23, 24, 25, 26, 27, 28, CP_ARM64_FP};
static const uint8_t RETURNED[] = {CP_X0, CP_X1, CP_X2};

struct form {
    uint32_t mask, bits;
};

static const struct form RET = {0xffffffff, 0xd65f03c0};        /* ret */
static const struct form BR = {0xfffffc1f, 0xd61f0000};         /* br xN */
static const struct form B = {0xfc000000, 0x14000000};          /* b label */
static const struct form PUSH_FRAME = {0xffc07fff, 0xa9807bfd}; /* stp fp, lr, [sp, #-N]! */
static const struct form POP_FRAME = {0xffe07fff, 0xa8c07bfd};  /* ldp fp, lr, [sp], #N */
static const struct form LOAD_PAIR = {0xffe003e0, 0xa94003e0};  /* ldp xA, xB, [sp, #N] */

static bool is(uint32_t word, struct form form)
{
    return (word & form.mask) == form.bits;
}

static bool read_code(struct cp_memory *memory, uint64_t address, uint32_t *words, size_t count)
{
    struct cp_reader reader = cp_reader_over(memory);
    cp_read_bytes(&reader, address, words, count * SIZE);
    return !reader.status;
}

static struct cp_memory *code_of(struct cp_clr *clr)
{
    return cp_snapshot_for_unwinding(clr->runtime.snapshot, true);
}

static uint64_t find_hijack(struct cp_memory *memory, uint64_t pc)
{
    /* OnHijackTripThread, after it has pushed its frame. */
    static const uint32_t SAVES[] = {
        0x910003fd, /* mov fp, sp */
        0xa90153f3, /* stp x19, x20, [sp, #16] */
        0xa9025bf5, /* stp x21, x22, [sp, #32] */
        0xa90363f7, /* stp x23, x24, [sp, #48] */
        0xa9046bf9, /* stp x25, x26, [sp, #64] */
        0xa90573fb, /* stp x27, x28, [sp, #80] */
        0xa90607e0, /* stp x0, x1, [sp, #96] */
    };
    enum {
        LENGTH_MAX = 32
    };
    uint32_t code[LENGTH_MAX + 1 + CP_COUNT_OF(SAVES)];
    if (!read_code(memory, pc - (uint64_t)LENGTH_MAX * SIZE, code, CP_COUNT_OF(code)))
        return 0;
    for (uint64_t back = 0; back <= LENGTH_MAX; back++) {
        const uint32_t *start = &code[LENGTH_MAX - back];
        if (back && is(*start, RET))
            break;
        if (is(*start, PUSH_FRAME) && memcmp(start + 1, SAVES, sizeof(SAVES)) == 0)
            return pc - back * SIZE;
    }
    return 0;
}

/* Any frame may keep its return address at its bottom, so only the code tells. */
static bool is_fault_frame(struct cp_clr *clr, const struct cp_registers *callee,
                           const struct cp_registers *caller)
{
    /* CallSignalHandlerWrapper0 or 8, where the handler would return to. */
    static const struct form WRAPPER[] = {
        {0xffffffff, 0xa9407bfd}, /* ldp fp, lr, [sp] */
        {0xffffdfff, 0x910243ff}, /* add sp, sp, #144 or #152 */
    };
    uint32_t code[CP_COUNT_OF(WRAPPER)];
    return caller->saved_at[CP_ARM64_PC] == callee->value[CP_ARM64_SP] + CP_POINTER_SIZE &&
           read_code(code_of(clr), callee->value[CP_ARM64_PC], code, CP_COUNT_OF(code)) &&
           is(code[0], WRAPPER[0]) && is(code[1], WRAPPER[1]);
}

enum {
    WINDOW = 16 /* instructions, from the one before pc */
};

/* From .NET 11 the hijack stub authenticates lr, between popping its frame and returning. */
static const struct form SKIP_AUTHENTICATION = {0xffffffff, 0xb4000050}; /* cbz x16, 1f */
static const struct form AUTHENTICATE = {0xffffffff, 0xdac1121e};        /* autia lr, x16; 1: */

static bool leaves_function(uint32_t word)
{
    return is(word, RET) || is(word, BR) || is(word, B) || is(word, SKIP_AUTHENTICATION);
}

static uint64_t pair_offset(uint32_t word)
{
    return (uint64_t)(word >> 15 & 0x3f) * CP_POINTER_SIZE;
}

static void load_pair(struct cp_reader *reader, uint32_t word, uint64_t address,
                      struct cp_registers *registers)
{
    unsigned numbers[] = {word & 0x1f, word >> 10 & 0x1f};
    for (size_t i = 0; i < CP_COUNT_OF(numbers); i++) {
        if (numbers[i] <= CP_ARM64_LR)
            cp_register_load(registers, numbers[i], reader, address + i * CP_POINTER_SIZE);
    }
}

/* The rules of every stub measure its frame from fp, even after the epilogue has moved sp or given
 * fp back to the caller. So the rest of an epilogue is acted out: pairs of registers are loaded,
 * the frame is popped, and the stub returns or jumps on. */
static bool finish_epilogue(struct cp_clr *clr, const uint32_t code[WINDOW],
                            struct cp_registers *registers)
{
    struct cp_reader reader = cp_reader_over(&clr->runtime.snapshot->memory);
    bool is_popped = is(code[1], RET) || is(code[1], AUTHENTICATE) ||
                     (is(code[0], POP_FRAME) && leaves_function(code[1]));
    if (!is_popped) {
        size_t pop = 1;
        while (pop < WINDOW - 2 && is(code[pop], LOAD_PAIR))
            pop++;
        if (!is(code[pop], POP_FRAME) || !leaves_function(code[pop + 1]))
            return false;
        uint64_t sp = registers->value[CP_ARM64_SP];
        for (size_t i = 1; i < pop; i++)
            load_pair(&reader, code[i], sp + pair_offset(code[i]), registers);
        load_pair(&reader, code[pop], sp, registers);
        cp_register_set(registers, CP_ARM64_SP, sp + pair_offset(code[pop]), 0);
    }
    cp_arm64_return(&reader, registers);
    return !reader.status;
}

/* RtlRestoreContext resumes a saved context, as after a catch, and its rules say that it changes
 * nothing. It keeps the context in x16 while it loads the callee-saved registers. */
static bool finish_resuming(struct cp_clr *clr, const uint32_t code[WINDOW],
                            struct cp_registers *registers)
{
    static const uint32_t JUMP[] = {
        0xa9504610, /* ldp x16, x17, [x16, #256] */
        0x9100021f, /* mov sp, x16 */
        0xd61f0220, /* br x17 */
    };
    if (!cp_register_known(registers, X16) || !cp_register_known(registers, X17))
        return false;
    bool has_loaded =
        memcmp(code, JUMP, sizeof(JUMP)) == 0 || memcmp(code, JUMP + 1, sizeof(JUMP) - SIZE) == 0;
    if (has_loaded) {
        cp_register_set(registers, CP_ARM64_SP, registers->value[X16], 0);
        cp_register_set(registers, CP_ARM64_PC, registers->value[X17], 0);
        return true;
    }
    /* Within the window the function only loads general registers. */
    for (size_t i = 1; i + CP_COUNT_OF(JUMP) <= WINDOW; i++) {
        if (memcmp(&code[i], JUMP, sizeof(JUMP)) == 0)
            return cp_clr_context_registers(clr, registers->value[X16], registers);
    }
    return false;
}

static bool correct_rules(struct cp_clr *clr, const struct cp_registers *callee,
                          struct cp_clr_position *caller)
{
    uint32_t code[WINDOW];
    if (!read_code(code_of(clr), callee->value[CP_ARM64_PC] - SIZE, code, WINDOW))
        return false;
    struct cp_clr_position returned = {.registers = *callee};
    if (finish_epilogue(clr, code, &returned.registers)) {
        *caller = returned;
        return true;
    }
    struct cp_clr_position resumed = {.registers = *callee, .interrupted = true};
    if (!finish_resuming(clr, code, &resumed.registers))
        return false;
    resumed.registers.known &= cp_cpu_arm64.callee_saved | CP_REGISTER_BIT(CP_ARM64_LR) |
                               CP_REGISTER_BIT(CP_ARM64_SP) | CP_REGISTER_BIT(CP_ARM64_PC);
    *caller = resumed;
    return true;
}

const struct cp_clr_stubs cp_clr_stubs_arm64 = {
    .callee_saved = {CALLEE_SAVED, CP_COUNT_OF(CALLEE_SAVED)},
    .captured = {CAPTURED, CP_COUNT_OF(CAPTURED)},
    .returned = {RETURNED, CP_COUNT_OF(RETURNED)},
    .first_place = CP_X19,
    .find_hijack = find_hijack,
    .is_fault_frame = is_fault_frame,
    .correct_rules = correct_rules,
};
