/* Any text as a condition of `watch`, after each of the names too. One that is taken has a line. */
#include <stdio.h>

#include "diagnosis/conditions.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char *const starts[] = {"",     "memory>",      "heap-growth>",
                                         "cpu>", "descriptors>", "request-age>"};
    for (size_t i = 0; i < CP_COUNT_OF(starts); i++) {
        CP_AUTO_FREE char *text = NULL;
        struct cp_condition condition;
        struct clrpeek_error error;
        if (asprintf(&text, "%s%.*s", starts[i], (int)size, size ? (const char *)data : "") < 0)
            abort();
        if (!cp_condition_parse(text, &condition, &error) &&
            !cp_condition_needs_check(&condition) &&
            (condition.percent > 0) == (condition.amount > 0))
            abort();
    }
    return 0;
}
