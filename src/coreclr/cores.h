/* What a core needs that a live process does not. */
#pragma once

#include "coreclr/state.h"

/* Under W^X, code and the runtime's records of it are in a memory file. */
bool cp_clr_is_code_file(const struct cp_region *region);

/* Takes the place of cp_clr_threads_capture(). */
CP_CHECKED cp_status cp_clr_core_capture(struct cp_clr *clr, struct clrpeek_error *error);
