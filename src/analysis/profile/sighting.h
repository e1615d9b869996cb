/* The target is read a little after a sample was taken, and code may have been replaced between. */
#pragma once

#include <stdbool.h>

#include "base/clock.h"

enum {
    /* Code must return and be unloaded, and other code be loaded or compiled in its place. */
    CP_QUICKEST_REPLACEMENT = CP_MILLISECOND,
    /* The same, and back again. */
    CP_QUICKEST_RETURN = 10 * CP_MILLISECOND,
    /* Code that has stayed for this long is not of the kind that comes and goes. */
    CP_SETTLED = CP_SECOND,
};

/* Whether what is at an address now, and was first seen there at `since_ns`, was there for a
 * sample. */
static inline bool cp_was_there(uint64_t since_ns, uint64_t sample_ns)
{
    return since_ns + CP_SETTLED <= sample_ns || (since_ns <= sample_ns + CP_QUICKEST_REPLACEMENT &&
                                                  cp_now() <= sample_ns + CP_QUICKEST_RETURN);
}
