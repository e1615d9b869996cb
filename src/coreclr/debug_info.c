#include "coreclr/debug_info.h"

#include "coreclr/ready_to_run.h"

enum {
    SIZES_MAX = 40, /* seven nibble-coded integers */
    DEBUG_INFO_MAX = 4 * 1024 * 1024,
};

/* In place of the first size: a profiler rewrote the IL, and a second set of bounds lies between
 * the JIT's and the variables. It is the first with the profiler's map applied, if there is one. */
static const uint32_t INSTRUMENTED = UINT32_MAX;

/* Where a method's parts lie in the target. */
struct parts {
    struct cp_range bounds, variables, rich, async;
};

static struct cp_range take(uint64_t *address, uint64_t size)
{
    *address += size;
    return (struct cp_range){*address - size, *address};
}

/* Up to .NET 10, the JIT's record starts with flags and the parts that they announce. */
static uint64_t pass_flagged_parts(struct cp_layout_reader *reader, uint64_t address,
                                   struct parts *parts)
{
    uint8_t flags = cp_read_u8(&reader->bytes, address++);
    if (flags & layout_value(reader, CLR_DebugInfoHasPatchpoints))
        address += layout_value(reader, CLR_SIZEOF_PatchpointInfo) +
                   layout_read(reader, address, CLR_PatchpointInfo_LocalCount) * sizeof(uint32_t);
    if (flags & layout_value(reader, CLR_DebugInfoHasRichInfo)) {
        uint32_t size = cp_read_u32(&reader->bytes, address);
        address += sizeof(size);
        parts->rich = take(&address, size);
    }
    return address;
}

static void place_unflagged_parts(struct cp_bits *sizes, uint64_t address, struct parts *parts)
{
    uint32_t bounds = cp_clr_nibbles_read(sizes), uninstrumented = 0;
    if (bounds == INSTRUMENTED) {
        bounds = cp_clr_nibbles_read(sizes);
        uninstrumented = cp_clr_nibbles_read(sizes);
    }
    uint32_t variables = cp_clr_nibbles_read(sizes);
    cp_bits_align_to_byte(sizes);
    address += sizes->position / 8;
    parts->bounds = take(&address, bounds);
    address += uninstrumented;
    parts->variables = take(&address, variables);
}

/* A short header sizes the first two parts. One that starts with 0 goes on to size them all. */
static void place_all_parts(struct cp_bits *sizes, uint64_t address, struct parts *parts)
{
    enum {
        BOUNDS,
        VARIABLES,
        UNINSTRUMENTED,
        PATCHPOINTS,
        RICH,
        ASYNC,
        PART_COUNT
    };
    uint32_t size[PART_COUNT] = {cp_clr_nibbles_read(sizes)};
    if (size[BOUNDS])
        size[VARIABLES] = cp_clr_nibbles_read(sizes);
    else
        for (size_t i = 0; i < PART_COUNT; i++)
            size[i] = cp_clr_nibbles_read(sizes);
    cp_bits_align_to_byte(sizes);
    address += sizes->position / 8;
    parts->bounds = take(&address, size[BOUNDS]);
    parts->variables = take(&address, size[VARIABLES]);
    address += (uint64_t)size[UNINSTRUMENTED] + size[PATCHPOINTS];
    parts->rich = take(&address, size[RICH]);
    parts->async = take(&address, size[ASYNC]);
}

static struct parts find_parts(struct cp_layout_reader *reader, const struct cp_clr_code *code)
{
    layout_require(reader, CLR_CONTRACT_DebugInfo);
    struct parts parts = {0};
    bool is_jit = code->kind == CLR_CODE_JIT;
    uint64_t address = is_jit ? layout_read(reader, code->header, CLR_RealCodeHeader_DebugInfo)
                              : cp_clr_ready_to_run_debug_info(reader, code);
    if (!address)
        return parts;
    bool sizes_all = layout_value(reader, CLR_DebugInfoFormat) >= CLR_DEBUG_ASYNC;
    if (is_jit && !sizes_all)
        address = pass_flagged_parts(reader, address, &parts);

    uint8_t head[SIZES_MAX];
    struct cp_bits sizes = cp_bits_over(cp_read_some(&reader->bytes, address, head, sizeof(head)));
    if (sizes_all)
        place_all_parts(&sizes, address, &parts);
    else
        place_unflagged_parts(&sizes, address, &parts);
    if (sizes.failed)
        layout_reject(reader, address);
    return parts;
}

/* False only for want of memory. */
static bool copy_part(struct cp_layout_reader *reader, struct cp_arena *arena, struct cp_range part,
                      struct cp_span *copy)
{
    uint64_t size = cp_range_size(part);
    if (size > DEBUG_INFO_MAX)
        layout_reject(reader, part.start);
    if (!size || !layout_ok(reader))
        return true;
    uint8_t *bytes = cp_arena_alloc(arena, size, 1);
    if (!bytes)
        return false;
    cp_read_bytes(&reader->bytes, part.start, bytes, size);
    *copy = (struct cp_span){bytes, size};
    return true;
}

cp_status cp_clr_debug_info_read(struct cp_clr *clr, const struct cp_clr_code *code,
                                 struct cp_arena *arena, struct cp_clr_debug_info *info,
                                 struct clrpeek_error *error)
{
    struct cp_layout_reader reader = clr_reader(clr);
    *info = (struct cp_clr_debug_info){.format = layout_value(&reader, CLR_DebugInfoFormat)};
    struct parts parts = find_parts(&reader, code);
    if (!copy_part(&reader, arena, parts.bounds, &info->bounds) ||
        !copy_part(&reader, arena, parts.variables, &info->variables) ||
        !copy_part(&reader, arena, parts.async, &info->async))
        return cp_fail_no_memory(error);
    return layout_check(&reader, "a method's debug information", error);
}

static cp_status fail_damaged(const struct cp_clr_code *code, struct clrpeek_error *error)
{
    return cp_fail(error, CLRPEEK_CORRUPT,
                   "the debug information of the code at 0x%" PRIx64 " is damaged", code->start);
}

cp_status cp_clr_find_il_offset(struct cp_clr *clr, const struct cp_clr_code *code,
                                uint32_t native_offset, uint32_t *il_offset,
                                struct clrpeek_error *error)
{
    *il_offset = CLRPEEK_NO_OFFSET;
    CP_CLEANUP(cp_arena_deinit) struct cp_arena arena = {0};
    struct cp_clr_debug_info info;
    cp_status status = cp_clr_debug_info_read(clr, code, &arena, &info, error);
    if (status || info.bounds.size == 0)
        return status;

    if (cp_clr_bounds_find(info.bounds, info.format, native_offset, il_offset) == CLRPEEK_OK)
        return CLRPEEK_OK;
    *il_offset = CLRPEEK_NO_OFFSET;
    return fail_damaged(code, error);
}

uint32_t cp_clr_greatest_il_offset(struct cp_clr *clr, const struct cp_clr_code *code)
{
    CP_CLEANUP(cp_arena_deinit) struct cp_arena arena = {0};
    struct cp_clr_debug_info info;
    if (cp_clr_debug_info_read(clr, code, &arena, &info, NULL) || info.bounds.size == 0)
        return CLRPEEK_NO_OFFSET;
    return cp_clr_bounds_locate(info.bounds, info.format, 0).greatest_il_offset;
}

cp_status cp_clr_find_inlinees(struct cp_clr *clr, const struct cp_clr_code *code,
                               uint32_t native_offset, cp_clr_inlinees *inlinees,
                               struct clrpeek_error *error)
{
    struct cp_layout_reader reader = clr_reader(clr);
    struct cp_range place = {0};
    if (code->kind == CLR_CODE_JIT)
        place = find_parts(&reader, code).rich;
    if (!cp_range_size(place))
        return CLRPEEK_OK;

    CP_CLEANUP(cp_arena_deinit) struct cp_arena arena = {0};
    struct cp_span rich = {0};
    if (!copy_part(&reader, &arena, place, &rich))
        return cp_fail_no_memory(error);
    cp_status status = layout_check(&reader, "a method's list of inlined calls", error);
    if (status)
        return status;
    status = cp_clr_inlinees_find(rich, native_offset, inlinees);
    if (status == CLRPEEK_NO_MEMORY)
        return cp_fail_no_memory(error);
    for (size_t i = 1; !clr->layout.value[CLR_InlineTreeHasCallOffsets] && i < inlinees->count; i++)
        inlinees->items[i].il_offset = CLRPEEK_NO_OFFSET;
    return status ? fail_damaged(code, error) : CLRPEEK_OK;
}
