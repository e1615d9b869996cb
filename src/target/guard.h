/* The reader's half of a sequence lock: a few words of a running process, such as its counts of
 * collections, and the values that they must keep. What was read before they are seen to hold is
 * good. A zeroed guard always holds. */
#pragma once

#include "target/source.h"

enum {
    CP_GUARD_WORDS_MAX = 4
};

struct cp_guard {
    size_t count;
    uint64_t addresses[CP_GUARD_WORDS_MAX];
    uint32_t values[CP_GUARD_WORDS_MAX];
};

/* Sets the values to those that the words have now. False if they cannot be read. */
CP_CHECKED bool cp_guard_arm(struct cp_guard *guard, struct cp_source *source);

/* Any thread may call it. */
bool cp_guard_holds(const struct cp_guard *guard, struct cp_source *source);
