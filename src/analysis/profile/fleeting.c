/* A name is worked out from nothing, and kept with a hash of every byte that it came from. It
 * serves again only while those bytes are the same. */
#include "analysis/profile/fleeting.h"

#include "analysis/profile/sighting.h"

struct method {
    const struct clrpeek_function *function;
    uint64_t since_ns; /* when the id was first seen to stand for that function */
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

static bool was_there(struct cp_fleeting *fleeting, const struct site *site)
{
    struct method *method = cp_map_get(&fleeting->methods, site->method);
    if (!method) {
        method = cp_arena_new(&fleeting->arena, struct method, 1);
        if (!method || !cp_map_put(&fleeting->methods, site->method, method))
            return false;
    }
    if (method->function != site->location->function)
        *method = (struct method){site->location->function, cp_now()};
    return cp_was_there(method->since_ns, fleeting->view->sample->time_ns);
}

const struct clrpeek_location *cp_fleeting_locate(struct cp_fleeting *fleeting,
                                                  const struct cp_frame *frame)
{
    uint64_t key = frame->pc << 1 | (frame->flags & CLRPEEK_FRAME_INTERRUPTED);
    struct site *site = cp_map_get(&fleeting->sites, key);
    if (!site || site->method != frame->method ||
        site->hash != cp_sample_view_hash(fleeting->view, site->ranges, site->range_count)) {
        site = describe(fleeting, frame);
        if (!site || !cp_map_put(&fleeting->sites, key, site))
            return NULL;
    }
    return was_there(fleeting, site) ? site->location : NULL;
}

void cp_fleeting_forget(struct cp_fleeting *fleeting)
{
    cp_map_deinit(&fleeting->sites);
    cp_map_deinit(&fleeting->methods);
    cp_vector_deinit(&fleeting->log);
    cp_arena_deinit(&fleeting->arena);
}
