#include "analysis/type_match.h"

#include <stdio.h>
#include <string.h>

#include "symbols/primitives.h"

static const char PUNCTUATION[] = "<>,[]()*&? ";

/* Whether the `given` bytes of `wanted` are the last parts of a dotted name. */
static bool ends_with(const char *name, size_t whole, const char *wanted, size_t given)
{
    return given && given <= whole && memcmp(name + whole - given, wanted, given) == 0 &&
           (given == whole || name[whole - given - 1] == '.');
}

/* Other tools call a `string` System.String. */
static bool is_class_of(const char *name, size_t whole, const char *wanted, size_t given)
{
    char text[sizeof("System.TypedReference")];
    if (whole >= sizeof(text))
        return false;
    snprintf(text, sizeof(text), "%.*s", (int)whole, name);
    const struct cp_primitive *primitive = cp_primitive_of_keyword(text);
    if (!primitive)
        return false;
    snprintf(text, sizeof(text), "System.%s", primitive->system_name);
    return ends_with(text, strlen(text), wanted, given);
}

enum cp_type_match cp_type_match(const char *name, const char *wanted)
{
    enum cp_type_match match = CP_TYPE_MATCH_EXACT;
    for (;;) {
        name += strspn(name, " ");
        wanted += strspn(wanted, " ");
        if (!*wanted || !*name)
            break;

        /* Each turn takes a dotted name, of which `wanted` may have just the end, or one sign. */
        size_t whole = strcspn(name, PUNCTUATION), given = strcspn(wanted, PUNCTUATION);
        if (!whole && !given)
            whole = given = 1;
        if (!ends_with(name, whole, wanted, given) && !is_class_of(name, whole, wanted, given))
            return CP_TYPE_MATCH_NONE;
        if (given != whole || memcmp(name, wanted, given) != 0)
            match = CP_TYPE_MATCH_SHORT;
        name += whole;
        wanted += given;
    }
    if (*wanted || !*name)
        return *wanted ? CP_TYPE_MATCH_NONE : match;

    /* All that is left must be one list of type arguments. */
    int depth = 0;
    do
        depth += (*name == '<') - (*name == '>');
    while (*++name && depth > 0);
    bool only_arguments = !*name && name[-1] == '>' && depth == 0;
    return only_arguments ? CP_TYPE_MATCH_DEFINITION : CP_TYPE_MATCH_NONE;
}
