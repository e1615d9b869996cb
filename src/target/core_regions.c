/* Rebuilding a process's mappings from a core. The list of files has the true bounds but no access
 * flags. Segments have the flags, but may be pieces of a mapping, span several, or be absent. */
#include "target/core.h"
#include "target/ranges.h"

/* Of two regions that overlap, the one that starts first keeps the common part. */
static void sort_and_trim(cp_regions *regions)
{
    cp_vector_sort(regions, cp_ranges_compare);
    size_t kept = 0;
    uint64_t end = 0;
    CP_FOR_EACH(region, regions) {
        uint64_t start = cp_max(region->range.start, end);
        if (start >= region->range.end)
            continue;
        region->file_offset = cp_region_offset_of(region, start);
        region->range.start = start;
        end = region->range.end;
        regions->items[kept++] = *region;
    }
    regions->count = kept;
}

static unsigned access_of(const cp_regions *segments, struct cp_range range)
{
    const struct cp_region *segment = cp_ranges_from(segments, range.start);
    return segment && segment->range.start < range.end ? segment->flags
                                                       : CP_REGION_READ | CP_REGION_ACCESS_UNKNOWN;
}

/* Adds the parts of `segment` that none of the first `file_count` regions covers. */
static bool add_anonymous(struct cp_core *core, size_t file_count, struct cp_region segment)
{
    cp_regions *regions = &core->source.regions;
    size_t next =
        cp_ranges_search(regions->items, file_count, sizeof(segment), segment.range.start);
    for (; segment.range.start < segment.range.end; next++) {
        struct cp_range file = {UINT64_MAX, UINT64_MAX};
        if (next < file_count)
            file = regions->items[next].range;
        struct cp_region part = {
            .range = {segment.range.start, cp_min(segment.range.end, file.start)},
            .flags = segment.flags};
        if (part.range.start < part.range.end && !cp_vector_push(regions, part))
            return false;
        segment.range.start = file.end;
    }
    return true;
}

bool cp_core_arrange_regions(struct cp_core *core, cp_regions *segments)
{
    cp_regions *regions = &core->source.regions;
    sort_and_trim(&core->dumped);
    sort_and_trim(segments);
    sort_and_trim(regions);
    CP_FOR_EACH(file, regions)
        file->flags |= access_of(segments, file->range);

    size_t file_count = regions->count;
    CP_FOR_EACH(segment, segments) {
        if (!add_anonymous(core, file_count, *segment))
            return false;
    }
    cp_vector_sort(regions, cp_ranges_compare);

    struct cp_region *vdso = cp_ranges_from(regions, core->vdso);
    if (vdso && vdso->range.start == core->vdso && !vdso->path)
        vdso->path = "[vdso]";
    return true;
}
