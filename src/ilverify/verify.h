/* Verifying one assembly. */
#pragma once

#include <clrpeek/verify_il.h>

#include "symbols/references.h"

/* `references` has the assembly, and the folders to search. Of `options`, the flags and the pattern
 * are read. The report borrows nothing. */
CP_CHECKED cp_status cp_il_verify(struct cp_assembly *assembly, struct cp_references *references,
                                  const struct clrpeek_verify_il_options *options,
                                  const struct clrpeek_il_report **report,
                                  struct clrpeek_error *error);

void cp_il_report_free(const struct clrpeek_il_report *report);
