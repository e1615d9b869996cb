#include "coreclr/assembly_stubs.h"

#include "coreclr/code.h"
#include "coreclr/transitions.h"

enum {
    STUB_SIZE_MAX = 256
};

/* On x86-64: rbx and then r15 to r12, an order that no compiler uses. The last pops end a stub. */
static const uint8_t PUSHES[] = {0x53, 0x41, 0x57, 0x41, 0x56, 0x41, 0x55, 0x41, 0x54};
static const uint8_t LAST_POPS[] = {0x41, 0x5f, 0x5b, 0x5d};

static bool is_between_pushes_and_pops(struct cp_clr *clr, uint64_t pc)
{
    uint8_t code[STUB_SIZE_MAX];
    struct cp_reader reader = cp_reader_over(&clr->runtime.snapshot->memory);
    cp_read_bytes(&reader, pc - sizeof(code), code, sizeof(code));
    const uint8_t *end = code + sizeof(code);
    for (const uint8_t *at = code; (at = memmem(at, (size_t)(end - at), PUSHES, sizeof(PUSHES)));
         at++) {
        if (!memmem(at, (size_t)(end - at), LAST_POPS, sizeof(LAST_POPS)))
            return !reader.status;
    }
    return false;
}

void cp_clr_stub_recover_pushed(struct cp_clr *clr, uint64_t pc, struct cp_registers *caller)
{
    struct cp_registers pushed = *caller;
    if (!is_between_pushes_and_pops(clr, pc) || !cp_clr_pushed_registers(clr, &pushed))
        return;
    /* The rules are right about this one, and one stub stores it late. */
    unsigned fp = clr->runtime.source->cpu->fp;
    cp_register_set(&pushed, fp, caller->value[fp], caller->saved_at[fp]);
    *caller = pushed;
}

bool cp_clr_stub_recover_resumed(struct cp_clr *clr, const struct cp_registers *callee,
                                 struct cp_registers *caller)
{
    /* Its rules have the frame end at a frame pointer that the stub never sets. */
    const struct cp_cpu *cpu = clr->runtime.source->cpu;
    if (caller->value[cpu->sp] != callee->value[cpu->fp] ||
        caller->value[cpu->fp] == callee->value[cpu->fp])
        return false;

    struct cp_layout_reader reader = clr_reader(clr);
    const enum cp_clr_item holders[] = {CLR_ResumedContextRegister, CLR_ResumedContextArgument};
    for (size_t i = 0; i < CP_COUNT_OF(holders); i++) {
        unsigned holder = cpu->from_encoding[layout_value(&reader, holders[i])];
        struct cp_registers resumed;
        const struct cp_clr_code *code;
        if (cp_register_known(callee, holder) &&
            cp_clr_context_registers(clr, callee->value[holder], &resumed) &&
            resumed.value[cpu->sp] >= callee->value[cpu->sp] &&
            !cp_clr_code_find(clr, resumed.value[cpu->pc], &code, NULL) &&
            clr_code_is_method(code)) {
            resumed.known &=
                cpu->callee_saved | CP_REGISTER_BIT(cpu->pc) | CP_REGISTER_BIT(cpu->sp);
            *caller = resumed;
            return true;
        }
    }
    return false;
}
