/* The parts of the x86-64 table that describe managed code. */
#pragma once

#include "arch/gcinfo_encoding.h"
#include "arch/mono_calls.h"

extern const struct cp_gcinfo_encoding cp_gcinfo_x86_64;
extern const struct cp_call_convention cp_calls_x86_64;
extern const struct cp_mono_convention cp_mono_calls_x86_64;
