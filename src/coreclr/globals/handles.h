/* The roots that the collector keeps itself. */
#pragma once

#include "coreclr/state.h"
#include "runtime/roots.h"

/* Each notes damage as a gap and goes on, so it fails only if the visitor does. */
CP_CHECKED cp_status cp_clr_handles_visit(struct cp_clr *clr, cp_root_visitor *visit,
                                          void *context);
CP_CHECKED cp_status cp_clr_finalizer_queue_visit(struct cp_clr *clr, cp_root_visitor *visit,
                                                  void *context);
