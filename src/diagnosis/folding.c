/* Which frames of a stack tell a reader nothing: the runtime's plumbing, and the further turns of a
 * recursion. Whoever prints a stack may put one line in their place. */
#include "base/text.h"
#include "diagnosis/diagnosis.h"

enum {
    PERIOD_MAX = 32, /* frames in one turn of a recursion */
    REPEATS_MIN = 4, /* further turns, before they are worth folding */
};

/* The runtime, and the libraries that launch it, compile for it and collect for it. */
static bool is_in_runtime_library(const struct clrpeek_frame *frame)
{
    static const char *const prefixes[] = {"libclr", "libhost", "ld-musl", "libc.so"};
    for (size_t i = 0; frame->module && i < CP_COUNT_OF(prefixes); i++) {
        if (cp_starts_with(frame->module, prefixes[i]))
            return true;
    }
    return frame->flags & CLRPEEK_FRAME_IN_RUNTIME;
}

/* A method that Mono made to stand between two others. */
static bool is_wrapper(const struct clrpeek_frame *frame)
{
    return frame->transition &&
           (frame->kind == CLRPEEK_FRAME_MANAGED || frame->kind == CLRPEEK_FRAME_INTERPRETED);
}

bool cp_frame_is_plumbing(const struct clrpeek_frame *frame)
{
    if (frame->flags & (CLRPEEK_FRAME_AFTER_GAP | CLRPEEK_FRAME_AWAITING))
        return false;
    if (is_wrapper(frame))
        return true;
    if (frame->method)
        return false;
    return frame->kind == CLRPEEK_FRAME_RUNTIME ||
           (frame->kind == CLRPEEK_FRAME_NATIVE && is_in_runtime_library(frame));
}

static bool repeats(const struct clrpeek_frame *frame, const struct clrpeek_frame *earlier)
{
    return !(frame->flags & CLRPEEK_FRAME_AFTER_GAP) && cp_frames_compare(frame, earlier) == 0;
}

size_t cp_frames_count_repeats(const struct clrpeek_frame *const *frames, size_t count,
                               size_t first, size_t *period)
{
    for (*period = 1; *period <= cp_min(first, PERIOD_MAX); ++*period) {
        size_t end = first;
        while (end < count && repeats(frames[end], frames[end - *period]))
            end++;
        if ((end - first) / *period >= REPEATS_MIN)
            return (end - first) / *period;
    }
    *period = 0;
    return 0;
}
