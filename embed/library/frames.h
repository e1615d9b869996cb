/* Naming a frame of the current thread, and handing it to the host. */
#pragma once

#include <clrpeek/embed.h>

#include "library/process.h"

struct cp_frame_sink {
    uint64_t flags; /* of struct clrpeek_embed_walk_options */
    struct cp_memory *memory;
    clrpeek_embed_visitor *visit;
    void *context;
};

/* `frame` has its place, flags and a first guess at its kind. `registers` may be NULL. For an
 * interpreted method, `code` has only `owner` and `domain`. Gives the visitor's result. */
int cp_frame_deliver(const struct cp_frame_sink *sink, struct clrpeek_frame frame,
                     const struct cp_mono_code *code, const struct cp_registers *registers);
