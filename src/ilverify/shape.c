/* What can be checked of each instruction without the stack, whether or not it is reachable. */
#include "format/compressed.h"
#include "ilverify/checker.h"

static void reject(struct cp_il_checker *checker, enum cp_il_rule rule)
{
    cp_il_flag(checker, rule);
    checker->is_broken = true;
}

/* A broken constraint leaves the types usable. */
static bool accept(struct cp_il_checker *checker, struct cp_il_fault fault)
{
    if (fault.rule == CP_RULE_NONE)
        return true;
    cp_il_flag_fault(checker, fault);
    checker->is_broken |= fault.rule != CP_RULE_CONSTRAINT;
    return false;
}

static bool is_type_token(uint32_t token)
{
    enum cp_table table = cp_token_table(token);
    return table == CP_TABLE_TYPE_DEF || table == CP_TABLE_TYPE_REF || table == CP_TABLE_TYPE_SPEC;
}

static void check_type_token(struct cp_il_checker *checker)
{
    struct cp_il_worker *worker = checker->worker;
    uint32_t token = checker->at.operand;
    if (!is_type_token(token) || !cp_metadata_has(worker->metadata, token)) {
        reject(checker, CP_RULE_TOKEN);
        return;
    }
    struct cp_il_type *type = cp_il_type_of(worker, worker->metadata, token);
    if (!accept(checker, cp_il_type_fault(worker, type)) || checker->at.opcode == CP_OP_LDTOKEN)
        return;
    if (type->element == CP_ELEMENT_VOID || type->parts.count < type->arity)
        cp_il_flag_types(checker, CP_RULE_TYPE_OPERAND, NULL, type);
    else if (!cp_il_can_access_type(worker, type))
        cp_il_flag(checker, CP_RULE_ACCESS);
}

static void check_member_token(struct cp_il_checker *checker, enum cp_operand operand)
{
    struct cp_il_member *member = cp_il_member_of(checker->worker, checker->at.operand);
    if (!member ||
        (operand != CP_OPERAND_TOKEN && member->is_field != (operand == CP_OPERAND_FIELD)))
        reject(checker, CP_RULE_TOKEN);
    else if (accept(checker, cp_il_member_fault(checker->worker, member)) &&
             operand == CP_OPERAND_METHOD && !member->arguments &&
             member->signature->number >> CP_CALL_ARITY_SHIFT)
        reject(checker, CP_RULE_CALL); /* a generic method without its arguments */
}

static bool is_string_token(const struct cp_metadata *metadata, uint32_t token)
{
    enum {
        STRING_TOKEN = 0x70
    };
    struct cp_cursor entry = cp_cursor_at(metadata->user_strings, cp_token_row(token));
    return token >> CP_ROW_BITS == STRING_TOKEN && cp_compressed_bytes(&entry).data;
}

static void check_signature_token(struct cp_il_checker *checker)
{
    struct cp_il_worker *worker = checker->worker;
    uint32_t row = cp_token_row_in(checker->at.operand, CP_TABLE_SIGNATURE);
    if (!row || !cp_metadata_has(worker->metadata, checker->at.operand))
        reject(checker, CP_RULE_TOKEN);
    else
        accept(checker, cp_il_type_fault(worker, cp_il_signature(worker, worker->metadata,
                                                                 CP_COLUMN_SIGNATURE_BLOB, row,
                                                                 CP_BLOB_METHOD)));
}

static void check_variable(struct cp_il_checker *checker)
{
    struct cp_il_variable_use variable = cp_il_variable_use(&checker->at);
    if (variable.use == CP_USE_NONE)
        return;
    uint32_t count = variable.is_local ? checker->locals.count
                                       : checker->parameters.count + (checker->this_type != NULL);
    if (variable.index >= count)
        reject(checker, CP_RULE_VARIABLE);
    if (!variable.is_local && !variable.index && variable.use != CP_USE_LOAD)
        checker->this_changes = true;
}

static void check_operand(struct cp_il_checker *checker)
{
    enum cp_operand operand = cp_opcodes[checker->at.opcode].operand;
    switch (operand) {
    case CP_OPERAND_STRING:
        if (!is_string_token(checker->worker->metadata, checker->at.operand))
            reject(checker, CP_RULE_TOKEN);
        break;
    case CP_OPERAND_SIGNATURE:
        check_signature_token(checker);
        break;
    case CP_OPERAND_TYPE:
        check_type_token(checker);
        break;
    case CP_OPERAND_TOKEN:
    case CP_OPERAND_METHOD:
    case CP_OPERAND_FIELD:
        if (operand == CP_OPERAND_TOKEN && is_type_token(checker->at.operand))
            check_type_token(checker);
        else
            check_member_token(checker, operand);
        break;
    default:
        check_variable(checker);
    }
}

enum {
    UNALIGNED = 1 << 0,
    VOLATILE = 1 << 1,
    TAIL = 1 << 2,
    CONSTRAINED = 1 << 3,
    READONLY = 1 << 4,
    NO_CHECK = 1 << 5,
};

static unsigned prefix_bit(enum cp_opcode opcode)
{
    static const uint8_t BITS[CP_OPCODE_COUNT] = {
        [CP_OP_UNALIGNED] = UNALIGNED,     [CP_OP_VOLATILE] = VOLATILE, [CP_OP_TAIL] = TAIL,
        [CP_OP_CONSTRAINED] = CONSTRAINED, [CP_OP_READONLY] = READONLY, [CP_OP_NO] = NO_CHECK};
    return BITS[opcode];
}

static unsigned prefixes_allowed(enum cp_opcode opcode)
{
    switch (opcode) {
    case CP_OP_LDIND_I1 ... CP_OP_STIND_R8:
    case CP_OP_STIND_I:
    case CP_OP_LDOBJ:
    case CP_OP_STOBJ:
    case CP_OP_INITBLK:
    case CP_OP_CPBLK:
        return UNALIGNED | VOLATILE;
    case CP_OP_LDFLD:
    case CP_OP_STFLD:
        return UNALIGNED | VOLATILE | NO_CHECK;
    case CP_OP_LDSFLD:
    case CP_OP_STSFLD:
        return VOLATILE;
    case CP_OP_CALL:
    case CP_OP_CALLVIRT:
        return TAIL | CONSTRAINED | READONLY | NO_CHECK;
    case CP_OP_CALLI:
        return TAIL;
    case CP_OP_LDFTN:
        return CONSTRAINED;
    case CP_OP_LDELEMA:
        return READONLY | NO_CHECK;
    case CP_OP_LDELEM_I1 ... CP_OP_STELEM:
    case CP_OP_CASTCLASS:
    case CP_OP_UNBOX:
    case CP_OP_LDVIRTFTN:
        return NO_CHECK;
    default:
        return 0;
    }
}

/* Gives the prefixes that wait for an instruction after this one. */
static unsigned check_prefixes(struct cp_il_checker *checker, unsigned waiting)
{
    const struct cp_instruction *at = &checker->at;
    unsigned bit = prefix_bit(at->opcode);
    bool bad_alignment =
        bit == UNALIGNED && at->operand != 1 && at->operand != 2 && at->operand != 4;
    if (bad_alignment || (bit ? waiting & bit : waiting && waiting & ~prefixes_allowed(at->opcode)))
        reject(checker, CP_RULE_PREFIX);
    if (!bit && waiting & TAIL &&
        (at->end == checker->body.code.size || checker->body.code.data[at->end] != CP_OP_RET))
        reject(checker, CP_RULE_PREFIX);
    return bit ? waiting | bit : 0;
}

static bool falls_through(enum cp_opcode opcode)
{
    switch (opcode) {
    case CP_OP_BR:
    case CP_OP_BR_S:
    case CP_OP_LEAVE:
    case CP_OP_LEAVE_S:
    case CP_OP_RET:
    case CP_OP_JMP:
    case CP_OP_THROW:
    case CP_OP_RETHROW:
    case CP_OP_ENDFINALLY:
    case CP_OP_ENDFILTER:
        return false;
    default:
        return true;
    }
}

/* False if the code cannot be split into instructions. */
static bool check_instructions(struct cp_il_checker *checker)
{
    struct cp_cursor code = cp_cursor_at(checker->body.code, 0);
    uint8_t *marks = checker->marks.items;
    unsigned waiting = 0;
    uint8_t reached = CP_MARK_FORWARD;
    while (cp_cursor_remaining(&code)) {
        if (!cp_instruction_read(&code, &checker->at) || !cp_opcodes[checker->at.opcode].name) {
            reject(checker, CP_RULE_OPCODE);
            return false;
        }
        marks[checker->at.offset] |= reached | (waiting ? 0 : CP_MARK_START);
        waiting = check_prefixes(checker, waiting);
        check_operand(checker);
        if (cp_instruction_target_count(&checker->at))
            cp_il_need(checker->worker, cp_vector_push(&checker->queue, checker->at.offset));
        reached = falls_through(checker->at.opcode) ? CP_MARK_FORWARD : 0;
    }
    if (reached)
        reject(checker, CP_RULE_FALL_THROUGH);
    return true;
}

static void check_targets(struct cp_il_checker *checker, uint32_t offset)
{
    struct cp_cursor code = cp_cursor_at(checker->body.code, offset);
    cp_instruction_read(&code, &checker->at);
    for (uint32_t i = 0; i < cp_instruction_target_count(&checker->at); i++) {
        uint32_t target = cp_instruction_target(&checker->at, code.span, i);
        if (target >= code.span.size || !(checker->marks.items[target] & CP_MARK_START))
            reject(checker, CP_RULE_BRANCH_TARGET);
        else
            checker->marks.items[target] |= CP_MARK_BLOCK | (target > offset ? CP_MARK_FORWARD : 0);
    }
}

void cp_il_check_shape(struct cp_il_checker *checker)
{
    checker->queue.count = 0;
    if (!check_instructions(checker))
        return;
    CP_FOR_EACH(branch, &checker->queue)
        check_targets(checker, *branch);
    checker->queue.count = 0;
    cp_il_read_regions(checker);
}
