#pragma once

#include <clrpeek/exceptions.h>

#include "runtime/heap.h"

CP_CHECKED cp_status cp_exceptions_find(struct cp_heap *heap,
                                        const struct clrpeek_exception_groups **groups,
                                        struct clrpeek_error *error);
