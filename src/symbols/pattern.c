#include "symbols/pattern.h"

#include <fnmatch.h>

struct clrpeek_pattern {
    /* With globs, the parts are patterns for fnmatch, and the class keeps its namespace. */
    bool has_globs;
    const char *name_space; /* NULL for any */
    const char *class_name, *method;
    const char *arguments; /* NULL for any */
    uint32_t argument_count;
    struct cp_arena arena;
};

/* Among the arguments, stars that end a type are pointers: `char*`, `void**&`. */
static size_t pointer_stars(const char *arguments, const char *at)
{
    size_t stars = strspn(at, "*");
    bool follows_type = at > arguments && !strchr(",.</ ", at[-1]);
    return follows_type && strchr(",&[>", at[stars]) ? stars : 0;
}

static const char *glob_of(struct clrpeek_pattern *pattern, const char *part, bool is_arguments)
{
    CP_AUTO_TEXT struct cp_text glob = {0};
    cp_text_append(&glob, "");
    size_t pointers = 0;
    for (const char *at = part; *at; at++) {
        if (is_arguments && *at == '*' && (at == part || at[-1] != '*'))
            pointers = pointer_stars(part, at);
        bool is_glob = *at == '?' || (*at == '*' && !pointers);
        pattern->has_globs |= is_glob;
        if (!is_glob && strchr("*[\\", *at))
            cp_text_append(&glob, "\\");
        cp_text_append_bytes(&glob, at, 1);
    }
    return cp_text_keep(&glob, &pattern->arena);
}

/* As Mono counts, for whom the comma of `int[,]` starts an argument too. */
static uint32_t count_arguments(const char *arguments)
{
    uint32_t count = *arguments != '\0';
    for (int depth = 0; *arguments; arguments++) {
        depth += (*arguments == '<') - (*arguments == '>');
        count += *arguments == ',' && depth == 0;
    }
    return count;
}

static cp_status take_parts(struct clrpeek_pattern *pattern, char *class_name, const char *method,
                            const char *arguments, struct clrpeek_error *error)
{
    pattern->class_name = glob_of(pattern, class_name, false);
    pattern->method = glob_of(pattern, method, false);
    pattern->arguments = arguments ? glob_of(pattern, arguments, true) : NULL;
    if (!pattern->class_name || !pattern->method || (arguments && !pattern->arguments))
        return cp_fail_no_memory(error);
    if (pattern->has_globs)
        return CLRPEEK_OK;

    char *dot = strrchr(class_name, '.');
    if (dot)
        *dot = '\0';
    pattern->name_space = dot ? class_name : NULL;
    pattern->class_name = dot ? dot + 1 : class_name;
    pattern->method = method;
    pattern->arguments = arguments;
    pattern->argument_count = arguments ? count_arguments(arguments) : 0;
    return CLRPEEK_OK;
}

static cp_status split(struct clrpeek_pattern *pattern, char *text, struct clrpeek_error *error)
{
    char *arguments = strchr(text, '(');
    if (arguments) {
        char *end = strchr(arguments, ')');
        if (!end)
            return cp_fail(error, CLRPEEK_INVALID, "the pattern's arguments lack a closing ')'");
        if (arguments > text && arguments[-1] == ' ')
            arguments[-1] = '\0';
        *end = '\0';
        *arguments++ = '\0';
    }
    char *colon = strrchr(text, ':');
    if (!colon)
        return cp_fail(error, CLRPEEK_INVALID,
                       "a pattern is [Namespace.]Class:Method[(arguments)], with a colon; for "
                       "instance 'Cart:Add', 'Cart:*' or '*:Add(Item,int)'");
    if (colon > text && colon[-1] == ':')
        colon[-1] = '\0';
    *colon = '\0';
    return take_parts(pattern, text, colon + 1, arguments, error);
}

cp_status cp_pattern_parse(const char *text, struct clrpeek_pattern **pattern,
                           struct clrpeek_error *error)
{
    if (strnlen(text, CP_PATTERN_MAX + 1) > CP_PATTERN_MAX)
        return cp_fail(error, CLRPEEK_LIMIT, "a pattern may have %d bytes at most", CP_PATTERN_MAX);
    struct clrpeek_pattern *parsed = calloc(1, sizeof(*parsed));
    char *copy = parsed ? cp_arena_strdup(&parsed->arena, text) : NULL;
    cp_status status = copy ? split(parsed, copy, error) : cp_fail_no_memory(error);
    if (status)
        cp_pattern_free(parsed);
    else
        *pattern = parsed;
    return status;
}

void cp_pattern_free(struct clrpeek_pattern *pattern)
{
    if (pattern)
        cp_arena_deinit(&pattern->arena);
    free(pattern);
}

static bool part_matches(const struct clrpeek_pattern *pattern, const char *part, const char *text)
{
    return (pattern->has_globs ? fnmatch(part, text, 0) : strcmp(part, text)) == 0;
}

/* The glob may leave out the namespace, and then any of the outer classes. */
static bool class_matches_glob(const struct clrpeek_pattern *pattern,
                               const struct cp_metadata *metadata, uint32_t type)
{
    CP_AUTO_TEXT struct cp_text text = {0};
    cp_spell_mono_class(&text, metadata, type);
    if (text.failed)
        return part_matches(pattern, pattern->class_name, "");
    if (part_matches(pattern, pattern->class_name, text.data))
        return true;
    const char *name = memrchr(text.data, '.', strcspn(text.data, "/"));
    for (name = name ? name : strchr(text.data, '/'); name; name = strchr(name, '/')) {
        if (part_matches(pattern, pattern->class_name, ++name))
            return true;
    }
    return false;
}

bool cp_pattern_matches_class(const struct clrpeek_pattern *pattern,
                              const struct cp_metadata *metadata, uint32_t type)
{
    if (pattern->has_globs)
        return class_matches_glob(pattern, metadata, type);

    /* Mono knows one level of nesting, and is content with a prefix of the outer class's name. */
    const char *slash = strchr(pattern->class_name, '/');
    const char *inner = slash ? slash + 1 : pattern->class_name;
    if (strcmp(inner, cp_metadata_type_name(metadata, type)) != 0)
        return false;
    if (slash) {
        type = cp_metadata_enclosing_type(metadata, type);
        if (!type || strncmp(pattern->class_name, cp_metadata_type_name(metadata, type),
                             (size_t)(slash - pattern->class_name)) != 0)
            return false;
    }
    return !pattern->name_space ||
           strcmp(pattern->name_space, cp_metadata_type_namespace(metadata, type)) == 0;
}

bool cp_pattern_matches_name(const struct clrpeek_pattern *pattern, const char *name)
{
    return part_matches(pattern, pattern->method, name);
}

static bool arguments_match_as(const struct clrpeek_pattern *pattern,
                               const struct cp_method_def *method, enum clrpeek_spelling spelling)
{
    CP_AUTO_TEXT struct cp_text text = {0};
    cp_spell_signature(&text, spelling, method);
    return !text.failed && part_matches(pattern, pattern->arguments, text.data);
}

bool cp_pattern_matches_arguments(const struct clrpeek_pattern *pattern,
                                  const struct cp_method_def *method)
{
    if (!pattern->arguments)
        return true;
    if (!pattern->has_globs && pattern->argument_count != method->signature.parameter_count)
        return false;
    return arguments_match_as(pattern, method, CLRPEEK_SPELLING_MONO) ||
           arguments_match_as(pattern, method, CLRPEEK_SPELLING_MONO_SHORT);
}
