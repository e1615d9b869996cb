#include "unwind/code_flow.h"

#include "arch/x86_64.h"
#include "base/map.h"
#include "base/shortage.h"

enum {
    INSTRUCTION_SIZE_MAX = 15,
    STEP_MAX = 4096, /* instructions in one search */
    BRANCH_MAX = 64, /* that wait their turn */
    PROLOGUE_MAX = 32,
};

typedef struct cp_frame_place place;

/* One way through the code. */
struct path {
    uint64_t pc;
    place sp, fp;
    place sp_at_call;              /* the last one */
    place pushed[CP_REGISTER_MAX]; /* on this path, so the stack does not hold it yet */
    struct cp_frame_shape shape;
};

enum outcome {
    GOES_ON,
    RETURNS,
    ENDS,
};

static const cs_insn *decode(struct cp_decoder *decoder, struct cp_memory *memory, uint64_t *pc)
{
    uint8_t buffer[INSTRUCTION_SIZE_MAX];
    struct cp_reader reader = cp_reader_over(memory);
    struct cp_span bytes = cp_read_some(&reader, *pc, buffer, sizeof(buffer));
    return cp_decoder_next(decoder, &bytes, pc);
}

static bool is_register(const cs_x86_op *operand, x86_reg name)
{
    return operand->type == X86_OP_REG && operand->reg == name;
}

/* The number of a register that survives calls, or else of sp. */
static unsigned kept_register(const cs_x86_op *operand)
{
    static const x86_reg names[] = {
        [CP_RBX] = X86_REG_RBX, [CP_RBP] = X86_REG_RBP, [CP_R12] = X86_REG_R12,
        [CP_R13] = X86_REG_R13, [CP_R14] = X86_REG_R14, [CP_R15] = X86_REG_R15,
    };
    for (unsigned number = 0; number < CP_COUNT_OF(names); number++) {
        if (is_register(operand, names[number]))
            return number;
    }
    return CP_RSP;
}

static place moved(place from, int64_t distance)
{
    return (place){from.base, (int64_t)((uint64_t)from.offset + (uint64_t)distance)};
}

static void pop(struct path *path, unsigned number)
{
    place pushed = path->pushed[number];
    if (number != CP_RSP && (pushed.base != path->sp.base || pushed.offset != path->sp.offset))
        path->shape.saved[number] = path->sp;
    path->sp = moved(path->sp, CP_POINTER_SIZE);
}

static place new_sp(const struct path *path, const cs_insn *instruction)
{
    const cs_x86_op *from = &instruction->detail->x86.operands[1];
    if (from->type == X86_OP_IMM && instruction->id == X86_INS_ADD)
        return moved(path->sp, from->imm);
    if (from->type == X86_OP_IMM && instruction->id == X86_INS_SUB)
        return moved(path->sp, -from->imm);
    if (instruction->id == X86_INS_MOV && is_register(from, X86_REG_RBP))
        return path->fp;
    if (instruction->id == X86_INS_LEA && from->mem.base == X86_REG_RBP && !from->mem.index)
        return moved(path->fp, from->mem.disp);
    return (place){CP_PLACE_NONE, 0};
}

/* What an instruction does to the stack. */
static void follow_stack(struct path *path, const cs_insn *instruction)
{
    const cs_x86 *x86 = &instruction->detail->x86;
    const cs_x86_op *first = &x86->operands[0];
    if (instruction->id == X86_INS_PUSH) {
        path->sp = moved(path->sp, -CP_POINTER_SIZE);
        path->pushed[kept_register(first)] = path->sp;
    } else if (instruction->id == X86_INS_POP) {
        pop(path, kept_register(first));
    } else if (instruction->id == X86_INS_LEAVE) {
        path->sp = path->fp;
        pop(path, CP_RBP);
    } else if (x86->op_count == 2 && instruction->id != X86_INS_CMP) {
        if (is_register(first, X86_REG_RSP))
            path->sp = new_sp(path, instruction);
        else if (instruction->id == X86_INS_MOV && is_register(first, X86_REG_RBP) &&
                 is_register(&x86->operands[1], X86_REG_RSP))
            path->fp = path->sp;
    }
}

/* `*branch` is set to the other way that a conditional jump may go. */
static enum outcome follow(struct path *path, const cs_insn *instruction, uint64_t *branch)
{
    if (!instruction || instruction->id == X86_INS_HLT || instruction->id == X86_INS_UD2)
        return ENDS;
    if (instruction->id == X86_INS_RET) {
        /* A function that calls has a frame. Else that call never returned, and we have run on into
         * the next function. */
        bool strayed =
            path->sp_at_call.base == path->sp.base && path->sp.offset <= path->sp_at_call.offset;
        return strayed || path->sp.base == CP_PLACE_NONE ? ENDS : RETURNS;
    }
    if (cp_instruction_is(instruction, X86_GRP_JUMP)) {
        const cs_x86_op *target = &instruction->detail->x86.operands[0];
        if (target->type != X86_OP_IMM)
            return ENDS;
        *(instruction->id == X86_INS_JMP ? &path->pc : branch) = (uint64_t)target->imm;
    } else if (instruction->id == X86_INS_CALL) {
        if (path->sp_at_call.base != path->sp.base || path->sp.offset > path->sp_at_call.offset)
            path->sp_at_call = path->sp;
    } else {
        follow_stack(path, instruction);
    }
    return GOES_ON;
}

struct search {
    struct path waiting[BRANCH_MAX];
    size_t waiting_count;
    struct cp_map seen;
};

static bool search_return(struct search *search, struct cp_decoder *decoder,
                          struct cp_memory *memory, struct cp_range code,
                          struct cp_frame_shape *shape)
{
    unsigned steps = 0;
    while (search->waiting_count) {
        struct path path = search->waiting[--search->waiting_count];
        enum outcome outcome = GOES_ON;
        while (outcome == GOES_ON && cp_range_contains(code, path.pc) &&
               !cp_map_get(&search->seen, path.pc)) {
            if (++steps > STEP_MAX || !cp_map_put(&search->seen, path.pc, search))
                return false;
            uint64_t branch = 0;
            outcome = follow(&path, decode(decoder, memory, &path.pc), &branch);
            if (branch && search->waiting_count < BRANCH_MAX) {
                search->waiting[search->waiting_count] = path;
                search->waiting[search->waiting_count++].pc = branch;
            }
        }
        if (outcome == RETURNS) {
            *shape = path.shape;
            shape->saved[CP_RIP] = path.sp;
            return true;
        }
    }
    return false;
}

bool cp_frame_shape_ahead(struct cp_decoder *decoder, struct cp_memory *memory,
                          struct cp_range code, uint64_t pc, bool interrupted,
                          struct cp_frame_shape *shape)
{
    CP_AUTO_FREE struct search *search = cp_allocated(calloc(1, sizeof(*search)));
    if (!search)
        return false;
    search->waiting[search->waiting_count++] = (struct path){
        .pc = pc,
        .sp = {CP_PLACE_FROM_SP, 0},
        .fp = {CP_PLACE_FROM_FP, 0},
        .sp_at_call = {interrupted ? CP_PLACE_NONE : CP_PLACE_FROM_SP, 0},
    };
    bool found = search_return(search, decoder, memory, code, shape);
    cp_map_deinit(&search->seen);
    return found;
}

bool cp_frame_shape_from_prologue(struct cp_decoder *decoder, struct cp_memory *memory,
                                  uint64_t function, uint64_t pc, struct cp_frame_shape *shape)
{
    struct path path = {.pc = function, .sp = {CP_PLACE_FROM_SP, 0}};
    for (unsigned steps = 0; path.pc != pc && steps < PROLOGUE_MAX; steps++) {
        const cs_insn *instruction = decode(decoder, memory, &path.pc);
        if (!instruction || path.pc > pc)
            return false;
        if (instruction->id == X86_INS_CALL || cp_instruction_is(instruction, X86_GRP_JUMP))
            break;
        follow_stack(&path, instruction);
    }
    path.pushed[CP_RSP] = (place){CP_PLACE_NONE, 0};
    path.pushed[CP_RIP] = (place){CP_PLACE_FROM_SP, 0};
    for (unsigned number = 0; number < CP_REGISTER_MAX; number++)
        shape->saved[number] = moved(path.pushed[number], -path.sp.offset);
    return path.sp.base == CP_PLACE_FROM_SP;
}

void cp_frame_shape_apply(const struct cp_frame_shape *shape, struct cp_reader *reader,
                          struct cp_registers *registers)
{
    const struct cp_registers callee = *registers;
    registers->known &= cp_cpu_x86_64.callee_saved;
    for (unsigned number = 0; number < CP_REGISTER_MAX; number++) {
        place saved = shape->saved[number];
        unsigned base = saved.base == CP_PLACE_FROM_FP ? CP_RBP : CP_RSP;
        if (saved.base == CP_PLACE_NONE)
            continue;
        if (!cp_register_known(&callee, base))
            cp_reader_reject(reader, callee.value[CP_RIP]);
        cp_register_load(registers, number, reader, callee.value[base] + (uint64_t)saved.offset);
    }
    cp_register_set(registers, CP_RSP, registers->saved_at[CP_RIP] + CP_POINTER_SIZE, 0);
}

bool cp_code_runs_thread(struct cp_decoder *decoder, struct cp_memory *memory, uint64_t pc)
{
    enum {
        DIRECT_CALL_SIZE = 5
    };
    uint64_t at = pc - DIRECT_CALL_SIZE;
    const cs_insn *before = decode(decoder, memory, &at);
    if (before && before->id == X86_INS_CALL && at == pc)
        return false;
    const cs_insn *move = decode(decoder, memory, &pc);
    const cs_x86_op *result = move ? &move->detail->x86.operands[1] : NULL;
    if (!move || move->detail->x86.op_count != 2 ||
        !(is_register(result, X86_REG_RAX) || is_register(result, X86_REG_EAX)))
        return false;
    const cs_insn *call = decode(decoder, memory, &pc);
    return call && call->id == X86_INS_CALL;
}
