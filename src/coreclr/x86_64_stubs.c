/* The runtime's assembly stubs on x86-64: vm/amd64 and pal/src/arch/amd64. */
#include "arch/x86_64.h"
#include "coreclr/code.h"
#include "coreclr/stubs.h"
#include "coreclr/transitions.h"

static const uint8_t CALLEE_SAVED[] = {CP_R12, CP_R13, CP_R14, CP_R15, CP_RBX, CP_RBP};
static const uint8_t RETURNED[] = {CP_RAX, CP_RDX, CP_RCX};

enum {
    STUB_SIZE_MAX = 256,
    PUSHES_SIZE_MAX = 16,
};

/* A stub is known by the code that it starts and ends with. */
struct stub_form {
    const char *pushes, *last_pops;
    size_t size_max;
};

/* PUSH_CALLEE_SAVED_REGISTERS (pal/inc/unixasmmacrosamd64.inc) after its rbp, in an order that no
 * compiler uses: push rbx; push r15; push r14; push r13; push r12. */
#define CALLEE_SAVED_PUSHES "\x53\x41\x57\x41\x56\x41\x55\x41\x54"

/* Those pushes ... pop r15; pop rbx; pop rbp */
static const struct stub_form SAVING_STUB = {CALLEE_SAVED_PUSHES, "\x41\x5f\x5b\x5d",
                                             STUB_SIZE_MAX};

/* OnHijackTripThread: push rax; push rbp; those pushes ... pop rbx; pop rbp; ret */
static const struct stub_form HIJACK_STUB = {"\x50\x55" CALLEE_SAVED_PUSHES, "\x5b\x5d\xc3", 80};

/* Where the pushes start, if they do so at or before pc and the last pops do not lie between; or 0.
 */
static uint64_t find_stub(struct cp_memory *memory, uint64_t pc, const struct stub_form *form)
{
    uint8_t code[STUB_SIZE_MAX + PUSHES_SIZE_MAX];
    size_t pushes_size = strlen(form->pushes);
    const uint8_t *at_pc = code + form->size_max, *end = at_pc + pushes_size;
    struct cp_reader reader = cp_reader_over(memory);
    cp_read_bytes(&reader, pc - form->size_max, code, (size_t)(end - code));
    for (const uint8_t *start = code;
         !reader.status &&
         (start = memmem(start, (size_t)(end - start), form->pushes, pushes_size));
         start++) {
        size_t distance = (size_t)(at_pc - start);
        if (!memmem(start, distance, form->last_pops, strlen(form->last_pops)))
            return pc - distance;
    }
    return 0;
}

static uint64_t find_hijack(struct cp_memory *code, uint64_t pc)
{
    return find_stub(code, pc, &HIJACK_STUB);
}

/* Some then use the registers, or let a collection update the copies. */
static bool hides_pushes(struct cp_memory *code, uint64_t pc)
{
    uint64_t start = find_stub(code, pc, &SAVING_STUB);
    return start && pc - start >= strlen(SAVING_STUB.pushes);
}

/* Nowhere else does the red zone lie between a return address and its owner. */
static bool is_fault_frame(CP_UNUSED struct cp_clr *clr,
                           CP_UNUSED const struct cp_registers *callee,
                           const struct cp_registers *caller)
{
    uint64_t slot = caller->saved_at[CP_RIP];
    return slot && slot + cp_cpu_x86_64.red_zone < caller->value[CP_RSP];
}

/* One stub resumes managed code from a saved context, as after a catch, and never returns. Its
 * rules have the frame end at a frame pointer that it never sets. */
static bool correct_rules(struct cp_clr *clr, const struct cp_registers *callee,
                          struct cp_clr_position *caller)
{
    if (caller->registers.value[CP_RSP] != callee->value[CP_RBP] ||
        caller->registers.value[CP_RBP] == callee->value[CP_RBP])
        return false;

    /* Where it keeps the context, and where it gets it. */
    static const unsigned holders[] = {CP_R10, CP_RDI};
    for (size_t i = 0; i < CP_COUNT_OF(holders); i++) {
        struct cp_registers resumed;
        const struct cp_clr_code *code;
        if (cp_register_known(callee, holders[i]) &&
            cp_clr_context_registers(clr, callee->value[holders[i]], &resumed) &&
            resumed.value[CP_RSP] >= callee->value[CP_RSP] &&
            !cp_clr_code_find(clr, resumed.value[CP_RIP], &code, NULL) &&
            clr_code_is_method(code)) {
            resumed.known &=
                cp_cpu_x86_64.callee_saved | CP_REGISTER_BIT(CP_RIP) | CP_REGISTER_BIT(CP_RSP);
            *caller = (struct cp_clr_position){.registers = resumed, .interrupted = true};
            return true;
        }
    }
    return false;
}

const struct cp_clr_stubs cp_clr_stubs_x86_64 = {
    .callee_saved = {CALLEE_SAVED, CP_COUNT_OF(CALLEE_SAVED)},
    .captured = {CALLEE_SAVED, CP_COUNT_OF(CALLEE_SAVED)},
    .returned = {RETURNED, CP_COUNT_OF(RETURNED)},
    .push_max = 4,
    .find_hijack = find_hijack,
    .is_fault_frame = is_fault_frame,
    .correct_rules = correct_rules,
    .hides_pushes = hides_pushes,
};
