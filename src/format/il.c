#include "format/il.h"

#include "format/opcodes.h"

enum {
    CODE_TYPE_MASK = 0x3, /* of a method's implementation flags; 0 is IL */
    FORMAT_MASK = 0x3,
    FORMAT_TINY = 0x2,
    FORMAT_FAT = 0x3,
    TINY_SIZE_SHIFT = 2,
    FAT_HEADER_WORDS_SHIFT = 12,
    TINY_MAX_STACK = 8,
    FAT_HAS_SECTIONS = 0x08,
    FAT_ZEROES_LOCALS = 0x10,

    SECTION_KIND_MASK = 0x3f,
    SECTION_OF_CLAUSES = 0x01,
    SECTION_FAT = 0x40,
    SMALL_CLAUSE_SIZE = 12,
    FAT_CLAUSE_SIZE = 24,
};

/* The section that `rest` starts with, which says its own size. */
static struct cp_span load_section(struct cp_file_copy *file, struct cp_span rest)
{
    struct cp_cursor header = cp_cursor_at(cp_file_load_start(file, rest, sizeof(uint32_t)), 0);
    uint32_t word = cp_cursor_u32(&header);
    uint32_t size = word & SECTION_FAT ? word >> 8 : (uint8_t)(word >> 8);
    return cp_file_load_start(file, rest, sizeof(word) + size);
}

bool cp_il_header_decode(struct cp_span bytes, struct cp_il_header *header)
{
    struct cp_cursor cursor = cp_cursor_at(bytes, 0);
    uint32_t flags = cp_cursor_u8(&cursor);
    *header = (struct cp_il_header){
        .size = 1, .code_size = flags >> TINY_SIZE_SHIFT, .max_stack = TINY_MAX_STACK};
    if ((flags & FORMAT_MASK) != FORMAT_FAT)
        return (flags & FORMAT_MASK) == FORMAT_TINY;

    flags |= (uint32_t)cp_cursor_u8(&cursor) << 8;
    header->size = (flags >> FAT_HEADER_WORDS_SHIFT) * sizeof(uint32_t);
    header->zeroes_locals = flags & FAT_ZEROES_LOCALS;
    header->has_sections = flags & FAT_HAS_SECTIONS;
    header->max_stack = cp_cursor_u16(&cursor);
    header->code_size = cp_cursor_u32(&cursor);
    header->locals = cp_cursor_u32(&cursor);
    return !cursor.failed && header->size >= cursor.position;
}

struct cp_il_body cp_il_body(const struct cp_pe *pe, const struct cp_metadata *metadata,
                             uint32_t method)
{
    struct cp_il_body body = {0};
    uint32_t row = cp_token_row_in(method, CP_TABLE_METHOD);
    uint32_t address = cp_metadata_cell(metadata, CP_COLUMN_METHOD_RVA, row);
    if (!address || cp_metadata_cell(metadata, CP_COLUMN_METHOD_IMPL_FLAGS, row) & CODE_TYPE_MASK)
        return body;

    struct cp_span bytes = cp_pe_from(pe, address);
    struct cp_il_header header;
    if (!cp_il_header_decode(cp_file_load_start(pe->file, bytes, CP_IL_HEADER_MAX), &header))
        return body;
    body.code = cp_file_load(pe->file, cp_span_slice(bytes, header.size, header.code_size));
    body.locals = header.locals;
    body.max_stack = header.max_stack;
    body.zeroes_locals = header.zeroes_locals;
    if (header.has_sections) {
        uint64_t end = (uint64_t)address + header.size + header.code_size;
        uint64_t start = cp_align_up(end, sizeof(uint32_t)) - address;
        body.sections = load_section(pe->file, cp_span_from(bytes, cp_min(start, bytes.size)));
    }
    return body;
}

/* `data` is NULL if the section is absent or damaged. */
static struct cp_span clauses_of(struct cp_il_body body, bool *is_fat)
{
    struct cp_cursor header = cp_cursor_at(body.sections, 0);
    uint32_t word = cp_cursor_u32(&header);
    *is_fat = word & SECTION_FAT;
    uint32_t size = *is_fat ? word >> 8 : (uint8_t)(word >> 8);
    /* Some compilers leave the header out of the size; rounding down accepts both. */
    size -= size % (*is_fat ? FAT_CLAUSE_SIZE : SMALL_CLAUSE_SIZE);
    header.failed |= (word & SECTION_KIND_MASK) != SECTION_OF_CLAUSES;
    return cp_cursor_take(&header, size);
}

bool cp_il_clauses_are_damaged(struct cp_il_body body)
{
    bool is_fat;
    return body.sections.data && !clauses_of(body, &is_fat).data;
}

bool cp_il_clause(struct cp_il_body body, uint32_t index, struct cp_il_clause *clause)
{
    bool is_fat;
    struct cp_span clauses = clauses_of(body, &is_fat);
    struct cp_cursor cursor =
        cp_cursor_at(clauses, (uint64_t)index * (is_fat ? FAT_CLAUSE_SIZE : SMALL_CLAUSE_SIZE));
    size_t offset_width = is_fat ? sizeof(uint32_t) : sizeof(uint16_t);
    size_t size_width = is_fat ? sizeof(uint32_t) : sizeof(uint8_t);
    clause->kind = (uint32_t)cp_cursor_uint(&cursor, offset_width);
    clause->try_offset = (uint32_t)cp_cursor_uint(&cursor, offset_width);
    clause->try_size = (uint32_t)cp_cursor_uint(&cursor, size_width);
    clause->handler_offset = (uint32_t)cp_cursor_uint(&cursor, offset_width);
    clause->handler_size = (uint32_t)cp_cursor_uint(&cursor, size_width);
    clause->operand = cp_cursor_u32(&cursor);
    return !cursor.failed;
}

uint32_t cp_il_next_member(struct cp_cursor *code)
{
    struct cp_instruction instruction;
    while (cp_instruction_read(code, &instruction)) {
        enum cp_operand operand = cp_opcodes[instruction.opcode].operand;
        if (operand == CP_OPERAND_METHOD || operand == CP_OPERAND_FIELD)
            return instruction.operand;
    }
    return 0;
}

bool cp_il_starts_instruction(struct cp_span code, uint32_t offset)
{
    struct cp_cursor cursor = cp_cursor_at(code, 0);
    struct cp_instruction instruction;
    while (cp_cursor_remaining(&cursor) && cursor.position < offset)
        cp_instruction_read(&cursor, &instruction);
    return cp_cursor_remaining(&cursor) && cursor.position == offset;
}

bool cp_il_next_step(struct cp_cursor *code, struct cp_il_step *step)
{
    struct cp_instruction instruction;
    while (cp_instruction_read(code, &instruction)) {
        *step = (struct cp_il_step){CP_IL_CONSTANT, instruction.offset, instruction.operand};
        switch (instruction.opcode) {
        case CP_OP_LDC_I4_M1 ... CP_OP_LDC_I4_8:
            step->operand = (uint32_t)instruction.opcode - CP_OP_LDC_I4_0;
            return true;
        case CP_OP_LDC_I4_S:
        case CP_OP_LDC_I4:
            return true;
        case CP_OP_LDFLDA:
        case CP_OP_STFLD:
            step->kind =
                instruction.opcode == CP_OP_STFLD ? CP_IL_STORE_FIELD : CP_IL_FIELD_ADDRESS;
            return true;
        default:
            break;
        }
    }
    return false;
}
