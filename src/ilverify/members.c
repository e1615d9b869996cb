#include "ilverify/members.h"

static const char *name_of(struct cp_definition member)
{
    return cp_token_table(member.token) == CP_TABLE_FIELD
               ? cp_metadata_field_name(member.metadata, member.token)
               : cp_metadata_method_name(member.metadata, member.token);
}

struct cp_il_type *cp_il_declared_signature(struct cp_il_worker *worker,
                                            struct cp_definition member)
{
    bool is_field = cp_token_table(member.token) == CP_TABLE_FIELD;
    return cp_il_signature(worker, member.metadata,
                           is_field ? CP_COLUMN_FIELD_SIGNATURE : CP_COLUMN_METHOD_SIGNATURE,
                           cp_token_row(member.token), is_field ? CP_BLOB_FIELD : CP_BLOB_METHOD);
}

static uint64_t key_of(struct cp_il_worker *worker, uint64_t list, const char *name)
{
    size_t length = strlen(name);
    cp_il_spend(worker, length + 1);
    return cp_hash_bytes(name, length) + list;
}

const struct cp_il_namesake *cp_il_namesakes(struct cp_il_worker *worker, struct cp_definition type,
                                             const char *name, bool fields)
{
    struct cp_map *index = &worker->members_by_name;
    /* No two lists share this key, which also marks the list as indexed. */
    uint64_t list = (uintptr_t)cp_il_cache_of(worker, type.metadata, type.token) + fields;
    if (!cp_map_get(index, list)) {
        struct cp_rows rows = fields ? cp_metadata_type_fields(type.metadata, type.token)
                                     : cp_metadata_type_methods(type.metadata, type.token);
        struct cp_il_namesake *entries = cp_il_new(worker, struct cp_il_namesake, rows.count + 1);
        for (uint32_t i = rows.count; i-- > 0;) {
            uint32_t token = cp_rows_token(&rows, i);
            uint64_t key =
                key_of(worker, list, name_of((struct cp_definition){type.metadata, token}));
            entries[i] = (struct cp_il_namesake){token, cp_map_get(index, key)};
            cp_il_need(worker, cp_map_put(index, key, &entries[i]));
        }
        cp_il_need(worker, cp_map_put(index, list, &entries[rows.count]));
    }
    return cp_map_get(index, key_of(worker, list, name));
}

static void set_definition(struct cp_il_member *member, struct cp_definition definition)
{
    member->definition = definition;
    member->flags = member->is_field
                        ? cp_metadata_field_flags(definition.metadata, definition.token)
                        : cp_metadata_method_flags(definition.metadata, definition.token);
}

static void read_definition(struct cp_il_worker *worker, struct cp_il_member *member,
                            uint32_t token)
{
    struct cp_definition definition = {worker->metadata, token};
    member->is_field = cp_token_table(token) == CP_TABLE_FIELD;
    member->name = name_of(definition);
    set_definition(member, definition);
    member->signature = cp_il_declared_signature(worker, definition);
    definition.token = cp_metadata_declaring_type(worker->metadata, token);
    member->owner = cp_il_own_type(worker, definition);
}

/* A call with variable arguments lists more parameters than the method does. */
static bool signatures_match(const struct cp_il_type *used, const struct cp_il_type *declared,
                             bool is_field)
{
    if (used == declared)
        return true;
    if (is_field || (used->number & CP_CALL_CONVENTION_MASK) != CP_CONVENTION_VARARG ||
        used->number != declared->number || used->parts.count < declared->parts.count)
        return false;
    return memcmp(used->parts.items, declared->parts.items,
                  declared->parts.count * sizeof(struct cp_il_type *)) == 0;
}

/* `view` is `type` as the generic definition that the token names sees it. */
static bool find_in(struct cp_il_worker *worker, struct cp_il_member *member,
                    struct cp_il_type *type, const struct cp_il_type *view)
{
    for (const struct cp_il_namesake *each =
             cp_il_namesakes(worker, type->definition, member->name, member->is_field);
         each; each = each->next) {
        struct cp_definition candidate = {type->definition.metadata, each->token};
        struct cp_il_type *declared = cp_il_declared_signature(worker, candidate);
        cp_il_spend(worker, 1);
        member->is_unknown |= declared->traits != 0;
        bool as_declared = signatures_match(member->signature, declared, member->is_field);
        if (strcmp(name_of(candidate), member->name) != 0 ||
            !(as_declared ||
              (view && member->signature == cp_il_as_seen_by(worker, declared, view))))
            continue;
        set_definition(member, candidate);
        member->signature =
            cp_il_as_seen_by(worker, as_declared ? member->signature : declared, type);
        member->owner = type;
        member->is_unknown = false;
        return true;
    }
    return false;
}

static bool find_inherited(struct cp_il_worker *worker, struct cp_il_member *member)
{
    struct cp_il_type *type = member->owner, *view = NULL;
    while (type && type->definition.token) {
        if (find_in(worker, member, type, view))
            return true;
        if (strcmp(member->name, ".ctor") == 0)
            return false;
        view = cp_il_base_of(worker, view ? view : cp_il_own_type(worker, type->definition));
        type = cp_il_base_of(worker, type);
    }
    if (type && type->flags) /* a primitive, without the core library */
        type = cp_il_base_of(worker, member->owner);
    member->is_unknown |= type && type->traits;
    return false;
}

/* The runtime gives each array type these (ECMA-335 II.14.2). */
static bool is_array_method(const struct cp_il_member *member)
{
    if (member->is_field || !cp_il_is_array(member->owner))
        return false;
    uint32_t rank = (uint32_t)cp_max(member->owner->number, 1);
    uint32_t count = member->signature->parts.count - 1;
    if (strcmp(member->name, "Get") == 0 || strcmp(member->name, "Address") == 0)
        return count == rank;
    if (strcmp(member->name, "Set") == 0)
        return count == rank + 1;
    return strcmp(member->name, ".ctor") == 0 && count >= rank;
}

static void give_up_on(struct cp_il_worker *worker, struct cp_il_member *member)
{
    const struct cp_metadata *home = member->owner->definition.metadata;
    member->is_unknown |= (member->owner->traits | member->signature->traits) != 0;
    if (!member->is_unknown && (!home || home == worker->metadata)) {
        member->fault = CP_RULE_MISSING_MEMBER;
    } else if (!member->is_unknown) {
        /* It may be there in the version that the assembly was built for. */
        cp_il_note_missing(worker, cp_il_format(worker, "%s has no member %s of type %s",
                                                cp_metadata_module_name(home),
                                                cp_il_member_name(worker, member),
                                                cp_il_type_name(worker, member->signature)));
    }
    member->is_unknown = true;
    if (member->owner->element)
        member->signature = cp_il_as_seen_by(worker, member->signature, member->owner);
    else if (member->signature->type_variables) {
        uint32_t count = (uint32_t)cp_min(member->signature->type_variables, UINT16_MAX);
        struct cp_il_types unknowns = {cp_il_new(worker, struct cp_il_type *, count), count};
        for (uint32_t i = 0; i < count; i++)
            unknowns.items[i] = worker->unknown;
        member->signature =
            cp_il_substitute(worker, member->signature, unknowns, (struct cp_il_types){0});
    }
}

static void read_reference(struct cp_il_worker *worker, struct cp_il_member *member, uint32_t row)
{
    const struct cp_metadata *metadata = worker->metadata;
    uint32_t parent = cp_metadata_cell_token(metadata, CP_COLUMN_MEMBER_REF_PARENT, row);
    bool is_call_site =
        cp_token_table(parent) == CP_TABLE_METHOD && cp_metadata_has(metadata, parent);
    if (is_call_site)
        read_definition(worker, member, parent);
    else
        member->is_field =
            cp_il_blob_form(metadata, CP_COLUMN_MEMBER_REF_SIGNATURE, row) == CP_BLOB_FIELD;
    member->name = cp_metadata_cell_string(metadata, CP_COLUMN_MEMBER_REF_NAME, row);
    member->signature = cp_il_signature(worker, metadata, CP_COLUMN_MEMBER_REF_SIGNATURE, row,
                                        member->is_field ? CP_BLOB_FIELD : CP_BLOB_METHOD);
    if (is_call_site)
        return;

    if (cp_token_table(parent) == CP_TABLE_MODULE_REF) {
        cp_il_note_missing(worker, "assemblies of several modules are not read");
        member->owner = worker->unknown;
    } else {
        member->owner = cp_il_type_of(worker, metadata, parent);
    }
    member->spelt_owner = member->owner;
    member->flags = CP_ACCESS_PUBLIC;
    if (is_array_method(member))
        return;
    if (cp_il_is_array(member->owner))
        member->owner = cp_il_base_of(worker, member->owner);
    if (!find_inherited(worker, member))
        give_up_on(worker, member);
}

static void read_instance(struct cp_il_worker *worker, struct cp_il_member *member, uint32_t row)
{
    const struct cp_metadata *metadata = worker->metadata;
    const struct cp_il_member *generic = cp_il_member_of(
        worker, cp_metadata_cell_token(metadata, CP_COLUMN_METHOD_SPEC_METHOD, row));
    if (!generic || generic->is_field) {
        member->name = "?";
        member->owner = member->signature = worker->damaged;
        return;
    }
    *member = *generic;
    member->full_name = NULL;
    member->arguments =
        cp_il_signature(worker, metadata, CP_COLUMN_METHOD_SPEC_ARGUMENTS, row, CP_BLOB_ARGUMENTS);
    struct cp_il_types arguments = member->arguments->parts;
    if (!arguments.count || arguments.count != generic->signature->number >> CP_CALL_ARITY_SHIFT ||
        member->arguments->traits & CP_TRAIT_DAMAGED) {
        member->fault = CP_RULE_SIGNATURE;
        return;
    }

    /* Both lists go in at once, since the owner's arguments may hold the caller's variables. */
    struct cp_il_type *declared = generic->signature;
    struct cp_il_types of_owner = {0};
    uint32_t token = cp_metadata_cell_token(metadata, CP_COLUMN_METHOD_SPEC_METHOD, row);
    if (generic->owner->arity && cp_token_table(token) == CP_TABLE_MEMBER_REF) {
        of_owner = generic->owner->parts;
        declared = generic->definition.token
                       ? cp_il_declared_signature(worker, generic->definition)
                       : cp_il_signature(worker, metadata, CP_COLUMN_MEMBER_REF_SIGNATURE,
                                         cp_token_row(token), CP_BLOB_METHOD);
    }
    member->signature = cp_il_substitute(worker, declared, of_owner, arguments);
}

struct cp_il_member *cp_il_member_of(struct cp_il_worker *worker, uint32_t token)
{
    enum cp_table table = cp_token_table(token);
    if ((table != CP_TABLE_FIELD && table != CP_TABLE_METHOD && table != CP_TABLE_MEMBER_REF &&
         table != CP_TABLE_METHOD_SPEC) ||
        !cp_metadata_has(worker->metadata, token))
        return NULL;
    void **cached = cp_il_cache_of(worker, worker->metadata, token);
    if (*cached)
        return *cached;

    struct cp_il_member *member = cp_il_new(worker, struct cp_il_member, 1);
    member->fault = CP_RULE_NONE;
    if (table == CP_TABLE_MEMBER_REF)
        read_reference(worker, member, cp_token_row(token));
    else if (table == CP_TABLE_METHOD_SPEC)
        read_instance(worker, member, cp_token_row(token));
    else
        read_definition(worker, member, token);
    member->is_constructor = !member->is_field && strcmp(member->name, ".ctor") == 0;
    if ((member->owner->traits | member->signature->traits) & CP_TRAIT_DAMAGED ||
        (!member->is_field && member->signature->element != CP_ELEMENT_FNPTR))
        member->fault = CP_RULE_SIGNATURE;
    *cached = member;
    return member;
}

const char *cp_il_member_name(struct cp_il_worker *worker, struct cp_il_member *member)
{
    if (!member->full_name)
        member->full_name =
            cp_il_format(worker, "%s::%s%s", cp_il_type_name(worker, member->owner), member->name,
                         member->arguments ? cp_il_type_name(worker, member->arguments) : "");
    return member->full_name;
}
