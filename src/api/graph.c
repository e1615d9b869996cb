#include "analysis/graph/heapsnapshot.h"
#include "analysis/graph/retention.h"
#include "analysis/graph/why.h"
#include "analysis/objects/catalogue.h"
#include "api/options.h"
#include "api/question.h"

enum clrpeek_status clrpeek_graph_read(struct clrpeek_snapshot *snapshot,
                                       const struct clrpeek_graph_options *options,
                                       struct clrpeek_error *error)
{
    struct clrpeek_graph_options ours;
    cp_status status = cp_options_copy(options, &ours, sizeof(ours), CLRPEEK_GRAPH_RESUME, error);
    if (status)
        return status;
    struct cp_question question;
    cp_question_begin(&question, snapshot);
    if (snapshot->graph) {
        cp_cache_replay(snapshot->runtime, snapshot->graph->notes);
    } else {
        /* A list of the objects makes way for the graph, which has them too. */
        cp_catalogue_release(&snapshot->catalogue);
        status = cp_graph_read(snapshot->runtime, &ours, &snapshot->graph, error);
        if (!status)
            snapshot->graph->keeps_tree = snapshot->options.flags & CLRPEEK_SNAPSHOT_MANY_QUESTIONS;
    }
    return cp_question_end(&question, status, error);
}

static cp_status require_graph(const struct clrpeek_snapshot *snapshot, struct clrpeek_error *error)
{
    return snapshot->graph ? CLRPEEK_OK
                           : cp_fail(error, CLRPEEK_INVALID, "call clrpeek_graph_read() first");
}

static void begin(struct cp_question *question, struct clrpeek_snapshot *snapshot)
{
    cp_question_begin(question, snapshot);
    cp_cache_replay(snapshot->runtime, snapshot->graph->notes);
    cp_claims_forget(snapshot->graph);
}

enum clrpeek_status clrpeek_heapsnapshot_write(struct clrpeek_snapshot *snapshot, int fd,
                                               const struct clrpeek_heapsnapshot_options *options,
                                               struct clrpeek_error *error)
{
    struct clrpeek_heapsnapshot_options ours;
    cp_status status = cp_options_copy(options, &ours, sizeof(ours), 0, error);
    if (status || (status = require_graph(snapshot, error)))
        return status;
    struct cp_question question;
    begin(&question, snapshot);
    status = cp_heapsnapshot_write(snapshot->graph, fd, error);
    return cp_question_end(&question, status, error);
}

enum clrpeek_status clrpeek_paths_find(struct clrpeek_snapshot *snapshot,
                                       const struct clrpeek_paths_options *options,
                                       const struct clrpeek_paths **paths,
                                       struct clrpeek_error *error)
{
    struct clrpeek_paths_options ours;
    cp_status status = cp_options_copy(options, &ours, sizeof(ours),
                                       CLRPEEK_PATHS_SUBTYPES | CLRPEEK_PATHS_STATICS, error);
    if (status || (status = require_graph(snapshot, error)))
        return status;
    if (ours.address && ours.type)
        return cp_fail(error, CLRPEEK_INVALID, "give an address or a type, and not both");

    struct cp_question question;
    begin(&question, snapshot);
    struct clrpeek_paths found = {0};
    status = ours.type ? cp_why_type(snapshot->graph, &ours, &found, error)
                       : cp_why_object(snapshot->graph, &ours, &found, error);
    return cp_question_answer(&question, status, &found, paths, error);
}

enum clrpeek_status clrpeek_retained_compute(struct clrpeek_snapshot *snapshot,
                                             const struct clrpeek_retained_options *options,
                                             const struct clrpeek_retained **retained,
                                             struct clrpeek_error *error)
{
    struct clrpeek_retained_options ours;
    cp_status status = cp_options_copy(options, &ours, sizeof(ours), CLRPEEK_RETAINED_TREE, error);
    if (status || (status = require_graph(snapshot, error)))
        return status;

    struct cp_question question;
    begin(&question, snapshot);
    struct clrpeek_retained found = {0};
    status = cp_retained_compute(snapshot->graph, ours.flags, &found, error);
    return cp_question_answer(&question, status, &found, retained, error);
}
