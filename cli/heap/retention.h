/* The parts of `heap` that need the object graph: --retained, --html and --heapsnapshot. */
#pragma once

#include "common/inspection.h"

#define MEMORY_LIMIT_OPTION                                                                        \
    {                                                                                              \
        "memory-limit", "MB", "refuse an object graph that needs more memory", 0                   \
    }

/* Reads the graph within MEMORY_LIMIT_OPTION, and resumes the target. */
bool retention_read_graph(struct inspection *inspection, const struct arguments *arguments);

/* Reads the graph, which resumes the target, so put every other question first. It then writes the
 * files that `arguments` ask for. `*retained` is NULL unless --retained or --html is given, and
 * without any of the three options this does nothing. After a failure, call inspection_fail(). */
bool retention_analyse(struct inspection *inspection, const struct arguments *arguments,
                       const struct clrpeek_retained **retained);

/* Prints live against garbage, the suspects, and the `top` types by retained size (0 for all). */
void retention_print(const struct clrpeek_retained *retained, size_t top);

/* Adds `live`, `garbage`, `references` and `suspects` to the answer. */
void retention_write_json(const struct clrpeek_retained *retained);
