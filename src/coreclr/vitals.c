#include "runtime/vitals.h"

#include "coreclr/counters.h"
#include "coreclr/threads.h"

static bool is_foreground(struct cp_runtime *runtime, const struct cp_os_thread *thread)
{
    const struct cp_clr_thread *managed = clr_thread_of(clr_of(runtime), thread);
    return managed && !managed->is_background;
}

static struct cp_thread_stacks stacks_of(struct cp_runtime *runtime,
                                         const struct cp_os_thread *thread)
{
    const struct cp_clr_thread *managed = clr_thread_of(clr_of(runtime), thread);
    return (struct cp_thread_stacks){.own = managed ? managed->stack : (struct cp_range){0}};
}

static uint64_t collector_methods(struct cp_runtime *runtime)
{
    struct cp_layout_reader reader = clr_reader(clr_of(runtime));
    return layout_pointer(&reader, clr_global(&reader, CLR_GcInterface));
}

/* Under W^X they are views of one file in memory. Otherwise they come from the two gigabytes that
 * ExecutableMemoryAllocator in pal/src/map/virtual.cpp reserves, near whose bottom is `object`. */
static bool is_loader_memory(struct cp_runtime *runtime, const struct cp_region *region)
{
    const uint64_t reserved = UINT64_C(2) << 30;
    if (region->path)
        return strstr(region->path, "memfd:doublemapper");
    struct cp_layout_reader reader = clr_reader(clr_of(runtime));
    uint64_t bottom = clr_global(&reader, CLR_ObjectMethodTable);
    return layout_ok(&reader) && region->range.end > bottom &&
           region->range.end - bottom < reserved - (reserved >> 4);
}

/* From the callers of EEPolicy::HandleFatalError. */
static const char *const LAST_WORDS[] = {
    "A callback was made on a garbage collected delegate",
    "Invalid Program: attempted to call a UnmanagedCallersOnly",
    "Attempt to execute managed code after the .NET runtime thread state",
    "Encountered infinite recursion while looking up resource",
    "Couldn't find a valid ICU package",
    "Internal CLR error",
    NULL,
};

const struct cp_vital_ops cp_clr_vital_ops = {
    .is_foreground = is_foreground,
    .stacks_of = stacks_of,
    .heap_limit = cp_clr_heap_limit,
    .counters = &cp_clr_counter_ops,
    .collector_methods = collector_methods,
    .is_loader_memory = is_loader_memory,
    .last_words = LAST_WORDS,
    .speaks_utf16 = true,
};
