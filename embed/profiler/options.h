/* What follows `--profile=clrpeek:`, and how the module complains. */
#pragma once

#include "base/vector.h"
#include "symbols/pattern.h"

enum cp_coverage_format {
    CP_LCOV,
    CP_COBERTURA,
    CP_MONO_XML,
    CP_FORMAT_COUNT
};

struct cp_filter {
    CP_VECTOR(const char *) assemblies; /* globs */
    CP_VECTOR(struct clrpeek_pattern *) methods;
};

struct cp_profiler_options {
    char *text; /* holds the strings below */
    const char *coverage_paths[CP_FORMAT_COUNT];
    struct cp_filter include, exclude;
    const char *jitdump_folder;
    bool vtune;
    bool wants_coverage;
};

/* Ends the program if they are wrong. */
void cp_profiler_options_parse(const char *description, struct cp_profiler_options *options);

void cp_warn(const char *format, ...) CP_PRINTF(1, 2);

/* Mono gives a module no way to fail, and a run without the data that was asked for is wasted. */
_Noreturn void cp_die(const char *format, ...) CP_PRINTF(1, 2);

static inline void cp_require_memory(bool has_memory)
{
    if (!has_memory)
        cp_die("out of memory");
}
