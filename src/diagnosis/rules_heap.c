/* The rules for the heap: it is near a limit, or mostly free space. That one holder has most of it
 * is only a note, since a cache does that by design. */
#include <string.h>

#include "diagnosis/rules.h"

enum {
    /* In a smaller heap, something always holds most of it, and nobody minds. */
    NOTEWORTHY_BYTES = 16 << 20,
    NEAR_HEAP_LIMIT_PERCENT = 75,
    NEAR_CGROUP_LIMIT_PERCENT = 90,
    MUCH_FREE_BYTES = 64 << 20,
    FREE_TO_USED = 3,
    MANY_PINS = 100,
};

static bool is_most(uint64_t part, uint64_t whole)
{
    return part >= NOTEWORTHY_BYTES && part > whole / 2;
}

/* A program that only ran on has moved a few references, and lost no part of the graph. */
static bool is_whole_graph(const struct clrpeek_retained *retained)
{
    return retained->complete || retained->was_running;
}

static const struct clrpeek_suspect *first_suspect(const struct cp_judge *judge)
{
    const struct clrpeek_retained *retained = judge->parts->retained;
    return retained && retained->suspect_count ? retained->suspects[0] : NULL;
}

static const char *suspect_words(struct cp_judge *judge, const struct clrpeek_suspect *suspect)
{
    const char *type = suspect->user_type ?: suspect->content_type;
    return cp_judge_text(judge, "%s holds %s%s%s", suspect->holder ?: suspect->type,
                         cp_size_text(suspect->retained).text, type ? ", mostly in " : "",
                         type ?: "");
}

const char *cp_verdict_suspect(struct cp_judge *judge, struct cp_draft *draft)
{
    const struct clrpeek_suspect *suspect = first_suspect(judge);
    if (!suspect)
        return NULL;
    cp_verdict_detail(judge, draft, "%s", suspect->headline);
    cp_verdict_evidence(judge, draft,
                        (struct clrpeek_evidence){.count = suspect->count, .suspect = suspect});
    return suspect_words(judge, suspect);
}

/* ---- Limits ---- */

static void state_limit(struct cp_judge *judge, const char *what, bool is_the_heaps)
{
    struct cp_draft *draft = cp_verdict(judge, "Memory is running out: %s.", what);
    const char *holder = is_the_heaps ? cp_verdict_suspect(judge, draft) : NULL;
    if (holder)
        draft->verdict.text =
            cp_judge_text(judge, "Memory is running out: %s, and %s.", what, holder);
    draft->verdict.advice =
        is_the_heaps ? "Bound what holds the most, or raise the limit. `clrpeek diff` on two looks "
                       "shows whether it grows."
                     : "Most of it is outside the managed heap; see the native memory below.";
}

/* Garbage may fill a heap up to its limit, and that does no harm. */
void cp_judge_memory_limit(struct cp_judge *judge)
{
    const struct clrpeek_report *parts = judge->parts;
    const struct clrpeek_system *system = parts->system;
    const struct clrpeek_footprint *footprint = parts->footprint;
    uint64_t limit = parts->vitals->heap_limit,
             live = parts->retained ? parts->retained->live_bytes : 0;
    /* The verdict on the crash has said it. */
    if (parts->death && parts->death->cause == CLRPEEK_DEATH_OUT_OF_MEMORY)
        return;
    if (cp_percent(live, limit) >= NEAR_HEAP_LIMIT_PERCENT) {
        state_limit(judge,
                    cp_judge_text(judge, "%s are alive in a heap whose hard limit is %s",
                                  cp_size_text(live).text, cp_size_text(limit).text),
                    true);
    } else if (system && footprint && footprint->total > system->memory_limit / 2 &&
               cp_percent(system->memory_usage, system->memory_limit) >=
                   NEAR_CGROUP_LIMIT_PERCENT) {
        state_limit(judge,
                    cp_judge_text(judge, "its cgroup uses %s of %s",
                                  cp_size_text(system->memory_usage).text,
                                  cp_size_text(system->memory_limit).text),
                    footprint->gc_heap > footprint->total / 2);
    } else if (cp_percent(parts->census->bytes, limit) >= NEAR_HEAP_LIMIT_PERCENT) {
        judge->has_doubt |= !parts->retained || !is_whole_graph(parts->retained);
    }
}

/* ---- Fragmentation ---- */

static void add_pins(struct cp_judge *judge, struct cp_draft *draft,
                     const struct clrpeek_tallies *pins)
{
    const struct clrpeek_tally *tally = pins->tallies[0];
    cp_verdict_detail(judge, draft, "Handles pin %s; %s are %s.",
                      cp_judge_count(judge, pins->total, "object"),
                      cp_count_text(tally->count).text, tally->name ?: "of unknown type");
    cp_verdict_evidence(judge, draft,
                        (struct clrpeek_evidence){.count = tally->count, .tally = tally});
}

/* Free space that a small part of the heap has is reused soon enough. */
void cp_judge_fragmentation(struct cp_judge *judge)
{
    const struct clrpeek_census *census = judge->parts->census;
    const struct clrpeek_vitals *vitals = judge->parts->vitals;
    const struct clrpeek_generation *generation = NULL;
    for (size_t i = 0; vitals->fragmented_generation && i < census->generation_count; i++) {
        if (strcmp(census->generations[i]->name, vitals->fragmented_generation) == 0)
            generation = census->generations[i];
    }
    if (!generation || generation->free_bytes < MUCH_FREE_BYTES ||
        generation->free_bytes < FREE_TO_USED * generation->bytes ||
        generation->free_bytes < census->bytes)
        return;
    const struct clrpeek_tally *survivors = vitals->survivors;
    bool is_pinned = vitals->pins && vitals->pins->total >= MANY_PINS &&
                     (!survivors || 2 * vitals->pins->total >= survivors->count);
    bool is_large = strcmp(generation->name, "large") == 0;
    const char *held = survivors
                           ? cp_judge_text(judge, ", held open by %s %s%s%s%s",
                                           cp_count_text(survivors->count).text,
                                           is_pinned ? "pinned " : "", survivors->name,
                                           survivors->holder ? " of " : "", survivors->holder ?: "")
                           : "";
    struct cp_draft *draft = cp_verdict(
        judge, "The heap is fragmented: %s%s has %s free around %s of objects%s.",
        is_large ? "the large object heap" : "the generation ", is_large ? "" : generation->name,
        cp_size_text(generation->free_bytes).text, cp_size_text(generation->bytes).text, held);
    draft->verdict.advice = is_pinned ? "A pinned object cannot be moved. Pin for less long, or "
                                        "allocate such buffers with GC.AllocateArray(pinned: true)."
                            : is_large
                                ? "Large objects are not moved by default. Pool the large arrays, "
                                  "or set GCConserveMemory or LargeObjectHeapCompactionMode."
                                : "Have the collector compact, as with GCConserveMemory, and keep "
                                  "what lasts apart from what does not.";
    if (survivors)
        cp_verdict_evidence(
            judge, draft, (struct clrpeek_evidence){.count = survivors->count, .tally = survivors});
    if (is_pinned)
        add_pins(judge, draft, vitals->pins);
}

/* ---- Bulk ---- */

static struct cp_draft *note_first_suspect(struct cp_judge *judge,
                                           const struct clrpeek_retained *retained)
{
    const struct clrpeek_suspect *suspect = first_suspect(judge);
    /* In a partial graph, what no root was seen to reach may be alive too. */
    uint64_t live =
        retained->live_bytes + (is_whole_graph(retained) ? 0 : retained->unreached_bytes);
    if (!suspect || !is_most(suspect->retained, live))
        return NULL;
    struct cp_draft *draft = cp_verdict_note(judge, "%s holds most of the heap.", suspect->type);
    const char *words = cp_verdict_suspect(judge, draft);
    if (suspect->holder)
        draft->verdict.text = cp_judge_text(judge, "Most of the heap has one holder: %s.", words);
    return draft;
}

static struct cp_draft *note_largest_type(struct cp_judge *judge,
                                          const struct clrpeek_census *census)
{
    const struct clrpeek_type_total *type = census->type_count ? census->types[0] : NULL;
    if (!type || !is_most(type->bytes, census->bytes))
        return NULL;
    struct cp_draft *draft = cp_verdict_note(judge, "%s holds most of the heap.", type->name);
    cp_verdict_detail(judge, draft, "%s in %s instance%s, alive or not (%.0f%% of the heap).",
                      cp_size_text(type->bytes).text, cp_count_text(type->count).text,
                      cp_plural(type->count), cp_percent(type->bytes, census->bytes));
    cp_verdict_evidence(judge, draft,
                        (struct clrpeek_evidence){.count = type->count, .type = type});
    return draft;
}

void cp_judge_heap(struct cp_judge *judge)
{
    const struct clrpeek_retained *retained = judge->parts->retained;
    struct cp_draft *draft = retained ? note_first_suspect(judge, retained)
                                      : note_largest_type(judge, judge->parts->census);
    if (!draft)
        return;
    draft->verdict.advice =
        "A cache does that by design. `clrpeek diff` on two looks shows whether it grows.";
    if (retained ? is_whole_graph(retained) : !(judge->facts->partial & CP_FACT_CENSUS))
        return;
    draft->verdict.is_uncertain = true;
    cp_verdict_detail(judge, draft, "This is uncertain, since part of the %s is missing.",
                      retained ? "graph" : "heap");
}
