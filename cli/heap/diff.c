#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "common/support.h"
#include "common/terminal.h"
#include "heap/diff_input.h"
#include "heap/heap_report.h"

enum side {
    OLD,
    NEW,
    SIDE_COUNT
};

struct change {
    const char *name;
    int64_t count_delta, bytes_delta;
    int64_t count, bytes; /* on the new side */
};

struct comparison {
    char *const *names;
    json_t *sides[SIDE_COUNT];
    struct change *changes; /* most growth first */
    size_t change_count, top;
    char **warnings;
    size_t warning_count;
    bool complete, by_count;
};

static const struct {
    const char *member, *title;
} MEMORY_PARTS[] = {
    {"gc_heap", "GC heap"}, {"code", "code"},          {"stacks", "stacks"},
    {"native", "native"},   {"files", "mapped files"},
};

static int compare_names(const void *a, const void *b)
{
    return strcmp(((const struct change *)a)->name, ((const struct change *)b)->name);
}

static int compare_growth(const void *a, const void *b)
{
    const struct change *left = a, *right = b;
    if (left->bytes_delta != right->bytes_delta)
        return left->bytes_delta > right->bytes_delta ? -1 : 1;
    return compare_names(a, b);
}

static int compare_growth_in_count(const void *a, const void *b)
{
    const struct change *left = a, *right = b;
    if (left->count_delta != right->count_delta)
        return left->count_delta > right->count_delta ? -1 : 1;
    return compare_growth(a, b);
}

/* Types go by name, as their ids differ from run to run. */
static void find_changes(struct comparison *comparison)
{
    const json_t *old = json_object_get(comparison->sides[OLD], "types"), *type;
    const json_t *new = json_object_get(comparison->sides[NEW], "types");
    struct change *changes =
        allocate(json_array_size(old) + json_array_size(new), sizeof(*changes));
    size_t count = 0, i;
    json_array_foreach(old, i, type)
        changes[count++] = (struct change){json_string_value(json_object_get(type, "name")),
                                           -member_number(type, "count"),
                                           .bytes_delta = -member_number(type, "bytes")};
    json_array_foreach(new, i, type) {
        int64_t objects = member_number(type, "count"), bytes = member_number(type, "bytes");
        changes[count++] = (struct change){json_string_value(json_object_get(type, "name")),
                                           objects, bytes, objects, bytes};
    }
    qsort(changes, count, sizeof(*changes), compare_names);

    for (i = 0; i < count;) {
        struct change sum = {.name = changes[i].name};
        for (; i < count && compare_names(&sum, &changes[i]) == 0; i++) {
            sum.count_delta += changes[i].count_delta;
            sum.bytes_delta += changes[i].bytes_delta;
            sum.count += changes[i].count;
            sum.bytes += changes[i].bytes;
        }
        if (sum.count_delta || sum.bytes_delta)
            changes[comparison->change_count++] = sum;
    }
    qsort(changes, comparison->change_count, sizeof(*changes),
          comparison->by_count ? compare_growth_in_count : compare_growth);
    comparison->changes = changes;
}

static void add_warning(struct comparison *comparison, enum side side, const char *text)
{
    comparison->warnings =
        reallocate(comparison->warnings, comparison->warning_count + 1, sizeof(char *));
    comparison->warnings[comparison->warning_count++] =
        format_text("%s: %s", comparison->names[side], text);
}

static void gather_warnings(struct comparison *comparison, enum side side)
{
    const json_t *warnings = json_object_get(comparison->sides[side], "warnings"), *warning;
    size_t i, earlier = comparison->warning_count;
    json_array_foreach(warnings, i, warning) {
        if (json_is_string(warning))
            add_warning(comparison, side, json_string_value(warning));
    }
    if (json_is_true(json_object_get(comparison->sides[side], "complete")))
        return;
    comparison->complete = false;
    if (comparison->warning_count == earlier)
        add_warning(comparison, side, "it is a partial answer");
}

static int64_t delta_of(const json_t *old, const json_t *new, const char *name)
{
    return (int64_t)((uint64_t)member_number(new, name) - (uint64_t)member_number(old, name));
}

/* NULL unless both sides measured their memory, and in the same way. */
static json_t *memory_changes(const struct comparison *comparison)
{
    const json_t *old = json_object_get(comparison->sides[OLD], "memory");
    const json_t *new = json_object_get(comparison->sides[NEW], "memory");
    if (!json_equal(json_object_get(old, "measure"), json_object_get(new, "measure")))
        return NULL;
    json_t *changes = json_object();
    put(changes, "total", json_integer(delta_of(old, new, "total")));
    for (size_t i = 0; i < COUNT_OF(MEMORY_PARTS); i++)
        put(changes, MEMORY_PARTS[i].member,
            json_integer(delta_of(old, new, MEMORY_PARTS[i].member)));
    return changes;
}

static json_t *side_value(const json_t *side)
{
    static const char *const members[] = {"saved", "target", "objects", "bytes"};
    json_t *object = json_object();
    for (size_t i = 0; i < COUNT_OF(members); i++)
        put(object, members[i], json_incref(json_object_get(side, members[i])));
    return object;
}

static void write_json(const struct comparison *comparison)
{
    const json_t *old = comparison->sides[OLD], *new = comparison->sides[NEW];
    answer_begin(comparison->complete, (const char *const *)comparison->warnings,
                 comparison->warning_count);
    const json_t *inspected = json_object_get(new, "saved") ? old : new;
    if (!json_object_get(inspected, "saved"))
        answer_add("target", json_incref(json_object_get(inspected, "target")));
    answer_add("old", side_value(old));
    answer_add("new", side_value(new));
    answer_add("count_delta", json_integer(delta_of(old, new, "objects")));
    answer_add("bytes_delta", json_integer(delta_of(old, new, "bytes")));
    answer_add("memory_delta", memory_changes(comparison));
    answer_begin_list("types");
    for (size_t i = 0; i < rows_shown(comparison->change_count, comparison->top); i++) {
        const struct change *change = &comparison->changes[i];
        json_t *object =
            tally_value(change->name, (uint64_t)change->count, (uint64_t)change->bytes);
        put(object, "count_delta", json_integer(change->count_delta));
        put(object, "bytes_delta", json_integer(change->bytes_delta));
        answer_add_item(object);
    }
    answer_end_list();
    answer_end();
}

static struct short_text with_sign(int64_t delta, struct short_text (*format)(uint64_t))
{
    struct short_text signed_text;
    snprintf(signed_text.text, sizeof(signed_text.text), "%s%.30s",
             delta > 0 ? "+"
             : delta   ? "-"
                       : "",
             format(delta < 0 ? -(uint64_t)delta : (uint64_t)delta).text);
    return signed_text;
}

static void print_side(const struct comparison *comparison, enum side which)
{
    const json_t *side = comparison->sides[which], *target = json_object_get(side, "target");
    bool is_live = !json_object_get(side, "saved") && json_is_true(json_object_get(target, "live"));
    print_styled(STYLE_PLAIN, "%s: %s in %s objects (%s%s", which == OLD ? "Old" : "New",
                 size_text((uint64_t)member_number(side, "bytes")).text,
                 count_text((uint64_t)member_number(side, "objects")).text,
                 is_live ? "process " : "", comparison->names[which]);
    if (is_live)
        printf(", paused for %.2f ms", (double)member_number(target, "pause_us") / 1000);
    puts(")");
}

static void print_totals(const struct comparison *comparison)
{
    const json_t *old = comparison->sides[OLD], *new = comparison->sides[NEW];
    print_side(comparison, OLD);
    print_side(comparison, NEW);
    print_styled(STYLE_HEADING, "Heap: %s, %s objects",
                 with_sign(delta_of(old, new, "bytes"), size_text).text,
                 with_sign(delta_of(old, new, "objects"), count_text).text);
    putchar('\n');
    json_t *memory = memory_changes(comparison);
    if (!memory)
        return;
    print_styled(STYLE_HEADING, "Memory: %s",
                 with_sign(member_number(memory, "total"), size_text).text);
    for (size_t i = 0; i < COUNT_OF(MEMORY_PARTS); i++)
        printf("%s%s %s", i ? ", " : " (", MEMORY_PARTS[i].title,
               with_sign(member_number(memory, MEMORY_PARTS[i].member), size_text).text);
    puts(")");
    json_decref(memory);
}

static void print_changes(const struct comparison *comparison)
{
    print_totals(comparison);
    if (!comparison->change_count) {
        puts("\nNo type changed.");
        return;
    }
    putchar('\n');
    print_styled(STYLE_FAINT, "%10s %13s %10s %13s  %s", "GROWTH", "OBJECTS", "BYTES NOW",
                 "COUNT NOW", "TYPE");
    putchar('\n');
    size_t shown = rows_shown(comparison->change_count, comparison->top);
    for (const struct change *change = comparison->changes; change < comparison->changes + shown;
         change++) {
        print_styled(STYLE_PLAIN, "%10s %13s %10s %13s  %s",
                     with_sign(change->bytes_delta, size_text).text,
                     with_sign(change->count_delta, count_text).text,
                     size_text((uint64_t)change->bytes).text,
                     count_text((uint64_t)change->count).text, change->name);
        putchar('\n');
    }
    if (shown < comparison->change_count) {
        print_styled(STYLE_FAINT, "%s more grew less, or shrank; --top 0 lists all",
                     count_text(comparison->change_count - shown).text);
        putchar('\n');
    }
}

static enum exit_code answer(struct comparison *comparison, bool as_json)
{
    find_changes(comparison);
    gather_warnings(comparison, OLD);
    gather_warnings(comparison, NEW);
    if (as_json)
        write_json(comparison);
    else
        print_changes(comparison);
    for (size_t i = 0; i < comparison->warning_count; i++) {
        report_warning("%s", comparison->warnings[i]);
        free(comparison->warnings[i]);
    }
    free(comparison->warnings);
    free(comparison->changes);
    return comparison->complete ? EXIT_COMPLETE : EXIT_PARTIAL;
}

static enum exit_code run(const struct arguments *arguments)
{
    struct comparison comparison = {.names = arguments->operands,
                                    .complete = true,
                                    .by_count = option_given(arguments, "by-count")};
    uint64_t seconds = 0;
    if (!option_top(arguments, &comparison.top) || !option_number(arguments, "wait", &seconds))
        return EXIT_USAGE;

    enum exit_code code;
    if ((comparison.sides[OLD] = diff_input_read(arguments, comparison.names[OLD], &code))) {
        sleep(seconds < INT32_MAX ? (unsigned)seconds : INT32_MAX);
        if ((comparison.sides[NEW] = diff_input_read(arguments, comparison.names[NEW], &code)))
            code = answer(&comparison, option_given(arguments, "json"));
    }
    json_decref(comparison.sides[OLD]);
    json_decref(comparison.sides[NEW]);
    return code;
}

const struct command diff_command = {
    .name = "diff",
    .operands = "OLD NEW",
    .min_operands = 2,
    .max_operands = 2,
    .summary = "Shows what grew between two heaps: process ids, cores or saved `heap --json`.",
    .options =
        (const struct option_spec[]){
            {"wait", "SECONDS", "wait between reading the two, which may be one process", 0},
            {"by-count", NULL, "list types by growth in objects, and not in bytes", 0},
            TOP_OPTION,
            MAX_PAUSE_OPTION,
            {0},
        },
    .opens_target = true,
    .run = run,
};
