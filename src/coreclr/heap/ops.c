#include "coreclr/code.h"
#include "coreclr/continuations/variants.h"
#include "coreclr/heap/parts.h"
#include "coreclr/names.h"
#include "coreclr/threads.h"
#include "runtime/gap_survey.h"

/* The allocator is native code, which a thread runs without giving up its right to touch objects.
 */
static bool may_be_allocating(struct cp_clr *clr, const struct cp_os_thread *thread)
{
    const struct cp_clr_thread *managed = clr_thread_of(clr, thread);
    if (!managed || !managed->is_cooperative)
        return false;
    const struct cp_clr_code *code;
    uint64_t pc = thread->registers.value[clr->runtime.source->cpu->pc];
    return cp_clr_code_find(clr, pc, &code, NULL) != CLRPEEK_OK || code->kind == CLR_CODE_NONE;
}

static uint32_t read_counter(struct cp_layout_reader *reader, enum cp_clr_item described,
                             enum cp_clr_item listed)
{
    return cp_read_u32(&reader->bytes, cp_clr_collector_variable(reader, described, listed));
}

/* The holder is a pthread_t, which is aligned and so never ends like the mark of a free lock. */
bool cp_clr_is_suspending(struct cp_layout_reader *reader)
{
    uint64_t store = clr_global(reader, CLR_ThreadStore);
    uint64_t holder = layout_read(reader, store, CLR_ThreadStore_LockHolder);
    return holder && (uint32_t)holder != layout_value(reader, CLR_ThreadStoreFreeLockMark);
}

enum cp_heap_state cp_clr_heap_collection_state(struct cp_layout_reader *reader)
{
    /* Every collection that moves objects suspends the threads. */
    if (!layout_knows(reader->layout, CLR_CONTRACT_GC))
        return cp_clr_is_suspending(reader) ? CP_HEAP_COLLECTING : CP_HEAP_AT_REST;
    if (read_counter(reader, CLR_StructureInvalidCount, CLR_GcDacVars_InvalidCount))
        return CP_HEAP_COLLECTING;
    uint32_t background = read_counter(reader, CLR_CurrentGCState, CLR_GcDacVars_BackgroundState);
    if (layout_ok(reader) && background != layout_value(reader, CLR_GcBackgroundIdle))
        return CP_HEAP_CONCURRENT;
    return cp_clr_is_suspending(reader) ? CP_HEAP_SUSPENDED : CP_HEAP_AT_REST;
}

static enum cp_heap_state read_state(struct cp_runtime *runtime)
{
    struct cp_clr *clr = clr_of(runtime);
    struct cp_layout_reader reader = clr_reader(clr);
    enum cp_heap_state state = cp_clr_heap_collection_state(&reader);
    if (state != CP_HEAP_AT_REST || !layout_knows(&clr->layout, CLR_CONTRACT_GC))
        return state;
    CP_FOR_EACH(thread, &runtime->snapshot->threads) {
        if (may_be_allocating(clr, thread))
            return CP_HEAP_ALLOCATING;
    }
    return CP_HEAP_AT_REST;
}

/* The allocator takes its space before it clears it, and writes the type word and the length last;
 * see a_fit_segment_end_p and adjust_limit_clr in gc/gc.cpp. The collector marks a heap as invalid
 * only while it plans and moves. Before and after that, and in the background, it closes allocation
 * contexts, makes free objects and relinks regions, in any generation. */
uint32_t cp_clr_heap_unsettled_generations(const struct cp_heap *heap)
{
    if (heap->state == CP_HEAP_ALLOCATING)
        return 1U << CLR_GENERATION_0 | 1U << CLR_GENERATION_LARGE | 1U << CLR_GENERATION_PINNED;
    return heap->state == CP_HEAP_AT_REST ? 0 : UINT32_MAX;
}

static const char *type_name(struct cp_runtime *runtime, uint64_t id)
{
    return cp_clr_type_name(clr_of(runtime), id);
}

static const char *audit_type(struct cp_runtime *runtime, const struct cp_heap_type *type)
{
    struct cp_clr_type *variant;
    bool is_astray = type->shared_id &&
                     cp_clr_type_get(clr_of(runtime), type->id, &variant, NULL) == CLRPEEK_OK &&
                     !variant->method;
    return is_astray ? "the ResumeInfo of these instances leads to no method" : NULL;
}

static const char *const GENERATION_NAMES[] = {
    [CLR_GENERATION_0] = "gen0",
    [CLR_GENERATION_1] = "gen1",
    [CLR_GENERATION_2] = "gen2",
    [CLR_GENERATION_LARGE] = "large",
    [CLR_GENERATION_PINNED] = "pinned",
    [CLR_GENERATION_FROZEN] = "frozen",
    NULL,
};

const struct cp_heap_ops cp_clr_heap_ops = {
    .generation_names = GENERATION_NAMES,
    .marked_generations = CLR_GENERATION_LARGE,
    .frozen_generations = 1U << CLR_GENERATION_FROZEN,
    .young_generations = 1U << CLR_GENERATION_0 | 1U << CLR_GENERATION_1,
    .create_survey = cp_gap_survey_create,
    .direct_generations =
        1U << CLR_GENERATION_LARGE | 1U << CLR_GENERATION_PINNED | 1U << CLR_GENERATION_FROZEN,
    .static_generations = 1U << CLR_GENERATION_PINNED,
    .find_counts = cp_clr_heap_find_counts,
    .state = read_state,
    .unsettled_generations = cp_clr_heap_unsettled_generations,
    .open = cp_clr_heap_open,
    .read_type = cp_clr_heap_read_type,
    .type_name = type_name,
    .variant_of = cp_clr_variant_of,
    .scan = cp_clr_heap_scan,
    .guess_object = cp_clr_heap_guess_object,
    .audit_type = audit_type,
};
