/* Making sure that a path existed, when its graph was read while the program ran.
 *
 * A path whose every link was copied in the stop was whole in that stop. Any other mixes times, so
 * it is followed again from its root in one more short stop. An old object must then be where it
 * was. A young one may have moved, and must only have its type. */
#pragma once

#include "analysis/graph/search.h"

/* Call it for each path that a question makes. False when memory runs out. */
CP_CHECKED bool cp_claims_add(struct cp_graph *graph, const struct clrpeek_path *path,
                              struct cp_trail trail);

/* Sets each of `paths` that is not confirmed to NULL, notes that as a gap, and forgets the claims.
 */
void cp_claims_settle(struct cp_graph *graph, const struct clrpeek_path **paths, size_t count);
