/* Telling a filter from the other funclets, by its method's exception clauses. */
#pragma once

#include "coreclr/code.h"

bool cp_clr_code_is_filter(struct cp_layout_reader *reader, const struct cp_clr_code *code);
