#include "mono/frames.h"
#include "mono/identify.h"
#include "mono/lasting.h"
#include "mono/mono.h"
#include "mono/operands.h"
#include "mono/stacks.h"
#include "mono/threads.h"
#include "mono/waits/waits.h"

static void close_runtime(struct cp_runtime *runtime)
{
    struct cp_mono *mono = mono_of(runtime);
    cp_decoder_close(mono->decoder);
    cp_arena_deinit(&mono->lasting);
    cp_vector_deinit(&mono->initializer_tables);
    free(mono);
}

static cp_status open_runtime(const struct cp_runtime *common, struct cp_runtime **runtime,
                              struct clrpeek_error *error)
{
    struct cp_mono *mono = calloc(1, sizeof(*mono));
    if (!mono)
        return cp_fail_no_memory(error);
    mono->runtime = *common;
    cp_status status = cp_mono_identify(mono, error);
    if (status)
        close_runtime(&mono->runtime);
    else
        *runtime = &mono->runtime;
    return status;
}

static cp_status copy_runtime(const struct cp_runtime *model, const struct cp_runtime *common,
                              struct cp_runtime **runtime, struct clrpeek_error *error)
{
    struct cp_mono *mono = malloc(sizeof(*mono));
    if (!mono)
        return cp_fail_no_memory(error);
    *mono = *CP_CONTAINER_OF(model, const struct cp_mono, runtime);
    mono->runtime = *common;
    mono->lasting = (struct cp_arena){0};
    mono->decoder = NULL;
    mono->collector = NULL;
    mono->survey = NULL;
    mono->initializer_tables = (cp_mono_candidates){0};
    mono->learnt = (struct cp_mono_learnt){0};
    cp_status status = cp_decoder_open(&mono->decoder, error);
    if (status)
        close_runtime(&mono->runtime);
    else
        *runtime = &mono->runtime;
    return status;
}

static cp_status capture(struct cp_runtime *runtime, struct clrpeek_error *error)
{
    return cp_mono_threads_capture(mono_of(runtime), error);
}

static void forget(struct cp_mono_learnt *learnt)
{
    cp_vector_deinit(&learnt->threads);
    cp_map_deinit(&learnt->threads_by_pthread);
    cp_vector_deinit(&learnt->domains);
    cp_map_deinit(&learnt->code);
    cp_map_deinit(&learnt->aot_methods);
    cp_map_deinit(&learnt->debug_infos);
    cp_map_deinit(&learnt->methods);
    cp_map_deinit(&learnt->modules);
    cp_map_deinit(&learnt->type_names);
    cp_map_deinit(&learnt->static_owners);
    *learnt = (struct cp_mono_learnt){0};
}

static void release(struct cp_runtime *runtime)
{
    forget(&mono_of(runtime)->learnt);
    runtime->class_library = NULL; /* its image closes, though its arena may be set aside */
}

static void keep_lasting(struct cp_runtime *runtime)
{
    struct cp_mono_learnt lasting = cp_mono_take_lasting(mono_of(runtime));
    forget(&mono_of(runtime)->learnt);
    mono_of(runtime)->learnt = lasting;
}

extern const struct cp_root_ops cp_mono_root_ops;
extern const struct cp_heap_ops cp_mono_heap_ops;
extern const struct cp_allocation_ops cp_mono_allocation_ops;
extern const struct cp_value_ops cp_mono_value_ops;
extern const struct cp_module_ops cp_mono_module_ops;

extern const struct cp_vital_ops cp_mono_vital_ops;

const struct cp_backend cp_mono_backend = {
    .name = "mono",
    .probe = cp_mono_probe,
    .open = open_runtime,
    .copy = copy_runtime,
    .close = close_runtime,
    .capture = capture,
    .capture_batch = cp_mono_threads_capture_batch,
    .confirm_batches = cp_mono_threads_confirm_batches,
    .release = release,
    .keep_lasting = keep_lasting,
    .describe_thread = cp_mono_describe_thread,
    .walk_stack = cp_mono_walk_stack,
    .describe_frame = cp_mono_describe_frame,
    .roots = &cp_mono_root_ops,
    .heap = &cp_mono_heap_ops,
    .allocations = &cp_mono_allocation_ops,
    .values = &cp_mono_value_ops,
    .modules = &cp_mono_module_ops,
    .vitals = &cp_mono_vital_ops,
    .waits = &cp_mono_wait_ops,
};
