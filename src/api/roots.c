#include "analysis/roots.h"

#include "api/options.h"
#include "api/question.h"

enum clrpeek_status clrpeek_roots_find(struct clrpeek_snapshot *snapshot,
                                       const struct clrpeek_roots_options *options,
                                       const struct clrpeek_roots **roots,
                                       struct clrpeek_error *error)
{
    struct cp_question question;
    cp_question_begin(&question, snapshot);
    const struct clrpeek_roots *found = NULL;
    struct clrpeek_roots_options ours;
    cp_status status = cp_options_copy(options, &ours, sizeof(ours), 0, error);
    if (!status)
        status = cp_roots_find(snapshot->runtime, &found, error);
    return cp_question_answer(&question, status, found, roots, error);
}
