#include "analysis/dump.h"

#include "analysis/dump_ahead.h"
#include "api/options.h"
#include "api/question.h"
#include "api/stopping.h"

static cp_status check_request(const struct cp_source *source,
                               const struct clrpeek_dump_options *options, uint64_t *flags,
                               struct clrpeek_error *error)
{
    struct clrpeek_dump_options ours;
    cp_status status = cp_options_copy(options, &ours, sizeof(ours),
                                       CLRPEEK_DUMP_NO_HEAP | CLRPEEK_DUMP_INCLUDE_DONTDUMP, error);
    if (status)
        return status;
    *flags = ours.flags;
    return source->live
               ? CLRPEEK_OK
               : cp_fail(error, CLRPEEK_INVALID, "that is a core already; give a process id");
}

static void free_ahead(void *ahead)
{
    cp_dump_ahead_free(ahead);
}

static cp_status show_heap(struct clrpeek_target *target,
                           const struct clrpeek_snapshot_options *terms,
                           struct cp_dump_ahead *ahead, struct clrpeek_error *error)
{
    cp_status status = cp_take_rehearsal(target, terms, error);
    bool is_found = !status && cp_dump_ahead_find_heap(ahead);
    clrpeek_snapshot_free(target->snapshot);
    return is_found ? cp_dump_ahead_pass_heap(ahead, error) : status;
}

enum clrpeek_status clrpeek_dump_prepare(struct clrpeek_target *target, const char *path,
                                         const struct clrpeek_dump_options *options,
                                         const struct clrpeek_snapshot_options *snapshot_options,
                                         struct clrpeek_snapshot **snapshot,
                                         struct clrpeek_error *error)
{
    uint64_t flags;
    struct clrpeek_snapshot_options terms;
    cp_status status = check_request(target->source, options, &flags, error);
    if (!status)
        status = cp_options_copy(snapshot_options, &terms, sizeof(terms),
                                 CP_HOLD_FLAGS | CLRPEEK_SNAPSHOT_REGISTERS, error);
    if (status)
        return status;
    if (target->snapshot)
        return cp_fail(error, CLRPEEK_INVALID, "the target already has a snapshot");
    terms.flags |= CLRPEEK_SNAPSHOT_HOLD;

    CP_WATCH_ALLOCATIONS(&target->ran_out);
    target->source->stops = (struct cp_stops){0};
    struct cp_watch watch = {.progress = terms.progress, .context = terms.progress_context};
    struct cp_dump_ahead *ahead;
    status = cp_dump_ahead_begin(target->runtime, path, flags, &watch, &ahead, error);
    if (!status && cp_dump_ahead_seeks_heap(ahead))
        status = show_heap(target, &terms, ahead, error);
    struct cp_moment moment = {.approach = cp_dump_ahead_approach, .context = ahead};
    if (!status)
        status = cp_stop_at_good_moment(target, &terms, &moment, error);
    if (!status && !cp_arena_defer(&target->snapshot->arena, free_ahead, ahead))
        status = cp_fail_no_memory(error);
    if (status) {
        clrpeek_snapshot_free(target->snapshot);
        cp_dump_ahead_free(ahead);
        return target->source->was_lost
                   ? cp_fail(error, CLRPEEK_GONE, "process %d has exited", target->source->pid)
                   : cp_source_conclude(target->source, status, error);
    }
    target->snapshot->options = terms;
    target->snapshot->dump_ahead = ahead;
    *snapshot = target->snapshot;
    return CLRPEEK_OK;
}

struct choice {
    struct cp_runtime *runtime;
    struct cp_usage_bookmark *bookmark;
};

static cp_status choose(void *context, struct cp_dump_content *content, struct clrpeek_error *error)
{
    const struct choice *choice = context;
    return cp_dump_choose_content(choice->runtime, choice->bookmark, content, error);
}

enum clrpeek_status clrpeek_dump_write(struct clrpeek_snapshot *snapshot, const char *path,
                                       const struct clrpeek_dump_options *options,
                                       const struct clrpeek_dump **dump,
                                       struct clrpeek_error *error)
{
    uint64_t flags;
    struct cp_source *source = snapshot->runtime->source;
    cp_status status = check_request(source, options, &flags, error);
    if (status || (status = cp_snapshot_require_frozen(snapshot->threads, error)))
        return status;

    struct cp_question question;
    cp_question_begin(&question, snapshot);
    struct clrpeek_dump written;
    struct cp_dump_content content = cp_dump_content_for(flags, &question.notes);
    struct cp_dump *draft = NULL;
    struct choice choice = {.runtime = snapshot->runtime};
    if (!snapshot->dump_ahead ||
        !cp_dump_ahead_hand_over(snapshot->dump_ahead, path, flags, &draft, &choice.bookmark))
        status = cp_dump_open(source, path, content.whole_modules, &draft, error);
    if (!status)
        status =
            cp_dump_write(draft, snapshot->threads, &content, choose, &choice, &written, error);
    /* To discard a large draft takes long. */
    cp_snapshot_resume(snapshot->threads);
    cp_dump_close(draft);
    cp_usage_bookmark_close(choice.bookmark);
    cp_vector_deinit(&content.left_out);
    cp_vector_deinit(&content.mappings);
    return cp_question_answer(&question, status, &written, dump, error);
}
