/* Where an async method is suspended, given the number in its state machine's state field.
 *
 * Roslyn and mcs both store that number just before they hand an awaiter to the builder, so the IL
 * of MoveNext gives the place and the awaiter's field, with or without symbols. A runtime-async
 * method has no state machine: each of its awaits is a call of a method of AsyncHelpers. */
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

/* The same for a task of F#, which gives no awaiter. */
bool cp_resumption_next(struct cp_cursor *code, const struct cp_metadata *metadata,
                        const char *state_field, struct cp_await *await);

enum {
    CP_NO_LOCAL = UINT16_MAX
};

struct cp_runtime_await {
    uint32_t il_offset;     /* of the helper's call */
    uint32_t awaiter_local; /* that holds a custom awaiter, or CP_NO_LOCAL for a task */
};

bool cp_is_runtime_async(const struct cp_metadata *metadata, uint32_t method);

/* Takes a TypeDef or a TypeRef. */
bool cp_is_async_helpers(const struct cp_metadata *metadata, uint32_t type);

/* Moves `code`, which is a runtime-async method's IL, past its next await. False at the end. */
bool cp_runtime_await_next(struct cp_cursor *code, const struct cp_metadata *metadata,
                           struct cp_runtime_await *await);
