#include "unwind/rules.h"

#include <dwarf.h>

#include "base/allocation.h"

static cp_status keep(const Dwarf_Op *ops, size_t count, struct cp_arena *arena,
                      struct cp_expression *expression)
{
    if (count == 0)
        return CLRPEEK_OK;
    if (count > CP_EXPRESSION_OPS_MAX)
        return CLRPEEK_LIMIT;
    *expression = (struct cp_expression){cp_arena_copy(arena, ops, count * sizeof(*ops)), count};
    return expression->ops ? CLRPEEK_OK : CLRPEEK_NO_MEMORY;
}

static cp_status copy_rules(Dwarf_Frame *frame, const struct cp_cpu *cpu, struct cp_arena *arena,
                            struct cp_frame_rules *rules)
{
    int return_column = dwarf_frame_info(frame, NULL, NULL, &rules->signal_frame);
    Dwarf_Op *ops;
    size_t count;
    if (return_column < 0 || dwarf_frame_cfa(frame, &ops, &count) != 0)
        return CLRPEEK_CORRUPT;
    cp_status status = keep(ops, count, arena, &rules->cfa);

    for (unsigned number = 0; number < cpu->register_count && !status; number++) {
        Dwarf_Op room[3];
        int column = number == cpu->pc ? return_column : (int)number;
        if (dwarf_frame_register(frame, column, room, &ops, &count) != 0)
            return CLRPEEK_CORRUPT;
        if (number == cpu->pc && !ops) {
            /* The return address is still in its register. Only an undefined one ends a stack. */
            room[0] = (Dwarf_Op){.atom = DW_OP_regx, .number = (Dwarf_Word)column};
            ops = room;
            count = 1;
        }
        status = keep(ops, count, arena, &rules->registers[number]);
    }
    return status;
}

cp_status cp_frame_rules_find(Dwarf_CFI *cfi, uint64_t bias, uint64_t pc, const struct cp_cpu *cpu,
                              struct cp_arena *arena, const struct cp_frame_rules **found)
{
    CP_WATCH_FOR_ENOMEM();
    Dwarf_Frame *frame;
    if (!cfi || dwarf_cfi_addrframe(cfi, pc - bias, &frame) != 0)
        return CLRPEEK_NOT_FOUND;
    struct cp_frame_rules *rules = cp_arena_new(arena, struct cp_frame_rules, 1);
    cp_status status = rules ? copy_rules(frame, cpu, arena, rules) : CLRPEEK_NO_MEMORY;
    free(frame);
    if (!status) {
        rules->bias = bias;
        *found = rules;
    }
    return status;
}

static void recover(struct cp_expression rule, const struct cp_expression_frame *frame,
                    struct cp_reader *reader, unsigned number, struct cp_registers *caller)
{
    uint64_t result = cp_expression_evaluate(rule, frame, reader);
    const Dwarf_Op *last = &rule.ops[rule.count - 1];
    if (last->atom == DW_OP_stack_value)
        cp_register_set(caller, number, result, 0);
    else if (last->atom == DW_OP_regx && last->number < CP_REGISTER_MAX)
        cp_register_set(caller, number, result, frame->registers->saved_at[last->number]);
    else
        cp_register_load(caller, number, reader, result);
}

/* glibc's _dl_runtime_resolve is entered with lr and another word pushed by the linkage table, and
 * its rules leave those out of its frame. No true frame ends below sp, or below its saved lr. */
static void mend_resolver_frame(const struct cp_cpu *cpu, const struct cp_registers *callee,
                                struct cp_registers *caller)
{
    const uint64_t pushed = (uint64_t)2 * CP_POINTER_SIZE;
    uint64_t *sp = &caller->value[cpu->sp];
    if (caller->saved_at[cpu->pc] == *sp + CP_POINTER_SIZE ||
        *sp + pushed == callee->value[cpu->sp])
        *sp += pushed;
}

enum cp_native_step cp_frame_rules_apply(const struct cp_frame_rules *rules,
                                         const struct cp_cpu *cpu, struct cp_reader *reader,
                                         const struct cp_registers *callee,
                                         struct cp_registers *caller)
{
    if (!rules->registers[cpu->pc].count)
        return CP_NATIVE_OUTERMOST;
    struct cp_expression_frame frame = {callee, callee->value[cpu->sp], rules->bias};
    frame.cfa = cp_expression_evaluate(rules->cfa, &frame, reader);

    /* libdw's defaults preserve some wrong registers, so the CPU table decides instead. */
    *caller = *callee;
    caller->known &= cpu->callee_saved;
    cp_register_set(caller, cpu->sp, frame.cfa, 0);

    for (unsigned number = 0; number < cpu->register_count; number++) {
        if (!rules->registers[number].count)
            continue;
        /* Losing any other register matters only if a later frame needs it. */
        struct cp_reader optional = cp_reader_over(reader->memory);
        bool essential = number == cpu->pc || number == cpu->sp;
        recover(rules->registers[number], &frame, essential ? reader : &optional, number, caller);
        /* An epilogue's rules still name the slots that it has popped, which a sample lacks. */
        bool is_popped = callee->value[cpu->sp] - optional.bad_address - 1 < cpu->red_zone;
        if (optional.status && is_popped && cp_register_known(callee, number))
            cp_register_set(caller, number, callee->value[number], callee->saved_at[number]);
        else if (optional.status)
            caller->known &= ~CP_REGISTER_BIT(number);
    }
    if (rules->signal_frame)
        return CP_NATIVE_INTERRUPTED;
    if (cpu->lr != CP_NO_REGISTER) {
        caller->known &= ~CP_REGISTER_BIT(cpu->lr); /* the call overwrote it */
        mend_resolver_frame(cpu, callee, caller);
    }
    return caller->value[cpu->pc] ? CP_NATIVE_CALLER : CP_NATIVE_OUTERMOST;
}

static bool is_offset_from(const Dwarf_Op *ops, size_t count, unsigned number)
{
    return count == 1 && ops->atom == DW_OP_bregx && ops->number == number;
}

bool cp_frame_rules_need_fp(const struct cp_frame_rules *rules, const struct cp_cpu *cpu)
{
    return is_offset_from(rules->cfa.ops, rules->cfa.count, cpu->fp);
}

/* Where one row ends with the frame at some distance from sp, and the next begins with it at the
 * same distance from fp, the two registers are equal. */
uint64_t cp_frame_rules_find_fp_setup(Dwarf_CFI *cfi, uint64_t bias, uint64_t pc,
                                      const struct cp_cpu *cpu)
{
    enum {
        ROW_MAX = 256
    };
    CP_WATCH_FOR_ENOMEM();
    Dwarf_Op later = {0};
    Dwarf_Addr address = pc - bias;
    for (unsigned rows = 0; cfi && rows < ROW_MAX; rows++, address--) {
        CP_AUTO_FREE Dwarf_Frame *frame = NULL;
        Dwarf_Op *ops;
        size_t count;
        if (dwarf_cfi_addrframe(cfi, address, &frame) != 0 ||
            dwarf_frame_cfa(frame, &ops, &count) != 0 || count != 1)
            return 0;
        if (is_offset_from(ops, count, cpu->sp) && is_offset_from(&later, 1, cpu->fp) &&
            ops->number2 == later.number2)
            return address + 1 + bias;
        later = *ops;
        if (dwarf_frame_info(frame, &address, NULL, NULL) < 0)
            return 0;
    }
    return 0;
}
