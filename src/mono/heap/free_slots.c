#include "mono/heap/free_slots.h"

#include "mono/heap/block.h"
#include "target/process.h"

enum {
    BLOCK_SIZE_MAX = 16 << 10,
    HEADER_MAX = 64, /* all but the marks lie within it */
    HEADERS_PER_READ = 64,
};

/* It may be wrong about a block that is being filled or swept, but only by saying yes. */
static bool may_have_room(const struct cp_layout *layout, const uint8_t *header)
{
    uint64_t state = mono_header_field(layout, header, MONO_Block_State);
    uint64_t slot_size = mono_header_field(layout, header, MONO_Block_SlotSize);
    if (state == CP_MONO_BLOCK_SWEPT || state == CP_MONO_BLOCK_MARKING)
        return mono_header_field(layout, header, MONO_Block_FreeList);
    return (mono_header_field(layout, header, MONO_Block_MarkCount) + 1) * slot_size <=
           layout->value[MONO_SIZEOF_Block] - layout->value[MONO_Block_Slots];
}

/* Appends them to `slots->gaps`, and makes them the block's. */
static bool list_gaps(const struct cp_layout *layout, const struct cp_mono_block *block,
                      struct cp_mono_free_slots *slots, struct cp_mono_open_block *open)
{
    for (uint64_t offset = block->first_slot; offset + block->slot_size <= block->size;
         offset += block->slot_size) {
        uint64_t word = cp_load_u64(block->bytes + offset), address = block->address + offset;
        if (!mono_slot_is_free(block, offset, word) &&
            (word || !cp_mono_block_may_have_zero(layout, *block, offset, true)))
            continue;
        open->free_bytes += block->slot_size;
        if (open->gap_count && slots->gaps.items[slots->gaps.count - 1].end == address)
            slots->gaps.items[slots->gaps.count - 1].end += block->slot_size;
        else if (cp_vector_push(&slots->gaps,
                                (struct cp_range){address, address + block->slot_size}))
            open->gap_count++;
        else
            return false;
    }
    return true;
}

/* The header is read before the slots, so a block that has no room by it is full for good. */
static bool read_block(struct cp_mono *mono, struct cp_mono_free_slots *slots,
                       struct cp_mono_open_block *open, bool *has_room)
{
    const struct cp_layout *layout = &mono->layout;
    uint8_t bytes[BLOCK_SIZE_MAX];
    struct cp_mono_block block = {open->address, layout->value[MONO_SIZEOF_Block], .bytes = bytes};
    struct cp_layout_reader reader = layout_reader(layout, &mono->runtime.source->memory);
    *open = (struct cp_mono_open_block){open->address, .first_gap = slots->gaps.count};
    *has_room =
        cp_read_some(&reader.bytes, block.address, bytes, sizeof(bytes)).size == block.size &&
        cp_mono_block_parse(layout, false, &block) && may_have_room(layout, bytes);
    if (!*has_room)
        return true;
    open->next = mono_header_field(layout, bytes, MONO_Block_NextFree);
    open->is_to_space = mono_header_field(layout, bytes, MONO_Block_IsToSpace);
    return list_gaps(layout, &block, slots, open);
}

static bool add_block(struct cp_mono *mono, struct cp_mono_free_slots *slots, uint64_t address)
{
    struct cp_mono_open_block open = {.address = address}, *kept;
    bool has_room;
    if (!read_block(mono, slots, &open, &has_room))
        return false;
    return !has_room || ((kept = cp_arena_copy(&slots->arena, &open, sizeof(open))) &&
                         cp_vector_push(&slots->blocks, kept));
}

bool cp_mono_free_slots_add(struct cp_mono *mono, struct cp_mono_free_slots *slots,
                            struct cp_range run)
{
    uint64_t size = mono->layout.value[MONO_SIZEOF_Block];
    while (run.start < run.end) {
        uint8_t headers[HEADERS_PER_READ][HEADER_MAX];
        struct iovec pieces[HEADERS_PER_READ];
        size_t count = cp_min(cp_range_size(run) / size, HEADERS_PER_READ);
        for (size_t i = 0; i < count; i++)
            pieces[i] = cp_process_piece(run.start + i * size, HEADER_MAX);
        ssize_t done =
            cp_process_gather(cp_process_of(mono->runtime.source),
                              (struct iovec){headers, count * HEADER_MAX}, pieces, count);
        for (size_t i = 0; i < count; i++, run.start += size) {
            bool was_read = done >= (ssize_t)((i + 1) * HEADER_MAX);
            if ((!was_read || may_have_room(&mono->layout, headers[i])) &&
                !add_block(mono, slots, run.start))
                return false;
        }
    }
    return true;
}

/* A concurrent collection takes the blocks that it means to empty out of their chains, and leaves
 * their links as they were; see sgen_evacuation_freelist_blocks. Those that stay are to-space. */
static bool link_new_blocks(struct cp_mono_free_slots *slots)
{
    CP_CLEANUP(cp_map_deinit) struct cp_map by_address = {0};
    struct cp_mono_open_block **blocks = slots->blocks.items;
    size_t first = slots->linked_count, end = slots->linked_count = slots->blocks.count;
    for (size_t i = first; i < end; i++) {
        if (!cp_map_put(&by_address, blocks[i]->address, blocks[i]))
            return false;
    }
    for (size_t i = first; i < end; i++) {
        struct cp_mono_open_block *next = cp_map_get(&by_address, blocks[i]->next);
        if (next && !next->is_behind && (blocks[i]->is_to_space || !next->is_to_space)) {
            blocks[i]->successor = next;
            next->is_behind = true;
        }
    }
    for (size_t i = first; i < end; i++) {
        if (!blocks[i]->is_behind && !cp_vector_push(&slots->fronts, blocks[i]))
            return false;
    }
    return true;
}

static bool update_front(struct cp_mono *mono, struct cp_mono_free_slots *slots,
                         struct cp_mono_open_block *front, cp_range_set *filled, bool *has_room)
{
    struct cp_mono_open_block before = *front;
    if (!read_block(mono, slots, front, has_room))
        return false;
    if (front->free_bytes == before.free_bytes) {
        slots->gaps.count = front->first_gap;
        front->first_gap = before.first_gap;
        front->gap_count = before.gap_count;
    } else if (!cp_range_set_add(
                   filled,
                   (struct cp_range){front->address,
                                     front->address + mono->layout.value[MONO_SIZEOF_Block]})) {
        return false;
    }
    if (*has_room && front->next == before.next)
        front->successor = before.successor;
    else if (before.successor)
        return cp_vector_push(&slots->fronts, before.successor);
    return true;
}

bool cp_mono_free_slots_update(struct cp_mono *mono, struct cp_mono_free_slots *slots,
                               cp_range_set *filled)
{
    if (!link_new_blocks(slots))
        return false;
    size_t kept = 0;
    for (size_t i = 0; i < slots->fronts.count; i++) {
        struct cp_mono_open_block *front = slots->fronts.items[i];
        bool has_room;
        if (!update_front(mono, slots, front, filled, &has_room))
            return false;
        if (has_room)
            slots->fronts.items[kept++] = front;
    }
    slots->fronts.count = kept;
    return true;
}

bool cp_mono_free_slots_list(const struct cp_mono_free_slots *slots, cp_range_set *gaps)
{
    CP_FOR_EACH(block, &slots->blocks) {
        for (size_t i = 0; i < (*block)->gap_count; i++) {
            if (!cp_range_set_add(gaps, slots->gaps.items[(*block)->first_gap + i]))
                return false;
        }
    }
    return cp_range_set_normalise(gaps);
}

void cp_mono_free_slots_deinit(struct cp_mono_free_slots *slots)
{
    cp_arena_deinit(&slots->arena);
    cp_vector_deinit(&slots->blocks);
    cp_vector_deinit(&slots->fronts);
    cp_vector_deinit(&slots->gaps);
    slots->linked_count = 0;
}
