#include "analysis/values/items.h"
#include "analysis/values/kinship.h"
#include "analysis/values/liveness.h"
#include "analysis/values/statics.h"
#include "api/options.h"
#include "api/question.h"

enum {
    DEFAULT_DEPTH = 2,
    DEFAULT_ITEMS = 100,
    DEFAULT_NESTED_ITEMS = 10,
    DEFAULT_CHARACTERS = 1000,
    DEFAULT_OBJECTS = 10,
    SHOW_FLAGS = CLRPEEK_SHOW_RAW | CLRPEEK_SHOW_SHALLOW | CLRPEEK_SHOW_SUBTYPES |
                 CLRPEEK_SHOW_LIVENESS | CLRPEEK_SHOW_AT_START | CLRPEEK_SHOW_COUNT |
                 CLRPEEK_SHOW_RESUME,
};

static cp_status prepare(struct clrpeek_snapshot *snapshot,
                         const struct clrpeek_show_options *given,
                         struct clrpeek_show_options *ours, struct clrpeek_error *error)
{
    cp_status status = cp_options_copy(given, ours, sizeof(*ours), SHOW_FLAGS, error);
    if (status || (status = cp_runtime_check_limit(snapshot->runtime, error)))
        return status;
    if (ours->depth > CLRPEEK_SHOW_DEPTH_MAX || ours->max_characters > CLRPEEK_SHOW_CHARACTERS_MAX)
        return cp_fail(error, CLRPEEK_LIMIT, "the limits are a depth of %d, and %d characters",
                       CLRPEEK_SHOW_DEPTH_MAX, CLRPEEK_SHOW_CHARACTERS_MAX);
    ours->depth = ours->depth ? ours->depth : DEFAULT_DEPTH;
    if (ours->flags & CLRPEEK_SHOW_SHALLOW)
        ours->depth = 0;
    ours->max_items = ours->max_items ? ours->max_items : DEFAULT_ITEMS;
    ours->max_nested_items = ours->max_nested_items ? ours->max_nested_items : DEFAULT_NESTED_ITEMS;
    ours->max_characters = ours->max_characters ? ours->max_characters : DEFAULT_CHARACTERS;
    ours->max_objects = ours->max_objects ? ours->max_objects : DEFAULT_OBJECTS;
    return cp_snapshot_require_heap(snapshot->threads, error);
}

/* Of the object at `address`, unless `type` is given. */
static cp_status show(struct clrpeek_snapshot *snapshot, uint64_t address, const char *type,
                      const struct clrpeek_show_options *options,
                      const struct clrpeek_objects **objects, struct clrpeek_error *error)
{
    struct cp_question question;
    cp_question_begin(&question, snapshot);
    struct cp_runtime *runtime = snapshot->runtime;
    struct cp_shown shown = {0};
    struct clrpeek_show_options ours;
    cp_status status = prepare(snapshot, options, &ours, error);
    if (!status)
        status = type ? cp_show_instances(runtime, type, &ours, &shown, error)
                      : cp_show_object(runtime, address, &ours, &shown, error);
    if (!status && (ours.flags & CLRPEEK_SHOW_LIVENESS))
        status = cp_shown_find_liveness(runtime, &snapshot->graph, &ours, &shown, error);
    return cp_question_answer(&question, status, &shown.answer, objects, error);
}

enum clrpeek_status clrpeek_object_show(struct clrpeek_snapshot *snapshot, uint64_t address,
                                        const struct clrpeek_show_options *options,
                                        const struct clrpeek_objects **objects,
                                        struct clrpeek_error *error)
{
    return show(snapshot, address, NULL, options, objects, error);
}

enum clrpeek_status clrpeek_instances_show(struct clrpeek_snapshot *snapshot, const char *type,
                                           const struct clrpeek_show_options *options,
                                           const struct clrpeek_objects **objects,
                                           struct clrpeek_error *error)
{
    return show(snapshot, 0, type, options, objects, error);
}

enum clrpeek_status clrpeek_type_filter_make(struct clrpeek_snapshot *snapshot, const char *type,
                                             const struct clrpeek_type_filter **filter,
                                             struct clrpeek_error *error)
{
    struct cp_question question;
    cp_question_begin(&question, snapshot);
    struct clrpeek_type_filter made = {.snapshot = snapshot};
    cp_status status = cp_runtime_check_limit(snapshot->runtime, error);
    if (!status && !cp_type_filter_init(&made, snapshot->runtime, type))
        status = cp_fail_no_memory(error);
    return cp_question_answer(&question, status, &made, filter, error);
}

enum clrpeek_status clrpeek_object_is_a(const struct clrpeek_type_filter *filter, uint64_t address,
                                        enum clrpeek_kinship *kinship, struct clrpeek_error *error)
{
    struct clrpeek_snapshot *snapshot = filter->snapshot;
    struct cp_question question;
    cp_question_begin(&question, snapshot);
    cp_status status = cp_snapshot_require_heap(snapshot->threads, error)
                           ?: cp_require_in_heap(snapshot->runtime, address, error);
    if (!status)
        *kinship = cp_type_filter_test(filter, snapshot->runtime, address);
    return cp_question_end(&question, status, error);
}

enum clrpeek_status clrpeek_items_read(struct clrpeek_snapshot *snapshot,
                                       const struct clrpeek_items_options *options,
                                       const struct clrpeek_items **items,
                                       struct clrpeek_error *error)
{
    struct cp_question question;
    cp_question_begin(&question, snapshot);
    struct clrpeek_items found = {0};
    struct clrpeek_items_options ours;
    struct clrpeek_show_options limits;
    cp_status status = cp_options_copy(options, &ours, sizeof(ours), 0, error);
    if (!status)
        status = prepare(snapshot, ours.show, &limits, error);
    if (!status)
        status = cp_items_read(snapshot->runtime, &ours, &limits, &found, error);
    return cp_question_answer(&question, status, &found, items, error);
}

enum clrpeek_status clrpeek_statics_find(struct clrpeek_snapshot *snapshot,
                                         const struct clrpeek_statics_options *options,
                                         const struct clrpeek_statics **statics,
                                         struct clrpeek_error *error)
{
    struct cp_question question;
    cp_question_begin(&question, snapshot);
    struct clrpeek_statics found = {0};
    struct clrpeek_statics_options ours;
    struct clrpeek_show_options limits;
    cp_status status =
        cp_options_copy(options, &ours, sizeof(ours), CLRPEEK_STATICS_SEARCH_UNLOADED, error);
    if (!status)
        status = prepare(snapshot, ours.show, &limits, error);
    if (!status)
        status = cp_statics_find(snapshot->runtime, &ours, &limits, &found, error);
    return cp_question_answer(&question, status, &found, statics, error);
}
