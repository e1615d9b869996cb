/* This process as a memory source. The kernel does the copying, so a bad address is an error and
 * not a fault, even while another thread frees what is read. It is safe in a signal handler. */
#pragma once

#include "base/memory.h"

enum {
    CP_LINE_SIZE = 256,
    CP_LINE_COUNT = 16,
};

struct cp_own_memory {
    struct cp_memory memory;
    pid_t tid;
    uint64_t starts[CP_LINE_COUNT]; /* 0 where a line is empty */
    uint8_t lines[CP_LINE_COUNT][CP_LINE_SIZE];
};

void cp_own_memory_init(struct cp_own_memory *own);

static inline void *cp_own_pointer(uint64_t address)
{
    return (void *)(uintptr_t)address;
}
