/* The system's side of a process as JSON, which is one form for an answer and for a core's note. */
#pragma once

#include <clrpeek/system.h>
#include <jansson.h>

/* Such as "tcp". */
const char *cp_descriptor_kind_name(enum clrpeek_descriptor_kind kind);

/* Each gives NULL if memory runs out. */
json_t *cp_descriptor_value(const struct clrpeek_descriptor *descriptor);
json_t *cp_system_value(const struct clrpeek_system *system);
