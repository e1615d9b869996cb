/* Loads and stores: variables, addresses, fields and elements. */
#include "ilverify/checker.h"

void cp_il_step_variable(struct cp_il_checker *checker)
{
    struct cp_il_variable_use variable = cp_il_variable_use(&checker->at);
    uint32_t index = variable.index;
    bool is_this = !variable.is_local && checker->this_type && !index;
    struct cp_il_type *type = variable.is_local ? checker->locals.items[index]
                              : is_this         ? checker->this_type
                                        : checker->parameters.items[index - !!checker->this_type];
    if (is_this && checker->this_is_raw && variable.use != CP_USE_LOAD)
        cp_il_flag(checker, CP_RULE_UNINITIALIZED_THIS);

    if (cp_il_is_pointer(type) && variable.use != CP_USE_STORE)
        cp_il_flag_types(checker, CP_RULE_POINTER, NULL, type);

    if (variable.use == CP_USE_STORE) {
        struct cp_il_slot value = cp_il_pop(checker);
        cp_il_expect(checker, value, type);
        if (variable.is_local)
            checker->local_flags.items[index] = value.flags & CP_SLOT_IN_FRAME;
    } else if (variable.use == CP_USE_ADDRESS) {
        if (type->kind == CP_KIND_ADDRESS)
            cp_il_flag_types(checker, CP_RULE_POINTER, NULL, type);
        cp_il_push_address(checker, type, CP_SLOT_IN_FRAME);
    } else {
        uint8_t flags = is_this             ? CP_SLOT_THIS
                        : variable.is_local ? checker->local_flags.items[index]
                                            : 0;
        cp_il_push_slot(checker, (struct cp_il_slot){type, type->kind, flags});
    }
}

static bool takes_any_reference(const struct cp_il_checker *checker)
{
    return cp_opcodes[checker->at.opcode].element == CP_ELEMENT_OBJECT;
}

/* Pushes what the instruction reads from a place of type `held`, which is NULL if not known. */
static void load_from(struct cp_il_checker *checker, struct cp_il_type *held)
{
    struct cp_il_worker *worker = checker->worker;
    struct cp_il_type *type = cp_il_operand_type(checker);
    bool fits = !held || cp_il_is_compatible(worker, held, type);
    if (!fits)
        cp_il_flag_types(checker, CP_RULE_TYPE_MISMATCH, type, held);
    if (held && cp_il_is_pointer(held))
        cp_il_flag_types(checker, CP_RULE_POINTER, NULL, held);
    if (!takes_any_reference(checker)) {
        cp_il_push(checker, type);
        return;
    }
    /* Where the class is not known, null fits wherever it would. */
    bool is_known = fits && held && held->kind != CP_KIND_ANY;
    cp_il_push_slot(checker, (struct cp_il_slot){is_known ? held : NULL, CP_KIND_OBJECT, 0});
}

void cp_il_step_load_indirect(struct cp_il_checker *checker)
{
    load_from(checker, cp_il_expect_address(checker, cp_il_pop(checker)));
}

static void expect_writable(struct cp_il_checker *checker, struct cp_il_slot address)
{
    if (address.flags & (CP_SLOT_CONTROLLED | CP_SLOT_INIT_ONLY))
        cp_il_flag(checker, CP_RULE_READ_ONLY);
}

void cp_il_step_store_indirect(struct cp_il_checker *checker)
{
    struct cp_il_worker *worker = checker->worker;
    struct cp_il_type *type = cp_il_operand_type(checker);
    struct cp_il_slot value =
        checker->at.opcode == CP_OP_INITOBJ ? cp_il_slot_of(type) : cp_il_pop(checker);
    if (checker->at.opcode == CP_OP_CPOBJ) {
        struct cp_il_type *source = cp_il_expect_address(checker, value);
        if (source && !cp_il_is_compatible(worker, source, type))
            cp_il_flag_types(checker, CP_RULE_TYPE_MISMATCH, type, source);
        value = cp_il_slot_of(type);
    }
    struct cp_il_slot address = cp_il_pop(checker);
    struct cp_il_type *held = cp_il_expect_address(checker, address);
    expect_writable(checker, address);
    if (takes_any_reference(checker) && held && (held->kind == CP_KIND_OBJECT || !held->kind))
        type = held;
    if (held && !cp_il_is_compatible(worker, type, held))
        cp_il_flag_types(checker, CP_RULE_TYPE_MISMATCH, type, held);
    cp_il_expect(checker, value, type);
}

/* Constructors may, and so may the `init` accessors of C#. */
static bool may_initialize(struct cp_il_checker *checker, const struct cp_il_member *field)
{
    const struct cp_il_member *method = checker->method;
    if (!cp_il_same_definition(field->owner, method->owner))
        return false;
    if (field->flags & CP_FIELD_STATIC)
        return strcmp(method->name, ".cctor") == 0;
    if (method->is_constructor)
        return true;

    struct cp_il_worker *worker = checker->worker;
    struct cp_span blob = cp_metadata_method_signature(worker->metadata, checker->token);
    struct cp_sig_method signature;
    cp_il_spend(worker, blob.size);
    if (!(method->flags & CP_METHOD_SPECIAL_NAME) || !strstr(method->name, "set_"))
        return false;
    worker->tree_bytes += blob.size;
    bool required;
    return cp_sig_decode_method(blob, &worker->trees, &signature) == CLRPEEK_OK &&
           strcmp(
               cp_metadata_type_name(worker->metadata,
                                     cp_sig_next_modifier(&signature.result.modifiers, &required)),
               "IsExternalInit") == 0;
}

static void expect_holder(struct cp_il_checker *checker, struct cp_il_slot holder,
                          const struct cp_il_member *field)
{
    struct cp_il_worker *worker = checker->worker;
    struct cp_il_type *owner = field->owner;
    if (holder.flags & CP_SLOT_THIS && cp_il_same_definition(owner, checker->method->owner))
        holder.flags = 0; /* a constructor may use its own fields at once */
    holder.flags &= CP_SLOT_THIS;
    if (holder.kind == CP_KIND_NATIVE)
        cp_il_flag_slot(checker, CP_RULE_POINTER, NULL, holder);
    else if (holder.kind == CP_KIND_VALUE && checker->at.opcode == CP_OP_LDFLDA)
        cp_il_flag_slot(checker, CP_RULE_TYPE_MISMATCH, "an object or address", holder);
    else if (!cp_il_is_value_type(owner) ||
             (checker->at.opcode == CP_OP_LDFLD && holder.kind == owner->kind))
        cp_il_expect(checker, holder, owner);
    else
        cp_il_expect(checker, holder, cp_il_address_of(worker, owner));
}

void cp_il_step_field(struct cp_il_checker *checker)
{
    enum cp_opcode opcode = checker->at.opcode;
    struct cp_il_member *field = cp_il_member_of(checker->worker, checker->at.operand);
    bool stores = opcode == CP_OP_STFLD || opcode == CP_OP_STSFLD;
    bool is_static = field->flags & CP_FIELD_STATIC;
    if (field->flags & CP_FIELD_LITERAL ||
        (opcode >= CP_OP_LDSFLD && !is_static && !field->is_unknown))
        cp_il_flag(checker, CP_RULE_STATIC_FIELD);

    struct cp_il_slot value = stores ? cp_il_pop(checker) : (struct cp_il_slot){0};
    struct cp_il_slot holder = opcode < CP_OP_LDSFLD ? cp_il_pop(checker) : (struct cp_il_slot){0};
    if (is_static)
        holder = (struct cp_il_slot){0};
    else if (holder.kind)
        expect_holder(checker, holder, field);
    if (!cp_il_can_access_member(checker->worker, field,
                                 holder.kind == CP_KIND_OBJECT ? holder.type : NULL))
        cp_il_flag(checker, CP_RULE_ACCESS);

    if (opcode == CP_OP_LDFLD || opcode == CP_OP_LDSFLD) {
        cp_il_push(checker, field->signature);
        return;
    }
    uint8_t flags = holder.flags & (CP_SLOT_IN_FRAME | CP_SLOT_INIT_ONLY);
    if (field->flags & CP_FIELD_INIT_ONLY && !may_initialize(checker, field))
        flags |= CP_SLOT_INIT_ONLY;
    if (stores) {
        expect_writable(checker, (struct cp_il_slot){.flags = flags});
        cp_il_expect(checker, value, field->signature);
    } else {
        cp_il_push_address(checker, field->signature, flags);
    }
}

/* The type of its elements; NULL if it is null or no array. */
static struct cp_il_type *expect_vector(struct cp_il_checker *checker, struct cp_il_slot array)
{
    if (!cp_il_expect_object(checker, array) || !array.type || !array.type->element)
        return NULL;
    if (array.type->element == CP_ELEMENT_SZARRAY)
        return cp_il_inner(array.type);
    cp_il_flag_slot(checker, CP_RULE_TYPE_MISMATCH, "an array of one dimension", array);
    return NULL;
}

void cp_il_step_element(struct cp_il_checker *checker)
{
    struct cp_il_worker *worker = checker->worker;
    enum cp_opcode opcode = checker->at.opcode;
    bool stores =
        opcode == CP_OP_STELEM || (opcode >= CP_OP_STELEM_I && opcode <= CP_OP_STELEM_REF);
    struct cp_il_slot value = stores ? cp_il_pop(checker) : (struct cp_il_slot){0};
    if (opcode != CP_OP_LDLEN)
        cp_il_expect_index(checker, cp_il_pop(checker));
    struct cp_il_type *held = expect_vector(checker, cp_il_pop(checker));
    struct cp_il_type *type = cp_il_operand_type(checker);
    if (opcode == CP_OP_LDLEN) {
        cp_il_push(checker, cp_il_primitive(checker, CP_ELEMENT_U));
    } else if (opcode == CP_OP_LDELEMA) {
        if (held && !cp_il_is_compatible(worker, held, type))
            cp_il_flag_types(checker, CP_RULE_TYPE_MISMATCH, type, held);
        cp_il_push_address(checker, type, checker->prefixes.is_readonly ? CP_SLOT_CONTROLLED : 0);
    } else if (stores) {
        /* The runtime checks the class of each object that is stored. */
        if (held && !cp_il_is_compatible(worker, type, held) &&
            !(type->kind == CP_KIND_OBJECT && cp_il_is_reference(worker, held)))
            cp_il_flag_types(checker, CP_RULE_TYPE_MISMATCH, type, held);
        cp_il_expect(checker, value, type);
    } else {
        load_from(checker, held);
    }
}
