/* Static fields by name, with their values. */
#pragma once

#include "runtime/values.h"

/* `limits` are as for a value reader. It fills in a zeroed answer. */
CP_CHECKED cp_status cp_statics_find(struct cp_runtime *runtime,
                                     const struct clrpeek_statics_options *options,
                                     const struct clrpeek_show_options *limits,
                                     struct clrpeek_statics *answer, struct clrpeek_error *error);
