/* The items of one collection, a batch at a time. */
#pragma once

#include "runtime/backend.h"

/* `limits` are as for a value reader, and `max_items` is the size of the batch. */
CP_CHECKED cp_status cp_items_read(struct cp_runtime *runtime,
                                   const struct clrpeek_items_options *options,
                                   const struct clrpeek_show_options *limits,
                                   struct clrpeek_items *answer, struct clrpeek_error *error);
