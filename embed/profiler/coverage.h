/* What is counted: every statement that an assembly's symbols list, whether or not it runs. Nothing
 * here calls Mono, so it outlives the assembly. Hold the sources' lock. */
#pragma once

#include "profiler/options.h"
#include "symbols/assembly.h"

struct cp_statement {
    uint32_t il_offset, line, column;
    const char *file;
    uint64_t hits;
};

struct cp_covered_method {
    uint32_t token, type;
    const char *class_name, *name, *signature; /* as Mono spells them: "(string,int)" */
    struct cp_statement *statements;           /* by IL offset */
    size_t statement_count;                    /* 0 if the method is left out */
};

struct cp_covered_assembly {
    struct cp_assembly *file;
    const char *name, *guid, *path;
    struct cp_covered_method *methods; /* by row, from 0 */
    size_t method_count;
    _Atomic bool has_warned;
    struct cp_arena arena;
    struct cp_covered_assembly *next;
};

/* Lists the methods that pass the filters. `assembly->file` is set. */
void cp_coverage_list(struct cp_covered_assembly *assembly,
                      const struct cp_profiler_options *options);

/* NULL if it is left out. */
struct cp_covered_method *cp_coverage_method(const struct cp_covered_assembly *assembly,
                                             uint32_t token);

void cp_coverage_add(struct cp_covered_method *method, uint32_t il_offset, uint32_t hits);
