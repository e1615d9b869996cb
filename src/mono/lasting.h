/* What was learnt from one snapshot and still holds in the next.
 *
 * Mono frees dynamic methods, and with a domain its code, its vtables and the images that no other
 * domain uses; see mono_domain_free in metadata/domain.c. The root domain stays. What was missing
 * or could not be read may be there later, so that is forgotten too. */
#pragma once

#include "mono/state.h"

/* Moves that part out of `mono->learnt`. */
struct cp_mono_learnt cp_mono_take_lasting(struct cp_mono *mono);
