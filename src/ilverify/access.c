/* Visibility and accessibility (ECMA-335 I.8.5.3). */
#include <strings.h>

#include "format/compressed.h"
#include "ilverify/members.h"

/* The name of the type whose constructor a CustomAttribute row calls. */
static const char *attribute_name(const struct cp_metadata *metadata, uint32_t row)
{
    uint32_t method = cp_metadata_cell_token(metadata, CP_COLUMN_ATTRIBUTE_CONSTRUCTOR, row);
    uint32_t type =
        cp_token_table(method) == CP_TABLE_MEMBER_REF
            ? cp_metadata_cell_token(metadata, CP_COLUMN_MEMBER_REF_PARENT, cp_token_row(method))
            : cp_metadata_declaring_type(metadata, method);
    return cp_metadata_type_name(metadata, type);
}

/* Whether `assembly` has such an attribute that names `other`. Public keys are not compared. */
static bool names_assembly(const struct cp_metadata *assembly, const char *attribute,
                           const struct cp_metadata *other)
{
    const char *name = cp_metadata_assembly_name(other);
    size_t length = strlen(name);
    struct cp_rows rows =
        cp_metadata_find(assembly, CP_COLUMN_ATTRIBUTE_PARENT, cp_token(CP_TABLE_ASSEMBLY, 1));
    for (uint32_t i = 0; i < cp_min(rows.count, CP_ATTRIBUTES_MAX); i++) {
        uint32_t row = cp_token_row(cp_rows_token(&rows, i));
        struct cp_cursor value = cp_cursor_at(
            cp_metadata_cell_blob(assembly, CP_COLUMN_ATTRIBUTE_VALUE, row), sizeof(uint16_t));
        struct cp_span text = cp_compressed_bytes(&value);
        if (text.data && text.size >= length &&
            strncasecmp((const char *)text.data, name, length) == 0 &&
            (text.size == length || text.data[length] == ',' || text.data[length] == ' ') &&
            strcmp(attribute_name(assembly, row), attribute) == 0)
            return true;
    }
    return false;
}

struct trust {
    bool internals, everything;
};

static struct trust trust_from(struct cp_il_worker *worker, const struct cp_metadata *other)
{
    if (other == worker->metadata)
        return (struct trust){.internals = true};
    struct trust *trust = cp_map_get(&worker->friends, (uintptr_t)other);
    if (!trust) {
        trust = cp_il_new(worker, struct trust, 1);
        trust->internals = names_assembly(other, "InternalsVisibleToAttribute", worker->metadata);
        trust->everything =
            names_assembly(worker->metadata, "IgnoresAccessChecksToAttribute", other);
        cp_il_need(worker, cp_map_put(&worker->friends, (uintptr_t)other, trust));
    }
    return *trust;
}

/* NULL if the type is not nested. */
static struct cp_il_type *enclosing_of(struct cp_il_worker *worker, const struct cp_il_type *type)
{
    const struct cp_metadata *metadata = type->definition.metadata;
    if ((type->flags & CP_TYPE_VISIBILITY_MASK) < CP_TYPE_NESTED_PUBLIC)
        return NULL;
    uint32_t token = cp_metadata_enclosing_type(metadata, type->definition.token);
    cp_il_spend(worker, 1);
    return token ? cp_il_type_of(worker, metadata, token) : NULL;
}

/* Generic arguments play no part in access. */
static bool derives_from(struct cp_il_worker *worker, struct cp_il_type *type,
                         const struct cp_il_type *ancestor)
{
    for (struct cp_il_type *each = type; each; each = cp_il_base_of(worker, each)) {
        if (cp_il_same_definition(each, ancestor) ||
            (!each->element && cp_il_is_unknown(worker, each)))
            return true;
    }
    struct cp_il_types interfaces = {0};
    if (ancestor->flags & CP_TYPE_INTERFACE)
        interfaces = cp_il_interfaces_of(worker, type);
    cp_il_spend(worker, interfaces.count);
    for (uint32_t i = 0; i < interfaces.count; i++) {
        if (cp_il_same_definition(interfaces.items[i], ancestor))
            return true;
    }
    return false;
}

static bool is_inside(struct cp_il_worker *worker, const struct cp_il_type *owner, bool or_derived,
                      struct cp_il_type *instance)
{
    struct cp_il_type *scope = worker->scope_type;
    for (unsigned depth = 0; scope && depth < CP_IL_DEPTH_MAX; depth++) {
        if (cp_il_same_definition(scope, owner))
            return true;
        if (or_derived && derives_from(worker, scope, owner) &&
            (!instance || cp_il_is_variable(instance) || derives_from(worker, instance, scope)))
            return true;
        scope = enclosing_of(worker, scope);
    }
    return false;
}

static bool grants(struct cp_il_worker *worker, const struct cp_il_type *owner,
                   enum cp_access access, struct cp_il_type *instance)
{
    if (access == CP_ACCESS_PUBLIC || !owner->definition.token)
        return true;
    struct trust trust = trust_from(worker, owner->definition.metadata);
    if (trust.everything)
        return true;
    switch (access) {
    case CP_ACCESS_PRIVATE: /* the first type holds the module's own functions and fields */
        return is_inside(worker, owner, false, NULL) ||
               (trust.internals && cp_token_row(owner->definition.token) == 1);
    case CP_ACCESS_FAMILY:
        return is_inside(worker, owner, true, instance);
    case CP_ACCESS_FAMILY_AND_ASSEMBLY:
        return trust.internals && is_inside(worker, owner, true, instance);
    case CP_ACCESS_FAMILY_OR_ASSEMBLY:
        return trust.internals || is_inside(worker, owner, true, instance);
    default:
        return trust.internals;
    }
}

static bool can_access_definition(struct cp_il_worker *worker, const struct cp_il_type *type)
{
    static const enum cp_access BY_VISIBILITY[] = {CP_ACCESS_ASSEMBLY,
                                                   CP_ACCESS_PUBLIC,
                                                   CP_ACCESS_PUBLIC,
                                                   CP_ACCESS_PRIVATE,
                                                   CP_ACCESS_FAMILY,
                                                   CP_ACCESS_ASSEMBLY,
                                                   CP_ACCESS_FAMILY_AND_ASSEMBLY,
                                                   CP_ACCESS_FAMILY_OR_ASSEMBLY};
    for (unsigned depth = 0; type && depth < CP_IL_DEPTH_MAX; depth++) {
        const struct cp_il_type *outer = enclosing_of(worker, type);
        if (!grants(worker, outer ? outer : type,
                    BY_VISIBILITY[type->flags & CP_TYPE_VISIBILITY_MASK], NULL))
            return false;
        type = outer;
    }
    return true;
}

bool cp_il_can_access_type(struct cp_il_worker *worker, struct cp_il_type *type)
{
    uint32_t scope = worker->scope_type->definition.token;
    if (type->accessible_in == scope)
        return true;
    cp_il_spend(worker, type->parts.count);
    for (uint32_t i = 0; i < type->parts.count; i++) {
        if (!cp_il_can_access_type(worker, type->parts.items[i]))
            return false;
    }
    if (!can_access_definition(worker, type))
        return false;
    if (!worker->met_unknown)
        type->accessible_in = scope;
    return true;
}

bool cp_il_can_access_member(struct cp_il_worker *worker, const struct cp_il_member *member,
                             struct cp_il_type *instance)
{
    return cp_il_can_access_type(worker,
                                 member->spelt_owner ? member->spelt_owner : member->owner) &&
           (!member->arguments || cp_il_can_access_type(worker, member->arguments)) &&
           grants(worker, member->owner, member->flags & CP_ACCESS_MASK, instance);
}
