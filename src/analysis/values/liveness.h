/* Which of the objects that were shown are alive, and which are garbage. */
#pragma once

#include "analysis/graph/graph.h"
#include "analysis/values/show.h"

/* Fills in the answer's liveness. `*graph` is the snapshot's, and is read if it is NULL. The values
 * are whole without it, so it fails only if the caller cancels or there is no memory for the list.
 */
CP_CHECKED cp_status cp_shown_find_liveness(struct cp_runtime *runtime, struct cp_graph **graph,
                                            const struct clrpeek_show_options *given,
                                            struct cp_shown *shown, struct clrpeek_error *error);
