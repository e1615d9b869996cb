#include "base/arena.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/allocation.h"

struct cp_arena_block {
    struct cp_arena_block *next;
    max_align_t data[];
};

struct cp_arena_cleanup {
    struct cp_arena_cleanup *next;
    void (*function)(void *data);
    void *data;
};

/* GCC has a macro for AddressSanitizer, and Clang a feature. */
#ifndef __has_feature
#define __has_feature(name) 0
#endif

#ifdef CP_ARENA_BLOCK_SIZE
static const size_t BLOCK_SIZE = CP_ARENA_BLOCK_SIZE;
#elif defined(__SANITIZE_ADDRESS__) || __has_feature(address_sanitizer)
/* One block for each request, so that the sanitizer sees an overrun. */
static const size_t BLOCK_SIZE = 4;
#else
static const size_t BLOCK_SIZE = 16384;
#endif

static void *add_block(struct cp_arena *arena, size_t size)
{
    struct cp_arena_block *block = cp_allocated(calloc(1, sizeof(*block) + size));
    if (!block)
        return NULL;
    block->next = arena->blocks;
    arena->blocks = block;
    return block->data;
}

void *cp_arena_alloc(struct cp_arena *arena, size_t count, size_t item_size)
{
    size_t size;
    if (__builtin_mul_overflow(count, item_size, &size) || size > PTRDIFF_MAX / 2)
        return NULL;
    size = cp_max(size, 1);
    if (size >= BLOCK_SIZE / 4)
        return add_block(arena, size);

    size = cp_align_up(size, _Alignof(max_align_t));
    if (size > arena->available) {
        /* Many arenas serve one small task, and a whole block takes longer to clear than that. */
        size_t room = arena->next ? BLOCK_SIZE : cp_max(size, BLOCK_SIZE / 32);
        uint8_t *fresh = add_block(arena, room);
        if (!fresh)
            return NULL;
        arena->next = fresh;
        arena->available = room;
    }
    void *result = arena->next;
    arena->next += size;
    arena->available -= size;
    return result;
}

void *cp_arena_copy(struct cp_arena *arena, const void *data, size_t size)
{
    void *copy = cp_arena_alloc(arena, size, 1);
    if (copy && size)
        memcpy(copy, data, size);
    return copy;
}

char *cp_arena_strndup(struct cp_arena *arena, const char *text, size_t length)
{
    length = strnlen(text, length);
    char *copy = cp_arena_alloc(arena, length + 1, 1);
    if (copy)
        memcpy(copy, text, length);
    return copy;
}

char *cp_arena_strdup(struct cp_arena *arena, const char *text)
{
    return cp_arena_copy(arena, text, strlen(text) + 1);
}

char *cp_arena_printf(struct cp_arena *arena, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *formatted;
    int length = vasprintf(&formatted, format, arguments);
    va_end(arguments);
    if (length < 0)
        return cp_allocated(NULL);
    char *copy = cp_arena_strdup(arena, formatted);
    free(formatted);
    return copy;
}

bool cp_arena_defer(struct cp_arena *arena, void (*function)(void *data), void *data)
{
    struct cp_arena_cleanup *cleanup = cp_arena_new(arena, struct cp_arena_cleanup, 1);
    if (!cleanup)
        return false;
    *cleanup = (struct cp_arena_cleanup){arena->cleanups, function, data};
    arena->cleanups = cleanup;
    return true;
}

void cp_arena_rewind(struct cp_arena *arena, const struct cp_arena *mark)
{
    for (struct cp_arena_cleanup *each = arena->cleanups; each != mark->cleanups; each = each->next)
        each->function(each->data);
    size_t used =
        arena->blocks == mark->blocks ? mark->available - arena->available : mark->available;
    if (mark->next)
        memset(mark->next, 0, used);
    while (arena->blocks != mark->blocks) {
        struct cp_arena_block *block = arena->blocks;
        arena->blocks = block->next;
        free(block);
    }
    *arena = *mark;
}

void cp_arena_deinit(struct cp_arena *arena)
{
    cp_arena_rewind(arena, &(struct cp_arena){0});
}
