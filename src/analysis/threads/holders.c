/* The thread that holds a lock. Most locks record only its id, and the runtime gives an ended
 * thread's id to a later one. That one then holds whatever the first left locked, as far as the
 * runtime can tell, but its code knows nothing of it. So a holder is certain only if it shows some
 * sign of meaning to release the lock: its stack refers to the lock, as under a lock statement, or
 * one of its methods uses the field that the lock is kept in. */
#include "analysis/frames.h"
#include "analysis/threads/survey.h"
#include "format/il.h"
#include "symbols/assembly.h"

enum {
    FIRST_MANAGED_ID = 1, /* no thread has had it before */
};

/* A thread that holds the lock that it asked for has just got it. A damaged list of threads proves
 * nobody gone. */
void cp_survey_add_holder(struct cp_survey *survey, struct cp_surveyed *thread,
                          struct cp_surveyed *holder)
{
    if (!holder) {
        bool lacks_threads = cp_notes_lack(survey->runtime->notes, CP_DOMAIN_THREADS);
        thread->wait.flags |= lacks_threads ? CLRPEEK_WAIT_OWNER_UNKNOWN : CLRPEEK_WAIT_OWNER_GONE;
    } else if (holder != thread) {
        cp_survey_add_owner(survey, thread, holder);
        holder->holds_wanted_lock |= !(thread->wait.flags & CLRPEEK_WAIT_TIMED);
    }
}

void cp_survey_add_runtime_holder(struct cp_survey *survey, struct cp_surveyed *thread,
                                  struct cp_holder holder)
{
    if (holder.managed_id || holder.is_gone)
        cp_survey_add_holder(survey, thread, cp_map_get(&survey->by_managed_id, holder.managed_id));
    else if (!holder.is_free)
        thread->wait.flags |= CLRPEEK_WAIT_OWNER_UNKNOWN;
}

/* ---- Whether a stack refers to the lock ---- */

struct search {
    uint64_t lock;
    bool is_found;
};

static cp_status compare_root(void *context, const struct cp_root *root)
{
    struct search *search = context;
    search->is_found |= root->value == search->lock;
    return search->is_found ? CLRPEEK_CANCELLED : CLRPEEK_OK;
}

static bool refers_to(struct cp_survey *survey, const struct cp_surveyed *holder, uint64_t lock)
{
    struct cp_runtime *runtime = survey->runtime;
    struct search search = {.lock = lock};
    if (!survey->ops->sleeps_on) {
        struct clrpeek_error ignored;
        survey->ops->stack_roots(runtime, holder->native->thread, compare_root, &search, &ignored);
        return search.is_found;
    }
    /* A thread may have the stack of an ended one too, so the frames of native code are left out.
     */
    const struct clrpeek_thread *stack = &holder->sketch;
    struct cp_reader reader = cp_reader_over(&runtime->snapshot->memory);
    for (size_t i = 0; i + 1 < stack->frame_count; i++) {
        if (stack->frames[i]->kind == CLRPEEK_FRAME_NATIVE)
            continue;
        for (uint64_t slot = stack->frames[i]->sp;
             slot < stack->frames[i + 1]->sp && !reader.status && cp_survey_step(survey);
             slot += CP_POINTER_SIZE) {
            if (cp_read_pointer(&reader, slot) == lock)
                return true;
        }
    }
    return false;
}

/* ---- Whether a method uses its field ---- */

/* A bundle's images share one path, and a file may have another name than its module. */
static const char *field_name_of(const struct cp_metadata *metadata, uint32_t member)
{
    if (cp_token_table(member) == CP_TABLE_MEMBER_REF)
        return cp_metadata_cell_string(metadata, CP_COLUMN_MEMBER_REF_NAME, cp_token_row(member));
    return cp_token_table(member) == CP_TABLE_FIELD ? cp_metadata_field_name(metadata, member) : "";
}

static bool uses_field(struct cp_survey *survey, const struct clrpeek_frame *frame,
                       const char *field)
{
    const struct cp_assembly *assembly =
        frame->token ? cp_frame_assembly(survey->runtime, frame) : NULL;
    if (!assembly)
        return false;
    struct cp_cursor code = cp_cursor_at(cp_assembly_il(assembly, frame->token), 0);
    for (uint32_t member; cp_survey_step(survey) && (member = cp_il_next_member(&code));) {
        CP_AUTO_TEXT struct cp_text name = {0};
        cp_append_field_name(&name, field_name_of(cp_assembly_metadata(assembly), member));
        if (name.data && strcmp(name.data, field) == 0)
            return true;
    }
    return false;
}

static bool knows_of_lock(struct cp_survey *survey, const struct cp_surveyed *holder,
                          const struct clrpeek_wait *wait)
{
    if (holder->sketch.managed_id == FIRST_MANAGED_ID || refers_to(survey, holder, wait->object))
        return true;
    if (!wait->field)
        return false;
    const char *dot = strrchr(wait->field, '.');
    for (size_t i = 0; i < holder->sketch.frame_count; i++) {
        if (uses_field(survey, holder->sketch.frames[i], dot ? dot + 1 : wait->field))
            return true;
    }
    return false;
}

void cp_survey_check_holder(struct cp_survey *survey, struct cp_surveyed *thread)
{
    struct clrpeek_wait *wait = &thread->wait;
    if (thread->owners.count != 1)
        return;
    const struct cp_surveyed *first = cp_map_get(&survey->holdings, wait->object);
    if (first) {
        wait->flags |= first->wait.flags & CLRPEEK_WAIT_OWNER_UNCERTAIN;
        return;
    }
    cp_survey_check(survey, cp_map_put(&survey->holdings, wait->object, thread));
    /* The activity is the first member. */
    const struct cp_surveyed *holder = (const struct cp_surveyed *)thread->owners.items[0];
    if (knows_of_lock(survey, holder, wait))
        return;
    wait->flags |= CLRPEEK_WAIT_OWNER_UNCERTAIN;
    cp_note_gap(survey->runtime->notes, CP_UNCERTAIN,
                "thread %d shows no sign of the lock that thread %d waits for, so an ended thread "
                "that had its id may have left it locked",
                holder->sketch.tid, thread->sketch.tid);
}
