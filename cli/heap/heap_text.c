#include <stdlib.h>

#include "common/support.h"
#include "common/terminal.h"
#include "heap/heap_report.h"
#include "heap/retention.h"

enum {
    PREVIEW_CHARACTERS = 80,
    NEAR_LIMIT_PERCENT = 90,
};

static void print_footprint(struct cp_sink *out, const struct clrpeek_footprint *footprint)
{
    cp_print(out, "\n");
    print_styled(out, STYLE_HEADING, "Memory: %s %s", cp_size_text(footprint->total).text,
                 footprint->is_resident ? "in use" : "mapped");
    if (!footprint->is_resident)
        print_styled(out, STYLE_FAINT, " (a core does not say how much of it was in use)");
    if (footprint->swapped)
        cp_print(out, ", %s of it in swap", cp_size_text(footprint->swapped).text);
    double used = cp_percent(footprint->cgroup_usage, footprint->cgroup_limit);
    if (footprint->cgroup_limit)
        print_styled(out, used >= NEAR_LIMIT_PERCENT ? STYLE_ALERT : STYLE_PLAIN,
                     "; its cgroup is at %s of %s (%.0f%%)",
                     cp_size_text(footprint->cgroup_usage).text,
                     cp_size_text(footprint->cgroup_limit).text, used);
    else if (footprint->is_resident)
        cp_print(out, "; no cgroup limit found");
    cp_print(out, "\n");

    const struct {
        const char *name;
        uint64_t bytes;
    } parts[] = {
        {"GC heap", footprint->gc_heap},    {"code", footprint->code},
        {"stacks", footprint->stacks},      {"native", footprint->native},
        {"mapped files", footprint->files},
    };
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        cp_print(out, "%10s %4.0f%%  %s\n", cp_size_text(parts[i].bytes).text,
                 cp_percent(parts[i].bytes, footprint->total), parts[i].name);
    if (footprint->is_mostly_native) {
        print_styled(out, STYLE_EMPHASIS,
                     "Most of this memory is native: if it grows, the leak is not "
                     "among the objects below.");
        cp_print(out, "\n");
    }
}

static void print_generations(struct cp_sink *out, const struct clrpeek_census *census)
{
    cp_print(out, "\n");
    print_styled(out, STYLE_HEADING, "Heap: %s in %s object%s", cp_size_text(census->bytes).text,
                 cp_count_text(census->count).text, cp_plural(census->count));
    cp_print(out, ", and %s free between them (%s)\n", cp_size_text(census->free_bytes).text,
             census->collector ? census->collector : "unknown collector");
    print_styled(out, STYLE_FAINT, "%10s %5s %13s %10s  %s", "BYTES", "", "COUNT", "FREE",
                 "GENERATION");
    cp_print(out, "\n");
    for (size_t i = 0; i < census->generation_count; i++) {
        const struct clrpeek_generation *generation = census->generations[i];
        cp_print(out, "%10s %4.0f%% %13s %10s  %s\n", cp_size_text(generation->bytes).text,
                 cp_percent(generation->bytes, census->bytes),
                 cp_count_text(generation->count).text, cp_size_text(generation->free_bytes).text,
                 generation->name);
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

static void print_types(struct cp_sink *out, const struct heap_report *report)
{
    const struct clrpeek_census *census = report->census;
    const struct clrpeek_type_total **types = heap_ordered_types(report);
    cp_print(out, "\n");
    print_styled(out, STYLE_FAINT, "%10s %5s %13s %10s  %s", "BYTES", "", "COUNT", "MOSTLY IN",
                 "TYPE");
    cp_print(out, "\n");
    size_t shown = rows_shown(census->type_count, report->top);
    uint64_t rest = census->bytes;
    for (size_t i = 0; i < shown; i++) {
        const struct clrpeek_type_total *type = types[i];
        cp_print(out, "%10s %4.0f%% %13s %10s  %s", cp_size_text(type->bytes).text,
                 cp_percent(type->bytes, census->bytes), cp_count_text(type->count).text,
                 home_of(census, type), type->name);
        if (type->load_count > 1)
            print_styled(out, STYLE_FAINT, " (loaded %s times)",
                         cp_count_text(type->load_count).text);
        cp_print(out, "\n");
        rest -= type->bytes;
    }
    free(types);
    if (shown < census->type_count) {
        print_styled(out, STYLE_FAINT, "%10s %4.0f%%  in %s more type%s; --top 0 lists all",
                     cp_size_text(rest).text, cp_percent(rest, census->bytes),
                     cp_count_text(census->type_count - shown).text,
                     cp_plural(census->type_count - shown));
        cp_print(out, "\n");
    }
}

static void print_preview(struct cp_sink *out, const struct clrpeek_duplicate *duplicate)
{
    size_t size = (size_t)(cp_utf8_skip(duplicate->text, PREVIEW_CHARACTERS) - duplicate->text);
    cp_print(out, "\"%.*s\"", (int)size, duplicate->text);
    if (duplicate->text[size])
        print_styled(out, STYLE_FAINT, "... (%s characters)",
                     cp_count_text(duplicate->length).text);
}

static void print_duplicates(struct cp_sink *out, const struct clrpeek_duplicates *duplicates,
                             size_t top)
{
    cp_print(out, "\n");
    print_styled(out, STYLE_HEADING, "Duplicate strings waste %s",
                 cp_size_text(duplicates->wasted_bytes).text);
    cp_print(out, ": %s of %s strings are distinct\n",
             cp_count_text(duplicates->distinct_count).text,
             cp_count_text(duplicates->string_count).text);
    if (!duplicates->duplicate_count)
        return;
    print_styled(out, STYLE_FAINT, "%10s %13s  %-14s  %s", "WASTED", "COPIES", "ONE IS AT", "TEXT");
    cp_print(out, "\n");
    for (size_t i = 0; i < rows_shown(duplicates->duplicate_count, top); i++) {
        const struct clrpeek_duplicate *duplicate = duplicates->duplicates[i];
        cp_print(out, "%10s %13s  %-#14llx  ", cp_size_text(duplicate->wasted_bytes).text,
                 cp_count_text(duplicate->count).text, (unsigned long long)duplicate->object);
        print_preview(out, duplicate);
        cp_print(out, "\n");
    }
}

static void print_parts(struct cp_sink *out, const struct heap_report *report, bool with_types)
{
    if (report->footprint)
        print_footprint(out, report->footprint);
    print_generations(out, report->census);
    if (with_types && report->retained)
        retention_print(out, report->retained, report->top);
    else if (with_types)
        print_types(out, report);
    if (report->duplicates)
        print_duplicates(out, report->duplicates, report->top);
}

void heap_print(struct cp_sink *out, const struct heap_report *report)
{
    print_parts(out, report, true);
}

void heap_print_without_types(struct cp_sink *out, const struct heap_report *report)
{
    print_parts(out, report, false);
}
