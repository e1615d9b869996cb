#include "analysis/graph/heapsnapshot.h"
#include "analysis/graph/retention.h"
#include "analysis/graph/why.h"
#include "api/handles.h"
#include "api/options.h"

enum clrpeek_status clrpeek_graph_read(struct clrpeek_snapshot *snapshot,
                                       const struct clrpeek_graph_options *options,
                                       struct clrpeek_error *error)
{
    struct clrpeek_graph_options ours;
    cp_status status = cp_options_copy(options, &ours, sizeof(ours), CLRPEEK_GRAPH_RESUME, error);
    if (status || snapshot->graph)
        return status;
    return cp_graph_read(snapshot->runtime, &ours, &snapshot->graph, error);
}

static cp_status require_graph(const struct clrpeek_snapshot *snapshot, struct clrpeek_error *error)
{
    return snapshot->graph ? CLRPEEK_OK
                           : cp_fail(error, CLRPEEK_INVALID, "call clrpeek_graph_read() first");
}

enum clrpeek_status clrpeek_heapsnapshot_write(struct clrpeek_snapshot *snapshot, int fd,
                                               const struct clrpeek_heapsnapshot_options *options,
                                               struct clrpeek_error *error)
{
    struct clrpeek_heapsnapshot_options ours;
    cp_status status = cp_options_copy(options, &ours, sizeof(ours), 0, error);
    if (status || (status = require_graph(snapshot, error)))
        return status;
    return cp_heapsnapshot_write(snapshot->graph, fd, error);
}

enum clrpeek_status clrpeek_paths_find(struct clrpeek_snapshot *snapshot,
                                       const struct clrpeek_paths_options *options,
                                       const struct clrpeek_paths **paths,
                                       struct clrpeek_error *error)
{
    struct clrpeek_paths_options ours;
    cp_status status = cp_options_copy(options, &ours, sizeof(ours), 0, error);
    if (status || (status = require_graph(snapshot, error)))
        return status;
    if (ours.address && ours.type)
        return cp_fail(error, CLRPEEK_INVALID, "give an address or a type, and not both");

    struct clrpeek_paths *answer = cp_arena_new(&snapshot->arena, struct clrpeek_paths, 1);
    if (!answer)
        return cp_fail_no_memory(error);
    status = ours.type ? cp_why_type(snapshot->graph, &ours, answer, error)
                       : cp_why_object(snapshot->graph, &ours, answer, error);
    if (!status)
        *paths = answer;
    return status;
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

    struct clrpeek_retained *answer = cp_arena_new(&snapshot->arena, struct clrpeek_retained, 1);
    if (!answer)
        return cp_fail_no_memory(error);
    status = cp_retained_compute(snapshot->graph, ours.flags, answer, error);
    if (!status)
        *retained = answer;
    return status;
}
