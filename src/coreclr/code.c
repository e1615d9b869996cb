#include "coreclr/code.h"

#include "coreclr/code_maps.h"
#include "coreclr/ready_to_run.h"
#include "coreclr/runtime_functions.h"

enum {
    PIECE_MAX = 64 /* of one function; each has up to a megabyte */
};

static uint64_t find_range_section(struct cp_layout_reader *reader, uint64_t address)
{
    layout_require(reader, CLR_CONTRACT_ExecutionManager);
    if (address >> MAP_ADDRESS_BITS)
        return 0;
    uint64_t node =
        layout_address(reader, layout_value(reader, CLR_ExecutionManagerCodeRangeMapAddress),
                       CLR_RangeSectionMap_TopLevelData);
    for (unsigned level = 1; level <= MAP_LEVELS && node; level++) {
        uint8_t index = (uint8_t)(address >> (MAP_ADDRESS_BITS - level * MAP_LEVEL_BITS));
        node = clr_map_untagged(layout_pointer_at(reader, node, index));
    }

    for (unsigned seen = 0; node; seen++) {
        if (seen == FRAGMENT_MAX)
            layout_reject(reader, node);
        struct cp_range range = {layout_read(reader, node, CLR_RangeSectionFragment_RangeBegin),
                                 layout_read(reader, node, CLR_RangeSectionFragment_RangeEndOpen)};
        if (cp_range_contains(range, address))
            return layout_read(reader, node, CLR_RangeSectionFragment_RangeSection);
        node = clr_map_untagged(layout_read(reader, node, CLR_RangeSectionFragment_Next));
    }
    return 0;
}

/* The last method start in one word of the map that is not above `limit`, as an offset. */
static bool last_start_in_word(uint32_t word, uint64_t index, uint64_t limit, uint64_t *start)
{
    uint32_t lowest = word & NIBBLE_MASK;
    if (lowest >= FIRST_POINTER_NIBBLE) {
        *start = (word - lowest) + (uint64_t)(lowest - FIRST_POINTER_NIBBLE) * CODE_ALIGNMENT;
        return true;
    }
    for (uint64_t bucket = NIBBLES_PER_WORD - 1; word; bucket--, word >>= NIBBLE_BITS) {
        uint64_t nibble = word & NIBBLE_MASK;
        *start = clr_nibble_start(index, bucket, nibble);
        if (nibble && *start <= limit)
            return true;
    }
    return false;
}

static uint64_t find_method_start(struct cp_layout_reader *reader, uint64_t heap, uint64_t address)
{
    uint64_t base = layout_read(reader, heap, CLR_CodeHeapListNode_MapBase);
    uint64_t map = layout_read(reader, heap, CLR_CodeHeapListNode_HeaderMap);
    if (address < base)
        return 0;

    uint64_t offset = address - base;
    uint64_t last = offset / WORD_COVERAGE;
    uint64_t reach = cp_min(last, METHOD_MAX_SIZE / WORD_COVERAGE);
    for (uint64_t back = 0; back <= reach && layout_ok(reader); back++) {
        uint32_t word = cp_read_u32(&reader->bytes, map + (last - back) * sizeof(word));
        uint64_t start;
        if (last_start_in_word(word, last - back, offset, &start))
            return base + start;
    }
    if (reach < last)
        layout_reject(reader, address);
    return 0;
}

static void find_in_code_heap(struct cp_layout_reader *reader, uint64_t section, uint64_t address,
                              struct cp_clr_code *code)
{
    uint64_t heap = layout_read(reader, section, CLR_RangeSection_HeapList);
    code->start = find_method_start(reader, heap, address);
    if (!code->start)
        return;
    /* The word before the code is its header, or a small number that tells a kind of stub. */
    code->header = layout_pointer(reader, code->start - CP_POINTER_SIZE);
    if (code->header <= layout_value(reader, CLR_StubCodeBlockLast))
        return;

    struct cp_clr_function_table table = {
        layout_address(reader, code->header, CLR_RealCodeHeader_UnwindInfos),
        (uint32_t)layout_read(reader, code->header, CLR_RealCodeHeader_NumUnwindInfos), code->base};
    if (!cp_clr_function_find(reader, &table, address, &code->function_index))
        return;
    code->kind = CLR_CODE_JIT;
    code->method = layout_read(reader, code->header, CLR_RealCodeHeader_MethodDesc);
    code->function = cp_clr_function_at(reader, &table, code->function_index);
    code->is_funclet = code->function_index > 0;
}

static void find_uncached(struct cp_layout_reader *reader, uint64_t address,
                          struct cp_clr_code *code)
{
    uint64_t section = find_range_section(reader, address);
    if (!section)
        return;
    code->kind = CLR_CODE_STUB;
    code->base = layout_read(reader, section, CLR_RangeSection_RangeBegin);

    uint64_t flags = layout_read(reader, section, CLR_RangeSection_Flags);
    code->may_be_freed = flags & layout_value(reader, CLR_RangeSectionIsCollectible);
    if (flags & layout_value(reader, CLR_RangeSectionIsCodeHeap))
        find_in_code_heap(reader, section, address, code);
    else if (!(flags & layout_value(reader, CLR_RangeSectionIsRangeList)))
        cp_clr_ready_to_run_find(reader, layout_read(reader, section, CLR_RangeSection_R2RModule),
                                 address, code);
}

struct cp_unwind_function cp_clr_code_function(struct cp_layout_reader *reader,
                                               const struct cp_clr_code *code, uint32_t index)
{
    struct cp_clr_function_table table = {
        .entries = code->kind == CLR_CODE_JIT
                       ? layout_address(reader, code->header, CLR_RealCodeHeader_UnwindInfos)
                       : layout_read(reader, code->header, CLR_ReadyToRunInfo_RuntimeFunctions),
        .base = code->base,
    };
    return cp_clr_function_at(reader, &table, index);
}

/* A long method is cut into several functions, which are no funclets. */
static bool is_in_main_body(const struct cp_cpu *cpu, struct cp_layout_reader *reader,
                            const struct cp_clr_code *code)
{
    uint32_t index = code->function_index;
    while (cpu->continues_function && index > code->first_function &&
           code->function_index - index < PIECE_MAX &&
           cpu->continues_function(&reader->bytes,
                                   cp_clr_code_function(reader, code, index).unwind_info))
        index--;
    return index == code->first_function;
}

/* A profiler forgets all when a native library is replaced. */
static bool lasts(const struct cp_clr *clr, uint64_t address, const struct cp_clr_code *code)
{
    if (clr_code_is_method(code))
        return !code->may_be_freed;
    const char *path = cp_images_path_at(clr->runtime.images, address);
    return cp_range_contains(clr->runtime.identity.image.range, address) ||
           (code->kind == CLR_CODE_NONE && path && strstr(path, ".so"));
}

cp_status cp_clr_code_find(struct cp_clr *clr, uint64_t address, const struct cp_clr_code **code,
                           struct clrpeek_error *error)
{
    *code = cp_cache_get(&clr->runtime, &clr->code, address);
    if (*code)
        return CLRPEEK_OK;

    CP_CACHE_SCOPE(scope, &clr->runtime);
    struct cp_layout_reader reader = clr_reader(clr);
    struct cp_clr_code found = {.kind = CLR_CODE_NONE};
    find_uncached(&reader, address, &found);
    if (found.is_funclet && is_in_main_body(clr->runtime.source->cpu, &reader, &found))
        found.is_funclet = false;
    cp_status status = layout_check(&reader, "the runtime's map of its code", error);
    if (status)
        return status;
    struct cp_sampling *sampling = clr->runtime.snapshot->sampling;
    *code = sampling && !lasts(clr, address, &found)
                ? cp_arena_copy(&sampling->arena, &found, sizeof(found))
                : cp_cache_put(&scope, &clr->code, address, &found, sizeof(found));
    return *code ? CLRPEEK_OK : cp_fail_no_memory(error);
}

uint64_t cp_clr_ready_to_run_module_at(struct cp_layout_reader *reader, uint64_t address)
{
    uint64_t section = find_range_section(reader, address);
    return section ? layout_read(reader, section, CLR_RangeSection_R2RModule) : 0;
}
