#include "mono/globals.h"

#include "base/allocation.h"
#include "base/holes.h"

enum {
    DATA_MAX = 16 << 20 /* the runtime has about 160 KB */
};

static uint64_t find_by_symbol(struct cp_mono *mono, const struct cp_mono_clues *clues)
{
    /* Static variables of several files may share a name. */
    size_t position = 0;
    uint64_t address;
    while (cp_native_next_variable(mono->runtime.native, &mono->runtime.identity.image,
                                   clues->symbol, &position, &address)) {
        if (clues->test(clues->context, address))
            return address;
    }
    return 0;
}

static uint64_t find_by_accessor(struct cp_mono *mono, const struct cp_mono_clues *clues)
{
    struct cp_source *source = mono->runtime.source;
    struct cp_range function;
    if (!cp_elf_image_export(source, &mono->runtime.identity.image, clues->accessor, &function))
        return 0;
    struct cp_mono_operand_search search = {
        source->cpu, mono->decoder,  &source->memory, &mono->runtime.identity.image,
        clues->test, clues->context, clues->width};
    return cp_mono_find_operand(&search, function, clues->depth);
}

static uint64_t find_likely(const struct cp_mono *mono, const struct cp_mono_clues *clues,
                            struct cp_range data)
{
    CP_AUTO_FREE uint8_t *room = cp_allocated(malloc(data.end - data.start));
    struct cp_reader reader = cp_reader_over(&mono->runtime.source->memory);
    size_t size = room ? cp_read_some(&reader, data.start, room, data.end - data.start).size : 0;
    for (size_t end = CP_POINTER_SIZE; end <= size; end += CP_POINTER_SIZE) {
        uint64_t address = data.start + end - CP_POINTER_SIZE;
        if (clues->is_likely((struct cp_span){room, end}) && clues->test(clues->context, address))
            return address;
    }
    return 0;
}

static uint64_t find_by_shape(const struct cp_mono *mono, const struct cp_mono_clues *clues)
{
    struct cp_range data = mono_data_range(mono);
    if (!data.start || data.end - data.start > DATA_MAX)
        return 0;
    uint64_t likely = clues->is_likely ? find_likely(mono, clues, data) : 0;
    if (likely)
        return likely;
    for (uint64_t address = data.start; address < data.end; address += CP_POINTER_SIZE) {
        if (clues->test(clues->context, address))
            return address;
    }
    return 0;
}

static uint64_t try_each_way(struct cp_mono *mono, const struct cp_mono_clues *clues,
                             uint64_t *hole)
{
    CP_DEFER_HOLES(hole);
    uint64_t address = clues->symbol ? find_by_symbol(mono, clues) : 0;
    if (!address && clues->accessor)
        address = find_by_accessor(mono, clues);
    return !address && clues->by_shape ? find_by_shape(mono, clues) : address;
}

/* Wrong candidates lead anywhere, so what a core lacks matters only if none is right. */
uint64_t cp_mono_find_global(struct cp_mono *mono, const struct cp_mono_clues *clues)
{
    uint64_t hole = 0, address = try_each_way(mono, clues, &hole);
    if (!address)
        cp_hole_met(hole);
    return address;
}

bool cp_mono_is_writable(const struct cp_mono *mono, uint64_t address)
{
    const struct cp_region *region = cp_source_find_region(mono->runtime.source, address);
    return region && (region->flags & (CP_REGION_WRITE | CP_REGION_ACCESS_UNKNOWN));
}
