/* Turning what verification found into problems, with names and neighbours. */
#include <inttypes.h>

#include "analysis/heap/verify.h"
#include "runtime/values.h"

/* Running out of memory latches. */
struct writer {
    struct cp_heap *heap;
    const struct clrpeek_problem **problems;
    size_t count;
    uint64_t total;
    bool failed;
};

static void *require(struct writer *writer, void *allocation)
{
    writer->failed |= !allocation;
    return allocation;
}

static const struct clrpeek_mention *keep_mention(struct writer *writer,
                                                  struct clrpeek_mention mention)
{
    return require(writer, cp_arena_copy(writer->heap->runtime->arena, &mention, sizeof(mention)));
}

static struct clrpeek_mention describe_object(struct cp_heap *heap,
                                              const struct cp_heap_object *object)
{
    return (struct clrpeek_mention){object->address, cp_heap_type_name(heap, object->type),
                                    .size = object->size};
}

static const struct clrpeek_mention *mention_flaw(struct writer *writer, const struct cp_flaw *flaw)
{
    if (flaw->root)
        return keep_mention(writer,
                            (struct clrpeek_mention){.field = flaw->root, .slot = flaw->slot});
    struct cp_runtime *runtime = writer->heap->runtime;
    struct clrpeek_mention mention = describe_object(writer->heap, &flaw->holder);
    if (flaw->slot != mention.object) {
        CP_AUTO_TEXT struct cp_text name = {0};
        uint64_t type = writer->heap->types.items[flaw->holder.type]->id;
        if (cp_append_slot_name(&name, runtime, type, flaw->slot - mention.object))
            mention.field = cp_text_keep(&name, runtime->arena);
        mention.slot = flaw->slot;
    }
    return keep_mention(writer, mention);
}

/* NULL unless an object holds `address`. */
static const struct clrpeek_mention *mention_at(struct writer *writer, uint64_t address)
{
    struct cp_heap_object object;
    if (!address || cp_heap_find_object(writer->heap, address, &object, NULL) != CLRPEEK_OK)
        return NULL;
    return keep_mention(writer, describe_object(writer->heap, &object));
}

static void add_problem(struct writer *writer, struct clrpeek_problem problem,
                        const struct cp_flaw_group *group)
{
    struct cp_arena *arena = writer->heap->runtime->arena;
    const struct clrpeek_mention **mentions =
        require(writer, cp_arena_new(arena, const struct clrpeek_mention *, CP_MENTION_MAX));
    problem.mentions = mentions;
    problem.mention_total = group ? group->count : 0;
    for (size_t i = 0; mentions && i < cp_min(problem.mention_total, CP_MENTION_MAX); i++)
        mentions[problem.mention_count++] = mention_flaw(writer, &group->first[i]);
    writer->failed |= !problem.description;
    writer->problems[writer->count++] =
        require(writer, cp_arena_copy(arena, &problem, sizeof(problem)));
}

/* Counts a problem, and says whether there is room to describe it. */
static bool admit(struct writer *writer)
{
    writer->total++;
    return writer->count < CP_PROBLEM_MAX;
}

static const char *describe_type_word(struct cp_arena *arena, uint64_t word)
{
    char text[sizeof(word) + 1] = {0};
    memcpy(text, &word, sizeof(word));
    size_t printable = 0;
    while (text[printable] >= ' ' && text[printable] <= '~')
        printable++;
    if (printable == sizeof(word))
        return cp_arena_printf(arena, "its type word is 0x%" PRIx64 ", the text \"%s\"", word,
                               text);
    return cp_arena_printf(arena, "its type word is 0x%" PRIx64 ", which is no type", word);
}

static const char *name_type_at(struct cp_heap *heap, uint64_t object)
{
    struct cp_runtime *runtime = heap->runtime;
    uint64_t id;
    if (runtime->backend->values->type_of(runtime, object, &id, NULL) != CLRPEEK_OK)
        return NULL;
    const struct cp_heap_type *type = cp_heap_type_of(heap, id);
    return type ? cp_heap_type_name(heap, type->index) : NULL;
}

static void explain_damage(struct writer *writer, const struct cp_heap_damage *damage,
                           const struct cp_flaw_group *referrers)
{
    struct cp_arena *arena = writer->heap->runtime->arena;
    struct clrpeek_mention place = {.object = damage->range.start};
    struct clrpeek_problem problem = {
        .value = damage->value,
        .previous = mention_at(writer, damage->previous),
        .resumed_at = damage->range.end,
    };
    if (damage->kind == CP_DAMAGE_TYPE_WORD) {
        problem.kind = CLRPEEK_PROBLEM_TYPE_WORD;
        problem.description = describe_type_word(arena, damage->value);
    } else {
        problem.kind = CLRPEEK_PROBLEM_SIZE;
        problem.description = cp_arena_printf(
            arena, "its size would be %" PRIu64 " bytes, which do not fit there", damage->value);
        place.type = name_type_at(writer->heap, place.object);
    }
    problem.place = keep_mention(writer, place);
    add_problem(writer, problem, referrers);
}

static const char *describe_target(struct writer *writer, uint64_t value)
{
    const struct clrpeek_mention *around = mention_at(writer, value);
    if (around)
        return require(writer,
                       cp_arena_printf(writer->heap->runtime->arena,
                                       "%" PRIu64 " bytes into the %s at 0x%" PRIx64,
                                       value - around->object, around->type, around->object));
    return cp_heap_range_at(writer->heap, value) ? "in free space" : "outside the heap";
}

static void explain_stray(struct writer *writer, const struct cp_flaw *flaw)
{
    const struct clrpeek_mention *place = mention_flaw(writer, flaw);
    const char *target = describe_target(writer, flaw->value);
    if (!place || !target)
        return;
    /* An object's size may leave out the padding after it. */
    uint64_t just_before = flaw->root ? 0 : flaw->holder.address - CP_OBJECT_ALIGNMENT;
    struct clrpeek_problem problem = {
        .kind = flaw->root ? CLRPEEK_PROBLEM_ROOT : CLRPEEK_PROBLEM_REFERENCE,
        .description =
            cp_arena_printf(writer->heap->runtime->arena, "%s refers to 0x%" PRIx64 ", which is %s",
                            place->field ? place->field : "it", flaw->value, target),
        .value = flaw->value,
        .place = place,
        .previous = mention_at(writer, just_before),
    };
    add_problem(writer, problem, NULL);
}

static void explain_type(struct writer *writer, uint32_t index, const struct cp_damaged_type *type)
{
    const struct cp_heap_type *damaged = writer->heap->types.items[index];
    /* A variant has no record in the target, so its first instance stands for it. */
    uint64_t id = damaged->shared_id ? type->instances->first[0].holder.address : damaged->id;
    struct clrpeek_mention place = {id, .type = cp_heap_type_name(writer->heap, index)};
    struct clrpeek_problem problem = {
        .kind = CLRPEEK_PROBLEM_TYPE,
        .description = type->problem,
        .value = id,
        .place = keep_mention(writer, place),
    };
    add_problem(writer, problem, type->instances);
}

static int compare_flaws(const void *a, const void *b)
{
    const struct cp_flaw *left = a, *right = b;
    if (!left->root != !right->root)
        return left->root ? 1 : -1;
    return (left->slot > right->slot) - (left->slot < right->slot);
}

static int compare_ids(const void *a, const void *b)
{
    const struct cp_heap_type *const *left = a, *const *right = b;
    return ((*left)->id > (*right)->id) - ((*left)->id < (*right)->id);
}

/* By address, since their indexes depend on who met them first. */
static void explain_types(struct writer *writer, const struct cp_findings *findings)
{
    CP_VECTOR(const struct cp_heap_type *) damaged = {0};
    for (size_t i = 0; i < findings->type_count; i++) {
        /* A variant without instances was met only by a wrong guess; see heap_split.h. */
        if (findings->types[i].problem &&
            (!writer->heap->types.items[i]->shared_id || findings->types[i].instances->count))
            writer->failed |= !cp_vector_push(&damaged, writer->heap->types.items[i]);
    }
    cp_vector_sort(&damaged, compare_ids);
    CP_FOR_EACH(type, &damaged) {
        if (admit(writer))
            explain_type(writer, (*type)->index, &findings->types[(*type)->index]);
    }
    cp_vector_deinit(&damaged);
}

static void explain_all(struct writer *writer, struct cp_findings *findings, bool certain)
{
    struct cp_heap *heap = findings->heap;
    writer->problems = require(
        writer, cp_arena_new(heap->runtime->arena, const struct clrpeek_problem *, CP_PROBLEM_MAX));
    if (!writer->problems)
        return;

    if (certain)
        explain_types(writer, findings);
    for (size_t i = 0; i < heap->damage.count; i++) {
        const struct cp_damage_evidence *evidence = &findings->evidence[i];
        if (heap->damage.items[i].kind != CP_DAMAGE_UNREADABLE && evidence->is_certain == certain &&
            admit(writer))
            explain_damage(writer, &heap->damage.items[i], &evidence->referrers);
    }
    struct cp_strays *strays = certain ? &findings->strays : &findings->uncertain_strays;
    cp_vector_sort(&strays->first, compare_flaws);
    CP_FOR_EACH(flaw, &strays->first) {
        if (admit(writer))
            explain_stray(writer, flaw);
    }
    writer->total += strays->count - strays->first.count;
}

bool cp_findings_explain(struct cp_findings *findings, struct clrpeek_verification *verification)
{
    struct writer certain = {.heap = findings->heap}, uncertain = certain;
    explain_all(&certain, findings, true);
    explain_all(&uncertain, findings, false);
    verification->problems = certain.problems;
    verification->problem_count = certain.count;
    verification->problem_total = certain.total;
    verification->uncertain = uncertain.problems;
    verification->uncertain_count = uncertain.count;
    verification->uncertain_total = uncertain.total;
    return !certain.failed && !uncertain.failed;
}
