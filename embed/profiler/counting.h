/* Has Mono count statements, gathers its counters, and writes the reports when the program ends. */
#pragma once

#include "profiler/options.h"

/* `options` is borrowed for good. */
void cp_counting_start(const struct cp_profiler_options *options);
