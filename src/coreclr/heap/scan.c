/* The loop over a region or segment, in which each object follows the last. */
#include "coreclr/heap/parts.h"
#include "runtime/heap_scanner.h"
#include "target/ranges.h"

enum {
    HEADER_SIZE = 2 * CP_POINTER_SIZE, /* the type word and the length */
    /* How many objects in a row show that the walk is back on track. */
    PROOF_LENGTH = 2,
    /* A word that is no type costs a read of the target, so a guess tries only so many. */
    GUESSED_WORDS_MAX = 64,
    PREFETCH_DISTANCE = 2048,
};

/* Linux maps nothing outside it. */
static const struct cp_range MAPPABLE = {0x10000, UINT64_C(1) << 56};

/* Objects without a gap: part of a range, up to where a thread is to allocate next. */
struct stretch {
    uint64_t address, end; /* what is left of it */
    uint64_t limit;        /* the walk lists no object that starts here or later */
    uint64_t previous;
    uint64_t type_mask, length_offset, smallest_size;
};

/* Walks the objects whose headers are in the window. False if it met something else. */
static CP_ALWAYS_INLINE bool walk_window(struct cp_scanner *scanner, struct stretch *stretch,
                                         const enum cp_scan_mode mode)
{
    const struct stretch fixed = *stretch;
    const uint64_t window_address = scanner->window_address;
    const uint8_t *const window = scanner->window.data;
    const uint64_t end = fixed.end - window_address;
    const uint64_t last =
        cp_min(fixed.limit - window_address - 1, scanner->window.size - HEADER_SIZE);
    uint64_t at = fixed.address - window_address, previous = fixed.previous;
    bool is_sound = true;
    while (at <= last) {
        __builtin_prefetch(window + at + PREFETCH_DISTANCE);
        uint64_t word = cp_load_u64(window + at);
        const struct cp_cached_type *type = cp_scanner_cache_entry(scanner, word);
        if (CP_UNLIKELY(type->id != (word & fixed.type_mask)) &&
            !(is_sound = (type = cp_scanner_load_type_at(scanner, word & fixed.type_mask, at))))
            break;

        /* A branch is faster than arithmetic here: the next address need not wait for it. */
        uint64_t length = 0, size = type->base_size, next = at + size;
        if (type->element_size) {
            length = cp_load_u32(window + at + fixed.length_offset);
            size = cp_max(size + length * type->element_size, fixed.smallest_size);
            next = at + cp_align_up(size, CP_OBJECT_ALIGNMENT);
        }
        if (CP_UNLIKELY(!(is_sound = next <= end)))
            break;
        previous = window_address + at;
        at = next;
        cp_scanner_add(scanner, mode, type, previous, size, length);
        if (mode == CP_SCAN_EDGES && CP_UNLIKELY(scanner->window_address != window_address))
            break;
    }
    stretch->address = window_address + at;
    stretch->previous = previous;
    return is_sound;
}

static CP_ALWAYS_INLINE void walk(struct cp_scanner *scanner, struct stretch *stretch,
                                  const enum cp_scan_mode mode)
{
    while (stretch->address < stretch->limit &&
           cp_scanner_bytes(scanner, stretch->address, HEADER_SIZE) &&
           walk_window(scanner, stretch, mode))
        continue;
}

/* Ends at the limit of the stretch, or at whatever is no sound object. */
static void walk_in_mode(struct cp_scanner *scanner, struct stretch *stretch)
{
    if (scanner->mode == CP_SCAN_CENSUS)
        walk(scanner, stretch, CP_SCAN_CENSUS);
    else if (scanner->mode == CP_SCAN_OBJECTS)
        walk(scanner, stretch, CP_SCAN_OBJECTS);
    else
        walk(scanner, stretch, CP_SCAN_EDGES);
}

/* Where the object at `address` ends. If there is none, 0, and `flaw` says why. */
static uint64_t examine(struct cp_scanner *scanner, const struct stretch *stretch, uint64_t address,
                        struct cp_heap_damage *flaw)
{
    const uint8_t *header = cp_scanner_bytes(scanner, address, HEADER_SIZE);
    flaw->kind = header ? CP_DAMAGE_TYPE_WORD : CP_DAMAGE_UNREADABLE;
    flaw->value = header ? cp_load_u64(header) : 0;
    if (!header || !cp_range_contains(MAPPABLE, flaw->value) ||
        cp_heap_range_at(scanner->heap, flaw->value))
        return 0;
    const struct cp_cached_type *type = cp_scanner_type(scanner, flaw->value & stretch->type_mask);
    if (!type)
        return 0;
    uint64_t length = cp_load_u32(header + stretch->length_offset);
    flaw->kind = CP_DAMAGE_SIZE;
    flaw->value = type->base_size + length * type->element_size;
    uint64_t next = address + cp_align_up(flaw->value, CP_OBJECT_ALIGNMENT);
    return next <= stretch->end ? next : 0;
}

/* An object's header starts with padding, which is zero; see ObjHeader in syncblk.h. */
static bool has_header(struct cp_scanner *scanner, uint64_t address)
{
    const uint8_t *header = cp_scanner_bytes(scanner, address - CP_POINTER_SIZE, sizeof(uint32_t));
    return header && !cp_load_u32(header);
}

/* A field may hold a MethodTable's address too, so one plausible object is not enough. The
 * runtime's cache of casts is an array full of them, with no room for headers between. */
static uint64_t find_sound_object(struct cp_scanner *scanner, const struct stretch *stretch,
                                  uint64_t address)
{
    for (; address < stretch->end && !scanner->stopped; address += CP_OBJECT_ALIGNMENT) {
        struct cp_heap_damage flaw;
        uint64_t next = examine(scanner, stretch, address, &flaw);
        if (flaw.kind == CP_DAMAGE_UNREADABLE)
            return address;
        for (unsigned i = 1; i < PROOF_LENGTH && next && next < stretch->end; i++)
            next = has_header(scanner, next) ? examine(scanner, stretch, next, &flaw) : 0;
        if (next)
            return address;
    }
    return stretch->end;
}

static bool is_blank(struct cp_scanner *scanner, uint64_t address, uint64_t end)
{
    for (; address < end; address += CP_POINTER_SIZE) {
        const uint8_t *word = cp_scanner_bytes(scanner, address, CP_POINTER_SIZE);
        if (!word || cp_load_u64(word))
            return false;
    }
    return true;
}

static void step_over_damage(struct cp_scanner *scanner, struct stretch *stretch,
                             unsigned generation)
{
    struct cp_heap_damage damage = {.range.start = stretch->address, .previous = stretch->previous};
    examine(scanner, stretch, stretch->address, &damage);
    uint64_t next = stretch->address + CP_OBJECT_ALIGNMENT;
    if (damage.kind == CP_DAMAGE_UNREADABLE)
        next = cp_scanner_skip_unreadable(scanner, stretch->address, stretch->end);
    damage.range.end = find_sound_object(scanner, stretch, next);

    /* A thread that was stopped in the allocator has taken the space, and written little or nothing
     * to it: its type word and length come last. What a thread has yet to use is blank too. */
    bool lacks_unused = clr_of(scanner->heap->runtime)->heap->lacks_unused;
    bool starts_blank = damage.kind == CP_DAMAGE_TYPE_WORD && !damage.value;
    bool is_unsettled = cp_clr_heap_unsettled_generations(scanner->heap) >> generation & 1;
    bool is_unborn =
        (is_unsettled || lacks_unused) && starts_blank &&
        is_blank(scanner, stretch->address + HEADER_SIZE, damage.range.end - CP_POINTER_SIZE);
    /* Nothing says where such a share ends, so what follows it cannot be judged. */
    if (lacks_unused && starts_blank)
        damage.kind = CP_DAMAGE_UNREADABLE;
    if (scanner->stopped && scanner->lists_gaps)
        return;
    if (is_unborn)
        cp_scanner_add_gap(scanner, damage.range);
    else
        cp_scanner_report(scanner, &damage);
    stretch->address = damage.range.end;
    stretch->previous = 0;
}

static struct stretch stretch_from(const struct cp_scanner *scanner, uint64_t from)
{
    const struct cp_clr *clr = clr_of(scanner->heap->runtime);
    return (struct stretch){
        .address = from,
        .type_mask = ~clr->layout.value[CLR_ObjectToMethodTableUnmask] & ~UINT64_C(1),
        .smallest_size = clr->layout.value[CLR_ObjectMinimumSize],
        .length_offset =
            cp_min(clr->layout.value[CLR_Array_m_NumComponents], HEADER_SIZE - sizeof(uint32_t)),
    };
}

uint64_t cp_clr_heap_guess_object(struct cp_scanner *scanner, const struct cp_heap_range *range,
                                  struct cp_range within)
{
    struct stretch stretch = stretch_from(scanner, within.start);
    stretch.end = range->range.end;
    unsigned tried = 0;
    for (uint64_t at = within.start; at < within.end && tried < GUESSED_WORDS_MAX;
         at += CP_OBJECT_ALIGNMENT) {
        const uint8_t *bytes = cp_scanner_bytes(scanner, at - CP_POINTER_SIZE, HEADER_SIZE);
        if (!bytes)
            break;
        uint64_t word = cp_load_u64(bytes + CP_POINTER_SIZE);
        if (!cp_range_contains(MAPPABLE, word) || word % CP_POINTER_SIZE ||
            !has_header(scanner, at) || cp_range_set_has(&scanner->heap->reserved, word))
            continue;
        struct cp_heap_damage flaw;
        if (examine(scanner, &stretch, at, &flaw))
            return at;
        tried++;
    }
    return 0;
}

void cp_clr_heap_scan(struct cp_scanner *scanner, const struct cp_heap_range *range, uint64_t from)
{
    const struct cp_range *unused = scanner->heap->unused.items;
    size_t unused_count = scanner->heap->unused.count;
    size_t first = cp_ranges_search(unused, unused_count, sizeof(*unused), from);
    uint64_t limit = scanner->limit ? scanner->limit : range->range.end;
    struct stretch stretch = stretch_from(scanner, from);
    for (size_t i = first;; i++) {
        bool is_last = i >= unused_count || unused[i].start >= range->range.end;
        stretch.end = is_last ? range->range.end : unused[i].start;
        stretch.limit = cp_min(stretch.end, limit);
        while (stretch.address < stretch.limit && !scanner->stopped) {
            walk_in_mode(scanner, &stretch);
            if (scanner->stops_at_damage)
                break;
            if (stretch.address < stretch.limit)
                step_over_damage(scanner, &stretch, range->generation);
        }
        scanner->reached = stretch.address;
        if (is_last || scanner->stopped || stretch.address < stretch.end ||
            stretch.address >= limit)
            return;
        uint64_t next = cp_min(unused[i].end, range->range.end);
        scanner->free_bytes += next - cp_min(stretch.address, next);
        stretch.address = next;
        stretch.previous = 0;
    }
}
