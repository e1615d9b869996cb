#include <string.h>
#include <unistd.h>

#include "common/heap_reading.h"
#include "common/kept_warnings.h"
#include "common/support.h"
#include "common/terminal.h"
#include "heap/diff_input.h"
#include "heap/heap_report.h"
#include "heap/retention.h"

struct comparison {
    struct diff_side old, new;
    const struct clrpeek_diff *diff;
    size_t top;
    bool by_count;
    struct kept_warnings warnings;
    bool complete;
};

/* NULL if they are known. The caller frees it. */
static char *why_holders_are_unknown(const struct comparison *comparison)
{
    if (comparison->diff->knows_holders)
        return NULL;
    const struct diff_side *side =
        comparison->old.summary->holders ? &comparison->new : &comparison->old;
    if (!side->is_saved)
        return format_text("the references of %s could not be followed", side->name);
    return format_text("%s does not list them; save it with `heap --retained --json`%s", side->name,
                       side->summary->knows_live ? ", from this version and without --top" : "");
}

/* What lay behind a reference that it did not see is not among its live objects. */
static bool may_lack_live(const struct diff_side *side)
{
    return side->summary->holders && side->summary->holders->may_lack_objects;
}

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
    if (side->summary->knows_live)
        put(object, "live",
            tally_value(NULL, side->summary->live_count, side->summary->live_bytes));
    put(object, "live_uncertain", flag_value(may_lack_live(side)));
    return object;
}

static json_t *holder_value(const struct clrpeek_holder_change *change)
{
    json_t *object = json_object();
    put(object, "path", text_value(change->path));
    put(object, "within", text_value(change->within));
    put(object, "type", text_value(change->type));
    put(object, "count_delta", json_integer(change->count_delta));
    put(object, "objects_delta", json_integer(change->objects_delta));
    put(object, "bytes_delta", json_integer(change->bytes_delta));
    put(object, "uncertain", flag_value(change->is_uncertain));
    return object;
}

static void write_holders(struct cp_sink *out, const struct comparison *comparison)
{
    const struct clrpeek_diff *diff = comparison->diff;
    char *reason = why_holders_are_unknown(comparison);
    cp_json_add(out, "holders_unknown", text_value(reason));
    free(reason);
    if (!diff->knows_holders)
        return;
    cp_json_begin_list(out, "holders");
    for (size_t i = 0; i < rows_shown(diff->holder_count, comparison->top); i++)
        cp_json_add_item(out, holder_value(diff->holders[i]));
    cp_json_end_list(out);
}

static json_t *change_value(const struct clrpeek_type_change *change, bool knows_live)
{
    json_t *object = tally_value(change->name, change->count, change->bytes);
    put(object, "count_delta", json_integer(change->count_delta));
    put(object, "bytes_delta", json_integer(change->bytes_delta));
    if (knows_live) {
        put(object, "live_count", number_value(change->live_count));
        put(object, "live_bytes", number_value(change->live_bytes));
        put(object, "live_count_delta", json_integer(change->live_count_delta));
        put(object, "live_bytes_delta", json_integer(change->live_bytes_delta));
    }
    put(object, "uncertain", flag_value(change->is_uncertain));
    return object;
}

static void write_json(struct cp_sink *out, const struct comparison *comparison)
{
    const struct clrpeek_diff *diff = comparison->diff;
    answer_begin(out, comparison->complete, comparison->warnings.items, comparison->warnings.count);
    const struct diff_side *inspected =
        comparison->new.is_saved ? &comparison->old : &comparison->new;
    if (!inspected->is_saved)
        cp_json_add(out, "target", json_incref(inspected->target));
    cp_json_add(out, "old", side_value(&comparison->old));
    cp_json_add(out, "new", side_value(&comparison->new));
    cp_json_add(out, "count_delta", json_integer(diff->count_delta));
    cp_json_add(out, "bytes_delta", json_integer(diff->bytes_delta));
    if (diff->knows_live) {
        cp_json_add(out, "live_count_delta", json_integer(diff->live_count_delta));
        cp_json_add(out, "live_bytes_delta", json_integer(diff->live_bytes_delta));
    }
    cp_json_add(out, "memory_delta", memory_value(diff->memory));
    cp_json_add(out, "mapped_delta", memory_value(diff->mapped));
    write_holders(out, comparison);
    cp_json_begin_list(out, "types");
    for (size_t i = 0; i < rows_shown(diff->type_count, comparison->top); i++)
        cp_json_add_item(out, change_value(diff->types[i], diff->knows_live));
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

/* The words that follow a claim that nothing happened. */
static const char *proviso(const struct comparison *comparison, const char *words)
{
    bool has_doubt = comparison->diff->knows_live &&
                     (may_lack_live(&comparison->old) || may_lack_live(&comparison->new));
    return comparison->complete && !has_doubt ? "" : words;
}

static void print_doubt(struct cp_sink *out, const char *label, const struct diff_side *side)
{
    if (!may_lack_live(side))
        return;
    const struct clrpeek_summary *summary = side->summary;
    uint64_t unreached =
        summary->bytes > summary->live_bytes ? summary->bytes - summary->live_bytes : 0;
    print_styled(out, STYLE_ALERT,
                 "      [uncertain: the %s side missed some references, so up to %s more may be "
                 "alive there]",
                 label, cp_size_text(unreached).text);
    cp_print(out, "\n");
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

static void print_holder(struct cp_sink *out, const struct clrpeek_holder_change *change)
{
    cp_print(out, "%10s  ", signed_size(change->bytes_delta).text);
    print_styled(out, STYLE_EMPHASIS, "%s", change->path);
    if (change->type && change->count_delta > 0)
        cp_print(out, ": %s %s", signed_count(change->count_delta).text, change->type);
    else if (change->type)
        cp_print(out, ": larger %s", change->type);
    cp_print(out, "\n");
    if (change->within) {
        print_styled(out, STYLE_FAINT, "%10s  within %s", "", change->within);
        cp_print(out, "\n");
    }
    if (change->is_uncertain) {
        print_styled(
            out, STYLE_ALERT,
            "%10s  [uncertain: the old side changed while it was read; --exact settles it]", "");
        cp_print(out, "\n");
    }
}

static void print_holders(struct cp_sink *out, const struct comparison *comparison)
{
    const struct clrpeek_diff *diff = comparison->diff;
    char *reason = why_holders_are_unknown(comparison);
    if (reason) {
        print_styled(out, STYLE_HEADING, "Holders: unknown");
        cp_print(out, " (%s)\n", reason);
        free(reason);
        return;
    }
    if (!diff->holder_count) {
        cp_print(out, "\nNo holder grew by 0.5%% of the live bytes, or by 500 objects%s.\n",
                 proviso(comparison, ", in what both sides show"));
        return;
    }
    cp_print(out, "\n");
    print_styled(out, STYLE_FAINT, "%10s  %s", "GROWTH", "HOLDER");
    cp_print(out, "\n");
    size_t shown = rows_shown(diff->holder_count, comparison->top);
    for (size_t i = 0; i < shown; i++)
        print_holder(out, diff->holders[i]);
    if (shown < diff->holder_count) {
        print_styled(out, STYLE_FAINT, "%s more grew less; --top 0 lists all",
                     cp_count_text(diff->holder_count - shown).text);
        cp_print(out, "\n");
    }
}

static int compare_rows(const void *a, const void *b, void *by_count)
{
    const struct clrpeek_type_change *left = a, *right = b;
    if (*(const bool *)by_count && left->count_delta != right->count_delta)
        return left->count_delta > right->count_delta ? -1 : 1;
    if (left->bytes_delta != right->bytes_delta)
        return left->bytes_delta > right->bytes_delta ? -1 : 1;
    return strcmp(left->name, right->name);
}

/* Where the live objects are known, the rows are of those alone. The caller frees them. */
static struct clrpeek_type_change *list_rows(const struct comparison *comparison, size_t *count)
{
    const struct clrpeek_diff *diff = comparison->diff;
    struct clrpeek_type_change *rows = allocate(diff->type_count + 1, sizeof(*rows));
    *count = 0;
    for (size_t i = 0; i < diff->type_count; i++) {
        struct clrpeek_type_change row = *diff->types[i];
        if (diff->knows_live) {
            row.count = row.live_count;
            row.bytes = row.live_bytes;
            row.count_delta = row.live_count_delta;
            row.bytes_delta = row.live_bytes_delta;
        }
        if (row.count_delta || row.bytes_delta)
            rows[(*count)++] = row;
    }
    qsort_r(rows, *count, sizeof(*rows), compare_rows, &(bool){comparison->by_count});
    return rows;
}

static void print_types(struct cp_sink *out, const struct comparison *comparison)
{
    bool is_live = comparison->diff->knows_live;
    size_t count;
    struct clrpeek_type_change *rows = list_rows(comparison, &count);
    cp_print(out, "\n");
    if (count)
        print_styled(out, STYLE_FAINT, "%10s %13s %10s %13s  %s", "GROWTH", "OBJECTS", "BYTES NOW",
                     "COUNT NOW", is_live ? "TYPE (LIVE OBJECTS ONLY)" : "TYPE");
    else
        cp_print(out, "No type changed%s%s.",
                 comparison->diff->type_count ? " among the live objects" : "",
                 proviso(comparison, " in what both sides show"));
    cp_print(out, "\n");
    size_t shown = rows_shown(count, comparison->top);
    for (const struct clrpeek_type_change *row = rows; row < rows + shown; row++) {
        cp_print(out, "%10s %13s %10s %13s  %s", signed_size(row->bytes_delta).text,
                 signed_count(row->count_delta).text, cp_size_text(row->bytes).text,
                 cp_count_text(row->count).text, row->name);
        if (row->is_uncertain)
            print_styled(out, STYLE_ALERT, "  [uncertain: one side does not list it]");
        cp_print(out, "\n");
    }
    if (shown < count) {
        print_styled(out, STYLE_FAINT, "%s more grew less, or shrank; --top 0 lists all",
                     cp_count_text(count - shown).text);
        cp_print(out, "\n");
    }
    free(rows);
}

static void print_text(struct cp_sink *out, const struct comparison *comparison)
{
    const struct clrpeek_diff *diff = comparison->diff;
    print_side(out, "Old", &comparison->old);
    print_side(out, "New", &comparison->new);
    if (diff->knows_live) {
        print_styled(out, STYLE_HEADING, "Live: %s, %s objects",
                     signed_size(diff->live_bytes_delta).text,
                     signed_count(diff->live_count_delta).text);
        cp_print(out, " (now %s)\n", cp_size_text(comparison->new.summary->live_bytes).text);
        print_doubt(out, "old", &comparison->old);
        print_doubt(out, "new", &comparison->new);
    }
    print_styled(out, STYLE_HEADING, "Heap: %s, %s objects", signed_size(diff->bytes_delta).text,
                 signed_count(diff->count_delta).text);
    print_styled(out, STYLE_FAINT, " (garbage included)");
    cp_print(out, "\n");
    print_memory(out, comparison);
    print_holders(out, comparison);
    print_types(out, comparison);
}

/* ---- The command ---- */

static void note_live_failure(struct comparison *comparison, const struct diff_side *side)
{
    if (!side->live_failure.status)
        return;
    comparison->complete = false;
    keep_warning(&comparison->warnings, "part_missing",
                 format_text("%s: the live objects are unknown: %s", side->name,
                             side->live_failure.message));
}

static enum exit_code answer(struct comparison *comparison, const struct arguments *arguments)
{
    const struct clrpeek_diff_options options = {
        .size = sizeof(options),
        .flags = comparison->by_count ? CLRPEEK_DIFF_BY_COUNT : 0,
        .old_name = comparison->old.name,
        .new_name = comparison->new.name,
    };
    struct clrpeek_error error;
    if (clrpeek_diff_compute(comparison->old.summary, comparison->new.summary, &options,
                             &comparison->diff, &error)) {
        report_error("%s", error.message);
        return EXIT_NO_ANSWER;
    }
    const struct clrpeek_diff *diff = comparison->diff;
    comparison->complete = diff->complete;
    keep_diagnostics(&comparison->warnings, diff->diagnostics, diff->diagnostic_count);
    note_live_failure(comparison, &comparison->old);
    note_live_failure(comparison, &comparison->new);
    if (option_given(arguments, "json"))
        write_json(arguments->out, comparison);
    else
        print_text(arguments->out, comparison);
    for (size_t i = 0; i < comparison->warnings.count; i++)
        report_warning("%s", comparison->warnings.items[i]->text);
    return comparison->complete ? EXIT_COMPLETE : EXIT_PARTIAL;
}

static enum exit_code run(const struct arguments *arguments)
{
    struct comparison comparison = {.by_count = option_given(arguments, "by-count")};
    uint64_t seconds = 0;
    if (!option_top(arguments, &comparison.top) || !option_number(arguments, "wait", &seconds))
        return EXIT_USAGE;

    enum exit_code code = diff_side_read(&comparison.old, arguments, arguments->operands[0], true);
    if (code == EXIT_COMPLETE) {
        sleep(seconds < INT32_MAX ? (unsigned)seconds : INT32_MAX);
        code = diff_side_read(&comparison.new, arguments, arguments->operands[1],
                              comparison.old.summary->knows_live);
    }
    if (code == EXIT_COMPLETE)
        code = answer(&comparison, arguments);
    kept_warnings_free(&comparison.warnings);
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
    .summary =
        "Shows what grew, and who holds it, between process ids, cores or saved `heap --json`.",
    .options =
        (const struct option_spec[]){
            {"wait", "SECONDS", "wait between reading the two, which may be one process", 0},
            {"by-count", NULL, "list by growth in objects, and not in bytes", 0},
            MEMORY_LIMIT_OPTION,
            TOP_OPTION,
            EXACT_OPTION,
            MAX_PAUSE_OPTION,
            {0},
        },
    .opens_target = true,
    .run = run,
};
