#pragma once

#include <jansson.h>

#include "stacks/stack_groups.h"

json_t *frame_value(const struct clrpeek_frame *frame);

/* Adds `threads` to the answer, and `groups` unless that is NULL. */
void stacks_write_json(const struct clrpeek_stacks *stacks, const struct stack_groups *groups,
                       bool with_messages);
