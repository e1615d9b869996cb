#include "runtime/window.h"

#include "base/allocation.h"

enum {
    PAGE = 4096,
    CAPACITY = 32 * PAGE,
    /* Fewer objects are left to the snapshot, which remembers them and what lies around them. */
    OBJECTS_MIN = 32,
};

static cp_status read_memory(struct cp_memory *memory, uint64_t address, void *buffer, size_t size,
                             size_t *done)
{
    struct cp_window *window = CP_CONTAINER_OF(memory, struct cp_window, memory);
    const uint8_t *bytes = cp_window_bytes(window, address, size);
    if (bytes) {
        /* Nearly all are of one word, which needs no call. */
        if (size == sizeof(uint64_t))
            memcpy(buffer, bytes, sizeof(uint64_t));
        else
            memcpy(buffer, bytes, size);
        *done = size;
        return CLRPEEK_OK;
    }
    struct cp_memory *beneath = &window->runtime->snapshot->memory;
    cp_status status = beneath->read(beneath, address, buffer, size, done);
    window->failures += status != CLRPEEK_OK;
    return status;
}

bool cp_window_open(struct cp_window *window, struct cp_runtime *runtime)
{
    *window = (struct cp_window){
        .memory.read = read_memory,
        .runtime = runtime,
        .bytes = cp_allocated(malloc(CAPACITY)),
    };
    cp_window_use(window);
    return window->bytes;
}

void cp_window_use(struct cp_window *window)
{
    struct cp_runtime *runtime = window->runtime;
    window->outer = runtime->window;
    window->was_sweeping = runtime->snapshot->is_sweeping;
    runtime->window = window;
    runtime->snapshot->is_sweeping = true;
}

void cp_window_put_aside(struct cp_window *window)
{
    window->runtime->snapshot->is_sweeping = window->was_sweeping;
    window->runtime->window = window->outer;
}

void cp_window_close(struct cp_window *window)
{
    cp_window_put_aside(window);
    free(window->bytes);
}

void cp_window_follow(struct cp_window *window, uint64_t object, uint64_t limit)
{
    bool is_near = object - window->followed < PAGE;
    window->followed = object;
    if (!is_near || cp_window_bytes(window, object, CP_POINTER_SIZE))
        return;
    uint64_t start = cp_align_down(object, PAGE);
    bool goes_on = start - window->address <= window->size;
    size_t size = goes_on ? cp_min(2 * window->size + PAGE, CAPACITY) : PAGE;
    size = cp_min(size, cp_align_up(limit, PAGE) - start);

    /* It ends before a page that cannot be read. */
    struct cp_memory *beneath = &window->runtime->snapshot->memory;
    window->address = start;
    beneath->read(beneath, start, window->bytes, size, &window->size);
}

size_t cp_window_move(struct cp_window *window, const uint64_t *objects, size_t count)
{
    uint64_t start = cp_align_down(objects[0], PAGE);
    size_t size = PAGE, taken = 1;
    for (; taken < count && objects[taken] - start < cp_min(size + PAGE, CAPACITY); taken++)
        size = cp_max(size, cp_align_down(objects[taken] - start, PAGE) + PAGE);
    if (taken < OBJECTS_MIN)
        return taken;

    /* It ends before a page that cannot be read, and the next move starts after that page. */
    struct cp_memory *beneath = &window->runtime->snapshot->memory;
    window->address = start;
    if (beneath->read(beneath, start, window->bytes, size, &window->size) != CLRPEEK_OK) {
        while (objects[taken - 1] - start >= window->size + PAGE)
            taken--;
    }
    return taken;
}
