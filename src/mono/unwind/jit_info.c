#include "mono/unwind/jit_info.h"

#include "format/seq_points.h"

enum {
    CHUNK_MAX = 1 << 20,
    LOCATION_MAX = 256,
};

static uint64_t chunk_count(struct cp_layout_reader *reader, uint64_t table)
{
    uint64_t count = layout_read(reader, table, MONO_JitInfoTable_ChunkCount);
    if (count > CHUNK_MAX)
        layout_reject(reader, table);
    return layout_ok(reader) ? count : 0;
}

static uint64_t chunk_at(struct cp_layout_reader *reader, uint64_t table, uint64_t index)
{
    return layout_pointer_at(reader, layout_address(reader, table, MONO_JitInfoTable_Chunks),
                             index);
}

static uint64_t entry_count(struct cp_layout_reader *reader, uint64_t chunk)
{
    uint64_t count = layout_read(reader, chunk, MONO_JitInfoChunk_Count);
    if (count > layout_value(reader, MONO_JitInfoChunkCapacity))
        layout_reject(reader, chunk);
    return layout_ok(reader) ? count : 0;
}

static uint64_t entry_at(struct cp_layout_reader *reader, uint64_t chunk, uint64_t index)
{
    return layout_pointer_at(reader, layout_address(reader, chunk, MONO_JitInfoChunk_Entries),
                             index);
}

struct cp_range cp_mono_jit_info_range(struct cp_layout_reader *reader, uint64_t jit_info)
{
    uint64_t start = layout_read(reader, jit_info, MONO_JitInfo_CodeStart);
    return (struct cp_range){start, start + layout_read(reader, jit_info, MONO_JitInfo_CodeSize)};
}

static uint64_t first_chunk_past(struct cp_layout_reader *reader, uint64_t table, uint64_t count,
                                 uint64_t address)
{
    uint64_t low = 0;
    /* The last chunk's end lags behind while a record is being added. */
    for (uint64_t high = count ? count - 1 : 0; low < high;) {
        uint64_t middle = low + (high - low) / 2;
        if (address <
            layout_read(reader, chunk_at(reader, table, middle), MONO_JitInfoChunk_LastCodeEnd))
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

static uint64_t first_entry_past(struct cp_layout_reader *reader, uint64_t chunk, uint64_t address)
{
    uint64_t low = 0;
    for (uint64_t high = entry_count(reader, chunk); low < high;) {
        uint64_t middle = low + (high - low) / 2;
        if (address < cp_mono_jit_info_range(reader, entry_at(reader, chunk, middle)).end)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

/* Visits the records that are not tombstones, from the first that ends after `address`. */
static void visit_from(struct cp_layout_reader *reader, uint64_t table, uint64_t address,
                       cp_mono_jit_info_visitor *visit, void *context)
{
    uint64_t chunks = table ? chunk_count(reader, table) : 0;
    uint64_t first = first_chunk_past(reader, table, chunks, address);
    for (uint64_t i = first; i < chunks && layout_ok(reader); i++) {
        uint64_t chunk = chunk_at(reader, table, i);
        uint64_t count = entry_count(reader, chunk);
        for (uint64_t j = i == first ? first_entry_past(reader, chunk, address) : 0; j < count;
             j++) {
            uint64_t jit_info = entry_at(reader, chunk, j);
            if (layout_read(reader, jit_info, MONO_JitInfo_Owner) && !visit(context, jit_info))
                return;
        }
    }
}

void cp_mono_jit_info_visit(struct cp_layout_reader *reader, uint64_t table,
                            cp_mono_jit_info_visitor *visit, void *context)
{
    visit_from(reader, table, 0, visit, context);
}

struct search {
    struct cp_layout_reader *reader;
    uint64_t address, found;
};

static bool consider(void *context, uint64_t jit_info)
{
    struct search *search = context;
    struct cp_range range = cp_mono_jit_info_range(search->reader, jit_info);
    if (cp_range_contains(range, search->address))
        search->found = jit_info;
    return range.end <= search->address;
}

uint64_t cp_mono_jit_info_find(struct cp_layout_reader *reader, uint64_t table, uint64_t address)
{
    struct search search = {reader, address, 0};
    visit_from(reader, table, address, consider, &search);
    return search.found;
}

static void read_seq_points(struct cp_layout_reader *reader, uint64_t address,
                            struct cp_mono_code *code)
{
    uint8_t bytes[CP_SEQ_POINTS_HEADER_MAX];
    struct cp_cursor cursor =
        cp_cursor_at(cp_read_some(&reader->bytes, address, bytes, sizeof(bytes)), 0);
    struct cp_seq_points_header header = cp_seq_points_read_header(&cursor);
    uint64_t data = address + cursor.position;
    if (!header.is_inline)
        data = layout_pointer(reader, data);
    if (!cursor.failed && layout_ok(reader))
        code->seq_points = (struct cp_range){data, data + header.data_size};
    code->seq_points_have_debug_data = header.has_debug_data;
}

static void read_optional_records(struct cp_layout_reader *reader, uint64_t jit_info,
                                  struct cp_mono_code *code)
{
    code->clauses = layout_address(reader, jit_info, MONO_JitInfo_Clauses);
    uint64_t next = code->clauses + code->clause_count * layout_value(reader, MONO_SIZEOF_Clause);
    if (layout_read(reader, jit_info, MONO_JitInfo_HasGenericInfo)) {
        code->generic_info = next;
        next += layout_value(reader, MONO_SIZEOF_GenericJitInfo);
    }
    if (layout_read(reader, jit_info, MONO_JitInfo_HasHoles))
        next += layout_value(reader, MONO_SIZEOF_HoleTable) +
                layout_read(reader, next, MONO_HoleTable_Count) *
                    layout_value(reader, MONO_SIZEOF_Hole);
    if (layout_read(reader, jit_info, MONO_JitInfo_HasArchInfo)) {
        code->epilogue = (uint32_t)(code->range.end - code->range.start -
                                    layout_read(reader, next, MONO_ArchInfo_EpilogueSize));
        next += layout_value(reader, MONO_SIZEOF_ArchInfo);
    }
    if (layout_read(reader, jit_info, MONO_JitInfo_HasThunks))
        next += layout_value(reader, MONO_SIZEOF_ThunkInfo);
    if (layout_read(reader, jit_info, MONO_JitInfo_HasUnwindInfo)) {
        uint64_t start = layout_read(reader, next, MONO_UnwindJitInfo_Program);
        code->program =
            (struct cp_range){start, start + layout_read(reader, next, MONO_UnwindJitInfo_Size)};
    }
}

struct cp_mono_code cp_mono_jit_info_read(struct cp_layout_reader *reader, uint64_t jit_info,
                                          uint64_t programs)
{
    bool is_trampoline = layout_read(reader, jit_info, MONO_JitInfo_IsTrampoline);
    struct cp_mono_code code = {
        .kind = is_trampoline ? MONO_CODE_TRAMPOLINE : MONO_CODE_JIT,
        .range = cp_mono_jit_info_range(reader, jit_info),
        .owner = layout_read(reader, jit_info, MONO_JitInfo_Owner),
        .clause_count = (uint32_t)layout_read(reader, jit_info, MONO_JitInfo_ClauseCount),
    };
    read_optional_records(reader, jit_info, &code);
    if (programs && !code.program.start) {
        uint64_t index = layout_read(reader, jit_info, MONO_JitInfo_UnwindIndex);
        uint64_t info = layout_pointer_at(reader, programs, index);
        uint64_t start = layout_address(reader, info, MONO_UnwindInfo_Program);
        code.program =
            (struct cp_range){start, start + layout_read(reader, info, MONO_UnwindInfo_Size)};
    }

    /* Code can be unwound without them. */
    struct cp_layout_reader optional = *reader;
    uint64_t points = layout_read(&optional, jit_info, MONO_JitInfo_SeqPoints);
    if (points)
        read_seq_points(&optional, points, &code);
    return code;
}

bool cp_mono_jit_info_context(struct cp_layout_reader *reader, const struct cp_mono_code *code,
                              uint32_t offset, struct cp_mono_location *location)
{
    uint64_t info = code->generic_info;
    if (!info || !layout_read(reader, info, MONO_GenericJitInfo_HasLocation))
        return false;
    uint64_t count = layout_read(reader, info, MONO_GenericJitInfo_LocationCount);
    if (!count) {
        *location = (struct cp_mono_location){
            layout_read(reader, info, MONO_GenericJitInfo_IsInRegister),
            (uint32_t)layout_read(reader, info, MONO_GenericJitInfo_Register),
            (int32_t)layout_read(reader, info, MONO_GenericJitInfo_Offset)};
        return layout_ok(reader);
    }
    uint64_t entry = layout_read(reader, info, MONO_GenericJitInfo_Locations);
    for (uint64_t i = 0; i < cp_min(count, LOCATION_MAX); i++) {
        uint64_t to = layout_read(reader, entry, MONO_Location_To);
        if (layout_read(reader, entry, MONO_Location_From) <= offset && (!to || offset < to)) {
            *location = (struct cp_mono_location){
                layout_read(reader, entry, MONO_Location_IsInRegister),
                (uint32_t)layout_read(reader, entry, MONO_Location_Register),
                (int32_t)layout_read(reader, entry, MONO_Location_Offset)};
            return layout_ok(reader);
        }
        entry += layout_value(reader, MONO_SIZEOF_Location);
    }
    return false;
}
