/* Without --debug, Mono gives every frame of a `new StackTrace()` the offset 0, and prints it like
 * an exception's. Only the code of the innermost frame tells the two apart. */
#pragma once

#include "symbols/assembly.h"

/* Whether a method makes a StackTrace, by itself or through a few calls within its assembly. */
bool cp_takes_stack_trace(const struct cp_assembly *assembly, uint32_t method);
