#pragma once

#include "runtime/backend.h"
#include "target/dump/dump.h"

/* Lists the managed heap, less the few pages that name threads and describe their exceptions. The
 * caller frees the list, even after a failure. */
CP_CHECKED cp_status cp_dump_list_heap(struct cp_runtime *runtime, cp_range_list *left_out,
                                       struct clrpeek_error *error);
