/* A name is worked out from nothing, and kept with a hash of every byte that it came from. It
 * serves again only while those bytes are the same. It is the sample's if no code can have been
 * freed since, or if the method has long been there in a program that is not seen to reuse code. */
#include "analysis/profile/fleeting.h"

enum {
    PAGE_BITS = 12
};

struct method {
    const struct clrpeek_function *function;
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
    const struct clrpeek_location *location = cp_namer_locate(&fleeting->namer, frame);
    fleeting->view->log = NULL;
    cp_namer_forget(&fleeting->namer);

    size_t count = fleeting->log.count, size = count * sizeof(struct cp_range);
    struct site *site = location ? cp_arena_alloc(&fleeting->arena, 1, sizeof(*site) + size) : NULL;
    if (!site)
        return NULL;
    *site = (struct site){location, frame->method,
                          cp_sample_view_hash(fleeting->view, fleeting->log.items, count), count};
    memcpy(site->ranges, fleeting->log.items, size);
    return site;
}

/* `former` is what was at the site's address before, or NULL. */
static bool was_there(struct cp_fleeting *fleeting, const struct site *site,
                      const struct site *former)
{
    const struct clrpeek_function *function = site->location->function;
    struct method *method = cp_map_get(&fleeting->methods, site->method);
    if (!method) {
        struct method fresh = {function, cp_now() + CP_SETTLED};
        method = cp_arena_copy(&fleeting->arena, &fresh, sizeof(fresh));
        if (!method || !cp_map_put(&fleeting->methods, site->method, method))
            return false;
    }
    if (method->function != function || (former && former->location->function != function))
        fleeting->reuses_code = true;
    uint64_t time_ns = fleeting->view->sample->time_ns;
    return (!fleeting->reuses_code && method->settled_ns <= time_ns) ||
           cp_finalizer_has_slept_since(&fleeting->finalizer, time_ns);
}

const struct clrpeek_location *cp_fleeting_locate(struct cp_fleeting *fleeting,
                                                  const struct cp_frame *frame)
{
    uint64_t key = frame->pc << 1 | (frame->flags & CLRPEEK_FRAME_INTERRUPTED);
    struct site *former = cp_map_get(&fleeting->sites, key), *site = former;
    if (!site || site->method != frame->method ||
        site->hash != cp_sample_view_hash(fleeting->view, site->ranges, site->range_count)) {
        site = describe(fleeting, frame);
        if (!site || !cp_map_put(&fleeting->sites, key, site) ||
            !cp_map_put(&fleeting->pages, frame->pc >> PAGE_BITS, site))
            return NULL;
    }
    return was_there(fleeting, site, former) ? site->location : NULL;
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
