/* perf looks in its map only for code in anonymous memory. .NET runs compiled code from a memfd,
 * and precompiled code from the assemblies' files. */
#pragma once

#include "common/result_file.h"

struct perf_range {
    uint64_t start, end;
};

struct perf_survey {
    int32_t pid;
    struct perf_range *doubtful; /* code that may have taken the place of other code; gets sorted */
    size_t doubtful_count;

    uint64_t relabelled; /* mappings */
    uint64_t uncertain;  /* samples that were taken in doubtful code */
};

/* Replaces a file of `perf record` with a copy in which those mappings of one process are
 * relabelled as anonymous. Nothing is changed unless the whole file is sound. */
bool perf_data_relabel(struct result_file *file, struct perf_survey *survey,
                       struct clrpeek_error *error);
