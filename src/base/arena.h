/* Memory that is freed all at once. A zeroed arena is ready for use. */
#pragma once

#include "base/common.h"

struct cp_arena {
    struct cp_arena_block *blocks;
    struct cp_arena_cleanup *cleanups;
    uint8_t *next;
    size_t available;
};

/* Zeroed room for `count` items, aligned for any type; NULL when memory runs out. */
void *cp_arena_alloc(struct cp_arena *arena, size_t count, size_t item_size);

#define cp_arena_new(arena, type, count) ((type *)cp_arena_alloc(arena, count, sizeof(type)))

void *cp_arena_copy(struct cp_arena *arena, const void *data, size_t size);
char *cp_arena_strndup(struct cp_arena *arena, const char *text, size_t length);
char *cp_arena_strdup(struct cp_arena *arena, const char *text);
char *cp_arena_printf(struct cp_arena *arena, const char *format, ...) CP_PRINTF(2, 3);

/* Has `function(data)` called before the arena is freed, newest first. False if memory runs out. */
CP_CHECKED bool cp_arena_defer(struct cp_arena *arena, void (*function)(void *data), void *data);

/* Frees all that was allocated since `mark`, which is a copy of the arena as it was then. */
void cp_arena_rewind(struct cp_arena *arena, const struct cp_arena *mark);

/* Frees everything, and leaves the arena ready for use again. */
void cp_arena_deinit(struct cp_arena *arena);
