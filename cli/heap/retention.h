/* The parts of `heap` that need the object graph: --retained, --html and --heapsnapshot. */
#pragma once

#include "common/inspection.h"

#define MEMORY_LIMIT_OPTION                                                                        \
    {                                                                                              \
        "memory-limit", "MB", "refuse an object graph that needs more memory", 0                   \
    }

/* MEMORY_LIMIT_OPTION in bytes, or 0 without it. After a failure, call inspection_fail(). */
bool option_memory_limit(struct inspection *inspection, const struct arguments *arguments,
                         uint64_t *bytes);

/* Reads the graph within MEMORY_LIMIT_OPTION, and resumes the target. */
bool retention_read_graph(struct inspection *inspection, const struct arguments *arguments);

/* Reads the graph, and sets `*retained` if --retained or --html needs it. */
bool retention_analyse(struct inspection *inspection, const struct arguments *arguments,
                       const struct clrpeek_retained **retained);

/* After that, writes each of the files that has a path. */
bool retention_write_files(struct inspection *inspection, const struct clrpeek_retained *retained,
                           struct result_file *page, struct result_file *heapsnapshot);

#define UNKNOWN_WHILE_RUNNING                                                                      \
    "What no root was seen to reach is most likely garbage, but the program ran on meanwhile; "    \
    "--exact tells for sure."

/* Prints live against garbage, the suspects, and the `top` types by retained size (0 for all). */
void retention_print(struct cp_sink *out, const struct clrpeek_retained *retained, size_t top);

/* Adds `live`, `garbage`, `references` and `suspects` to the answer. */
void retention_write_json(struct cp_sink *out, const struct clrpeek_retained *retained);
