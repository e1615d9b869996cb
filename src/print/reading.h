/* Amounts as people write them: the reverse of amounts.c. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Each reads one amount above 0 and moves `*text` past it, or is false and may leave it anywhere. A
 * number may have a fraction, and the case of a unit does not matter. */

/* Such as "90" or "12.5". */
bool cp_take_number(const char **text, double *number);

/* Such as "500MB", "1.5G" or "2GiB", in powers of 1024. It needs a unit. */
bool cp_take_size(const char **text, uint64_t *bytes);

/* Such as "250ms", "30s", "10m", "10min" or "2h". It needs a unit. */
bool cp_take_duration(const char **text, uint64_t *microseconds);
