/* The addresses that a function's machine code refers to. */
#pragma once

#include "target/elf_image.h"
#include "unwind/decoder.h"

/* True ends the search. */
typedef bool cp_mono_address_test(void *context, uint64_t address);

struct cp_mono_operand_search {
    const struct cp_cpu *cpu;
    struct cp_decoder *decoder;
    struct cp_memory *memory;
    const struct cp_elf_image *image; /* addresses outside it are passed over */
    cp_mono_address_test *test;
    void *context;
    unsigned width; /* of the bytes that the instruction reads or writes, or 0 for any */
};

/* The first address in `function` that passes the test, or 0. The functions that it calls or jumps
 * to are searched afterwards, `depth` levels down. */
uint64_t cp_mono_find_operand(const struct cp_mono_operand_search *search, struct cp_range function,
                              unsigned depth);
