#include "mono/frames.h"
#include "mono/identify.h"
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

static cp_status capture(struct cp_runtime *runtime, struct clrpeek_error *error)
{
    return cp_mono_threads_capture(mono_of(runtime), error);
}

static void release(struct cp_runtime *runtime)
{
    struct cp_mono_learnt *learnt = &mono_of(runtime)->learnt;
    cp_vector_deinit(&learnt->threads);
    cp_map_deinit(&learnt->threads_by_pthread);
    cp_vector_deinit(&learnt->domains);
    cp_map_deinit(&learnt->code);
    cp_map_deinit(&learnt->aot_methods);
    cp_map_deinit(&learnt->debug_infos);
    cp_map_deinit(&learnt->methods);
    cp_map_deinit(&learnt->modules);
    cp_map_deinit(&learnt->type_names);
    *learnt = (struct cp_mono_learnt){0};
}

extern const struct cp_root_ops cp_mono_root_ops;
extern const struct cp_heap_ops cp_mono_heap_ops;
extern const struct cp_value_ops cp_mono_value_ops;
extern const struct cp_module_ops cp_mono_module_ops;

const struct cp_backend cp_mono_backend = {
    .name = "mono",
    .probe = cp_mono_probe,
    .open = open_runtime,
    .close = close_runtime,
    .capture = capture,
    .release = release,
    .describe_thread = cp_mono_describe_thread,
    .walk_stack = cp_mono_walk_stack,
    .describe_frame = cp_mono_describe_frame,
    .roots = &cp_mono_root_ops,
    .heap = &cp_mono_heap_ops,
    .values = &cp_mono_value_ops,
    .modules = &cp_mono_module_ops,
    .waits = &cp_mono_wait_ops,
};
