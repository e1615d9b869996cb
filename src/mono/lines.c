#include "mono/lines.h"

#include "format/il.h"
#include "format/opcodes.h"
#include "format/seq_points.h"
#include "mono/debug_info.h"

enum {
    AFTER_CALL_MAX = 5, /* bytes: the last of a call, and a move of its result */
    SEQ_POINTS_MAX = 16 << 20
};

static const char SEVERAL_LINES[] =
    "without --debug, Mono has one offset for this and earlier lines";

uint32_t cp_mono_recorded_il_offset(struct cp_mono *mono, uint64_t domain, uint64_t method,
                                    struct cp_range code, uint32_t native_offset)
{
    uint32_t il_offset = CLRPEEK_NO_OFFSET;
    const struct cp_mono_debug_info *info = cp_mono_debug_info_get(mono, domain, method, code);
    if (info)
        cp_mono_debug_il_offset(info, native_offset, &il_offset);
    return il_offset;
}

/* The assembly that holds the code's IL, or NULL. A wrapper's IL is the runtime's. */
static struct cp_assembly *assembly_of(const struct cp_mono_method *method)
{
    bool has_file = !method->wrapper && method->module && method->module->image;
    return has_file ? method->module->image->assembly : NULL;
}

/* ---- Catch blocks ---- */

struct catch_block {
    uint64_t record; /* 0 for none */
    uint32_t native_start;
    struct cp_range il;
};

/* False past the last clause. One that has no catch block gives none. */
static bool catch_block_at(struct cp_mono *mono, const struct cp_mono_code *code, uint32_t index,
                           struct catch_block *block)
{
    if (!code->clauses || index >= code->clause_count)
        return false;
    const struct cp_mono_method *method = cp_mono_method_of(mono, code);
    struct cp_assembly *assembly = assembly_of(method);
    struct cp_il_clause clause;
    if (!assembly || !cp_assembly_il_clause(assembly, method->token, index, &clause))
        return false;
    *block = (struct catch_block){0};
    if (clause.kind != CP_IL_CATCH && clause.kind != CP_IL_FILTER)
        return true;
    struct cp_layout_reader reader = mono_reader(mono);
    block->record = code->clauses + index * layout_value(&reader, MONO_SIZEOF_Clause);
    uint64_t start = layout_read(&reader, block->record, MONO_Clause_Handler) - code->range.start;
    block->native_start = (uint32_t)cp_min(start, UINT32_MAX);
    block->il = (struct cp_range){clause.handler_offset,
                                  (uint64_t)clause.handler_offset + clause.handler_size};
    return true;
}

/* The one that starts nearest before `native_offset`. */
static struct catch_block last_catch_block(struct cp_mono *mono, const struct cp_mono_code *code,
                                           uint32_t native_offset)
{
    struct catch_block last = {0}, block;
    for (uint32_t i = 0; catch_block_at(mono, code, i, &block); i++) {
        if (block.native_start > last.native_start && block.native_start <= native_offset)
            last = block;
    }
    return last;
}

uint64_t cp_mono_catch_clause(struct cp_mono *mono, const struct cp_mono_code *code,
                              uint32_t native_offset)
{
    struct cp_mono_il_place place = cp_mono_il_place(mono, code, native_offset);
    if (place.offset == CLRPEEK_NO_OFFSET)
        return 0;
    /* Until its first sequence point, a block has the IL offset of the code before it. */
    struct catch_block block = last_catch_block(mono, code, native_offset);
    if (block.record && cp_mono_il_place(mono, code, block.native_start).offset == place.offset)
        return block.record;
    for (uint32_t i = 0; catch_block_at(mono, code, i, &block); i++) {
        if (cp_range_contains(block.il, place.offset))
            return block.record;
    }
    return 0;
}

/* ---- Sequence points ---- */

static struct cp_mono_il_place place_by_points(struct cp_mono *mono,
                                               const struct cp_mono_code *code,
                                               struct cp_seq_points points, uint32_t native_offset)
{
    uint32_t offset;
    if (!cp_seq_points_find(points, native_offset, &offset))
        return (struct cp_mono_il_place){.offset = CLRPEEK_NO_OFFSET};

    /* A catch block starts with the exception on the stack, and so with no point. */
    struct catch_block block = last_catch_block(mono, code, native_offset);
    uint32_t start = offset, before;
    if (block.record && cp_seq_points_find(points, block.native_start - 1, &before) &&
        before == offset)
        start = (uint32_t)block.il.start;
    struct cp_seq_point next = cp_seq_points_next(points, start);
    return (struct cp_mono_il_place){
        .offset = offset,
        .span = {start, next.il_offset},
        .ends_span = next.native_offset - native_offset <= AFTER_CALL_MAX,
    };
}

/* The table that --debug adds has every instruction, and so is more exact than sequence points. */
struct cp_mono_il_place cp_mono_il_place(struct cp_mono *mono, const struct cp_mono_code *code,
                                         uint32_t native_offset)
{
    struct cp_mono_il_place place = {.offset = CLRPEEK_NO_OFFSET};
    if (code->kind == MONO_CODE_JIT)
        place.offset =
            cp_mono_recorded_il_offset(mono, code->domain, code->owner, code->range, native_offset);
    if (place.offset != CLRPEEK_NO_OFFSET)
        return place;

    struct cp_layout_reader reader = mono_reader(mono);
    uint64_t size = code->seq_points.end - code->seq_points.start;
    if (size > SEQ_POINTS_MAX)
        layout_reject(&reader, code->seq_points.start);
    CP_AUTO_FREE uint8_t *bytes = size && layout_ok(&reader) ? cp_allocated(malloc(size)) : NULL;
    if (bytes)
        cp_read_bytes(&reader.bytes, code->seq_points.start, bytes, size);
    if (!mono_check(mono, &reader, CP_LINES_MISSING, "a method's sequence points") || !bytes)
        return place;
    struct cp_seq_points points = {{bytes, size}, code->seq_points_have_debug_data};
    return place_by_points(mono, code, points, native_offset);
}

/* ---- Lines ---- */

/* Whether a thread can be at such an instruction for long, or fault there. */
static bool may_be_at(enum cp_opcode opcode, bool is_in_call)
{
    switch (opcode) {
    case CP_OP_NOP ... CP_OP_POP:
    case CP_OP_LDARG ... CP_OP_STLOC:
    case CP_OP_RET ... CP_OP_BLT_UN:
    case CP_OP_LDSTR:
    case CP_OP_LEAVE:
    case CP_OP_LEAVE_S:
        return false;
    case CP_OP_LDIND_I1 ... CP_OP_CONV_U8:
    case CP_OP_LDFLD ... CP_OP_STFLD:
    case CP_OP_CEQ ... CP_OP_CLT_UN:
    case CP_OP_LDLEN:
        return !is_in_call;
    default:
        return true;
    }
}

void cp_mono_settle_line(struct cp_mono *mono, const struct cp_mono_code *code,
                         struct cp_mono_il_place place, bool is_in_call,
                         struct clrpeek_frame *record)
{
    struct cp_assembly *assembly = assembly_of(cp_mono_method_of(mono, code));
    if (!record->line || !assembly || !cp_range_size(place.span))
        return;
    struct cp_cursor il = cp_cursor_at(cp_assembly_il(assembly, record->token), place.span.start);
    uint32_t first = CLRPEEK_NO_OFFSET, last = CLRPEEK_NO_OFFSET;
    struct cp_instruction instruction;
    bool ends_in_call = false;
    while (il.position < place.span.end && cp_instruction_read(&il, &instruction)) {
        if (may_be_at(instruction.opcode, is_in_call)) {
            first = cp_min(first, instruction.offset);
            last = instruction.offset;
            ends_in_call = cp_opcodes[instruction.opcode].operand == CP_OPERAND_METHOD;
        }
    }
    if (is_in_call && ends_in_call && place.ends_span)
        first = last;

    /* A call ends its span, and is the likeliest place. */
    struct cp_source_line from, to;
    if (last == CLRPEEK_NO_OFFSET || !cp_assembly_find_line(assembly, record->token, last, &to))
        return;
    record->file = to.file;
    record->line = to.line;
    if (last != first && cp_assembly_find_line(assembly, record->token, first, &from) &&
        to.line != from.line)
        cp_frame_doubt_line(record, SEVERAL_LINES, mono->runtime.notes);
}
