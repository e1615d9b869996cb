#include "runtime/vitals.h"

#include "coreclr/heap/parts.h"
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

/* No table lists gc_heap::heap_hard_limit. IGCHeap::GetMemoryInfo stores it through its second
 * parameter, or the machine's memory if it is 0. */
static uint64_t heap_limit(struct cp_runtime *runtime)
{
    struct cp_layout_reader reader = clr_reader(clr_of(runtime));
    uint64_t methods = layout_pointer(&reader, clr_global(&reader, CLR_GcInterface));
    uint64_t slot = layout_address(&reader, methods, CLR_GcMethods_GetMemoryInfo), function = 0;
    if (layout_ok(&reader)) {
        CP_IGNORE_HOLES();
        struct cp_reader table = cp_reader_over(&runtime->snapshot->memory);
        function = cp_read_pointer(&table, slot)
                       ?: cp_elf_image_relocated(runtime->source, &runtime->identity.image, slot);
    }
    uint64_t variable =
        function ? runtime->source->cpu->find_preferred_source(&runtime->snapshot->memory, function)
                 : 0;
    return variable ? layout_pointer(&reader, variable) : 0;
}

static bool is_paused(struct cp_runtime *runtime, struct cp_memory *memory)
{
    struct cp_layout_reader reader = clr_reader_over(clr_of(runtime), memory);
    return cp_clr_is_suspending(&reader) && layout_ok(&reader);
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
    .heap_limit = heap_limit,
    .collector_methods = collector_methods,
    .is_paused = is_paused,
    .is_loader_memory = is_loader_memory,
    .last_words = LAST_WORDS,
    .speaks_utf16 = true,
};
