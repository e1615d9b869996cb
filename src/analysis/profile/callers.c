#include "analysis/profile/callers.h"

#include "base/clock.h"
#include "base/text.h"

enum {
    CLOSE_INTERVAL = CP_MILLISECOND,
    USUAL_INTERVAL = 90 * CP_MILLISECOND, /* once for each batch of samples */
    CALLER_MAX = 4096,
};

struct site {
    const struct clrpeek_location *location; /* NULL for a method that is not shown */
};

static bool has_stood_still_since(struct cp_sampled_callers *callers, uint64_t time_ns)
{
    struct cp_runtime *runtime = callers->namer->runtime;
    uint64_t stamp = runtime->backend->continuations->collection_stamp(runtime);
    callers->looked_ns = cp_now();
    if (stamp != callers->stamp) {
        callers->stamp = stamp;
        callers->stamped_ns = callers->looked_ns;
    }
    return stamp && callers->stamped_ns <= time_ns;
}

void cp_sampled_callers_watch(struct cp_sampled_callers *callers, bool closely)
{
    if (callers->namer->runtime->backend->continuations &&
        cp_now() - callers->looked_ns >= (closely ? CLOSE_INTERVAL : USUAL_INTERVAL))
        has_stood_still_since(callers, 0);
}

static const struct clrpeek_location *unknown(struct cp_sampled_callers *callers)
{
    return cp_places_label(callers->namer->places, CLRPEEK_FUNCTION_GAP,
                           "[" CP_UNKNOWN_CALLERS "]");
}

/* False if memory runs out. */
static bool locate(struct cp_sampled_callers *callers, uint64_t pc, struct site *site)
{
    const struct site *known = cp_map_get(&callers->sites, pc);
    if (known) {
        *site = *known;
        return true;
    }
    struct cp_namer *namer = callers->namer;
    cp_notes_deinit(&namer->notes);
    struct cp_suspension at = cp_suspension_at(namer->runtime, pc);
    site->location = NULL;
    if (!at.frame.method)
        return (site->location = unknown(callers));
    cp_notes_merge_as_warnings(namer->warnings, &namer->notes);
    if (!at.only_passes_on) {
        CP_AUTO_TEXT struct cp_text name = {0};
        cp_text_printf(&name, "%s [awaiting]", at.frame.method);
        bool has_line = at.is_only_await && !at.frame.line_problem;
        const struct clrpeek_function function = {
            .name = name.data, .module = at.frame.module, .origin = at.frame.origin};
        if (!name.failed)
            site->location =
                cp_places_find(namer->places, function, has_line ? at.frame.file : NULL,
                               has_line ? at.frame.line : 0);
        if (!site->location)
            return false;
    }
    struct site *kept = cp_arena_copy(&callers->arena, site, sizeof(*site));
    return kept && cp_map_put(&callers->sites, pc, kept);
}

bool cp_sampled_callers_find(struct cp_sampled_callers *callers, const struct cp_dispatch *dispatch,
                             uint64_t time_ns, cp_locations *found)
{
    found->count = callers->chain.count = 0;
    cp_status status = CLRPEEK_NOT_FOUND;
    if (dispatch)
        status =
            cp_callers_read(callers->namer->runtime, dispatch->caller, CALLER_MAX, &callers->chain);
    if (status == CLRPEEK_NO_MEMORY)
        return false;
    if (callers->chain.count && !has_stood_still_since(callers, time_ns)) {
        callers->chain.count = 0;
        status = CLRPEEK_CHANGED;
        cp_note_warning(callers->namer->warnings, CP_REMARK,
                        "some samples have [" CP_UNKNOWN_CALLERS "], as a collection may have "
                        "moved those before they were read");
    }
    CP_FOR_EACH(caller, &callers->chain) {
        struct site site;
        if (!locate(callers, caller->pc, &site) ||
            (site.location && !cp_vector_push(found, site.location)))
            return false;
    }
    const struct clrpeek_location *rest = status ? unknown(callers) : NULL;
    return !status || (rest && cp_vector_push(found, rest));
}

void cp_sampled_callers_forget(struct cp_sampled_callers *callers)
{
    cp_vector_deinit(&callers->chain);
    cp_map_deinit(&callers->sites);
    cp_arena_deinit(&callers->arena);
}
