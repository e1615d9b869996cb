#include "analysis/values/kinship.h"

#include "runtime/objects.h"

struct comparison {
    const char *wanted;
    enum cp_type_match best;
    bool is_sure;
};

static void compare(void *context, const char *name)
{
    struct comparison *comparison = context;
    if (!name) {
        comparison->is_sure = false;
        return;
    }
    enum cp_type_match match = cp_type_match(name, comparison->wanted);
    if (match > comparison->best)
        comparison->best = match;
}

/* A `T[]` is an `IList<T>` and so on (ECMA-335 I.8.9.1), which CoreCLR records nowhere. */
static void compare_vector(struct cp_runtime *runtime, const char *name,
                           struct comparison *comparison)
{
    size_t length = strlen(name), brackets = strlen("[]");
    if (length <= brackets || strcmp(name + length - brackets, "[]") != 0)
        return;
    CP_FOR_EACH_ROW(row, cp_classlib_of(runtime)) {
        if (row->kind != CP_ROW_TYPE || row->id != CP_TYPE_ARRAY_INTERFACE)
            continue;
        CP_AUTO_TEXT struct cp_text text = {0};
        cp_text_printf(&text, "%.*s<%.*s>", (int)strcspn(row->names, "<"), row->names,
                       (int)(length - brackets), name);
        compare(comparison, text.failed ? NULL : text.data);
    }
}

static void compare_supertypes(struct cp_runtime *runtime, uint64_t type, const char *name,
                               struct comparison *comparison)
{
    struct clrpeek_error error;
    if (runtime->backend->values->supertypes(runtime, type, compare, comparison, &error)) {
        cp_note_gap(runtime->notes, CP_NAMES_MISSING, "some subclasses may be missing: %s",
                    error.message);
        comparison->is_sure = false;
    }
    if (name)
        compare_vector(runtime, name, comparison);
}

void cp_types_choose(struct cp_heap *heap, const char *wanted, bool with_subtypes, uint8_t *marks,
                     size_t count)
{
    /* Whoever asks for `object` is after the plain ones, such as locks. */
    with_subtypes &= cp_type_match("object", wanted) <= CP_TYPE_MATCH_WILDCARD;

    /* For now, a mark holds the match of the type's own name, and above it that of the others. */
    enum {
        INHERITED_SHIFT = 4,
        OWN_MASK = (1 << INHERITED_SHIFT) - 1
    };
    unsigned best_own = CP_TYPE_MATCH_NONE, best_inherited = CP_TYPE_MATCH_NONE;
    for (uint32_t i = 0; i < count; i++) {
        if (!marks[i])
            continue;
        const char *name = cp_heap_type_name(heap, i);
        struct comparison inherited = {.wanted = wanted};
        if (with_subtypes)
            compare_supertypes(heap->runtime, heap->types.items[i]->id, name, &inherited);
        unsigned own = cp_type_match(name, wanted);
        marks[i] = (uint8_t)(own | inherited.best << INHERITED_SHIFT);
        best_own = cp_max(best_own, own);
        best_inherited = cp_max(best_inherited, (unsigned)inherited.best);
    }
    unsigned needed = best_own ?: best_inherited;
    for (size_t i = 0; i < count; i++)
        marks[i] = needed && ((marks[i] & OWN_MASK) == needed ||
                              (unsigned)(marks[i] >> INHERITED_SHIFT) >= needed);
}

/* ---- One object at a time ---- */

static void release_verdicts(void *verdicts)
{
    cp_map_deinit(verdicts);
}

bool cp_type_filter_init(struct clrpeek_type_filter *filter, struct cp_runtime *runtime,
                         const char *wanted)
{
    filter->wanted = cp_arena_strdup(runtime->arena, wanted);
    filter->verdicts = cp_arena_new(runtime->arena, struct cp_map, 1);
    return filter->wanted && filter->verdicts &&
           cp_arena_defer(runtime->arena, release_verdicts, filter->verdicts);
}

static enum clrpeek_kinship judge(struct cp_runtime *runtime, uint64_t type, const char *wanted)
{
    const struct cp_shape *shape;
    if (runtime->backend->values->shape(runtime, type, &shape, NULL))
        return CLRPEEK_KINSHIP_UNKNOWN;
    struct comparison comparison = {.wanted = wanted, .is_sure = true};
    compare(&comparison, shape->name);
    if (!comparison.best)
        compare_supertypes(runtime, type, shape->name, &comparison);
    if (comparison.best)
        return CLRPEEK_KINSHIP_YES;
    return comparison.is_sure ? CLRPEEK_KINSHIP_NO : CLRPEEK_KINSHIP_UNKNOWN;
}

enum clrpeek_kinship cp_type_filter_test(const struct clrpeek_type_filter *filter,
                                         struct cp_runtime *runtime, uint64_t object)
{
    static const enum clrpeek_kinship VERDICTS[] = {
        [CLRPEEK_KINSHIP_NO] = CLRPEEK_KINSHIP_NO, [CLRPEEK_KINSHIP_YES] = CLRPEEK_KINSHIP_YES};
    enum clrpeek_kinship verdict = CLRPEEK_KINSHIP_UNKNOWN;
    uint64_t type;
    if (runtime->backend->values->type_of(runtime, object, &type, NULL) == CLRPEEK_OK) {
        const enum clrpeek_kinship *known = cp_map_get(filter->verdicts, type);
        if (known)
            return *known;
        verdict = judge(runtime, type, filter->wanted);
    }
    if (verdict == CLRPEEK_KINSHIP_UNKNOWN)
        cp_note_gap(runtime->notes, CP_VALUES_MISSING, "the types of some objects cannot be read");
    else if (!cp_map_put(filter->verdicts, type, (void *)&VERDICTS[verdict]))
        cp_allocation_failed();
    return verdict;
}
