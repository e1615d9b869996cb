#include "query/suggestion.h"

#include <ctype.h>
#include <string.h>

#include "common/support.h"

enum {
    LONGEST = 255,
    MOST_SLIPS = 3,
};

static size_t least(size_t a, size_t b)
{
    return a < b ? a : b;
}

static bool same(char a, char b)
{
    return tolower((unsigned char)a) == tolower((unsigned char)b);
}

/* SIZE_MAX if it is plainly above MOST_SLIPS. */
static size_t distance(const char *a, const char *b)
{
    size_t a_length = strlen(a), b_length = strnlen(b, LONGEST + 1);
    if (b_length > LONGEST || a_length > b_length + MOST_SLIPS || b_length > a_length + MOST_SLIPS)
        return SIZE_MAX;
    size_t rows[3][LONGEST + 1];
    for (size_t j = 0; j <= b_length; j++)
        rows[0][j] = j;
    for (size_t i = 1; i <= a_length; i++) {
        size_t *row = rows[i % 3], *above = rows[(i + 2) % 3], *two_above = rows[(i + 1) % 3];
        row[0] = i;
        for (size_t j = 1; j <= b_length; j++) {
            row[j] =
                least(least(above[j], row[j - 1]) + 1, above[j - 1] + !same(a[i - 1], b[j - 1]));
            if (i > 1 && j > 1 && same(a[i - 1], b[j - 2]) && same(a[i - 2], b[j - 1]))
                row[j] = least(row[j], two_above[j - 2] + 1);
        }
    }
    return rows[a_length % 3][b_length];
}

/* List<Order> for System.Collections.Generic.List<Shop.Order>. */
static size_t distance_to_short(const char *wanted, const char *name)
{
    char *brief = format_text("%s", name), *end = brief, *word = brief;
    for (; *name; name++) {
        if (*name == '.') {
            end = word;
            continue;
        }
        *end++ = *name;
        if (strchr("<>, [", *name))
            word = end;
    }
    *end = '\0';
    size_t found = distance(wanted, brief);
    free(brief);
    return found;
}

void suggestion_consider(struct suggestion *suggestion, const char *name)
{
    size_t nearest =
        least(distance(suggestion->wanted, name), distance_to_short(suggestion->wanted, name));
    for (const char *rest = name; *(rest += strcspn(rest, ".+_<")) && *rest != '<';)
        nearest = least(nearest, distance(suggestion->wanted, ++rest));
    if (nearest > least(MOST_SLIPS, (strlen(suggestion->wanted) + 2) / 4) ||
        (suggestion->best && nearest >= suggestion->distance))
        return;
    free(suggestion->best);
    suggestion->best = format_text("%s", name);
    suggestion->distance = nearest;
}
