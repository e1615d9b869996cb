#include "symbols/closed_type.h"
#include "symbols/primitives.h"
#include "symbols/speller.h"

struct parser {
    const struct cp_type_resolver *resolver;
    const struct cp_metadata *home;
    const char *at;
    unsigned depth;
};

static cp_status parse_list(struct parser *parser, struct cp_closed_types *types);

static bool take(struct parser *parser, char character)
{
    parser->at += strspn(parser->at, " ");
    bool found = *parser->at == character;
    parser->at += found;
    return found;
}

static cp_status fail_syntax(const struct parser *parser)
{
    if (!*parser->at)
        return cp_fail(parser->resolver->error, CLRPEEK_INVALID, "the type arguments end too soon");
    return cp_fail(parser->resolver->error, CLRPEEK_INVALID,
                   "the type arguments make no sense from '%s' on", parser->at);
}

enum fit {
    FIT_NONE,
    FIT_PARTIAL, /* the name leaves out the namespace, or outer classes too */
    FIT_WHOLE,
};

/* Compares from the innermost class outwards. Arities may be left out. */
static enum fit fit_of(const struct cp_metadata *metadata, uint32_t type, const char *name)
{
    for (size_t end = strlen(name);;) {
        size_t start = end;
        while (start && !strchr("./+", name[start - 1]))
            start--;
        struct cp_name_part bare = cp_bare_type_name(metadata, type);
        if (bare.length != cp_min(end - start, strcspn(name + start, "`")) ||
            memcmp(bare.start, name + start, bare.length) != 0)
            return FIT_NONE;

        const char *name_space = cp_metadata_type_namespace(metadata, type);
        type = cp_metadata_enclosing_type(metadata, type);
        if (!start)
            return type || *name_space ? FIT_PARTIAL : FIT_WHOLE;
        end = start - 1;
        if (!type)
            return cp_name_is((struct cp_name_part){name, end}, name_space) ? FIT_WHOLE : FIT_NONE;
    }
}

struct search {
    const char *name;
    uint32_t arity;
    enum fit fit;
    bool is_ambiguous;
    struct cp_definition found;
};

static void search_table(const struct parser *parser, const struct cp_metadata *metadata,
                         enum cp_table table, struct search *search)
{
    uint32_t count = cp_metadata_row_count(metadata, table);
    for (uint32_t row = 1; row <= count && search->fit != FIT_WHOLE; row++) {
        enum fit fit = fit_of(metadata, cp_token(table, row), search->name);
        struct cp_definition found;
        if (!fit ||
            cp_references_resolve_type(parser->resolver->references, metadata, cp_token(table, row),
                                       &found, NULL) ||
            cp_metadata_generic_count(found.metadata, found.token) != search->arity)
            continue;
        search->is_ambiguous =
            fit == search->fit && (search->is_ambiguous || found.token != search->found.token ||
                                   found.metadata != search->found.metadata);
        search->fit = fit;
        search->found = found;
    }
}

static cp_status find_named(const struct parser *parser, const char *name,
                            struct cp_closed_types arguments, struct cp_closed_type *type)
{
    struct cp_references *references = parser->resolver->references;
    struct search search = {.name = name, .arity = arguments.count};
    search_table(parser, parser->home, CP_TABLE_TYPE_DEF, &search);
    if (!search.fit)
        search_table(parser, parser->home, CP_TABLE_TYPE_REF, &search);
    const struct cp_metadata *core;
    if (!search.fit && !cp_references_core_library(references, parser->home, &core, NULL))
        search_table(parser, core, CP_TABLE_TYPE_DEF, &search);
    bool is_near = search.fit;
    for (size_t i = 0; i < references->assemblies.count && !is_near; i++)
        search_table(parser, references->assemblies.items[i], CP_TABLE_TYPE_DEF, &search);

    if (!search.fit)
        return cp_fail(parser->resolver->error, CLRPEEK_NOT_FOUND, "the type %s was not found",
                       name);
    if (search.is_ambiguous)
        return cp_fail(parser->resolver->error, CLRPEEK_INVALID,
                       "several types are called %s; give its namespace", name);
    *type = cp_close_definition(search.found, arguments);
    return CLRPEEK_OK;
}

static cp_status parse_named(struct parser *parser, struct cp_closed_type *type)
{
    parser->at += strspn(parser->at, " ");
    size_t length = strcspn(parser->at, "<>,[]?*& ");
    if (!length)
        return fail_syntax(parser);
    const char *name = cp_arena_strndup(parser->resolver->arena, parser->at, length);
    if (!name)
        return cp_fail_no_memory(parser->resolver->error);
    parser->at += length;

    struct cp_closed_types arguments = {0};
    if (take(parser, '<')) {
        cp_status status = parse_list(parser, &arguments);
        if (status || !take(parser, '>'))
            return status ? status : fail_syntax(parser);
    }
    const struct cp_primitive *primitive = arguments.count ? NULL : cp_primitive_of_keyword(name);
    if (!primitive || !primitive->size)
        return find_named(parser, primitive ? primitive->system_name : name, arguments, type);
    return cp_close_type(parser->resolver, NULL,
                         &(struct cp_sig_type){.element = primitive->element}, type);
}

static cp_status make_nullable(const struct parser *parser, struct cp_closed_type *type)
{
    const struct cp_closed_type *value =
        cp_arena_copy(parser->resolver->arena, type, sizeof(*type));
    return value ? find_named(parser, "System.Nullable", (struct cp_closed_types){value, 1}, type)
                 : cp_fail_no_memory(parser->resolver->error);
}

static cp_status parse_type(struct parser *parser, struct cp_closed_type *type)
{
    cp_status status = parse_named(parser, type);
    if (!status && take(parser, '?') && type->element != CP_ELEMENT_OBJECT)
        status = make_nullable(parser, type);
    while (!status && take(parser, '[')) {
        parser->at += strspn(parser->at, ", ");
        *type = CP_CLOSED_REFERENCE;
        status = take(parser, ']') ? CLRPEEK_OK : fail_syntax(parser);
    }
    return status;
}

static cp_status parse_list(struct parser *parser, struct cp_closed_types *types)
{
    if (parser->depth == CP_SIGNATURE_MAX_DEPTH)
        return cp_fail(parser->resolver->error, CLRPEEK_LIMIT, "the type arguments nest too deep");
    parser->depth++;
    CP_VECTOR(struct cp_closed_type) list = {0};
    cp_status status;
    do {
        struct cp_closed_type type;
        status = parse_type(parser, &type);
        if (!status && !cp_vector_push(&list, type))
            status = cp_fail_no_memory(parser->resolver->error);
    } while (!status && take(parser, ','));
    parser->depth--;

    if (!status) {
        types->count = (uint32_t)list.count;
        types->items =
            cp_arena_copy(parser->resolver->arena, list.items, list.count * sizeof(*list.items));
        status = types->items ? CLRPEEK_OK : cp_fail_no_memory(parser->resolver->error);
    }
    cp_vector_deinit(&list);
    return status;
}

cp_status cp_parse_closed_types(const struct cp_type_resolver *resolver,
                                const struct cp_metadata *home, const char *text,
                                struct cp_closed_types *types)
{
    if (strnlen(text, CP_NAME_MAX + 1) > CP_NAME_MAX)
        return cp_fail(resolver->error, CLRPEEK_LIMIT,
                       "the type arguments may have %d bytes at most", CP_NAME_MAX);
    struct parser parser = {resolver, home, text, 0};
    cp_status status = parse_list(&parser, types);
    return status || take(&parser, '\0') ? status : fail_syntax(&parser);
}
