/* Telling which Mono a target runs, and finding what every command needs of it. */
#pragma once

#include "mono/state.h"

bool cp_mono_probe(struct cp_source *source, struct cp_runtime_identity *identity);

/* Fills in the layout and the roots of the domain and thread lists, or refuses the build. */
CP_CHECKED cp_status cp_mono_identify(struct cp_mono *mono, struct clrpeek_error *error);
