/* Reading the fields of very many objects, or other records, in the order of their addresses.
 *
 * While a window is open, runtime/objects.h and the back ends read objects through it. It holds a
 * run of pages, which one read fetched, and passes all other reads on to the snapshot. It also
 * counts the reads that fail, so that its owner can tell whether an object was read whole. */
#pragma once

#include "runtime/backend.h"

struct cp_window {
    struct cp_memory memory;
    struct cp_runtime *runtime;
    uint64_t failures;

    uint64_t address;
    size_t size;
    uint8_t *bytes;
    uint64_t followed; /* the last object given to cp_window_follow() */

    /* As they were before it was opened. */
    struct cp_window *outer;
    bool was_sweeping;
};

/* False if memory runs out; it must be closed all the same. */
CP_CHECKED bool cp_window_open(struct cp_window *window, struct cp_runtime *runtime);
void cp_window_close(struct cp_window *window);

/* For one that serves many questions: between them it is put aside, and keeps its bytes. It has to
 * be in use when it is closed. */
void cp_window_put_aside(struct cp_window *window);
void cp_window_use(struct cp_window *window);

/* For objects that come one at a time. While they ascend in small steps it reads ever further
 * ahead, but not past `limit`; otherwise it stays where it is. */
void cp_window_follow(struct cp_window *window, uint64_t object, uint64_t limit);

/* Moves it over the first of `count` objects, which are in ascending order, and says before how
 * many of them it need not move again. It reads no page in which none of them starts. */
size_t cp_window_move(struct cp_window *window, const uint64_t *objects, size_t count);

/* NULL unless it holds all of them. `window` may be NULL. */
static inline const uint8_t *cp_window_bytes(const struct cp_window *window, uint64_t address,
                                             size_t size)
{
    if (!window || !cp_fits(address - window->address, size, window->size))
        return NULL;
    return window->bytes + (address - window->address);
}

static inline bool cp_window_word(const struct cp_window *window, uint64_t address, uint64_t *word)
{
    const uint8_t *bytes = cp_window_bytes(window, address, sizeof(*word));
    if (bytes)
        memcpy(word, bytes, sizeof(*word));
    return bytes;
}

/* The memory from which to read objects. */
static inline struct cp_memory *cp_object_memory(const struct cp_runtime *runtime)
{
    return runtime->window ? &runtime->window->memory : &runtime->snapshot->memory;
}
