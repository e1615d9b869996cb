/* The kernel's records of mappings settle it. Without them, a library must look the same as it did,
 * and have been there for a while. */
#include "analysis/profile/libraries.h"

enum {
    HEADER_SIZE = 1024
};

struct arrival {
    uint64_t device, inode, time_ns;
};

bool cp_libraries_update(struct cp_libraries *libraries, uint64_t time_ns)
{
    struct cp_libraries old = *libraries;
    *libraries = (struct cp_libraries){.view = old.view, .sampler = old.sampler};
    bool has_room = true;
    CP_FOR_EACH(region, &old.view->snapshot.source->regions) {
        if (!region->path || region->file_offset)
            continue;
        const struct arrival *known = cp_map_get(&old.arrivals, region->range.start);
        bool stays = known && known->device == region->device && known->inode == region->inode;
        struct arrival arrival = {region->device, region->inode, stays ? known->time_ns : time_ns};
        void *kept = cp_arena_copy(&libraries->arena, &arrival, sizeof(arrival));
        has_room &= kept && cp_map_put(&libraries->arrivals, region->range.start, kept);
    }
    cp_libraries_deinit(&old);
    return has_room;
}

static uint64_t hash_header(struct cp_libraries *libraries, struct cp_range range)
{
    return cp_sample_view_hash(libraries->view,
                               &(struct cp_range){range.start, range.start + HEADER_SIZE}, 1);
}

struct cp_library cp_libraries_sight(struct cp_libraries *libraries,
                                     const struct cp_elf_image *image)
{
    const struct arrival *arrival = cp_map_get(&libraries->arrivals, image->range.start);
    struct cp_library library = {image->range, .header_hash = hash_header(libraries, image->range)};
    library.present = (struct cp_range){libraries->view->renewed_ns, cp_now()};
    library.arrived_ns = arrival ? arrival->time_ns : library.present.end;
    return library;
}

bool cp_libraries_look_same(struct cp_libraries *libraries, const struct cp_library *library)
{
    return library->header_hash == hash_header(libraries, library->range);
}

enum cp_presence cp_libraries_check(struct cp_libraries *libraries, struct cp_library *library)
{
    uint64_t time_ns = libraries->view->sample->time_ns;
    if (library->is_permanent || library->present.start == time_ns)
        return CP_LIBRARY_WAS_THERE;
    struct cp_range time = {cp_min(time_ns, library->present.start),
                            cp_max(time_ns, library->present.end)};
    struct cp_sampler *sampler = libraries->sampler;
    enum cp_remapping remapping =
        sampler->list_mappings
            ? cp_mapping_log_find(sampler->list_mappings(sampler), library->range, time)
            : CP_REMAPPED_PERHAPS;
    if (remapping == CP_REMAPPED_YES)
        return time_ns < time.end ? CP_LIBRARY_MAY_BE_NEWER : CP_LIBRARY_WAS_REPLACED;
    if (remapping == CP_REMAPPED_PERHAPS) {
        if (!cp_libraries_look_same(libraries, library))
            return CP_LIBRARY_WAS_REPLACED;
        if (library->arrived_ns && library->arrived_ns + CP_SETTLED > time_ns)
            return CP_LIBRARY_MAY_BE_NEWER;
    }
    library->present = (struct cp_range){time_ns, time_ns};
    return CP_LIBRARY_WAS_THERE;
}

void cp_libraries_deinit(struct cp_libraries *libraries)
{
    cp_map_deinit(&libraries->arrivals);
    cp_arena_deinit(&libraries->arena);
}
