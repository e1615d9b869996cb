/* The loops over SGen's objects. They run on several threads, and read nothing of the back end's
 * state but the layout. */
#include "mono/globals.h"
#include "mono/heap/block.h"
#include "mono/heap/heap.h"

enum {
    PREFETCH_DISTANCE = 2048
};

struct walk {
    struct cp_scanner *scanner;
    const struct cp_layout *layout;
    uint64_t tags; /* the bits of a type word that may be marks: none outside a collection */
    uint32_t string_length, array_bounds, array_length, array_header;
    uint64_t previous; /* the last sound object */
};

struct object {
    const struct cp_cached_type *type;
    uint64_t size, length;
};

/* `bytes` holds the `room` bytes that the object may fill, or an array's header if that is less.
 * The size may be more than the room. */
static CP_ALWAYS_INLINE struct object measure_as(const struct walk *walk,
                                                 const struct cp_cached_type *type,
                                                 const uint8_t *bytes, uint64_t room)
{
    uint64_t size = type->base_size, length = 0;
    if (type->flags) {
        if (type->flags & CP_HEAP_TYPE_STRING) {
            length = size <= room ? cp_load_u32(bytes + walk->string_length) : 0;
        } else if (walk->array_header <= room) {
            length = cp_load_u32(bytes + walk->array_length);
            if (!cp_load_u64(bytes + walk->array_bounds))
                size = walk->array_header;
        }
        size += length * type->element_size;
    }
    return (struct object){type, cp_align_up(size, CP_OBJECT_ALIGNMENT), length};
}

/* The type is NULL if `word` is none. */
static CP_ALWAYS_INLINE struct object measure(const struct walk *walk, uint64_t word,
                                              const uint8_t *bytes, uint64_t room)
{
    word &= ~walk->tags;
    const struct cp_cached_type *type =
        word & CP_MONO_TAGS ? NULL : cp_scanner_type(walk->scanner, word);
    return CP_UNLIKELY(!type) ? (struct object){0} : measure_as(walk, type, bytes, room);
}

static CP_ALWAYS_INLINE bool is_sound(struct object object, uint64_t room)
{
    return object.type && object.size <= room;
}

static CP_ALWAYS_INLINE const uint8_t *header_at(const struct walk *walk, uint64_t address,
                                                 uint64_t room)
{
    return cp_scanner_bytes(walk->scanner, address, cp_min(room, walk->array_header));
}

/* Whether `word` may be a sound vtable, of which a core has left out too much. */
static bool is_missing_type(const struct walk *walk, uint64_t word)
{
    struct cp_runtime *runtime = walk->scanner->heap->runtime;
    if (runtime->source->live || word & CP_MONO_TAGS ||
        !cp_mono_is_writable(mono_of(runtime), word))
        return false;
    struct cp_layout_reader reader = layout_reader(walk->layout, &runtime->source->memory);
    uint64_t klass = layout_read(&reader, word, MONO_VTable_Class);
    layout_pointer(&reader, layout_read(&reader, klass, MONO_Class_Supertypes));
    return reader.bytes.status == CLRPEEK_NOT_DUMPED || reader.bytes.status == CLRPEEK_TRUNCATED;
}

static struct cp_heap_damage damage_of(const struct walk *walk, struct object object, uint64_t word,
                                       struct cp_range range)
{
    if (object.type)
        return (struct cp_heap_damage){range, CP_DAMAGE_SIZE, object.size, walk->previous};
    bool missing = is_missing_type(walk, word);
    return (struct cp_heap_damage){range, missing ? CP_DAMAGE_UNREADABLE : CP_DAMAGE_TYPE_WORD,
                                   word, walk->previous};
}

static void report_unreadable(const struct walk *walk, struct cp_range range)
{
    cp_scanner_report(walk->scanner,
                      &(struct cp_heap_damage){range, CP_DAMAGE_UNREADABLE, 0, walk->previous});
}

/* ---- The nursery ---- */

/* Where the next sound object starts, or `end`. */
static uint64_t resynchronise(const struct walk *walk, uint64_t address, uint64_t end)
{
    while ((address += CP_OBJECT_ALIGNMENT) < end) {
        const uint8_t *bytes = header_at(walk, address, end - address);
        if (!bytes)
            return address;
        uint64_t word = cp_load_u64(bytes);
        if (word && !cp_heap_range_at(walk->scanner->heap, word) &&
            is_sound(measure(walk, word, bytes, end - address), end - address))
            return address;
    }
    return end;
}

/* What a collection has copied keeps its place, and all but its type word. It is counted where it
 * has gone. */
static struct object measure_copied(const struct walk *walk, uint64_t word, const uint8_t *bytes,
                                    uint64_t room)
{
    struct cp_reader reader = cp_reader_over(&walk->scanner->heap->runtime->source->memory);
    return measure(walk, cp_read_pointer(&reader, word & ~walk->tags), bytes, room);
}

/* With MONO_GC_DEBUG=nursery-canaries these letters follow each object, starting in its padding. */
static bool is_canary(uint64_t word)
{
    uint64_t rest = cp_load_u64((const uint8_t *)"koupepia");
    while (rest && rest != word)
        rest >>= 8;
    return rest;
}

/* Returns where to go on. */
static uint64_t step_over(struct walk walk, uint64_t address, uint64_t end)
{
    const uint8_t *bytes = header_at(&walk, address, end - address);
    if (!bytes) {
        uint64_t next = cp_scanner_skip_unreadable(walk.scanner, address, end);
        next = next < end ? resynchronise(&walk, next - CP_OBJECT_ALIGNMENT, end) : end;
        report_unreadable(&walk, (struct cp_range){address, next});
        return next;
    }
    uint64_t word = cp_load_u64(bytes);
    if (is_canary(word))
        return address + CP_OBJECT_ALIGNMENT;
    bool copied = word & walk.tags & CP_MONO_TAG_FORWARDED;
    struct object object = copied ? measure_copied(&walk, word, bytes, end - address)
                                  : measure(&walk, word, bytes, end - address);
    if (is_sound(object, end - address)) {
        walk.scanner->free_bytes += object.size;
        return address + object.size;
    }
    struct cp_heap_damage damage = damage_of(&walk, object, word, (struct cp_range){address, end});
    damage.range.end = resynchronise(&walk, address, end);
    cp_scanner_report(walk.scanner, &damage);
    return damage.range.end;
}

static CP_ALWAYS_INLINE void scan_packed(struct walk walk, enum cp_scan_mode mode, uint64_t address,
                                         uint64_t end)
{
    struct cp_scanner *scanner = walk.scanner;
    while (address < end && !scanner->stopped) {
        const uint8_t *bytes = header_at(&walk, address, end - address);
        uint64_t word = bytes ? cp_load_u64(bytes) : CP_MONO_TAG_FORWARDED;
        if (!word) {
            scanner->free_bytes += CP_OBJECT_ALIGNMENT;
            address += CP_OBJECT_ALIGNMENT;
            continue;
        }
        struct object object = {0};
        if (!(word & CP_MONO_TAG_FORWARDED))
            object = measure(&walk, word, bytes, end - address);
        if (CP_UNLIKELY(!is_sound(object, end - address))) {
            address = step_over(walk, address, end);
            continue;
        }
        if (!(object.type->flags & CP_HEAP_TYPE_FREE))
            walk.previous = address;
        cp_scanner_add(scanner, mode, object.type, address, object.size, object.length);
        address += object.size;
    }
}

/* ---- Blocks ---- */

/* All bytes of a block are in the window. No object leaves its slot, so the window stays put. */

/* Neighbours that one overrun has damaged are reported together. */
static void close_damage(struct cp_scanner *scanner, struct cp_heap_damage *damage)
{
    if (damage->range.end)
        cp_scanner_report(scanner, damage);
    damage->range.end = 0;
}

static void add_damage(struct cp_scanner *scanner, struct cp_heap_damage *open,
                       struct cp_heap_damage damage)
{
    bool unreadable = damage.kind == CP_DAMAGE_UNREADABLE;
    if (open->range.end == damage.range.start &&
        unreadable == (open->kind == CP_DAMAGE_UNREADABLE)) {
        open->range.end = damage.range.end;
    } else {
        close_damage(scanner, open);
        *open = damage;
    }
}

/* Nearly all of a census is spent here, in a loop that calls nothing and so keeps all in registers.
 * It returns the offset of the first slot that is not a sound object of a known type. */
static __attribute__((noinline)) uint64_t
count_full_slots(struct walk walk, struct cp_mono_block block, uint64_t offset, uint64_t end)
{
    struct cp_tally *census = walk.scanner->census;
    const uint8_t *bytes = block.bytes + offset, *last = block.bytes + end - block.slot_size;
    for (; bytes <= last; bytes += block.slot_size) {
        __builtin_prefetch(bytes + PREFETCH_DISTANCE);
        uint64_t word = cp_load_u64(bytes);
        const struct cp_cached_type *type = cp_scanner_cache_entry(walk.scanner, word);
        if (type->id != word || !type->base_size)
            break;
        uint64_t size = measure_as(&walk, type, bytes, block.slot_size).size;
        if (size > block.slot_size)
            break;
        census[type->index].count++;
        census[type->index].bytes += size;
    }
    return (uint64_t)(bytes - block.bytes);
}

/* Walks the slots that lie between two offsets. */
static CP_ALWAYS_INLINE void scan_slots(struct walk *walk, enum cp_scan_mode mode,
                                        struct cp_mono_block block, uint64_t offset, uint64_t end,
                                        struct cp_heap_damage *damage)
{
    struct cp_scanner *scanner = walk->scanner;
    uint64_t room = block.slot_size, free_slots = 0;
    for (; offset + room <= end; offset += room) {
        if (mode == CP_SCAN_CENSUS && !block.marks &&
            walk->previous == block.address + offset - room) {
            offset = count_full_slots(*walk, block, offset, end);
            walk->previous = block.address + offset - room;
            if (offset + room > end)
                break;
        }
        const uint8_t *bytes = block.bytes + offset;
        uint64_t word = cp_load_u64(bytes), address = block.address + offset;
        if (mono_slot_is_free(&block, offset, word) ||
            (word & walk->tags & CP_MONO_TAG_FORWARDED) ||
            (CP_UNLIKELY(!word) &&
             cp_mono_block_may_have_zero(walk->layout, block, offset,
                                         scanner->heap->state == CP_HEAP_AT_REST))) {
            free_slots++;
            continue;
        }
        struct object object = measure(walk, word, bytes, room);
        if (CP_UNLIKELY(!is_sound(object, room))) {
            struct walk copy = *walk;
            add_damage(scanner, damage,
                       damage_of(&copy, object, word, (struct cp_range){address, address + room}));
            continue;
        }
        walk->previous = address;
        cp_scanner_add(scanner, mode, object.type, address, object.size, object.length);
    }
    scanner->free_bytes += free_slots * room;
}

/* What is in a slot that was free in the heap's stop has come later. */
static CP_ALWAYS_INLINE void scan_block(struct walk *walk, enum cp_scan_mode mode,
                                        struct cp_mono_block block, uint64_t from,
                                        struct cp_heap_damage *damage)
{
    const cp_range_set *unused = &walk->scanner->heap->unused;
    uint64_t offset = from > block.address ? from - block.address : block.first_slot;
    size_t next = cp_ranges_search(unused->items, unused->count, sizeof(*unused->items),
                                   block.address + offset);
    for (;; next++) {
        bool is_last =
            next == unused->count || unused->items[next].start >= block.address + block.size;
        struct cp_range gap =
            is_last ? (struct cp_range){block.address + block.size, 0} : unused->items[next];
        scan_slots(walk, mode, block, offset, cp_max(gap.start, block.address) - block.address,
                   damage);
        if (is_last)
            return;
        walk->scanner->free_bytes += cp_range_size(gap);
        offset = cp_min(gap.end - block.address, block.size);
    }
}

static CP_ALWAYS_INLINE void scan_blocks(struct walk walk, enum cp_scan_mode mode,
                                         const struct cp_heap_range *range, uint64_t from)
{
    struct cp_scanner *scanner = walk.scanner;
    uint64_t size = walk.layout->value[MONO_SIZEOF_Block];
    struct cp_heap_damage damage = {0};
    for (uint64_t address = cp_align_down(from, size);
         address < range->range.end && !scanner->stopped; address += size) {
        struct cp_mono_block block = {address, size,
                                      .bytes = cp_scanner_bytes(scanner, address, size)};
        if (block.bytes && cp_mono_block_parse(walk.layout, range->detail, &block))
            scan_block(&walk, mode, block, from, &damage);
        else
            add_damage(scanner, &damage,
                       (struct cp_heap_damage){{address, address + size},
                                               block.bytes ? CP_DAMAGE_SIZE : CP_DAMAGE_UNREADABLE,
                                               block.slot_size,
                                               walk.previous});
    }
    close_damage(scanner, &damage);
}

/* ---- Large objects ---- */

static void scan_large(struct walk walk, const struct cp_heap_range *range)
{
    struct cp_scanner *scanner = walk.scanner;
    uint64_t address = range->range.start, room = range->range.end - address;
    if (range > scanner->heap->ranges.items && range[-1].form == CP_MONO_RANGE_LARGE &&
        address - range[-1].range.end < 2 * walk.layout->value[MONO_SIZEOF_LargeChunk])
        walk.previous = range[-1].range.start;
    const uint8_t *bytes = header_at(&walk, address, room);
    if (!bytes) {
        report_unreadable(&walk, range->range);
        return;
    }
    uint64_t word = cp_load_u64(bytes);
    struct object object = measure(&walk, word, bytes, room);
    if (is_sound(object, room)) {
        cp_scanner_add(scanner, scanner->mode, object.type, address, object.size, object.length);
    } else {
        struct cp_heap_damage damage = damage_of(&walk, object, word, range->range);
        cp_scanner_report(scanner, &damage);
    }
}

static CP_ALWAYS_INLINE void scan_small(struct walk walk, enum cp_scan_mode mode,
                                        const struct cp_heap_range *range, uint64_t from)
{
    if (range->form == CP_MONO_RANGE_BLOCKS)
        scan_blocks(walk, mode, range, from);
    else
        scan_packed(walk, mode, from, range->range.end);
}

void cp_mono_heap_scan(struct cp_scanner *scanner, const struct cp_heap_range *range, uint64_t from)
{
    const struct cp_layout *layout = &mono_of(scanner->heap->runtime)->layout;
    struct walk walk = {
        .scanner = scanner,
        .layout = layout,
        .tags = scanner->heap->state == CP_HEAP_COLLECTING ? CP_MONO_TAGS : 0,
        .string_length = (uint32_t)layout->value[MONO_String_Length],
        .array_bounds = (uint32_t)layout->value[MONO_Array_Bounds],
        .array_length = (uint32_t)layout->value[MONO_Array_Length],
        .array_header = (uint32_t)layout->value[MONO_Array_Elements],
    };
    if (range->form == CP_MONO_RANGE_UNUSED)
        scanner->free_bytes += range->range.end - from;
    else if (range->form == CP_MONO_RANGE_LARGE)
        scan_large(walk, range);
    else if (scanner->mode == CP_SCAN_CENSUS)
        scan_small(walk, CP_SCAN_CENSUS, range, from);
    else if (scanner->mode == CP_SCAN_OBJECTS)
        scan_small(walk, CP_SCAN_OBJECTS, range, from);
    else
        scan_small(walk, CP_SCAN_EDGES, range, from);
}
