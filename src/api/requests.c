#include "api/options.h"
#include "api/parts.h"
#include "api/question.h"

static cp_status find_requests(struct cp_parts *parts, struct clrpeek_error *error)
{
    cp_parts_ask_of_threads(parts);
    cp_parts_ask_of_system(parts);
    cp_parts_ask_of_calls(parts);
    clrpeek_snapshot_resume(parts->snapshot);
    if (!parts->report.requests) {
        if (error)
            *error = parts->error;
        return parts->error.status;
    }
    cp_parts_note_losses(parts, "the list of requests");
    return CLRPEEK_OK;
}

enum clrpeek_status clrpeek_requests_find(struct clrpeek_snapshot *snapshot,
                                          const struct clrpeek_requests_options *options,
                                          const struct clrpeek_requests **requests,
                                          struct clrpeek_error *error)
{
    struct cp_question question;
    cp_question_begin(&question, snapshot);
    struct clrpeek_requests_options ours;
    CP_CLEANUP(cp_parts_deinit)
    struct cp_parts parts = {snapshot, .vigil.runtime = snapshot->runtime};
    cp_status status =
        cp_options_copy(options, &ours, sizeof(ours), CLRPEEK_REQUESTS_STRINGS, error);
    if (!status) {
        parts.reads_strings = ours.flags & CLRPEEK_REQUESTS_STRINGS;
        status = find_requests(&parts, error);
    }
    return cp_question_answer(&question, status, parts.report.requests, requests, error);
}
