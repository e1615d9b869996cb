#include "analysis/values/show.h"
#include "api/options.h"
#include "api/question.h"

enum {
    DEFAULT_DEPTH = 2,
    DEFAULT_ITEMS = 100,
    DEFAULT_NESTED_ITEMS = 10,
    DEFAULT_CHARACTERS = 1000,
    DEFAULT_OBJECTS = 10,
};

static cp_status prepare(struct clrpeek_snapshot *snapshot,
                         const struct clrpeek_show_options *given,
                         struct clrpeek_show_options *ours, struct clrpeek_error *error)
{
    cp_status status = cp_options_copy(given, ours, sizeof(*ours), CLRPEEK_SHOW_RAW, error);
    if (status || (status = cp_runtime_check_limit(snapshot->runtime, error)))
        return status;
    if (ours->depth > CLRPEEK_SHOW_DEPTH_MAX || ours->max_characters > CLRPEEK_SHOW_CHARACTERS_MAX)
        return cp_fail(error, CLRPEEK_LIMIT, "the limits are a depth of %d, and %d characters",
                       CLRPEEK_SHOW_DEPTH_MAX, CLRPEEK_SHOW_CHARACTERS_MAX);
    ours->depth = ours->depth ? ours->depth : DEFAULT_DEPTH;
    ours->max_items = ours->max_items ? ours->max_items : DEFAULT_ITEMS;
    ours->max_nested_items = ours->max_nested_items ? ours->max_nested_items : DEFAULT_NESTED_ITEMS;
    ours->max_characters = ours->max_characters ? ours->max_characters : DEFAULT_CHARACTERS;
    ours->max_objects = ours->max_objects ? ours->max_objects : DEFAULT_OBJECTS;
    return cp_snapshot_require_heap(snapshot->threads, error);
}

enum clrpeek_status clrpeek_object_show(struct clrpeek_snapshot *snapshot, uint64_t address,
                                        const struct clrpeek_show_options *options,
                                        const struct clrpeek_objects **objects,
                                        struct clrpeek_error *error)
{
    struct cp_question question;
    cp_question_begin(&question, snapshot);
    const struct clrpeek_objects *found = NULL;
    struct clrpeek_show_options ours;
    cp_status status = prepare(snapshot, options, &ours, error);
    if (!status)
        status = cp_show_object(snapshot->runtime, address, &ours, &found, error);
    return cp_question_answer(&question, status, found, objects, error);
}

enum clrpeek_status clrpeek_instances_show(struct clrpeek_snapshot *snapshot, const char *type,
                                           const struct clrpeek_show_options *options,
                                           const struct clrpeek_objects **objects,
                                           struct clrpeek_error *error)
{
    struct cp_question question;
    cp_question_begin(&question, snapshot);
    const struct clrpeek_objects *found = NULL;
    struct clrpeek_show_options ours;
    cp_status status = prepare(snapshot, options, &ours, error);
    if (!status)
        status = cp_show_instances(snapshot->runtime, type, &ours, &found, error);
    return cp_question_answer(&question, status, found, objects, error);
}
