/* Finding the runtime's variables, which it does not export. */
#pragma once

#include "mono/operands.h"
#include "mono/state.h"

/* The ways to find one variable, tried in this order. Each may be left out. Whatever the way, an
 * address counts only if it passes the test. */
struct cp_mono_clues {
    const char *symbol;   /* its name, where the runtime has a symbol table or a debug file */
    const char *accessor; /* an exported function that refers to it */
    unsigned depth;       /* how many levels of the accessor's callees to search too */
    bool by_shape;        /* try each word of the runtime's data, so the test must be quick */
    cp_mono_address_test *test;
    void *context;
    unsigned width; /* with which the accessor reads it, where that tells it from others; or 0 */
    /* Picks words to try by shape before all others, from a copy of the data that ends with the
     * word. It may be NULL. */
    bool (*is_likely)(struct cp_span data);
};

/* The variable's address, or 0. */
uint64_t cp_mono_find_global(struct cp_mono *mono, const struct cp_mono_clues *clues);

/* The runtime's .data and .bss. */
static inline struct cp_range mono_data_range(const struct cp_mono *mono)
{
    const struct cp_elf_image *image = &mono->runtime.identity.image;
    return (struct cp_range){cp_align_up(image->data.start, CP_POINTER_SIZE), image->range.end};
}

/* Whether `address` lies in a mapping that can be written. It reads nothing of the target, so it
 * spares a test most of its reads. */
bool cp_mono_is_writable(const struct cp_mono *mono, uint64_t address);
