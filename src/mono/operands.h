/* The addresses that a function's machine code refers to. */
#pragma once

#include "unwind/decoder.h"

/* True ends the search. */
typedef bool cp_mono_address_test(void *context, uint64_t address);

struct cp_mono_operand_search {
    struct cp_memory *memory;
    struct cp_range image; /* addresses outside it are passed over */
    cp_mono_address_test *test;
    void *context;
    unsigned width; /* of the bytes that the instruction reads or writes, or 0 for any */
};

/* The first address in `function` that passes the test, or 0. The functions that it calls or jumps
 * to are searched afterwards, `depth` levels down. */
uint64_t cp_mono_find_operand(struct cp_decoder *decoder,
                              const struct cp_mono_operand_search *search, struct cp_range function,
                              unsigned depth);
