#include "runtime/cache.h"

#include "target/core.h"

struct entry {
    const struct cp_kept_notes *notes;
    max_align_t record[];
};

void cp_scope_enter(struct cp_scope *scope, struct cp_runtime *runtime, bool is_for_cache)
{
    *scope = (struct cp_scope){
        .runtime = runtime,
        .outer_arena = runtime->arena,
        .outer_notes = runtime->notes,
        .mark = *runtime->cache_arena,
        .additions = runtime->cache_additions,
    };
    scope->notes.inherited = runtime->notes->inherited;
    runtime->notes = &scope->notes;
    if (is_for_cache)
        runtime->arena = runtime->cache_arena;

    uint64_t *hole = &scope->notes.hole;
    scope->outer_holes = cp_holes_watch(is_for_cache ? cp_core_holes_kept_in(runtime->source, hole)
                                                     : cp_holes_deferred_to(hole));
}

void cp_scope_leave(struct cp_scope *scope)
{
    if (scope->once)
        scope->once->notes = cp_cache_keep_notes(scope);
    const struct cp_arena *cache = scope->runtime->cache_arena;
    if (cache->next != scope->mark.next || cache->blocks != scope->mark.blocks)
        scope->runtime->cache_additions++;
    scope->runtime->arena = scope->outer_arena;
    scope->runtime->notes = scope->outer_notes;
    cp_holes_watch(scope->outer_holes);
    cp_cache_replay_copy(scope->runtime, &scope->notes);
    cp_notes_deinit(&scope->notes);
}

void cp_scope_copy_notes(const struct cp_scope *scope, struct cp_notes *copy)
{
    cp_notes_deinit(copy);
    cp_notes_merge(copy, &scope->notes);
    copy->hole = scope->notes.hole;
}

void cp_cache_replay_copy(struct cp_runtime *runtime, const struct cp_notes *copy)
{
    cp_notes_merge(runtime->notes, copy);
    cp_hole_met(copy->hole);
}

cp_status cp_cache_abandon(struct cp_scope *scope, cp_status status)
{
    if (scope->runtime->cache_additions == scope->additions)
        cp_arena_rewind(scope->runtime->cache_arena, &scope->mark);
    return status;
}

const struct cp_kept_notes *cp_cache_keep_notes(const struct cp_scope *scope)
{
    return cp_notes_keep(&scope->notes, scope->runtime->cache_arena);
}

void *cp_cache_put(const struct cp_scope *scope, struct cp_map *map, uint64_t key,
                   const void *record, size_t size)
{
    struct entry *entry = cp_arena_alloc(scope->runtime->cache_arena, 1, sizeof(*entry) + size);
    if (!entry)
        return NULL;
    entry->notes = cp_cache_keep_notes(scope);
    memcpy(entry->record, record, size);
    return cp_map_put(map, key, entry->record) ? entry->record : NULL;
}

void *cp_cache_get(struct cp_runtime *runtime, const struct cp_map *map, uint64_t key)
{
    void *record = cp_map_get(map, key);
    if (record)
        cp_cache_replay(runtime, CP_CONTAINER_OF(record, struct entry, record)->notes);
    return record;
}

bool cp_cache_has_notes(const void *record)
{
    return CP_CONTAINER_OF(record, const struct entry, record)->notes != NULL;
}
