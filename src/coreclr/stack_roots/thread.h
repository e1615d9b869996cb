/* The references that a thread's stack holds, as the collector would be told them. */
#pragma once

#include "runtime/roots.h"

CP_CHECKED cp_status cp_clr_thread_roots(struct cp_runtime *runtime,
                                         const struct cp_os_thread *thread, cp_root_visitor *visit,
                                         void *context, struct clrpeek_error *error);
