#include "mono/stacks.h"

void cp_mono_describe_thread(CP_UNUSED struct cp_runtime *runtime,
                             CP_UNUSED const struct cp_os_thread *thread,
                             CP_UNUSED struct clrpeek_thread *record)
{
}

cp_status cp_mono_walk_stack(CP_UNUSED struct cp_runtime *runtime,
                             CP_UNUSED const struct cp_os_thread *thread,
                             CP_UNUSED cp_frame_visitor *visit, CP_UNUSED void *context,
                             struct clrpeek_error *error)
{
    return cp_fail(error, CLRPEEK_UNSUPPORTED, "Mono's stacks are not read yet");
}

void cp_mono_describe_frame(CP_UNUSED struct cp_runtime *runtime,
                            CP_UNUSED const struct cp_frame *frame, CP_UNUSED uint64_t flags,
                            CP_UNUSED struct clrpeek_frame *record)
{
}
