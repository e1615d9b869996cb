#include "api/question.h"

#include "runtime/heap_later.h"
#include "target/core.h"

static uint64_t count_loose_reads(const struct cp_runtime *runtime)
{
    const struct cp_instant *instant = runtime->heap ? runtime->heap->later.instant : NULL;
    return instant ? instant->loose_reads : 0;
}

void cp_question_begin(struct cp_question *question, struct clrpeek_snapshot *snapshot)
{
    struct cp_runtime *runtime = snapshot->runtime;
    *question = (struct cp_question){
        .snapshot = snapshot,
        .loose_reads = count_loose_reads(runtime),
        .outer_arena = runtime->arena,
        .outer_notes = runtime->notes,
        .outer_flag = cp_allocations_watch(&snapshot->target->ran_out),
        .outer_holes = cp_holes_watch(cp_core_holes(runtime->source, &runtime->notes)),
    };
    question->notes.inherited =
        snapshot->target->notes.gaps | snapshot->captured.gaps | snapshot->threads->notes.gaps;
    runtime->arena = &question->arena;
    runtime->notes = &question->notes;
}

void cp_note_circumstances(struct clrpeek_snapshot *snapshot, const struct cp_notes *of_source,
                           struct cp_notes *notes)
{
    struct cp_source *source = snapshot->runtime->source;
    struct cp_notes all = {0};
    /* First, as it is the cause of the others. */
    if (source->was_lost)
        cp_note_gap(&all, CP_TARGET_EXITED, "process %d exited while it was being read",
                    source->pid);
    cp_notes_merge(&all, &snapshot->captured);
    cp_notes_merge(&all, notes);
    cp_file_watch_report(&source->watch, &all);
    cp_notes_merge(&all, of_source);
    cp_notes_merge_gaps(&all, &source->notes);
    cp_notes_merge(&all, &snapshot->threads->notes);
    if (snapshot->target->ran_out)
        cp_note_out_of_memory(&all);
    if (cp_snapshot_overran(snapshot->threads))
        cp_note_gap(&all, CP_TARGET_RESUMED, "the process went on while it was being read");
    cp_notes_deinit(notes);
    *notes = all;
}

cp_status cp_question_conclude(struct cp_question *question, cp_status status, const void *record,
                               size_t size, const void **answer, struct clrpeek_error *error)
{
    struct clrpeek_snapshot *snapshot = question->snapshot;
    struct cp_runtime *runtime = snapshot->runtime;
    runtime->arena = question->outer_arena;
    runtime->notes = question->outer_notes;
    cp_notes_merge(runtime->notes, &question->notes);

    /* Bytes that no hash vouches for may have been another object's by the time they were read. */
    if (!status && count_loose_reads(runtime) != question->loose_reads &&
        !cp_guard_holds(&runtime->heap->guard, runtime->source))
        status = cp_heap_fail_overtaken(runtime->heap, error);
    /* What was not found may well be there. */
    if (status == CLRPEEK_NOT_FOUND && cp_ran_out_of_memory())
        status = cp_fail_no_memory(error);
    status = cp_source_conclude(runtime->source, status, error);
    if (!status && answer) {
        cp_note_circumstances(snapshot, &snapshot->target->notes, &question->notes);
        status = cp_answers_add(&snapshot->answers, &question->arena, &question->notes, record,
                                size, answer, error);
    }
    cp_arena_deinit(&question->arena);
    cp_notes_deinit(&question->notes);
    cp_allocations_watch(question->outer_flag);
    cp_holes_watch(question->outer_holes);
    return status;
}

cp_status cp_question_lend(struct cp_question *question, cp_status status, struct cp_arena *arena,
                           struct clrpeek_error *error)
{
    struct cp_arena former = *arena;
    *arena = question->arena;
    question->arena = former;
    return cp_question_end(question, status, error);
}
