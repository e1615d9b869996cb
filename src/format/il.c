#include "format/il.h"

enum {
    CODE_TYPE_MASK = 0x3, /* of a method's implementation flags; 0 is IL */
    FORMAT_MASK = 0x3,
    FORMAT_TINY = 0x2,
    FORMAT_FAT = 0x3,
    TINY_SIZE_SHIFT = 2,
    FAT_HEADER_WORDS_SHIFT = 12,
    HAS_SECTIONS = 0x8,

    SECTION_HAS_CLAUSES = 0x1,
    SECTION_IS_FAT = 0x40,
    SECTION_SIZE_SHIFT = 8,
    SMALL_CLAUSE_SIZE = 12,
    FAT_CLAUSE_SIZE = 24,

    OPCODE_LDC_I4_0 = 0x16,
    OPCODE_LDC_I4_S = 0x1f,
    OPCODE_LDC_I4 = 0x20,
    OPCODE_SWITCH = 0x45,
    OPCODE_LDFLDA = 0x7c,
    OPCODE_STFLD = 0x7d,
    OPCODE_TWO_BYTES = 0xfe,
};

struct cp_il_body cp_il_body(const struct cp_pe *pe, const struct cp_metadata *metadata,
                             uint32_t method)
{
    struct cp_il_body body = {0};
    uint32_t row = cp_token_row_in(method, CP_TABLE_METHOD);
    uint32_t address = cp_metadata_cell(metadata, CP_COLUMN_METHOD_RVA, row);
    if (!address || cp_metadata_cell(metadata, CP_COLUMN_METHOD_IMPL_FLAGS, row) & CODE_TYPE_MASK)
        return body;

    struct cp_span bytes = cp_pe_from(pe, address);
    struct cp_cursor header = cp_cursor_at(bytes, 0);
    uint32_t flags = cp_cursor_u8(&header);
    if ((flags & FORMAT_MASK) == FORMAT_TINY) {
        body.code = cp_cursor_take(&header, flags >> TINY_SIZE_SHIFT);
    } else if ((flags & FORMAT_MASK) == FORMAT_FAT) {
        flags |= (uint32_t)cp_cursor_u8(&header) << 8;
        cp_cursor_skip(&header, sizeof(uint16_t)); /* stack depth */
        uint32_t size = cp_cursor_u32(&header);
        uint32_t locals = cp_cursor_u32(&header);
        size_t header_size = (flags >> FAT_HEADER_WORDS_SHIFT) * sizeof(uint32_t);
        if (!header.failed && header_size >= header.position)
            body = (struct cp_il_body){cp_span_slice(bytes, header_size, size), .locals = locals};
        if (body.code.data && (flags & HAS_SECTIONS))
            body.sections = cp_span_from(bytes, cp_align_up(header_size + size, sizeof(uint32_t)));
    }
    return body;
}

bool cp_il_clause(struct cp_il_body body, uint32_t index, struct cp_il_clause *clause)
{
    struct cp_cursor cursor = cp_cursor_at(body.sections, 0);
    uint32_t header = cp_cursor_u32(&cursor);
    bool is_fat = header & SECTION_IS_FAT;
    uint32_t size = is_fat ? header >> SECTION_SIZE_SHIFT : (uint8_t)(header >> SECTION_SIZE_SHIFT);
    size_t step = is_fat ? FAT_CLAUSE_SIZE : SMALL_CLAUSE_SIZE;
    if (!(header & SECTION_HAS_CLAUSES) || index >= size / step)
        return false;
    cp_cursor_skip(&cursor, index * step);
    clause->kind = is_fat ? cp_cursor_u32(&cursor) : cp_cursor_u16(&cursor);
    clause->try_offset = is_fat ? cp_cursor_u32(&cursor) : cp_cursor_u16(&cursor);
    clause->try_size = is_fat ? cp_cursor_u32(&cursor) : cp_cursor_u8(&cursor);
    clause->handler_offset = is_fat ? cp_cursor_u32(&cursor) : cp_cursor_u16(&cursor);
    clause->handler_size = is_fat ? cp_cursor_u32(&cursor) : cp_cursor_u8(&cursor);
    clause->operand = cp_cursor_u32(&cursor);
    return !cursor.failed;
}

static bool refers_to_member(unsigned opcode)
{
    switch (opcode) {
    case 0x27 ... 0x28:     /* jmp, call */
    case 0x6f:              /* callvirt */
    case 0x73:              /* newobj */
    case 0x7b ... 0x80:     /* ldfld to stsfld */
    case 0xfe06 ... 0xfe07: /* ldftn, ldvirtftn */
        return true;
    default:
        return false;
    }
}

/* For the other instructions of ECMA-335 III, except switch. */
static size_t operand_size(unsigned opcode)
{
    switch (opcode) {
    case 0x0e ... 0x13: /* ldarg.s to stloc.s */
    case 0x1f:          /* ldc.i4.s */
    case 0x2b ... 0x37: /* short branches */
    case 0xde:          /* leave.s */
    case 0xfe12:        /* unaligned. */
    case 0xfe19:        /* no. */
        return sizeof(uint8_t);
    case 0xfe09 ... 0xfe0e: /* ldarg to stloc */
        return sizeof(uint16_t);
    case 0x20:              /* ldc.i4 */
    case 0x22:              /* ldc.r4 */
    case 0x29:              /* calli */
    case 0x38 ... 0x44:     /* branches */
    case 0x70 ... 0x72:     /* cpobj, ldobj, ldstr */
    case 0x74 ... 0x75:     /* castclass, isinst */
    case 0x79:              /* unbox */
    case 0x81:              /* stobj */
    case 0x8c ... 0x8d:     /* box, newarr */
    case 0x8f:              /* ldelema */
    case 0xa3 ... 0xa5:     /* ldelem, stelem, unbox.any */
    case 0xc2:              /* refanyval */
    case 0xc6:              /* mkrefany */
    case 0xd0:              /* ldtoken */
    case 0xdd:              /* leave */
    case 0xfe15 ... 0xfe16: /* initobj, constrained. */
    case 0xfe1c:            /* sizeof */
        return sizeof(uint32_t);
    case 0x21: /* ldc.i8 */
    case 0x23: /* ldc.r8 */
        return sizeof(uint64_t);
    default:
        return 0;
    }
}

static unsigned read_opcode(struct cp_cursor *code)
{
    unsigned opcode = cp_cursor_u8(code);
    return opcode == OPCODE_TWO_BYTES ? opcode << 8 | cp_cursor_u8(code) : opcode;
}

static void skip_operand(struct cp_cursor *code, unsigned opcode)
{
    if (opcode == OPCODE_SWITCH)
        cp_cursor_skip(code, cp_cursor_u32(code) * sizeof(uint32_t));
    else
        cp_cursor_skip(code, refers_to_member(opcode) ? sizeof(uint32_t) : operand_size(opcode));
}

uint32_t cp_il_next_member(struct cp_cursor *code)
{
    while (cp_cursor_remaining(code)) {
        unsigned opcode = read_opcode(code);
        if (refers_to_member(opcode))
            return cp_cursor_u32(code);
        skip_operand(code, opcode);
    }
    return 0;
}

bool cp_il_starts_instruction(struct cp_span code, uint32_t offset)
{
    struct cp_cursor cursor = cp_cursor_at(code, 0);
    while (cp_cursor_remaining(&cursor) && cursor.position < offset)
        skip_operand(&cursor, read_opcode(&cursor));
    return cp_cursor_remaining(&cursor) && cursor.position == offset;
}

bool cp_il_next_step(struct cp_cursor *code, struct cp_il_step *step)
{
    while (cp_cursor_remaining(code)) {
        *step = (struct cp_il_step){CP_IL_CONSTANT, .offset = (uint32_t)code->position};
        unsigned opcode = read_opcode(code);
        switch (opcode) {
        case OPCODE_LDC_I4_0 - 1 ... OPCODE_LDC_I4_S - 1:
            step->operand = opcode - OPCODE_LDC_I4_0;
            return true;
        case OPCODE_LDC_I4_S:
            step->operand = (uint32_t)(int8_t)cp_cursor_u8(code);
            return !code->failed;
        case OPCODE_LDFLDA:
        case OPCODE_STFLD:
            step->kind = opcode == OPCODE_STFLD ? CP_IL_STORE_FIELD : CP_IL_FIELD_ADDRESS;
            __attribute__((fallthrough));
        case OPCODE_LDC_I4:
            step->operand = cp_cursor_u32(code);
            return !code->failed;
        default:
            skip_operand(code, opcode);
        }
    }
    return false;
}
