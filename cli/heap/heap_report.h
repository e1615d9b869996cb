/* The answer of `heap`, for people and as JSON. */
#pragma once

#include <clrpeek/clrpeek.h>
#include <jansson.h>
#include <stdbool.h>

struct heap_report {
    const struct clrpeek_census *census;
    /* These may be NULL. */
    const struct clrpeek_footprint *footprint;
    const struct clrpeek_duplicates *duplicates;
    const struct clrpeek_retained *retained;
    const struct clrpeek_holders *holders;
    size_t top;    /* how long a list may be; 0 for no limit */
    bool by_count; /* list the types by their number of objects, and not by bytes */
};

static inline size_t rows_shown(size_t count, size_t top)
{
    return top && top < count ? top : count;
}

/* The census's types in the order asked for. The caller frees the list. */
const struct clrpeek_type_total **heap_ordered_types(const struct heap_report *report);

void heap_print(struct cp_sink *out, const struct heap_report *report);
void heap_print_without_types(struct cp_sink *out, const struct heap_report *report);
void heap_write_json(struct cp_sink *out, const struct heap_report *report);

json_t *tally_value(const char *name, uint64_t count, uint64_t bytes);
json_t *type_total_value(const struct clrpeek_census *census,
                         const struct clrpeek_type_total *type);
