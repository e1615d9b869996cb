/* Where covariant and contravariant parameters may be declared and used (ECMA-335 II.9.5, 9.7). */
#include "ilverify/metadata_checks.h"

enum {
    VARIANCE_MASK = CP_VARIABLE_COVARIANT | CP_VARIABLE_CONTRAVARIANT
};

static uint32_t variance_at(struct cp_definition type, uint32_t index)
{
    struct cp_rows rows =
        cp_metadata_find(type.metadata, CP_COLUMN_GENERIC_PARAM_OWNER, type.token);
    return index < rows.count ? cp_metadata_cell(type.metadata, CP_COLUMN_GENERIC_PARAM_FLAGS,
                                                 cp_token_row(cp_rows_token(&rows, index))) &
                                    VARIANCE_MASK
                              : 0;
}

/* `allowed` is the variance that a parameter may have at this place, or 0. */
static bool fits(struct cp_il_worker *worker, struct cp_il_type *type, uint32_t allowed)
{
    cp_il_spend(worker, 1);
    if (!type->type_variables || type->element == CP_ELEMENT_FNPTR ||
        cp_il_is_unknown(worker, type))
        return true;
    if (type->element == CP_ELEMENT_VAR)
        return !(cp_il_variable_flags(worker, type) & VARIANCE_MASK & ~allowed);
    for (uint32_t i = 0; i < type->parts.count; i++) {
        uint32_t own = cp_il_is_array(type)     ? CP_VARIABLE_COVARIANT
                       : type->definition.token ? variance_at(type->definition, i)
                                                : 0;
        uint32_t within = !own || !allowed               ? 0
                          : own == CP_VARIABLE_COVARIANT ? allowed
                                                         : allowed ^ VARIANCE_MASK;
        if (!fits(worker, type->parts.items[i], within))
            return false;
    }
    return true;
}

static void expect_fit(struct cp_il_worker *worker, uint32_t token, struct cp_il_type *type,
                       uint32_t allowed)
{
    if (!fits(worker, type, allowed))
        cp_il_report_row(
            worker, token,
            (struct cp_il_fault){CP_RULE_VARIANCE, .found = cp_il_type_name(worker, type)});
}

void cp_il_check_variance(struct cp_il_worker *worker, struct cp_il_type *type, uint32_t token)
{
    bool is_variant = false;
    for (uint32_t i = 0; i < type->arity; i++)
        is_variant |= variance_at((struct cp_definition){worker->metadata, token}, i) != 0;
    if (!is_variant)
        return;
    const struct cp_il_type *base = cp_il_base_of(worker, type);
    cp_il_require(worker,
                  type->flags & CP_TYPE_INTERFACE || !base || cp_il_is_unknown(worker, base) ||
                      cp_il_is_system(base, "MulticastDelegate"),
                  CP_RULE_VARIANCE, token, "an interface or a delegate");
    struct cp_il_types interfaces = cp_il_interfaces_of(worker, type);
    for (uint32_t i = 0; i < interfaces.count; i++)
        expect_fit(worker, token, interfaces.items[i], CP_VARIABLE_COVARIANT);

    struct cp_rows methods = cp_metadata_type_methods(worker->metadata, token);
    for (uint32_t i = 0; i < methods.count; i++) {
        uint32_t method_token = cp_rows_token(&methods, i);
        const struct cp_il_member *method = cp_il_member_of(worker, method_token);
        if (!method || (method->flags & (CP_METHOD_STATIC | CP_METHOD_VIRTUAL)) == CP_METHOD_STATIC)
            continue;
        for (uint32_t j = 0; j < method->signature->parts.count; j++)
            expect_fit(worker, method_token, method->signature->parts.items[j],
                       j ? CP_VARIABLE_CONTRAVARIANT : CP_VARIABLE_COVARIANT);
    }
}
