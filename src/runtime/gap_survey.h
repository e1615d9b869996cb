/* The survey of a heap whose objects lie back to back, and whose gaps any promotion may fill.
 *
 * It walks each old object once, under a guard on the collector's counts, and then walks only the
 * gaps again, until it has seen them all between two promotions. The program itself allocates large
 * objects in gaps, so those are walked each time. In a stop that follows at once, little is left to
 * walk, and the survey is then an exact census of that instant. No object is met twice, since one
 * that is promoted later lands in a gap.
 *
 * It reads through a runtime of its own. */
#pragma once

#include "runtime/heap_survey.h"

/* For `create_survey` in struct cp_heap_ops, which must have `find_counts` too. */
CP_CHECKED cp_status cp_gap_survey_create(struct cp_runtime *model, const struct cp_watch *terms,
                                          struct cp_survey **survey, struct clrpeek_error *error);
