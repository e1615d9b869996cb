/* What grew between two summaries. The types of both go into one list, and
 * those of one name are added up. Holders are compared in holder_growth.c. */
#include <string.h>

#include "diagnosis/diagnosis.h"

struct diff {
    struct clrpeek_diff record;
    struct clrpeek_memory_change memory;
    struct cp_arena arena;
};

struct entry {
    const struct clrpeek_summary_type *type;
    bool is_new;
};

static int64_t growth(uint64_t before, uint64_t after)
{
    return (int64_t)(after - before);
}

static int compare_entries(const void *left, const void *right)
{
    const struct entry *a = left, *b = right;
    return strcmp(a->type->name, b->type->name);
}

static int compare_bytes(const void *left, const void *right)
{
    const struct clrpeek_type_change *const *a = left, *const *b = right;
    if ((*a)->bytes_delta != (*b)->bytes_delta)
        return (*a)->bytes_delta > (*b)->bytes_delta ? -1 : 1;
    return strcmp((*a)->name, (*b)->name);
}

static int compare_counts(const void *left, const void *right)
{
    const struct clrpeek_type_change *const *a = left, *const *b = right;
    if ((*a)->count_delta != (*b)->count_delta)
        return (*a)->count_delta > (*b)->count_delta ? -1 : 1;
    return compare_bytes(left, right);
}

/* Adds up the entries that have the name of `*next`, and moves past them. */
static struct clrpeek_type_change add_up(const struct entry **next, const struct entry *end,
                                         const struct clrpeek_summary *before,
                                         const struct clrpeek_summary *after)
{
    const struct entry *first = *next, *entry = first;
    struct clrpeek_type_change change = {.name = first->type->name};
    struct clrpeek_summary_type old = {0};
    bool knows_old = before->lists_every_type, knows_new = after->lists_every_type;
    for (; entry < end && compare_entries(first, entry) == 0; entry++) {
        if (entry->is_new) {
            change.count += entry->type->count;
            change.bytes += entry->type->bytes;
            change.live_count += entry->type->live_count;
            change.live_bytes += entry->type->live_bytes;
            knows_new = true;
        } else {
            old.count += entry->type->count;
            old.bytes += entry->type->bytes;
            old.live_count += entry->type->live_count;
            old.live_bytes += entry->type->live_bytes;
            knows_old = true;
        }
    }
    change.count_delta = growth(old.count, change.count);
    change.bytes_delta = growth(old.bytes, change.bytes);
    if (before->knows_live && after->knows_live) {
        change.live_count_delta = growth(old.live_count, change.live_count);
        change.live_bytes_delta = growth(old.live_bytes, change.live_bytes);
    } else {
        change.live_count = change.live_bytes = 0;
    }
    change.is_uncertain = !knows_old || !knows_new;
    *next = entry;
    return change;
}

static bool compare_types(struct diff *diff, const struct clrpeek_summary *before,
                          const struct clrpeek_summary *after, bool by_count)
{
    size_t total = before->type_count + after->type_count, count = 0;
    CP_CLEANUP(cp_arena_deinit) struct cp_arena scratch = {0};
    struct entry *entries = cp_arena_new(&scratch, struct entry, total + 1);
    const struct clrpeek_type_change **changes =
        cp_arena_alloc(&diff->arena, total + 1, sizeof(*changes));
    if (!entries || !changes)
        return false;
    for (size_t i = 0; i < before->type_count; i++)
        entries[i] = (struct entry){before->types[i], false};
    for (size_t i = 0; i < after->type_count; i++)
        entries[before->type_count + i] = (struct entry){after->types[i], true};
    qsort(entries, total, sizeof(*entries), compare_entries);

    for (const struct entry *next = entries; next < entries + total;) {
        struct clrpeek_type_change change = add_up(&next, entries + total, before, after);
        if (!change.count_delta && !change.bytes_delta && !change.live_count_delta &&
            !change.live_bytes_delta)
            continue;
        change.name = cp_arena_strdup(&diff->arena, change.name);
        changes[count] = cp_arena_copy(&diff->arena, &change, sizeof(change));
        if (!change.name || !changes[count++])
            return false;
    }
    qsort(changes, count, sizeof(*changes), by_count ? compare_counts : compare_bytes);
    diff->record.types = changes;
    diff->record.type_count = count;
    return true;
}

static void compare_memory(struct diff *diff, const struct clrpeek_footprint *before,
                           const struct clrpeek_footprint *after)
{
    if (!before || !after || before->is_resident != after->is_resident)
        return;
    diff->memory = (struct clrpeek_memory_change){
        .total = growth(before->total, after->total),
        .gc_heap = growth(before->gc_heap, after->gc_heap),
        .code = growth(before->code, after->code),
        .stacks = growth(before->stacks, after->stacks),
        .files = growth(before->files, after->files),
        .native = growth(before->native, after->native),
    };
    if (after->is_resident)
        diff->record.memory = &diff->memory;
    else
        diff->record.mapped = &diff->memory;
}

static bool add_diagnostics(struct diff *diff, const struct clrpeek_diagnostic **list,
                            const struct clrpeek_summary *side, const char *name)
{
    for (size_t i = 0; i < side->diagnostic_count; i++) {
        struct clrpeek_diagnostic note = *side->diagnostics[i];
        /* They come of naming the frames that hold roots, and a diff shows no lines. */
        if (!note.is_gap && strcmp(note.domain, "lines") == 0)
            continue;
        note.text = cp_arena_printf(&diff->arena, "%s: %s", name, note.text);
        const struct clrpeek_diagnostic *kept = cp_arena_copy(&diff->arena, &note, sizeof(note));
        if (!note.text || !kept)
            return false;
        list[diff->record.diagnostic_count++] = kept;
    }
    return true;
}

cp_status cp_diff_compute(const struct clrpeek_summary *before, const struct clrpeek_summary *after,
                          const struct clrpeek_diff_options *options,
                          const struct clrpeek_diff **diff, struct clrpeek_error *error)
{
    struct diff *made = calloc(1, sizeof(*made));
    if (!made)
        return cp_fail_no_memory(error);
    const struct clrpeek_diagnostic **diagnostics = cp_arena_alloc(
        &made->arena, before->diagnostic_count + after->diagnostic_count + 1, sizeof(*diagnostics));
    made->record = (struct clrpeek_diff){
        .count_delta = growth(before->count, after->count),
        .bytes_delta = growth(before->bytes, after->bytes),
        .complete = before->complete && after->complete,
        .diagnostics = diagnostics,
        .knows_live = before->knows_live && after->knows_live,
        .knows_holders = before->holders && after->holders,
    };
    if (made->record.knows_live) {
        made->record.live_count_delta = growth(before->live_count, after->live_count);
        made->record.live_bytes_delta = growth(before->live_bytes, after->live_bytes);
    }
    bool by_count = options->flags & CLRPEEK_DIFF_BY_COUNT;
    compare_memory(made, before->footprint, after->footprint);
    if (!diagnostics || !add_diagnostics(made, diagnostics, before, options->old_name) ||
        !add_diagnostics(made, diagnostics, after, options->new_name) ||
        !compare_types(made, before, after, by_count) ||
        (made->record.knows_holders &&
         !cp_holders_compare(before, after, by_count, &made->record, &made->arena))) {
        cp_diff_free(&made->record);
        return cp_fail_no_memory(error);
    }
    *diff = &made->record;
    return CLRPEEK_OK;
}

void cp_diff_free(const struct clrpeek_diff *diff)
{
    if (!diff)
        return;
    struct diff *whole = CP_CONTAINER_OF(diff, struct diff, record);
    cp_arena_deinit(&whole->arena);
    free(whole);
}
