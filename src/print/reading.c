#include "print/reading.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

struct unit {
    const char *name; /* NULL ends a list */
    double size;
};

/* Not by strtod(), whose decimal point is the locale's, and which reads "1e3" and "inf". */
bool cp_take_number(const char **text, double *number)
{
    const double most = 1e15;
    *number = 0;
    for (; isdigit((unsigned char)**text) && *number < most; ++*text)
        *number = *number * 10 + (**text - '0');
    double place = 1;
    if (**text == '.') {
        for (++*text; isdigit((unsigned char)**text); ++*text) {
            place /= 10;
            *number += (**text - '0') * place;
        }
    }
    return *number > 0 && *number < most;
}

static bool take_amount(const char **text, const struct unit *units, uint64_t *amount)
{
    const double most = 1e18;
    double number;
    if (!cp_take_number(text, &number))
        return false;
    *text += strspn(*text, " ");
    size_t length = 0;
    while (isalpha((unsigned char)(*text)[length]))
        length++;
    for (const struct unit *unit = units; unit->name; unit++) {
        double product = number * unit->size + 0.5;
        if (length == strlen(unit->name) && strncasecmp(*text, unit->name, length) == 0 &&
            product >= 1 && product < most) {
            *text += length;
            *amount = (uint64_t)product;
            return true;
        }
    }
    return false;
}

bool cp_take_size(const char **text, uint64_t *bytes)
{
    static const struct unit units[] = {
        {"K", 0x1p10},   {"KB", 0x1p10},
        {"KiB", 0x1p10}, {"M", 0x1p20},
        {"MB", 0x1p20},  {"MiB", 0x1p20},
        {"G", 0x1p30},   {"GB", 0x1p30},
        {"GiB", 0x1p30}, {"T", 0x1p40},
        {"TB", 0x1p40},  {"TiB", 0x1p40},
        {"B", 1},        {0},
    };
    return take_amount(text, units, bytes);
}

bool cp_take_duration(const char **text, uint64_t *microseconds)
{
    static const struct unit units[] = {
        {"ms", 1e3}, {"s", 1e6}, {"m", 60e6}, {"min", 60e6}, {"h", 3600e6}, {0},
    };
    return take_amount(text, units, microseconds);
}
