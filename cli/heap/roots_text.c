#include "heap/roots_text.h"

#include <inttypes.h>
#include <string.h>

#include "common/support.h"
#include "common/terminal.h"
#include "heap/root_output.h"

enum {
    LISTED_TYPES = 10, /* of each kind of handle */
};

/* A run of roots. */
struct run {
    const struct clrpeek_root **roots;
    size_t count;
};

typedef int root_order(const struct clrpeek_root *a, const struct clrpeek_root *b);

/* Removes and returns the roots at the front that are equal to the first. */
static struct run take_equal(struct run *rest, root_order *order)
{
    struct run taken = {rest->roots, 1};
    while (taken.count < rest->count && order(rest->roots[0], rest->roots[taken.count]) == 0)
        taken.count++;
    rest->roots += taken.count;
    rest->count -= taken.count;
    return taken;
}

struct placed {
    const struct clrpeek_root *root;
    size_t place;
};

static int compare_placed(const void *a, const void *b, void *order)
{
    const struct placed *first = a, *second = b;
    int result = (*(root_order **)order)(first->root, second->root);
    return result ? result : compare_numbers(first->place, second->place);
}

/* Equal roots keep their order, which qsort() alone does not promise. */
static void sort(struct run run, root_order *order)
{
    struct placed *all = allocate(run.count, sizeof(*all));
    for (size_t i = 0; i < run.count; i++)
        all[i] = (struct placed){run.roots[i], i};
    qsort_r(all, run.count, sizeof(*all), compare_placed, &order);
    for (size_t i = 0; i < run.count; i++)
        run.roots[i] = all[i].root;
    free(all);
}

static int by_thread(const struct clrpeek_root *a, const struct clrpeek_root *b)
{
    return compare_numbers((uint64_t)a->tid, (uint64_t)b->tid);
}

static int by_frame(const struct clrpeek_root *a, const struct clrpeek_root *b)
{
    return a->frame != b->frame || a->kind != b->kind || a->transition != b->transition ||
           ((a->frame_kinds ^ b->frame_kinds) & CLRPEEK_ROOT_IN_EXCEPTION_TRACKER);
}

static int by_kind(const struct clrpeek_root *a, const struct clrpeek_root *b)
{
    int order = compare_numbers(a->kind, b->kind);
    if (!order) {
        uint32_t lesser = CLRPEEK_ROOT_WEAK | CLRPEEK_ROOT_DEPENDENT | CLRPEEK_ROOT_COLLECTIBLE |
                          CLRPEEK_ROOT_UNCERTAIN;
        order = compare_numbers(a->flags & lesser, b->flags & lesser);
    }
    return order ? order : compare_optional(a->handle_kind, b->handle_kind);
}

static int by_name(const struct clrpeek_root *a, const struct clrpeek_root *b)
{
    return compare_optional(a->name, b->name);
}

static int by_type(const struct clrpeek_root *a, const struct clrpeek_root *b)
{
    int order = a->type == b->type ? 0 : compare_optional(a->type, b->type);
    return order ? order : compare_optional(a->dependent_type, b->dependent_type);
}

static void print_types(struct cp_sink *out, const struct clrpeek_root *root)
{
    if (root->type)
        cp_print(out, "%s", root->type);
    else
        print_styled(out, STYLE_FAINT, root->object ? "<unknown type>" : "<no object>");
    if (root->dependent_type)
        cp_print(out, " -> %s", root->dependent_type);
}

/* Ends the line. */
static void print_object(struct cp_sink *out, const struct clrpeek_root *root)
{
    print_styled(out, STYLE_LOCATION, "0x%012" PRIx64 "  ",
                 root->object ? root->object : root->value);
    if (root->name) {
        print_styled(out, STYLE_EMPHASIS, "%s", root->name);
        cp_print(out, ": ");
    }
    print_types(out, root);
    if (root->dependent)
        print_styled(out, STYLE_LOCATION, " 0x%012" PRIx64, root->dependent);
    if (root->object && root->value != root->object)
        print_styled(out, STYLE_FAINT, "  [interior +0x%" PRIx64 "]", root->value - root->object);
    if ((root->flags & CLRPEEK_ROOT_PINNED) && !root->handle_kind)
        print_styled(out, STYLE_FAINT, "  [pinned]");
    if (root->flags & CLRPEEK_ROOT_CONSERVATIVE)
        print_styled(out, STYLE_FAINT, "  [conservative]");
    if (root->tid && (root->flags & CLRPEEK_ROOT_COLLECTIBLE))
        print_styled(out, STYLE_FAINT, "  [collectible]");
    cp_print(out, "\n");
}

static void print_slots(struct cp_sink *out, struct run run, int indent)
{
    for (size_t i = 0; i < run.count; i++) {
        const struct clrpeek_root *root = run.roots[i];
        cp_print(out, "%*s", indent, "");
        if (root->register_name || !root->slot)
            print_styled(out, STYLE_FAINT, "%-14s  ",
                         root->register_name ? root->register_name : "");
        else
            print_styled(out, STYLE_FAINT, "0x%012" PRIx64 "  ", root->slot);
        print_object(out, root);
    }
}

static void print_statics(struct cp_sink *out, struct run run, int indent, bool all)
{
    sort(run, by_name);
    size_t folded = 0;
    for (size_t i = 0; i < run.count; i++) {
        uint32_t origin = run.roots[i]->origin;
        if (!all && (origin == CLRPEEK_ORIGIN_FRAMEWORK || origin == CLRPEEK_ORIGIN_PACKAGE)) {
            folded++;
            continue;
        }
        cp_print(out, "%*s", indent, "");
        print_object(out, run.roots[i]);
    }
    if (folded) {
        print_styled(out, STYLE_FAINT, "%*s... %zu of the framework and packages", indent, "",
                     folded);
        cp_print(out, "\n");
    }
}

static int compare_sizes(const void *a, const void *b)
{
    const struct run *first = a, *second = b;
    int order = compare_numbers(second->count, first->count);
    return order ? order : by_type(first->roots[0], second->roots[0]);
}

static void print_counts_by_type(struct cp_sink *out, struct run run)
{
    sort(run, by_type);
    struct run *types = allocate(run.count, sizeof(*types));
    size_t count = 0;
    for (struct run rest = run; rest.count;)
        types[count++] = take_equal(&rest, by_type);
    qsort(types, count, sizeof(*types), compare_sizes);

    for (size_t i = 0; i < count && i < LISTED_TYPES; i++) {
        cp_print(out, "%10zu  ", types[i].count);
        print_types(out, types[i].roots[0]);
        cp_print(out, "\n");
        run.count -= types[i].count;
    }
    if (run.count) {
        print_styled(out, STYLE_FAINT, "%10zu  of %zu other type%s", run.count,
                     count - LISTED_TYPES, cp_plural(count - LISTED_TYPES));
        cp_print(out, "\n");
    }
    free(types);
}

static void print_thread(struct cp_sink *out, struct run run, bool all)
{
    enum {
        INDENT = 8
    };
    cp_print(out, "\n");
    print_styled(out, STYLE_HEADING, "Thread %d", run.roots[0]->tid);
    if (run.roots[0]->thread_name)
        print_styled(out, STYLE_HEADING, " \"%s\"", run.roots[0]->thread_name);
    cp_print(out, "\n");

    while (run.count) {
        struct run frame = take_equal(&run, by_frame);
        cp_print(out, "    ");
        if (frame.roots[0]->kind == CLRPEEK_ROOT_THREAD_STATIC) {
            cp_print(out, "Thread statics\n");
            print_statics(out, frame, INDENT, all);
        } else {
            print_root_frame(out, frame.roots[0]);
            cp_print(out, "\n");
            print_slots(out, frame, INDENT);
        }
    }
}

static void print_section_heading(struct cp_sink *out, const struct clrpeek_root *root,
                                  size_t count)
{
    cp_print(out, "\n");
    if (root->kind == CLRPEEK_ROOT_HANDLE)
        print_styled(out, STYLE_HEADING, "Handles, %s", root->handle_kind);
    else if (root->kind == CLRPEEK_ROOT_STATIC)
        print_styled(out, STYLE_HEADING, "Statics");
    else if (root->kind == CLRPEEK_ROOT_FINALIZER)
        print_styled(out, STYLE_HEADING, "Waiting to be finalized");
    else
        print_styled(out, STYLE_HEADING, "Held by the runtime");
    if (root->flags & CLRPEEK_ROOT_COLLECTIBLE)
        print_styled(out, STYLE_HEADING, " of collectible types");
    cp_print(out, ": %zu", count);

    if (root->flags & CLRPEEK_ROOT_WEAK)
        print_styled(out, STYLE_FAINT, "  (these keep nothing alive)");
    else if (root->flags & CLRPEEK_ROOT_UNCERTAIN)
        print_styled(out, STYLE_FAINT, "  (uncertain: native code may have released them)");
    else if (root->flags & CLRPEEK_ROOT_DEPENDENT)
        print_styled(out, STYLE_FAINT, "  (the second object lives as long as the first)");
    else if (root->flags & CLRPEEK_ROOT_COLLECTIBLE)
        print_styled(out, STYLE_FAINT, "  (these live as long as their load context)");
    cp_print(out, "\n");
}

static void print_globals(struct cp_sink *out, struct run run, bool all)
{
    enum {
        INDENT = 4
    };
    sort(run, by_kind);
    while (run.count) {
        struct run section = take_equal(&run, by_kind);
        print_section_heading(out, section.roots[0], section.count);
        if (section.roots[0]->kind == CLRPEEK_ROOT_STATIC)
            print_statics(out, section, INDENT, all);
        else if (all)
            print_slots(out, section, INDENT);
        else
            print_counts_by_type(out, section);
    }
}

void roots_print(struct cp_sink *out, const struct clrpeek_roots *roots, bool all)
{
    const struct clrpeek_root **copy = allocate(roots->root_count, sizeof(*copy));
    memcpy(copy, roots->roots, roots->root_count * sizeof(*copy));
    cp_print(out, "%zu root%s", roots->root_count, cp_plural(roots->root_count));
    if (!all)
        print_styled(out, STYLE_FAINT, "; --all lists each one");
    cp_print(out, "\n");

    for (struct run rest = {copy, roots->root_count}; rest.count;) {
        struct run run = take_equal(&rest, by_thread);
        if (run.roots[0]->tid)
            print_thread(out, run, all);
        else
            print_globals(out, run, all);
    }
    free(copy);
}
