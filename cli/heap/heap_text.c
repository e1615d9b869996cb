#include <stdlib.h>

#include "common/support.h"
#include "common/terminal.h"
#include "common/utf8.h"
#include "heap/heap_report.h"
#include "heap/retention.h"

enum {
    PREVIEW_CHARACTERS = 80,
    /* Below this, the runtime's own needs explain the native part. */
    NOTEWORTHY_NATIVE_BYTES = 128 << 20,
    NEAR_LIMIT_PERCENT = 90,
};

static void print_footprint(const struct clrpeek_footprint *footprint)
{
    putchar('\n');
    print_styled(STYLE_HEADING, "Memory: %s %s", size_text(footprint->total).text,
                 footprint->is_resident ? "in use" : "mapped");
    if (!footprint->is_resident)
        print_styled(STYLE_FAINT, " (a core does not say how much of it was in use)");
    if (footprint->swapped)
        printf(", %s of it in swap", size_text(footprint->swapped).text);
    double used = percent(footprint->cgroup_usage, footprint->cgroup_limit);
    if (footprint->cgroup_limit)
        print_styled(used >= NEAR_LIMIT_PERCENT ? STYLE_ALERT : STYLE_PLAIN,
                     "; its cgroup is at %s of %s (%.0f%%)",
                     size_text(footprint->cgroup_usage).text,
                     size_text(footprint->cgroup_limit).text, used);
    else if (footprint->is_resident)
        printf("; no cgroup limit found");
    putchar('\n');

    const struct {
        const char *name;
        uint64_t bytes;
    } parts[] = {
        {"GC heap", footprint->gc_heap},    {"code", footprint->code},
        {"stacks", footprint->stacks},      {"native", footprint->native},
        {"mapped files", footprint->files},
    };
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        printf("%10s %4.0f%%  %s\n", size_text(parts[i].bytes).text,
               percent(parts[i].bytes, footprint->total), parts[i].name);
    if (footprint->is_resident && footprint->native >= NOTEWORTHY_NATIVE_BYTES &&
        footprint->native > footprint->total / 2) {
        print_styled(STYLE_EMPHASIS, "Most of this memory is native: if it grows, the leak is not "
                                     "among the objects below.");
        putchar('\n');
    }
}

static void print_generations(const struct clrpeek_census *census)
{
    putchar('\n');
    print_styled(STYLE_HEADING, "Heap: %s in %s object%s", size_text(census->bytes).text,
                 count_text(census->count).text, plural(census->count));
    print_styled(STYLE_PLAIN, ", and %s free between them (%s)", size_text(census->free_bytes).text,
                 census->collector ? census->collector : "unknown collector");
    putchar('\n');
    print_styled(STYLE_FAINT, "%10s %5s %13s %10s  %s", "BYTES", "", "COUNT", "FREE", "GENERATION");
    putchar('\n');
    for (size_t i = 0; i < census->generation_count; i++) {
        const struct clrpeek_generation *generation = census->generations[i];
        printf("%10s %4.0f%% %13s %10s  %s\n", size_text(generation->bytes).text,
               percent(generation->bytes, census->bytes), count_text(generation->count).text,
               size_text(generation->free_bytes).text, generation->name);
    }
}

/* The generation that holds most of a type's bytes. */
static const char *home_of(const struct clrpeek_census *census,
                           const struct clrpeek_type_total *type)
{
    size_t home = 0;
    for (size_t i = 1; i < census->generation_count; i++)
        home = type->generation_bytes[i] > type->generation_bytes[home] ? i : home;
    return census->generations[home]->name;
}

static void print_types(const struct heap_report *report)
{
    const struct clrpeek_census *census = report->census;
    const struct clrpeek_type_total **types = heap_ordered_types(report);
    putchar('\n');
    print_styled(STYLE_FAINT, "%10s %5s %13s %10s  %s", "BYTES", "", "COUNT", "MOSTLY IN", "TYPE");
    putchar('\n');
    size_t shown = rows_shown(census->type_count, report->top);
    uint64_t rest = census->bytes;
    for (size_t i = 0; i < shown; i++) {
        const struct clrpeek_type_total *type = types[i];
        print_styled(STYLE_PLAIN, "%10s %4.0f%% %13s %10s  %s", size_text(type->bytes).text,
                     percent(type->bytes, census->bytes), count_text(type->count).text,
                     home_of(census, type), type->name);
        if (type->load_count > 1)
            print_styled(STYLE_FAINT, " (loaded %s times)", count_text(type->load_count).text);
        putchar('\n');
        rest -= type->bytes;
    }
    free(types);
    if (shown < census->type_count) {
        print_styled(STYLE_FAINT, "%10s %4.0f%%  in %s more type%s; --top 0 lists all",
                     size_text(rest).text, percent(rest, census->bytes),
                     count_text(census->type_count - shown).text,
                     plural(census->type_count - shown));
        putchar('\n');
    }
}

static void print_preview(const struct clrpeek_duplicate *duplicate)
{
    size_t size = 0;
    uint32_t character;
    for (size_t i = 0; i < PREVIEW_CHARACTERS && duplicate->text[size]; i++) {
        size_t step = utf8_decode(duplicate->text + size, &character);
        size += step ? step : 1;
    }
    print_styled(STYLE_PLAIN, "\"%.*s\"", (int)size, duplicate->text);
    if (duplicate->text[size])
        print_styled(STYLE_FAINT, "... (%s characters)", count_text(duplicate->length).text);
}

static void print_duplicates(const struct clrpeek_duplicates *duplicates, size_t top)
{
    putchar('\n');
    print_styled(STYLE_HEADING, "Duplicate strings waste %s",
                 size_text(duplicates->wasted_bytes).text);
    printf(": %s of %s strings are distinct\n", count_text(duplicates->distinct_count).text,
           count_text(duplicates->string_count).text);
    if (!duplicates->duplicate_count)
        return;
    print_styled(STYLE_FAINT, "%10s %13s  %-14s  %s", "WASTED", "COPIES", "ONE IS AT", "TEXT");
    putchar('\n');
    for (size_t i = 0; i < rows_shown(duplicates->duplicate_count, top); i++) {
        const struct clrpeek_duplicate *duplicate = duplicates->duplicates[i];
        printf("%10s %13s  %-#14llx  ", size_text(duplicate->wasted_bytes).text,
               count_text(duplicate->count).text, (unsigned long long)duplicate->object);
        print_preview(duplicate);
        putchar('\n');
    }
}

static void print_parts(const struct heap_report *report, bool with_types)
{
    if (report->footprint)
        print_footprint(report->footprint);
    print_generations(report->census);
    if (with_types && report->retained)
        retention_print(report->retained, report->top);
    else if (with_types)
        print_types(report);
    if (report->duplicates)
        print_duplicates(report->duplicates, report->top);
}

void heap_print(const struct heap_report *report)
{
    print_parts(report, true);
}

void heap_print_without_types(const struct heap_report *report)
{
    print_parts(report, false);
}
