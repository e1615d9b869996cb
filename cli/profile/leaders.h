/* What leads a profile of allocations or of locks, in a few rows. */
#pragma once

#include <clrpeek/clrpeek.h>

#include "print/print.h"

/* To stderr, since the standard output may be the profile's. */
void leaders_report(struct clrpeek_profiler *profiler, const struct clrpeek_profile *profile);

/* Adds nothing for a profile of time. */
void leaders_add_json(struct cp_sink *out, struct clrpeek_profiler *profiler,
                      const struct clrpeek_profile *profile);
