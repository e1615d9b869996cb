/* GCInfo's slot table, and which of its slots are live. */
#include "coreclr/gcinfo_stream.h"

enum {
    SLOT_INTERIOR = 1 << 0,
    SLOT_PINNED = 1 << 1,
    SLOT_FLAG_BITS = 2,
    BASE_BITS = 2,

    /* Liveness in interruptible code is stored for chunks of this many code units. */
    CHUNK_BITS = 6,
    CHUNK_SIZE = 1 << CHUNK_BITS,

    POINTER_WIDTH_MAX = 32,
    SLOT_COUNT_MAX = 1 << 22,
};

/* Reads the slots in order: registers, tracked stack slots, untracked stack slots. */
struct slot_table {
    struct cp_gcinfo_stream stream;
    const struct cp_gcinfo_encoding *encoding;
    uint32_t registers_end, tracked_end, end;
    uint32_t next;
    int64_t location; /* the last slot's register number or stack offset, as stored */
    uint32_t flags;   /* the last slot's */
};

static struct slot_table open_slot_table(const struct cp_gcinfo *info)
{
    const struct cp_gcinfo_encoding *encoding = info->encoding;
    struct cp_gcinfo_stream stream = cp_gcinfo_stream_at(info->window, info->slots_at);
    uint64_t registers = 0, tracked = 0, untracked = 0;
    if (cp_gcinfo_bit(&stream))
        registers = cp_gcinfo_unsigned(&stream, encoding->register_slot_count);
    if (cp_gcinfo_bit(&stream)) {
        tracked = cp_gcinfo_unsigned(&stream, encoding->stack_slot_count);
        untracked = cp_gcinfo_unsigned(&stream, encoding->untracked_slot_count);
    }
    cp_gcinfo_require(&stream, registers + tracked + untracked <= SLOT_COUNT_MAX, "too many slots");
    return (struct slot_table){
        .stream = stream,
        .encoding = encoding,
        .registers_end = (uint32_t)registers,
        .tracked_end = (uint32_t)(registers + tracked),
        .end = (uint32_t)(registers + tracked + untracked),
    };
}

static bool next_slot(struct slot_table *table, struct cp_gcinfo_slot *slot)
{
    const struct cp_gcinfo_encoding *encoding = table->encoding;
    struct cp_gcinfo_stream *stream = &table->stream;
    if (table->next == table->end)
        return false;
    uint32_t index = table->next++;

    /* Slots with flags come first in each group. Those that follow a plain one are deltas. */
    bool in_full =
        table->flags || index == 0 || index == table->registers_end || index == table->tracked_end;
    *slot = (struct cp_gcinfo_slot){.untracked = index >= table->tracked_end};
    if (index < table->registers_end) {
        table->location =
            in_full ? cp_gcinfo_unsigned(stream, encoding->register_number)
                    : table->location + cp_gcinfo_unsigned(stream, encoding->register_delta) + 1;
        cp_gcinfo_require(stream, table->location < encoding->register_count, "no such register");
        slot->base = CP_GCINFO_IN_REGISTER;
        slot->register_number = (uint32_t)table->location;
    } else {
        slot->base = cp_bits_read(&stream->bits, BASE_BITS);
        cp_gcinfo_require(stream, slot->base != CP_GCINFO_IN_REGISTER, "no such stack base");
        table->location = in_full
                              ? cp_gcinfo_signed(stream, encoding->stack_offset)
                              : table->location + cp_gcinfo_unsigned(stream, encoding->stack_delta);
        slot->offset = cp_gcinfo_stack_bytes(stream, encoding, table->location);
    }
    if (in_full)
        table->flags = cp_bits_read(&stream->bits, SLOT_FLAG_BITS);
    slot->interior = table->flags & SLOT_INTERIOR;
    slot->pinned = table->flags & SLOT_PINNED;
    return !stream->bits.failed;
}

/* Reads a bit for each tracked slot in turn, from plain bits or from alternating runs. */
struct slot_set {
    struct cp_gcinfo_stream stream;
    bool in_runs, member;
    uint8_t run_width[2]; /* by `member` */
    uint32_t run_left;
};

static struct slot_set open_slot_set(struct cp_gcinfo_stream stream,
                                     const struct cp_gcinfo_encoding *encoding)
{
    struct slot_set set = {.stream = stream};
    set.in_runs = cp_gcinfo_bit(&set.stream);
    if (set.in_runs) {
        bool mostly_members = cp_gcinfo_bit(&set.stream);
        set.run_width[mostly_members] = encoding->long_run;
        set.run_width[!mostly_members] = encoding->short_run;
        set.run_left = cp_gcinfo_unsigned(&set.stream, set.run_width[false]);
    }
    return set;
}

static bool next_member(struct slot_set *set)
{
    if (!set->in_runs)
        return cp_gcinfo_bit(&set->stream);
    if (!set->run_left) {
        set->member = !set->member;
        set->run_left = cp_gcinfo_unsigned(&set->stream, set->run_width[set->member]) + 1;
    }
    set->run_left--;
    return set->member;
}

/* Says of each tracked slot in turn whether it is live. */
struct liveness {
    enum {
        NONE_LIVE,
        AT_SAFEPOINT, /* `set` is the answer */
        AFTER_CHUNK,  /* nothing has changed since an earlier chunk ended */
        IN_CHUNK,
    } kind;
    struct slot_set set; /* for a chunk, the slots that it mentions */
    struct cp_gcinfo_stream final_states, transitions;
    uint32_t offset_in_chunk;
};

static bool next_is_live(struct liveness *liveness)
{
    if (liveness->kind == NONE_LIVE || !next_member(&liveness->set))
        return false;
    if (liveness->kind == AT_SAFEPOINT)
        return true;

    /* Start from the chunk's end, and undo the changes that are still to come. */
    bool live = cp_gcinfo_bit(&liveness->final_states);
    while (liveness->kind == IN_CHUNK && cp_gcinfo_bit(&liveness->transitions))
        live ^= cp_bits_read(&liveness->transitions.bits, CHUNK_BITS) > liveness->offset_in_chunk;
    return live;
}

/* An array of bit offsets into the data that starts at the next byte boundary after it. */
struct pointer_table {
    uint64_t start;
    uint32_t count, width;
};

static struct pointer_table open_pointer_table(struct cp_gcinfo_stream *stream, uint32_t count,
                                               uint32_t width)
{
    cp_gcinfo_require(stream, width <= POINTER_WIDTH_MAX, "pointers are too wide");
    return (struct pointer_table){stream->bits.position, count, width};
}

static uint32_t read_pointer(struct cp_gcinfo_stream *stream, struct pointer_table table,
                             uint32_t index)
{
    cp_bits_seek(&stream->bits, table.start + (uint64_t)index * table.width);
    return cp_bits_read(&stream->bits, table.width);
}

static void follow_pointer(struct cp_gcinfo_stream *stream, struct pointer_table table,
                           uint32_t pointer)
{
    uint64_t data = cp_align_up(table.start + (uint64_t)table.count * table.width, 8);
    cp_bits_seek(&stream->bits, data + pointer);
}

static struct liveness liveness_at_safepoint(const struct cp_gcinfo *info,
                                             struct cp_gcinfo_stream stream, uint32_t tracked,
                                             uint32_t index)
{
    bool sets_are_shared = cp_gcinfo_bit(&stream);
    if (!sets_are_shared) {
        cp_bits_skip(&stream.bits, (uint64_t)index * tracked);
        return (struct liveness){.kind = AT_SAFEPOINT, .set.stream = stream};
    }
    uint32_t width = cp_gcinfo_unsigned(&stream, info->encoding->pointer_width) + 1;
    struct pointer_table sets = open_pointer_table(&stream, info->safepoint_count, width);
    follow_pointer(&stream, sets, read_pointer(&stream, sets, index));
    return (struct liveness){.kind = AT_SAFEPOINT, .set = open_slot_set(stream, info->encoding)};
}

static struct liveness liveness_in_ranges(const struct cp_gcinfo *info,
                                          struct cp_gcinfo_stream stream, uint32_t tracked,
                                          uint32_t position)
{
    const struct cp_gcinfo_encoding *encoding = info->encoding;
    if (info->safepoint_count) {
        cp_gcinfo_require(&stream, !cp_gcinfo_bit(&stream), "shared live sets beside ranges");
        cp_bits_skip(&stream.bits, (uint64_t)info->safepoint_count * tracked);
    }
    uint32_t width = cp_gcinfo_unsigned(&stream, encoding->pointer_width);
    uint32_t units = info->interruptible_length / info->offset_unit;
    struct pointer_table chunks =
        open_pointer_table(&stream, (units + CHUNK_SIZE - 1) / CHUNK_SIZE, width);

    /* A chunk in which nothing changes has a null pointer. The others count from one. */
    uint32_t unit = position / info->offset_unit;
    uint32_t chunk = unit / CHUNK_SIZE + 1, pointer = 0;
    while (width && chunk && !pointer && !stream.bits.failed)
        pointer = read_pointer(&stream, chunks, --chunk);
    if (!pointer)
        return (struct liveness){.kind = NONE_LIVE, .set.stream = stream};
    follow_pointer(&stream, chunks, pointer - 1);

    struct liveness liveness = {
        .kind = chunk == unit / CHUNK_SIZE ? IN_CHUNK : AFTER_CHUNK,
        .set = open_slot_set(stream, encoding),
        .offset_in_chunk = unit % CHUNK_SIZE,
    };
    struct slot_set mentioned = liveness.set;
    uint32_t mentioned_count = 0;
    for (uint32_t i = 0; i < tracked; i++)
        mentioned_count += next_member(&mentioned);
    liveness.final_states = liveness.transitions = mentioned.stream;
    cp_bits_skip(&liveness.transitions.bits, mentioned_count);
    return liveness;
}

/* Where the tables describe a frame. */
struct place {
    enum {
        NOTHING,
        UNTRACKED_ONLY,
        SAFEPOINT,
        RANGE,
    } kind;
    uint32_t index; /* of the safepoint, or the position in the joined ranges */
    enum cp_gcinfo_coverage coverage;
};

static uint32_t lookup_offset(const struct cp_gcinfo *info, const struct cp_gcinfo_frame *frame)
{
    if (info->version >= CP_GCINFO_V4)
        return frame->offset;
    if (frame->flags & CP_GCINFO_ACTIVE)
        return frame->offset - (info->version == CP_GCINFO_V3 && !info->range_count);
    return frame->offset - !(frame->flags & CP_GCINFO_AT_INSTRUCTION);
}

static struct place find_place(const struct cp_gcinfo *info, const struct cp_gcinfo_frame *frame)
{
    if (frame->flags & CP_GCINFO_PARENT_OF_FUNCLET && info->header.reports_only_leaf)
        return (struct place){NOTHING, 0, CP_GCINFO_EXACT};

    bool aborted = frame->flags & CP_GCINFO_ABORTED;
    uint32_t offset = lookup_offset(info, frame), index;
    if (!aborted && cp_gcinfo_find_safepoint(info, offset, &index))
        return (struct place){SAFEPOINT, index, CP_GCINFO_EXACT};
    if (cp_gcinfo_find_in_ranges(info, offset, &index))
        return (struct place){RANGE, index, CP_GCINFO_EXACT};
    if (info->range_count || (aborted && info->version >= CP_GCINFO_V5))
        return (struct place){NOTHING, 0, aborted ? CP_GCINFO_EXACT : CP_GCINFO_ABSENT};
    return (struct place){UNTRACKED_ONLY, 0, aborted ? CP_GCINFO_EXACT : CP_GCINFO_UNLISTED};
}

static bool is_reported(const struct cp_gcinfo *info, const struct cp_gcinfo_frame *frame,
                        const struct cp_gcinfo_slot *slot)
{
    if (frame->flags & CP_GCINFO_FRAME_REGISTER_SLOTS_ONLY &&
        slot->base != CP_GCINFO_FRAME_REGISTER)
        return false;
    if (slot->untracked)
        return !(frame->flags & (CP_GCINFO_PARENT_OF_FUNCLET | CP_GCINFO_NO_UNTRACKED));
    if (frame->flags & CP_GCINFO_ACTIVE)
        return true;
    if (slot->base == CP_GCINFO_IN_REGISTER)
        return info->encoding->preserved_registers >> slot->register_number & 1;
    return slot->address >= frame->bases[CP_GCINFO_SP] + info->header.outgoing_area_size;
}

/* Decodes the whole answer once, so that a visitor never sees a part of one. */
static cp_status check_liveness(struct liveness liveness, uint32_t tracked,
                                struct clrpeek_error *error)
{
    for (uint32_t i = 0; i < tracked; i++)
        next_is_live(&liveness);
    /* The final states end where the transitions start, so they cannot fail alone. */
    bool set_failed = liveness.set.stream.bits.failed;
    return cp_gcinfo_status(set_failed ? &liveness.set.stream : &liveness.transitions, error);
}

cp_status cp_gcinfo_live_slots(const struct cp_gcinfo *info, const struct cp_gcinfo_frame *frame,
                               cp_gcinfo_visitor *visit, void *context,
                               enum cp_gcinfo_coverage *coverage, struct clrpeek_error *error)
{
    struct place place = find_place(info, frame);
    *coverage = place.coverage;
    if (place.kind == NOTHING)
        return CLRPEEK_OK;

    struct slot_table table = open_slot_table(info), passed = table;
    struct cp_gcinfo_slot slot;
    while (next_slot(&passed, &slot))
        cp_gcinfo_require(&passed.stream,
                          slot.base != CP_GCINFO_FRAME_REGISTER || info->header.has_frame_register,
                          "a slot needs a frame register that the method lacks");
    cp_status status = cp_gcinfo_status(&passed.stream, error);
    if (status)
        return status;

    struct liveness liveness = {.kind = NONE_LIVE};
    if (table.tracked_end && place.kind == SAFEPOINT)
        liveness = liveness_at_safepoint(info, passed.stream, table.tracked_end, place.index);
    else if (table.tracked_end && place.kind == RANGE)
        liveness = liveness_in_ranges(info, passed.stream, table.tracked_end, place.index);
    status = check_liveness(liveness, table.tracked_end, error);
    if (status)
        return status;

    while (next_slot(&table, &slot)) {
        if (slot.base != CP_GCINFO_IN_REGISTER)
            slot.address = frame->bases[slot.base] + (uint64_t)slot.offset;
        if ((slot.untracked || next_is_live(&liveness)) && is_reported(info, frame, &slot))
            visit(context, &slot);
    }
    return CLRPEEK_OK;
}
