/* The addresses that a function's machine code refers to, decoded with capstone. */
#pragma once

#include "base/memory.h"

struct cp_mono_decoder;

/* Loading capstone takes milliseconds, so that is put off until a Mono is met. */
CP_CHECKED cp_status cp_mono_decoder_open(struct cp_mono_decoder **decoder,
                                          struct clrpeek_error *error);
void cp_mono_decoder_close(struct cp_mono_decoder *decoder);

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
uint64_t cp_mono_find_operand(struct cp_mono_decoder *decoder,
                              const struct cp_mono_operand_search *search, struct cp_range function,
                              unsigned depth);
