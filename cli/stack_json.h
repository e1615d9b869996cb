#pragma once

#include "stack_groups.h"

/* Adds `threads` to the answer, and `groups` unless that is NULL. */
void stacks_write_json(const struct clrpeek_stacks *stacks, const struct stack_groups *groups);
