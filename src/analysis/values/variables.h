/* A frame's arguments and locals, with their values. */
#pragma once

#include "analysis/values/reader.h"

/* It reads numbers, strings and structs, and opens no object. */
struct cp_value_reader cp_variable_reader(struct cp_runtime *runtime);

/* Sets `record->variables`. Damage is noted as a gap; a failure is the reader's. */
CP_CHECKED cp_status cp_variables_read(struct cp_value_reader *reader, const struct cp_frame *frame,
                                       struct clrpeek_frame *record);
