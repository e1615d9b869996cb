/* Where the collector counts its collections. No table lists those variables, so they are found
 * from the code of IGCHeap::CollectionCount (gcinterface.h), which every collector has and which
 * only loads one. update_collection_counts() in gc.cpp raises the count of each generation that a
 * collection covers, before it marks or moves anything. */
#include "coreclr/heap/parts.h"
#include "runtime/heap_survey.h"
#include "target/relocated_memory.h"

cp_status cp_clr_heap_find_counts(struct cp_runtime *runtime, uint64_t *addresses,
                                  struct clrpeek_error *error)
{
    struct cp_layout_reader reader = clr_reader(clr_of(runtime));
    uint64_t collector = clr_global(&reader, CLR_GcInterface);
    uint64_t function = cp_clr_collector_method(clr_of(runtime), CLR_GcMethods_CollectionCount);
    addresses[CP_WORD_BACKGROUND] =
        cp_clr_collector_variable(&reader, CLR_CurrentGCState, CLR_GcDacVars_BackgroundState);
    cp_status status = layout_check(&reader, "the collector's interface", error);
    if (status)
        return status;

    struct cp_relocated_memory code =
        cp_relocated_memory_over(&runtime->snapshot->memory, runtime->source);
    uint64_t places[CLR_GENERATION_2 + 1];
    for (unsigned generation = 0; generation <= CLR_GENERATION_2; generation++) {
        const uint64_t arguments[CP_GETTER_ARGUMENTS] = {collector, generation, false};
        places[generation] =
            runtime->source->cpu->find_getter_source(&code.memory, function, arguments);
    }
    uint64_t any = addresses[CP_WORD_ANY] = places[CLR_GENERATION_0];
    uint64_t promoting = addresses[CP_WORD_PROMOTING] = places[CLR_GENERATION_1];
    uint64_t full = addresses[CP_WORD_FULL] = places[CLR_GENERATION_2];
    /* They are one field in three entries of a table. */
    if (!any || promoting <= any || full - promoting != promoting - any)
        return cp_fail(error, CLRPEEK_UNSUPPORTED,
                       "the collector's counts of collections cannot be found in this build");
    return CLRPEEK_OK;
}
