/* A target's memory, with the addresses put back that the loader wrote to pages which a core leaves
 * out. Code that is acted out reads them from its global offset table. */
#pragma once

#include "target/source.h"

struct cp_relocated_memory {
    struct cp_memory memory;
    struct cp_memory *inner;
    struct cp_source *source;
};

struct cp_relocated_memory cp_relocated_memory_over(struct cp_memory *inner,
                                                    struct cp_source *source);
