/* A thread has the same frames as an earlier one if it is at the same instruction, and has the same
 * return addresses at the same distances from its stack pointer. */
#include "analysis/profile/lock_threads.h"

enum {
    PATTERNS_MAX = 256,
    DEPTH_MAX = 64 * 1024, /* bytes of stack */
};

struct cp_wait_pattern {
    uint64_t pc;
    size_t count;
    struct return_slot {
        uint64_t offset, address;
    } slots[];
};

/* Where `frame`'s return address lies, or 0. Unless the call pushed it, the callee has saved it
 * somewhere in its own frame, and as a rule near the bottom. */
static uint64_t find_slot(struct cp_snapshot *snapshot, const struct clrpeek_frame *frame,
                          uint64_t callee_sp)
{
    struct cp_reader reader = cp_reader_over(&snapshot->memory);
    uint64_t slot = snapshot->source->cpu->call_pushes ? frame->sp - CP_POINTER_SIZE : callee_sp;
    for (; slot < frame->sp && !reader.status; slot += CP_POINTER_SIZE) {
        if (cp_source_strip(snapshot->source, cp_read_pointer(&reader, slot)) == frame->pc)
            return slot;
    }
    return 0;
}

void cp_wait_patterns_add(struct cp_wait_patterns *patterns, const struct clrpeek_thread *thread,
                          struct cp_snapshot *snapshot)
{
    if (thread->problem || !thread->frame_count || patterns->all.count == PATTERNS_MAX)
        return;
    uint64_t top = thread->frames[0]->sp, depth = thread->frames[thread->frame_count - 1]->sp - top;
    size_t size = sizeof(struct cp_wait_pattern) + thread->frame_count * sizeof(struct return_slot);
    struct cp_wait_pattern *pattern =
        depth <= DEPTH_MAX ? cp_arena_alloc(&patterns->arena, 1, size) : NULL;
    if (!pattern)
        return;
    pattern->pc = thread->frames[0]->pc;
    for (size_t i = 1; i < thread->frame_count; i++) {
        const struct clrpeek_frame *frame = thread->frames[i];
        /* The interpreter's own frames look the same whatever it runs. */
        if (frame->kind == CLRPEEK_FRAME_INTERPRETED)
            return;
        if (frame->sp - top > depth)
            continue;
        uint64_t slot = find_slot(snapshot, frame, cp_max(thread->frames[i - 1]->sp, top));
        if (slot - top < depth)
            pattern->slots[pattern->count++] = (struct return_slot){slot - top, frame->pc};
    }
    if (pattern->count && cp_vector_push(&patterns->all, pattern))
        patterns->longest = cp_max(patterns->longest, depth);
}

static bool matches(const struct cp_source *source, const struct cp_wait_pattern *pattern,
                    struct cp_span stack)
{
    for (size_t i = 0; i < pattern->count; i++) {
        struct cp_cursor slot = cp_cursor_at(stack, pattern->slots[i].offset);
        if (cp_source_strip(source, cp_cursor_u64(&slot)) != pattern->slots[i].address)
            return false;
    }
    return true;
}

bool cp_wait_patterns_match(const struct cp_wait_patterns *patterns, const struct cp_source *source,
                            uint64_t pc, struct cp_span stack)
{
    CP_FOR_EACH(pattern, &patterns->all) {
        if ((*pattern)->pc == pc && matches(source, *pattern, stack))
            return true;
    }
    return false;
}

void cp_wait_patterns_deinit(struct cp_wait_patterns *patterns)
{
    cp_vector_deinit(&patterns->all);
    cp_arena_deinit(&patterns->arena);
    patterns->longest = 0;
}
