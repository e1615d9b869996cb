/* Calls, construction, delegates and returns. */
#include "ilverify/checker.h"

static bool has_this(const struct cp_il_member *method)
{
    return method->signature->number & CP_CALL_HAS_THIS;
}

static void refuse(struct cp_il_checker *checker, const char *expected, const char *found)
{
    cp_il_flag_fault(checker, (struct cp_il_fault){CP_RULE_CALL, expected, found});
}

static void expect_lasting(struct cp_il_checker *checker, struct cp_il_slot value)
{
    if (value.flags & CP_SLOT_IN_FRAME)
        cp_il_flag_slot(checker, CP_RULE_ESCAPING_ADDRESS, NULL, value);
}

static void pop_arguments(struct cp_il_checker *checker, const struct cp_il_type *signature)
{
    for (uint32_t i = signature->parts.count - 1; i > 0 && !checker->path_ends; i--) {
        struct cp_il_slot value = cp_il_pop(checker);
        cp_il_expect(checker, value, signature->parts.items[i]);
        if (checker->prefixes.is_tail)
            expect_lasting(checker, value);
    }
}

static void push_result(struct cp_il_checker *checker, const struct cp_il_type *signature)
{
    struct cp_il_type *result = cp_il_inner(signature);
    if (checker->prefixes.is_tail) {
        cp_il_refuse_in_async(checker);
        cp_il_check_placement(checker);
        cp_il_expect_empty_stack(checker);
    }
    if (result->kind == CP_KIND_ADDRESS && checker->prefixes.is_readonly)
        cp_il_push_address(checker, cp_il_inner(result), CP_SLOT_CONTROLLED);
    else if (result->element != CP_ELEMENT_VOID)
        cp_il_push(checker, result);
}

static void expect_access(struct cp_il_checker *checker, const struct cp_il_member *method,
                          struct cp_il_slot instance)
{
    if (!cp_il_can_access_member(checker->worker, method,
                                 instance.kind == CP_KIND_OBJECT ? instance.type : NULL))
        cp_il_flag(checker, CP_RULE_ACCESS);
}

/* Skipping an override is for the object's own code, as in `base.Method()`. */
static void expect_direct_binding(struct cp_il_checker *checker, const struct cp_il_member *method,
                                  struct cp_il_slot instance)
{
    if ((method->flags & (CP_METHOD_VIRTUAL | CP_METHOD_FINAL)) != CP_METHOD_VIRTUAL ||
        method->owner->flags & CP_TYPE_SEALED || instance.kind != CP_KIND_OBJECT ||
        (instance.type && (cp_il_is_value_type(instance.type) || instance.type->traits)))
        return;
    if (!(instance.flags & CP_SLOT_THIS) || checker->this_changes)
        cp_il_flag(checker, CP_RULE_NON_VIRTUAL_CALL);
}

static void check_constructor_call(struct cp_il_checker *checker, const struct cp_il_member *method,
                                   struct cp_il_slot instance)
{
    struct cp_il_worker *worker = checker->worker;
    struct cp_il_type *own = checker->method->owner, *base = cp_il_base_of(worker, own);
    bool is_related = method->owner == own || method->owner == base ||
                      cp_il_is_unknown(worker, method->owner) ||
                      (base && cp_il_is_unknown(worker, base));
    if (instance.flags & CP_SLOT_THIS && checker->this_is_raw && is_related)
        checker->this_is_raw = false;
    else if (!cp_il_is_unknown(worker, method->owner))
        cp_il_flag(checker, CP_RULE_CONSTRUCTOR_CALL);
}

static struct cp_il_slot pop_instance(struct cp_il_checker *checker,
                                      const struct cp_il_member *method)
{
    struct cp_il_worker *worker = checker->worker;
    struct cp_il_slot instance = cp_il_pop(checker);
    struct cp_il_type *owner = method->owner, *constrained = checker->prefixes.constrained;
    instance.flags &= ~CP_SLOT_CONTROLLED;
    if (checker->prefixes.is_tail)
        expect_lasting(checker, instance);
    if (constrained) {
        cp_il_expect(checker, instance, cp_il_address_of(worker, constrained));
        if (!cp_il_is_subtype(worker, constrained, owner))
            cp_il_flag_types(checker, CP_RULE_TYPE_MISMATCH, owner, constrained);
        return (struct cp_il_slot){constrained, CP_KIND_OBJECT, 0};
    }
    if (cp_il_is_value_type(owner)) {
        if (checker->at.opcode == CP_OP_CALLVIRT)
            cp_il_flag_slot(checker, CP_RULE_TYPE_MISMATCH, "a method of a class",
                            cp_il_slot_of(owner));
        cp_il_expect(checker, instance, cp_il_address_of(worker, owner));
        return instance;
    }
    if (method->is_constructor)
        check_constructor_call(checker, method, instance);
    cp_il_expect(checker, instance, owner);
    if (checker->at.opcode == CP_OP_CALL)
        expect_direct_binding(checker, method, instance);
    return instance;
}

/* For call and ldftn, where `constrained.` selects a static member of an interface. */
static void check_direct_target(struct cp_il_checker *checker, const struct cp_il_member *method)
{
    struct cp_il_type *constrained = checker->prefixes.constrained;
    if (!constrained && method->flags & CP_METHOD_ABSTRACT)
        refuse(checker, "a method with a body", "an abstract method");
    else if (constrained && has_this(method))
        cp_il_flag(checker, CP_RULE_PREFIX);
    else if (constrained && !cp_il_is_subtype(checker->worker, constrained, method->owner))
        cp_il_flag_types(checker, CP_RULE_TYPE_MISMATCH, method->owner, constrained);
}

/* A weaver's usual slip is the token of a definition, where that of an instance belongs. */
static void expect_instantiated(struct cp_il_checker *checker, const struct cp_il_member *method)
{
    const struct cp_il_type *spelt = method->spelt_owner;
    if (spelt ? spelt->parts.count < spelt->arity : method->owner->arity)
        refuse(checker, "a method of an instance of the generic type", "one of its definition");
}

void cp_il_step_call(struct cp_il_checker *checker)
{
    const struct cp_il_member *method = cp_il_member_of(checker->worker, checker->at.operand);
    expect_instantiated(checker, method);
    if (checker->at.opcode == CP_OP_CALL)
        check_direct_target(checker, method);
    else if (!has_this(method))
        refuse(checker, "an instance method", "a static method");
    else if (method->is_constructor)
        cp_il_flag(checker, CP_RULE_CONSTRUCTOR_CALL);
    if (checker->prefixes.is_readonly && method->owner->element && !cp_il_is_array(method->owner))
        cp_il_flag(checker, CP_RULE_PREFIX);
    if (cp_il_is_await(method))
        cp_il_check_await(checker);
    pop_arguments(checker, method->signature);
    expect_access(checker, method,
                  has_this(method) ? pop_instance(checker, method) : (struct cp_il_slot){0});
    push_result(checker, method->signature);
}

void cp_il_step_call_indirect(struct cp_il_checker *checker)
{
    struct cp_il_worker *worker = checker->worker;
    struct cp_il_type *signature =
        cp_il_signature(worker, worker->metadata, CP_COLUMN_SIGNATURE_BLOB,
                        cp_token_row(checker->at.operand), CP_BLOB_METHOD);
    cp_il_flag(checker, CP_RULE_UNSAFE_INSTRUCTION);
    cp_il_expect_index(checker, cp_il_pop(checker));
    pop_arguments(checker, signature);
    if ((signature->number & (CP_CALL_HAS_THIS | CP_CALL_EXPLICIT_THIS)) == CP_CALL_HAS_THIS)
        cp_il_pop(checker);
    push_result(checker, signature);
}

/* NULL if the type is no delegate. */
static struct cp_il_type *invoke_signature(struct cp_il_worker *worker, struct cp_il_type *type)
{
    const struct cp_il_type *base = cp_il_base_of(worker, type);
    if (!base || !cp_il_is_system(base, "MulticastDelegate"))
        return NULL;
    const struct cp_il_namesake *invoke =
        cp_il_namesakes(worker, type->definition, "Invoke", false);
    if (!invoke)
        return NULL;
    struct cp_definition method = {type->definition.metadata, invoke->token};
    return cp_il_as_seen_by(worker, cp_il_declared_signature(worker, method), type);
}

static bool can_pass(struct cp_il_worker *worker, struct cp_il_type *from, struct cp_il_type *to)
{
    return from->kind == CP_KIND_ADDRESS || to->kind == CP_KIND_ADDRESS
               ? from == to || cp_il_is_unknown(worker, from) || cp_il_is_unknown(worker, to)
               : cp_il_is_compatible(worker, from, to);
}

/* ECMA-335 II.14.6. The target object is the method's first argument, or else is not used. */
static bool fits_delegate(struct cp_il_worker *worker, const struct cp_il_member *method,
                          struct cp_il_type *invoke, struct cp_il_slot target)
{
    if (!invoke->element)
        return cp_il_is_unknown(worker, invoke);
    struct cp_il_types offered = invoke->parts, taken = method->signature->parts;
    uint32_t count = taken.count + has_this(method);
    bool is_closed = count == offered.count + 1;
    if ((!is_closed && count != offered.count) ||
        !can_pass(worker, taken.items[0], offered.items[0]))
        return false;
    cp_il_spend(worker, count);
    for (uint32_t i = 1; i < count; i++) {
        bool is_instance = has_this(method) && i == 1;
        struct cp_il_type *parameter =
            is_instance ? method->owner : taken.items[i - has_this(method)];
        if (is_closed && i == 1) {
            if (target.kind == CP_KIND_OBJECT && target.type &&
                !cp_il_is_subtype(worker, target.type, parameter))
                return false;
            if (!is_instance && !cp_il_is_reference(worker, parameter))
                return false;
        } else if (!can_pass(worker, offered.items[i - is_closed],
                             is_instance && cp_il_is_value_type(parameter)
                                 ? cp_il_address_of(worker, parameter)
                                 : parameter)) {
            return false;
        }
    }
    return true;
}

/* Only `ldftn` or `dup; ldvirtftn`, just before, prove what the pointer is. */
static void pop_delegate_arguments(struct cp_il_checker *checker, struct cp_il_type *invoke)
{
    struct cp_il_worker *worker = checker->worker;
    cp_il_expect_index(checker, cp_il_pop(checker));
    struct cp_il_slot target = cp_il_pop(checker);
    cp_il_expect_object(checker, target);
    enum cp_opcode source = checker->previous.opcode;
    if (source != CP_OP_LDFTN &&
        (source != CP_OP_LDVIRTFTN || checker->before_previous != CP_OP_DUP)) {
        cp_il_flag_fault(checker,
                         (struct cp_il_fault){CP_RULE_DELEGATE,
                                              "ldftn, or dup and ldvirtftn, just before", NULL});
        return;
    }
    const struct cp_il_member *method = cp_il_member_of(worker, checker->previous.operand);
    if (!fits_delegate(worker, method, invoke, target))
        cp_il_flag_types(checker, CP_RULE_DELEGATE, invoke, method->signature);
    else if (source == CP_OP_LDFTN && has_this(method))
        expect_direct_binding(checker, method, target);
}

void cp_il_step_new_object(struct cp_il_checker *checker)
{
    struct cp_il_worker *worker = checker->worker;
    const struct cp_il_member *method = cp_il_member_of(worker, checker->at.operand);
    expect_instantiated(checker, method);
    if (!method->is_constructor || !has_this(method))
        refuse(checker, "a constructor", "another method");
    else if (method->owner->flags & CP_TYPE_ABSTRACT)
        refuse(checker, "a type that can have instances", "an abstract type");
    struct cp_il_types parts = method->signature->parts;
    struct cp_il_type *invoke = parts.count == 3 && parts.items[2]->kind == CP_KIND_NATIVE
                                    ? invoke_signature(worker, method->owner)
                                    : NULL;
    if (invoke)
        pop_delegate_arguments(checker, invoke);
    else
        pop_arguments(checker, method->signature);
    expect_access(checker, method, cp_il_slot_of(method->owner));
    cp_il_push(checker, method->owner);
}

void cp_il_step_function_pointer(struct cp_il_checker *checker)
{
    const struct cp_il_member *method = cp_il_member_of(checker->worker, checker->at.operand);
    struct cp_il_slot instance = {0};
    if (checker->at.opcode == CP_OP_LDVIRTFTN) {
        instance = cp_il_pop(checker);
        if (!has_this(method))
            refuse(checker, "an instance method", "a static method");
        if (cp_il_expect_object(checker, instance) && instance.type &&
            !cp_il_is_subtype(checker->worker, instance.type, method->owner))
            cp_il_flag_types(checker, CP_RULE_TYPE_MISMATCH, method->owner, instance.type);
    } else if (checker->prefixes.constrained) {
        check_direct_target(checker, method);
    }
    if (method->is_constructor)
        cp_il_flag(checker, CP_RULE_CONSTRUCTOR_CALL);
    expect_access(checker, method, instance);
    cp_il_push(checker, cp_il_primitive(checker, CP_ELEMENT_I));
}

void cp_il_step_jump(struct cp_il_checker *checker)
{
    struct cp_il_type *own = checker->method->signature;
    struct cp_il_type *other = cp_il_member_of(checker->worker, checker->at.operand)->signature;
    cp_il_refuse_in_async(checker);
    cp_il_check_placement(checker);
    cp_il_expect_empty_stack(checker);
    if (own->number != other->number || own->parts.count != other->parts.count ||
        (cp_il_inner(own)->kind != cp_il_inner(other)->kind && !own->traits && !other->traits))
        cp_il_flag_types(checker, CP_RULE_CALL, own, other);
    cp_il_flag(checker, CP_RULE_UNSAFE_INSTRUCTION);
    checker->path_ends = true;
}

void cp_il_step_return(struct cp_il_checker *checker)
{
    struct cp_il_type *result = cp_il_returned_type(checker);
    cp_il_check_placement(checker);
    if (result->element != CP_ELEMENT_VOID) {
        struct cp_il_slot value = cp_il_pop(checker);
        value.flags &= ~CP_SLOT_CONTROLLED; /* as in a `ref readonly` result of C# */
        cp_il_expect(checker, value, result);
        expect_lasting(checker, value);
        if (result->element == CP_ELEMENT_TYPEDBYREF ||
            (result->element == CP_ELEMENT_VALUETYPE && cp_il_is_system(result, "ArgIterator")))
            cp_il_flag_slot(checker, CP_RULE_ESCAPING_ADDRESS, NULL, value);
    }
    cp_il_expect_empty_stack(checker);
    if (checker->this_is_raw)
        cp_il_flag(checker, CP_RULE_UNINITIALIZED_THIS);
    checker->path_ends = true;
}
