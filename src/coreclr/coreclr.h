/* The back end for .NET's runtime, CoreCLR. */
#pragma once

#include "runtime/backend.h"

extern const struct cp_backend cp_coreclr_backend;
