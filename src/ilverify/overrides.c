/* Overriding and implementing methods (ECMA-335 II.10.3 and II.12.2). */
#include "ilverify/metadata_checks.h"

/* An override may narrow its result. */
static bool can_override(struct cp_il_worker *worker, struct cp_il_type *body,
                         struct cp_il_type *declared)
{
    if (body == declared || cp_il_is_unknown(worker, body) || cp_il_is_unknown(worker, declared))
        return true;
    if (body->number != declared->number || body->parts.count != declared->parts.count)
        return false;
    cp_il_spend(worker, body->parts.count);
    for (uint32_t i = 1; i < body->parts.count; i++) {
        if (body->parts.items[i] != declared->parts.items[i])
            return false;
    }
    return cp_il_inner(body)->method_variables ||
           cp_il_is_compatible(worker, cp_il_inner(body), cp_il_inner(declared));
}

static void check_explicit(struct cp_il_worker *worker, struct cp_il_type *type, uint32_t token,
                           uint32_t row)
{
    const struct cp_metadata *metadata = worker->metadata;
    struct cp_il_member *body =
        cp_il_member_of(worker, cp_metadata_cell_token(metadata, CP_COLUMN_METHOD_IMPL_BODY, row));
    struct cp_il_member *declared = cp_il_member_of(
        worker, cp_metadata_cell_token(metadata, CP_COLUMN_METHOD_IMPL_DECLARATION, row));
    if (!body || !declared || body->is_unknown || declared->is_unknown) {
        worker->met_unknown |= body && declared;
        return;
    }
    const char *expected = NULL;
    if (body->is_field || declared->is_field || !(declared->flags & CP_METHOD_VIRTUAL) ||
        !(body->flags & (CP_METHOD_VIRTUAL | CP_METHOD_STATIC)))
        expected = "two virtual methods";
    else if (declared->flags & CP_METHOD_FINAL && !(declared->owner->flags & CP_TYPE_INTERFACE))
        expected = "a method that is not final";
    else if (!cp_il_is_subtype(worker, type, declared->owner))
        expected = "a method of a base type or interface";
    else if (!can_override(worker, body->signature, declared->signature))
        expected = cp_il_type_name(worker, body->signature);
    if (expected)
        cp_il_report_row(
            worker, token,
            (struct cp_il_fault){CP_RULE_OVERRIDE, expected, cp_il_member_name(worker, declared)});
}

/* Flags that stand for a method which cannot be told from others. They give no access. */
static const uint32_t IN_DOUBT = UINT32_C(1) << 31;

struct obligation {
    struct cp_il_type *owner, *signature;
    const char *name;
};

/* The flags of the virtual method of that name and signature that `type` declares, or 0. */
static uint32_t find_virtual(struct cp_il_worker *worker, struct cp_il_type *type,
                             const struct obligation *wanted)
{
    const struct cp_metadata *metadata = type->definition.metadata;
    uint32_t found = 0;
    for (const struct cp_il_namesake *each =
             cp_il_namesakes(worker, type->definition, wanted->name, false);
         each; each = each->next) {
        cp_il_spend(worker, 1);
        uint32_t flags = cp_metadata_method_flags(metadata, each->token);
        if (!(flags & CP_METHOD_VIRTUAL))
            continue;
        struct cp_il_type *signature = cp_il_as_seen_by(
            worker, cp_il_declared_signature(worker, (struct cp_definition){metadata, each->token}),
            type);
        if (cp_il_is_unknown(worker, signature) || (found && signature == wanted->signature))
            return IN_DOUBT;
        found = signature == wanted->signature ? flags : found;
    }
    return found;
}

static bool has_by_name(struct cp_il_worker *worker, struct cp_il_type *type,
                        const struct obligation *wanted)
{
    uint32_t flags = find_virtual(worker, type, wanted);
    return flags == IN_DOUBT || (flags && (!(wanted->owner->flags & CP_TYPE_INTERFACE) ||
                                           (flags & CP_ACCESS_MASK) == CP_ACCESS_PUBLIC));
}

/* A virtual method with no slot of its own overrides the nearest one of its name and signature. */
static void check_implicit(struct cp_il_worker *worker, struct cp_il_type *type, uint32_t token)
{
    const struct cp_il_member *method = cp_il_member_of(worker, token);
    if (!method || (method->flags & (CP_METHOD_VIRTUAL | CP_METHOD_NEW_SLOT)) != CP_METHOD_VIRTUAL)
        return;
    struct obligation wanted = {type, method->signature, method->name};
    uint32_t flags = 0;
    for (struct cp_il_type *base = cp_il_base_of(worker, type);
         !flags && base && base->definition.token; base = cp_il_base_of(worker, base))
        flags = find_virtual(worker, base, &wanted);
    /* Whether a method with less access is overridden at all depends on the runtime. */
    uint32_t before = flags & CP_ACCESS_MASK, after = method->flags & CP_ACCESS_MASK;
    if (before < CP_ACCESS_FAMILY)
        return;
    cp_il_require(worker, !(flags & CP_METHOD_FINAL), CP_RULE_OVERRIDE, token,
                  "a method that is not final");
    cp_il_require(worker, after >= (before == CP_ACCESS_PUBLIC ? before : CP_ACCESS_FAMILY),
                  CP_RULE_OVERRIDE, token, "no less access than that has");
}

/* Any explicit override of a method of that name counts, so a doubt never becomes a finding. */
static bool has_explicitly(struct cp_il_worker *worker, const struct cp_il_type *type,
                           const struct obligation *wanted)
{
    const struct cp_metadata *metadata = type->definition.metadata;
    struct cp_rows rows =
        cp_metadata_find(metadata, CP_COLUMN_METHOD_IMPL_CLASS, type->definition.token);
    for (uint32_t i = 0; i < rows.count; i++) {
        cp_il_spend(worker, 1);
        uint32_t declared = cp_metadata_cell_token(metadata, CP_COLUMN_METHOD_IMPL_DECLARATION,
                                                   cp_token_row(cp_rows_token(&rows, i)));
        const char *name = cp_token_table(declared) == CP_TABLE_METHOD
                               ? cp_metadata_method_name(metadata, declared)
                               : cp_metadata_cell_string(metadata, CP_COLUMN_MEMBER_REF_NAME,
                                                         cp_token_row(declared));
        if (strcmp(name, wanted->name) == 0)
            return true;
    }
    return false;
}

static bool is_implemented(struct cp_il_worker *worker, struct cp_il_type *type,
                           const struct obligation *wanted)
{
    if (cp_il_is_unknown(worker, wanted->signature))
        return true;
    for (struct cp_il_type *each = type; each && each != wanted->owner;
         each = cp_il_base_of(worker, each)) {
        if (!each->definition.token) {
            worker->met_unknown = true;
            return true;
        }
        if (has_by_name(worker, each, wanted) || has_explicitly(worker, each, wanted))
            return true;
    }
    struct cp_il_types interfaces = cp_il_interfaces_of(worker, type);
    for (uint32_t i = 0; i < interfaces.count; i++) {
        struct cp_il_type *interface = interfaces.items[i];
        cp_il_spend(worker, 1);
        if (cp_il_is_unknown(worker, interface) ||
            (interface->definition.token && has_explicitly(worker, interface, wanted)))
            return true;
    }
    return false;
}

static void check_obligations(struct cp_il_worker *worker, struct cp_il_type *type, uint32_t token,
                              struct cp_il_type *owner)
{
    const struct cp_metadata *metadata = owner->definition.metadata;
    if (!metadata)
        return;
    struct cp_rows methods = cp_metadata_type_methods(metadata, owner->definition.token);
    cp_il_spend(worker, methods.count);
    for (uint32_t i = 0; i < methods.count; i++) {
        struct cp_definition method = {metadata, cp_rows_token(&methods, i)};
        if (!(cp_metadata_method_flags(metadata, method.token) & CP_METHOD_ABSTRACT))
            continue;
        struct obligation wanted = {
            owner, cp_il_as_seen_by(worker, cp_il_declared_signature(worker, method), owner),
            cp_metadata_method_name(metadata, method.token)};
        /* An abstract method that overrides another stands for that one. */
        if (is_implemented(worker, type, &wanted) ||
            (owner->flags & CP_TYPE_INTERFACE &&
             cp_metadata_method_flags(metadata, method.token) & CP_METHOD_FINAL))
            continue;
        cp_il_require(worker, false, CP_RULE_UNIMPLEMENTED, token,
                      cp_il_format(worker, "%s::%s", cp_il_type_name(worker, owner), wanted.name));
    }
}

void cp_il_check_overrides(struct cp_il_worker *worker, struct cp_il_type *type, uint32_t token)
{
    struct cp_rows rows = cp_metadata_find(worker->metadata, CP_COLUMN_METHOD_IMPL_CLASS, token);
    for (uint32_t i = 0; i < rows.count; i++)
        check_explicit(worker, type, token, cp_token_row(cp_rows_token(&rows, i)));
    rows = cp_metadata_type_methods(worker->metadata, token);
    for (uint32_t i = 0; i < rows.count && !(type->flags & CP_TYPE_INTERFACE); i++)
        check_implicit(worker, type, cp_rows_token(&rows, i));

    if (type->flags & (CP_TYPE_ABSTRACT | CP_TYPE_INTERFACE | CP_TYPE_IMPORTED))
        return;
    /* What a base that is not abstract had to implement is checked with that base. */
    struct cp_il_type *base = cp_il_base_of(worker, type);
    for (; base && base->flags & CP_TYPE_ABSTRACT; base = cp_il_base_of(worker, base))
        check_obligations(worker, type, token, base);
    struct cp_il_types interfaces = cp_il_interfaces_of(worker, type);
    struct cp_il_types settled = base ? cp_il_interfaces_of(worker, base) : (struct cp_il_types){0};
    for (uint32_t i = 0; i < interfaces.count; i++) {
        uint32_t at = 0;
        while (at < settled.count && settled.items[at] != interfaces.items[i])
            at++;
        cp_il_spend(worker, at + 1);
        if (at == settled.count)
            check_obligations(worker, type, token, interfaces.items[i]);
    }
}
