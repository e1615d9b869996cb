/* Coverage as LCOV, Cobertura and Mono's own XML. */
#pragma once

#include <stdio.h>

#include "profiler/coverage.h"

void cp_write_report(FILE *out, enum cp_coverage_format format,
                     const struct cp_covered_assembly *assemblies);
