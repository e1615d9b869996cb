/* Which methods of an assembly a frame's text can mean.
 *
 * Runtimes spell one method in several ways, and each drops something: namespaces, generic
 * arguments or parameter names. So the text is checked against each signature for whatever it does
 * say, and more than one method may fit. */
#pragma once

#include "base/map.h"
#include "base/text.h"
#include "format/metadata.h"
#include "symbols/traces/frame_text.h"

/* An assembly's types by name. Set `metadata` in a zeroed one; it is filled on first use. */
struct cp_type_index {
    const struct cp_metadata *metadata;
    bool filled;
    struct cp_map types;
    struct cp_arena arena;
};

void cp_type_index_deinit(struct cp_type_index *index);

/* Calls `visit` with the token of each method that fits. */
void cp_frame_match(struct cp_type_index *index, const struct cp_frame_text *frame,
                    void (*visit)(void *context, uint32_t method), void *context);

/* The method whose IL the frame's offset counts in. For an async method, and on .NET for an
 * iterator, that is one of its state machine. 0 if that cannot be found. */
uint32_t cp_frame_body(struct cp_type_index *index, const struct cp_frame_text *frame,
                       uint32_t method);
