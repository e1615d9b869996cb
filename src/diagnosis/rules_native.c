/* The rules for memory outside the collector's heap. */
#include "diagnosis/rules.h"

enum {
    MUCH_FREE_BYTES = 100 << 20,
    MUCH_OF_ONE_SIZE = 64 << 20,
    MANY_BLOCKS = 200,
    MUCH_UNOWNED_BYTES = 256 << 20,
    MANY_OF_ONE_NAME = 200,
    MANY_ASSEMBLIES = 500,
};

void cp_judge_assemblies(struct cp_judge *judge)
{
    const struct clrpeek_tallies *all = judge->parts->vitals->assemblies;
    const struct clrpeek_native *native = judge->parts->native;
    if (!all || !all->tally_count ||
        (all->tallies[0]->count < MANY_OF_ONE_NAME && all->total < MANY_ASSEMBLIES))
        return;
    const struct clrpeek_tally *most = all->tallies[0];
    struct cp_draft *draft = cp_verdict(
        judge, "Assemblies pile up: %s were made or loaded in memory, and %s of them are named %s.",
        cp_count_text(all->total).text, cp_count_text(most->count).text, most->name ?: "nothing");
    draft->verdict.advice =
        "They are never unloaded, and grow outside the heap. Make each once and keep it: an "
        "XmlSerializer with options, a compiled script, a proxy's type.";
    if (native && native->loader_bytes)
        cp_verdict_detail(judge, draft, "The loader's heaps have %s, and malloc has %s in use.",
                          cp_size_text(native->loader_bytes).text,
                          cp_size_text(native->malloc_used).text);
    cp_verdict_evidence(judge, draft,
                        (struct clrpeek_evidence){.count = most->count, .tally = most});
}

static void add_totals(struct cp_judge *judge, struct cp_draft *draft)
{
    const struct clrpeek_native *native = judge->parts->native;
    const struct clrpeek_footprint *footprint = judge->parts->footprint;
    cp_verdict_detail(
        judge, draft, "malloc has %s in use and %s free, in %s; the managed heap has %s.",
        cp_size_text(native->malloc_used).text, cp_size_text(native->malloc_free).text,
        cp_judge_count(judge, native->arena_count, "arena"), cp_size_text(footprint->gc_heap).text);
    draft->verdict.is_uncertain |= native->is_partial;
}

static void state_blocks(struct cp_judge *judge, const struct clrpeek_block_size *blocks)
{
    struct cp_draft *draft =
        cp_verdict(judge, "A native leak: malloc has %s in use in %s blocks of %s.",
                   cp_size_text(blocks->bytes).text, cp_count_text(blocks->count).text,
                   cp_size_text(blocks->size).text);
    draft->verdict.advice =
        "Look for what allocates that size and does not free it: Marshal.AllocHGlobal, "
        "NativeMemory, or a native library's object that is never disposed.";
    add_totals(judge, draft);
    cp_verdict_evidence(judge, draft,
                        (struct clrpeek_evidence){.count = blocks->count, .blocks = blocks});
}

/* A core does not say which pages were in use, and free ones may have been given back. */
static void state_kept(struct cp_judge *judge)
{
    const struct clrpeek_native *native = judge->parts->native;
    struct cp_draft *draft = cp_verdict(
        judge,
        "Native memory is kept, not leaked: malloc holds %s that the program has freed, in %s.",
        cp_size_text(native->malloc_free).text,
        cp_judge_count(judge, native->arena_count, "arena"));
    draft->verdict.advice =
        "Set MALLOC_ARENA_MAX=2 or MALLOC_TRIM_THRESHOLD_, or call malloc_trim after a burst.";
    draft->verdict.is_uncertain = !judge->parts->footprint->is_resident;
    add_totals(judge, draft);
    cp_verdict_evidence(judge, draft, (struct clrpeek_evidence){.count = native->arena_count});
}

void cp_judge_malloc(struct cp_judge *judge)
{
    const struct clrpeek_native *native = judge->parts->native;
    const struct clrpeek_footprint *footprint = judge->parts->footprint;
    const struct clrpeek_block_size *blocks = native->size_count ? native->sizes[0] : NULL;
    uint64_t heap = judge->parts->census ? judge->parts->census->bytes : 0;
    judge->has_doubt |=
        (!native->has_malloc || native->is_partial) && native->other_bytes >= MUCH_OF_ONE_SIZE;
    if (blocks && blocks->bytes >= MUCH_OF_ONE_SIZE && blocks->count >= MANY_BLOCKS &&
        blocks->bytes >= heap / 4)
        state_blocks(judge, blocks);
    else if (native->malloc_free >= MUCH_FREE_BYTES &&
             native->malloc_free >= cp_max(native->malloc_used, heap / 2))
        state_kept(judge);
    else if (footprint->is_resident && footprint->native >= MUCH_UNOWNED_BYTES &&
             footprint->is_mostly_native)
        cp_verdict_note(judge,
                        "Most of the memory is native: malloc has %s in use, and %s is in mappings "
                        "with no known owner.",
                        cp_size_text(native->malloc_used).text,
                        cp_size_text(native->other_bytes).text);
}
