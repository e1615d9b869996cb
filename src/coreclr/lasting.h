/* What was learnt from one snapshot and still holds in the next.
 *
 * The runtime frees only dynamic methods and what belongs to a collectible load context; see
 * LoaderAllocator::Destroy in vm/loaderallocator.cpp. Its other records of code, methods and types
 * never change once they are in use. An emitted module gains metadata, and what was missing or
 * could not be read may be there later, so those are forgotten too. */
#pragma once

#include "coreclr/state.h"

/* Drops the rest from the caches of code, methods, types, shapes and modules. */
void cp_clr_sift_caches(struct cp_clr *clr);
