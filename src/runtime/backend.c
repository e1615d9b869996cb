#include "runtime/backend.h"

bool cp_runtime_check(struct cp_runtime *runtime, const struct cp_layout_reader *reader,
                      enum cp_code code, const char *what)
{
    struct clrpeek_error error;
    if (layout_check(reader, what, &error) == CLRPEEK_OK)
        return true;
    cp_note_failure(runtime->notes, code, &error);
    return false;
}

void *cp_runtime_remember(struct cp_runtime *runtime, struct cp_map *map, uint64_t key,
                          const void *record, size_t size)
{
    runtime->cache_additions++;
    void *kept = cp_arena_copy(runtime->cache_arena, record, size);
    return kept && cp_map_put(map, key, kept) ? kept : NULL;
}

void *cp_runtime_new_state(struct cp_runtime *runtime, size_t size, void (*release)(void *state))
{
    runtime->cache_additions++;
    void *state = cp_arena_alloc(runtime->cache_arena, 1, size);
    bool is_kept = state && cp_arena_defer(runtime->cache_arena, release, state);
    return is_kept ? state : NULL;
}
