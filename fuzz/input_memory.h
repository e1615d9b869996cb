/* An address space that holds the input, from address 0. */
#pragma once

#include "base/memory.h"

struct input {
    struct cp_memory memory;
    struct cp_span bytes;
};

static inline cp_status read_input(struct cp_memory *memory, uint64_t address, void *buffer,
                                   size_t size, size_t *done)
{
    struct cp_span rest =
        cp_span_from(CP_CONTAINER_OF(memory, struct input, memory)->bytes, address);
    *done = cp_min(size, rest.size);
    if (*done)
        memcpy(buffer, rest.data, *done);
    return *done == size ? CLRPEEK_OK : CLRPEEK_UNMAPPED;
}
