#include "runtime/vitals.h"

#include "base/holes.h"
#include "mono/globals.h"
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

/* Each limit is all ones until it is set. sgen_memgov_init() raises the hard one to the soft one,
 * and to four nurseries; sgen-conf.h bounds the ratio. */
static bool is_governor(struct cp_mono *mono, double ratio, uint64_t soft, uint64_t hard)
{
    const uint64_t nursery = mono->layout.value[MONO_DefaultNurserySize], most = UINT64_C(1) << 42;
    return ratio >= 1 && ratio <= 10 && soft && (soft == UINT64_MAX || soft < most) &&
           (hard == UINT64_MAX ||
            (hard >= 3 * nursery && hard < most && (soft == UINT64_MAX || soft <= hard + nursery)));
}

static bool is_hard_limit(void *context, uint64_t address)
{
    struct cp_mono *mono = context;
    struct cp_layout_reader reader = mono_reader(mono);
    uint64_t governor = address - mono->layout.value[MONO_Governor_HardLimit];
    uint64_t bits = layout_read(&reader, governor, MONO_Governor_AllowanceRatio);
    uint64_t soft = layout_read(&reader, governor, MONO_Governor_SoftLimit);
    uint64_t hard = layout_read(&reader, governor, MONO_Governor_HardLimit);
    double ratio;
    memcpy(&ratio, &bits, sizeof(ratio));
    return layout_ok(&reader) && is_governor(mono, ratio, soft, hard);
}

/* No exported function reads max_heap_size, so a stripped runtime's is known by its neighbours. */
static uint64_t heap_limit(struct cp_runtime *runtime)
{
    struct cp_mono *mono = mono_of(runtime);
    const struct cp_mono_clues clues = {"max_heap_size", .by_shape = true, .test = is_hard_limit,
                                        .context = mono};
    CP_IGNORE_HOLES();
    uint64_t variable = mono->is_boehm ? 0 : cp_mono_find_global(mono, &clues);
    struct cp_layout_reader reader = mono_reader(mono);
    uint64_t hard = variable ? layout_pointer(&reader, variable) : 0;
    return hard && hard != UINT64_MAX ? hard + mono->layout.value[MONO_HardLimitDeduction] : 0;
}

/* From mono/eglib/goutput.c. */
static const char *const LAST_WORDS[] = {
    "* Assertion",
    NULL,
};

extern const struct cp_counter_ops cp_mono_counter_ops;

const struct cp_vital_ops cp_mono_vital_ops = {
    .is_foreground = is_foreground,
    .stacks_of = stacks_of,
    .heap_limit = heap_limit,
    .counters = &cp_mono_counter_ops,
    .host_function = "mono_main",
    .main_function = "mono_jit_exec",
    .last_words = LAST_WORDS,
};
