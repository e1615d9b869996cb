/* Many objects are of few types, so what is worked out for a type, and the frames that stand for
 * it, are kept for as long as one question reads tasks. */
#include "analysis/async/async.h"

void cp_async_reader_deinit(struct cp_async_reader *reader)
{
    cp_map_deinit(&reader->machine_types);
    cp_map_deinit(&reader->holder_types);
    cp_map_deinit(&reader->task_types);
    cp_map_deinit(&reader->frames_by_text);
    cp_vector_deinit(&reader->chain);
    cp_vector_deinit(&reader->callers);
    cp_map_deinit(&reader->suspensions);
    cp_map_deinit(&reader->running);
    cp_arena_deinit(&reader->arena);
}

void *cp_async_remember(struct cp_async_reader *reader, struct cp_map *map, uint64_t key,
                        size_t size)
{
    void *record = cp_arena_alloc(&reader->arena, 1, size);
    if (record && cp_map_put(map, key, record))
        return record;
    reader->lacks_memory = true;
    return NULL;
}

static bool same_text(const char *a, const char *b)
{
    return a == b || (a && b && strcmp(a, b) == 0);
}

const struct clrpeek_frame *cp_async_frame(struct cp_async_reader *reader,
                                           const struct clrpeek_frame *frame)
{
    const char *text = frame->method ? frame->method : frame->transition ? frame->transition : "";
    uint64_t key = cp_hash_bytes(text, strlen(text)) + frame->il_offset;
    const struct clrpeek_frame *known = cp_map_get(&reader->frames_by_text, key);
    if (known && known->il_offset == frame->il_offset && known->token == frame->token &&
        known->line == frame->line && same_text(known->method, frame->method) &&
        same_text(known->module, frame->module) && same_text(known->transition, frame->transition))
        return known;
    struct clrpeek_frame *kept = cp_arena_copy(reader->runtime->arena, frame, sizeof(*frame));
    if (kept && cp_map_put(&reader->frames_by_text, key, kept))
        return kept;
    reader->lacks_memory = true;
    return NULL;
}
