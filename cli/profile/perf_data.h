/* perf looks in its map only for code in anonymous memory. .NET runs compiled code from a memfd,
 * and precompiled code from the assemblies' files. */
#pragma once

#include <clrpeek/common.h>
#include <stdbool.h>

/* Relabels those mappings of one process as anonymous, in place, in a file of `perf record`.
 * Nothing is changed unless the whole file is sound. */
bool perf_data_relabel(const char *path, int32_t pid, uint64_t *count, struct clrpeek_error *error);
