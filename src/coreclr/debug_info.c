#include "coreclr/debug_info.h"

#include "coreclr/bounds.h"
#include "coreclr/ready_to_run.h"

enum {
    SIZES_MAX = 24, /* four nibble-coded integers */
    DEBUG_INFO_MAX = 4 * 1024 * 1024,
};

/* In place of the first size: a profiler rewrote the IL, and a second set of bounds follows. */
static const uint32_t INSTRUMENTED = UINT32_MAX;

/* `rich` is set if the JIT noted what it inlined. */
static uint64_t jit_debug_info(struct cp_layout_reader *reader, const struct cp_clr_code *code,
                               struct cp_range *rich)
{
    uint64_t address = layout_read(reader, code->header, CLR_RealCodeHeader_DebugInfo);
    if (!address)
        return 0;
    uint8_t flags = cp_read_u8(&reader->bytes, address++);
    if (flags & layout_value(reader, CLR_DebugInfoHasPatchpoints))
        address += layout_value(reader, CLR_SIZEOF_PatchpointInfo) +
                   layout_read(reader, address, CLR_PatchpointInfo_LocalCount) * sizeof(uint32_t);
    if (!(flags & layout_value(reader, CLR_DebugInfoHasRichInfo)))
        return address;
    rich->start = address + sizeof(uint32_t);
    rich->end = rich->start + cp_read_u32(&reader->bytes, address);
    return rich->end;
}

cp_status cp_clr_debug_info_read(struct cp_clr *clr, const struct cp_clr_code *code,
                                 struct cp_arena *arena, struct cp_clr_debug_info *info,
                                 struct clrpeek_error *error)
{
    static const char WHAT[] = "a method's debug information";
    *info = (struct cp_clr_debug_info){0};
    struct cp_layout_reader reader = clr_reader(clr);
    uint64_t address = code->kind == CLR_CODE_JIT
                           ? jit_debug_info(&reader, code, &(struct cp_range){0})
                           : cp_clr_ready_to_run_debug_info(&reader, code);
    if (!address)
        return layout_check(&reader, WHAT, error);

    uint8_t head[SIZES_MAX];
    struct cp_bits sizes = cp_bits_over(cp_read_some(&reader.bytes, address, head, sizeof(head)));
    uint64_t bounds_size = cp_clr_nibbles_read(&sizes);
    if (bounds_size == INSTRUMENTED) {
        bounds_size = cp_clr_nibbles_read(&sizes);
        cp_clr_nibbles_read(&sizes);
    }
    uint64_t size = bounds_size + cp_clr_nibbles_read(&sizes);
    cp_bits_align_to_byte(&sizes);
    if (sizes.failed || size > DEBUG_INFO_MAX) {
        layout_reject(&reader, address);
        return layout_check(&reader, WHAT, error);
    }

    uint8_t *bytes = cp_arena_alloc(arena, size, 1);
    if (!bytes)
        return cp_fail_no_memory(error);
    cp_read_bytes(&reader.bytes, address + sizes.position / 8, bytes, size);
    info->bounds = (struct cp_span){bytes, bounds_size};
    info->variables = (struct cp_span){bytes + bounds_size, size - bounds_size};
    return layout_check(&reader, WHAT, error);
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

    bool packed = clr->layout.value[CLR_DebugInfoPacksBounds];
    if (cp_clr_bounds_find(info.bounds, packed, native_offset, il_offset) == CLRPEEK_OK)
        return CLRPEEK_OK;
    *il_offset = CLRPEEK_NO_OFFSET;
    return fail_damaged(code, error);
}

cp_status cp_clr_find_inlinees(struct cp_clr *clr, const struct cp_clr_code *code,
                               uint32_t native_offset, cp_clr_inlinees *inlinees,
                               struct clrpeek_error *error)
{
    struct cp_layout_reader reader = clr_reader(clr);
    struct cp_range rich = {0};
    if (code->kind == CLR_CODE_JIT)
        jit_debug_info(&reader, code, &rich);
    size_t size = cp_range_size(rich);
    if (!size)
        return CLRPEEK_OK;
    if (size > DEBUG_INFO_MAX)
        return fail_damaged(code, error);

    CP_AUTO_FREE uint8_t *bytes = malloc(size);
    if (!bytes)
        return cp_fail_no_memory(error);
    cp_read_bytes(&reader.bytes, rich.start, bytes, size);
    cp_status status = layout_check(&reader, "a method's list of inlined calls", error);
    if (status)
        return status;
    status = cp_clr_inlinees_find((struct cp_span){bytes, size}, native_offset, inlinees);
    if (status == CLRPEEK_NO_MEMORY)
        return cp_fail_no_memory(error);
    for (size_t i = 1; !clr->layout.value[CLR_InlineTreeHasCallOffsets] && i < inlinees->count; i++)
        inlinees->items[i].il_offset = CLRPEEK_NO_OFFSET;
    return status ? fail_damaged(code, error) : CLRPEEK_OK;
}
