#include "coreclr/assembly_stubs.h"

#include "coreclr/code.h"
#include "coreclr/transitions.h"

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

uint64_t cp_clr_stub_find_hijack(struct cp_clr *clr, uint64_t pc)
{
    if (!cp_range_contains(clr->runtime.identity.image.range, pc))
        return 0;
    return find_stub(cp_snapshot_for_unwinding(clr->runtime.snapshot, true), pc, &HIJACK_STUB);
}

static bool is_between_pushes_and_pops(struct cp_clr *clr, uint64_t pc)
{
    uint64_t start = find_stub(&clr->runtime.snapshot->memory, pc, &SAVING_STUB);
    return start && pc - start >= strlen(SAVING_STUB.pushes);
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
