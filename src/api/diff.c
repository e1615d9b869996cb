#include <clrpeek/answers.h>

#include "analysis/graph/holder_census.h"
#include "api/options.h"
#include "api/question.h"
#include "diagnosis/diagnosis.h"
#include "runtime/live_heap.h"

/* What is lacking is a gap only if another snapshot is likely to close it. Otherwise the record's
 * `may_lack_objects` tells of it, as `unknown` does among retained sizes. */
static void note_late_references(struct clrpeek_snapshot *snapshot)
{
    struct cp_notes trial = {0};
    cp_note_gap(&trial, CP_HEAP_CHANGED,
                "some references changed before they were read, so holders may lack objects; "
                "--exact holds the process meanwhile");
    if (snapshot->live && cp_live_heap_is_worth_retaking(snapshot->live, &trial))
        cp_notes_merge(snapshot->runtime->notes, &trial);
    cp_notes_deinit(&trial);
}

enum clrpeek_status clrpeek_holders_count(struct clrpeek_snapshot *snapshot,
                                          const struct clrpeek_holders_options *options,
                                          const struct clrpeek_holders **holders,
                                          struct clrpeek_error *error)
{
    struct clrpeek_holders_options ours;
    cp_status status = cp_options_copy(options, &ours, sizeof(ours), 0, error);
    if (status)
        return status;
    if (!snapshot->graph)
        return cp_fail(error, CLRPEEK_INVALID, "call clrpeek_graph_read() first");
    struct cp_question question;
    cp_question_begin(&question, snapshot);
    cp_cache_replay(snapshot->runtime, snapshot->graph->notes);
    struct clrpeek_holders found = {0};
    bool wants_pages = false;
    status = cp_holder_census(snapshot->graph, &found, &wants_pages, error);
    if (wants_pages)
        note_late_references(snapshot);
    return cp_question_answer(&question, status, &found, holders, error);
}

enum clrpeek_status clrpeek_summary_take(struct clrpeek_snapshot *snapshot,
                                         const struct clrpeek_summary_options *options,
                                         const struct clrpeek_summary **summary,
                                         struct clrpeek_error *error)
{
    struct cp_question question;
    cp_question_begin(&question, snapshot);
    struct clrpeek_summary_options ours;
    const struct clrpeek_heap_options resuming = {sizeof(resuming), CLRPEEK_HEAP_RESUME};
    const struct clrpeek_census *census = NULL;
    const struct clrpeek_footprint *footprint = NULL;
    const struct clrpeek_summary *made = NULL;
    const struct clrpeek_holders *holders = NULL;
    cp_status status = cp_options_copy(options, &ours, sizeof(ours), CLRPEEK_SUMMARY_LIVE, error);
    if (!status)
        status = clrpeek_heap_census(snapshot, &resuming, &census, error);
    if (!status && ours.flags & CLRPEEK_SUMMARY_LIVE)
        status = clrpeek_holders_count(snapshot, NULL, &holders, error);
    if (!status) {
        struct clrpeek_error why;
        if (clrpeek_footprint_measure(snapshot, NULL, &footprint, &why))
            cp_note_warning(&question.notes, CP_REMARK, "%s", why.message);
        cp_note_circumstances(snapshot, &snapshot->target->notes, &question.notes);
        cp_notes_sort(&question.notes);
        status = cp_summary_make(census, holders, footprint, &question.notes, &made, error);
    }
    clrpeek_answer_free(census);
    clrpeek_answer_free(holders);
    clrpeek_answer_free(footprint);
    status = cp_question_end(&question, status, error);
    if (status)
        cp_summary_free(made);
    else
        *summary = made;
    return status;
}

enum clrpeek_status clrpeek_summary_load(int fd, const char *name,
                                         const struct clrpeek_summary_options *options,
                                         const struct clrpeek_summary **summary,
                                         struct clrpeek_error *error)
{
    struct clrpeek_summary_options ours;
    cp_status status = cp_options_copy(options, &ours, sizeof(ours), 0, error);
    return status ? status : cp_summary_load(fd, name, summary, error);
}

void clrpeek_summary_free(const struct clrpeek_summary *summary)
{
    cp_summary_free(summary);
}

enum clrpeek_status clrpeek_diff_compute(const struct clrpeek_summary *before,
                                         const struct clrpeek_summary *after,
                                         const struct clrpeek_diff_options *options,
                                         const struct clrpeek_diff **diff,
                                         struct clrpeek_error *error)
{
    struct clrpeek_diff_options ours;
    cp_status status = cp_options_copy(options, &ours, sizeof(ours), CLRPEEK_DIFF_BY_COUNT, error);
    if (status)
        return status;
    ours.old_name = ours.old_name ? ours.old_name : "old";
    ours.new_name = ours.new_name ? ours.new_name : "new";
    return cp_diff_compute(before, after, &ours, diff, error);
}

void clrpeek_diff_free(const struct clrpeek_diff *diff)
{
    cp_diff_free(diff);
}
