/* Findings about instructions, and what values on the stack may be used as. */
#include "ilverify/checker.h"

static const char *instruction_text(struct cp_il_checker *checker)
{
    struct cp_il_worker *worker = checker->worker;
    const struct cp_instruction *at = &checker->at;
    const struct cp_opcode_info *info = &cp_opcodes[at->opcode];
    switch (info->operand) {
    case CP_OPERAND_NONE:
    case CP_OPERAND_I32:
    case CP_OPERAND_I64:
    case CP_OPERAND_SWITCH:
        return info->name ? info->name : "(unknown)";
    case CP_OPERAND_U8:
    case CP_OPERAND_I8:
    case CP_OPERAND_U16:
        return cp_il_format(worker, "%s %d", info->name, (int32_t)at->operand);
    case CP_OPERAND_SHORT_TARGET:
    case CP_OPERAND_TARGET:
        return cp_il_format(worker, "%s IL_%04x", info->name, at->operand);
    default:
        break;
    }
    struct cp_il_member *member = cp_il_member_of(worker, at->operand);
    if (member)
        return cp_il_format(worker, "%s %s", info->name, cp_il_member_name(worker, member));
    struct cp_il_type *type = cp_il_type_of(worker, worker->metadata, at->operand);
    return type->element ? cp_il_format(worker, "%s %s", info->name, cp_il_type_name(worker, type))
                         : cp_il_format(worker, "%s 0x%08x", info->name, at->operand);
}

static uint8_t mark_for(enum cp_il_rule rule)
{
    return cp_il_severity(rule) == CLRPEEK_IL_INVALID ? CP_MARK_INVALID : CP_MARK_UNSAFE;
}

static bool is_news(const struct cp_il_checker *checker, enum cp_il_rule rule)
{
    return !(checker->marks.items[checker->at.offset] & (CP_MARK_INVALID | mark_for(rule)));
}

void cp_il_flag_fault(struct cp_il_checker *checker, struct cp_il_fault fault)
{
    if (fault.rule == CP_RULE_NONE || !is_news(checker, fault.rule))
        return;
    checker->marks.items[checker->at.offset] |= mark_for(fault.rule);
    const char *instruction = instruction_text(checker);
    struct clrpeek_il_finding *finding = cp_il_report(checker->worker, fault.rule, checker->token);
    finding->instruction = instruction;
    finding->il_offset = checker->at.offset;
    finding->expected = fault.expected;
    finding->found = fault.found;
}

void cp_il_flag(struct cp_il_checker *checker, enum cp_il_rule rule)
{
    cp_il_flag_fault(checker, (struct cp_il_fault){.rule = rule});
}

const char *cp_il_slot_name(struct cp_il_checker *checker, struct cp_il_slot slot)
{
    if (!slot.type)
        return "null";
    const char *name = cp_il_type_name(checker->worker, slot.type);
    return slot.kind == slot.type->kind ? name : cp_il_format(checker->worker, "boxed %s", name);
}

void cp_il_flag_slot(struct cp_il_checker *checker, enum cp_il_rule rule, const char *expected,
                     struct cp_il_slot found)
{
    if (is_news(checker, rule))
        cp_il_flag_fault(checker,
                         (struct cp_il_fault){rule, expected, cp_il_slot_name(checker, found)});
}

void cp_il_flag_types(struct cp_il_checker *checker, enum cp_il_rule rule,
                      struct cp_il_type *expected, struct cp_il_type *found)
{
    cp_il_flag_slot(checker, rule, expected ? cp_il_type_name(checker->worker, expected) : NULL,
                    cp_il_slot_of(found));
}

/* Integers, addresses and objects all fit a register, so runtimes let code mix them up. What a
 * variable holds depends on the instance. */
static enum cp_il_rule rule_for_mixing(struct cp_il_slot slot, struct cp_il_type *target)
{
    if (cp_il_is_variable(target) || (slot.kind == CP_KIND_VALUE && cp_il_is_variable(slot.type)))
        return CP_RULE_TYPE_MISMATCH;
    bool can_run = (slot.kind == CP_KIND_VALUE) == (target->kind == CP_KIND_VALUE) &&
                   (slot.kind == CP_KIND_FLOAT) == (target->kind == CP_KIND_FLOAT);
    return can_run ? CP_RULE_TYPE_MISMATCH : CP_RULE_OPERAND;
}

static bool fits(struct cp_il_worker *worker, struct cp_il_slot slot, struct cp_il_type *target)
{
    switch (slot.kind) {
    case CP_KIND_INT32:
    case CP_KIND_NATIVE:
        return target->kind == CP_KIND_INT32 || target->kind == CP_KIND_NATIVE;
    case CP_KIND_OBJECT:
        return target->kind == CP_KIND_OBJECT &&
               (!slot.type || cp_il_is_subtype(worker, slot.type, target));
    case CP_KIND_ADDRESS:
        return target->kind == CP_KIND_ADDRESS &&
               cp_il_same_storage(worker, cp_il_inner(slot.type), cp_il_inner(target));
    case CP_KIND_VALUE:
        return target->kind == CP_KIND_VALUE && cp_il_same_storage(worker, slot.type, target);
    default:
        return slot.kind == target->kind;
    }
}

static void expect_constructed(struct cp_il_checker *checker, struct cp_il_slot slot)
{
    if (slot.flags & CP_SLOT_THIS && checker->this_is_raw)
        cp_il_flag(checker, CP_RULE_UNINITIALIZED_THIS);
}

void cp_il_expect(struct cp_il_checker *checker, struct cp_il_slot slot, struct cp_il_type *target)
{
    expect_constructed(checker, slot);
    if (slot.flags & CP_SLOT_CONTROLLED)
        cp_il_flag(checker, CP_RULE_READ_ONLY);
    if (slot.kind == CP_KIND_ANY || target->kind == CP_KIND_ANY)
        return;
    if ((slot.type != target || slot.kind != target->kind) && !fits(checker->worker, slot, target))
        cp_il_flag_slot(checker, rule_for_mixing(slot, target),
                        cp_il_type_name(checker->worker, target), slot);
    else if (slot.type && slot.type != target &&
             (cp_il_is_pointer(target) || cp_il_is_pointer(slot.type)))
        cp_il_flag_slot(checker, CP_RULE_POINTER, cp_il_type_name(checker->worker, target), slot);
}

void cp_il_expect_index(struct cp_il_checker *checker, struct cp_il_slot slot)
{
    cp_il_expect(checker, slot, cp_il_primitive(checker, CP_ELEMENT_I4));
}

bool cp_il_expect_object(struct cp_il_checker *checker, struct cp_il_slot slot)
{
    expect_constructed(checker, slot);
    if (slot.kind != CP_KIND_OBJECT && slot.kind != CP_KIND_ANY)
        cp_il_flag_slot(checker, rule_for_mixing(slot, cp_il_primitive(checker, CP_ELEMENT_OBJECT)),
                        "an object", slot);
    return slot.kind == CP_KIND_OBJECT;
}

struct cp_il_type *cp_il_expect_address(struct cp_il_checker *checker, struct cp_il_slot slot)
{
    if (slot.kind == CP_KIND_ADDRESS)
        return cp_il_inner(slot.type);
    if (slot.kind != CP_KIND_ANY)
        cp_il_flag_slot(checker,
                        slot.kind == CP_KIND_NATIVE
                            ? CP_RULE_POINTER
                            : rule_for_mixing(slot, cp_il_primitive(checker, CP_ELEMENT_I)),
                        "a managed address", slot);
    return NULL;
}

void cp_il_expect_empty_stack(struct cp_il_checker *checker)
{
    if (checker->stack.count)
        cp_il_flag_slot(checker, CP_RULE_STACK_NOT_EMPTY, NULL,
                        checker->stack.items[checker->stack.count - 1]);
}
