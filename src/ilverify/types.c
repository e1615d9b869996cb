#include "ilverify/types.h"

#include "symbols/primitives.h"

enum {
    TREE_BYTES_KEPT = 1024, /* of signatures, whose trees are many times larger */
    FIELD_SIGNATURE = 0x06,
    LOCALS_SIGNATURE = 0x07,
    RANK_MAX = 32,
};

static enum cp_il_kind kind_of(enum cp_element_type element)
{
    switch (element) {
    case CP_ELEMENT_BOOLEAN ... CP_ELEMENT_U4:
        return CP_KIND_INT32;
    case CP_ELEMENT_I8:
    case CP_ELEMENT_U8:
        return CP_KIND_INT64;
    case CP_ELEMENT_R4:
    case CP_ELEMENT_R8:
        return CP_KIND_FLOAT;
    case CP_ELEMENT_I:
    case CP_ELEMENT_U:
    case CP_ELEMENT_PTR:
    case CP_ELEMENT_FNPTR:
        return CP_KIND_NATIVE;
    case CP_ELEMENT_STRING:
    case CP_ELEMENT_CLASS:
    case CP_ELEMENT_OBJECT:
    case CP_ELEMENT_ARRAY:
    case CP_ELEMENT_SZARRAY:
        return CP_KIND_OBJECT;
    case CP_ELEMENT_BYREF:
        return CP_KIND_ADDRESS;
    default:
        return CP_KIND_VALUE;
    }
}

static uint64_t hash_of(const struct cp_il_type *type)
{
    static const uint64_t MULTIPLIER = 0xff51afd7ed558ccd;
    uint64_t hash = ((uint64_t)type->number << 32 | type->definition.token) * MULTIPLIER +
                    (uintptr_t)type->definition.metadata + type->element;
    for (uint32_t i = 0; i < type->parts.count; i++)
        hash = (hash ^ hash >> 32) * MULTIPLIER + (uintptr_t)type->parts.items[i];
    return hash;
}

static bool is_same(const struct cp_il_type *a, const struct cp_il_type *b)
{
    bool same = a->element == b->element && a->number == b->number &&
                a->definition.metadata == b->definition.metadata &&
                a->definition.token == b->definition.token && a->parts.count == b->parts.count;
    for (uint32_t i = 0; same && i < a->parts.count; i++)
        same = a->parts.items[i] == b->parts.items[i];
    return same;
}

/* Of `model`, only the identity, `stored`, `flags` and `arity` are read. */
static struct cp_il_type *intern(struct cp_il_worker *worker, const struct cp_il_type *model,
                                 struct cp_il_types parts)
{
    struct cp_il_type key = {.element = model->element,
                             .number = model->number,
                             .definition = model->definition,
                             .parts = parts,
                             .stored = model->stored,
                             .flags = model->flags,
                             .arity = model->arity};
    uint64_t hash = hash_of(&key);
    key.next = cp_map_get(&worker->types, hash);
    for (struct cp_il_type *known = key.next; known; known = known->next) {
        if (is_same(known, &key))
            return known;
    }

    struct cp_il_type *type =
        cp_il_allocate(worker, 1, sizeof(key) + parts.count * sizeof(struct cp_il_type *));
    *type = key;
    type->parts.items = (struct cp_il_type **)(type + 1);
    type->kind = kind_of(type->stored);
    type->type_variables = type->element == CP_ELEMENT_VAR ? type->number + 1 : 0;
    type->method_variables = type->element == CP_ELEMENT_MVAR ? type->number + 1 : 0;
    for (uint32_t i = 0; i < parts.count; i++) {
        struct cp_il_type *part = type->parts.items[i] = parts.items[i];
        type->traits |= part->traits;
        type->depth = (uint8_t)cp_max(type->depth, part->depth + 1U);
        type->type_variables = (uint32_t)cp_max(type->type_variables, part->type_variables);
        type->method_variables = (uint32_t)cp_max(type->method_variables, part->method_variables);
    }
    if (type->depth > 2 * CP_SIGNATURE_MAX_DEPTH)
        cp_il_pass_limit(worker, "an instance of a generic type nests more than 128 deep");
    cp_il_need(worker, cp_map_put(&worker->types, hash, type));
    return type;
}

struct cp_il_type *cp_il_compose(struct cp_il_worker *worker, enum cp_element_type element,
                                 uint32_t number, struct cp_il_types parts)
{
    struct cp_il_type model = {.element = element, .stored = element, .number = number};
    return intern(worker, &model, parts);
}

struct cp_il_type *cp_il_address_of(struct cp_il_worker *worker, struct cp_il_type *type)
{
    if (!type->address)
        type->address = cp_il_compose(worker, CP_ELEMENT_BYREF, 0, (struct cp_il_types){&type, 1});
    return type->address;
}

struct cp_il_type *cp_il_array_of(struct cp_il_worker *worker, struct cp_il_type *type)
{
    return cp_il_compose(worker, CP_ELEMENT_SZARRAY, 0, (struct cp_il_types){&type, 1});
}

static void add_pending(struct cp_il_worker *worker, struct cp_il_type *type)
{
    cp_il_spend(worker, 1);
    cp_il_need(worker, cp_vector_push(&worker->pending, type));
}

/* The last `count` that were added. They stay valid until the next is. */
static struct cp_il_types take_pending(struct cp_il_worker *worker, uint32_t count)
{
    worker->pending.count -= count;
    return (struct cp_il_types){count ? worker->pending.items + worker->pending.count : NULL,
                                count};
}

static void free_blobs(void *module)
{
    cp_map_deinit(&((struct cp_il_module *)module)->blobs);
}

static struct cp_il_module *module_of(struct cp_il_worker *worker,
                                      const struct cp_metadata *metadata)
{
    if (metadata == worker->metadata && worker->own)
        return worker->own;
    struct cp_il_module *module = cp_map_get(&worker->modules, (uintptr_t)metadata);
    if (!module) {
        module = cp_il_new(worker, struct cp_il_module, 1);
        module->metadata = metadata;
        cp_il_need(worker, cp_arena_defer(&worker->arena, free_blobs, module) &&
                               cp_map_put(&worker->modules, (uintptr_t)metadata, module));
    }
    return module;
}

void **cp_il_cache_of(struct cp_il_worker *worker, const struct cp_metadata *metadata,
                      uint32_t token)
{
    enum cp_table table = cp_token_table(token);
    void ***rows = &module_of(worker, metadata)->rows[table];
    if (!*rows) {
        *rows = cp_arena_new(&worker->arena, void *, cp_metadata_row_count(metadata, table) + 1);
        cp_il_need(worker, *rows);
    }
    return &(*rows)[cp_token_row(token)];
}

/* Damage in another assembly is no fault of the one being checked. */
static struct cp_il_type *damaged_in(struct cp_il_worker *worker,
                                     const struct cp_metadata *metadata)
{
    if (metadata == worker->metadata)
        return worker->damaged;
    cp_il_note_missing(worker, cp_il_format(worker, "%s has a damaged signature",
                                            cp_metadata_module_name(metadata)));
    return worker->unknown;
}

static bool names_system_type(const struct cp_metadata *metadata, uint32_t token, const char *name)
{
    return strcmp(cp_metadata_type_name(metadata, token), name) == 0 &&
           strcmp(cp_metadata_type_namespace(metadata, token), "System") == 0;
}

bool cp_il_is_system(const struct cp_il_type *type, const char *name)
{
    return type->definition.token &&
           names_system_type(type->definition.metadata, type->definition.token, name);
}

static struct cp_arena *trees_for(struct cp_il_worker *worker, struct cp_span blob)
{
    cp_il_spend(worker, blob.size);
    worker->tree_bytes += blob.size;
    return &worker->trees;
}

static enum cp_element_type number_of_enum(struct cp_il_worker *worker,
                                           struct cp_definition definition)
{
    const struct cp_metadata *metadata = definition.metadata;
    struct cp_rows fields = cp_metadata_type_fields(metadata, definition.token);
    for (uint32_t i = 0; i < fields.count; i++) {
        uint32_t field = cp_rows_token(&fields, i);
        cp_il_spend(worker, 1);
        if (cp_metadata_field_flags(metadata, field) & CP_FIELD_STATIC)
            continue;
        struct cp_span blob = cp_metadata_field_signature(metadata, field);
        struct cp_sig_type type;
        if (cp_sig_decode_field(blob, trees_for(worker, blob), &type) == CLRPEEK_OK &&
            kind_of(type.element) <= CP_KIND_FLOAT && cp_primitive_of(type.element))
            return type.element;
        break;
    }
    return CP_ELEMENT_VALUETYPE;
}

static struct cp_il_type *read_definition(struct cp_il_worker *worker,
                                          struct cp_definition definition)
{
    const struct cp_metadata *metadata = definition.metadata;
    uint32_t token = definition.token, row = cp_token_row(token);
    if (strcmp(cp_metadata_type_namespace(metadata, token), "System") == 0) {
        const struct cp_primitive *primitive =
            cp_primitive_of_class(cp_metadata_type_name(metadata, token));
        if (primitive && primitive->element != CP_ELEMENT_VALUETYPE &&
            (metadata == worker->core || !cp_core_reference(metadata)))
            return worker->primitives[primitive->element];
    }

    struct cp_il_type model = {.element = CP_ELEMENT_CLASS,
                               .stored = CP_ELEMENT_CLASS,
                               .definition = definition,
                               .flags = cp_metadata_cell(metadata, CP_COLUMN_TYPE_DEF_FLAGS, row),
                               .arity = cp_metadata_generic_count(metadata, token)};
    uint32_t base = cp_metadata_cell_token(metadata, CP_COLUMN_TYPE_DEF_EXTENDS, row);
    if (names_system_type(metadata, base, "Enum")) {
        model.element = CP_ELEMENT_VALUETYPE;
        model.stored = number_of_enum(worker, definition);
    } else if (names_system_type(metadata, base, "ValueType") &&
               !names_system_type(metadata, token, "Enum")) {
        model.element = model.stored = CP_ELEMENT_VALUETYPE;
    }
    return intern(worker, &model, (struct cp_il_types){0});
}

static struct cp_il_type *unresolved(struct cp_il_worker *worker, const struct clrpeek_error *error)
{
    cp_il_need(worker, error->status != CLRPEEK_NO_MEMORY);
    cp_il_note_missing(worker, error->message);
    return worker->unknown;
}

static struct cp_il_type *read_reference(struct cp_il_worker *worker,
                                         const struct cp_metadata *metadata, uint32_t token)
{
    struct cp_definition definition;
    struct clrpeek_error error;
    pthread_mutex_lock(&worker->job->lock);
    cp_status status =
        cp_references_resolve_type(worker->job->references, metadata, token, &definition, &error);
    pthread_mutex_unlock(&worker->job->lock);
    return status ? unresolved(worker, &error)
                  : cp_il_type_of(worker, definition.metadata, definition.token);
}

struct cp_il_type *cp_il_type_of(struct cp_il_worker *worker, const struct cp_metadata *metadata,
                                 uint32_t token)
{
    enum cp_table table = cp_token_table(token);
    if ((table != CP_TABLE_TYPE_DEF && table != CP_TABLE_TYPE_REF && table != CP_TABLE_TYPE_SPEC) ||
        !cp_metadata_has(metadata, token))
        return damaged_in(worker, metadata);
    void **cached = cp_il_cache_of(worker, metadata, token);
    if (*cached)
        return *cached;
    if (table == CP_TABLE_TYPE_DEF)
        *cached = read_definition(worker, (struct cp_definition){metadata, token});
    else if (table == CP_TABLE_TYPE_REF)
        *cached = read_reference(worker, metadata, token);
    else
        *cached = cp_il_signature(worker, metadata, CP_COLUMN_TYPE_SPEC_SIGNATURE,
                                  cp_token_row(token), CP_BLOB_TYPE);
    return *cached;
}

struct cp_il_type *cp_il_own_type(struct cp_il_worker *worker, struct cp_definition definition)
{
    struct cp_il_type *type = cp_il_type_of(worker, definition.metadata, definition.token);
    if (!type->arity)
        return type;
    for (uint32_t i = 0; i < type->arity; i++)
        add_pending(worker, cp_il_compose(worker, CP_ELEMENT_VAR, i, (struct cp_il_types){0}));
    return intern(worker, type, take_pending(worker, type->arity));
}

static cp_status find_system_type(struct cp_il_worker *worker, const char *name,
                                  struct cp_definition *definition, struct clrpeek_error *error)
{
    struct cp_references *references = worker->job->references;
    pthread_mutex_lock(&worker->job->lock);
    cp_status status = worker->core ? CLRPEEK_OK
                                    : cp_references_core_library(references, worker->metadata,
                                                                 &worker->core, error);
    if (!status)
        status =
            cp_references_find_type(references, worker->core, "System", name, definition, error);
    pthread_mutex_unlock(&worker->job->lock);
    return status;
}

struct cp_il_type *cp_il_system_type(struct cp_il_worker *worker, const char *name)
{
    struct cp_definition definition;
    struct clrpeek_error error;
    return find_system_type(worker, name, &definition, &error)
               ? unresolved(worker, &error)
               : cp_il_type_of(worker, definition.metadata, definition.token);
}

static struct cp_il_type *new_placeholder(struct cp_il_worker *worker, enum cp_il_trait trait)
{
    struct cp_il_type *type = cp_il_new(worker, struct cp_il_type, 1);
    *type = (struct cp_il_type){.traits = trait, .name = "?"};
    return type;
}

void cp_il_types_init(struct cp_il_worker *worker)
{
    worker->own = module_of(worker, worker->metadata);
    worker->unknown = new_placeholder(worker, CP_TRAIT_UNKNOWN);
    worker->damaged = new_placeholder(worker, CP_TRAIT_DAMAGED);
    for (unsigned element = 0; element < CP_COUNT_OF(worker->primitives); element++) {
        const struct cp_primitive *primitive = cp_primitive_of(element);
        if (!primitive)
            continue;
        struct cp_il_type model = {.element = element, .stored = element, .flags = CP_TYPE_PUBLIC};
        if (!find_system_type(worker, primitive->system_name, &model.definition, NULL))
            model.flags = cp_metadata_cell(model.definition.metadata, CP_COLUMN_TYPE_DEF_FLAGS,
                                           cp_token_row(model.definition.token));
        worker->primitives[element] = intern(worker, &model, (struct cp_il_types){0});
    }
}

/* What a place in a signature accepts, besides ordinary types. */
enum {
    ALLOW_VOID = 1 << 0,
    ALLOW_BYREF = 1 << 1,
    ALLOW_PINNED = 1 << 2,
    ALLOW_UNINSTANTIATED = 1 << 3,
};

static struct cp_il_type *convert(struct cp_il_worker *worker, const struct cp_metadata *metadata,
                                  const struct cp_sig_type *tree, unsigned allowed);

static void add_converted(struct cp_il_worker *worker, const struct cp_metadata *metadata,
                          const struct cp_sig_type *trees, uint32_t count, unsigned allowed)
{
    for (uint32_t i = 0; i < count; i++)
        add_pending(worker, convert(worker, metadata, &trees[i], allowed));
}

static struct cp_il_type *convert_method(struct cp_il_worker *worker,
                                         const struct cp_metadata *metadata,
                                         const struct cp_sig_method *tree)
{
    bool is_vararg = tree->convention == CP_CONVENTION_VARARG;
    if ((tree->convention > CP_CONVENTION_VARARG && tree->convention != CP_CONVENTION_UNMANAGED) ||
        (tree->explicit_this && !tree->has_this) || tree->generic_count > UINT16_MAX ||
        (tree->fixed_count != tree->parameter_count && !is_vararg &&
         tree->convention != CP_CONVENTION_CDECL))
        return damaged_in(worker, metadata);
    add_converted(worker, metadata, &tree->result, 1, ALLOW_VOID | ALLOW_BYREF);
    add_converted(worker, metadata, tree->parameters, tree->parameter_count, ALLOW_BYREF);
    uint32_t number = tree->convention | (tree->has_this ? CP_CALL_HAS_THIS : 0) |
                      (tree->explicit_this ? CP_CALL_EXPLICIT_THIS : 0) |
                      tree->generic_count << CP_CALL_ARITY_SHIFT;
    return cp_il_compose(worker, CP_ELEMENT_FNPTR, number,
                         take_pending(worker, tree->parameter_count + 1));
}

static struct cp_il_type *convert_named(struct cp_il_worker *worker,
                                        const struct cp_metadata *metadata,
                                        const struct cp_sig_type *tree, unsigned allowed)
{
    const struct cp_sig_type *name = tree->element == CP_ELEMENT_GENERICINST ? tree->inner : tree;
    if (cp_token_table(name->token) == CP_TABLE_TYPE_SPEC)
        return damaged_in(worker, metadata);
    struct cp_il_type *type = cp_il_type_of(worker, metadata, name->token);
    if (type->traits)
        return type;
    if (name == tree && allowed & ALLOW_UNINSTANTIATED)
        return type;
    if (type->arity != tree->argument_count ||
        cp_il_is_value_type(type) != (name->element == CP_ELEMENT_VALUETYPE))
        return damaged_in(worker, metadata);
    if (!type->arity)
        return type;
    add_converted(worker, metadata, tree->arguments, type->arity, 0);
    return intern(worker, type, take_pending(worker, type->arity));
}

static struct cp_il_type *convert(struct cp_il_worker *worker, const struct cp_metadata *metadata,
                                  const struct cp_sig_type *tree, unsigned allowed)
{
    enum cp_element_type element = tree->element;
    if ((element == CP_ELEMENT_VOID && !(allowed & ALLOW_VOID)) ||
        (element == CP_ELEMENT_BYREF && !(allowed & ALLOW_BYREF)) ||
        (tree->pinned && !(allowed & ALLOW_PINNED)) ||
        (element == CP_ELEMENT_ARRAY && tree->number > RANK_MAX) || element == CP_ELEMENT_INTERNAL)
        return damaged_in(worker, metadata);
    switch (element) {
    case CP_ELEMENT_CLASS:
    case CP_ELEMENT_VALUETYPE:
    case CP_ELEMENT_GENERICINST:
        return convert_named(worker, metadata, tree, allowed);
    case CP_ELEMENT_FNPTR:
        return convert_method(worker, metadata, tree->method);
    case CP_ELEMENT_VAR:
    case CP_ELEMENT_MVAR:
        return cp_il_compose(worker, element, tree->number, (struct cp_il_types){0});
    case CP_ELEMENT_PTR:
    case CP_ELEMENT_BYREF:
    case CP_ELEMENT_SZARRAY:
    case CP_ELEMENT_ARRAY:
        /* C# pins through `void&`, and C++ points at references. */
        add_converted(worker, metadata, tree->inner, 1,
                      element == CP_ELEMENT_PTR     ? ALLOW_VOID | ALLOW_BYREF
                      : element == CP_ELEMENT_BYREF ? ALLOW_VOID
                                                    : 0);
        return cp_il_compose(worker, element, tree->number, take_pending(worker, 1));
    default:
        return worker->primitives[element];
    }
}

static struct cp_il_type *decode(struct cp_il_worker *worker, const struct cp_metadata *metadata,
                                 struct cp_span blob, enum cp_il_blob form)
{
    struct cp_arena *trees = trees_for(worker, blob);
    struct cp_sig_method method;
    struct cp_sig_type type;
    struct cp_sig_locals list;
    cp_status status = form == CP_BLOB_METHOD   ? cp_sig_decode_method(blob, trees, &method)
                       : form == CP_BLOB_FIELD  ? cp_sig_decode_field(blob, trees, &type)
                       : form == CP_BLOB_TYPE   ? cp_sig_decode_type(blob, trees, &type)
                       : form == CP_BLOB_LOCALS ? cp_sig_decode_locals(blob, trees, &list)
                                                : cp_sig_decode_instantiation(blob, trees, &list);
    cp_il_need(worker, status != CLRPEEK_NO_MEMORY);
    if (status == CLRPEEK_LIMIT)
        cp_il_pass_limit(worker, "a signature nests more than 64 deep");
    if (status)
        return damaged_in(worker, metadata);
    if (form == CP_BLOB_METHOD)
        return convert_method(worker, metadata, &method);
    if (form == CP_BLOB_FIELD)
        return convert(worker, metadata, &type, ALLOW_BYREF);
    if (form == CP_BLOB_TYPE)
        return convert(worker, metadata, &type, ALLOW_VOID | ALLOW_BYREF | ALLOW_UNINSTANTIATED);
    add_converted(worker, metadata, list.types, list.count,
                  form == CP_BLOB_LOCALS ? ALLOW_BYREF | ALLOW_PINNED : 0);
    return cp_il_compose(worker, CP_ELEMENT_SENTINEL, 0, take_pending(worker, list.count));
}

struct cp_il_type *cp_il_signature(struct cp_il_worker *worker, const struct cp_metadata *metadata,
                                   enum cp_column column, uint32_t row, enum cp_il_blob form)
{
    struct cp_map *blobs = &module_of(worker, metadata)->blobs;
    uint32_t offset = cp_metadata_cell(metadata, column, row);
    uint64_t key = (uint64_t)form << 32 | offset;
    struct cp_il_type *type = cp_map_get(blobs, key);
    if (type)
        return type;
    /* Decoding one signature never leads to this function again, so no tree is in use. */
    if (worker->tree_bytes > TREE_BYTES_KEPT) {
        cp_arena_deinit(&worker->trees);
        worker->tree_bytes = 0;
    }
    type = decode(worker, metadata, cp_metadata_blob(metadata, offset), form);
    cp_il_need(worker, cp_map_put(blobs, key, type));
    return type;
}

enum cp_il_blob cp_il_blob_form(const struct cp_metadata *metadata, enum cp_column column,
                                uint32_t row)
{
    struct cp_cursor blob = cp_cursor_at(cp_metadata_cell_blob(metadata, column, row), 0);
    uint8_t first = cp_cursor_u8(&blob);
    return first == FIELD_SIGNATURE    ? CP_BLOB_FIELD
           : first == LOCALS_SIGNATURE ? CP_BLOB_LOCALS
                                       : CP_BLOB_METHOD;
}

struct cp_il_type *cp_il_substitute(struct cp_il_worker *worker, struct cp_il_type *type,
                                    struct cp_il_types type_arguments,
                                    struct cp_il_types method_arguments)
{
    if (!(type->type_variables && type_arguments.count) &&
        !(type->method_variables && method_arguments.count))
        return type;
    if (cp_il_is_variable(type)) {
        struct cp_il_types given =
            type->element == CP_ELEMENT_VAR ? type_arguments : method_arguments;
        return type->number < given.count ? given.items[type->number] : type;
    }
    for (uint32_t i = 0; i < type->parts.count; i++)
        add_pending(worker, cp_il_substitute(worker, type->parts.items[i], type_arguments,
                                             method_arguments));
    return intern(worker, type, take_pending(worker, type->parts.count));
}

struct cp_il_type *cp_il_as_seen_by(struct cp_il_worker *worker, struct cp_il_type *type,
                                    const struct cp_il_type *owner)
{
    return owner->arity ? cp_il_substitute(worker, type, owner->parts, (struct cp_il_types){0})
                        : type;
}
