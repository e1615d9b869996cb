#include "analysis/dump_ahead.h"

#include "base/clock.h"
#include "runtime/heap.h"

enum {
    ROUNDS_MAX = 4,
    LITTLE_CHANGE = 16 << 20,
    LITTLE_SHARE = 8, /* one part in so many */
    /* While a collection is awaited, copying takes at most one part in so many of the time. */
    WAITING_SHARE = 8,

    /* With less memory than this, to find the heap is not worth the time. */
    WORTH_A_SEARCH = 96 << 20,
    WORTH_A_MAPPING = 128 << 10, /* there are several for each thread */
};

struct cp_dump_ahead {
    struct cp_runtime *runtime;
    uint64_t flags;
    struct cp_watch watch;
    struct cp_dump *draft;
    struct cp_dump_content content;
    struct cp_notes notes; /* of forecasts, and so for nobody */
    uint64_t stale_at_ns;
    struct cp_range passed; /* whose records in smaps the pause will probably not need */
    struct cp_usage_bookmark *bookmark;
};

static cp_status run_round(struct cp_dump_ahead *ahead, bool copies, uint64_t *changed,
                           struct clrpeek_error *error)
{
    uint64_t began = cp_now();
    cp_status status =
        cp_dump_run_ahead(ahead->draft, &ahead->content, &ahead->watch, copies, changed, error);
    ahead->stale_at_ns = began + (cp_now() - began) * WAITING_SHARE;
    return status;
}

static cp_status copy_until_settled(struct cp_dump_ahead *ahead, struct clrpeek_error *error)
{
    uint64_t changed;
    cp_status status = run_round(ahead, true, &changed, error);
    uint64_t little = cp_max(LITTLE_CHANGE, changed / LITTLE_SHARE);
    for (unsigned round = 1; !status && changed > little && round < ROUNDS_MAX; round++)
        status = run_round(ahead, true, &changed, error);
    return status;
}

cp_status cp_dump_ahead_begin(struct cp_runtime *runtime, const char *path, uint64_t flags,
                              const struct cp_watch *watch, struct cp_dump_ahead **ahead,
                              struct clrpeek_error *error)
{
    struct cp_dump_ahead *made = *ahead = malloc(sizeof(*made));
    if (!made)
        return cp_fail_no_memory(error);
    *made = (struct cp_dump_ahead){
        .runtime = runtime,
        .flags = flags,
        .watch = *watch,
        .content = cp_dump_content_for(flags, &made->notes),
    };
    bool with_heap = made->content.whole_modules;
    uint64_t changed;
    cp_status status = cp_dump_open(runtime->source, path, with_heap, &made->draft, error);
    if (status)
        return status;
    return with_heap ? copy_until_settled(made, error) : run_round(made, false, &changed, error);
}

/* Only for a collector whose heap is all in one place, and whose marks can be told apart. */
bool cp_dump_ahead_seeks_heap(const struct cp_dump_ahead *ahead)
{
    const struct cp_backend *backend = ahead->runtime->backend;
    uint64_t resident = 0;
    CP_FOR_EACH(mapping, &ahead->content.mappings)
        resident += mapping->resident;
    return !backend->limit && backend->heap && backend->heap->marked_generations &&
           resident >= WORTH_A_SEARCH + WORTH_A_MAPPING * ahead->content.mappings.count;
}

static struct cp_range largest(const cp_range_list *ranges)
{
    struct cp_range best = {0};
    CP_FOR_EACH(range, ranges)
        best = cp_range_size(*range) > cp_range_size(best) ? *range : best;
    return best;
}

bool cp_dump_ahead_find_heap(struct cp_dump_ahead *ahead)
{
    const struct cp_heap *heap = cp_dump_peek_at_heap(ahead->runtime);
    if (!heap)
        return false;
    if (ahead->content.whole_modules) {
        ahead->passed = cp_dump_find_markless_stretch(heap, &ahead->content.mappings);
        return true;
    }
    uint64_t page_size = (uint64_t)getpagesize();
    CP_FOR_EACH(reserved, &heap->reserved) {
        struct cp_range pages = {cp_align_up(reserved->start, page_size),
                                 cp_align_down(reserved->end, page_size)};
        if (pages.start < pages.end && !cp_vector_push(&ahead->content.left_out, pages))
            return false;
    }
    ahead->passed = largest(&ahead->content.left_out);
    return ahead->content.left_out.count;
}

cp_status cp_dump_ahead_pass_heap(struct cp_dump_ahead *ahead, struct clrpeek_error *error)
{
    cp_status status = ahead->content.whole_modules ? CLRPEEK_OK : copy_until_settled(ahead, error);
    if (!status)
        ahead->bookmark = cp_usage_bookmark_open(ahead->runtime->source, ahead->passed);
    return status;
}

cp_status cp_dump_ahead_approach(void *context, struct clrpeek_error *error)
{
    struct cp_dump_ahead *ahead = context;
    uint64_t changed;
    return ahead->content.whole_modules && cp_now() > ahead->stale_at_ns
               ? run_round(ahead, true, &changed, error)
               : CLRPEEK_OK;
}

bool cp_dump_ahead_hand_over(struct cp_dump_ahead *ahead, const char *path, uint64_t flags,
                             struct cp_dump **draft, struct cp_usage_bookmark **bookmark)
{
    if (!ahead->draft || flags != ahead->flags || strcmp(path, cp_dump_path(ahead->draft)) != 0)
        return false;
    *draft = ahead->draft;
    *bookmark = ahead->bookmark;
    ahead->draft = NULL;
    ahead->bookmark = NULL;
    return true;
}

void cp_dump_ahead_free(struct cp_dump_ahead *ahead)
{
    if (!ahead)
        return;
    cp_dump_close(ahead->draft);
    cp_usage_bookmark_close(ahead->bookmark);
    cp_vector_deinit(&ahead->content.left_out);
    cp_vector_deinit(&ahead->content.mappings);
    cp_notes_deinit(&ahead->notes);
    free(ahead);
}
