#pragma once

#include "records/records.h"

/* Adds `threads` to the answer, and `groups` if there are any. */
void stacks_write_json(struct cp_sink *out, const struct clrpeek_stacks *stacks,
                       bool with_messages);
