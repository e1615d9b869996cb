/* The live objects, counted by their holder and their type.
 *
 * An object's holder is the last field on its shortest root path that belongs to the program or to
 * a library, or else the root. What lies between is the class library's plumbing: collections,
 * arrays, delegates and tasks. So a holder's name does not depend on the rest of the path, which
 * may be another one in the next snapshot, and two heaps can be compared holder by holder. Which
 * of several nested fields is to blame is decided then; see diagnosis/holder_growth.c. */
#pragma once

#include <clrpeek/diff.h>

#include "analysis/graph/graph.h"

/* Fills in a zeroed answer, in the runtime's arena. If references of old objects were read too
 * late, it asks that the next stop copy their pages, and sets `*wants_pages`. */
CP_CHECKED cp_status cp_holder_census(struct cp_graph *graph, struct clrpeek_holders *answer,
                                      bool *wants_pages, struct clrpeek_error *error);
