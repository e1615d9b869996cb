/* The logical callers of a resumed runtime-async method, which stacks, profiles and async chains
 * all show. See runtime/continuations.h for what they are. */
#pragma once

#include "base/text.h"
#include "runtime/continuations.h"
#include "symbols/awaits.h"

/* What stands for callers that cannot be known. */
#define CP_UNKNOWN_CALLERS "unknown async callers"

/* An await at which a method is suspended. */
struct cp_suspension {
    struct clrpeek_frame frame;   /* it has no method if that cannot be read */
    const struct cp_image *image; /* may be NULL */
    /* The source does not call it async: it only returns a task, but the runtime awaits that. Or it
     * is the runtime's own part of an await. */
    bool only_passes_on;
    bool is_only_await; /* of its method */
    bool has_await;
    struct cp_runtime_await await;
};

struct cp_suspension cp_suspension_at(struct cp_runtime *runtime, uint64_t pc);

struct cp_caller {
    uint64_t object, pc;
};

typedef CP_VECTOR(struct cp_caller) cp_callers;

/* Replaces `callers` with the chain from `first`, which may be 0. CLRPEEK_CORRUPT and
 * CLRPEEK_LIMIT leave the part that was read. */
CP_CHECKED cp_status cp_callers_read(struct cp_runtime *runtime, uint64_t first, size_t limit,
                                     cp_callers *callers);

/* `name` may be NULL. */
static inline bool cp_is_resume_stub(const struct cp_runtime *runtime, const char *name)
{
    const struct cp_continuation_ops *ops = runtime->backend->continuations;
    return ops && name && cp_starts_with(name, ops->resume_stub);
}

/* Follows one walk, to find the dispatcher of each resumed method. It starts zeroed. */
struct cp_resumption {
    size_t stub; /* the position that was given with the last resume stub */
    struct cp_dispatch dispatch;

    /* Private. */
    unsigned frames_left;
    uint64_t handler; /* the method of the last funclet */
};

enum cp_resumption_event {
    CP_RESUMPTION_NONE,
    CP_RESUMPTION_FOUND,   /* `dispatch` is that of the method just before `stub` */
    CP_RESUMPTION_UNKNOWN, /* that method was resumed, but its callers cannot be told */
};

/* Takes each frame in turn, with its method's name or NULL. `position` counts the frames so far, in
 * any way that the caller likes. */
enum cp_resumption_event cp_resumption_step(struct cp_runtime *runtime,
                                            struct cp_resumption *resumption,
                                            const struct cp_frame *frame, const char *name,
                                            size_t position);
