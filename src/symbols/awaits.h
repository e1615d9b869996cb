/* Where an async method is suspended, given the number in its state machine's state field.
 *
 * Roslyn and mcs both store that number just before they hand an awaiter to the builder, so the IL
 * of MoveNext gives the place and the awaiter's field, with or without symbols. */
#pragma once

#include "format/metadata.h"

struct cp_await {
    int32_t state;
    uint32_t il_offset;
    const char *awaiter; /* the name of the field; it points into the metadata */
};

/* Moves `code`, which is MoveNext's IL, past its next await. False at the end. */
bool cp_await_next(struct cp_cursor *code, const struct cp_metadata *metadata,
                   const char *state_field, struct cp_await *await);
