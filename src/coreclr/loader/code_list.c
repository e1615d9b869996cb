#include "coreclr/loader/code_list.h"

#include "arch/cpu_choice.h"
#include "coreclr/code_maps.h"
#include "coreclr/gcinfo.h"
#include "coreclr/loader/tiers.h"
#include "coreclr/methods.h"
#include "coreclr/runtime_functions.h"

enum {
    MAP_STEPS_MAX = 1024 * 1024,
    BUCKET_MAX = 16 * 1024 * 1024,
    SLOT_MAX = 16,
    DELETED_KEY = 1,
    MAP_WORDS_AT_ONCE = 2048,
};
static const uint64_t CODE_HEAP_MAX_SIZE = 1ULL << 32;

struct lister {
    struct cp_clr *clr;
    cp_code_visitor *visit;
    void *context;
    cp_status status; /* the visitor's, or a lack of memory */
    struct cp_map seen;
    uint64_t map_steps;
    bool may_be_freed; /* of the section that is being listed */
    bool has_gap;      /* a small core has hundreds, and the first tells enough */
};

static void note_failure(struct lister *lister, const struct cp_layout_reader *reader,
                         const char *what)
{
    struct clrpeek_error error;
    if (lister->has_gap || layout_check(reader, what, &error) == CLRPEEK_OK)
        return;
    lister->has_gap = true;
    cp_note_gap(lister->clr->runtime.notes, CP_METHODS_MISSING,
                "some compiled code is not listed: %s", error.message);
}

static bool is_new(struct lister *lister, uint64_t address)
{
    if (lister->status || cp_map_get(&lister->seen, address))
        return false;
    if (!cp_map_put(&lister->seen, address, lister))
        lister->status = CLRPEEK_NO_MEMORY;
    return !lister->status;
}

static void report(struct lister *lister, struct cp_layout_reader *reader,
                   struct cp_code_range code)
{
    struct cp_clr_method *method;
    if (!layout_ok(reader) || code.range.end <= code.range.start ||
        cp_clr_method_get(lister->clr, code.method, &method, NULL) != CLRPEEK_OK) {
        layout_reject(reader, code.range.start);
        note_failure(lister, reader, "a method's code");
        return;
    }
    code.may_be_freed = lister->may_be_freed;
    code.token = method->token;
    code.module = method->token ? method->type->module : 0;
    lister->status = lister->visit(lister->context, &code);
}

static void list_jitted(struct lister *lister, uint64_t base, uint64_t start)
{
    struct cp_layout_reader reader = clr_reader(lister->clr);
    uint64_t header = layout_pointer(&reader, start - CP_POINTER_SIZE);
    if (layout_ok(&reader) && header <= layout_value(&reader, CLR_StubCodeBlockLast))
        return;
    struct cp_clr_function_table table = {
        layout_address(&reader, header, CLR_RealCodeHeader_UnwindInfos),
        (uint32_t)layout_read(&reader, header, CLR_RealCodeHeader_NumUnwindInfos), base};
    /* The funclets follow the main body. */
    struct cp_code_range code = {
        .range = {start, cp_clr_function_at(&reader, &table, table.count - 1).code.end},
        .kind = "jit",
        .method = layout_read(&reader, header, CLR_RealCodeHeader_MethodDesc),
    };
    if (layout_ok(&reader))
        code.tier = cp_clr_tier_of(lister->clr, code.method, start);
    report(lister, &reader, code);
}

static void list_code_heap(struct lister *lister, struct cp_layout_reader *reader, uint64_t section)
{
    uint64_t base = layout_read(reader, section, CLR_RangeSection_RangeBegin);
    uint64_t heap = layout_read(reader, section, CLR_RangeSection_HeapList);
    uint64_t map = layout_read(reader, heap, CLR_CodeHeapListNode_HeaderMap);
    uint64_t map_base = layout_read(reader, heap, CLR_CodeHeapListNode_MapBase);
    uint64_t size = layout_read(reader, heap, CLR_CodeHeapListNode_EndAddress) - map_base;
    if (size > CODE_HEAP_MAX_SIZE)
        layout_reject(reader, heap);

    uint64_t word_count = cp_align_up(size, WORD_COVERAGE) / WORD_COVERAGE;
    for (uint64_t first = 0; first < word_count && layout_ok(reader); first += MAP_WORDS_AT_ONCE) {
        uint32_t words[MAP_WORDS_AT_ONCE];
        size_t count = cp_min(word_count - first, MAP_WORDS_AT_ONCE);
        cp_read_bytes(&reader->bytes, map + first * sizeof(*words), words, count * sizeof(*words));
        for (size_t i = 0; i < count; i++) {
            uint32_t word = (words[i] & NIBBLE_MASK) < FIRST_POINTER_NIBBLE ? words[i] : 0;
            for (uint64_t bucket = NIBBLES_PER_WORD - 1; word; bucket--, word >>= NIBBLE_BITS) {
                if ((word & NIBBLE_MASK) && !lister->status)
                    list_jitted(lister, base,
                                map_base + clr_nibble_start(first + i, bucket, word & NIBBLE_MASK));
            }
        }
    }
}

/* A method's length, funclets included, is in its GC information, which follows its unwind codes.
 */
static void list_precompiled(struct lister *lister, const struct cp_clr_function_table *table,
                             uint64_t start, uint64_t method)
{
    struct cp_layout_reader reader = clr_reader(lister->clr);
    layout_require(&reader, CLR_CONTRACT_GCInfo);
    uint32_t index = 0;
    if (!cp_clr_function_find(&reader, table, start, &index))
        layout_reject(&reader, start);
    const struct cp_cpu *cpu = lister->clr->runtime.source->cpu;
    uint64_t gc_info =
        cpu->unwind_info_end(&reader.bytes, cp_clr_function_at(&reader, table, index).unwind_info);
    uint8_t bytes[CP_GCINFO_HEADER_MAX];
    struct cp_gcinfo_header header = {0};
    if (cp_gcinfo_read_header(cp_cpu_gcinfo(cpu), layout_value(&reader, CLR_GCInfoVersion),
                              cp_read_some(&reader.bytes, gc_info, bytes, sizeof(bytes)), &header,
                              NULL) != CLRPEEK_OK)
        layout_reject(&reader, gc_info);
    report(lister, &reader,
           (struct cp_code_range){
               .range = {start, start + header.code_length}, .kind = "aot", .method = method});
}

/* The runtime files an entry point when it first prepares the method. ready_to_run.c describes the
 * hash map. */
static void list_image(struct lister *lister, struct cp_layout_reader *reader, uint64_t section)
{
    uint64_t module = layout_read(reader, section, CLR_RangeSection_R2RModule);
    uint64_t info = layout_read(reader, layout_read(reader, module, CLR_Module_ReadyToRunInfo),
                                CLR_ReadyToRunInfo_CompositeInfo);
    if (!layout_ok(reader) || !is_new(lister, info))
        return;
    if (layout_read(reader, info, CLR_ReadyToRunInfo_NumHotColdMap))
        cp_note_gap(lister->clr->runtime.notes, CP_METHODS_MISSING,
                    "an image keeps cold code apart; its methods' ranges may be too long");
    struct cp_clr_function_table table = {
        layout_read(reader, info, CLR_ReadyToRunInfo_RuntimeFunctions),
        (uint32_t)layout_read(reader, info, CLR_ReadyToRunInfo_NumRuntimeFunctions),
        layout_read(reader, section, CLR_RangeSection_RangeBegin)};
    uint64_t buckets = layout_read(
        reader, layout_address(reader, info, CLR_ReadyToRunInfo_EntryPointToMethodDescMap),
        CLR_HashMap_Buckets);
    uint64_t count = layout_pointer(reader, buckets);
    if (count > BUCKET_MAX)
        layout_reject(reader, buckets);

    uint64_t slots = cp_min(layout_value(reader, CLR_HashMapSlotsPerBucket), SLOT_MAX);
    for (uint64_t i = 1; i <= count && layout_ok(reader); i++) {
        uint64_t bucket = buckets + i * layout_value(reader, CLR_SIZEOF_Bucket);
        uint64_t keys = layout_address(reader, bucket, CLR_Bucket_Keys);
        uint64_t values = layout_address(reader, bucket, CLR_Bucket_Values);
        for (uint64_t slot = 0; slot < slots && !lister->status; slot++) {
            uint64_t start = layout_pointer_at(reader, keys, slot);
            if (start > DELETED_KEY)
                list_precompiled(lister, &table, start,
                                 layout_pointer_at(reader, values, slot) << 1);
        }
    }
}

static void list_section(struct lister *lister, uint64_t section)
{
    struct cp_layout_reader reader = clr_reader(lister->clr);
    uint64_t flags = layout_read(&reader, section, CLR_RangeSection_Flags);
    lister->may_be_freed = flags & layout_value(&reader, CLR_RangeSectionIsCollectible);
    if (flags & layout_value(&reader, CLR_RangeSectionIsCodeHeap))
        list_code_heap(lister, &reader, section);
    else if (!(flags & layout_value(&reader, CLR_RangeSectionIsRangeList)))
        list_image(lister, &reader, section);
    note_failure(lister, &reader, "a region of compiled code");
}

/* `node` is a table of the given level of the range map; below the last, a list of fragments. */
static void list_map(struct lister *lister, uint64_t node, unsigned level)
{
    struct cp_layout_reader reader = clr_reader(lister->clr);
    while (node && !lister->status && layout_ok(&reader)) {
        if (++lister->map_steps > MAP_STEPS_MAX) {
            cp_note_gap(lister->clr->runtime.notes, CP_METHODS_MISSING,
                        "the runtime's map of its code has no end");
            return;
        }
        if (level <= MAP_LEVELS) {
            uint64_t children[1 << MAP_LEVEL_BITS];
            cp_read_bytes(&reader.bytes, node, children, sizeof(children));
            for (size_t i = 0; i < CP_COUNT_OF(children); i++)
                list_map(lister, clr_map_untagged(children[i]), level + 1);
            break;
        }
        uint64_t section = layout_read(&reader, node, CLR_RangeSectionFragment_RangeSection);
        if (section && is_new(lister, section))
            list_section(lister, section);
        node = clr_map_untagged(layout_read(&reader, node, CLR_RangeSectionFragment_Next));
    }
    note_failure(lister, &reader, "the runtime's map of its code");
}

cp_status cp_clr_code_visit(struct cp_clr *clr, cp_code_visitor *visit, void *context,
                            struct clrpeek_error *error)
{
    struct cp_layout_reader reader = clr_reader(clr);
    layout_require(&reader, CLR_CONTRACT_ExecutionManager);
    uint64_t top =
        layout_address(&reader, layout_value(&reader, CLR_ExecutionManagerCodeRangeMapAddress),
                       CLR_RangeSectionMap_TopLevelData);
    cp_status status = layout_check(&reader, "the runtime's map of its code", error);
    if (status)
        return status;

    struct lister lister = {.clr = clr, .visit = visit, .context = context};
    list_map(&lister, top, 1);
    cp_map_deinit(&lister.seen);
    return lister.status == CLRPEEK_NO_MEMORY ? cp_fail_no_memory(error) : lister.status;
}
