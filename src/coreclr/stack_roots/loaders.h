/* Running code keeps itself loaded: its dynamic method, or its collectible load context. */
#pragma once

#include "coreclr/stack_roots/scan.h"

/* Each accepts 0. */
void cp_clr_report_method_loader(struct cp_clr_scan *scan, uint64_t method);
void cp_clr_report_type_loader(struct cp_clr_scan *scan, uint64_t type);
