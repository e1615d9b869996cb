#include "profile/leaders.h"

#include <stdlib.h>
#include <string.h>

#include "common/json_output.h"
#include "common/support.h"
#include "common/terminal.h"
#include "print/phrases.h"

enum {
    TEXT_ROWS = 5,
    JSON_ROWS = 50,
};

enum column {
    SUBJECT,
    SITE,
    HOLDER,
    THREAD,
    COLUMNS,
};

/* Stacks are added up by some of their columns. The others are NULL. */
struct row {
    const struct clrpeek_location *places[THREAD];
    const char *thread;
    uint64_t weight;
};

struct ranking {
    unsigned columns; /* a bit for each */
    struct row *rows;
    size_t count;
};

static void count_stack(void *context, const struct clrpeek_sampled_stack *stack)
{
    (void)stack;
    ++*(size_t *)context;
}

static void add_stack(void *context, const struct clrpeek_sampled_stack *stack)
{
    struct ranking *ranking = context;
    struct row row = {{stack->subject, stack->site, stack->holder}, stack->thread, stack->weight};
    for (enum column column = 0; column < THREAD; column++)
        row.places[column] = ranking->columns & 1U << column ? row.places[column] : NULL;
    row.thread = ranking->columns & 1U << THREAD ? row.thread : NULL;
    ranking->rows[ranking->count++] = row;
}

static int compare_by(const struct row *left, const struct row *right, bool lines)
{
    for (enum column column = 0; column < THREAD; column++) {
        const struct clrpeek_location *a = left->places[column], *b = right->places[column];
        if (!a != !b)
            return a ? -1 : 1;
        int order = 0;
        if (a)
            order = lines ? compare_numbers(a->index, b->index)
                          : compare_numbers(a->function->index, b->function->index);
        if (order)
            return order;
    }
    return compare_optional(left->thread, right->thread);
}

static int compare_weights(const void *a, const void *b)
{
    const struct row *left = a, *right = b;
    return compare_numbers(right->weight, left->weight) ?: compare_by(left, right, true);
}

static int compare_lines(const void *a, const void *b)
{
    return compare_by(a, b, true);
}

static int compare_methods(const void *a, const void *b)
{
    return compare_by(a, b, false) ?: compare_weights(a, b);
}

static void merge(struct ranking *ranking, bool lines)
{
    qsort(ranking->rows, ranking->count, sizeof(struct row),
          lines ? compare_lines : compare_methods);
    size_t kept = 0;
    for (size_t i = 0; i < ranking->count; i++) {
        if (kept && compare_by(&ranking->rows[kept - 1], &ranking->rows[i], lines) == 0)
            ranking->rows[kept - 1].weight += ranking->rows[i].weight;
        else
            ranking->rows[kept++] = ranking->rows[i];
    }
    ranking->count = kept;
}

/* The heaviest rows, for the caller to free. A method has one, with its heaviest line. */
static struct ranking rank(struct clrpeek_profiler *profiler, unsigned columns, size_t most)
{
    size_t stacks = 0;
    clrpeek_profiler_visit(profiler, count_stack, &stacks);
    struct ranking ranking = {columns, .rows = allocate(stacks + 1, sizeof(struct row))};
    clrpeek_profiler_visit(profiler, add_stack, &ranking);
    merge(&ranking, true);
    merge(&ranking, false);
    qsort(ranking.rows, ranking.count, sizeof(struct row), compare_weights);
    ranking.count = ranking.count < most ? ranking.count : most;
    return ranking;
}

static const char *name_of(const struct clrpeek_location *place)
{
    return place ? place->function->name : NULL;
}

/* A holder's frame is named such as "held by Shop.Stock.Count()". */
static const char *method_of(const struct clrpeek_location *place)
{
    static const char *const prefixes[] = {"held by ", "behind "};
    const char *name = place->function->name;
    for (size_t i = 0; place->function->kind == CLRPEEK_FUNCTION_HOLDER && i < COUNT_OF(prefixes);
         i++) {
        if (strncmp(name, prefixes[i], strlen(prefixes[i])) == 0)
            return name + strlen(prefixes[i]);
    }
    return name;
}

/* ---- Text ---- */

/* The caller frees it. */
static char *place_text(const struct clrpeek_location *place, const char *otherwise)
{
    if (!place)
        return format_text("%s", otherwise);
    char *words = cp_place_words(&(struct clrpeek_frame){
        .method = method_of(place), .file = place->file, .line = place->line});
    return required(words);
}

static void report_row(const struct clrpeek_profile *profile, const struct row *row,
                       const char *text)
{
    report_prefixed("", "%6.1f%% %9s  %s", cp_percent(row->weight, profile->weight),
                    cp_weight_text(profile, row->weight).text, text);
}

static void report_column(struct clrpeek_profiler *profiler, const struct clrpeek_profile *profile,
                          enum column column, const char *heading)
{
    struct ranking ranking = rank(profiler, 1U << column, TEXT_ROWS);
    report_prefixed("", "%s", heading);
    for (const struct row *row = ranking.rows; row < ranking.rows + ranking.count; row++) {
        char *site = place_text(row->places[SITE], row->thread ?: "[no method]");
        report_row(profile, row, name_of(row->places[SUBJECT]) ?: site);
        free(site);
    }
    free(ranking.rows);
}

static void report_waits(struct clrpeek_profiler *profiler, const struct clrpeek_profile *profile)
{
    struct ranking ranking = rank(profiler, 1U << SUBJECT | 1U << SITE | 1U << HOLDER, TEXT_ROWS);
    for (const struct row *row = ranking.rows; row < ranking.rows + ranking.count; row++) {
        char *waiter = place_text(row->places[SITE], "[no method]");
        char *holder = place_text(row->places[HOLDER], "unknown");
        report_row(profile, row, name_of(row->places[SUBJECT]) ?: "[unknown lock]");
        report_prefixed("", "%19swaiter: %s", "", waiter);
        report_prefixed("", "%19sholder: %s", "", holder);
        free(waiter);
        free(holder);
    }
    free(ranking.rows);
}

void leaders_report(struct clrpeek_profiler *profiler, const struct clrpeek_profile *profile)
{
    bool is_of_locks = profile->kind == CLRPEEK_PROFILE_OF_LOCKS;
    struct cp_short_text total = cp_weight_text(profile, profile->weight);
    if (!profile->weight) {
        report_prefixed("", is_of_locks ? "No thread was seen waiting for a lock."
                                        : "The process allocated next to nothing.");
    } else if (is_of_locks) {
        report_prefixed("", "Threads waited %s for locks, all together:", total.text);
        report_waits(profiler, profile);
    } else {
        double seconds = (double)profile->duration_ns / 1e9;
        report_prefixed("", "The process allocated %s, or %s a second.", total.text,
                        cp_size_text((uint64_t)((double)profile->weight / seconds)).text);
        report_column(profiler, profile, profile->lacks_stacks ? THREAD : SITE,
                      profile->lacks_stacks ? "By thread:"
                                            : "By method, with the libraries that it calls:");
        report_column(profiler, profile, SUBJECT, "By type:");
    }
}

/* ---- JSON ---- */

static json_t *place_value(const struct clrpeek_location *place)
{
    if (!place)
        return NULL;
    json_t *value = json_object();
    put(value, "method", text_value(method_of(place)));
    put(value, "file", text_value(place->file));
    put(value, "line", nonzero_value(place->line));
    return value;
}

static void add_list(struct cp_sink *out, struct clrpeek_profiler *profiler, bool is_of_locks,
                     const char *name, unsigned columns)
{
    struct ranking ranking = rank(profiler, columns, JSON_ROWS);
    cp_json_begin_list(out, name);
    for (const struct row *row = ranking.rows; row < ranking.rows + ranking.count; row++) {
        const char *subject = name_of(row->places[SUBJECT]);
        json_t *value = json_object();
        put(value, is_of_locks ? "lock" : "type",
            subject && *subject != '[' ? text_value(subject) : NULL);
        put(value, "thread", text_value(row->thread));
        put(value, is_of_locks ? "waiter" : "frame", place_value(row->places[SITE]));
        put(value, "holder", place_value(row->places[HOLDER]));
        put(value, is_of_locks ? "wait_ns" : "bytes", number_value(row->weight));
        cp_json_add_item(out, value);
    }
    cp_json_end_list(out);
    free(ranking.rows);
}

void leaders_add_json(struct cp_sink *out, struct clrpeek_profiler *profiler,
                      const struct clrpeek_profile *profile)
{
    if (profile->kind == CLRPEEK_PROFILE_OF_LOCKS) {
        cp_json_add(out, "wait_ns", number_value(profile->weight));
        cp_json_add(out, "holder_stops", number_value(profile->holder_stops));
        add_list(out, profiler, true, "locks", 1U << SUBJECT);
        add_list(out, profiler, true, "waits", 1U << SUBJECT | 1U << SITE | 1U << HOLDER);
    } else if (profile->kind == CLRPEEK_PROFILE_OF_ALLOCATIONS) {
        cp_json_add(out, "allocated_bytes", number_value(profile->weight));
        cp_json_add(out, "has_stacks", json_boolean(!profile->lacks_stacks));
        add_list(out, profiler, false, "allocators", 1U << (profile->lacks_stacks ? THREAD : SITE));
        add_list(out, profiler, false, "types", 1U << SUBJECT);
    }
}
