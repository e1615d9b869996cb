/* The questions of <clrpeek/heap.h>. With `resumes`, the target goes on once its bytes are read. */
#pragma once

#include <clrpeek/heap.h>

#include "runtime/heap.h"
#include "target/usage.h"

CP_CHECKED cp_status cp_heap_census(struct cp_heap *heap, bool resumes,
                                    const struct clrpeek_census **census,
                                    struct clrpeek_error *error);

CP_CHECKED cp_status cp_heap_duplicates(struct cp_heap *heap, bool resumes,
                                        const struct clrpeek_duplicates **duplicates,
                                        struct clrpeek_error *error);

CP_CHECKED cp_status cp_heap_verify(struct cp_heap *heap, bool resumes,
                                    const struct clrpeek_verification **verification,
                                    struct clrpeek_error *error);

/* It finishes `reading`, which then has the mappings, of a core too. */
CP_CHECKED cp_status cp_footprint_measure(const struct cp_heap *heap,
                                          struct cp_usage_reading *reading,
                                          const struct clrpeek_footprint **footprint,
                                          struct clrpeek_error *error);
