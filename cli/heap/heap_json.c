#include <string.h>

#include "common/json_output.h"
#include "common/support.h"
#include "heap/heap_report.h"
#include "heap/retention.h"

static json_t *footprint_value(const struct clrpeek_footprint *footprint)
{
    json_t *object = json_object();
    put(object, "measure", json_string(footprint->is_resident ? "resident" : "mapped"));
    put(object, "total", number_value(footprint->total));
    put(object, "gc_heap", number_value(footprint->gc_heap));
    put(object, "code", number_value(footprint->code));
    put(object, "stacks", number_value(footprint->stacks));
    put(object, "files", number_value(footprint->files));
    put(object, "native", number_value(footprint->native));
    put(object, "swapped", nonzero_value(footprint->swapped));
    put(object, "cgroup_limit", nonzero_value(footprint->cgroup_limit));
    put(object, "cgroup_usage", nonzero_value(footprint->cgroup_usage));
    return object;
}

json_t *tally_value(const char *name, uint64_t count, uint64_t bytes)
{
    json_t *object = json_object();
    put(object, "name", text_value(name));
    put(object, "count", number_value(count));
    put(object, "bytes", number_value(bytes));
    return object;
}

json_t *type_total_value(const struct clrpeek_census *census, const struct clrpeek_type_total *type)
{
    json_t *object = tally_value(type->name, type->count, type->bytes);
    json_t *generations = json_object();
    for (size_t i = 0; i < census->generation_count; i++) {
        if (type->generation_counts[i])
            put(generations, census->generations[i]->name,
                tally_value(NULL, type->generation_counts[i], type->generation_bytes[i]));
    }
    put(object, "id", type->load_count == 1 ? nonzero_address_value(type->id) : NULL);
    put(object, "loads", type->load_count > 1 ? number_value(type->load_count) : NULL);
    put(object, "generations", generations);
    return object;
}

static int compare_ids(const void *a, const void *b)
{
    const struct clrpeek_retained_type *const *first = a, *const *second = b;
    return compare_numbers((*first)->id, (*second)->id);
}

static int compare_with_id(const void *id, const void *item)
{
    const struct clrpeek_retained_type *const *type = item;
    return compare_numbers(*(const uint64_t *)id, (*type)->id);
}

static int compare_counts(const void *a, const void *b)
{
    const struct clrpeek_type_total *const *left = a, *const *right = b;
    int order = compare_numbers((*right)->count, (*left)->count);
    return order ? order : strcmp((*left)->name, (*right)->name);
}

const struct clrpeek_type_total **heap_ordered_types(const struct heap_report *report)
{
    const struct clrpeek_census *census = report->census;
    const struct clrpeek_type_total **types = allocate(census->type_count, sizeof(*types));
    for (size_t i = 0; i < census->type_count; i++)
        types[i] = census->types[i];
    if (report->by_count)
        qsort(types, census->type_count, sizeof(*types), compare_counts);
    return types;
}

static void write_types(struct cp_sink *out, const struct heap_report *report)
{
    size_t count = report->retained ? report->retained->type_count : 0;
    const struct clrpeek_retained_type **by_id = allocate(count + 1, sizeof(*by_id));
    if (count)
        memcpy(by_id, report->retained->types, count * sizeof(*by_id));
    qsort(by_id, count, sizeof(*by_id), compare_ids);

    const struct clrpeek_type_total **types = heap_ordered_types(report);
    cp_json_begin_list(out, "types");
    for (size_t i = 0; i < rows_shown(report->census->type_count, report->top); i++) {
        const struct clrpeek_type_total *type = types[i];
        const struct clrpeek_retained_type **found =
            bsearch(&type->id, by_id, count, sizeof(*by_id), compare_with_id);
        json_t *object = type_total_value(report->census, type);
        if (found) {
            put(object, "retained", number_value((*found)->retained));
            put(object, "live_count", number_value((*found)->live_count));
            put(object, "live_bytes", number_value((*found)->live_bytes));
        }
        cp_json_add_item(out, object);
    }
    cp_json_end_list(out);
    free(types);
    free(by_id);
}

static void write_duplicates(struct cp_sink *out, const struct clrpeek_duplicates *duplicates,
                             size_t top)
{
    json_t *summary = json_object();
    put(summary, "count", number_value(duplicates->string_count));
    put(summary, "distinct", number_value(duplicates->distinct_count));
    put(summary, "wasted_bytes", number_value(duplicates->wasted_bytes));
    cp_json_add(out, "strings", summary);

    cp_json_begin_list(out, "duplicates");
    for (size_t i = 0; i < rows_shown(duplicates->duplicate_count, top); i++) {
        const struct clrpeek_duplicate *duplicate = duplicates->duplicates[i];
        json_t *object = json_object();
        put(object, "text", text_value(duplicate->text));
        put(object, "cut", flag_value(duplicate->is_cut));
        put(object, "length", number_value(duplicate->length));
        put(object, "count", number_value(duplicate->count));
        put(object, "wasted_bytes", number_value(duplicate->wasted_bytes));
        put(object, "object", address_value(duplicate->object));
        cp_json_add_item(out, object);
    }
    cp_json_end_list(out);
}

static json_t *held_value(const struct clrpeek_held *held)
{
    json_t *object = tally_value(held->type, held->count, held->bytes);
    put(object, "shared_count", nonzero_value(held->shared_count));
    put(object, "shared_bytes", nonzero_value(held->shared_bytes));
    put(object, "user", flag_value(held->is_users));
    return object;
}

static void write_holders(struct cp_sink *out, const struct clrpeek_holders *holders)
{
    cp_json_add(out, "holders_uncertain", flag_value(holders->may_lack_objects));
    cp_json_begin_list(out, "holders");
    for (size_t i = 0; i < holders->holder_count; i++) {
        const struct clrpeek_holder *holder = holders->holders[i];
        json_t *object = json_object(), *types = json_array();
        for (size_t j = 0; j < holder->type_count; j++)
            json_array_append_new(types, held_value(holder->types[j]));
        put(object, "path", text_value(holder->path));
        put(object, "owner", text_value(holder->owner));
        put(object, "within", text_value(holder->within));
        put(object, "types", types);
        cp_json_add_item(out, object);
    }
    cp_json_end_list(out);
}

void heap_write_json(struct cp_sink *out, const struct heap_report *report)
{
    const struct clrpeek_census *census = report->census;
    cp_json_add(out, "memory", report->footprint ? footprint_value(report->footprint) : NULL);
    cp_json_add(out, "collector", text_value(census->collector));
    cp_json_add(out, "objects", number_value(census->count));
    cp_json_add(out, "bytes", number_value(census->bytes));
    cp_json_add(out, "free_bytes", number_value(census->free_bytes));

    cp_json_begin_list(out, "generations");
    for (size_t i = 0; i < census->generation_count; i++) {
        const struct clrpeek_generation *generation = census->generations[i];
        json_t *object = tally_value(generation->name, generation->count, generation->bytes);
        put(object, "free_bytes", number_value(generation->free_bytes));
        cp_json_add_item(out, object);
    }
    cp_json_end_list(out);

    if (report->retained)
        retention_write_json(out, report->retained);
    write_types(out, report);
    if (report->holders)
        write_holders(out, report->holders);
    if (report->duplicates)
        write_duplicates(out, report->duplicates, report->top);
}
