#include "mono/heap/heap.h"

#include "mono/heap/collector.h"

static const char *const GENERATION_NAMES[] = {
    [CP_MONO_NURSERY] = "nursery",
    [CP_MONO_MAJOR] = "major",
    [CP_MONO_LARGE] = "large",
    NULL,
};

static void prepare(struct cp_runtime *runtime)
{
    cp_mono_collector_find(mono_of(runtime));
}

const struct cp_heap_ops cp_mono_heap_ops = {
    .generation_names = GENERATION_NAMES,
    .prepare = prepare,
    .state = cp_mono_heap_state,
    .open = cp_mono_heap_open,
    .read_type = cp_mono_heap_read_type,
    .type_name = cp_mono_heap_type_name,
    .scan = cp_mono_heap_scan,
    .audit_type = cp_mono_heap_audit_type,
    .list_types = cp_mono_heap_list_types,
};
