#include "mono/unwind/program.h"

#include <dwarf.h>

#include "format/signed_leb128.h"
#include "mono/unwind/cpu.h"

enum {
    PROGRAM_MAX = 1024, /* real ones have about 50 bytes, and more with each tail call */
    DATA_ALIGNMENT = -8,
    OPERAND_MASK = 0x3f,
    ADVANCE_TO_EPILOGUE = 0x1c,
};

struct row {
    uint32_t cfa_register, cfa_offset;
    uint64_t saved; /* a bit for each register that has an offset */
    int64_t offsets[CP_REGISTER_MAX];
};

struct machine {
    struct cp_cursor cursor;
    uint64_t location;
    struct row row, remembered;
};

static void save(struct row *row, uint32_t number, int64_t factored_offset)
{
    if (number >= CP_REGISTER_MAX)
        return;
    row->saved |= CP_REGISTER_BIT(number);
    row->offsets[number] = factored_offset * DATA_ALIGNMENT;
}

static void execute(struct machine *machine, uint8_t opcode, uint32_t epilogue)
{
    struct cp_cursor *cursor = &machine->cursor;
    struct row *row = &machine->row;
    uint32_t number;
    switch (opcode > OPERAND_MASK ? opcode & ~OPERAND_MASK : opcode) {
    case DW_CFA_advance_loc:
        machine->location += opcode & OPERAND_MASK;
        break;
    case DW_CFA_advance_loc1:
    case DW_CFA_advance_loc2:
    case DW_CFA_advance_loc4:
        machine->location += cp_cursor_uint(cursor, 1U << (opcode - DW_CFA_advance_loc1));
        break;
    case ADVANCE_TO_EPILOGUE:
        cursor->failed |= !epilogue;
        machine->location = epilogue;
        break;
    case DW_CFA_def_cfa:
        row->cfa_register = cp_leb128_u32(cursor);
        row->cfa_offset = cp_leb128_u32(cursor);
        break;
    case DW_CFA_def_cfa_register:
        row->cfa_register = cp_leb128_u32(cursor);
        break;
    case DW_CFA_def_cfa_offset:
        row->cfa_offset = cp_leb128_u32(cursor);
        break;
    case DW_CFA_offset:
        save(row, opcode & OPERAND_MASK, cp_leb128_u32(cursor));
        break;
    case DW_CFA_offset_extended:
        number = cp_leb128_u32(cursor);
        save(row, number, cp_leb128_u32(cursor));
        break;
    case DW_CFA_offset_extended_sf:
        number = cp_leb128_u32(cursor);
        save(row, number, cp_leb128_i32(cursor));
        break;
    case DW_CFA_same_value:
        number = cp_leb128_u32(cursor);
        row->saved &= number < CP_REGISTER_MAX ? ~CP_REGISTER_BIT(number) : UINT64_MAX;
        break;
    case DW_CFA_remember_state:
        machine->remembered = *row;
        break;
    case DW_CFA_restore_state:
        *row = machine->remembered;
        break;
    default:
        cursor->failed = true;
    }
}

void cp_mono_unwind(const struct cp_cpu *cpu, struct cp_reader *reader,
                    const struct cp_mono_code *code, bool interrupted,
                    struct cp_registers *registers)
{
    uint8_t bytes[PROGRAM_MAX];
    uint64_t size = code->program.end - code->program.start;
    if (size > sizeof(bytes)) {
        cp_reader_reject(reader, code->program.start);
        return;
    }
    cp_read_bytes(reader, code->program.start, bytes, size);

    struct machine machine = {.cursor = cp_cursor_at((struct cp_span){bytes, size}, 0)};
    uint64_t offset = registers->value[cpu->pc] - !interrupted - code->range.start;
    while (machine.location <= offset && cp_cursor_remaining(&machine.cursor))
        execute(&machine, cp_cursor_u8(&machine.cursor), code->epilogue);

    const struct row *row = &machine.row;
    const struct cp_mono_cpu *generated = cp_mono_cpu_of(cpu);
    uint64_t sp = interrupted && generated->find_unframed_sp && !machine.cursor.failed
                      ? generated->find_unframed_sp(reader->memory, registers, row->cfa_offset)
                      : 0;
    if (sp) {
        cp_register_set(registers, cpu->sp, sp, 0);
        cpu->unwind_leaf(reader, registers);
        return;
    }

    /* Until a prologue has stored the return address, it may be in a register. */
    bool has_return_address = (row->saved & CP_REGISTER_BIT(cp_cfi_return_column(cpu))) ||
                              (interrupted && cp_register_known(registers, cpu->lr));
    if (machine.cursor.failed || !cp_register_known(registers, row->cfa_register) ||
        !has_return_address) {
        cp_reader_reject(reader, code->program.start);
        return;
    }
    uint64_t cfa = registers->value[row->cfa_register] + row->cfa_offset;
    registers->known &= cpu->callee_saved;
    for (unsigned number = 0; number < cpu->register_count; number++) {
        if (row->saved & CP_REGISTER_BIT(number))
            cp_register_load(registers, number, reader, cfa + (uint64_t)row->offsets[number]);
    }
    cp_cfi_finish_frame(cpu, registers, cfa);
}

/* The first programs are those of trampolines, and start by defining the CFA. All the stubs that
 * have none may share an empty one, which comes second. */
bool cp_mono_is_program_array(const struct cp_cpu *cpu, struct cp_layout_reader reader,
                              uint64_t array)
{
    for (uint64_t i = 0; i < 2; i++) {
        uint64_t info = layout_pointer_at(&reader, array, i);
        if (i && cp_mono_cpu_of(cpu)->stubs_have_frames &&
            !layout_read(&reader, info, MONO_UnwindInfo_Size))
            return layout_ok(&reader);
        uint8_t start[2];
        cp_read_bytes(&reader.bytes, layout_address(&reader, info, MONO_UnwindInfo_Program), start,
                      sizeof(start));
        if (start[0] != DW_CFA_def_cfa || start[1] != cpu->sp)
            return false;
    }
    return true;
}
