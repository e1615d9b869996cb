/* A name is worked out from nothing, and kept with a hash of every byte that it came from. It
 * serves again only while those bytes are the same. It is the sample's if no code can have been
 * freed since. While the finalizer thread is at work that cannot be known. The name is then likely,
 * and is given with a mark, if a prompt reading finds the very bytes that were there before the
 * sample, in a program that is not seen to reuse code. */
#include "analysis/profile/fleeting.h"

#include "base/text.h"

enum {
    PAGE_BITS = 12,
    /* Code that has stayed for this long is not of the kind that comes and goes. */
    SETTLED = CP_SECOND,
    /* In this time a wrong name needs the sample's method to return, be collected and freed, and
     * the former one to be compiled again with all of its records at their old addresses. */
    PROMPT = 50 * CP_MILLISECOND,
};

static const char DOUBT[] = " [or earlier code]";

struct method {
    const struct site *first; /* of those that still read the same */
    uint64_t settled_ns;
};

struct site {
    const struct clrpeek_location *location;
    uint64_t method;
    uint64_t hash;
    size_t range_count;
    struct cp_range ranges[];
};

static struct site *describe(struct cp_fleeting *fleeting, const struct cp_frame *frame)
{
    fleeting->log.count = 0;
    fleeting->view->log = &fleeting->log;
    fleeting->view->log_hash = 0;
    const struct clrpeek_location *location = cp_namer_locate(&fleeting->namer, frame);
    fleeting->view->log = NULL;
    cp_namer_forget(&fleeting->namer);

    size_t count = fleeting->log.count, size = count * sizeof(struct cp_range);
    struct site *site = location ? cp_arena_alloc(&fleeting->arena, 1, sizeof(*site) + size) : NULL;
    if (!site)
        return NULL;
    *site = (struct site){location, frame->method, fleeting->view->log_hash, count};
    memcpy(site->ranges, fleeting->log.items, size);
    return site;
}

static bool reads_same(struct cp_fleeting *fleeting, const struct site *site)
{
    return site->hash == cp_sample_view_hash(fleeting->view, site->ranges, site->range_count);
}

/* `former` is what was at the site's address before, or NULL. */
static bool was_likely_there(struct cp_fleeting *fleeting, const struct site *site,
                             const struct site *former)
{
    const struct clrpeek_function *function = site->location->function;
    struct method *method = cp_map_get(&fleeting->methods, site->method);
    if (!method) {
        struct method fresh = {site, cp_now() + SETTLED};
        method = cp_arena_copy(&fleeting->arena, &fresh, sizeof(fresh));
        if (!method || !cp_map_put(&fleeting->methods, site->method, method))
            return false;
    }
    if (method->first->location->function != function ||
        (former && former->location->function != function))
        fleeting->reuses_code = true;
    /* It may have been made anew. More often a table beside it has grown, so there is no new wait.
     */
    if (method->first != site && !reads_same(fleeting, method->first))
        *method = (struct method){site, cp_max(method->settled_ns, cp_now())};
    uint64_t time_ns = fleeting->view->sample->time_ns;
    return !fleeting->reuses_code && method->settled_ns <= time_ns && cp_now() <= time_ns + PROMPT;
}

static const struct clrpeek_location *mark_as_uncertain(struct cp_namer *namer,
                                                        const struct clrpeek_location *location)
{
    const struct clrpeek_function *function = location->function;
    cp_note_gap(namer->warnings, CP_UNCERTAIN,
                "the finalizer thread may have replaced some code between a sample and its "
                "reading; such names end in%s",
                DOUBT);
    CP_AUTO_TEXT struct cp_text name = {0};
    cp_text_printf(&name, "%s%s", function->name, DOUBT);
    struct clrpeek_function marked = *function;
    marked.name = name.data;
    return name.failed ? NULL
                       : cp_places_find(namer->places, marked, location->file, location->line);
}

const struct clrpeek_location *cp_fleeting_locate(struct cp_fleeting *fleeting,
                                                  const struct cp_frame *frame)
{
    uint64_t key = frame->pc << 1 | (frame->flags & CLRPEEK_FRAME_INTERRUPTED);
    struct site *former = cp_map_get(&fleeting->sites, key), *site = former;
    if (!site || site->method != frame->method || !reads_same(fleeting, site)) {
        site = describe(fleeting, frame);
        if (!site || !cp_map_put(&fleeting->sites, key, site) ||
            !cp_map_put(&fleeting->pages, frame->pc >> PAGE_BITS, site))
            return NULL;
    }
    bool is_likely = was_likely_there(fleeting, site, former);
    if (cp_finalizer_has_slept_since(&fleeting->finalizer, fleeting->view->sample->time_ns))
        return site->location;
    return is_likely ? mark_as_uncertain(&fleeting->namer, site->location) : NULL;
}

bool cp_fleeting_covers(const struct cp_fleeting *fleeting, const struct cp_frame *frame)
{
    return frame->may_be_freed ||
           (frame->method && cp_map_get(&fleeting->pages, frame->pc >> PAGE_BITS));
}

void cp_fleeting_forget(struct cp_fleeting *fleeting)
{
    cp_map_deinit(&fleeting->pages);
    cp_map_deinit(&fleeting->sites);
    cp_map_deinit(&fleeting->methods);
    cp_vector_deinit(&fleeting->log);
    cp_arena_deinit(&fleeting->arena);
}
