#include "runtime/backend.h"

bool cp_runtime_check(struct cp_runtime *runtime, const struct cp_layout_reader *reader,
                      const char *what)
{
    struct clrpeek_error error;
    if (layout_check(reader, what, &error) == CLRPEEK_OK)
        return true;
    cp_note_gap(runtime->notes, "%s", error.message);
    return false;
}

void *cp_runtime_remember(struct cp_runtime *runtime, struct cp_map *map, uint64_t key,
                          const void *record, size_t size)
{
    void *kept = cp_arena_copy(runtime->arena, record, size);
    return cp_runtime_require(runtime, kept && cp_map_put(map, key, kept) ? kept : NULL);
}

void *cp_runtime_new_state(struct cp_runtime *runtime, size_t size, void (*release)(void *state))
{
    void *state = cp_arena_alloc(runtime->arena, 1, size);
    bool is_kept = state && cp_arena_defer(runtime->arena, release, state);
    return cp_runtime_require(runtime, is_kept ? state : NULL);
}
