/* Which rule each instruction has, and the rules for numbers, control and objects. */
#include "ilverify/checker.h"

static void push_element(struct cp_il_checker *checker, enum cp_element_type element)
{
    cp_il_push_slot(checker, cp_il_slot_of(cp_il_primitive(checker, element)));
}

static void push_number(struct cp_il_checker *checker, enum cp_il_kind kind)
{
    static const enum cp_element_type ELEMENTS[] = {[CP_KIND_INT32] = CP_ELEMENT_I4,
                                                    [CP_KIND_INT64] = CP_ELEMENT_I8,
                                                    [CP_KIND_NATIVE] = CP_ELEMENT_I,
                                                    [CP_KIND_FLOAT] = CP_ELEMENT_R8};
    if (kind == CP_KIND_ANY || kind > CP_KIND_FLOAT)
        cp_il_push(checker, checker->worker->unknown);
    else
        push_element(checker, ELEMENTS[kind]);
}

static bool holds_pointer(struct cp_il_slot slot)
{
    return slot.kind == CP_KIND_NATIVE && cp_il_is_pointer(slot.type);
}

/* A pointer may be copied, or compared with another, but is no number. */
static struct cp_il_slot pop_operand(struct cp_il_checker *checker)
{
    struct cp_il_slot slot = cp_il_pop(checker);
    if (holds_pointer(slot))
        cp_il_flag_slot(checker, CP_RULE_POINTER, NULL, slot);
    return slot;
}

static bool is_small_integer(enum cp_il_kind kind)
{
    return kind == CP_KIND_INT32 || kind == CP_KIND_NATIVE;
}

static bool holds_variable(struct cp_il_slot slot)
{
    return slot.kind == CP_KIND_VALUE && cp_il_is_variable(slot.type);
}

/* Whether it can run depends on the instance, if a variable is involved. */
static void flag_operand(struct cp_il_checker *checker, const char *expected,
                         struct cp_il_slot slot)
{
    if (slot.kind != CP_KIND_ANY)
        cp_il_flag_slot(checker, holds_variable(slot) ? CP_RULE_TYPE_MISMATCH : CP_RULE_OPERAND,
                        expected, slot);
}

static void flag_pair(struct cp_il_checker *checker, enum cp_il_rule rule, struct cp_il_slot left,
                      struct cp_il_slot right)
{
    if (left.kind == CP_KIND_ANY || right.kind == CP_KIND_ANY)
        return;
    if (holds_variable(left) || holds_variable(right))
        rule = CP_RULE_TYPE_MISMATCH;
    const char *both = cp_il_format(checker->worker, "%s and %s", cp_il_slot_name(checker, left),
                                    cp_il_slot_name(checker, right));
    cp_il_flag_fault(checker, (struct cp_il_fault){rule, .found = both});
}

/* The kind that two numbers are worked on as (III.1.5); ANY if they do not go together. */
static enum cp_il_kind common_kind(enum cp_il_kind a, enum cp_il_kind b)
{
    if (a == b)
        return a <= CP_KIND_FLOAT ? a : CP_KIND_ANY;
    return is_small_integer(a) && is_small_integer(b) ? CP_KIND_NATIVE : CP_KIND_ANY;
}

/* On a 64-bit runtime, which the standard does not assume. */
static bool are_both_wide(enum cp_il_kind a, enum cp_il_kind b)
{
    return (a == CP_KIND_INT64 && b == CP_KIND_NATIVE) ||
           (b == CP_KIND_INT64 && a == CP_KIND_NATIVE);
}

static void step_address_arithmetic(struct cp_il_checker *checker, struct cp_il_slot left,
                                    struct cp_il_slot right)
{
    enum cp_opcode opcode = checker->at.opcode;
    bool adds = opcode == CP_OP_ADD || opcode == CP_OP_ADD_OVF_UN;
    bool subtracts = opcode == CP_OP_SUB || opcode == CP_OP_SUB_OVF_UN;
    struct cp_il_slot address = left.kind == CP_KIND_ADDRESS ? left : right;
    enum cp_il_kind other = left.kind == CP_KIND_ADDRESS ? right.kind : left.kind;
    bool is_number = other <= CP_KIND_NATIVE || other == CP_KIND_ADDRESS;
    flag_pair(checker, is_number ? CP_RULE_POINTER_ARITHMETIC : CP_RULE_OPERAND, left, right);
    if (other != CP_KIND_ADDRESS && (adds || (subtracts && left.kind == CP_KIND_ADDRESS)))
        cp_il_push_slot(checker, address);
    else
        push_number(checker, CP_KIND_NATIVE);
}

static void step_binary(struct cp_il_checker *checker, bool takes_floats)
{
    struct cp_il_slot right = pop_operand(checker), left = pop_operand(checker);
    if (left.kind == CP_KIND_ADDRESS || right.kind == CP_KIND_ADDRESS) {
        step_address_arithmetic(checker, left, right);
        return;
    }
    enum cp_il_kind kind = common_kind(left.kind, right.kind);
    if (kind == CP_KIND_ANY || (kind == CP_KIND_FLOAT && !takes_floats))
        flag_pair(checker,
                  are_both_wide(left.kind, right.kind) ? CP_RULE_TYPE_MISMATCH : CP_RULE_OPERAND,
                  left, right);
    push_number(checker, kind);
}

static void step_unary(struct cp_il_checker *checker)
{
    enum cp_opcode opcode = checker->at.opcode;
    if (opcode >= CP_OP_SHL && opcode <= CP_OP_SHR_UN)
        cp_il_expect_index(checker, cp_il_pop(checker));
    struct cp_il_slot value = pop_operand(checker);
    if (opcode == CP_OP_CKFINITE && value.kind != CP_KIND_FLOAT)
        flag_operand(checker, "a floating-point number", value);
    else if (opcode != CP_OP_CKFINITE && opcode != CP_OP_NEG && value.kind >= CP_KIND_FLOAT)
        flag_operand(checker, "an integer", value);
    else if (value.kind > CP_KIND_FLOAT)
        flag_operand(checker, "a number", value);
    push_number(checker, value.kind);
}

static void step_convert(struct cp_il_checker *checker)
{
    struct cp_il_slot value = pop_operand(checker);
    enum cp_il_kind kind = cp_il_operand_type(checker)->kind;
    if (value.kind == CP_KIND_VALUE || (value.kind > CP_KIND_FLOAT && kind == CP_KIND_FLOAT))
        flag_operand(checker, "a number", value);
    else if (value.kind > CP_KIND_FLOAT)
        cp_il_flag_slot(checker, CP_RULE_POINTER_ARITHMETIC, "a number", value);
    push_number(checker, kind);
}

static bool can_compare_objects(enum cp_opcode opcode)
{
    return opcode == CP_OP_BEQ || opcode == CP_OP_BEQ_S || opcode == CP_OP_BNE_UN ||
           opcode == CP_OP_BNE_UN_S || opcode == CP_OP_CEQ || opcode == CP_OP_CGT_UN;
}

static void check_comparison(struct cp_il_checker *checker)
{
    struct cp_il_slot right = cp_il_pop(checker), left = cp_il_pop(checker);
    if (holds_pointer(left) != holds_pointer(right))
        cp_il_flag_slot(checker, CP_RULE_POINTER, NULL, holds_pointer(left) ? left : right);
    enum cp_il_kind low = cp_min(left.kind, right.kind), high = cp_max(left.kind, right.kind);
    if (common_kind(low, high) != CP_KIND_ANY || (low == high && low == CP_KIND_ADDRESS) ||
        (low == high && low == CP_KIND_OBJECT && can_compare_objects(checker->at.opcode)))
        return;
    bool can_run = are_both_wide(low, high) ||
                   (high > CP_KIND_FLOAT && high < CP_KIND_VALUE && low != CP_KIND_FLOAT &&
                    (low != CP_KIND_INT32 || high == CP_KIND_ADDRESS));
    flag_pair(checker, can_run ? CP_RULE_TYPE_MISMATCH : CP_RULE_OPERAND, left, right);
}

static void step_branch(struct cp_il_checker *checker)
{
    enum cp_opcode opcode = checker->at.opcode;
    bool always = false;
    switch (opcode) {
    case CP_OP_LEAVE:
    case CP_OP_LEAVE_S:
        checker->stack.count = 0;
        always = true;
        break;
    case CP_OP_BR:
    case CP_OP_BR_S:
        always = true;
        break;
    case CP_OP_BRFALSE_S ... CP_OP_BRTRUE_S:
    case CP_OP_BRFALSE ... CP_OP_BRTRUE: {
        struct cp_il_slot value = cp_il_pop(checker);
        if (value.kind == CP_KIND_FLOAT || value.kind == CP_KIND_VALUE)
            flag_operand(checker, "an integer, object or address", value);
        break;
    }
    case CP_OP_SWITCH:
        cp_il_expect_index(checker, cp_il_pop(checker));
        break;
    default:
        check_comparison(checker);
    }
    for (uint32_t i = 0; i < cp_instruction_target_count(&checker->at); i++)
        cp_il_flow_to(checker, cp_instruction_target(&checker->at, checker->body.code, i));
    checker->path_ends |= always;
}

static void step_exit(struct cp_il_checker *checker)
{
    enum cp_opcode opcode = checker->at.opcode;
    if (opcode == CP_OP_THROW)
        cp_il_expect_object(checker, cp_il_pop(checker));
    else
        cp_il_check_placement(checker);
    if (opcode == CP_OP_ENDFILTER) {
        cp_il_expect_index(checker, cp_il_pop(checker));
        cp_il_expect_empty_stack(checker);
    }
    checker->path_ends = true;
}

static void push_boxed(struct cp_il_checker *checker, struct cp_il_type *type)
{
    if (type->parts.count == 1 && cp_il_is_system(type, "Nullable`1"))
        type = cp_il_inner(type);
    cp_il_push_slot(checker, (struct cp_il_slot){type, CP_KIND_OBJECT, 0});
}

static void step_object(struct cp_il_checker *checker)
{
    enum cp_opcode opcode = checker->at.opcode;
    struct cp_il_type *type = cp_il_operand_type(checker);
    struct cp_il_slot value = cp_il_pop(checker);
    bool makes_one = opcode == CP_OP_BOX || opcode == CP_OP_NEWARR;
    if (type->kind == CP_KIND_ADDRESS || (makes_one && cp_il_is_ref_struct(type)) ||
        (opcode == CP_OP_UNBOX && type->kind == CP_KIND_OBJECT))
        cp_il_flag_types(checker, CP_RULE_TYPE_OPERAND, NULL, type);
    if (opcode == CP_OP_BOX)
        cp_il_expect(checker, value, type);
    else if (opcode == CP_OP_NEWARR)
        cp_il_expect_index(checker, value);
    else
        cp_il_expect_object(checker, value);

    if (opcode == CP_OP_NEWARR)
        cp_il_push(checker, cp_il_array_of(checker->worker, type));
    else if (opcode == CP_OP_UNBOX)
        cp_il_push_address(checker, type, 0);
    else if (opcode == CP_OP_UNBOX_ANY)
        cp_il_push(checker, type);
    else
        push_boxed(checker, type);
}

static void push_system(struct cp_il_checker *checker, const char *name)
{
    cp_il_push(checker, cp_il_system_type(checker->worker, name));
}

static void step_token(struct cp_il_checker *checker)
{
    const struct cp_il_member *member = cp_il_member_of(checker->worker, checker->at.operand);
    push_system(checker, !member            ? "RuntimeTypeHandle"
                         : member->is_field ? "RuntimeFieldHandle"
                                            : "RuntimeMethodHandle");
}

static void step_typed_reference(struct cp_il_checker *checker)
{
    struct cp_il_slot value = cp_il_pop(checker);
    struct cp_il_type *type = cp_il_operand_type(checker);
    if (checker->at.opcode == CP_OP_MKREFANY) {
        cp_il_expect(checker, value, cp_il_address_of(checker->worker, type));
        push_element(checker, CP_ELEMENT_TYPEDBYREF);
        return;
    }
    cp_il_expect(checker, value, cp_il_primitive(checker, CP_ELEMENT_TYPEDBYREF));
    if (checker->at.opcode == CP_OP_REFANYVAL)
        cp_il_push_address(checker, type, 0);
    else
        push_system(checker, "RuntimeTypeHandle");
}

static void step_raw_memory(struct cp_il_checker *checker)
{
    enum cp_opcode opcode = checker->at.opcode;
    cp_il_flag(checker, CP_RULE_UNSAFE_INSTRUCTION);
    cp_il_expect_index(checker, cp_il_pop(checker));
    if (opcode == CP_OP_LOCALLOC) {
        cp_il_check_placement(checker);
        cp_il_expect_empty_stack(checker);
        push_number(checker, CP_KIND_NATIVE);
        return;
    }
    if (opcode == CP_OP_CPBLK)
        cp_il_expect_address(checker, cp_il_pop(checker));
    else
        cp_il_expect_index(checker, cp_il_pop(checker));
    cp_il_expect_address(checker, cp_il_pop(checker));
}

/* False for any other instruction. */
static bool step_prefix(struct cp_il_checker *checker)
{
    switch (checker->at.opcode) {
    case CP_OP_TAIL:
        checker->prefixes.is_tail = true;
        return true;
    case CP_OP_READONLY:
        checker->prefixes.is_readonly = true;
        return true;
    case CP_OP_CONSTRAINED:
        checker->prefixes.constrained = cp_il_operand_type(checker);
        return true;
    case CP_OP_NO:
        cp_il_flag(checker, CP_RULE_UNSAFE_INSTRUCTION);
        return true;
    default:
        return checker->at.opcode == CP_OP_UNALIGNED || checker->at.opcode == CP_OP_VOLATILE;
    }
}

static void step_constant(struct cp_il_checker *checker)
{
    switch (checker->at.opcode) {
    case CP_OP_LDNULL:
        cp_il_push_slot(checker, (struct cp_il_slot){.kind = CP_KIND_OBJECT});
        break;
    case CP_OP_LDSTR:
        push_element(checker, CP_ELEMENT_STRING);
        break;
    case CP_OP_SIZEOF:
        push_number(checker, CP_KIND_INT32);
        break;
    case CP_OP_ARGLIST:
        if ((checker->method->signature->number & CP_CALL_CONVENTION_MASK) != CP_CONVENTION_VARARG)
            cp_il_flag(checker, CP_RULE_VARIABLE);
        push_system(checker, "RuntimeArgumentHandle");
        break;
    default:
        cp_il_push(checker, cp_il_operand_type(checker));
    }
}

static void step_stack(struct cp_il_checker *checker)
{
    struct cp_il_slot value = cp_il_pop(checker);
    if (checker->at.opcode == CP_OP_DUP) {
        cp_il_push_slot(checker, value);
        cp_il_push_slot(checker, value);
    }
}

static void step_compare(struct cp_il_checker *checker)
{
    check_comparison(checker);
    push_number(checker, CP_KIND_INT32);
}

static void step_arithmetic(struct cp_il_checker *checker)
{
    enum cp_opcode opcode = checker->at.opcode;
    step_binary(checker, opcode <= CP_OP_DIV || opcode == CP_OP_REM);
}

static void (*const STEPS[CP_OPCODE_COUNT])(struct cp_il_checker *checker) = {
    [CP_OP_LDARG_0... CP_OP_STLOC_S] = cp_il_step_variable,
    [CP_OP_LDARG... CP_OP_STLOC] = cp_il_step_variable,
    [CP_OP_LDNULL... CP_OP_LDC_R8] = step_constant,
    [CP_OP_LDSTR] = step_constant,
    [CP_OP_SIZEOF] = step_constant,
    [CP_OP_ARGLIST] = step_constant,
    [CP_OP_LDTOKEN] = step_token,
    [CP_OP_DUP... CP_OP_POP] = step_stack,

    [CP_OP_ADD... CP_OP_XOR] = step_arithmetic,
    [CP_OP_ADD_OVF... CP_OP_SUB_OVF_UN] = step_arithmetic,
    [CP_OP_SHL... CP_OP_NOT] = step_unary,
    [CP_OP_CKFINITE] = step_unary,
    [CP_OP_CEQ... CP_OP_CLT_UN] = step_compare,
    [CP_OP_CONV_I1... CP_OP_CONV_U8] = step_convert,
    [CP_OP_CONV_R_UN] = step_convert,
    [CP_OP_CONV_OVF_I1_UN... CP_OP_CONV_OVF_U_UN] = step_convert,
    [CP_OP_CONV_OVF_I1... CP_OP_CONV_OVF_U8] = step_convert,
    [CP_OP_CONV_U2... CP_OP_CONV_OVF_U] = step_convert,
    [CP_OP_CONV_U] = step_convert,

    [CP_OP_BR_S... CP_OP_SWITCH] = step_branch,
    [CP_OP_LEAVE... CP_OP_LEAVE_S] = step_branch,
    [CP_OP_THROW] = step_exit,
    [CP_OP_RETHROW] = step_exit,
    [CP_OP_ENDFINALLY] = step_exit,
    [CP_OP_ENDFILTER] = step_exit,
    [CP_OP_RET] = cp_il_step_return,
    [CP_OP_JMP] = cp_il_step_jump,
    [CP_OP_CALL] = cp_il_step_call,
    [CP_OP_CALLVIRT] = cp_il_step_call,
    [CP_OP_CALLI] = cp_il_step_call_indirect,
    [CP_OP_NEWOBJ] = cp_il_step_new_object,
    [CP_OP_LDFTN... CP_OP_LDVIRTFTN] = cp_il_step_function_pointer,

    [CP_OP_LDIND_I1... CP_OP_LDIND_REF] = cp_il_step_load_indirect,
    [CP_OP_LDOBJ] = cp_il_step_load_indirect,
    [CP_OP_STIND_REF... CP_OP_STIND_R8] = cp_il_step_store_indirect,
    [CP_OP_STIND_I] = cp_il_step_store_indirect,
    [CP_OP_STOBJ] = cp_il_step_store_indirect,
    [CP_OP_CPOBJ] = cp_il_step_store_indirect,
    [CP_OP_INITOBJ] = cp_il_step_store_indirect,
    [CP_OP_LDFLD... CP_OP_STSFLD] = cp_il_step_field,
    [CP_OP_LDLEN... CP_OP_STELEM] = cp_il_step_element,
    [CP_OP_LOCALLOC] = step_raw_memory,
    [CP_OP_CPBLK... CP_OP_INITBLK] = step_raw_memory,

    [CP_OP_CASTCLASS... CP_OP_ISINST] = step_object,
    [CP_OP_BOX... CP_OP_NEWARR] = step_object,
    [CP_OP_UNBOX] = step_object,
    [CP_OP_UNBOX_ANY] = step_object,
    [CP_OP_MKREFANY] = step_typed_reference,
    [CP_OP_REFANYVAL] = step_typed_reference,
    [CP_OP_REFANYTYPE] = step_typed_reference,
};

void cp_il_step(struct cp_il_checker *checker)
{
    if (STEPS[checker->at.opcode])
        STEPS[checker->at.opcode](checker);
    else if (step_prefix(checker))
        return;
    checker->prefixes = (struct cp_il_prefixes){0};
}
