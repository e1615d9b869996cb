/* A block of SGen's major heap: a header, and then slots of one size. It mirrors MSBlockInfo in
 * sgen/sgen-marksweep.c. A free slot links to the next, once the block has been swept. Until then
 * only the marks tell the living from the dead. */
#pragma once

#include "layout/mono_layout.h"
#include "runtime/heap_scanner.h"

enum cp_mono_block_state {
    CP_MONO_BLOCK_SWEPT,
    CP_MONO_BLOCK_MARKING,
    CP_MONO_BLOCK_CHECKING,
    CP_MONO_BLOCK_UNSWEPT,
    CP_MONO_BLOCK_SWEEPING,
};

/* Start with `address`, `size` and all of its `bytes`. */
struct cp_mono_block {
    uint64_t address, size;
    const uint8_t *bytes;
    uint64_t slot_size, first_slot;
    enum cp_mono_block_state state;
    const uint8_t *marks; /* NULL unless they tell the living from the dead */
};

/* Fills in the rest. False if the header is damaged. */
bool cp_mono_block_parse(const struct cp_layout *layout, bool sweep_has_begun,
                         struct cp_mono_block *block);

/* Whether the slot at `offset`, which starts with a zero, is free. Otherwise it was overwritten. */
bool cp_mono_block_may_have_zero(const struct cp_layout *layout, struct cp_mono_block block,
                                 uint64_t offset, bool is_at_rest);

/* The same for any other slot, which starts with `word`. */
static CP_ALWAYS_INLINE bool mono_slot_is_free(const struct cp_mono_block *block, uint64_t offset,
                                               uint64_t word)
{
    uint64_t bit = offset / CP_OBJECT_ALIGNMENT;
    return block->marks ? !(block->marks[bit / 8] >> (bit % 8) & 1)
                        : word - block->address < block->size;
}

static inline uint64_t mono_header_field(const struct cp_layout *layout, const uint8_t *header,
                                         unsigned field)
{
    uint64_t value = 0;
    memcpy(&value, header + layout->value[field], layout->width[field]);
    return layout_extract(layout, field, value);
}

static inline bool mono_is_slot_size(const struct cp_layout *layout, uint64_t size)
{
    return size >= layout->value[MONO_SIZEOF_Object] && size % CP_OBJECT_ALIGNMENT == 0 &&
           size <= layout->value[MONO_SIZEOF_Block] / 2;
}
