/* Monitors, and the locks around static constructors. */
#pragma once

#include "runtime/waits.h"

extern const struct cp_wait_ops cp_clr_wait_ops;
