/* The contents of one object, or of the instances of a type. The target must be frozen. */
#pragma once

#include "runtime/heap.h"

/* No limit in `options` is zero. The answers live in the runtime's arena. */
CP_CHECKED cp_status cp_show_object(struct cp_runtime *runtime, uint64_t address,
                                    const struct clrpeek_show_options *options,
                                    const struct clrpeek_objects **objects,
                                    struct clrpeek_error *error);
CP_CHECKED cp_status cp_show_instances(struct cp_runtime *runtime, const char *type,
                                       const struct clrpeek_show_options *options,
                                       const struct clrpeek_objects **objects,
                                       struct clrpeek_error *error);
