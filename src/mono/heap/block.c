#include "mono/heap/block.h"

static bool has_all_marks(const struct cp_layout *layout, const struct cp_mono_block *block,
                          const uint8_t *marks)
{
    uint64_t count = 0;
    for (size_t i = 0; i < block->size / CP_OBJECT_ALIGNMENT / 8; i += sizeof(uint64_t))
        count += (unsigned)__builtin_popcountll(cp_load_u64(marks + i));
    return count == mono_header_field(layout, block->bytes, MONO_Block_MarkCount);
}

bool cp_mono_block_parse(const struct cp_layout *layout, bool sweep_has_begun,
                         struct cp_mono_block *block)
{
    uint64_t state = mono_header_field(layout, block->bytes, MONO_Block_State);
    block->state = (enum cp_mono_block_state)state;
    block->slot_size = mono_header_field(layout, block->bytes, MONO_Block_SlotSize);
    block->first_slot = layout->value[MONO_Block_Slots];

    /* Sweeping ends by clearing the marks, when the dead are already gone. In a program that runs,
     * that may happen between the reading of the state and of the marks. */
    const uint8_t *marks = block->bytes + layout->value[MONO_Block_Marks];
    bool marks_count = state == CP_MONO_BLOCK_MARKING ? sweep_has_begun
                       : state == CP_MONO_BLOCK_CHECKING
                           ? true
                           : state != CP_MONO_BLOCK_SWEPT && has_all_marks(layout, block, marks);
    block->marks = marks_count ? marks : NULL;
    return state <= CP_MONO_BLOCK_SWEEPING && mono_is_slot_size(layout, block->slot_size);
}

/* Only the last of the linked slots does. */
bool cp_mono_block_may_have_zero(const struct cp_layout *layout, struct cp_mono_block block,
                                 uint64_t offset, bool is_at_rest)
{
    if (block.state != CP_MONO_BLOCK_SWEPT || !is_at_rest)
        return !block.marks;
    uint64_t link = mono_header_field(layout, block.bytes, MONO_Block_FreeList) - block.address;
    for (uint64_t left = block.size / block.slot_size;
         left && link != offset && cp_fits(link, CP_POINTER_SIZE, block.size); left--)
        link = cp_load_u64(block.bytes + link) - block.address;
    return link == offset;
}
