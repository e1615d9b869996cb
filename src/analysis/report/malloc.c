#include "analysis/report/malloc.h"

#include "base/file.h"
#include "base/holes.h"
#include "base/text.h"
#include "target/elf_image.h"
#include "target/process.h"

enum {
    BINS = 127,
    ALIGNMENT = 16,
    PAGE = 4096,
    HEAP_ALIGNMENT = 64 << 20,

    /* In the low bits of a chunk's size. */
    PREVIOUS_IS_USED = 1,
    IS_MAPPED = 2,
    FLAGS = 7,

    ARENAS_MAX = 4096,
    HEAPS_MAX = 1 << 16,
    CHUNKS_MAX = 200 * 1000 * 1000,
    DATA_MAX = 1 << 20,
    WINDOW_SIZE = 64 * 1024,
    POLL_INTERVAL = 1 << 16,
};

struct malloc_chunk {
    uint64_t previous_size, size;
};

struct malloc_state {
    int32_t mutex, flags, have_fast_chunks;
    uint64_t fast_bins[10], top, last_remainder;
    struct {
        uint64_t forward, back;
    } bins[BINS];
    uint32_t bin_map[4];
    uint64_t next, next_free, attached_threads, system_memory, most_system_memory;
};

/* Later versions add a field, and so the first chunk is looked for behind it. */
struct heap_info {
    uint64_t arena, previous, size, protected_size;
};

/* Past the instant of a snapshot, which holds only some pages. */
static size_t read_bytes(const struct cp_malloc *state, uint64_t address, void *buffer, size_t size)
{
    struct cp_source *source = state->snapshot->source;
    size_t done = 0;
    if (source->live)
        cp_process_read(cp_process_of(source), address, buffer, size, &done);
    else
        source->memory.read(&source->memory, address, buffer, size, &done);
    if (done < size)
        cp_hole_met(address + done);
    return done;
}

#define read_whole(state, address, record)                                                         \
    (read_bytes(state, address, record, sizeof(*(record))) == sizeof(*(record)))

static void count_block(struct cp_malloc *state, uint64_t size)
{
    enum {
        EXACT_MAX = 1024
    };
    unsigned power = 63 - (unsigned)__builtin_clzll(size);
    size_t class = size < EXACT_MAX ? size / ALIGNMENT : power * 16 + (size >> (power - 4) & 15);
    state->sizes[class].count++;
    state->sizes[class].bytes += size;
}

/* ---- Finding the arenas ---- */

/* An empty bin points at a chunk that is imagined just before it. Some bins are always empty. */
static bool is_arena(const struct malloc_state *arena, uint64_t address)
{
    enum {
        EMPTY_MIN = 4
    };
    unsigned empty = 0;
    for (size_t i = BINS; i--;) {
        uint64_t own = address + offsetof(struct malloc_state, bins) + i * sizeof(arena->bins[0]) -
                       sizeof(struct malloc_chunk);
        if (!arena->bins[i].forward ||
            (arena->bins[i].forward == own) != (arena->bins[i].back == own))
            return false;
        empty += arena->bins[i].forward == own;
    }
    return empty >= EMPTY_MIN && arena->top && arena->next && arena->system_memory &&
           arena->system_memory <= arena->most_system_memory;
}

/* Sets `*is_left_out` if a core lacks some of it. */
static uint64_t search_data(const struct cp_malloc *state, struct cp_range data, bool *is_left_out)
{
    size_t size = cp_min(cp_range_size(data), DATA_MAX);
    uint8_t *bytes = cp_allocated(calloc(size + 1, 1));
    if (!bytes)
        return 0;
    for (size_t at = 0; at < size; at = cp_align_down(data.start + at, PAGE) + PAGE - data.start) {
        at += read_bytes(state, data.start + at, bytes + at, size - at);
        *is_left_out |= at < size;
    }
    uint64_t found = 0;
    for (size_t at = 0; !found && at + sizeof(struct malloc_state) <= size; at += CP_POINTER_SIZE)
        found = is_arena((const void *)(bytes + at), data.start + at) ? data.start + at : 0;
    free(bytes);
    return found;
}

static uint64_t find_main_arena(const struct cp_malloc *state, bool *is_left_out)
{
    struct cp_source *source = state->snapshot->source;
    CP_FOR_EACH(region, &source->regions) {
        const char *name =
            region->path && !region->file_offset ? cp_path_file_name(region->path) : "";
        struct cp_elf_image image;
        if ((cp_starts_with(name, "libc.so.6") || cp_starts_with(name, "libc-2.")) &&
            cp_elf_image_read(source, region, &image))
            return search_data(
                state,
                (struct cp_range){cp_align_up(image.data.start, CP_POINTER_SIZE), image.data.end},
                is_left_out);
    }
    return 0;
}

/* ---- Walking a heap ---- */

struct window {
    uint64_t start;
    size_t size;
    uint8_t bytes[WINDOW_SIZE];
};

/* Between large chunks it reads only their headers, and so touches no page that was not in use. */
static bool read_size(const struct cp_malloc *state, struct window *window, uint64_t chunk,
                      uint64_t stride, uint64_t end, uint64_t *size)
{
    struct malloc_chunk header;
    if (!cp_fits(chunk - window->start, sizeof(header), window->size)) {
        size_t wanted = stride > PAGE ? sizeof(header) : cp_min(WINDOW_SIZE, end - chunk);
        window->start = chunk;
        window->size = read_bytes(state, chunk, window->bytes, wanted);
    }
    if (!cp_fits(chunk - window->start, sizeof(header), window->size))
        return false;
    memcpy(&header, window->bytes + (chunk - window->start), sizeof(header));
    *size = header.size;
    return true;
}

/* Whether a chunk is in use is noted in the next. The last is the top, or a fence. */
static cp_status walk_heap(struct cp_malloc *state, struct cp_malloc_heap heap, uint64_t chunk,
                           struct clrpeek_error *error)
{
    struct window *window = calloc(1, sizeof(*window));
    if (!window)
        return cp_fail_no_memory(error);
    uint64_t end = heap.range.end, previous = 0, word;
    cp_status status = CLRPEEK_OK;
    while (!status && end - chunk > 2 * sizeof(struct malloc_chunk)) {
        uint64_t size =
            read_size(state, window, chunk, previous, end, &word) ? word & ~(uint64_t)FLAGS : 0;
        if (size < 2 * sizeof(struct malloc_chunk) || size % ALIGNMENT || size > end - chunk ||
            ++state->steps > CHUNKS_MAX) {
            state->is_partial = true;
            previous = 0;
            break;
        }
        if (previous && (word & PREVIOUS_IS_USED))
            count_block(state, previous);
        *(word & PREVIOUS_IS_USED ? &heap.used : &heap.free) += previous;
        chunk += previous = size;
        if (state->steps % POLL_INTERVAL == 0)
            status =
                cp_snapshot_poll(state->snapshot, "reading malloc's heaps", state->steps, 0, error);
    }
    free(window);
    heap.free += previous;
    return status ?: cp_vector_push(&state->heaps, heap) ? CLRPEEK_OK : cp_fail_no_memory(error);
}

/* It grows by brk, so its top ends all that it has. */
static cp_status walk_main_heap(struct cp_malloc *state, const struct malloc_state *arena,
                                struct clrpeek_error *error)
{
    struct malloc_chunk top;
    if (!read_whole(state, arena->top, &top)) {
        state->is_partial = true;
        return CLRPEEK_OK;
    }
    uint64_t end = arena->top + (top.size & ~(uint64_t)FLAGS);
    struct cp_malloc_heap heap = {.range = {end - cp_min(end, arena->system_memory), end}};
    return walk_heap(state, heap, cp_align_up(heap.range.start, ALIGNMENT), error);
}

static uint64_t first_chunk(const struct cp_malloc *state, uint64_t heap,
                            const struct heap_info *info)
{
    if (info->arena - heap < PAGE)
        return cp_align_up(info->arena + sizeof(struct malloc_state), ALIGNMENT);
    struct malloc_chunk header;
    uint64_t chunk = heap + sizeof(*info);
    return read_whole(state, chunk, &header) && header.size ? chunk : chunk + ALIGNMENT;
}

/* Damage may close a list into a ring, whose blocks would be counted again and again. A lack of
 * memory gives false too, and raises the question's flag. */
static bool is_new(struct cp_malloc *state, uint64_t address)
{
    return !cp_map_get(&state->met, address) && cp_map_put(&state->met, address, state);
}

static cp_status walk_other_heaps(struct cp_malloc *state, uint64_t address,
                                  const struct malloc_state *arena, struct clrpeek_error *error)
{
    cp_status status = CLRPEEK_OK;
    struct heap_info info;
    for (uint64_t heap = cp_align_down(arena->top, HEAP_ALIGNMENT); !status && heap;
         heap = info.previous) {
        if (heap % HEAP_ALIGNMENT || !read_whole(state, heap, &info) || info.arena != address ||
            info.size < PAGE || info.size > HEAP_ALIGNMENT || state->heaps.count == HEAPS_MAX ||
            !is_new(state, heap)) {
            state->is_partial = true;
            break;
        }
        struct cp_malloc_heap found = {{heap, heap + info.size}, .arena = state->arenas.count - 1};
        status = walk_heap(state, found, cp_min(first_chunk(state, heap, &info), found.range.end),
                           error);
    }
    return status;
}

/* The first thing that malloc makes is the main thread's cache. */
static bool begins_main_heap(const struct cp_malloc *state, uint64_t address)
{
    enum {
        CACHE_MIN = 0x250,
        CACHE_MAX = 0x300,
    };
    struct malloc_chunk first;
    return read_whole(state, address, &first) && !first.previous_size &&
           (first.size & (ALIGNMENT - 1)) == PREVIOUS_IS_USED && first.size > CACHE_MIN &&
           first.size <= CACHE_MAX + PREVIOUS_IS_USED;
}

/* createdump leaves out the library's variables. Each other arena lies at the start of its first
 * heap, and the main heap is known by its first chunk, and stands for its arena. */
static cp_status walk_by_regions(struct cp_malloc *state, struct clrpeek_error *error)
{
    bool has_main_heap = false;
    cp_status status = CLRPEEK_OK;
    CP_FOR_EACH(region, &state->snapshot->source->regions) {
        uint64_t start = region->range.start;
        struct heap_info info;
        struct malloc_state arena;
        if (status || region->path || !(region->flags & CP_REGION_WRITE) ||
            state->arenas.count == ARENAS_MAX)
            continue;
        if (start % HEAP_ALIGNMENT == 0 && read_whole(state, start, &info) &&
            info.arena - start < PAGE && read_whole(state, info.arena, &arena) &&
            is_arena(&arena, info.arena)) {
            status = cp_vector_push(&state->arenas, info.arena)
                         ? walk_other_heaps(state, info.arena, &arena, error)
                         : cp_fail_no_memory(error);
        } else if (!has_main_heap && (has_main_heap = begins_main_heap(state, start))) {
            struct cp_malloc_heap heap = {region->range, .arena = state->arenas.count};
            status = cp_vector_push(&state->arenas, start) ? walk_heap(state, heap, start, error)
                                                           : cp_fail_no_memory(error);
        }
    }
    state->is_partial |= !has_main_heap;
    return status;
}

cp_status cp_malloc_walk_arenas(struct cp_malloc *state, struct clrpeek_error *error)
{
    bool is_left_out = false;
    uint64_t first = find_main_arena(state, &is_left_out), address = first;
    if (!first && is_left_out)
        return walk_by_regions(state, error);
    cp_status status = CLRPEEK_OK;
    while (address && !status) {
        struct malloc_state arena;
        if (!read_whole(state, address, &arena) || state->arenas.count == ARENAS_MAX ||
            !is_new(state, address)) {
            state->is_partial = true;
            break;
        }
        if (!cp_vector_push(&state->arenas, address))
            return cp_fail_no_memory(error);
        status = address == first ? walk_main_heap(state, &arena, error)
                                  : walk_other_heaps(state, address, &arena, error);
        address = arena.next == first ? 0 : arena.next;
    }
    return status;
}

uint64_t cp_malloc_count_mapped(struct cp_malloc *state, struct cp_range range)
{
    uint64_t chunk = range.start;
    struct malloc_chunk header;
    while (chunk < range.end && read_whole(state, chunk, &header) && !header.previous_size &&
           header.size % PAGE == IS_MAPPED && header.size > PAGE &&
           header.size - IS_MAPPED <= range.end - chunk) {
        count_block(state, header.size - IS_MAPPED);
        chunk += header.size - IS_MAPPED;
    }
    return chunk - range.start;
}

void cp_malloc_deinit(struct cp_malloc *state)
{
    cp_vector_deinit(&state->arenas);
    cp_vector_deinit(&state->heaps);
    cp_map_deinit(&state->met);
}
