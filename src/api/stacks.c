#include "analysis/stacks.h"

#include "api/options.h"
#include "api/question.h"
#include "diagnosis/diagnosis.h"

enum clrpeek_status clrpeek_stacks_walk(struct clrpeek_snapshot *snapshot,
                                        const struct clrpeek_stacks_options *options,
                                        const struct clrpeek_stacks **stacks,
                                        struct clrpeek_error *error)
{
    struct cp_question question;
    cp_question_begin(&question, snapshot);
    const struct clrpeek_stacks *found = NULL;
    const uint64_t read_objects = CLRPEEK_STACKS_ACTUAL_METHODS | CLRPEEK_STACKS_VARIABLES;
    const uint64_t known = CLRPEEK_STACKS_NO_IL_OFFSETS | CLRPEEK_STACKS_REGISTERS |
                           CLRPEEK_STACKS_GROUPS | read_objects;
    struct clrpeek_stacks_options ours;
    cp_status status = cp_options_copy(options, &ours, sizeof(ours), known, error);
    if (!status && (ours.flags & read_objects))
        status = cp_runtime_check_limit(snapshot->runtime, error);
    if (!status && (ours.flags & read_objects))
        status = cp_snapshot_require_frozen(snapshot->threads, error);
    if (!(ours.flags & CLRPEEK_STACKS_NO_IL_OFFSETS))
        ours.flags |= CP_STACK_INLINED;
    if (!status)
        status = cp_stacks_walk(snapshot->runtime, ours.flags | CP_STACK_AWAITING, &found, error);
    struct clrpeek_stacks answer = status ? (struct clrpeek_stacks){0} : *found;
    if (!status && (ours.flags & CLRPEEK_STACKS_GROUPS) &&
        !cp_stacks_group(&answer, snapshot->target->info.crash, snapshot->runtime->arena))
        status = cp_fail_no_memory(error);
    return cp_question_answer(&question, status, &answer, stacks, error);
}

int clrpeek_frames_compare(const struct clrpeek_frame *a, const struct clrpeek_frame *b)
{
    return cp_frames_compare(a, b);
}

int clrpeek_frame_is_plumbing(const struct clrpeek_frame *frame)
{
    return cp_frame_is_plumbing(frame);
}

size_t clrpeek_frames_count_repeats(const struct clrpeek_frame *const *frames, size_t count,
                                    size_t first, size_t *period)
{
    return cp_frames_count_repeats(frames, count, first, period);
}
