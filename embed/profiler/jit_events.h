/* Tells perf and VTune of the code that Mono makes. */
#pragma once

#include "profiler/options.h"

struct cp_jit_line {
    uint32_t offset; /* where its code starts */
    uint32_t line;
    const char *file;
};

struct cp_jit_code {
    const void *start;
    uint32_t size;
    const char *name;
    const char *assembly;                /* NULL for a trampoline */
    CP_VECTOR(struct cp_jit_line) lines; /* by offset; the first is at 0 */
};

void cp_jit_events_start(const struct cp_profiler_options *options);

/* The openers end the program if they fail. Hold the sources' lock for the other two. */
void cp_jitdump_open(const char *folder);
void cp_jitdump_write(const struct cp_jit_code *code);
void cp_vtune_open(void);
void cp_vtune_notify(const struct cp_jit_code *code);
