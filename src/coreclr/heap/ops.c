#include "coreclr/code.h"
#include "coreclr/heap/parts.h"
#include "coreclr/names.h"
#include "coreclr/threads.h"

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

static uint32_t read_counter(struct cp_layout_reader *reader, enum cp_clr_item variable)
{
    uint64_t variables = clr_global(reader, CLR_GcVariables);
    return cp_read_u32(&reader->bytes, layout_read(reader, variables, variable));
}

static enum cp_heap_state read_state(struct cp_runtime *runtime)
{
    struct cp_clr *clr = clr_of(runtime);
    struct cp_layout_reader reader = clr_reader(clr);
    if (read_counter(&reader, CLR_GcDacVars_InvalidCount))
        return CP_HEAP_COLLECTING;
    uint32_t background = read_counter(&reader, CLR_GcDacVars_BackgroundState);
    if (layout_ok(&reader) && background != layout_value(&reader, CLR_GcBackgroundIdle))
        return CP_HEAP_CONCURRENT;
    if (layout_read(&reader, clr_global(&reader, CLR_ThreadStore), CLR_ThreadStore_LockHolder))
        return CP_HEAP_SUSPENDED;
    CP_FOR_EACH(thread, &runtime->snapshot->threads) {
        if (may_be_allocating(clr, thread))
            return CP_HEAP_ALLOCATING;
    }
    return CP_HEAP_AT_REST;
}

static const char *type_name(struct cp_runtime *runtime, uint64_t id)
{
    return cp_clr_type_name(clr_of(runtime), id);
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
    .state = read_state,
    .open = cp_clr_heap_open,
    .read_type = cp_clr_heap_read_type,
    .type_name = type_name,
    .scan = cp_clr_heap_scan,
};
