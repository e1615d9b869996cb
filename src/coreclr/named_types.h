/* Finding one type or static by its row in the class library's table. It goes from the assembly's
 * metadata to the module's map of loaded types, and so reads nothing of any other type. */
#pragma once

#include "runtime/counters.h"

/* These are the last two of cp_counter_ops. */
cp_status cp_clr_find_library_static(struct cp_runtime *runtime, const struct cp_classlib_row *row,
                                     uint64_t *address, struct clrpeek_error *error);
bool cp_clr_has_loaded(struct cp_runtime *runtime, const char *assembly, enum cp_type_id type);
