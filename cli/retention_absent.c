/* Stands in until the object graph is part of the build. */
#include "retention.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"
#define WEAK __attribute__((weak))

WEAK bool retention_analyse(struct inspection *inspection, const struct arguments *arguments,
                            const struct clrpeek_retained **retained)
{
    *retained = NULL;
    return true;
}
WEAK void retention_print(const struct clrpeek_retained *retained, size_t top) {}
WEAK void retention_write_json(const struct clrpeek_retained *retained) {}
WEAK void retention_put_type(json_t *record, const struct clrpeek_retained *retained, uint64_t id) {}
