/* Managed strings. */
#pragma once

#include "coreclr/state.h"

/* As UTF-8 in the snapshot's arena. One longer than `limit` characters is cut, and ends in "…".
 * NULL for a null reference, and on failure, which the reader latches. */
const char *cp_clr_string_read(struct cp_clr *clr, struct cp_layout_reader *reader, uint64_t object,
                               uint32_t limit);
