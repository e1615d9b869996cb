/* Windows-style unwind codes: a list of what a prologue did, last step first. */
#include "arch/x86_64.h"

enum operation {
    UWOP_PUSH_NONVOL = 0,
    UWOP_ALLOC_LARGE = 1,
    UWOP_ALLOC_SMALL = 2,
    UWOP_SET_FPREG = 3,
    UWOP_SAVE_NONVOL = 4,
    UWOP_SAVE_NONVOL_FAR = 5,
    UWOP_EPILOG = 6,
    UWOP_SAVE_XMM128 = 8,
    UWOP_SAVE_XMM128_FAR = 9,
    UWOP_PUSH_MACHFRAME = 10,
    UWOP_SET_FPREG_LARGE = 11, /* CoreCLR's own */
};

enum {
    VERSION_MASK = 7,
    VERSION_MAX = 2,
    FLAG_CHAINED = 4 << 3,
    CHAIN_MAX = 32,
    STEP_MAX = 256, /* in a whole chain */
    FRAME_OFFSET_SCALE = 16,
    MACHINE_FRAME_SP_OFFSET = 3 * CP_POINTER_SIZE,
};

struct unwind_info {
    uint8_t version_and_flags;
    uint8_t prologue_size;
    uint8_t slot_count;
    uint8_t frame; /* a register in the low half, and its scaled offset from sp in the high half */
};

struct runtime_function {
    uint32_t begin, end, unwind_info;
};

enum step_kind {
    IGNORED,
    PUSH,          /* of register `number` */
    ALLOCATE,      /* `amount` bytes */
    SET_FRAME,     /* register `number` to sp plus `amount` */
    SAVE,          /* of register `number`, at the frame's base plus `amount` */
    MACHINE_FRAME, /* pushed by the CPU, and then `amount` more bytes */
};

struct step {
    uint8_t kind, number;
    uint32_t amount;
};

/* The steps that have run, last first. */
struct steps {
    struct step items[STEP_MAX];
    size_t count;
    bool past_prologue;
};

static struct step decode_step(struct cp_cursor *slots, uint8_t frame)
{
    uint8_t byte = cp_cursor_u8(slots);
    uint8_t info = byte >> 4;
    uint8_t number = cp_cpu_x86_64.from_encoding[info];
    uint8_t frame_register = cp_cpu_x86_64.from_encoding[frame & 0xf];

    switch (byte & 0xf) {
    case UWOP_PUSH_NONVOL:
        return (struct step){PUSH, number, 0};
    case UWOP_ALLOC_LARGE:
        return (struct step){ALLOCATE, 0,
                             info ? cp_cursor_u32(slots) : cp_cursor_u16(slots) * CP_POINTER_SIZE};
    case UWOP_ALLOC_SMALL:
        return (struct step){ALLOCATE, 0, (info + 1) * CP_POINTER_SIZE};
    case UWOP_SET_FPREG:
        return (struct step){SET_FRAME, frame_register, (frame >> 4) * FRAME_OFFSET_SCALE};
    case UWOP_SET_FPREG_LARGE:
        return (struct step){SET_FRAME, frame_register, cp_cursor_u32(slots) * FRAME_OFFSET_SCALE};
    case UWOP_SAVE_NONVOL:
        return (struct step){SAVE, number, cp_cursor_u16(slots) * CP_POINTER_SIZE};
    case UWOP_SAVE_NONVOL_FAR:
        return (struct step){SAVE, number, cp_cursor_u32(slots)};
    case UWOP_PUSH_MACHFRAME:
        return (struct step){MACHINE_FRAME, 0, info ? CP_POINTER_SIZE : 0};
    case UWOP_EPILOG:
    case UWOP_SAVE_XMM128:
        cp_cursor_skip(slots, sizeof(uint16_t));
        break;
    case UWOP_SAVE_XMM128_FAR:
        cp_cursor_skip(slots, sizeof(uint32_t));
        break;
    default:
        slots->failed = true;
    }
    return (struct step){.kind = IGNORED};
}

/* Where the handler or the chained function is named. */
static uint64_t slots_end(uint64_t address, struct unwind_info info)
{
    return address + sizeof(info) + cp_align_up(info.slot_count, 2) * sizeof(uint16_t);
}

/* Adds the steps that end at or before `offset`. An OSR method describes the frame that it takes
 * over by steps at offset 0, so those always count. */
static struct unwind_info read_steps(struct cp_reader *reader, uint64_t address, uint64_t offset,
                                     struct steps *steps)
{
    struct unwind_info info;
    cp_read_bytes(reader, address, &info, sizeof(info));
    unsigned version = info.version_and_flags & VERSION_MASK;
    if (version == 0 || version > VERSION_MAX)
        cp_reader_reject(reader, address);

    uint8_t buffer[UINT8_MAX * sizeof(uint16_t)];
    struct cp_span bytes = {buffer, info.slot_count * sizeof(uint16_t)};
    if (bytes.size)
        cp_read_bytes(reader, address + sizeof(info), buffer, bytes.size);
    struct cp_cursor slots = cp_cursor_at(bytes, 0);
    while (cp_cursor_remaining(&slots) && !reader->status) {
        uint8_t end_offset = cp_cursor_u8(&slots);
        struct step step = decode_step(&slots, info.frame);
        if (slots.failed || steps->count == STEP_MAX)
            cp_reader_reject(reader, address);
        else if (step.kind != IGNORED && end_offset <= offset)
            steps->items[steps->count++] = step;
    }
    return info;
}

/* A cold part chains to the part whose prologue built its frame. */
static void read_chain(struct cp_reader *reader, const struct cp_unwind_function *function,
                       uint64_t offset, struct steps *steps)
{
    uint64_t address = function->unwind_info;
    steps->count = 0;
    struct unwind_info info = read_steps(reader, address, offset, steps);
    steps->past_prologue = offset >= info.prologue_size;

    for (unsigned links = 0; (info.version_and_flags & FLAG_CHAINED) && !reader->status; links++) {
        if (links == CHAIN_MAX)
            cp_reader_reject(reader, address);
        struct runtime_function parent;
        cp_read_bytes(reader, slots_end(address, info), &parent, sizeof(parent));
        address = function->base + parent.unwind_info;
        info = read_steps(reader, address, UINT64_MAX, steps);
    }
}

static struct cp_x86_64_prologue summarise(const struct steps *steps)
{
    struct cp_x86_64_prologue prologue = {0};
    for (const struct step *step = steps->items; step < steps->items + steps->count; step++) {
        prologue.steps += step->kind == PUSH || step->kind == ALLOCATE;
        if (step->kind == PUSH) {
            prologue.pushes = true;
            prologue.first_pushed = step->number;
        }
    }
    return prologue;
}

/* Where sp stood before any localloc moved it. */
static uint64_t frame_base(struct cp_reader *reader, const struct steps *steps,
                           const struct cp_registers *registers)
{
    for (const struct step *step = steps->items; step < steps->items + steps->count; step++) {
        if (step->kind != SET_FRAME)
            continue;
        if (!cp_register_known(registers, step->number))
            cp_reader_reject(reader, registers->value[CP_RIP]);
        return registers->value[step->number] - step->amount;
    }
    return registers->value[CP_RSP];
}

static void undo_steps(struct cp_reader *reader, const struct steps *steps,
                       struct cp_registers *registers)
{
    uint64_t base = frame_base(reader, steps, registers);
    uint64_t *sp = &registers->value[CP_RSP];
    for (const struct step *step = steps->items; step < steps->items + steps->count; step++) {
        switch (step->kind) {
        case PUSH:
            cp_x86_64_pop(reader, registers, step->number);
            break;
        case ALLOCATE:
            *sp += step->amount;
            break;
        case SET_FRAME:
            *sp = base;
            break;
        case SAVE:
            cp_register_load(registers, step->number, reader, base + step->amount);
            break;
        default: /* a machine frame, which stands in for the return address */
            registers->known &= cp_cpu_x86_64.callee_saved;
            *sp += step->amount;
            cp_register_load(registers, CP_RIP, reader, *sp);
            cp_register_load(registers, CP_RSP, reader, *sp + MACHINE_FRAME_SP_OFFSET);
            return;
        }
    }
    cp_cpu_x86_64.unwind_leaf(reader, registers);
}

void cp_x86_64_unwind_by_codes(struct cp_reader *reader, const struct cp_unwind_function *function,
                               bool interrupted, struct cp_registers *registers)
{
    uint64_t pc = registers->value[CP_RIP];
    if (!cp_range_contains(function->code, interrupted ? pc : pc - 1))
        cp_reader_reject(reader, pc);
    struct steps steps;
    read_chain(reader, function, pc - function->code.start, &steps);
    if (reader->status)
        return;

    struct cp_x86_64_prologue prologue = summarise(&steps);
    if (interrupted && steps.past_prologue &&
        cp_x86_64_finish_epilogue(reader, function->code, &prologue, registers))
        cp_cpu_x86_64.unwind_leaf(reader, registers);
    else
        undo_steps(reader, &steps, registers);
}

uint64_t cp_x86_64_unwind_info_end(struct cp_reader *reader, uint64_t unwind_info)
{
    struct unwind_info info;
    cp_read_bytes(reader, unwind_info, &info, sizeof(info));
    /* CoreCLR leaves room for a handler's address whether or not the flags name one. */
    bool chained = info.version_and_flags & FLAG_CHAINED;
    return slots_end(unwind_info, info) +
           (chained ? sizeof(struct runtime_function) : sizeof(uint32_t));
}
