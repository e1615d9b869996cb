/* Threads that spin for a SpinLock. One that tracks its owner holds that thread's managed id, and
 * otherwise has its top bit set; see SpinLock.cs. It is a struct, so only exact roots tell which
 * word it is: the call's one pointer into anything but the stack. */
#include "analysis/threads/survey.h"

struct search {
    const struct cp_surveyed *thread;
    uint64_t lock;
    bool is_ambiguous;
};

static cp_status consider_root(void *context, const struct cp_root *root)
{
    struct search *search = context;
    const struct clrpeek_thread *stack = &search->thread->sketch;
    bool is_on_stack = root->value >= stack->frames[0]->sp &&
                       root->value < stack->frames[stack->frame_count - 1]->sp;
    if (!(root->flags & CLRPEEK_ROOT_INTERIOR) || !root->frame || !root->value || is_on_stack ||
        root->frame->sp >= search->thread->call_end)
        return CLRPEEK_OK;
    search->is_ambiguous |= search->lock && search->lock != root->value;
    search->lock = root->value;
    return CLRPEEK_OK;
}

bool cp_survey_find_spin_lock(struct cp_survey *survey, struct cp_surveyed *thread)
{
    struct cp_runtime *runtime = survey->runtime;
    struct search search = {.thread = thread};
    struct clrpeek_error ignored;
    if (!survey->are_objects_sound || !survey->ops->stack_roots ||
        survey->ops->stack_roots(runtime, thread->native->thread, consider_root, &search,
                                 &ignored) ||
        !search.lock || search.is_ambiguous)
        return false;
    struct cp_reader reader = cp_reader_over(&runtime->snapshot->memory);
    int32_t owner = (int32_t)cp_read_u32(&reader, search.lock);
    const struct cp_classlib_row *row =
        cp_classlib_row(cp_classlib_of(runtime), CP_ROW_TYPE, CP_TYPE_SPIN_LOCK);
    if (reader.status || owner < 0 || !row)
        return false;
    thread->wait.object = search.lock;
    thread->wait.type = row->names;
    thread->spin_lock_owner = (uint32_t)owner;
    return true;
}
