#include "print/labels.h"

#include <stdbool.h>
#include <string.h>

/* From an opening bracket to just past the one that closes it; NULL if none does. */
static const char *skip_group(const char *text)
{
    char opening = *text, closing = opening == '(' ? ')' : '>';
    for (size_t depth = 0; *text; text++) {
        depth += *text == opening;
        if (*text == closing && --depth == 0)
            return text + 1;
    }
    return NULL;
}

/* A name without its brackets and what they hold. False if it is no method's, or is too long. */
static bool strip(const char *name, struct cp_label *room)
{
    size_t length = 0;
    bool has_parameters = false;
    while (name && *name && length + 1 < sizeof(room->text)) {
        /* The names that compilers make start with a bracket of their own. */
        bool starts_part = !length || room->text[length - 1] == '.';
        has_parameters |= *name == '(';
        if (*name == '(' || (*name == '<' && !starts_part))
            name = skip_group(name);
        else
            room->text[length++] = *name++;
    }
    room->text[length] = '\0';
    return name && !*name && has_parameters && length;
}

/* The start of the part that ends at `end`. */
static char *part_before(char *start, const char *end)
{
    char *dot = memrchr(start, '.', (size_t)(end - start));
    return dot ? dot + 1 : start;
}

const char *cp_function_label(const struct clrpeek_function *function, struct cp_label *room)
{
    char *text = room->text;
    if (function->kind != CLRPEEK_FUNCTION_MANAGED || !strip(function->name, room))
        return function->name;
    char *dot = strrchr(text, '.');
    if (!dot)
        return text;
    char *class = part_before(text, dot);
    /* An explicit implementation has its interface's whole name between its class and itself. */
    char *name_space = strstr(text, ".System.") ?: strstr(text, ".Microsoft.");
    if (!name_space || name_space >= class || class[0] != 'I' || class[1] < 'A' || class[1] > 'Z')
        return class;
    memmove(name_space, dot, strlen(dot) + 1);
    return part_before(text, name_space);
}
