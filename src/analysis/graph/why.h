/* Why an object, or the instances of a type, are alive. */
#pragma once

#include "analysis/graph/graph.h"

/* Each fills in a zeroed answer. */
CP_CHECKED cp_status cp_why_object(struct cp_graph *graph,
                                   const struct clrpeek_paths_options *options,
                                   struct clrpeek_paths *answer, struct clrpeek_error *error);
CP_CHECKED cp_status cp_why_type(struct cp_graph *graph,
                                 const struct clrpeek_paths_options *options,
                                 struct clrpeek_paths *answer, struct clrpeek_error *error);
