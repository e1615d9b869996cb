/* Windows-style unwind data (.xdata), which CoreCLR keeps for managed code on Linux too.
 *
 * A header and a list of epilogues are followed by byte codes. The first sequence of codes undoes
 * the prologue, last instruction first, and each epilogue has a sequence in its own order. One code
 * stands for one instruction, so inside either the place of pc tells how many codes to skip. This
 * follows Microsoft's "ARM64 exception handling", and jit/unwindarm64.cpp in dotnet/runtime. */
#include "arch/arm64_operands.h"

enum {
    WORD = 4,
    CODE_WORDS_MAX = 255,
    STACK_UNIT = 16,
    RELOADS_MAX = 16, /* instructions */
};

struct header {
    uint32_t length;         /* of the function, in instructions */
    uint32_t epilogue_count; /* in the list */
    bool ends_in_epilogue;   /* its only one, which is not listed */
    uint32_t last_epilogue;  /* the first code of that */
    uint64_t epilogues;
    struct cp_range codes;
};

static uint32_t bits(uint32_t word, unsigned first, unsigned count)
{
    return word >> first & ((UINT32_C(1) << count) - 1);
}

/* Neither the JIT nor crossgen2 packs the data into the runtime function, which the address's low
 * bits would tell. */
static struct header read_header(struct cp_reader *reader, uint64_t address)
{
    uint32_t word = cp_read_u32(reader, address);
    uint32_t version = bits(word, 18, 2), count = bits(word, 22, 5), code_words = bits(word, 27, 5);
    if (address % WORD || version != 0)
        cp_reader_reject(reader, address);
    struct header header = {
        .length = bits(word, 0, 18),
        .ends_in_epilogue = bits(word, 21, 1),
        .epilogues = address + WORD,
    };
    if (!count && !code_words) {
        uint32_t extension = cp_read_u32(reader, header.epilogues);
        count = bits(extension, 0, 16);
        code_words = bits(extension, 16, 8);
        header.epilogues += WORD;
    }
    if (header.ends_in_epilogue)
        header.last_epilogue = count;
    else
        header.epilogue_count = count;
    header.codes.start = header.epilogues + (uint64_t)header.epilogue_count * WORD;
    header.codes.end = header.codes.start + (uint64_t)code_words * WORD;
    return header;
}

enum step_kind {
    RESTORE,      /* loads registers from sp plus `offset`, and then adds `release` to sp */
    ALLOCATE,     /* only adds `release` to sp */
    FROM_FP,      /* sp is fp less `offset` */
    NEXT_PAIR,    /* the next RESTORE loads two more; after x28 come fp and lr */
    END,          /* stands for the return */
    END_OF_SCOPE, /* the codes that follow are those of an earlier part of the function */
};

/* What undoes one instruction. Floating-point registers are not followed, so their `count` is 0. */
struct step {
    enum step_kind kind;
    unsigned first, count;
    bool with_lr; /* after the others */
    uint32_t offset, release;
};

static struct step saved_at(unsigned first, unsigned count, uint32_t words)
{
    return (struct step){.first = first, .count = count, .offset = words * CP_POINTER_SIZE};
}

static struct step pushed(unsigned first, unsigned count, uint32_t words)
{
    return (struct step){.first = first, .count = count, .release = words * CP_POINTER_SIZE};
}

static struct step allocated(uint32_t units)
{
    return (struct step){.kind = ALLOCATE, .release = units * STACK_UNIT};
}

/* Codes are big-endian. */
static uint32_t extend(struct cp_cursor *codes, uint32_t code, unsigned more_bytes)
{
    for (unsigned i = 0; i < more_bytes; i++)
        code = code << 8 | cp_cursor_u8(codes);
    return code;
}

static struct step decode_two_bytes(uint32_t code)
{
    unsigned number = CP_X19 + bits(code, 6, 4);
    uint32_t words = bits(code, 0, 6), few_words = bits(code, 0, 5);
    switch (code >> 8) {
    case 0xc0 ... 0xc7: /* alloc_m */
        return allocated(bits(code, 0, 11));
    case 0xc8 ... 0xcb: /* save_regp */
        return saved_at(number, 2, words);
    case 0xcc ... 0xcf: /* save_regp_x */
        return pushed(number, 2, words + 1);
    case 0xd0 ... 0xd3: /* save_reg */
        return saved_at(number, 1, words);
    case 0xd4 ... 0xd5: /* save_reg_x */
        return pushed(CP_X19 + bits(code, 5, 4), 1, few_words + 1);
    case 0xd6 ... 0xd7: { /* save_lrpair */
        struct step step = saved_at(CP_X19 + 2 * bits(code, 6, 3), 1, words);
        step.with_lr = true;
        return step;
    }
    case 0xda ... 0xdb: /* save_fregp_x */
        return pushed(0, 0, words + 1);
    case 0xde: /* save_freg_x */
        return pushed(0, 0, few_words + 1);
    default: /* save_fregp and save_freg */
        return (struct step){0};
    }
}

/* A code that the JIT does not write, or the end of the bytes, fails the cursor. */
static struct step decode(struct cp_cursor *codes)
{
    uint8_t code = cp_cursor_u8(codes);
    switch (code) {
    case 0x00 ... 0x1f: /* alloc_s */
        return allocated(code);
    case 0x20 ... 0x3f: /* save_r19r20_x */
        return pushed(CP_X19, 2, bits(code, 0, 5));
    case 0x40 ... 0x7f: /* save_fplr */
        return saved_at(CP_ARM64_FP, 2, bits(code, 0, 6));
    case 0x80 ... 0xbf: /* save_fplr_x */
        return pushed(CP_ARM64_FP, 2, bits(code, 0, 6) + 1);
    case 0xc0 ... 0xde:
        return decode_two_bytes(extend(codes, code, 1));
    case 0xe0: /* alloc_l */
        return allocated(extend(codes, 0, 3));
    case 0xe1: /* set_fp */
        return (struct step){.kind = FROM_FP};
    case 0xe2: /* add_fp */
        return (struct step){.kind = FROM_FP, .offset = extend(codes, 0, 1) * CP_POINTER_SIZE};
    case 0xe3: /* nop */
    case 0xfc: /* pac_sign_lr: every return address is stripped anyway */
        return (struct step){0};
    case 0xe4:
        return (struct step){.kind = END};
    case 0xe5:
        return (struct step){.kind = END_OF_SCOPE};
    case 0xe6:
        return (struct step){.kind = NEXT_PAIR};
    default:
        codes->failed = true;
        return (struct step){.kind = END};
    }
}

/* How many instructions a sequence stands for, without its return. `last` is the last of them. */
static uint32_t count_steps(struct cp_cursor codes, struct step *last)
{
    for (uint32_t count = 0;; count++) {
        struct step step = decode(&codes);
        if (codes.failed || step.kind == END || step.kind == END_OF_SCOPE)
            return count;
        *last = step;
    }
}

/* The codes to act out: those from `start`, after `skipped` of them. */
struct sequence {
    uint32_t start, skipped;
    struct cp_range reloads; /* the instructions of an OSR method that come before them */
};

/* An OSR method takes over the frame of its first version, and describes that as an allocation
 * before its own prologue. Up to .NET 10 the code stands for no instruction. From 11 it stands for
 * all of these, with which the method gets its caller's registers back from that frame:
 *
 *     add x16, sp, #size          if the frame is large
 *     ldp x27, x28, [x16, #-16]   and so on, if the first version saved any
 *     ldp fp, lr, [fp]
 *
 * Those that have yet to run are left in `reloads`. */
static uint32_t steps_done(struct cp_memory *memory, uint64_t function, uint32_t length,
                           struct step first, uint32_t instructions, struct cp_range *reloads)
{
    static const uint32_t SUB_SP = 0xd10003ff;              /* sub sp, sp, #0 */
    static const uint32_t RELOAD_FRAME_RECORD = 0xa9407bbd; /* ldp fp, lr, [fp] */
    enum {
        SHIFT = 12 /* of a larger amount */
    };
    if (first.kind != ALLOCATE)
        return instructions;
    struct cp_reader reader = cp_reader_over(memory);
    uint32_t word = cp_read_u32(&reader, function);
    uint32_t amount = bits(word, 10, 12) << (bits(word, 22, 1) * SHIFT);
    bool allocates = (word & ~(bits(UINT32_MAX, 0, 13) << 10)) == SUB_SP && amount == first.release;
    if (reader.status || allocates)
        return instructions;

    for (uint32_t i = 0; i < length && i < RELOADS_MAX; i++) {
        uint64_t address = function + (uint64_t)i * WORD;
        if (cp_read_u32(&reader, address) != RELOAD_FRAME_RECORD)
            continue;
        if (instructions > i)
            return instructions - i;
        *reloads = (struct cp_range){function + (uint64_t)instructions * WORD, address + WORD};
        return 1;
    }
    return instructions + 1;
}

/* Only fp and lr are needed to go on. The other registers become unknown. */
static void finish_reloads(struct cp_reader *reader, struct cp_range reloads,
                           struct cp_registers *registers)
{
    for (uint64_t at = reloads.start; at < reloads.end; at += WORD) {
        struct cp_arm64_access access;
        if (!cp_arm64_access_of(cp_read_u32(reader, at), &access) || access.is_vector ||
            access.data[0] == CP_ARM64_FP)
            continue;
        for (unsigned i = 0; i < access.count; i++)
            registers->known &= ~CP_REGISTER_BIT(access.data[i]);
    }
    uint64_t record = registers->value[CP_ARM64_FP];
    if (!cp_register_known(registers, CP_ARM64_FP))
        cp_reader_reject(reader, reloads.start);
    cp_register_load(registers, CP_ARM64_FP, reader, record);
    cp_register_load(registers, CP_ARM64_LR, reader, record + CP_POINTER_SIZE);
}

/* The epilogue that starts last at or before the instruction. They are listed in order. */
static bool find_epilogue(struct cp_reader *reader, const struct header *header,
                          uint32_t instruction, uint32_t *start, uint32_t *first_code)
{
    uint32_t low = 0, high = header->epilogue_count;
    while (low < high) {
        uint32_t middle = low + (high - low) / 2;
        uint32_t word = cp_read_u32(reader, header->epilogues + (uint64_t)middle * WORD);
        if (bits(word, 0, 18) > instruction) {
            high = middle;
        } else {
            low = middle + 1;
            *start = bits(word, 0, 18);
            *first_code = bits(word, 22, 10);
        }
    }
    return low > 0;
}

static struct sequence find_sequence(struct cp_reader *reader, const struct header *header,
                                     struct cp_span codes, uint64_t function, uint32_t instruction,
                                     bool interrupted)
{
    struct step last = {0};
    uint32_t prologue = count_steps(cp_cursor_at(codes, 0), &last);
    /* A prologue may make a call, to probe the stack. */
    if (instruction < prologue + RELOADS_MAX) {
        struct cp_range reloads = {0};
        uint32_t done =
            steps_done(reader->memory, function, header->length, last, instruction, &reloads);
        if (done < prologue || cp_range_size(reloads))
            return (struct sequence){0, prologue - done, reloads};
    }

    uint32_t start = 0, first_code = header->last_epilogue;
    if (!interrupted || !(header->ends_in_epilogue ||
                          find_epilogue(reader, header, instruction, &start, &first_code)))
        return (struct sequence){0};
    uint32_t size = count_steps(cp_cursor_at(codes, first_code), &last) + 1;
    if (header->ends_in_epilogue)
        start = header->length - size;
    bool is_inside = instruction >= start && instruction - start < size;
    return is_inside ? (struct sequence){.start = first_code, .skipped = instruction - start}
                     : (struct sequence){0};
}

static void restore(struct cp_reader *reader, struct step step, unsigned more_pairs,
                    struct cp_registers *registers)
{
    uint64_t sp = registers->value[CP_ARM64_SP], place = sp + step.offset;
    unsigned end = step.count ? step.first + step.count + 2 * more_pairs : 0;
    if (end > CP_ARM64_LR + 1)
        cp_reader_reject(reader, sp);
    for (unsigned number = step.first; number < end && !reader->status; number++) {
        cp_register_load(registers, number, reader, place);
        place += CP_POINTER_SIZE;
    }
    if (step.with_lr)
        cp_register_load(registers, CP_ARM64_LR, reader, place);
    cp_register_set(registers, CP_ARM64_SP, sp + step.release, 0);
}

static void act_out(struct cp_reader *reader, struct cp_cursor *codes,
                    struct cp_registers *registers)
{
    unsigned more_pairs = 0;
    for (struct step step; (step = decode(codes)).kind != END && !codes->failed;) {
        if (step.kind == FROM_FP) {
            if (!cp_register_known(registers, CP_ARM64_FP))
                cp_reader_reject(reader, registers->value[CP_ARM64_PC]);
            cp_register_set(registers, CP_ARM64_SP, registers->value[CP_ARM64_FP] - step.offset, 0);
        } else if (step.kind == RESTORE || step.kind == ALLOCATE) {
            restore(reader, step, more_pairs, registers);
        }
        more_pairs = step.kind == NEXT_PAIR ? more_pairs + 1 : 0;
    }
}

void cp_arm64_unwind_by_codes(struct cp_reader *reader, const struct cp_unwind_function *function,
                              bool interrupted, struct cp_registers *registers)
{
    uint64_t pc = registers->value[CP_ARM64_PC];
    if (!cp_range_contains(function->code, interrupted ? pc : pc - 1))
        cp_reader_reject(reader, pc);
    struct header header = read_header(reader, function->unwind_info);
    uint8_t buffer[CODE_WORDS_MAX * WORD];
    struct cp_span bytes = {buffer, header.codes.end - header.codes.start};
    if (bytes.size)
        cp_read_bytes(reader, header.codes.start, buffer, bytes.size);
    if (reader->status)
        return;

    uint32_t instruction = (uint32_t)((pc - function->code.start) / CP_ARM64_INSTRUCTION_SIZE);
    struct sequence sequence =
        find_sequence(reader, &header, bytes, function->code.start, instruction, interrupted);
    struct cp_cursor codes = cp_cursor_at(bytes, sequence.start);
    for (uint32_t i = 0; i < sequence.skipped; i++)
        decode(&codes);
    if (cp_range_size(sequence.reloads))
        finish_reloads(reader, sequence.reloads, registers);
    act_out(reader, &codes, registers);
    if (codes.failed)
        cp_reader_reject(reader, function->unwind_info);
    cp_arm64_return(reader, registers);
}

uint64_t cp_arm64_unwind_info_end(struct cp_reader *reader, uint64_t unwind_info)
{
    /* CoreCLR leaves room for a handler's address whether or not the header names one. */
    return read_header(reader, unwind_info).codes.end + WORD;
}

bool cp_arm64_continues_function(struct cp_reader *reader, uint64_t unwind_info)
{
    uint8_t first = cp_read_u8(reader, read_header(reader, unwind_info).codes.start);
    struct cp_cursor codes = cp_cursor_at((struct cp_span){&first, 1}, 0);
    return decode(&codes).kind == END_OF_SCOPE;
}
