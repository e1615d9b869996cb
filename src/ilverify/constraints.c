/* Whether a type or member may be named at all (ECMA-335 II.9.4 to II.9.11). */
#include "ilverify/members.h"

static const uint32_t EVERY_SCOPE = UINT32_MAX;

static bool is_struct(struct cp_il_worker *worker, struct cp_il_type *type)
{
    if (cp_il_is_variable(type))
        return cp_il_variable_flags(worker, type) & CP_VARIABLE_STRUCT;
    return cp_il_is_value_type(type) && !cp_il_is_system(type, "Nullable`1");
}

static bool has_default_constructor(struct cp_il_worker *worker, struct cp_il_type *type)
{
    if (cp_il_is_variable(type))
        return cp_il_variable_flags(worker, type) & (CP_VARIABLE_STRUCT | CP_VARIABLE_NEW);
    if (cp_il_is_value_type(type) || type->element == CP_ELEMENT_OBJECT)
        return true;
    if (!type->definition.token || type->flags & CP_TYPE_ABSTRACT)
        return false;
    const struct cp_metadata *metadata = type->definition.metadata;
    for (const struct cp_il_namesake *each =
             cp_il_namesakes(worker, type->definition, ".ctor", false);
         each; each = each->next) {
        struct cp_definition method = {metadata, each->token};
        cp_il_spend(worker, 1);
        if ((cp_metadata_method_flags(metadata, each->token) & CP_ACCESS_MASK) ==
                CP_ACCESS_PUBLIC &&
            cp_il_declared_signature(worker, method)->parts.count == 1)
            return true;
    }
    return false;
}

/* What the argument should have been, or NULL. */
static const char *broken_special_constraint(struct cp_il_worker *worker, uint32_t flags,
                                             struct cp_il_type *argument)
{
    if (cp_il_is_pointer(argument))
        return "a type that is not a pointer";
    if (flags & CP_VARIABLE_CLASS && !cp_il_is_reference(worker, argument))
        return "a reference type";
    if (flags & CP_VARIABLE_STRUCT && !is_struct(worker, argument))
        return "a value type that is not nullable";
    if (flags & CP_VARIABLE_NEW && !has_default_constructor(worker, argument))
        return "a type with a public default constructor";
    if (!(flags & CP_VARIABLE_ALLOWS_REF_STRUCT) && cp_il_is_ref_struct(argument))
        return "a type that is not a ref struct";
    return NULL;
}

static struct cp_il_fault constraint_fault(struct cp_il_worker *worker, struct cp_definition owner,
                                           struct cp_il_types type_arguments,
                                           struct cp_il_types method_arguments)
{
    struct cp_il_types arguments = method_arguments.count ? method_arguments : type_arguments;
    struct cp_rows parameters =
        cp_metadata_find(owner.metadata, CP_COLUMN_GENERIC_PARAM_OWNER, owner.token);
    for (uint32_t i = 0; i < cp_min(parameters.count, arguments.count); i++) {
        struct cp_il_type *argument = arguments.items[i];
        if (cp_il_is_unknown(worker, argument))
            continue;
        uint32_t parameter = cp_rows_token(&parameters, i);
        uint32_t flags = cp_metadata_cell(owner.metadata, CP_COLUMN_GENERIC_PARAM_FLAGS,
                                          cp_token_row(parameter));
        const char *expected = broken_special_constraint(worker, flags, argument);
        struct cp_rows constraints =
            cp_metadata_find(owner.metadata, CP_COLUMN_CONSTRAINT_OWNER, parameter);
        for (uint32_t j = 0; j < constraints.count && !expected; j++) {
            struct cp_il_type *constraint =
                cp_il_substitute(worker, cp_il_constraint(worker, &constraints, j), type_arguments,
                                 method_arguments);
            if (!cp_il_is_subtype(worker, argument, constraint))
                expected = cp_il_type_name(worker, constraint);
        }
        if (expected)
            return (struct cp_il_fault){CP_RULE_CONSTRAINT, expected,
                                        cp_il_type_name(worker, argument)};
    }
    return CP_IL_NO_FAULT;
}

struct cp_il_fault cp_il_type_fault(struct cp_il_worker *worker, struct cp_il_type *type)
{
    uint32_t scope =
        worker->method_variable_count ? worker->scope_method : worker->scope_type->definition.token;
    if (type->sound_in == EVERY_SCOPE || (scope && type->sound_in == scope))
        return CP_IL_NO_FAULT;
    if (type->traits & CP_TRAIT_DAMAGED)
        return (struct cp_il_fault){.rule = CP_RULE_SIGNATURE};
    if (type->type_variables > worker->type_variable_count ||
        type->method_variables > worker->method_variable_count)
        return (struct cp_il_fault){CP_RULE_GENERIC_PARAMETER,
                                    .found = cp_il_type_name(worker, type)};

    bool met_unknown = worker->met_unknown;
    worker->met_unknown = type->traits;
    struct cp_il_fault fault = CP_IL_NO_FAULT;
    cp_il_spend(worker, type->parts.count);
    for (uint32_t i = 0; i < type->parts.count && fault.rule == CP_RULE_NONE; i++)
        fault = cp_il_type_fault(worker, type->parts.items[i]);
    if (fault.rule == CP_RULE_NONE && type->arity)
        fault = constraint_fault(worker, type->definition, type->parts, (struct cp_il_types){0});
    if (fault.rule == CP_RULE_NONE && !worker->met_unknown)
        type->sound_in = type->type_variables || type->method_variables ? scope : EVERY_SCOPE;
    worker->met_unknown |= met_unknown;
    return fault;
}

struct cp_il_fault cp_il_member_fault(struct cp_il_worker *worker, struct cp_il_member *member)
{
    struct cp_il_fault fault = {.rule = member->fault};
    if (fault.rule != CP_RULE_NONE)
        return fault;
    worker->met_unknown |= member->is_unknown || member->signature->traits;
    if (member->spelt_owner)
        fault = cp_il_type_fault(worker, member->spelt_owner);
    if (fault.rule != CP_RULE_NONE || !member->arguments)
        return fault;
    fault = cp_il_type_fault(worker, member->arguments);
    if (fault.rule != CP_RULE_NONE || !member->definition.token)
        return fault;
    return constraint_fault(worker, member->definition, member->owner->parts,
                            member->arguments->parts);
}
