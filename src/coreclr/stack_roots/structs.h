/* The fields of a loaded struct: for its references, and for how it is passed. */
#pragma once

#include "arch/cpu_choice.h"
#include "coreclr/stack_roots/scan.h"
#include "runtime/values.h"

/* CP_WORD_PADDING for a struct, and for what is not known. */
enum cp_word_class cp_clr_scalar_class(enum cp_slot_kind kind);

CP_CHECKED cp_status cp_clr_struct_passing(struct cp_clr *clr, struct cp_slot slot,
                                           struct cp_call_shape *shape,
                                           struct clrpeek_error *error);

/* Reports a word if its class is that of a reference. */
void cp_clr_report_word(struct cp_clr_scan *scan, uint64_t address, enum cp_word_class class_);

/* Reports the references in an unboxed struct of that type. */
void cp_clr_report_struct(struct cp_clr_scan *scan, uint64_t type, uint64_t address);
