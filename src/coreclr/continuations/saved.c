#include "coreclr/continuations/saved.h"

#include "coreclr/bounds.h"

enum {
    VARIABLE_BIAS = 6, /* makes room for the hidden variables, whose numbers are negative */
};

/* The sign is the lowest bit. */
static uint32_t read_delta(struct cp_bits *bits)
{
    uint32_t stored = cp_clr_nibbles_read(bits);
    return stored & 1 ? -(stored >> 1) : stored >> 1;
}

/* All points come first, each with its count of variables. The variables follow in that order. */
struct cp_clr_saved_variables cp_clr_saved_variables_at(struct cp_span bytes,
                                                        uint32_t native_offset)
{
    struct cp_clr_saved_variables all = {.bits = cp_bits_over(bytes)};
    uint32_t point_count = cp_clr_nibbles_read(&all.bits);
    cp_clr_nibbles_read(&all.bits); /* the count of all variables */

    bool is_found = false;
    uint64_t earlier = 0;
    for (uint32_t i = 0, offset = 0; i < point_count && !all.bits.failed; i++) {
        offset += read_delta(&all.bits);
        uint32_t count = cp_clr_nibbles_read(&all.bits);
        if (is_found)
            continue;
        is_found = offset == native_offset;
        if (is_found)
            all.remaining = count;
        else
            earlier += count;
    }
    all.bits.failed |= !is_found;
    for (; earlier && !all.bits.failed; earlier--) {
        cp_clr_nibbles_read(&all.bits);
        cp_clr_nibbles_read(&all.bits);
    }
    return all;
}

bool cp_clr_saved_variables_next(struct cp_clr_saved_variables *all,
                                 struct cp_clr_saved_variable *saved)
{
    if (!all->remaining)
        return false;
    all->remaining--;
    saved->variable = (int32_t)(cp_clr_nibbles_read(&all->bits) - VARIABLE_BIAS);
    saved->offset = cp_clr_nibbles_read(&all->bits);
    return !all->bits.failed;
}
