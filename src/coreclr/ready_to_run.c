#include "coreclr/ready_to_run.h"

#include "coreclr/runtime_functions.h"

enum {
    SECTION_MAX = 256,
    FUNCLET_MAX = 16 * 1024, /* in one method */
    PROBE_MAX = 1024,
    SLOT_MAX = 16,
};

struct cp_range cp_clr_ready_to_run_section(struct cp_layout_reader *reader, uint64_t info,
                                            uint64_t base, enum cp_clr_ready_to_run_section type)
{
    uint64_t header = layout_read(reader, info, CLR_ReadyToRunInfo_ReadyToRunHeader);
    uint64_t count = layout_read(reader, header, CLR_ReadyToRunHeader_NumSections);
    uint64_t section = header + layout_value(reader, CLR_SIZEOF_ReadyToRunHeader);
    if (count > SECTION_MAX)
        layout_reject(reader, header);
    for (uint64_t i = 0; i < count && layout_ok(reader); i++) {
        if (layout_read(reader, section, CLR_ReadyToRunSection_Type) == type) {
            uint64_t start =
                base + layout_read(reader, section, CLR_ReadyToRunSection_VirtualAddress);
            return (struct cp_range){
                start, start + layout_read(reader, section, CLR_ReadyToRunSection_Size)};
        }
        section += layout_value(reader, CLR_SIZEOF_ReadyToRunSection);
    }
    return (struct cp_range){0};
}

/* The runtime's HashMap: double hashing over buckets of a few slots. The first bucket holds only
 * the count, values are stored halved, and a bucket's top value bit says that it overflowed. */
static uint64_t method_at_entry_point(struct cp_layout_reader *reader, uint64_t info, uint64_t key)
{
    uint64_t map = layout_address(reader, info, CLR_ReadyToRunInfo_EntryPointToMethodDescMap);
    uint64_t buckets = layout_read(reader, map, CLR_HashMap_Buckets);
    uint32_t count = (uint32_t)layout_pointer(reader, buckets);
    if (count < 2)
        return 0;

    uint64_t value_mask = layout_value(reader, CLR_HashMapValueMask);
    uint64_t slots = cp_min(layout_value(reader, CLR_HashMapSlotsPerBucket), SLOT_MAX);
    uint32_t seed = (uint32_t)(key >> 2);
    uint32_t step = 1 + ((uint32_t)(key >> 5) + 1) % (count - 1);
    for (uint32_t probe = 0; probe < count && layout_ok(reader); probe++, seed += step) {
        if (probe == PROBE_MAX)
            layout_reject(reader, buckets);
        uint64_t bucket = buckets + (1 + seed % count) * layout_value(reader, CLR_SIZEOF_Bucket);
        uint64_t values = layout_address(reader, bucket, CLR_Bucket_Values);
        for (uint64_t slot = 0; slot < slots; slot++) {
            if (layout_pointer_at(reader, layout_address(reader, bucket, CLR_Bucket_Keys), slot) ==
                key)
                return (layout_pointer_at(reader, values, slot) & value_mask) << 1;
        }
        if (!(layout_pointer(reader, values) & ~value_mask))
            break;
    }
    return 0;
}

/* Cold parts come after all hot ones. The map is sorted pairs of {cold index, hot index}. */
static uint32_t hot_function(struct cp_layout_reader *reader, uint64_t info, uint32_t index)
{
    const uint64_t pair_size = 2 * sizeof(uint32_t);
    uint64_t map = layout_read(reader, info, CLR_ReadyToRunInfo_HotColdMap);
    uint64_t low = 0, high = layout_read(reader, info, CLR_ReadyToRunInfo_NumHotColdMap) / 2;
    while (low < high) {
        uint64_t middle = low + (high - low) / 2;
        if (cp_read_u32(&reader->bytes, map + middle * pair_size) <= index)
            low = middle + 1;
        else
            high = middle;
    }
    return low ? cp_read_u32(&reader->bytes, map + low * pair_size - sizeof(uint32_t)) : index;
}

void cp_clr_ready_to_run_find(struct cp_layout_reader *reader, uint64_t module, uint64_t address,
                              struct cp_clr_code *code)
{
    uint64_t info = layout_read(reader, layout_read(reader, module, CLR_Module_ReadyToRunInfo),
                                CLR_ReadyToRunInfo_CompositeInfo);
    struct cp_clr_function_table table = {
        layout_read(reader, info, CLR_ReadyToRunInfo_RuntimeFunctions),
        (uint32_t)layout_read(reader, info, CLR_ReadyToRunInfo_NumRuntimeFunctions), code->base};
    struct cp_range thunks =
        cp_clr_ready_to_run_section(reader, info, code->base, CLR_SECTION_CALL_THUNKS);
    if (cp_range_contains(thunks, address) ||
        !cp_clr_function_find(reader, &table, address, &code->function_index))
        return;

    /* Funclets follow their method, and only the method is an entry point. */
    uint32_t hot = hot_function(reader, info, code->function_index);
    for (uint32_t back = 0; back <= cp_min(hot, FUNCLET_MAX) && layout_ok(reader); back++) {
        code->first_function = hot - back;
        code->start = cp_clr_function_at(reader, &table, code->first_function).code.start;
        code->method = method_at_entry_point(reader, info, code->start);
        if (code->method) {
            code->kind = CLR_CODE_READY_TO_RUN;
            code->header = info;
            code->function = cp_clr_function_at(reader, &table, code->function_index);
            code->is_funclet = back > 0;
            code->is_cold = hot != code->function_index;
            return;
        }
    }
    layout_reject(reader, address);
}

/* NativeFormat's integer: the count of low set bits in the first byte is the count of further
 * bytes. Advances `*address`. */
static uint32_t read_native_unsigned(struct cp_reader *reader, uint64_t *address)
{
    unsigned further = (unsigned)__builtin_ctz(~(unsigned)cp_read_u8(reader, *address));
    if (further > sizeof(uint32_t)) {
        cp_reader_reject(reader, *address);
        return 0;
    }
    uint64_t bytes = cp_read_uint(reader, *address, further + 1);
    *address += further + 1;
    return (uint32_t)(bytes >> (further == sizeof(uint32_t) ? 8 : further + 1));
}

/* NativeFormat's sparse array: a table of blocks, each a binary tree over 16 elements. */
static uint64_t native_array_element(struct cp_reader *reader, uint64_t array, uint32_t index)
{
    enum {
        BLOCK_SIZE = 16,
        TAG_BITS = 2,
        TAG_MASK = 3,
        HAS_LEFT = 1,
        HAS_RIGHT = 2
    };
    uint32_t header = read_native_unsigned(reader, &array);
    size_t width = cp_min(1U << (header & TAG_MASK), sizeof(uint32_t));
    if (index >= header >> TAG_BITS)
        return 0;

    uint64_t node = array + cp_read_uint(reader, array + index / BLOCK_SIZE * width, width);
    for (uint32_t bit = BLOCK_SIZE / 2; bit; bit /= 2) {
        uint64_t next = node;
        uint32_t value = read_native_unsigned(reader, &next);
        if ((index & bit) && (value & HAS_RIGHT))
            node += value >> TAG_BITS;
        else if (!(index & bit) && (value & HAS_LEFT))
            node = next;
        else /* A subtree with one element is that element's index, and then the element. */
            return value == (index % BLOCK_SIZE) << TAG_BITS ? next : 0;
    }
    return node;
}

uint64_t cp_clr_ready_to_run_debug_info(struct cp_layout_reader *reader,
                                        const struct cp_clr_code *code)
{
    uint64_t array =
        cp_clr_ready_to_run_section(reader, code->header, code->base, CLR_SECTION_DEBUG_INFO).start;
    uint64_t element =
        array ? native_array_element(&reader->bytes, array, code->first_function) : 0;
    if (!element)
        return 0;
    /* Methods with equal information share an earlier copy. */
    uint64_t own = element;
    uint32_t back = read_native_unsigned(&reader->bytes, &own);
    return back ? element - back : own;
}
