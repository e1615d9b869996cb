#include "symbols/pattern.h"

#include <fnmatch.h>

struct clrpeek_pattern {
    bool has_globs; /* the parts are then patterns for fnmatch */
    const char *class_name, *method;
    const char *arguments; /* NULL for any */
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

static cp_status take_parts(struct clrpeek_pattern *pattern, const char *class_name,
                            const char *method, const char *arguments, struct clrpeek_error *error)
{
    pattern->class_name = glob_of(pattern, class_name, false);
    pattern->method = glob_of(pattern, method, false);
    pattern->arguments = arguments ? glob_of(pattern, arguments, true) : NULL;
    if (!pattern->class_name || !pattern->method || (arguments && !pattern->arguments))
        return cp_fail_no_memory(error);
    if (pattern->has_globs)
        return CLRPEEK_OK;

    pattern->class_name = class_name;
    pattern->method = method;
    pattern->arguments = arguments;
    return CLRPEEK_OK;
}

static cp_status split(struct clrpeek_pattern *pattern, char *text, struct clrpeek_error *error)
{
    char *arguments = strchr(text, '(');
    if (arguments) {
        char *end = strrchr(arguments, ')');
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

/* The pattern may leave out the namespace, and then any of the outer classes. A leading dot stands
 * for no namespace, which a nested class has too. */
bool cp_pattern_matches_class(const struct clrpeek_pattern *pattern,
                              const struct cp_metadata *metadata, uint32_t type)
{
    CP_AUTO_TEXT struct cp_text text = {0};
    cp_spell_mono_class(&text, metadata, type);
    if (text.failed)
        return part_matches(pattern, pattern->class_name, "");
    bool is_bare = pattern->class_name[0] == '.';
    const char *wanted = pattern->class_name + is_bare;
    const char *dot = memrchr(text.data, '.', strcspn(text.data, "/"));
    if (!(is_bare && dot) && part_matches(pattern, wanted, text.data))
        return true;
    if (dot && !is_bare && part_matches(pattern, wanted, dot + 1))
        return true;
    for (const char *name = strchr(text.data, '/'); name; name = strchr(name, '/')) {
        if (part_matches(pattern, wanted, ++name))
            return true;
    }
    return false;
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
    return arguments_match_as(pattern, method, CLRPEEK_SPELLING_MONO) ||
           arguments_match_as(pattern, method, CLRPEEK_SPELLING_MONO_SHORT);
}
