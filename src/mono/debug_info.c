#include "mono/debug_info.h"

#include "format/signed_leb128.h"

enum {
    RECORD_USUAL = 1024,
    RECORD_MAX = 4 << 20,
    CHAIN_MAX = 1 << 16,
    MODE_SHIFT = 28,
};

enum address_mode {
    MODE_REGISTER = 0,
    MODE_OFFSET = 1,
    MODE_INDIRECT_OFFSET = 4,
    MODE_ADDRESS_OF_STRUCT = 6,
};

/* In a GHashTable whose keys are pointers. */
static uint64_t look_up(struct cp_layout_reader *reader, uint64_t table, uint64_t key)
{
    uint64_t count = layout_read(reader, table, MONO_HashTable_BucketCount);
    uint64_t buckets = layout_read(reader, table, MONO_HashTable_Buckets);
    struct cp_list_guard guard = {0};
    for (uint64_t slot = count ? layout_pointer_at(reader, buckets, (uint32_t)key % count) : 0;
         layout_list_continues(reader, &guard, slot, CHAIN_MAX);
         slot = layout_read(reader, slot, MONO_HashSlot_Next)) {
        if (layout_read(reader, slot, MONO_HashSlot_Key) == key)
            return layout_read(reader, slot, MONO_HashSlot_Value);
    }
    return 0;
}

static bool decode(struct cp_span bytes, struct cp_mono_debug_info *info)
{
    struct cp_cursor cursor = cp_cursor_at(bytes, 0);
    info->body.start = cp_leb128_u32(&cursor);
    info->body.end = cp_leb128_u32(&cursor);
    info->line_count = cp_leb128_u32(&cursor);
    info->lines = cursor;
    for (uint64_t i = 0; i < 2 * (uint64_t)info->line_count && !cursor.failed; i++)
        cp_leb128_i32(&cursor);
    info->has_variables = cp_leb128_u32(&cursor);
    info->variables = cursor;
    return !cursor.failed && cp_mono_debug_variables_visit(info, NULL, NULL);
}

/* The result points into the bytes, so it is decoded from a copy that lasts. */
static const struct cp_mono_debug_info *keep(struct cp_mono *mono, uint64_t record,
                                             struct cp_span bytes)
{
    struct cp_mono_debug_info info;
    bytes.data = cp_arena_copy(mono->runtime.cache_arena, bytes.data, bytes.size);
    if (!bytes.data || !decode(bytes, &info))
        return NULL;
    return mono_remember(mono, &mono->learnt.debug_infos, record, &info, sizeof(info));
}

const struct cp_mono_debug_info *cp_mono_debug_info_get(struct cp_mono *mono, uint64_t domain,
                                                        uint64_t method, struct cp_range code)
{
    struct cp_layout_reader reader = mono_reader(mono);
    uint64_t tables = layout_read(&reader, domain, MONO_Domain_DebugInfo);
    uint64_t record =
        tables
            ? look_up(&reader, layout_read(&reader, tables, MONO_DebugDomainInfo_Methods), method)
            : 0;
    /* A process that runs on may be changing the table. */
    if (!mono->runtime.source->live)
        mono_check(mono, &reader, CP_LINES_MISSING, "the table of debug records");
    /* Threads that compile a method at once each file a record, and the one that stays may be of a
     * copy that was dropped. A copy of the same size is taken to be the same code. */
    if (!record ||
        (layout_read(&reader, record, MONO_DebugMethodAddress_CodeStart) != code.start &&
         layout_read(&reader, record, MONO_DebugMethodAddress_CodeSize) != code.end - code.start))
        return NULL;
    const struct cp_mono_debug_info *known = cp_map_get(&mono->learnt.debug_infos, record);
    if (known)
        return known;

    /* The record does not say how long it is. */
    uint64_t data = layout_address(&reader, record, MONO_DebugMethodAddress_Data);
    for (size_t size = RECORD_USUAL; size <= RECORD_MAX; size *= 8) {
        CP_AUTO_FREE void *room = cp_allocated(malloc(size));
        struct cp_span bytes =
            room ? cp_read_some(&reader.bytes, data, room, size) : (struct cp_span){0};
        struct cp_mono_debug_info info;
        if (decode(bytes, &info))
            return keep(mono, record, bytes);
        if (bytes.size < size)
            break;
    }
    cp_note_gap(mono->runtime.notes, CP_LINES_MISSING, "the debug record of a method is damaged");
    return NULL;
}

bool cp_mono_debug_il_offset(const struct cp_mono_debug_info *info, uint32_t offset,
                             uint32_t *il_offset)
{
    struct cp_cursor cursor = info->lines;
    bool found = false;
    for (uint32_t i = 0; i < info->line_count; i++) {
        int32_t il = cp_leb128_i32(&cursor);
        if ((uint32_t)cp_leb128_i32(&cursor) <= offset && il >= 0) {
            *il_offset = (uint32_t)il;
            found = true;
        }
    }
    return found;
}

static void read_variable(struct cp_cursor *cursor, struct cp_mono_debug_variable *variable)
{
    uint32_t word = cp_leb128_u32(cursor);
    uint32_t mode = word >> MODE_SHIFT;
    variable->location = (struct cp_mono_location){
        mode == MODE_REGISTER, word & ((1U << MODE_SHIFT) - 1), cp_leb128_i32(cursor)};
    variable->is_indirect = mode == MODE_INDIRECT_OFFSET || mode == MODE_ADDRESS_OF_STRUCT;
    variable->has_location = mode == MODE_REGISTER || mode == MODE_OFFSET || variable->is_indirect;
    /* Its size, and a scope that spans the method whenever variables are recorded. */
    for (int i = 0; i < 3; i++)
        cp_leb128_u32(cursor);
    variable->type = cp_cursor_u64(cursor);
}

bool cp_mono_debug_variables_visit(const struct cp_mono_debug_info *info,
                                   cp_mono_debug_variable_visitor *visit, void *context)
{
    static const enum clrpeek_variable_role roles[] = {
        CLRPEEK_VARIABLE_THIS, CLRPEEK_VARIABLE_ARGUMENT, CLRPEEK_VARIABLE_LOCAL};
    struct cp_cursor cursor = info->variables;
    for (size_t i = 0; info->has_variables && i < CP_COUNT_OF(roles); i++) {
        uint32_t count = cp_leb128_u32(&cursor);
        for (uint32_t index = 0; index < count && !cursor.failed; index++) {
            struct cp_mono_debug_variable variable = {.role = roles[i], .index = index};
            read_variable(&cursor, &variable);
            if (visit && !cursor.failed && !visit(context, &variable))
                return true;
        }
    }
    return !cursor.failed;
}
