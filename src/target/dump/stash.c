#include "target/dump/stash.h"

#include <errno.h>

#include "target/ranges.h"

enum {
    STRIDE = 8 << 20 /* so much is on the disk twice, while it is moved to the core */
};

bool cp_stash_locate(const struct cp_stash *stash, struct cp_range *range, uint64_t *offset)
{
    const struct cp_stash_slot *slot = cp_ranges_from(&stash->slots, range->start);
    if (!slot)
        return false;
    bool is_inside = slot->range.start <= range->start;
    range->end = cp_min(range->end, is_inside ? slot->range.end : slot->range.start);
    *offset = slot->offset + (range->start - slot->range.start);
    return is_inside;
}

uint64_t cp_stash_shortfall(const struct cp_stash *stash, uint64_t size)
{
    uint64_t stashed = cp_min(size, cp_stash_size(stash));
    return size - stashed + cp_min(stashed, STRIDE);
}

static bool list_new_slots(const struct cp_stash *stash, const struct cp_piece *piece,
                           cp_stash_slots *added, uint64_t *file_size)
{
    for (struct cp_range part = piece->range; part.start < part.end;) {
        uint64_t offset;
        if (!cp_stash_locate(stash, &part, &offset)) {
            if (!cp_vector_push(added, ((struct cp_stash_slot){part, *file_size})))
                return false;
            *file_size += cp_range_size(part);
        }
        part = (struct cp_range){part.end, piece->range.end};
    }
    return true;
}

cp_status cp_stash_extend(struct cp_stash *stash, const cp_pieces *pieces,
                          struct clrpeek_error *error)
{
    cp_stash_slots added = {0};
    uint64_t file_size = cp_stash_size(stash), core_size = 0;
    bool has_room = true;
    CP_FOR_EACH(piece, pieces) {
        core_size += cp_piece_is_copied(piece) ? cp_range_size(piece->range) : 0;
        if (piece->origin == CP_PIECE_MEMORY)
            has_room = has_room && list_new_slots(stash, piece, &added, &file_size);
    }
    CP_AUTO_FREE struct cp_stash_slot *slots = added.items;
    if (!has_room || !cp_vector_reserve(&stash->hashes, file_size / CP_DUMP_PAGE) ||
        !cp_vector_reserve(&stash->slots, stash->slots.count + added.count))
        return cp_fail_no_memory(error);
    uint64_t needed =
        cp_max(cp_stash_shortfall(stash, core_size), file_size - cp_stash_size(stash));
    cp_status status = cp_output_reserve(stash->file, file_size, needed, error);
    if (status)
        return status;

    if (!stash->hashes.count)
        stash->key = cp_page_key_make();
    while (cp_stash_size(stash) < file_size)
        stash->hashes.items[stash->hashes.count++] = 0;
    for (size_t i = 0; i < added.count; i++)
        stash->slots.items[stash->slots.count++] = slots[i];
    cp_vector_sort(&stash->slots, cp_ranges_compare);
    return CLRPEEK_OK;
}

/* Records the page's hash, and tells whether that is news. */
static bool renew(struct cp_stash *stash, uint64_t offset, uint64_t hash)
{
    hash |= 1;
    uint64_t *known = &stash->hashes.items[offset / CP_DUMP_PAGE];
    if (*known == hash)
        return false;
    *known = hash;
    return true;
}

cp_status cp_stash_store(struct cp_stash *stash, uint64_t offset, const uint8_t *bytes, size_t size,
                         uint64_t *changed, struct clrpeek_error *error)
{
    uint64_t hashes[CP_DUMP_CHUNK / CP_DUMP_PAGE];
    size_t pages = size / CP_DUMP_PAGE;
    for (size_t i = 0; i < pages; i++)
        hashes[i] = cp_page_hash(bytes + i * CP_DUMP_PAGE, CP_DUMP_PAGE, &stash->key);
    cp_status status = CLRPEEK_OK;
    for (size_t first = 0, end; first < pages && !status; first = end + 1) {
        for (end = first; end < pages && renew(stash, offset + end * CP_DUMP_PAGE, hashes[end]);)
            end++;
        size_t start = first * CP_DUMP_PAGE, length = (end - first) * CP_DUMP_PAGE;
        status = cp_output_write(stash->file, offset + start, bytes + start, length, error);
        *changed += length;
    }
    return status;
}

struct drain {
    const struct cp_stash *stash;
    const cp_pieces *pieces;
    const struct cp_output *core;
    uint8_t *buffer;
    uint64_t written;
};

static cp_status move_chunk(struct drain *drain, uint64_t from, uint64_t to, size_t size,
                            struct clrpeek_error *error)
{
    errno = EIO; /* for a read that falls short */
    if (pread(drain->stash->file->fd, drain->buffer, size, (off_t)from) != (ssize_t)size)
        return cp_output_fail(drain->core, error);
    return cp_output_write_sparsely(drain->core, to, drain->buffer, size, &drain->written, error);
}

static cp_status move_slot(struct drain *drain, struct cp_stash_slot slot,
                           struct clrpeek_error *error)
{
    cp_status status = CLRPEEK_OK;
    for (uint64_t at = slot.range.start, end; at < slot.range.end && !status; at = end) {
        const struct cp_piece *piece = cp_ranges_from(drain->pieces, at);
        if (!piece || (at = cp_max(at, piece->range.start)) >= slot.range.end)
            break;
        end = cp_min(cp_min(piece->range.end, slot.range.end), at + CP_DUMP_CHUNK);
        if (cp_piece_needs_pause(piece))
            status = move_chunk(drain, slot.offset + (at - slot.range.start),
                                piece->offset + (at - piece->range.start), end - at, error);
    }
    return status;
}

static int compare_offsets(const void *a, const void *b)
{
    const struct cp_stash_slot *left = a, *right = b;
    return (left->offset > right->offset) - (left->offset < right->offset);
}

/* From the end, since every file system can cut a file, and drops what it has yet to write. */
cp_status cp_stash_drain(struct cp_stash *stash, const cp_pieces *pieces,
                         const struct cp_output *core, const struct cp_watch *watch,
                         uint64_t *written, struct clrpeek_error *error)
{
    CP_AUTO_FREE uint8_t *buffer = cp_dump_buffer_new();
    struct drain drain = {stash, pieces, core, buffer, 0};
    cp_status status = buffer ? CLRPEEK_OK : cp_fail_no_memory(error);
    cp_vector_sort(&stash->slots, compare_offsets);
    uint64_t total = cp_stash_size(stash), file_size = total;
    while (stash->slots.count && !status) {
        struct cp_stash_slot *last = &stash->slots.items[stash->slots.count - 1], part = *last;
        uint64_t floor = cp_align_down(file_size - 1, STRIDE);
        if (part.offset < floor) {
            part.range.start += floor - part.offset;
            part.offset = floor;
            last->range.end = part.range.start;
        } else {
            stash->slots.count--;
        }
        status = move_slot(&drain, part, error);
        if (status || part.offset > floor)
            continue;
        file_size = floor;
        status = ftruncate(stash->file->fd, (off_t)file_size)
                     ? cp_output_fail(core, error)
                     : cp_watch_report(watch, "writing the core", total - file_size, total, error);
    }
    *written += drain.written;
    return status;
}

void cp_stash_deinit(struct cp_stash *stash)
{
    cp_vector_deinit(&stash->slots);
    cp_vector_deinit(&stash->hashes);
}
