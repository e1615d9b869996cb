/* Naming the time that a runtime spends on its own work: [GC] and [JIT].
 *
 * The runtimes ship without symbols, so a frame is known to be the collector's or the compiler's
 * only by one of a few sure signs. All native code that such a frame calls is then theirs too. Code
 * with no such sign keeps the name of its library. */
#pragma once

#include "analysis/profile/callers.h"

enum cp_service {
    CP_SERVICE_NONE,
    CP_SERVICE_COLLECTOR,
    CP_SERVICE_COMPILER,
};

/* A zeroed one has learnt nothing yet. */
struct cp_services {
    bool has_read_interface;
    struct cp_map collector_methods; /* by the addresses at which they start */
    struct cp_map collector_threads; /* by tid */
};

/* Whose a frame is, by its name or its library. `start` is where its native function begins, or 0.
 */
enum cp_service cp_service_of_frame(struct cp_services *services, struct cp_runtime *runtime,
                                    const struct clrpeek_function *function, uint64_t start);

/* For a thread that runs no managed code. */
bool cp_is_collector_thread(struct cp_services *services, int32_t tid);

/* Puts the service's label just inside the frame at `sign`, in a stack whose innermost frame is
 * first. The label takes the place of the runtime's frames that have no name. False if memory runs
 * out. */
CP_CHECKED bool cp_service_label(struct cp_places *places, enum cp_service service,
                                 cp_locations *stack, size_t sign);

void cp_services_forget(struct cp_services *services);
