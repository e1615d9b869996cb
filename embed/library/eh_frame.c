#include "library/eh_frame.h"

#include <dlfcn.h>
#include <dwarf.h>

#include "arch/host.h"
#include "format/signed_leb128.h"
#include "library/own_memory.h"
#include "mono/unwind/program.h"

enum {
    OPERAND_MASK = 0x3f,
    COLUMN_COUNT = CP_REGISTER_MAX,
    REMEMBERED_MAX = 4,
    /* Says that the return address is signed from here on, or no longer is. */
    TOGGLE_SIGNATURE = DW_CFA_GNU_window_save,
    /* The one form of address that linkers use in a loaded image's records. */
    RELATIVE_ADDRESS = DW_EH_PE_pcrel | DW_EH_PE_sdata4,
};

static const struct cp_cpu *const cpu = CP_HOST_CPU;

/* Of .eh_frame_hdr. */
struct index {
    uint8_t version, frame_encoding, count_encoding, table_encoding;
    int32_t frame;
    uint32_t count;
    struct {
        int32_t code, record; /* from the start of the index */
    } table[];
};

struct row {
    uint32_t cfa_register; /* COLUMN_COUNT if the CFA is an expression */
    int32_t cfa_offset;
    struct rule {
        enum {
            UNCHANGED,
            UNDEFINED,
            SAVED,
            COMPUTED
        } kind;
        int32_t offset;
    } rules[COLUMN_COUNT];
};

struct machine {
    struct cp_cursor cursor;
    uint64_t location;
    uint32_t code_factor;
    int32_t data_factor;
    struct row row, initial, remembered[REMEMBERED_MAX];
    size_t depth;
};

static const uint8_t *find_record(const struct index *index, uint64_t address)
{
    if (!index || index->count_encoding != DW_EH_PE_udata4 ||
        index->table_encoding != (DW_EH_PE_datarel | DW_EH_PE_sdata4))
        return NULL;
    int64_t wanted = (int64_t)(address - (uintptr_t)index);
    uint32_t low = 0;
    for (uint32_t high = index->count; low < high;) {
        uint32_t middle = low + (high - low) / 2;
        if (index->table[middle].code <= wanted)
            low = middle + 1;
        else
            high = middle;
    }
    return low ? (const uint8_t *)index + index->table[low - 1].record : NULL;
}

/* What follows a record's length. */
static struct cp_cursor open_record(const uint8_t *record)
{
    uint32_t length;
    memcpy(&length, record, sizeof(length));
    return cp_cursor_at(
        (struct cp_span){record + sizeof(length), length == UINT32_MAX ? 0 : length}, 0);
}

static void set_rule(struct machine *machine, uint32_t column, unsigned kind, int32_t factored)
{
    if (column < COLUMN_COUNT)
        machine->row.rules[column] = (struct rule){kind, factored * machine->data_factor};
}

static void restore_rule(struct machine *machine, uint32_t column)
{
    if (column < COLUMN_COUNT)
        machine->row.rules[column] = machine->initial.rules[column];
}

/* The instructions whose first operand is a register. */
static void execute_on_column(struct machine *machine, uint8_t opcode, uint32_t column)
{
    struct cp_cursor *cursor = &machine->cursor;
    switch (opcode) {
    case DW_CFA_def_cfa:
        machine->row.cfa_offset = (int32_t)cp_leb128_u32(cursor);
        machine->row.cfa_register = column;
        break;
    case DW_CFA_def_cfa_register:
        machine->row.cfa_register = column;
        break;
    case DW_CFA_offset_extended:
        set_rule(machine, column, SAVED, (int32_t)cp_leb128_u32(cursor));
        break;
    case DW_CFA_offset_extended_sf:
        set_rule(machine, column, SAVED, cp_leb128_i32(cursor));
        break;
    case DW_CFA_restore_extended:
        restore_rule(machine, column);
        break;
    case DW_CFA_undefined:
    case DW_CFA_same_value:
        set_rule(machine, column, opcode == DW_CFA_undefined ? UNDEFINED : UNCHANGED, 0);
        break;
    case DW_CFA_register:
        cp_leb128_u32(cursor);
        set_rule(machine, column, COMPUTED, 0);
        break;
    case DW_CFA_expression:
    case DW_CFA_val_expression:
        cp_leb128_bytes(cursor);
        set_rule(machine, column, COMPUTED, 0);
        break;
    default:
        cursor->failed = true;
    }
}

static void execute(struct machine *machine, uint8_t opcode)
{
    struct cp_cursor *cursor = &machine->cursor;
    uint32_t operand = opcode & OPERAND_MASK;
    switch (opcode > OPERAND_MASK ? opcode & ~OPERAND_MASK : opcode) {
    case DW_CFA_nop:
    case TOGGLE_SIGNATURE:
        break;
    case DW_CFA_advance_loc:
        machine->location += (uint64_t)operand * machine->code_factor;
        break;
    case DW_CFA_advance_loc1:
    case DW_CFA_advance_loc2:
    case DW_CFA_advance_loc4:
        machine->location +=
            cp_cursor_uint(cursor, 1U << (opcode - DW_CFA_advance_loc1)) * machine->code_factor;
        break;
    case DW_CFA_offset:
        execute_on_column(machine, DW_CFA_offset_extended, operand);
        break;
    case DW_CFA_restore:
        restore_rule(machine, operand);
        break;
    case DW_CFA_def_cfa_offset:
        machine->row.cfa_offset = (int32_t)cp_leb128_u32(cursor);
        break;
    case DW_CFA_def_cfa_expression:
        cp_leb128_bytes(cursor);
        machine->row.cfa_register = COLUMN_COUNT;
        break;
    case DW_CFA_GNU_args_size:
        cp_leb128_u32(cursor);
        break;
    case DW_CFA_remember_state:
        cursor->failed |= machine->depth == REMEMBERED_MAX;
        if (!cursor->failed)
            machine->remembered[machine->depth++] = machine->row;
        break;
    case DW_CFA_restore_state:
        cursor->failed |= machine->depth == 0;
        if (!cursor->failed)
            machine->row = machine->remembered[--machine->depth];
        break;
    default:
        execute_on_column(machine, opcode, cp_leb128_u32(cursor));
    }
}

static bool run(struct machine *machine, struct cp_cursor program, uint64_t offset)
{
    machine->cursor = program;
    while (machine->location <= offset && cp_cursor_remaining(&machine->cursor))
        execute(machine, cp_cursor_u8(&machine->cursor));
    return !machine->cursor.failed;
}

/* Runs a common information entry. Its augmentation data ends with the form of addresses. */
static bool run_common(struct machine *machine, struct cp_cursor common)
{
    cp_cursor_skip(&common, sizeof(uint32_t) + sizeof(uint8_t)); /* its id and version */
    const char *augmentation = cp_cursor_string(&common);
    machine->code_factor = cp_leb128_u32(&common);
    machine->data_factor = cp_leb128_i32(&common);
    if (cp_leb128_u32(&common) != cp_cfi_return_column(cpu) || augmentation[0] != 'z')
        return false;
    struct cp_span data = cp_leb128_bytes(&common);
    if (!data.size || data.data[data.size - 1] != RELATIVE_ADDRESS || !run(machine, common, 0))
        return false;
    machine->initial = machine->row;
    return true;
}

static bool find_row(uint64_t address, struct machine *machine)
{
    struct dl_find_object image;
    const uint8_t *record = _dl_find_object(cp_own_pointer(address), &image) == 0
                                ? find_record(image.dlfo_eh_frame, address)
                                : NULL;
    if (!record)
        return false;
    struct cp_cursor own = open_record(record);
    const uint8_t *fields = record + sizeof(uint32_t);
    if (!run_common(machine, open_record(fields - cp_cursor_u32(&own))))
        return false;
    uint64_t offset =
        address - (uintptr_t)(fields + sizeof(uint32_t) + (int32_t)cp_cursor_u32(&own));
    uint32_t size = cp_cursor_u32(&own);
    cp_leb128_bytes(&own);
    return offset < size && run(machine, own, offset);
}

enum cp_eh_step cp_eh_unwind(struct cp_reader *reader, uint64_t address,
                             struct cp_registers *registers)
{
    struct machine machine = {0};
    const struct row *row = &machine.row;
    if (!find_row(address, &machine))
        return CP_EH_UNKNOWN;
    unsigned link = cp_cfi_return_column(cpu);
    if (row->rules[link].kind == UNDEFINED)
        return CP_EH_OUTERMOST;
    bool is_in_register =
        row->rules[link].kind == UNCHANGED && cp_register_known(registers, cpu->lr);
    if ((row->rules[link].kind != SAVED && !is_in_register) ||
        !cp_register_known(registers, row->cfa_register))
        return CP_EH_UNKNOWN;

    uint64_t cfa = registers->value[row->cfa_register] + (uint64_t)row->cfa_offset;
    registers->known &= cpu->callee_saved;
    for (unsigned column = 0; column < cpu->register_count; column++) {
        if (row->rules[column].kind == SAVED)
            cp_register_load(registers, column, reader, cfa + (uint64_t)row->rules[column].offset);
        else if (row->rules[column].kind != UNCHANGED)
            registers->known &= ~CP_REGISTER_BIT(column);
    }
    cp_cfi_finish_frame(cpu, registers, cfa);
    return CP_EH_CALLER;
}
