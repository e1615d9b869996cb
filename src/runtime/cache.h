/* Keeping what one question learns for the next, without changing the next one's answer.
 *
 * `runtime->arena` and `runtime->notes` belong to the current question, and end with its answer.
 * Whatever is to outlive it is made inside a cache scope. There the arena is the snapshot's, and
 * the notes start empty, so that the entry can keep exactly those that reading it raised. Each
 * later use of the entry replays them, and so every question is told the same, whoever came first.
 *
 * A hole in a core (base/holes.h) is a gap only to a reader that was not merely guessing. So a
 * scope just records it, and it is met anew, under that reader's watch, on leaving and on each
 * replay. */
#pragma once

#include "base/holes.h"
#include "runtime/backend.h"

/* Marks a field or table that is filled on first use. Zeroed, it has not been. */
struct cp_once {
    bool is_done;
    const struct cp_kept_notes *notes;
};

struct cp_scope {
    struct cp_runtime *runtime;
    struct cp_arena *outer_arena;
    struct cp_notes *outer_notes;
    struct cp_hole_watch outer_holes;
    struct cp_notes notes;
    struct cp_once *once;

    /* Of the cache, on entering. */
    struct cp_arena mark;
    uint64_t additions;
};

void cp_scope_enter(struct cp_scope *scope, struct cp_runtime *runtime, bool is_for_cache);

/* Its notes join the outer ones. */
void cp_scope_leave(struct cp_scope *scope);

/* Each of these lasts until the end of the block. */

#define CP_CACHE_SCOPE(name, runtime)                                                              \
    CP_CLEANUP(cp_scope_leave) struct cp_scope name;                                               \
    cp_scope_enter(&(name), runtime, true)

/* A cache scope that marks `mark` as done at once, and leaves its notes there at the end. */
#define CP_CACHE_ONCE(runtime, mark)                                                               \
    CP_CACHE_SCOPE(once_scope, runtime);                                                           \
    once_scope.once = (mark);                                                                      \
    once_scope.once->is_done = true

/* For a part of a question that must see its own gaps alone. The arena stays as it is. */
#define CP_NOTES_SCOPE(name, runtime)                                                              \
    CP_CLEANUP(cp_scope_leave) struct cp_scope name;                                               \
    cp_scope_enter(&(name), runtime, false)

static inline void cp_cache_replay(struct cp_runtime *runtime, const struct cp_kept_notes *kept)
{
    if (kept)
        cp_hole_met(cp_notes_replay(runtime->notes, kept));
}

/* For a cache of one entry, whose notes are replaced with it: sets `copy` to the scope's notes. */
void cp_scope_copy_notes(const struct cp_scope *scope, struct cp_notes *copy);
void cp_cache_replay_copy(struct cp_runtime *runtime, const struct cp_notes *copy);

/* Whether it has been filled. If so, its notes are replayed. */
static inline bool cp_cache_is_done(struct cp_runtime *runtime, const struct cp_once *once)
{
    cp_cache_replay(runtime, once->notes);
    return once->is_done;
}

/* Ends a reading that failed, and gives back `status`. What it allocated is freed, so that asking
 * again and again costs no memory. If it filled other entries on the way, nothing can be freed
 * this once. */
cp_status cp_cache_abandon(struct cp_scope *scope, cp_status status);

/* The scope's notes so far, for cp_cache_replay(). */
const struct cp_kept_notes *cp_cache_keep_notes(const struct cp_scope *scope);

/* Files a copy of `record` under `key`, with the scope's notes. NULL if memory runs out. */
void *cp_cache_put(const struct cp_scope *scope, struct cp_map *map, uint64_t key,
                   const void *record, size_t size);

/* For a map that only cp_cache_put() fills. It replays the record's notes. NULL if there is none.
 */
void *cp_cache_get(struct cp_runtime *runtime, const struct cp_map *map, uint64_t key);

/* Whether reading a record of cp_cache_put() raised any note. */
bool cp_cache_has_notes(const void *record);
