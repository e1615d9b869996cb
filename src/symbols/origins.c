#include "symbols/origins.h"

#include "format/compressed.h"
#include "format/il.h"
#include "format/signature.h"

enum {
    STATE_MACHINE_METHODS_MAX = 256
};

/* The index maps each of these, within one type, to a list of methods. */
enum key_kind {
    KEY_NAMES_INDEXED,
    KEY_ALL_IL_INDEXED,
    KEY_STATE_MACHINES_INDEXED,
    KEY_MOVE_NEXT, /* from the method that starts its state machine */
    KEY_METHOD_NAME,
    KEY_STATE_MACHINE, /* its name, to the method whose attribute holds that */
    /* To the overloads whose IL refers to generated code... */
    KEY_ORDINAL,         /* ...that has this ordinal */
    KEY_GENERATED_TYPE,  /* ...in this type, where there are no ordinals */
    KEY_GENERATED_METHOD /* ...or this very method */
};

struct candidate {
    uint32_t method;
    bool il_was_read;
    struct candidate *next;
};

void cp_origins_init(struct cp_origins *origins, const struct cp_metadata *metadata,
                     const struct cp_pe *image)
{
    /* A body is read once as an overload's and once with its whole type, and compilers let equal
     * small ones share their bytes. */
    enum {
        SHARED_BODY_MAX = 64
    };
    uint64_t methods = cp_metadata_row_count(metadata, CP_TABLE_METHOD);
    *origins = (struct cp_origins){
        .metadata = metadata,
        .image = image,
        .methods_left = methods,
        .il_bytes_left = 2 * (image->bytes.size + methods * SHARED_BODY_MAX),
    };
}

void cp_origins_deinit(struct cp_origins *origins)
{
    cp_map_deinit(&origins->index);
    cp_arena_deinit(&origins->arena);
}

static uint64_t number_key(enum key_kind kind, uint32_t type, uint64_t number)
{
    uint64_t parts[] = {kind, type, number};
    return cp_hash_bytes(parts, sizeof(parts));
}

/* A name has the same key however a type's name or an attribute spells it. */
static uint64_t name_key(enum key_kind kind, uint32_t type, struct cp_name_part name)
{
    char plain[CP_NAME_MAX];
    size_t length = 0;
    for (size_t i = 0; i < cp_min(name.length, sizeof(plain)); i++) {
        if (name.start[i] != '\\')
            plain[length++] = (char)(name.start[i] == '-' ? '.' : name.start[i]);
    }
    return number_key(kind, type, length ? cp_hash_bytes(plain, length) : 0);
}

static void add(struct cp_origins *origins, uint64_t key, uint32_t method)
{
    struct candidate *others = cp_map_get(&origins->index, key);
    if (others && others->method == method)
        return;
    struct candidate *candidate = cp_arena_new(&origins->arena, struct candidate, 1);
    if (candidate)
        *candidate = (struct candidate){.method = method, .next = others};
    if (!candidate || !cp_map_put(&origins->index, key, candidate))
        origins->abandoned = true;
}

static uint32_t only_candidate(const struct cp_origins *origins, uint64_t key)
{
    const struct candidate *candidate = cp_map_get(&origins->index, key);
    return candidate && !candidate->next && !origins->abandoned ? candidate->method : 0;
}

static bool spend(struct cp_origins *origins, uint64_t *budget, uint64_t amount)
{
    if (amount > *budget)
        origins->abandoned = true;
    else
        *budget -= amount;
    return !origins->abandoned;
}

/* From an attribute whose argument is a type: `Shop.Cart+<Load>d__3` gives `<Load>d__3`. */
static struct cp_name_part innermost_type_name(struct cp_span value)
{
    struct cp_cursor cursor = cp_cursor_at(value, sizeof(uint16_t)); /* after the prolog */
    struct cp_span bytes = cp_compressed_bytes(&cursor);
    if (!bytes.data || bytes.size > (size_t)CP_NAME_MAX * 4)
        return cp_name_whole("");
    const char *text = (const char *)bytes.data;
    size_t start = 0, end = 0;
    for (; end < bytes.size && text[end] != ',' && text[end] != '['; end++) {
        if (text[end] == '+')
            start = end + 1;
        else if (text[end] == '\\' && end + 1 < bytes.size)
            end++;
    }
    return (struct cp_name_part){text + start, end - start};
}

static void index_state_machine(struct cp_origins *origins, uint32_t type, uint32_t method)
{
    static const char *const attributes[] = {"AsyncStateMachineAttribute",
                                             "IteratorStateMachineAttribute",
                                             "AsyncIteratorStateMachineAttribute"};
    for (size_t i = 0; i < CP_COUNT_OF(attributes); i++) {
        struct cp_span value = cp_metadata_find_attribute(origins->metadata, method,
                                                          CP_COMPILER_SERVICES, attributes[i]);
        if (value.data)
            add(origins, name_key(KEY_STATE_MACHINE, type, innermost_type_name(value)), method);
    }
}

static void index_type(struct cp_origins *origins, uint32_t type)
{
    uint64_t indexed = number_key(KEY_NAMES_INDEXED, type, 0);
    struct cp_rows methods = cp_metadata_type_methods(origins->metadata, type);
    if (cp_map_get(&origins->index, indexed) ||
        !spend(origins, &origins->methods_left, methods.count))
        return;
    add(origins, indexed, 0);
    for (uint32_t i = 0; i < methods.count && !origins->abandoned; i++) {
        uint32_t method = cp_rows_token(&methods, i);
        const char *name = cp_metadata_method_name(origins->metadata, method);
        add(origins, name_key(KEY_METHOD_NAME, type, cp_name_whole(name)), method);
        index_state_machine(origins, type, method);
    }
}

/* What the names of a member and of the generated types around it tell. */
struct trace {
    struct cp_origin origin;
    uint64_t family; /* a key shared by what was generated for one method, or 0 */
};

static struct trace trace_member(const struct cp_metadata *metadata, uint32_t type,
                                 const char *member_name)
{
    struct cp_generated_name known = cp_generated_name_parse(cp_name_whole(member_name));
    bool is_function = cp_generated_is_function(known.kind);
    if (!is_function)
        known = (struct cp_generated_name){0};

    uint32_t outermost = 0; /* of the generated types that belong to one method */
    for (int depth = 0; depth < CP_NESTING_MAX; depth++) {
        struct cp_name_part type_name = cp_name_whole(cp_metadata_type_name(metadata, type));
        struct cp_generated_name name = cp_generated_name_parse(type_name);
        if (name.kind != CP_GENERATED_CLOSURE && name.kind != CP_GENERATED_STATE_MACHINE)
            break;
        /* All of a type's methods share these. */
        if (!cp_name_is(type_name, "<>c") && !cp_name_is(type_name, "_Closure$__"))
            outermost = type;
        if (!known.owner.length)
            known.owner = name.owner;
        if (!known.has_ordinal) {
            known.has_ordinal = name.has_ordinal;
            known.ordinal = name.ordinal;
        }
        type = cp_metadata_enclosing_type(metadata, type);
    }

    struct trace trace = {.origin = {.type = type, .name = known.owner}};
    if (known.has_ordinal)
        trace.family = number_key(KEY_ORDINAL, type, known.ordinal);
    else if (outermost)
        trace.family = number_key(KEY_GENERATED_TYPE, outermost, 0);
    else if (is_function)
        trace.family = name_key(KEY_GENERATED_METHOD, type, cp_name_whole(member_name));
    return trace;
}

/* `member` is an instruction's operand. */
static uint64_t family_of_operand(const struct cp_metadata *metadata, uint32_t member)
{
    if (cp_token_table(member) == CP_TABLE_METHOD_SPEC)
        member =
            cp_metadata_cell_token(metadata, CP_COLUMN_METHOD_SPEC_METHOD, cp_token_row(member));
    uint32_t type = cp_metadata_declaring_type(metadata, member);
    const char *name = cp_metadata_method_name(metadata, member);
    if (cp_token_table(member) == CP_TABLE_MEMBER_REF) {
        type = cp_metadata_cell_token(metadata, CP_COLUMN_MEMBER_REF_PARENT, cp_token_row(member));
        name = cp_metadata_cell_string(metadata, CP_COLUMN_MEMBER_REF_NAME, cp_token_row(member));
    }
    if (cp_token_table(type) == CP_TABLE_TYPE_SPEC)
        type = cp_sig_named_type(
            cp_metadata_cell_blob(metadata, CP_COLUMN_TYPE_SPEC_SIGNATURE, cp_token_row(type)));
    return trace_member(metadata, type, name).family;
}

static void index_il(struct cp_origins *origins, uint32_t method)
{
    struct cp_span bytes = cp_il_body(origins->image, origins->metadata, method).code;
    if (!spend(origins, &origins->il_bytes_left, bytes.size))
        return;
    struct cp_cursor code = cp_cursor_at(bytes, 0);
    for (uint32_t member; (member = cp_il_next_member(&code));) {
        uint64_t family = family_of_operand(origins->metadata, member);
        if (family)
            add(origins, family, method);
    }
}

static void index_all_il(struct cp_origins *origins, uint32_t type)
{
    uint64_t indexed = number_key(KEY_ALL_IL_INDEXED, type, 0);
    if (cp_map_get(&origins->index, indexed))
        return;
    add(origins, indexed, 0);
    struct cp_rows methods = cp_metadata_type_methods(origins->metadata, type);
    for (uint32_t i = 0; i < methods.count && !origins->abandoned; i++) {
        uint32_t method = cp_rows_token(&methods, i);
        const char *name = cp_metadata_method_name(origins->metadata, method);
        if (!cp_generated_is_function(cp_generated_name_parse(cp_name_whole(name)).kind))
            index_il(origins, method);
    }
}

static uint32_t find_overload(struct cp_origins *origins, struct cp_origin origin, uint64_t family)
{
    index_type(origins, origin.type);
    uint64_t key = name_key(KEY_METHOD_NAME, origin.type, origin.name);
    struct candidate *overload = cp_map_get(&origins->index, key);
    if (overload && !overload->next)
        return only_candidate(origins, key);
    /* mcs uses other names, or none, for constructors, accessors and explicit implementations. */
    if (!overload)
        index_all_il(origins, origin.type);
    for (; overload && !overload->il_was_read; overload = overload->next) {
        index_il(origins, overload->method);
        overload->il_was_read = true;
    }
    return only_candidate(origins, family);
}

static struct cp_origin if_known(struct cp_origin origin)
{
    return origin.method || origin.name.length ? origin : (struct cp_origin){0};
}

struct cp_origin cp_origin_of_function(struct cp_origins *origins, uint32_t method)
{
    const struct cp_metadata *metadata = origins->metadata;
    struct trace trace = trace_member(metadata, cp_metadata_declaring_type(metadata, method),
                                      cp_metadata_method_name(metadata, method));
    trace.origin.method = find_overload(origins, trace.origin, trace.family);
    return if_known(trace.origin);
}

struct cp_origin cp_origin_of_state_machine(struct cp_origins *origins, uint32_t type)
{
    const struct cp_metadata *metadata = origins->metadata;
    struct cp_name_part name = cp_name_whole(cp_metadata_type_name(metadata, type));
    struct cp_origin origin = {.type = cp_metadata_enclosing_type(metadata, type),
                               .name = cp_generated_name_parse(name).owner};
    index_type(origins, origin.type);
    origin.method = only_candidate(origins, name_key(KEY_STATE_MACHINE, origin.type, name));
    if (!origin.method)
        origin.method = find_overload(origins, origin, trace_member(metadata, type, "").family);
    return if_known(origin);
}

static void index_move_next(struct cp_origins *origins, uint32_t type)
{
    const struct cp_metadata *metadata = origins->metadata;
    struct cp_name_part name = cp_name_whole(cp_metadata_type_name(metadata, type));
    if (cp_generated_name_parse(name).kind != CP_GENERATED_STATE_MACHINE)
        return;
    uint32_t starter = cp_origin_of_state_machine(origins, type).method;
    struct cp_rows methods = cp_metadata_type_methods(metadata, type);
    for (uint32_t i = 0; starter && i < cp_min(methods.count, STATE_MACHINE_METHODS_MAX); i++) {
        uint32_t method = cp_rows_token(&methods, i);
        if (strcmp(cp_metadata_method_name(metadata, method), "MoveNext") == 0)
            add(origins, number_key(KEY_MOVE_NEXT, 0, starter), method);
    }
}

uint32_t cp_move_next_of(struct cp_origins *origins, uint32_t method)
{
    uint64_t indexed = number_key(KEY_STATE_MACHINES_INDEXED, 0, 0);
    if (!cp_map_get(&origins->index, indexed) && !origins->abandoned) {
        add(origins, indexed, 0);
        uint32_t count = cp_metadata_row_count(origins->metadata, CP_TABLE_TYPE_DEF);
        for (uint32_t row = 1; row <= count; row++)
            index_move_next(origins, cp_token(CP_TABLE_TYPE_DEF, row));
    }
    return only_candidate(origins, number_key(KEY_MOVE_NEXT, 0, method));
}
