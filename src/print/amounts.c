/* Numbers as people read them. */
#include <inttypes.h>

#include "print/print.h"

struct cp_short_text cp_count_text(uint64_t count)
{
    struct cp_short_text digits, grouped = {0};
    int length = snprintf(digits.text, sizeof(digits.text), "%" PRIu64, count);
    for (int from = 0, to = 0; from < length; from++) {
        if (from && (length - from) % 3 == 0)
            grouped.text[to++] = ',';
        grouped.text[to++] = digits.text[from];
    }
    return grouped;
}

struct cp_short_text cp_size_text(uint64_t bytes)
{
    static const char *const units[] = {"B", "KB", "MB", "GB", "TB"};
    double amount = (double)bytes;
    size_t unit = 0;
    for (; amount >= 1000 && unit + 1 < CP_COUNT_OF(units); unit++)
        amount /= 1024;
    struct cp_short_text size;
    snprintf(size.text, sizeof(size.text), "%.*f %s", unit ? 1 : 0, amount, units[unit]);
    return size;
}

struct cp_short_text cp_duration_text(uint64_t milliseconds)
{
    static const struct {
        uint64_t from, each;
        const char *name;
    } units[] = {{7200000, 3600000, "h"}, {120000, 60000, "min"}, {1000, 1000, "s"}, {0, 1, "ms"}};
    size_t unit = 0;
    while (milliseconds < units[unit].from)
        unit++;
    struct cp_short_text result;
    snprintf(result.text, sizeof(result.text), "%" PRIu64 " %s", milliseconds / units[unit].each,
             units[unit].name);
    return result;
}
