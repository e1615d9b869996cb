#include "analysis/profile/arrivals.h"

#include "base/clock.h"

struct arrival {
    uint64_t device, inode, time_ns;
};

bool cp_arrivals_update(struct cp_arrivals *arrivals, const struct cp_source *source,
                        uint64_t time_ns)
{
    struct cp_arrivals fresh = {0};
    bool has_room = true;
    CP_FOR_EACH(region, &source->regions) {
        if (!region->path || region->file_offset)
            continue;
        const struct arrival *old = cp_map_get(&arrivals->by_address, region->range.start);
        bool stays = old && old->device == region->device && old->inode == region->inode;
        struct arrival arrival = {region->device, region->inode, stays ? old->time_ns : time_ns};
        void *kept = cp_arena_copy(&fresh.arena, &arrival, sizeof(arrival));
        has_room &= kept && cp_map_put(&fresh.by_address, region->range.start, kept);
    }
    cp_arrivals_deinit(arrivals);
    *arrivals = fresh;
    return has_room;
}

uint64_t cp_arrivals_find(const struct cp_arrivals *arrivals, uint64_t address)
{
    const struct arrival *arrival = cp_map_get(&arrivals->by_address, address);
    return arrival ? arrival->time_ns : cp_now();
}

void cp_arrivals_deinit(struct cp_arrivals *arrivals)
{
    cp_map_deinit(&arrivals->by_address);
    cp_arena_deinit(&arrivals->arena);
}
