#include "runtime/vitals.h"

#include "mono/threads.h"
#include "runtime/objects.h"

static bool is_foreground(struct cp_runtime *runtime, const struct cp_os_thread *thread)
{
    struct cp_mono *mono = mono_of(runtime);
    const struct cp_mono_thread *attached = mono_thread_of(mono, thread);
    uint64_t object = attached ? cp_mono_internal_thread(mono, attached) : 0;
    struct cp_layout_reader reader = mono_reader(mono);
    uint64_t state = object ? layout_read(&reader, object, MONO_InternalThread_State) : 0;
    return object && layout_ok(&reader) && !(state & CP_THREAD_BACKGROUND);
}

static struct cp_thread_stacks stacks_of(struct cp_runtime *runtime,
                                         const struct cp_os_thread *thread)
{
    struct cp_mono *mono = mono_of(runtime);
    const struct cp_mono_thread *attached = mono_thread_of(mono, thread);
    if (!attached || !attached->jit_data)
        return (struct cp_thread_stacks){0};
    struct cp_layout_reader reader = mono_reader(mono);
    uint64_t start = layout_read(&reader, attached->jit_data, MONO_JitTlsData_SignalStack);
    uint64_t size = layout_read(&reader, attached->jit_data, MONO_JitTlsData_SignalStackSize);
    return (struct cp_thread_stacks){attached->stack, {start, start + size}};
}

/* From mono/eglib/goutput.c. */
static const char *const LAST_WORDS[] = {
    "* Assertion",
    NULL,
};

const struct cp_vital_ops cp_mono_vital_ops = {
    .is_foreground = is_foreground,
    .stacks_of = stacks_of,
    .host_function = "mono_main",
    .main_function = "mono_jit_exec",
    .last_words = LAST_WORDS,
};
