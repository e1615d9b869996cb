/* Mono's generated code on arm64, from mono/mini/mini-arm64.c, tramp-arm64.c and
 * exceptions-arm64.c.
 *
 * The unwind programs there describe no epilogue, and the stubs that throw, run handlers or leave
 * the interpreter have no program at all. But Mono builds and removes every frame with the same few
 * instructions, so those are read instead. x16 and x17 are its scratch registers. */
#include "arch/arm64_operands.h"
#include "mono/unwind/cpu.h"
#include "mono/unwind/lmf.h"

enum {
    STEP = CP_ARM64_INSTRUCTION_SIZE,
    X16 = 16,
    X17 = 17,
    /* In instructions. */
    STUB_MAX = 128,
    EPILOGUE_MAX = 4096, /* that of a tail call has one for each 256 bytes of its frame */
    RESTORE_MAX = 24,
    ARGUMENTS_MAX = 8,
    LOOK_AHEAD_MAX = 32,

    ASYNC_CALL_GAP = 32, /* bytes by which mono_arch_setup_async_callback() lowers sp */
};

static const uint32_t STORE_FRAME_RECORD = 0xa9007bfd; /* stp x29, x30, [sp] */
static const uint32_t MOVE_FP_TO_SP = 0x910003bf;      /* mov sp, x29 */
static const uint32_t MOVE_X16_TO_SP = 0x9100021f;     /* mov sp, x16 */
static const uint32_t MOVE_X17_TO_SP = 0x9100023f;     /* mov sp, x17 */
static const uint32_t RELOAD_FP = 0xf9407ffd;          /* ldr x29, [sp, #248] */
static const uint32_t MOVE_ZERO_TO_X2 = 0xd2800002;    /* movz x2, #0 */
static const uint32_t JUMP_TO_X17 = 0xd61f0220;        /* br x17 */
static const uint32_t BREAK = 0xd4200000;              /* brk #0 */
static const uint32_t NOP = 0xd503201f;

/* What cannot be read is 0, which is a trap. */
static uint32_t word_at(struct cp_memory *memory, uint64_t address)
{
    struct cp_reader reader = cp_reader_over(memory);
    return cp_read_u32(&reader, address);
}

/* stp or ldp x29, x30, [sp ...] */
static bool moves_frame_record(uint32_t word, bool is_load, struct cp_arm64_access *access)
{
    return cp_arm64_access_of(word, access) && access->is_load == is_load && !access->is_vector &&
           access->count == 2 && access->data[0] == CP_ARM64_FP && access->data[1] == CP_ARM64_LR &&
           access->base == CP_ARM64_SP;
}

/* sub sp, sp, #bytes; else 0. */
static uint64_t bytes_reserved_by(uint32_t word)
{
    return (word & 0xffc003ff) == 0xd10003ff ? cp_arm64_bits(word, 10, 12) : 0;
}

/* What the run of such instructions that ends at `address` reserves. */
static uint64_t bytes_reserved_before(struct cp_memory *memory, uint64_t address)
{
    uint64_t sum = 0, bytes = 1;
    for (uint64_t i = 1; bytes && i <= STUB_MAX; i++) {
        bytes = bytes_reserved_by(word_at(memory, address - i * STEP));
        sum += bytes;
    }
    return sum;
}

/* ---- Prologues and epilogues ---- */

/* add xD, xN, #number; either may be sp. */
static bool adds_number(uint32_t word)
{
    return (word & 0xff800000) == 0x91000000;
}

/* Whether it works out the frame's size or a jump's target, with movz, movk, add, adrp or ldr. */
static bool is_scratch_work(uint32_t word)
{
    unsigned target = cp_arm64_bits(word, 0, 5);
    bool is_known = (word & 0xdf800000) == 0xd2800000 || adds_number(word) ||
                    (word & 0xffe0fc00) == 0x8b000000 || (word & 0x9f000000) == 0x90000000 ||
                    (word & 0xffc00000) == 0xf9400000;
    return word == NOP || (is_known && (target == X16 || target == X17));
}

enum frame_state {
    FRAME_IN_USE,
    FRAME_EMPTIED, /* the registers are the caller's, but for sp */
    FRAME_GONE,
};

/* mono_arm_emit_destroy_frame() writes one of these, and a return or a tail call follows:
 *
 *     mov sp, x29                 mov sp, x29             mov sp, x29
 *     ldp x29, x30, [sp], #size   ldp x29, x30, [sp]      ldp x29, x30, [sp]
 *                                 movz x16, #size         mov x16, sp
 *                                 mov x17, sp             add x16, x16, #256     (repeated)
 *                                 add x17, x17, x16       add sp, x16, #rest
 *                                 mov sp, x17
 */
static enum frame_state state_of_frame(struct cp_memory *memory, uint64_t pc)
{
    bool has_moved_sp = false;
    for (uint64_t i = 1; i <= EPILOGUE_MAX; i++) {
        uint32_t word = word_at(memory, pc - i * STEP);
        struct cp_arm64_access access;
        if (moves_frame_record(word, true, &access))
            return has_moved_sp || access.movement ? FRAME_GONE : FRAME_EMPTIED;
        if (adds_number(word) && cp_arm64_bits(word, 0, 5) == CP_ARM64_SP)
            has_moved_sp = true;
        else if (!is_scratch_work(word))
            break;
    }
    return FRAME_IN_USE;
}

/* The program of a method with a large frame is also one instruction late:
 *
 *     movz x16, #size
 *     mov x17, sp
 *     sub x17, x17, x16
 *     mov sp, x17
 *     stp x29, x30, [sp]
 */
static uint64_t find_unframed_sp(struct cp_memory *memory, const struct cp_registers *registers,
                                 uint64_t frame_size)
{
    uint64_t pc = registers->value[CP_ARM64_PC], sp = registers->value[CP_ARM64_SP];
    if (!frame_size) {
        bool has_moved_sp = word_at(memory, pc) == STORE_FRAME_RECORD &&
                            word_at(memory, pc - STEP) == MOVE_X17_TO_SP;
        return has_moved_sp ? sp + registers->value[X16] : 0;
    }
    enum frame_state state = state_of_frame(memory, pc);
    if (state == FRAME_IN_USE)
        return 0;
    return state == FRAME_GONE ? sp : sp + frame_size;
}

/* An epilogue starts by loading the caller's registers from [x29, ...]. */
static bool is_in_epilogue(struct cp_memory *memory, uint64_t pc)
{
    for (uint64_t i = 0; i < RESTORE_MAX; i++) {
        uint32_t word = word_at(memory, pc + i * STEP);
        struct cp_arm64_access access;
        if (word == MOVE_FP_TO_SP || moves_frame_record(word, true, &access))
            return true;
        if (!cp_arm64_access_of(word, &access) || !access.is_load || access.base != CP_ARM64_FP)
            break;
    }
    return state_of_frame(memory, pc) != FRAME_IN_USE;
}

/* ---- Stubs ---- */

/* A stub that has a frame has none of these before its last instruction. */
static bool ends_stub(uint32_t word)
{
    enum cp_arm64_branch_kind kind = cp_arm64_branch_of(word).kind;
    return kind == CP_ARM64_CALL || kind == CP_ARM64_JUMP_REGISTER || kind == CP_ARM64_RETURN ||
           kind == CP_ARM64_TRAP;
}

/* Where the stub has stored its frame record on the way to `pc`, or 0 if it has not. */
static uint64_t find_prologue(struct cp_memory *memory, uint64_t pc, struct cp_arm64_access *store)
{
    for (uint64_t i = 1; i <= STUB_MAX; i++) {
        uint32_t word = word_at(memory, pc - i * STEP);
        if (ends_stub(word))
            break;
        if (moves_frame_record(word, false, store))
            return pc - i * STEP;
    }
    return 0;
}

/* Loads each of x19 to x28 that `code` has stored in the frame. */
static void load_saved(struct cp_reader *reader, struct cp_range code, uint64_t frame,
                       struct cp_registers *registers)
{
    for (uint64_t at = code.start; at < code.end; at += STEP) {
        struct cp_arm64_access access;
        if (!cp_arm64_access_of(word_at(reader->memory, at), &access) || access.is_load ||
            access.is_vector || access.base != CP_ARM64_FP)
            continue;
        for (uint64_t i = 0; i < access.count; i++) {
            if (access.data[i] >= CP_X19 && access.data[i] <= CP_X28)
                cp_register_load(registers, access.data[i], reader,
                                 frame + access.offset + i * CP_POINTER_SIZE);
        }
    }
}

static void load_frame_record(struct cp_reader *reader, uint64_t frame,
                              struct cp_registers *registers)
{
    cp_register_load(registers, CP_ARM64_FP, reader, frame);
    cp_register_load(registers, CP_ARM64_LR, reader, frame + CP_POINTER_SIZE);
}

/* The first kind leaves sp alone from then on, but may lend x29 to a handler. The second does the
 * opposite.
 *
 *     stp x29, x30, [sp, #-size]!     sub sp, sp, #part       (repeated)
 *     mov x29, sp                     stp x29, x30, [sp]
 *                                     mov x29, sp
 */
static void remove_stub_frame(struct cp_reader *reader, struct cp_registers *registers)
{
    struct cp_memory *memory = reader->memory;
    uint64_t pc = registers->value[CP_ARM64_PC], frame = registers->value[CP_ARM64_SP];
    struct cp_arm64_access store;
    uint64_t prologue = find_prologue(memory, pc, &store);
    if (!prologue) {
        registers->value[CP_ARM64_SP] += bytes_reserved_before(memory, pc);
        return;
    }
    enum frame_state state = state_of_frame(memory, pc);
    if (state == FRAME_GONE)
        return;
    if (state == FRAME_IN_USE) {
        if (!store.movement && pc > prologue + STEP)
            frame = registers->value[CP_ARM64_FP];
        load_saved(reader, (struct cp_range){prologue, pc}, frame, registers);
        load_frame_record(reader, frame, registers);
    }
    uint64_t size = store.movement ? -store.movement : bytes_reserved_before(memory, prologue);
    cp_register_set(registers, CP_ARM64_SP, frame + size, 0);
}

/* restore_context replaces the registers with those of the MonoContext in x16. Once it has begun,
 * its only caller is the code that it is about to resume.
 *
 *     ldp x0, x1, [x16]       and so on, up to x30
 *     ldr x17, [x16, #768]
 *     ldr x16, [x16, #248]
 *     mov sp, x16
 *     br x17
 *     brk #0
 */
static bool finish_restoring(struct cp_layout_reader *reader, struct cp_registers *registers)
{
    struct cp_memory *memory = reader->bytes.memory;
    uint64_t pc = registers->value[CP_ARM64_PC], jump = pc;
    while (jump - pc < (uint64_t)RESTORE_MAX * STEP && !ends_stub(word_at(memory, jump)))
        jump += STEP;
    if (word_at(memory, jump - STEP) != MOVE_X16_TO_SP || word_at(memory, jump) != JUMP_TO_X17 ||
        word_at(memory, jump + STEP) != BREAK)
        return false;
    if (jump - pc > STEP) {
        cp_mono_context_load(&cp_cpu_arm64, reader, registers->value[X16], registers);
    } else {
        cp_register_set(registers, CP_ARM64_SP, registers->value[X16], 0);
        cp_register_set(registers, CP_ARM64_PC, registers->value[X17], 0);
    }
    return true;
}

static bool leave_stub(struct cp_layout_reader reader, const struct cp_mono_callers *callers,
                       struct cp_mono_position *position)
{
    struct cp_mono_position caller = {.registers = position->registers};
    if (!position->interrupted)
        caller.registers.known &= ~CP_REGISTER_BIT(CP_ARM64_LR);
    caller.interrupted = position->interrupted && finish_restoring(&reader, &caller.registers);
    if (!caller.interrupted) {
        remove_stub_frame(&reader.bytes, &caller.registers);
        cp_arm64_return(&reader.bytes, &caller.registers);
    }
    uint64_t pc = caller.registers.value[CP_ARM64_PC];
    if (!layout_ok(&reader) || !callers->could_be_code(callers->context, pc) ||
        !(caller.interrupted || cp_arm64_follows_call(reader.bytes.memory, pc)))
        return false;
    *position = caller;
    return true;
}

/*     stp x29, x30, [sp, #-352]!
 *     mov x29, sp
 *     stp x19, x20, [x29, #168]   and so on, up to x29 itself at `slot`
 */
static bool leave_call_filter(struct cp_layout_reader reader, uint64_t slot,
                              struct cp_registers *caller)
{
    uint64_t frame = slot - layout_value(&reader, MONO_CallFilterSavedBytes);
    if (layout_pointer(&reader, slot) != frame)
        return false;
    *caller = (struct cp_registers){0};
    for (unsigned number = CP_X19; number <= CP_X28; number++)
        cp_register_load(caller, number, &reader.bytes,
                         slot - (uint64_t)(CP_ARM64_FP - number) * CP_POINTER_SIZE);
    load_frame_record(&reader.bytes, frame, caller);
    cp_register_set(caller, CP_ARM64_SP, frame + layout_value(&reader, MONO_SIZEOF_CallFilterFrame),
                    0);
    cp_arm64_return(&reader.bytes, caller);
    return layout_ok(&reader);
}

/*     movz x4, #1     in throw_corlib_exception alone
 *     ...
 *     blr x30
 *     brk #0
 */
static const char *name_throw_stub(struct cp_memory *memory, uint64_t return_address)
{
    if (word_at(memory, return_address) != BREAK)
        return NULL;
    for (uint64_t i = 1; i <= ARGUMENTS_MAX; i++) {
        if (word_at(memory, return_address - i * STEP) == 0xd2800024)
            return "throw_corlib_exception";
    }
    return "throw_exception";
}

/* ---- Faults and aborts ----
 *
 * Mono sends a thread to one of these functions by changing its pc, so each starts with the x29 and
 * x30 of the code that was interrupted, and seems to return to whatever x30 held.
 *
 *     handle_signal_exception()           for a fault, with the same sp
 *     self_interrupt_thread()             for an abort, with sp lowered
 *     suspend_for_shutdown_async_call()   likewise; it is a loop that never ends
 *
 * The first two copy the context to the bottom of their frame, where it changes as frames are
 * unwound. The thread's record has two more copies, until the next fault and the next throw. */

/* Whether the frame has room for a context, or its prologue is about to make some. */
static bool has_room_for_context(const struct cp_layout_reader *reader,
                                 const struct cp_mono_position *from,
                                 const struct cp_registers *caller)
{
    const uint64_t *own = from->registers.value;
    uint64_t size = caller->value[CP_ARM64_SP] - own[CP_ARM64_SP];
    for (uint64_t i = 0; from->interrupted && i < LOOK_AHEAD_MAX; i++) {
        uint32_t word = word_at(reader->bytes.memory, own[CP_ARM64_PC] + i * STEP);
        if (cp_arm64_branch_of(word).kind != CP_ARM64_NO_BRANCH)
            break;
        size += bytes_reserved_by(word);
    }
    return size >= reader->layout->value[MONO_SIZEOF_Context];
}

/* Until this call has returned, the frame may hold the context of an earlier fault.
 *
 *     movz x2, #784
 *     ...
 *     bl memcpy
 */
static bool is_yet_to_copy(const struct cp_layout_reader *reader,
                           const struct cp_mono_position *from)
{
    struct cp_memory *memory = reader->bytes.memory;
    uint64_t sets_size = MOVE_ZERO_TO_X2 | reader->layout->value[MONO_SIZEOF_Context] << 5;
    uint64_t pc = from->registers.value[CP_ARM64_PC] - (from->interrupted ? 0 : STEP);
    uint64_t start = pc;
    while (pc - start < (uint64_t)ARGUMENTS_MAX * STEP &&
           cp_arm64_branch_of(word_at(memory, start - STEP)).kind == CP_ARM64_NO_BRANCH)
        start -= STEP;
    for (uint64_t i = 0; i < LOOK_AHEAD_MAX; i++) {
        uint32_t word = word_at(memory, start + i * STEP);
        if (word == sets_size)
            return true;
        if (cp_arm64_branch_of(word).kind == CP_ARM64_RETURN)
            break;
    }
    return false;
}

/* Whether the code at `pc` goes round a loop of calls that has no way out. */
static bool loops_for_ever(struct cp_memory *memory, uint64_t pc)
{
    for (uint64_t i = 0, last_jump = 0; i < LOOK_AHEAD_MAX; i++) {
        struct cp_arm64_branch branch = cp_arm64_branch_of(word_at(memory, pc));
        if (branch.kind == CP_ARM64_NO_BRANCH || branch.kind == CP_ARM64_CALL) {
            pc += STEP;
            continue;
        }
        /* A jump to itself follows each fatal error. */
        if (branch.kind != CP_ARM64_JUMP || !branch.distance)
            break;
        if (pc == last_jump)
            return true;
        last_jump = pc;
        pc += branch.distance;
    }
    return false;
}

static bool started_from(struct cp_layout_reader reader, uint64_t context, uint64_t sp,
                         const struct cp_registers *caller)
{
    if (layout_read(&reader, context, MONO_Context_Sp) != sp)
        return false;
    uint64_t saved = layout_address(&reader, context, MONO_Context_Registers);
    /* x30 may hold any number, whose high bits unwinding takes for a signature. */
    return layout_pointer_at(&reader, saved, CP_ARM64_FP) == caller->value[CP_ARM64_FP] &&
           (uint32_t)layout_pointer_at(&reader, saved, CP_ARM64_LR) ==
               (uint32_t)caller->value[CP_ARM64_PC] &&
           layout_ok(&reader);
}

static uint64_t find_fault(struct cp_layout_reader reader, uint64_t jit_data,
                           const struct cp_mono_position *from, const struct cp_registers *caller)
{
    const uint64_t *offsets = reader.layout->value;
    uint64_t bottom = from->registers.value[CP_ARM64_SP], sp = caller->value[CP_ARM64_SP];
    uint64_t latest = jit_data + offsets[MONO_JitTlsData_FaultContext];
    if (jit_data &&
        (started_from(reader, latest, sp + ASYNC_CALL_GAP, caller) ||
         (started_from(reader, latest, sp, caller) && has_room_for_context(&reader, from, caller))))
        return latest;
    if (sp - bottom < offsets[MONO_SIZEOF_Context])
        return 0;

    uint64_t copies[] = {bottom + offsets[MONO_FaultFrame_Context],
                         jit_data + offsets[MONO_JitTlsData_ThrowContext]};
    for (size_t i = 0; i < CP_COUNT_OF(copies); i++) {
        if (started_from(reader, copies[i], sp, caller) ||
            started_from(reader, copies[i], sp + ASYNC_CALL_GAP, caller))
            return is_yet_to_copy(&reader, from) ? 0 : copies[i];
    }
    return 0;
}

/* call_filter leaves its own return address in x30 for a handler, and never calls the runtime. */
static bool could_have_called(struct cp_memory *memory, uint64_t pc)
{
    if (cp_arm64_follows_call(memory, pc))
        return word_at(memory, pc) != RELOAD_FP;
    /* Code that cannot be read tells nothing. */
    struct cp_reader reader = cp_reader_over(memory);
    cp_read_u32(&reader, pc - STEP);
    return pc && (reader.status || cp_arm64_is_signal_return(memory, pc));
}

/* No function that methods call without a wrapper has room for a context, or never ends. */
static bool is_made_up(struct cp_layout_reader reader, const struct cp_mono_position *from,
                       const struct cp_registers *caller, bool is_suspect)
{
    struct cp_memory *memory = reader.bytes.memory;
    if (has_room_for_context(&reader, from, caller))
        return is_suspect || !could_have_called(memory, caller->value[CP_ARM64_PC]);
    return is_suspect && loops_for_ever(memory, from->registers.value[CP_ARM64_PC]);
}

const struct cp_mono_cpu cp_mono_arm64 = {
    .stubs_have_frames = true,
    .leave_call_filter = leave_call_filter,
    .leave_stub = leave_stub,
    .find_fault = find_fault,
    .is_made_up = is_made_up,
    .find_unframed_sp = find_unframed_sp,
    .is_in_epilogue = is_in_epilogue,
    .name_throw_stub = name_throw_stub,
};
