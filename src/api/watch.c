#include "analysis/watch/watcher.h"
#include "api/handles.h"
#include "api/options.h"

enum {
    DEFAULT_HOLD_US = 5 * 1000 * 1000,
    DEFAULT_COOLDOWN_US = 300 * 1000 * 1000,
};

/* Far from where sums of times would overflow. */
static const uint64_t LONGEST_US = UINT64_C(1) << 50;

static cp_status add_conditions(struct clrpeek_watcher *watcher,
                                const struct clrpeek_watcher_options *options,
                                struct clrpeek_error *error)
{
    if (!options->condition_count)
        return cp_fail(error, CLRPEEK_INVALID, "a watcher needs a condition");
    watcher->conditions =
        cp_arena_new(&watcher->arena, struct cp_watched_condition, options->condition_count);
    if (!watcher->conditions)
        return cp_fail_no_memory(error);
    for (; watcher->count < options->condition_count; watcher->count++) {
        struct cp_watched_condition *each = &watcher->conditions[watcher->count];
        each->text = cp_arena_strdup(&watcher->arena, options->conditions[watcher->count]);
        each->trigger.hold_us = cp_min(options->hold_us ?: DEFAULT_HOLD_US, LONGEST_US);
        each->trigger.cooldown_us = cp_min(options->cooldown_us ?: DEFAULT_COOLDOWN_US, LONGEST_US);
        cp_status status = each->text
                               ? cp_condition_parse(each->text, &each->trigger.condition, error)
                               : cp_fail_no_memory(error);
        if (status)
            return status;
    }
    return CLRPEEK_OK;
}

enum clrpeek_status clrpeek_watcher_create(const struct clrpeek_watcher_options *options,
                                           struct clrpeek_watcher **watcher,
                                           struct clrpeek_error *error)
{
    struct clrpeek_watcher_options ours;
    cp_status status = cp_options_copy(options, &ours, sizeof(ours), 0, error);
    if (status)
        return status;
    struct clrpeek_watcher *made = calloc(1, sizeof(*made));
    if (!made)
        return cp_fail_no_memory(error);
    made->max_pause_us = ours.max_pause_us;
    status = add_conditions(made, &ours, error);
    if (status)
        clrpeek_watcher_free(made);
    else
        *watcher = made;
    return status;
}

enum clrpeek_status clrpeek_watcher_attach(struct clrpeek_watcher *watcher,
                                           struct clrpeek_target *target,
                                           struct clrpeek_error *error)
{
    if (target && !target->source->live)
        return cp_fail(error, CLRPEEK_INVALID, "a core cannot be watched; give a process id");
    watcher->target = target;
    return cp_watcher_attach(watcher, target ? target->runtime : NULL, error);
}

enum clrpeek_status clrpeek_watcher_look(struct clrpeek_watcher *watcher,
                                         const struct clrpeek_look **look,
                                         struct clrpeek_error *error)
{
    if (!watcher->meter)
        return cp_fail(error, CLRPEEK_INVALID, "the watcher has no target");
    cp_status status = cp_watcher_look(watcher, error);
    if (!status)
        *look = &watcher->look;
    return status;
}

void clrpeek_watcher_conclude(struct clrpeek_watcher *watcher, const struct clrpeek_check *record)
{
    struct cp_check check = {.has_failed = true, .text = "it gave no answer"};
    if (record)
        memcpy(&check, record, sizeof(check));
    check.text[sizeof(check.text) - 1] = '\0';
    check.waiter_count = cp_min(check.waiter_count, CP_WAITERS_MAX);
    cp_watcher_conclude(watcher, &check);
}

void clrpeek_watcher_free(struct clrpeek_watcher *watcher)
{
    if (!watcher || cp_watcher_attach(watcher, NULL, NULL))
        return;
    cp_arena_deinit(&watcher->arena);
    free(watcher);
}
