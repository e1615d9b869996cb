/* The files that `record` writes. A failed write shows in the stream's error flag. */
#pragma once

#include "profile/sampling.h"

struct recording {
    const struct sampling *sampling;
    const struct clrpeek_profile *profile;
    const char *title;
    uint64_t began_ns; /* since 1970 */
};

/* Without its folders, which may be those of Windows. */
static inline const char *source_file_name(const char *path)
{
    const char *name = path;
    for (; *path; path++)
        name = *path == '/' || *path == '\\' ? path + 1 : name;
    return name;
}

void write_flame_graph(FILE *file, const struct recording *recording);
void write_folded(FILE *file, const struct recording *recording);
void write_pprof(FILE *file, const struct recording *recording);
void write_speedscope(FILE *file, const struct recording *recording);
