/* A Native AOT program. Its methods are ordinary ELF functions, so its stacks are native ones, and
 * its runtime's structures are not read. */
#pragma once

#include "runtime/backend.h"

extern const struct cp_backend cp_nativeaot_backend;
