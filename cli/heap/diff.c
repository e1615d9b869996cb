#include <unistd.h>

#include "common/heap_reading.h"
#include "common/support.h"
#include "common/terminal.h"
#include "heap/diff_input.h"
#include "heap/heap_report.h"

struct comparison {
    struct diff_side old, new;
    const struct clrpeek_diff *diff;
    size_t top;
};

/* ---- JSON ---- */

static json_t *memory_value(const struct clrpeek_memory_change *memory)
{
    if (!memory)
        return NULL;
    json_t *object = json_object();
    put(object, "total", json_integer(memory->total));
    put(object, "gc_heap", json_integer(memory->gc_heap));
    put(object, "code", json_integer(memory->code));
    put(object, "stacks", json_integer(memory->stacks));
    put(object, "native", json_integer(memory->native));
    put(object, "files", json_integer(memory->files));
    return object;
}

static json_t *side_value(const struct diff_side *side)
{
    json_t *object = json_object();
    put(object, "saved", flag_value(side->is_saved));
    put(object, "target", json_incref(side->target));
    put(object, "objects", number_value(side->summary->count));
    put(object, "bytes", number_value(side->summary->bytes));
    return object;
}

static json_t *change_value(const struct clrpeek_type_change *change)
{
    json_t *object = tally_value(change->name, change->count, change->bytes);
    put(object, "count_delta", json_integer(change->count_delta));
    put(object, "bytes_delta", json_integer(change->bytes_delta));
    put(object, "uncertain", flag_value(change->is_uncertain));
    return object;
}

static void write_json(struct cp_sink *out, const struct comparison *comparison)
{
    const struct clrpeek_diff *diff = comparison->diff;
    answer_begin(out, diff->complete, diff->diagnostics, diff->diagnostic_count);
    const struct diff_side *inspected =
        comparison->new.is_saved ? &comparison->old : &comparison->new;
    if (!inspected->is_saved)
        cp_json_add(out, "target", json_incref(inspected->target));
    cp_json_add(out, "old", side_value(&comparison->old));
    cp_json_add(out, "new", side_value(&comparison->new));
    cp_json_add(out, "count_delta", json_integer(diff->count_delta));
    cp_json_add(out, "bytes_delta", json_integer(diff->bytes_delta));
    cp_json_add(out, "memory_delta", memory_value(diff->memory));
    cp_json_add(out, "mapped_delta", memory_value(diff->mapped));
    cp_json_begin_list(out, "types");
    for (size_t i = 0; i < rows_shown(diff->type_count, comparison->top); i++)
        cp_json_add_item(out, change_value(diff->types[i]));
    cp_json_end_list(out);
    answer_end(out);
}

/* ---- Text ---- */

static struct cp_short_text with_sign(int64_t delta, struct cp_short_text (*format)(uint64_t))
{
    const char *sign = delta < 0 ? "-" : "+";
    uint64_t size = delta < 0 ? -(uint64_t)delta : (uint64_t)delta;
    struct cp_short_text text;
    snprintf(text.text, sizeof(text.text), "%s%.30s", delta ? sign : "", format(size).text);
    return text;
}

static struct cp_short_text signed_size(int64_t delta)
{
    return with_sign(delta, cp_size_text);
}

static struct cp_short_text signed_count(int64_t delta)
{
    return with_sign(delta, cp_count_text);
}

static void print_side(struct cp_sink *out, const char *label, const struct diff_side *side)
{
    cp_print(out, "%s: %s in %s objects ", label, cp_size_text(side->summary->bytes).text,
             cp_count_text(side->summary->count).text);
    if (side->is_live) {
        cp_print(out, "(process %s, ", side->name);
        print_pause(out, &side->outcome);
        cp_print(out, ")\n");
    } else {
        cp_print(out, "(%s)\n", side->name);
    }
}

static void print_memory(struct cp_sink *out, const struct comparison *comparison)
{
    const struct clrpeek_memory_change *memory = comparison->diff->memory;
    if (memory) {
        print_styled(out, STYLE_HEADING, "Memory: %s", signed_size(memory->total).text);
        cp_print(out, " (GC heap %s, code %s, stacks %s, native %s, mapped files %s)\n",
                 signed_size(memory->gc_heap).text, signed_size(memory->code).text,
                 signed_size(memory->stacks).text, signed_size(memory->native).text,
                 signed_size(memory->files).text);
        return;
    }
    bool are_measured = comparison->old.summary->footprint && comparison->new.summary->footprint;
    print_styled(out, STYLE_HEADING, "Memory: unknown");
    cp_print(out, " (%s)\n",
             are_measured ? "a core does not say how much was in use"
                          : "a side did not measure it");
}

static void print_types(struct cp_sink *out, const struct clrpeek_diff *diff, size_t top)
{
    cp_print(out, "\n");
    print_styled(out, STYLE_FAINT, "%10s %13s %10s %13s  %s", "GROWTH", "OBJECTS", "BYTES NOW",
                 "COUNT NOW", "TYPE");
    cp_print(out, "\n");
    size_t shown = rows_shown(diff->type_count, top);
    for (size_t i = 0; i < shown; i++) {
        const struct clrpeek_type_change *change = diff->types[i];
        cp_print(out, "%10s %13s %10s %13s  %s", signed_size(change->bytes_delta).text,
                 signed_count(change->count_delta).text, cp_size_text(change->bytes).text,
                 cp_count_text(change->count).text, change->name);
        if (change->is_uncertain)
            print_styled(out, STYLE_ALERT, "  [uncertain: one side does not list it]");
        cp_print(out, "\n");
    }
    if (shown < diff->type_count) {
        print_styled(out, STYLE_FAINT, "%s more grew less, or shrank; --top 0 lists all",
                     cp_count_text(diff->type_count - shown).text);
        cp_print(out, "\n");
    }
}

static void print_text(struct cp_sink *out, const struct comparison *comparison)
{
    const struct clrpeek_diff *diff = comparison->diff;
    print_side(out, "Old", &comparison->old);
    print_side(out, "New", &comparison->new);
    print_styled(out, STYLE_HEADING, "Heap: %s, %s objects", signed_size(diff->bytes_delta).text,
                 signed_count(diff->count_delta).text);
    print_styled(out, STYLE_FAINT, " (garbage included)");
    cp_print(out, "\n");
    print_memory(out, comparison);
    if (diff->type_count)
        print_types(out, diff, comparison->top);
    else
        cp_print(out, "\nNo type changed%s.\n", diff->complete ? "" : " in what both sides show");
}

/* ---- The command ---- */

static enum exit_code answer(struct comparison *comparison, const struct arguments *arguments)
{
    const struct clrpeek_diff_options options = {
        .size = sizeof(options),
        .flags = option_given(arguments, "by-count") ? CLRPEEK_DIFF_BY_COUNT : 0,
        .old_name = comparison->old.name,
        .new_name = comparison->new.name,
    };
    struct clrpeek_error error;
    if (clrpeek_diff_compute(comparison->old.summary, comparison->new.summary, &options,
                             &comparison->diff, &error)) {
        report_error("%s", error.message);
        return EXIT_NO_ANSWER;
    }
    if (option_given(arguments, "json"))
        write_json(arguments->out, comparison);
    else
        print_text(arguments->out, comparison);
    for (size_t i = 0; i < comparison->diff->diagnostic_count; i++)
        report_warning("%s", comparison->diff->diagnostics[i]->text);
    return comparison->diff->complete ? EXIT_COMPLETE : EXIT_PARTIAL;
}

static enum exit_code run(const struct arguments *arguments)
{
    struct comparison comparison = {0};
    uint64_t seconds = 0;
    if (!option_top(arguments, &comparison.top) || !option_number(arguments, "wait", &seconds))
        return EXIT_USAGE;

    enum exit_code code = diff_side_read(&comparison.old, arguments, arguments->operands[0]);
    if (code == EXIT_COMPLETE) {
        sleep(seconds < INT32_MAX ? (unsigned)seconds : INT32_MAX);
        code = diff_side_read(&comparison.new, arguments, arguments->operands[1]);
    }
    if (code == EXIT_COMPLETE)
        code = answer(&comparison, arguments);
    clrpeek_diff_free(comparison.diff);
    diff_side_free(&comparison.old);
    diff_side_free(&comparison.new);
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
            EXACT_OPTION,
            MAX_PAUSE_OPTION,
            {0},
        },
    .opens_target = true,
    .run = run,
};
