#include "ilverify/relations.h"

enum {
    UNSEEN,
    IN_PROGRESS,
    SETTLED,
};

enum {
    /* Variance and constraints can lead in circles, which prove nothing. */
    PROOF_DEPTH_MAX = 2 * CP_SIGNATURE_MAX_DEPTH
};

void cp_il_enter_scope(struct cp_il_worker *worker, struct cp_il_type *type, uint32_t method)
{
    worker->scope_type = type;
    worker->scope_method = method;
    worker->type_variable_count = type->arity;
    worker->method_variable_count = 0;
    if (method) {
        struct cp_il_type *signature =
            cp_il_signature(worker, worker->metadata, CP_COLUMN_METHOD_SIGNATURE,
                            cp_token_row(method), CP_BLOB_METHOD);
        worker->method_variable_count = signature->number >> CP_CALL_ARITY_SHIFT;
    }
    worker->met_unknown = false;
}

static struct cp_il_type *read_base(struct cp_il_worker *worker, struct cp_il_type *type)
{
    const struct cp_metadata *metadata = type->definition.metadata;
    if (cp_il_is_array(type))
        return cp_il_system_type(worker, "Array");
    if (type->element == CP_ELEMENT_OBJECT)
        return NULL;
    if (!metadata) /* a primitive lacks its definition if the core library is missing */
        return type->flags ? cp_il_system_type(worker, "Object") : NULL;
    uint32_t token = cp_metadata_cell_token(metadata, CP_COLUMN_TYPE_DEF_EXTENDS,
                                            cp_token_row(type->definition.token));
    return token ? cp_il_as_seen_by(worker, cp_il_type_of(worker, metadata, token), type) : NULL;
}

struct cp_il_type *cp_il_base_of(struct cp_il_worker *worker, struct cp_il_type *type)
{
    cp_il_spend(worker, 1);
    if (type->base_state == UNSEEN) {
        type->base_state = IN_PROGRESS;
        struct cp_il_type *base = read_base(worker, type);
        if (base && base->base_state == IN_PROGRESS) {
            base = worker->damaged;
        } else if (base) {
            cp_il_descend(worker);
            cp_il_base_of(worker, base);
            worker->depth--;
        }
        type->base = base;
        type->base_state = SETTLED;
    }
    return type->base;
}

static void add_new(struct cp_il_worker *worker, size_t first, struct cp_il_types more)
{
    for (uint32_t i = 0; i < more.count; i++) {
        size_t at = first;
        while (at < worker->pending.count && worker->pending.items[at] != more.items[i])
            at++;
        cp_il_spend(worker, at - first + 1);
        if (at == worker->pending.count)
            cp_il_need(worker, cp_vector_push(&worker->pending, more.items[i]));
    }
}

struct cp_il_types cp_il_interfaces_of(struct cp_il_worker *worker, struct cp_il_type *type)
{
    if (type->interface_state != UNSEEN)
        return type->interfaces;
    type->interface_state = SETTLED;
    cp_il_descend(worker);
    size_t first = worker->pending.count;
    const struct cp_metadata *metadata = type->definition.metadata;
    struct cp_rows rows = {0};
    if (metadata)
        rows = cp_metadata_find(metadata, CP_COLUMN_INTERFACE_IMPL_CLASS, type->definition.token);
    for (uint32_t i = 0; i < rows.count; i++) {
        uint32_t token = cp_metadata_cell_token(metadata, CP_COLUMN_INTERFACE_IMPL_INTERFACE,
                                                cp_token_row(cp_rows_token(&rows, i)));
        struct cp_il_type *interface =
            cp_il_as_seen_by(worker, cp_il_type_of(worker, metadata, token), type);
        add_new(worker, first, (struct cp_il_types){&interface, 1});
        add_new(worker, first, cp_il_interfaces_of(worker, interface));
    }
    struct cp_il_type *base = cp_il_base_of(worker, type);
    if (base)
        add_new(worker, first,
                base->element ? cp_il_interfaces_of(worker, base) : (struct cp_il_types){&base, 1});

    uint32_t count = (uint32_t)(worker->pending.count - first);
    type->interfaces = (struct cp_il_types){cp_il_new(worker, struct cp_il_type *, count), count};
    for (uint32_t i = 0; i < count; i++)
        type->interfaces.items[i] = worker->pending.items[first + i];
    worker->pending.count = first;
    worker->depth--;
    return type->interfaces;
}

static uint32_t parameter_of(struct cp_definition owner, uint32_t index)
{
    if (!owner.token)
        return 0;
    struct cp_rows rows =
        cp_metadata_find(owner.metadata, CP_COLUMN_GENERIC_PARAM_OWNER, owner.token);
    return cp_rows_token(&rows, index);
}

static uint32_t parameter_in_scope(struct cp_il_worker *worker, const struct cp_il_type *variable)
{
    uint32_t owner = variable->element == CP_ELEMENT_VAR ? worker->scope_type->definition.token
                                                         : worker->scope_method;
    return parameter_of((struct cp_definition){worker->metadata, owner}, variable->number);
}

uint32_t cp_il_variable_flags(struct cp_il_worker *worker, const struct cp_il_type *variable)
{
    return cp_metadata_cell(worker->metadata, CP_COLUMN_GENERIC_PARAM_FLAGS,
                            cp_token_row(parameter_in_scope(worker, variable)));
}

static struct cp_rows constraints_of(struct cp_il_worker *worker, const struct cp_il_type *variable)
{
    return cp_metadata_find(worker->metadata, CP_COLUMN_CONSTRAINT_OWNER,
                            parameter_in_scope(worker, variable));
}

struct cp_il_type *cp_il_constraint(struct cp_il_worker *worker, const struct cp_rows *constraints,
                                    uint32_t index)
{
    const struct cp_metadata *metadata = constraints->metadata;
    uint32_t row = cp_token_row(cp_rows_token(constraints, index));
    cp_il_spend(worker, 1);
    return cp_il_type_of(worker, metadata,
                         cp_metadata_cell_token(metadata, CP_COLUMN_CONSTRAINT_TYPE, row));
}

/* Whether only classes can meet a constraint to this type. */
static bool implies_class(struct cp_il_worker *worker, struct cp_il_type *type, unsigned depth)
{
    if (!cp_il_is_variable(type))
        return type->element
                   ? type->kind == CP_KIND_OBJECT && !(type->flags & CP_TYPE_INTERFACE) &&
                         type->element != CP_ELEMENT_OBJECT &&
                         !cp_il_is_system(type, "ValueType") && !cp_il_is_system(type, "Enum")
                   : cp_il_is_unknown(worker, type);
    if (cp_il_variable_flags(worker, type) & CP_VARIABLE_CLASS)
        return true;
    struct cp_rows constraints = constraints_of(worker, type);
    for (uint32_t i = 0; i < constraints.count && depth < PROOF_DEPTH_MAX; i++) {
        if (implies_class(worker, cp_il_constraint(worker, &constraints, i), depth + 1))
            return true;
    }
    return false;
}

bool cp_il_is_reference(struct cp_il_worker *worker, struct cp_il_type *type)
{
    return type->kind == CP_KIND_OBJECT || implies_class(worker, type, 0);
}

bool cp_il_is_ref_struct(struct cp_il_type *type)
{
    enum {
        NO = 1,
        YES
    };
    if (type->element != CP_ELEMENT_VALUETYPE)
        return type->element == CP_ELEMENT_TYPEDBYREF;
    if (!type->ref_struct_state) {
        struct cp_span value =
            cp_metadata_find_attribute(type->definition.metadata, type->definition.token,
                                       CP_COMPILER_SERVICES, "IsByRefLikeAttribute");
        type->ref_struct_state = value.data ? YES : NO;
    }
    return type->ref_struct_state == YES;
}

static enum cp_element_type signed_form(enum cp_element_type element)
{
    switch (element) {
    case CP_ELEMENT_BOOLEAN:
        return CP_ELEMENT_I1;
    case CP_ELEMENT_CHAR:
        return CP_ELEMENT_I2;
    case CP_ELEMENT_U1:
    case CP_ELEMENT_U2:
    case CP_ELEMENT_U4:
    case CP_ELEMENT_U8:
    case CP_ELEMENT_U:
        return element - 1;
    case CP_ELEMENT_PTR:
    case CP_ELEMENT_FNPTR:
        return CP_ELEMENT_I;
    default:
        return element;
    }
}

bool cp_il_same_storage(struct cp_il_worker *worker, struct cp_il_type *a, struct cp_il_type *b)
{
    return a == b || cp_il_is_unknown(worker, a) || cp_il_is_unknown(worker, b) ||
           (a->kind <= CP_KIND_FLOAT && signed_form(a->stored) == signed_form(b->stored));
}

bool cp_il_is_compatible(struct cp_il_worker *worker, struct cp_il_type *type,
                         struct cp_il_type *target)
{
    return cp_il_same_storage(worker, type, target) ||
           (cp_il_is_reference(worker, type) && cp_il_is_subtype(worker, type, target));
}

static bool matches_by_variance(struct cp_il_worker *worker, struct cp_il_type *type,
                                struct cp_il_type *target)
{
    if (type == target || (!type->element && cp_il_is_unknown(worker, type)))
        return true;
    if (!cp_il_same_definition(type, target) || type->parts.count != target->parts.count)
        return false;
    for (uint32_t i = 0; i < type->parts.count; i++) {
        struct cp_il_type *from = type->parts.items[i], *to = target->parts.items[i];
        if (from == to || cp_il_is_unknown(worker, from) || cp_il_is_unknown(worker, to))
            continue;
        uint32_t flags = cp_metadata_cell(type->definition.metadata, CP_COLUMN_GENERIC_PARAM_FLAGS,
                                          cp_token_row(parameter_of(type->definition, i)));
        if (flags & CP_VARIABLE_CONTRAVARIANT) {
            to = from;
            from = target->parts.items[i];
        } else if (!(flags & CP_VARIABLE_COVARIANT)) {
            return false;
        }
        if (!cp_il_is_reference(worker, from) || !cp_il_is_subtype(worker, from, to))
            return false;
    }
    return true;
}

static bool is_interface_of_vectors(const struct cp_il_type *type)
{
    static const char *const names[] = {"IEnumerable`1", "ICollection`1", "IList`1",
                                        "IReadOnlyCollection`1", "IReadOnlyList`1"};
    const struct cp_metadata *metadata = type->definition.metadata;
    if (!metadata || type->parts.count != 1 ||
        strcmp(cp_metadata_type_namespace(metadata, type->definition.token),
               "System.Collections.Generic") != 0)
        return false;
    for (size_t i = 0; i < CP_COUNT_OF(names); i++) {
        if (strcmp(cp_metadata_type_name(metadata, type->definition.token), names[i]) == 0)
            return true;
    }
    return false;
}

static bool variable_is_subtype(struct cp_il_worker *worker, struct cp_il_type *variable,
                                struct cp_il_type *target)
{
    struct cp_rows constraints = constraints_of(worker, variable);
    for (uint32_t i = 0; i < constraints.count; i++) {
        if (cp_il_is_subtype(worker, cp_il_constraint(worker, &constraints, i), target))
            return true;
    }
    return cp_il_variable_flags(worker, variable) & CP_VARIABLE_STRUCT &&
           cp_il_is_system(target, "ValueType");
}

static bool prove_subtype(struct cp_il_worker *worker, struct cp_il_type *type,
                          struct cp_il_type *target)
{
    if (cp_il_is_variable(type))
        return variable_is_subtype(worker, type, target);
    if (cp_il_is_array(type) && cp_il_is_array(target))
        return (type->number == target->number || (!type->number && target->number == 1)) &&
               cp_il_is_compatible(worker, cp_il_inner(type), cp_il_inner(target));
    if (type->element == CP_ELEMENT_SZARRAY && is_interface_of_vectors(target))
        return cp_il_is_compatible(worker, cp_il_inner(type), cp_il_inner(target));

    for (struct cp_il_type *each = type; each; each = cp_il_base_of(worker, each)) {
        if (matches_by_variance(worker, each, target))
            return true;
    }
    if (!(target->flags & CP_TYPE_INTERFACE))
        return false;
    struct cp_il_types interfaces = cp_il_interfaces_of(worker, type);
    cp_il_spend(worker, interfaces.count);
    for (uint32_t i = 0; i < interfaces.count; i++) {
        if (matches_by_variance(worker, interfaces.items[i], target))
            return true;
    }
    return false;
}

bool cp_il_is_subtype(struct cp_il_worker *worker, struct cp_il_type *type,
                      struct cp_il_type *target)
{
    if (type == target || target->element == CP_ELEMENT_OBJECT ||
        cp_il_is_unknown(worker, target) || cp_il_is_unknown(worker, type))
        return true;
    if (worker->depth >= PROOF_DEPTH_MAX)
        return false;
    cp_il_descend(worker);
    bool proved = prove_subtype(worker, type, target);
    worker->depth--;
    return proved;
}

static struct cp_il_type *first_supertype(struct cp_il_worker *worker, struct cp_il_types choices,
                                          struct cp_il_type *type)
{
    for (uint32_t i = 0; i < choices.count; i++) {
        if (cp_il_is_subtype(worker, type, choices.items[i]))
            return choices.items[i];
    }
    return NULL;
}

struct cp_il_type *cp_il_common_type(struct cp_il_worker *worker, struct cp_il_type *a,
                                     struct cp_il_type *b)
{
    if (cp_il_is_subtype(worker, b, a))
        return a;
    if (cp_il_is_subtype(worker, a, b))
        return b;
    if (cp_il_is_array(a) && a->element == b->element && a->number == b->number &&
        cp_il_inner(a)->kind == CP_KIND_OBJECT && cp_il_inner(b)->kind == CP_KIND_OBJECT) {
        struct cp_il_type *element = cp_il_common_type(worker, cp_il_inner(a), cp_il_inner(b));
        return cp_il_compose(worker, a->element, a->number, (struct cp_il_types){&element, 1});
    }
    if (cp_il_is_variable(a) && !cp_il_is_variable(b))
        return cp_il_common_type(worker, b, a);

    for (struct cp_il_type *base = cp_il_base_of(worker, a);
         base && base->element != CP_ELEMENT_OBJECT; base = cp_il_base_of(worker, base)) {
        if (cp_il_is_subtype(worker, b, base))
            return base;
    }
    struct cp_il_type *shared = first_supertype(worker, cp_il_interfaces_of(worker, a), b);
    struct cp_rows constraints =
        cp_il_is_variable(a) ? constraints_of(worker, a) : (struct cp_rows){0};
    for (uint32_t i = 0; i < constraints.count && !shared; i++) {
        struct cp_il_type *constraint = cp_il_constraint(worker, &constraints, i);
        shared = first_supertype(worker, (struct cp_il_types){&constraint, 1}, b);
    }
    return shared ? shared : worker->primitives[CP_ELEMENT_OBJECT];
}
