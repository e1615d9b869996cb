/* The back end for Mono 6. */
#pragma once

#include "runtime/backend.h"

extern const struct cp_backend cp_mono_backend;
