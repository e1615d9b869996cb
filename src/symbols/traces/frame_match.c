#include "symbols/traces/frame_match.h"

#include "format/compressed.h"
#include "format/signature.h"
#include "symbols/origins.h"
#include "symbols/primitives.h"
#include "symbols/traces/hash.h"

typedef struct cp_name_part part;

enum {
    KEYWORD_SIZE = 16,
    DOTS_TRIED = 32,  /* from the right; an explicit implementation's name has a few */
    NAMESAKES_MAX = 8 /* types whose names differ only in their separators */
};

/* ---- Pieces of text ---- */

static part head(part text, size_t length)
{
    return (part){text.start, length};
}

static part tail(part text, size_t skipped)
{
    return (part){text.start + skipped, text.length - skipped};
}

static bool same(part a, part b)
{
    return a.length == b.length && (!a.length || memcmp(a.start, b.start, a.length) == 0);
}

static bool drop_prefix(part *text, part prefix)
{
    bool found = text->length >= prefix.length && same(head(*text, prefix.length), prefix);
    if (found)
        *text = tail(*text, prefix.length);
    return found;
}

static bool drop_last(part *text, char character)
{
    bool found = text->length && text->start[text->length - 1] == character;
    text->length -= found;
    return found;
}

static int bracket_step(char character)
{
    return (character == '<' || character == '[' || character == '(') -
           (character == '>' || character == ']' || character == ')');
}

/* Takes what comes before the first `separator` outside brackets, and the spaces after that. */
static part take_item(part *list, char separator)
{
    size_t length = 0;
    for (int open = 0; length < list->length && (open || list->start[length] != separator);)
        open += bracket_step(list->start[length++]);
    part item = head(*list, length);
    *list = tail(*list, length + (length < list->length));
    while (drop_prefix(list, cp_name_whole(" ")))
        ;
    return item;
}

static uint32_t count_items(part list)
{
    uint32_t count = 0;
    for (; list.length; count++)
        take_item(&list, ',');
    return count;
}

/* Takes a final `[...]` or `<...>`, and gives what it holds. `start` is NULL if there is none. */
static part take_last_group(part *text)
{
    int open = 0;
    for (size_t i = text->length; i-- > 0;) {
        open -= bracket_step(text->start[i]);
        if (open > 0)
            continue;
        if (i + 1 == text->length)
            break;
        part inside = {text->start + i + 1, text->length - i - 2};
        text->length = i;
        return inside;
    }
    return (part){0};
}

/* ---- Names of types ---- */

/* One key for all spellings of a name: `+`, `/` and `.` are alike, and escapes do not count. */
static uint64_t add_to_key(uint64_t key, part name)
{
    for (size_t i = 0; i < name.length; i++) {
        char character = name.start[i];
        if (character == '\\')
            continue;
        key += (uint8_t)(character == '+' || character == '/' ? '.' : character);
        key = cp_hash_mix(key);
    }
    return key;
}

static uint64_t qualified_key(uint64_t scope, const char *name)
{
    return add_to_key(scope ? add_to_key(scope, cp_name_whole(".")) : 0, cp_name_whole(name));
}

struct type_keys {
    uint64_t full;
    uint64_t unnested; /* the namespace and the type's own name, as old versions of Mono print */
    uint64_t simple;
};

static struct type_keys keys_of(const struct cp_metadata *metadata, uint32_t type)
{
    uint32_t nest[CP_NESTING_MAX] = {type};
    size_t depth = 1;
    while (depth < CP_NESTING_MAX && (type = cp_metadata_enclosing_type(metadata, type)))
        nest[depth++] = type;

    const char *name = cp_metadata_type_name(metadata, nest[0]);
    uint64_t space = qualified_key(0, cp_metadata_type_namespace(metadata, nest[depth - 1]));
    struct type_keys keys = {space, qualified_key(space, name), qualified_key(0, name)};
    while (depth)
        keys.full = qualified_key(keys.full, cp_metadata_type_name(metadata, nest[--depth]));
    return keys;
}

struct indexed_type {
    uint32_t token, namesake_count;
    const struct indexed_type *namesake;
};

static void fill(struct cp_type_index *index)
{
    index->filled = true;
    for (uint32_t row = cp_metadata_row_count(index->metadata, CP_TABLE_TYPE_DEF); row; row--) {
        uint32_t token = cp_token(CP_TABLE_TYPE_DEF, row);
        uint64_t key = keys_of(index->metadata, token).full;
        const struct indexed_type *namesake = cp_map_get(&index->types, key);
        struct indexed_type *type = cp_arena_new(&index->arena, struct indexed_type, 1);
        if (!type)
            return;
        *type = (struct indexed_type){token, namesake ? namesake->namesake_count + 1 : 0, namesake};
        if (type->namesake_count < NAMESAKES_MAX && !cp_map_put(&index->types, key, type))
            return;
    }
}

void cp_type_index_deinit(struct cp_type_index *index)
{
    cp_map_deinit(&index->types);
    cp_arena_deinit(&index->arena);
}

static const struct indexed_type *find_types(struct cp_type_index *index, part name)
{
    if (!index->filled)
        fill(index);
    const struct indexed_type *found = cp_map_get(&index->types, add_to_key(0, name));
    if (found || name.length >= KEYWORD_SIZE)
        return found;
    /* Mono's runtime writes `string.Concat`. */
    char keyword[KEYWORD_SIZE] = "";
    memcpy(keyword, name.start, name.length);
    const struct cp_primitive *primitive = cp_primitive_of_keyword(keyword);
    if (!primitive)
        return NULL;
    return cp_map_get(&index->types,
                      qualified_key(qualified_key(0, "System"), primitive->system_name));
}

/* ---- Signatures ---- */

struct match {
    const struct cp_metadata *metadata;
    const struct cp_frame_text *frame;
    bool needs_full_names;
    /* The method being tried, and the generic arguments that the frame gives it. */
    uint32_t type, method;
    part type_arguments, method_arguments;

    void (*visit)(void *context, uint32_t method);
    void *context;
    bool found;
};

static bool names_class(const struct match *match, part text, uint32_t token)
{
    struct type_keys keys = keys_of(match->metadata, token);
    uint64_t key = add_to_key(0, text);
    return key == keys.full ||
           (!match->needs_full_names && (key == keys.unnested || key == keys.simple));
}

static bool names_built_in(part text, enum cp_element_type element)
{
    const struct cp_primitive *type = cp_primitive_of(element);
    if (!type)
        return false;
    if (cp_name_is(text, type->mono))
        return true;
    drop_prefix(&text, cp_name_whole("System."));
    return cp_name_is(text, type->system_name);
}

static bool names_generic_parameter(const struct match *match, part text,
                                    const struct cp_sig_type *type)
{
    bool of_type = type->element == CP_ELEMENT_VAR;
    uint32_t owner = of_type ? match->type : match->method;
    const char *name = cp_metadata_generic_name(match->metadata, owner, type->number);
    if (cp_name_is(text, name))
        return true;

    part arguments = of_type ? match->type_arguments : match->method_arguments;
    if (!arguments.length)
        return !match->needs_full_names;
    for (uint32_t i = 0; i < type->number && arguments.length; i++)
        take_item(&arguments, ',');
    part argument = take_item(&arguments, ',');
    if (!cp_name_is(argument, name))
        return same(text, argument) || !match->needs_full_names;
    /* Mono gives a constructor its real parameter types, even beside `Box`1[T]`. */
    return cp_name_is(cp_name_whole(cp_metadata_method_name(match->metadata, match->method)),
                      ".ctor");
}

static bool names_type(const struct match *match, part text, const struct cp_sig_type *type,
                       bool is_parameter);

static bool names_array(const struct match *match, part text, const struct cp_sig_type *type)
{
    if (!text.length || text.start[text.length - 1] != ']')
        return false;
    part commas = take_last_group(&text);
    uint32_t rank = type->element == CP_ELEMENT_ARRAY ? type->number : 1;
    if (rank == 1 && type->element == CP_ELEMENT_ARRAY)
        drop_last(&commas, '*');
    while (drop_last(&commas, ','))
        rank--;
    return commas.start && !commas.length && rank == 1 &&
           names_type(match, text, type->inner, false);
}

static bool names_instance(const struct match *match, part text, const struct cp_sig_type *type,
                           bool is_parameter)
{
    bool from_reflection = text.length && text.start[text.length - 1] == ']';
    part arguments = take_last_group(&text);
    if (!names_class(match, text, type->inner->token))
        return false;
    if (!arguments.start)
        return true;
    if (count_items(arguments) != type->argument_count || arguments.start[0] == ',')
        return false;
    /* An exception's trace has the definition here: `List`1[T]` for List<int>. */
    if (is_parameter && from_reflection)
        return true;
    for (uint32_t i = 0; i < type->argument_count; i++) {
        if (!names_type(match, take_item(&arguments, ','), &type->arguments[i], false))
            return false;
    }
    return true;
}

static bool names_type(const struct match *match, part text, const struct cp_sig_type *type,
                       bool is_parameter)
{
    switch (type->element) {
    case CP_ELEMENT_BYREF:
        return drop_last(&text, '&') && names_type(match, text, type->inner, false);
    case CP_ELEMENT_PTR:
        return drop_last(&text, '*') && names_type(match, text, type->inner, false);
    case CP_ELEMENT_SZARRAY:
    case CP_ELEMENT_ARRAY:
        return names_array(match, text, type);
    case CP_ELEMENT_GENERICINST:
        return names_instance(match, text, type, is_parameter);
    case CP_ELEMENT_CLASS:
    case CP_ELEMENT_VALUETYPE:
        return names_class(match, text, type->token);
    case CP_ELEMENT_VAR:
    case CP_ELEMENT_MVAR:
        return names_generic_parameter(match, text, type);
    case CP_ELEMENT_FNPTR: /* spelt in many ways, of which one is empty */
        return true;
    default:
        return names_built_in(text, type->element);
    }
}

static bool parameters_fit(const struct match *match)
{
    CP_CLEANUP(cp_arena_deinit) struct cp_arena arena = {0};
    struct cp_sig_method signature;
    part list = match->frame->parameters;
    if (cp_sig_decode_method(cp_metadata_method_signature(match->metadata, match->method), &arena,
                             &signature) ||
        count_items(list) != signature.parameter_count)
        return false;
    for (uint32_t i = 0; i < signature.parameter_count; i++) {
        part name = take_item(&list, ',');
        part type = take_item(&name, ' ');
        if (name.length && memchr(name.start, '(', name.length)) /* a modifier, as `modreq(T)` */
            continue;
        const char *declared = cp_metadata_parameter_name(match->metadata, match->method, i);
        if (!names_type(match, type, &signature.parameters[i], true) ||
            (name.length && *declared && !cp_name_is(name, declared)))
            return false;
    }
    return true;
}

/* ---- Methods ---- */

static bool method_fits(struct match *match, part text)
{
    if (!drop_prefix(&text, cp_name_whole(cp_metadata_method_name(match->metadata, match->method))))
        return false;
    match->method_arguments = take_last_group(&text);
    return !text.length &&
           count_items(match->method_arguments) ==
               cp_metadata_generic_count(match->metadata, match->method) &&
           parameters_fit(match);
}

static void try_types(struct match *match, const struct indexed_type *type, part method_name)
{
    for (; type; type = type->namesake) {
        match->type = type->token;
        struct cp_rows methods = cp_metadata_type_methods(match->metadata, type->token);
        for (uint32_t i = 0; i < methods.count; i++) {
            match->method = cp_rows_token(&methods, i);
            uint32_t wanted = match->frame->token;
            if ((!wanted || wanted == match->method) && method_fits(match, method_name)) {
                match->found = true;
                match->visit(match->context, match->method);
            }
        }
    }
}

/* Both a type's name and a method's may hold dots, so each dot is tried as the one between. */
static void try_each_dot(struct match *match, struct cp_type_index *index)
{
    part name = match->frame->name;
    int open = 0;
    for (size_t i = name.length, tried = 0; i-- > 0 && tried < DOTS_TRIED;) {
        open += bracket_step(name.start[i]);
        if (name.start[i] != '.' || open)
            continue;
        tried++;
        part type = head(name, i);
        const struct indexed_type *found = find_types(index, type);
        match->type_arguments = found ? (part){0} : take_last_group(&type);
        if (match->type_arguments.start)
            found = find_types(index, type);
        try_types(match, found, tail(name, i + 1));
    }
}

void cp_frame_match(struct cp_type_index *index, const struct cp_frame_text *frame,
                    void (*visit)(void *context, uint32_t method), void *context)
{
    /* .NET omits the namespaces of parameter types, and Mono once omitted some. */
    struct match match = {.metadata = index->metadata,
                          .frame = frame,
                          .needs_full_names = frame->mvid.length,
                          .visit = visit,
                          .context = context};
    try_each_dot(&match, index);
    if (!match.found && match.needs_full_names) {
        match.needs_full_names = false;
        try_each_dot(&match, index);
    }
}

static struct cp_span state_machine_attribute(const struct cp_metadata *metadata, uint32_t method,
                                              bool of_iterator)
{
    const char *name = of_iterator ? "IteratorStateMachineAttribute" : "AsyncStateMachineAttribute";
    struct cp_span value = cp_metadata_find_attribute(metadata, method, CP_COMPILER_SERVICES, name);
    if (value.data || !of_iterator)
        return value;
    return cp_metadata_find_attribute(metadata, method, CP_COMPILER_SERVICES,
                                      "AsyncIteratorStateMachineAttribute");
}

uint32_t cp_frame_body(struct cp_type_index *index, const struct cp_frame_text *frame,
                       uint32_t method)
{
    struct cp_span value = state_machine_attribute(index->metadata, method, frame->member.length);
    if (!value.data)
        return frame->member.length ? 0 : method;

    struct cp_cursor argument = cp_cursor_at(value, sizeof(uint16_t)); /* after the prolog */
    struct cp_span bytes = cp_compressed_bytes(&argument);
    if (!bytes.data)
        return 0;
    part assembly_qualified = {(const char *)bytes.data, cp_min(bytes.size, CP_FRAME_TEXT_MAX)};
    const struct indexed_type *type = find_types(index, take_item(&assembly_qualified, ','));
    if (!type)
        return 0;

    part member = frame->member.length ? frame->member : cp_name_whole("MoveNext");
    struct cp_rows methods = cp_metadata_type_methods(index->metadata, type->token);
    for (uint32_t i = 0; i < methods.count; i++) {
        uint32_t candidate = cp_rows_token(&methods, i);
        if (cp_name_is(member, cp_metadata_method_name(index->metadata, candidate)))
            return candidate;
    }
    return 0;
}
