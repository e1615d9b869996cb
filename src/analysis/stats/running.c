#include "analysis/stats/running.h"

#include "target/process.h"

/* A process is read past any instant that a snapshot has set for it. */
static cp_status read_source(struct cp_source *source, uint64_t address, void *buffer, size_t size,
                             size_t *done)
{
    return source->live ? cp_process_read(cp_process_of(source), address, buffer, size, done)
                        : source->memory.read(&source->memory, address, buffer, size, done);
}

/* The block that starts at `start`, or NULL. */
static const uint8_t *load_block(struct cp_running *running, uint64_t start)
{
    size_t index = cp_hash_bytes(&start, sizeof(start)) % CP_RUNNING_BLOCK_COUNT, done;
    uint64_t end = start + CP_RUNNING_BLOCK_SIZE, *known_end = &running->block_ends[index];
    if (*known_end != end) {
        cp_status status = read_source(running->snapshot.source, start, running->blocks[index],
                                       CP_RUNNING_BLOCK_SIZE, &done);
        *known_end = status ? 0 : end;
    }
    return *known_end ? running->blocks[index] : NULL;
}

static cp_status read_memory(struct cp_memory *memory, uint64_t address, void *buffer, size_t size,
                             size_t *done)
{
    struct cp_running *running = CP_CONTAINER_OF(memory, struct cp_running, snapshot.memory);
    uint64_t offset = address % CP_RUNNING_BLOCK_SIZE;
    const uint8_t *block =
        cp_fits(offset, size, CP_RUNNING_BLOCK_SIZE) ? load_block(running, address - offset) : NULL;
    if (!block)
        return read_source(running->snapshot.source, address, buffer, size, done);
    memcpy(buffer, block + offset, size);
    *done = size;
    return CLRPEEK_OK;
}

cp_status cp_running_open(struct cp_running *running, const struct cp_runtime *model,
                          struct clrpeek_error *error)
{
    running->snapshot =
        (struct cp_snapshot){{read_memory}, .source = model->source, .is_rehearsal = true};
    cp_images_init(&running->images, model->source, NULL, 0, model->images->user_code);
    const struct cp_runtime common = {
        .backend = model->backend,
        .identity = model->identity,
        .source = model->source,
        .native = model->native,
        .images = &running->images,
        .snapshot = &running->snapshot,
        .cache_arena = &running->cache_arena,
        .arena = &running->arena,
        .notes = &running->notes,
    };
    return model->backend->copy(model, &common, &running->runtime, error);
}

void cp_running_look_again(struct cp_running *running)
{
    memset(running->block_ends, 0, sizeof(running->block_ends));
}

void cp_running_begin_reading(struct cp_running *running)
{
    cp_running_look_again(running);
    cp_arena_deinit(&running->arena);
    cp_notes_deinit(&running->notes);
}

void cp_running_forget(struct cp_running *running)
{
    running->runtime->backend->release(running->runtime);
    cp_arena_deinit(&running->cache_arena);
    cp_images_close_all(&running->images);
}

void cp_running_close(struct cp_running *running)
{
    if (!running->runtime)
        return;
    cp_running_begin_reading(running);
    cp_running_forget(running);
    running->runtime->backend->close(running->runtime);
}
