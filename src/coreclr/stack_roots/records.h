/* The references that the runtime's own records on a thread's stack protect. */
#pragma once

#include "coreclr/stack_roots/scan.h"
#include "coreclr/stack_roots/trackers.h"
#include "coreclr/transitions.h"

void cp_clr_report_transition(struct cp_clr_scan *scan, const struct cp_clr_transition *transition);

/* The variables of the runtime's native code. They include the exception of each tracker. */
void cp_clr_report_gc_frames(struct cp_clr_scan *scan, const cp_clr_trackers *trackers);
