#include "analysis/type_match.h"

#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "symbols/primitives.h"

static const char PUNCTUATION[] = "<>,[]()*&? ";

/* Other tools call a `string` System.String. */
static bool is_class_of(const char *name, size_t whole, const char *wanted, size_t given)
{
    static const char SYSTEM[] = "System.";
    char keyword[sizeof("System.TypedReference")];
    if (whole >= sizeof(keyword))
        return false;
    snprintf(keyword, sizeof(keyword), "%.*s", (int)whole, name);
    const struct cp_primitive *primitive = cp_primitive_of_keyword(keyword);
    size_t prefix = strncmp(wanted, SYSTEM, strlen(SYSTEM)) == 0 ? strlen(SYSTEM) : 0;
    return primitive && given - prefix == strlen(primitive->system_name) &&
           memcmp(wanted + prefix, primitive->system_name, given - prefix) == 0;
}

/* From a '<' to just after its '>'. */
static const char *skip_brackets(const char *text)
{
    size_t depth = 0;
    do
        depth += (size_t)((*text == '<') - (*text == '>'));
    while (*++text && depth > 0);
    return text;
}

/* The part after the next namespace or outer type. NULL in a type's last part. */
static const char *next_part(const char *text)
{
    while (*(text += strcspn(text, ".+<>,[")) == '<')
        text = skip_brackets(text);
    return *text == '.' || *text == '+' ? text + 1 : NULL;
}

static size_t count_parts(const char *text)
{
    size_t count = 0;
    for (; text; text = next_part(text))
        count++;
    return count;
}

/* At the start of a type, passes what `wanted` leaves out or spells another way. */
static bool skip_difference(const char **name, const char **wanted)
{
    size_t whole = strcspn(*name, PUNCTUATION), given = strcspn(*wanted, PUNCTUATION);
    if (is_class_of(*name, whole, *wanted, given)) {
        *name += whole;
        *wanted += given;
        return true;
    }
    size_t parts = count_parts(*name), kept = count_parts(*wanted);
    for (size_t i = kept; i < parts; i++)
        *name = next_part(*name);
    return kept < parts;
}

/* Passes "`2", "<,>" or nothing, which stand for any type arguments. NULL if some are given. */
static const char *skip_any_arguments(const char *wanted)
{
    if (*wanted == '`')
        return wanted + 1 + strspn(wanted + 1, "0123456789");
    if (*wanted != '<')
        return wanted;
    wanted += 1 + strspn(wanted + 1, ", ");
    return *wanted == '>' ? wanted + 1 : NULL;
}

static enum cp_type_match match_spelling(const char *name, const char *wanted)
{
    enum cp_type_match match = CP_TYPE_MATCH_EXACT;
    for (char last = ','; *name; last = *name++, wanted++) {
        name += strspn(name, " ");
        wanted += strspn(wanted, " ");
        bool starts_type = last == ',' || last == '<';
        if (starts_type && skip_difference(&name, &wanted) && match == CP_TYPE_MATCH_EXACT)
            match = CP_TYPE_MATCH_SHORT;

        /* The names that a compiler makes up start with a '<' too. */
        const char *rest = skip_any_arguments(wanted);
        if (*name == '<' && !starts_type && last != '.' && rest) {
            name = skip_brackets(name);
            wanted = rest;
            match = CP_TYPE_MATCH_DEFINITION;
        }
        if (!*name)
            break;
        if (*name != *wanted && !(*name == '.' && *wanted == '+'))
            return CP_TYPE_MATCH_NONE;
    }
    return wanted[strspn(wanted, " ")] ? CP_TYPE_MATCH_NONE : match;
}

/* fnmatch() would take brackets and question marks, which are part of many names, for patterns. */
static bool fits_pattern(const char *name, const char *pattern)
{
    const char *after_star = NULL, *resume = NULL;
    for (;;) {
        name += strspn(name, " ");
        pattern += strspn(pattern, " ");
        if (*pattern == '*') {
            after_star = ++pattern;
            resume = name;
        } else if (!*name) {
            return !*pattern;
        } else if (*name == *pattern || (*name == '.' && *pattern == '+')) {
            name++;
            pattern++;
        } else if (after_star) {
            pattern = after_star;
            name = ++resume;
        } else {
            return false;
        }
    }
}

/* Here too namespaces may be left out, and so may the type arguments at the end. */
static bool matches_wildcard(const char *name, const char *wanted)
{
    if (!strchr(wanted, '*'))
        return false;
    const char *last = name;
    while (next_part(last))
        last = next_part(last);
    const char *arguments = *last ? strchr(last + 1, '<') : NULL;
    bool ends_with_arguments = arguments && !*skip_brackets(arguments);
    CP_AUTO_TEXT struct cp_text bare = {0};
    if (ends_with_arguments)
        cp_text_append_bytes(&bare, name, (size_t)(arguments - name));
    for (const char *part = name; part; part = next_part(part)) {
        if (fits_pattern(part, wanted) ||
            (bare.length && fits_pattern(bare.data + (part - name), wanted)))
            return true;
    }
    return false;
}

enum cp_type_match cp_type_match(const char *name, const char *wanted)
{
    enum cp_type_match match = match_spelling(name, wanted);
    return !match && matches_wildcard(name, wanted) ? CP_TYPE_MATCH_WILDCARD : match;
}

enum cp_type_match cp_field_match(const char *name, const char *owner, const char *wanted)
{
    enum cp_type_match match = cp_type_match(owner, wanted);
    const char *dot = strrchr(wanted, '.');
    if (!match && dot && fits_pattern(name + strlen(owner) + 1, dot + 1)) {
        CP_AUTO_TEXT struct cp_text its_class = {0};
        cp_text_append_bytes(&its_class, wanted, (size_t)(dot - wanted));
        match = its_class.length ? cp_type_match(owner, its_class.data) : CP_TYPE_MATCH_NONE;
    }
    /* `*cache*` may mean either. */
    if (!match && !dot && matches_wildcard(name, wanted))
        return CP_TYPE_MATCH_WILDCARD;
    return match;
}

const char *cp_type_nearer(const char *nearest, const char *name, const char *wanted)
{
    if (!strcasestr(name, wanted))
        return nearest;
    if (!nearest || strlen(name) < strlen(nearest))
        return name;
    return strlen(name) == strlen(nearest) && strcmp(name, nearest) < 0 ? name : nearest;
}

cp_status cp_type_fail_absent(const char *wanted, const char *nearest, bool is_whole,
                              struct clrpeek_error *error)
{
    const char *heap = is_whole ? "the heap" : "the part of the heap that could be read";
    if (nearest)
        return cp_fail(error, CLRPEEK_NOT_FOUND, "%s holds no instance of %s; did you mean %s?",
                       heap, wanted, nearest);
    return cp_fail(error, CLRPEEK_NOT_FOUND,
                   "%s holds no instance of %s; `clrpeek heap` lists the types", heap, wanted);
}
