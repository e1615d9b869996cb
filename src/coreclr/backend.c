#include "coreclr/continuations/dispatch.h"
#include "coreclr/coreclr.h"
#include "coreclr/cores.h"
#include "coreclr/identify.h"
#include "coreclr/lasting.h"
#include "coreclr/stacks.h"
#include "coreclr/threads.h"
#include "coreclr/waits/waits.h"

static cp_status open_runtime(const struct cp_runtime *common, struct cp_runtime **runtime,
                              struct clrpeek_error *error)
{
    struct cp_clr *clr = calloc(1, sizeof(*clr));
    if (!clr)
        return cp_fail_no_memory(error);
    clr->runtime = *common;
    /* ReadyToRun keeps its tables beside its import cells, and createdump leaves most of them out.
     */
    common->source->reads_assembly_constants = true;
    cp_status status = cp_clr_load_layout(clr, error);
    if (status) {
        free(clr);
        return status;
    }
    *runtime = &clr->runtime;
    return CLRPEEK_OK;
}

static cp_status copy_runtime(const struct cp_runtime *model, const struct cp_runtime *common,
                              struct cp_runtime **runtime, struct clrpeek_error *error)
{
    struct cp_clr *clr = calloc(1, sizeof(*clr));
    if (!clr)
        return cp_fail_no_memory(error);
    clr->runtime = *common;
    clr->layout = CP_CONTAINER_OF(model, const struct cp_clr, runtime)->layout;
    *runtime = &clr->runtime;
    return CLRPEEK_OK;
}

static void close_runtime(struct cp_runtime *runtime)
{
    free(clr_of(runtime));
}

static cp_status capture(struct cp_runtime *runtime, struct clrpeek_error *error)
{
    struct cp_clr *clr = clr_of(runtime);
    if (!runtime->source->live)
        return cp_clr_core_capture(clr, error);
    cp_status status = cp_clr_threads_capture(clr, error);
    return status || runtime->snapshot->is_batched ? status : cp_clr_chains_capture(clr, error);
}

static cp_status capture_batch(struct cp_runtime *runtime, struct clrpeek_error *error)
{
    cp_clr_threads_capture_batch(clr_of(runtime));
    return cp_clr_chains_capture(clr_of(runtime), error);
}

static void forget_instant(struct cp_clr *clr)
{
    cp_map_deinit(&clr->threads);
    cp_map_deinit(&clr->captured_chains);
    cp_map_deinit(&clr->dispatchers);
    cp_map_deinit(&clr->relocated);
    cp_map_deinit(&clr->definitions);
    clr->heap = NULL;
    clr->globals = NULL;
}

static void release(struct cp_runtime *runtime)
{
    struct cp_clr *clr = clr_of(runtime);
    forget_instant(clr);
    cp_map_deinit(&clr->code);
    cp_map_deinit(&clr->methods);
    cp_map_deinit(&clr->types);
    cp_map_deinit(&clr->modules);
    clr->values = NULL;
    clr->library_globals = clr->former_globals = NULL;
    runtime->class_library = NULL; /* its image closes, though its arena may be set aside */
}

static void keep_lasting(struct cp_runtime *runtime)
{
    cp_clr_sift_caches(clr_of(runtime));
    forget_instant(clr_of(runtime));
}

extern const struct cp_vital_ops cp_clr_vital_ops;
extern const struct cp_root_ops cp_clr_root_ops;
extern const struct cp_heap_ops cp_clr_heap_ops;
extern const struct cp_allocation_ops cp_clr_allocation_ops;
extern const struct cp_value_ops cp_clr_value_ops;
extern const struct cp_module_ops cp_clr_module_ops;

const struct cp_backend cp_coreclr_backend = {
    .name = "coreclr",
    .probe = cp_clr_probe,
    .open = open_runtime,
    .copy = copy_runtime,
    .close = close_runtime,
    .capture = capture,
    .capture_batch = capture_batch,
    .confirm_batches = cp_clr_threads_confirm_batches,
    .release = release,
    .keep_lasting = keep_lasting,
    .describe_thread = cp_clr_describe_thread,
    .walk_stack = cp_clr_walk_stack,
    .describe_frame = cp_clr_describe_frame,
    .describe_inlined = cp_clr_describe_inlined,
    .roots = &cp_clr_root_ops,
    .heap = &cp_clr_heap_ops,
    .allocations = &cp_clr_allocation_ops,
    .values = &cp_clr_value_ops,
    .modules = &cp_clr_module_ops,
    .vitals = &cp_clr_vital_ops,
    .waits = &cp_clr_wait_ops,
    .continuations = &cp_clr_continuation_ops,
};
