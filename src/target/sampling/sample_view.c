#include "target/sampling/sample_view.h"

enum {
    /* An unwinder that reads this near the end of the copy is after more of the stack. */
    FRAME_MAX = 1 << 20,
    SIZE_SHIFT = 52, /* above any address of a program */
};

static struct cp_memory *uncached(const struct cp_sample_view *view)
{
    return &view->snapshot.source->memory;
}

static struct cp_span block_from(struct cp_sample_view *view, uint64_t address)
{
    uint64_t start = cp_align_down(address, CP_VIEW_BLOCK_SIZE);
    struct cp_view_block *block =
        &view->blocks[cp_hash_bytes(&start, sizeof(start)) % CP_VIEW_BLOCK_COUNT];
    if (block->address != start || block->serial != view->serial) {
        size_t done;
        block->address = start;
        block->serial = view->serial;
        if (uncached(view)->read(uncached(view), start, block->bytes, CP_VIEW_BLOCK_SIZE, &done)) {
            block->serial = 0;
            return (struct cp_span){0};
        }
    }
    return cp_span_from((struct cp_span){block->bytes, CP_VIEW_BLOCK_SIZE}, address - start);
}

static cp_status read_fresh(struct cp_sample_view *view, uint64_t address, void *buffer,
                            size_t size, size_t *done)
{
    for (*done = 0; *done < size && size <= CP_VIEW_BLOCK_SIZE;) {
        struct cp_span bytes = block_from(view, address + *done);
        if (!bytes.data)
            break;
        size_t count = cp_min(bytes.size, size - *done);
        memcpy((char *)buffer + *done, bytes.data, count);
        *done += count;
    }
    return *done == size ? CLRPEEK_OK
                         : uncached(view)->read(uncached(view), address, buffer, size, done);
}

/* False if the bytes are not those of the stack. */
static bool read_stack(const struct cp_sample_view *view, uint64_t address, void *buffer,
                       size_t size, size_t *done, cp_status *status)
{
    const struct cp_sample *sample = view->sample;
    uint64_t offset = address - sample->stack_address;
    bool is_copied = cp_fits(offset, size, sample->stack.size);
    /* The kernel leaves the red zone out, and by now it holds something else. */
    if (!is_copied && -offset - 1 >= view->snapshot.source->cpu->red_zone)
        return false;
    *done = is_copied ? size : 0;
    *status = is_copied ? CLRPEEK_OK : CLRPEEK_NOT_DUMPED;
    if (is_copied)
        memcpy(buffer, sample->stack.data + offset, size);
    return true;
}

static uint64_t hash_onward(uint64_t hash, const void *bytes, size_t size)
{
    uint64_t hashes[] = {hash, cp_hash_bytes(bytes, size)};
    return cp_hash_bytes(hashes, sizeof(hashes));
}

/* In the same pieces as cp_sample_view_hash(). */
static void hash_as_read(struct cp_sample_view *view, const uint8_t *bytes, size_t size,
                         size_t done)
{
    for (size_t at = 0; at < size; at += CP_SNAPSHOT_SMALL_READ) {
        size_t count = cp_min(done - cp_min(at, done), CP_SNAPSHOT_SMALL_READ);
        view->log_hash = hash_onward(view->log_hash, bytes + at, count);
    }
}

static cp_status read_memory(struct cp_memory *memory, uint64_t address, void *buffer, size_t size,
                             size_t *done)
{
    struct cp_sample_view *view = CP_CONTAINER_OF(memory, struct cp_sample_view, snapshot.memory);
    cp_status status;
    if (read_stack(view, address, buffer, size, done, &status))
        return status;
    if (view->log && !cp_vector_push(view->log, (struct cp_range){address, address + size})) {
        *done = 0;
        return CLRPEEK_NO_MEMORY;
    }
    status = read_fresh(view, address, buffer, size, done);
    if (view->log)
        hash_as_read(view, buffer, size, *done);
    return status;
}

static bool is_past_copy(struct cp_sample_view *view, uint64_t address, size_t size)
{
    uint64_t end = view->sampling.stack.end;
    bool is_past = size == CP_POINTER_SIZE && address + size - end - 1 < FRAME_MAX;
    view->overreached |= is_past;
    return is_past;
}

static cp_status read_for_other_code(struct cp_memory *memory, uint64_t address, void *buffer,
                                     size_t size, size_t *done)
{
    struct cp_sample_view *view =
        CP_CONTAINER_OF(memory, struct cp_sample_view, sampling.other_code);
    is_past_copy(view, address, size);
    return read_memory(&view->snapshot.memory, address, buffer, size, done);
}

/* It remembers exactly what was asked for, since the bytes beside that may yet be written. */
static cp_status read_for_lasting_code(struct cp_memory *memory, uint64_t address, void *buffer,
                                       size_t size, size_t *done)
{
    struct cp_sample_view *view =
        CP_CONTAINER_OF(memory, struct cp_sample_view, sampling.lasting_code);
    cp_status status;
    if (read_stack(view, address, buffer, size, done, &status))
        return status;
    if (is_past_copy(view, address, size) || size > CP_VIEW_BLOCK_SIZE || address >> SIZE_SHIFT)
        return read_fresh(view, address, buffer, size, done);

    uint64_t key = (uint64_t)size << SIZE_SHIFT | address;
    void *kept = cp_map_get(&view->settled, key);
    if (kept) {
        memcpy(buffer, kept, size);
        *done = size;
        return CLRPEEK_OK;
    }
    if ((status = read_fresh(view, address, buffer, size, done)))
        return status;
    kept = cp_arena_copy(&view->settled_arena, buffer, size);
    return kept && cp_map_put(&view->settled, key, kept) ? CLRPEEK_OK : CLRPEEK_NO_MEMORY;
}

void cp_sample_view_init(struct cp_sample_view *view, struct cp_source *source)
{
    view->sampling = (struct cp_sampling){.lasting_code = {read_for_lasting_code},
                                          .other_code = {read_for_other_code}};
    view->serial = 1;
    view->snapshot = (struct cp_snapshot){
        .memory = {read_memory}, .source = source, .sampling = &view->sampling};
}

void cp_sample_view_show(struct cp_sample_view *view, const struct cp_sample *sample)
{
    cp_arena_deinit(&view->sampling.arena);
    view->sample = sample;
    view->sampling.time_ns = sample->time_ns;
    view->sampling.stack =
        (struct cp_range){sample->stack_address, sample->stack_address + sample->stack.size};
    view->overreached = false;
    if (sample->time_ns >= view->renewed_ns)
        cp_sample_view_renew(view);
}

void cp_sample_view_renew(struct cp_sample_view *view)
{
    view->serial++;
    view->renewed_ns = cp_now();
}

void cp_sample_view_forget(struct cp_sample_view *view)
{
    cp_arena_deinit(&view->sampling.arena);
    cp_map_deinit(&view->settled);
    cp_arena_deinit(&view->settled_arena);
}

bool cp_sample_view_covers(const struct cp_sample_view *view, uint64_t sp)
{
    return sp - view->sample->stack_address <= view->sample->stack.size;
}

uint64_t cp_sample_view_hash(struct cp_sample_view *view, const struct cp_range *ranges,
                             size_t count)
{
    uint64_t hash = 0;
    for (const struct cp_range *range = ranges; range < ranges + count; range++) {
        uint8_t bytes[CP_SNAPSHOT_SMALL_READ];
        for (uint64_t at = range->start; at < range->end; at += sizeof(bytes)) {
            size_t done;
            read_fresh(view, at, bytes, cp_min(range->end - at, sizeof(bytes)), &done);
            hash = hash_onward(hash, bytes, done);
        }
    }
    return hash;
}
