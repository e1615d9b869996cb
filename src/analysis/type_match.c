#include "analysis/type_match.h"

#include <stdbool.h>
#include <string.h>

static const char PUNCTUATION[] = "<>,[]()*&? ";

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
        if (!given || given > whole || memcmp(name + whole - given, wanted, given) != 0 ||
            (given < whole && name[whole - given - 1] != '.'))
            return CP_TYPE_MATCH_NONE;
        if (given < whole)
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
