#include "analysis/profile/services.h"

#include "base/text.h"
#include "runtime/vitals.h"
#include "target/procfs.h"

enum {
    /* IGCHeap has about a hundred. */
    METHODS_MAX = 256
};

static const struct sign {
    const char *prefix;
    enum cp_service service;
} LIBRARIES[] =
    {
        {"libclrgc", CP_SERVICE_COLLECTOR},
        {"libclrjit", CP_SERVICE_COMPILER},
},
  MONO_FUNCTIONS[] = {
      /* The wrappers through which compiled code asks SGen for more room. */
      {"__icall_wrapper_mono_gc_alloc_", CP_SERVICE_COLLECTOR},
      {"mono_gc_collect", CP_SERVICE_COLLECTOR},
      /* The trampolines of mono/mini/mini-trampolines.c that compile the method they stand for. */
      {"generic_trampoline_jit", CP_SERVICE_COMPILER},
      {"generic_trampoline_jump", CP_SERVICE_COMPILER},
      {"generic_trampoline_vcall", CP_SERVICE_COMPILER},
      {"generic_trampoline_delegate", CP_SERVICE_COMPILER},
      {"mono_compile_method", CP_SERVICE_COMPILER},
      /* Only a build with symbols shows these. */
      {"sgen_perform_collection", CP_SERVICE_COLLECTOR},
      {"mini_method_compile", CP_SERVICE_COMPILER},
};

/* As the collectors name them, with the newline of /proc. */
static const char *const COLLECTOR_THREADS[] = {".NET Server GC\n", ".NET BGC\n", "SGen worker\n"};

static enum cp_service match(const struct sign *signs, size_t count, const char *name)
{
    for (size_t i = 0; name && i < count; i++) {
        if (cp_starts_with(name, signs[i].prefix))
            return signs[i].service;
    }
    return CP_SERVICE_NONE;
}

/* The runtime reaches a built-in collector only through the virtual methods of IGCHeap. Their table
 * ends at the first word that is no address in the library, since the next one starts with a 0. */
static void read_interface(struct cp_services *services, struct cp_runtime *runtime)
{
    uint64_t (*find_table)(struct cp_runtime *) = runtime->backend->vitals->collector_methods;
    uint64_t table = find_table ? find_table(runtime) : 0;
    services->has_read_interface = table || !find_table;
    struct cp_reader reader = cp_reader_over(&runtime->snapshot->memory);
    for (uint64_t i = 0; table && i < METHODS_MAX; i++) {
        uint64_t method = cp_read_pointer(&reader, table + i * CP_POINTER_SIZE);
        if (!cp_range_contains(runtime->identity.image.range, method))
            return;
        if (!cp_map_put(&services->collector_methods, method, services))
            cp_allocation_failed();
    }
}

enum cp_service cp_service_of_frame(struct cp_services *services, struct cp_runtime *runtime,
                                    const struct clrpeek_function *function, uint64_t start)
{
    if (start && function->kind == CLRPEEK_FUNCTION_RUNTIME) {
        if (!services->has_read_interface)
            read_interface(services, runtime);
        if (cp_map_get(&services->collector_methods, start))
            return CP_SERVICE_COLLECTOR;
    }
    if (function->kind == CLRPEEK_FUNCTION_NATIVE)
        return match(LIBRARIES, CP_COUNT_OF(LIBRARIES), function->module);
    return match(MONO_FUNCTIONS, CP_COUNT_OF(MONO_FUNCTIONS), function->name);
}

bool cp_is_collector_thread(struct cp_services *services, int32_t tid)
{
    if (cp_map_get(&services->collector_threads, (uint64_t)tid))
        return true;
    CP_AUTO_FREE char *name = cp_proc_read(tid, "comm", NULL);
    bool is_collector = false;
    for (size_t i = 0; name && i < CP_COUNT_OF(COLLECTOR_THREADS); i++)
        is_collector |= strcmp(name, COLLECTOR_THREADS[i]) == 0;
    if (is_collector && !cp_map_put(&services->collector_threads, (uint64_t)tid, services))
        cp_allocation_failed();
    return is_collector;
}

static bool is_replaced(const struct clrpeek_function *function,
                        const struct clrpeek_function *label)
{
    if (function->flags & CLRPEEK_FUNCTION_IS_SERVICE)
        return function == label;
    return *function->name == '[' && (function->kind == CLRPEEK_FUNCTION_RUNTIME ||
                                      match(LIBRARIES, CP_COUNT_OF(LIBRARIES), function->module));
}

bool cp_service_label(struct cp_places *places, enum cp_service service, cp_locations *stack,
                      size_t sign)
{
    const struct clrpeek_function wanted = {
        .kind = CLRPEEK_FUNCTION_RUNTIME,
        .name = service == CP_SERVICE_COLLECTOR ? "[GC]" : "[JIT]",
        .flags = CLRPEEK_FUNCTION_IS_SERVICE,
    };
    const struct clrpeek_location *label = cp_places_find(places, wanted, NULL, 0);
    if (!label || !cp_vector_reserve(stack, stack->count + 1))
        return false;
    const struct clrpeek_location **items = stack->items;
    /* The runtime may have called managed code, whose frames are not the service's. */
    size_t first = sign;
    while (first && items[first - 1]->function->kind != CLRPEEK_FUNCTION_MANAGED)
        first--;
    size_t kept = first;
    for (size_t i = first; i < sign; i++) {
        if (!is_replaced(items[i]->function, label->function))
            items[kept++] = items[i];
    }
    size_t outer = is_replaced(items[sign]->function, label->function) ? sign + 1 : sign;
    memmove(items + kept + 1, items + outer, (stack->count - outer) * sizeof(*items));
    items[kept] = label;
    stack->count = kept + 1 + stack->count - outer;
    return true;
}

void cp_services_forget(struct cp_services *services)
{
    cp_map_deinit(&services->collector_methods);
    cp_map_deinit(&services->collector_threads);
    services->has_read_interface = false;
}
