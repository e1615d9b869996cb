/* arm64's unwind codes and CoreCLR's stubs, at every instruction. A model of the CPU runs each
 * prologue forwards, and wherever it stops the unwinder must find the state at the entry. */
#include "unit.h"

#include "arch/arm64.h"
#include "coreclr/faults.h"

enum {
    FP = CP_ARM64_FP,
    LR = CP_ARM64_LR,
    SP = CP_ARM64_SP,
    PC = CP_ARM64_PC,

    UNWIND_DATA = 0x100,
    CODE = 0x800,
    CONTEXT = 0x1000,
    RETURN_ADDRESS = 0x7770,
    ENTRY_SP = 0x1f000,
    SPACE_SIZE = 0x20000,
    STEP_MAX = 16,
};

static const uint64_t SIGNATURE = UINT64_C(0x5a) << 48;

static uint8_t space[SPACE_SIZE];

static cp_status read_space(CP_UNUSED struct cp_memory *memory, uint64_t address, void *buffer,
                            size_t size, size_t *done)
{
    *done = address < SPACE_SIZE ? cp_min(size, SPACE_SIZE - address) : 0;
    if (*done)
        memcpy(buffer, space + address, *done);
    return *done == size ? CLRPEEK_OK : CLRPEEK_UNMAPPED;
}

static struct cp_memory memory = {read_space};

static struct cp_registers at_entry(void)
{
    struct cp_registers registers = {0};
    for (unsigned i = 0; i <= FP; i++)
        cp_register_set(&registers, i, 0xa000 + i, 0);
    cp_register_set(&registers, LR, RETURN_ADDRESS, 0);
    cp_register_set(&registers, SP, ENTRY_SP, 0);
    cp_register_set(&registers, PC, CODE, 0);
    return registers;
}

static void assert_is_caller(const struct cp_registers *caller, uint64_t sp)
{
    struct cp_registers entry = at_entry();
    assert_int_equal(caller->value[PC], RETURN_ADDRESS);
    assert_int_equal(caller->value[SP], sp);
    for (unsigned i = CP_X19; i <= FP; i++) {
        assert_true(cp_register_known(caller, i));
        assert_int_equal(caller->value[i], entry.value[i]);
    }
    assert_false(cp_register_known(caller, CP_X0) || cp_register_known(caller, LR));
}

static cp_status unwind(struct cp_registers *registers, unsigned length, bool interrupted)
{
    struct cp_reader reader = cp_reader_over(&memory);
    struct cp_unwind_function function = {{CODE, CODE + 4 * length}, UNWIND_DATA, 0};
    cp_arm64_unwind_by_codes(&reader, &function, interrupted, registers);
    return reader.status;
}

/* An instruction of a prologue, and its unwind code. */
struct instruction {
    unsigned lowers_sp;
    unsigned stored[2], count, offset;
    bool sets_fp, signs; /* fp becomes sp plus `offset` */
    uint8_t code[4];
    unsigned code_size;
};

struct prologue {
    struct instruction items[STEP_MAX];
    unsigned count;
};

static void add(struct prologue *prologue, struct instruction instruction, uint32_t code,
                unsigned size)
{
    for (unsigned i = 0; i < size; i++)
        instruction.code[i] = (uint8_t)(code >> 8 * (size - 1 - i));
    instruction.code_size = size;
    prologue->items[prologue->count++] = instruction;
}

static void add_allocation(struct prologue *prologue, unsigned size)
{
    struct instruction lower = {.lowers_sp = size};
    if (size < 512)
        add(prologue, lower, size / 16, 1);
    else if (size < 32768)
        add(prologue, lower, 0xc000 | size / 16, 2);
    else
        add(prologue, lower, 0xe0000000 | size / 16, 4);
}

static unsigned pick(uint64_t *seed, unsigned count)
{
    return (unsigned)(next_random(seed) % count);
}

/* The first store lowers sp for all of them. Returns the offset that follows it. */
static unsigned add_first_store(struct prologue *prologue, uint64_t *seed, unsigned size,
                                unsigned *next)
{
    struct instruction store = {.lowers_sp = size, .stored = {19, 20}, .count = 2};
    switch (pick(seed, 4)) {
    case 0:
        add(prologue, store, 0x20 | size / 8, 1);
        break;
    case 1:
        add(prologue, store, 0xcc00 | (size / 8 - 1), 2);
        break;
    case 2:
        store.count = 1;
        add(prologue, store, 0xd400 | (size / 8 - 1), 2);
        break;
    default: /* d8 and d9 */
        store.count = 0;
        add(prologue, store, 0xda00 | (size / 8 - 1), 2);
    }
    *next = 19 + store.count;
    return store.count == 1 ? 8 : 16;
}

static struct prologue random_prologue(uint64_t *seed)
{
    struct prologue prologue = {0};
    if (pick(seed, 2))
        add(&prologue, (struct instruction){.signs = true}, 0xfc, 1);
    unsigned next, offset = add_first_store(&prologue, seed, 128, &next);
    bool follows_pair = next == 21;
    for (unsigned last = 20 + pick(seed, 11); next <= last;) {
        struct instruction store = {.stored = {next, next + 1}, .offset = offset};
        store.count = next == FP || (next < 28 && pick(seed, 4)) ? 2 : 1;
        if (store.count == 2 && follows_pair)
            add(&prologue, store, 0xe6, 1);
        else
            add(&prologue, store,
                (store.count == 2 ? 0xc800 : 0xd000) | (next - 19) << 6 | offset / 8, 2);
        follows_pair = store.count == 2;
        next += store.count;
        offset += 8 * store.count;
    }
    struct instruction frame = {.stored = {FP, LR}, .count = 2};
    if (next <= FP && pick(seed, 2)) {
        frame.lowers_sp = 16 + 16 * pick(seed, 32);
        add(&prologue, frame, 0x80 | (frame.lowers_sp / 8 - 1), 1);
    } else {
        add(&prologue, (struct instruction){0}, 0xe3, 1);
        add_allocation(&prologue, 64 + (16U << pick(seed, 13)));
        frame.offset = 8 * pick(seed, 6);
        if (next <= FP)
            add(&prologue, frame, 0x40 | frame.offset / 8, 1);
    }
    struct instruction set_fp = {.sets_fp = true, .offset = frame.offset};
    if (pick(seed, 4)) /* a funclet has none */
        add(&prologue, set_fp, frame.offset ? 0xe200 | frame.offset / 8 : 0xe1,
            frame.offset ? 2 : 1);
    return prologue;
}

/* Each register is destroyed as soon as it is saved. */
static void run(const struct instruction *instruction, uint64_t *value)
{
    value[SP] -= instruction->lowers_sp;
    for (size_t i = 0; i < instruction->count; i++) {
        memcpy(space + value[SP] + instruction->offset + 8 * i, &value[instruction->stored[i]], 8);
        value[instruction->stored[i]] = 0xbad;
    }
    if (instruction->sets_fp)
        value[FP] = value[SP] + instruction->offset;
    value[LR] ^= instruction->signs ? SIGNATURE : 0;
}

/* Each slot is destroyed as soon as it is loaded. */
static void run_back(const struct instruction *instruction, uint64_t *value)
{
    if (instruction->sets_fp)
        value[SP] = value[FP] - instruction->offset;
    for (size_t i = 0; i < instruction->count; i++) {
        uint8_t *slot = space + value[SP] + instruction->offset + 8 * i;
        memcpy(&value[instruction->stored[i]], slot, 8);
        memset(slot, 0xbb, 8);
    }
    value[SP] += instruction->lowers_sp;
    value[LR] ^= instruction->signs ? SIGNATURE : 0;
}

static void put_word(uint64_t address, uint32_t word)
{
    memcpy(space + address, &word, sizeof(word));
}

/* The function is its prologue, then `epilogues` times a body of one instruction and an epilogue.
 * All share their codes. Returns its length. */
static unsigned write_function(const struct prologue *prologue, unsigned epilogues, bool is_short)
{
    unsigned length = prologue->count + epilogues * (prologue->count + 2), words = 8;
    uint64_t at = UNWIND_DATA;
    if (is_short) {
        put_word(at, length | 1U << 21 | words << 27);
    } else if (epilogues < 32) {
        put_word(at, length | epilogues << 22 | words << 27);
    } else {
        put_word(at, length);
        put_word(at += 4, epilogues | words << 16);
    }
    for (unsigned i = 0; i < epilogues && !is_short; i++)
        put_word(at += 4, prologue->count + 1 + i * (prologue->count + 2));
    memset(space + (at += 4), 0xe4, 4 * (size_t)words);
    struct cp_reader reader = cp_reader_over(&memory);
    assert_int_equal(cp_arm64_unwind_info_end(&reader, UNWIND_DATA), at + 4 * (size_t)words + 4);
    for (unsigned i = prologue->count; i-- > 0; at += prologue->items[i].code_size)
        memcpy(space + at, prologue->items[i].code, prologue->items[i].code_size);
    return length;
}

static void check_here(struct cp_registers registers, unsigned instruction, unsigned length,
                       bool interrupted)
{
    registers.value[PC] = CODE + 4 * (uint64_t)instruction;
    assert_int_equal(unwind(&registers, length, interrupted), CLRPEEK_OK);
    assert_is_caller(&registers, ENTRY_SP);
}

TEST(codes_give_the_caller_at_every_instruction)
{
    uint64_t seed = 1;
    for (unsigned round = 0; round < 3000; round++) {
        struct prologue prologue = random_prologue(&seed);
        unsigned count = prologue.count, epilogues = round % 3 ? 1 + pick(&seed, 40) : 1;
        unsigned length = write_function(&prologue, epilogues, round % 3 == 0);
        struct cp_registers registers = at_entry();
        for (unsigned i = 0; i < count; i++) {
            check_here(registers, i, length, true);
            run(&prologue.items[i], registers.value);
        }
        unsigned body = count + pick(&seed, epilogues) * (count + 2);
        if (prologue.items[count - 1].sets_fp)
            registers.value[SP] -= 160; /* as localloc does */
        check_here(registers, body, length, true);
        check_here(registers, body + 1, length, false);
        for (unsigned i = 0; i <= count; i++) {
            check_here(registers, body + 1 + i, length, true);
            if (i < count)
                run_back(&prologue.items[count - 1 - i], registers.value);
        }
    }
}

static void write_codes(unsigned length, const char *codes, size_t size)
{
    put_word(UNWIND_DATA, length | 2U << 27);
    memset(space + UNWIND_DATA + 4, 0xe4, 8);
    memcpy(space + UNWIND_DATA + 4, codes, size);
}

static const struct instruction PUSH_FRAME = {.lowers_sp = 32, .stored = {FP, LR}, .count = 2};
static const struct instruction SET_FP = {.sets_fp = true};

TEST(an_allocation_that_comes_first_may_be_the_frame_that_osr_takes_over)
{
    static const struct {
        uint32_t first_instruction;
        unsigned before_push, taken_over;
    } cases[] = {
        {0xa9be7bfd, 0, 48}, /* stp fp, lr, [sp, #-32]! */
        {0xd100c3ff, 1, 0},  /* sub sp, sp, #48 */
    };
    write_codes(9, "\xe1\x83\x03", 3);
    for (size_t i = 0; i < CP_COUNT_OF(cases); i++) {
        put_word(CODE, cases[i].first_instruction);
        struct cp_registers registers = at_entry();
        registers.value[SP] -= cases[i].taken_over;
        check_here(registers, 0, 9, true);
        registers.value[SP] = ENTRY_SP - 48;
        check_here(registers, cases[i].before_push, 9, true);
        run(&PUSH_FRAME, registers.value);
        check_here(registers, cases[i].before_push + 1, 9, true);
        run(&SET_FP, registers.value);
        check_here(registers, cases[i].before_push + 2, 9, true);
    }
}

TEST(osr_gets_its_caller_back_from_the_frame_that_it_takes_over)
{
    static const uint32_t RELOADS[] = {
        0x9100c3f0, /* add x16, sp, #48 */
        0xa97f5213, /* ldp x19, x20, [x16, #-16] */
        0xa9407bbd, /* ldp fp, lr, [fp] */
    };
    const struct instruction first_frame = {.lowers_sp = 48, .stored = {FP, LR}, .count = 2};
    for (unsigned count = 1; count <= CP_COUNT_OF(RELOADS); count++) {
        write_codes(9, "\xe1\x83\x03", 3);
        memcpy(space + CODE, &RELOADS[CP_COUNT_OF(RELOADS) - count], count * sizeof(*RELOADS));
        struct cp_registers registers = at_entry();
        run(&first_frame, registers.value);
        run(&SET_FP, registers.value);
        registers.value[LR] = 0x5550; /* in the first version */
        for (unsigned done = 0; done < count; done++) {
            struct cp_registers caller = registers;
            caller.value[PC] = CODE + 4 * done;
            assert_int_equal(unwind(&caller, 9, true), CLRPEEK_OK);
            assert_int_equal(cp_register_known(&caller, CP_X19), done == count - 1);
            caller.known |= CP_REGISTER_BIT(CP_X19) | CP_REGISTER_BIT(CP_X19 + 1);
            assert_is_caller(&caller, ENTRY_SP);
        }
        registers = at_entry();
        registers.value[SP] -= first_frame.lowers_sp;
        check_here(registers, count, 9, true);
        run(&PUSH_FRAME, registers.value);
        check_here(registers, count + 1, 9, true);
        run(&SET_FP, registers.value);
        check_here(registers, count + 2, 9, true);
    }
}

TEST(a_further_piece_of_a_function_has_no_prologue_of_its_own)
{
    struct cp_reader reader = cp_reader_over(&memory);
    struct cp_registers registers = at_entry();
    run(&PUSH_FRAME, registers.value);
    run(&SET_FP, registers.value);
    write_codes(9, "\xe5\xe1\x83", 3);
    check_here(registers, 0, 9, true);
    assert_true(cp_arm64_continues_function(&reader, UNWIND_DATA));
    write_codes(9, "\xe1\x83", 2);
    assert_false(cp_arm64_continues_function(&reader, UNWIND_DATA));
}

TEST(bad_codes_and_missing_registers_are_refused)
{
    static const char *const damaged[] = {
        "\xe8",                             /* a trap frame */
        "\xe3\xe3\xe3\xe3\xe3\xe3\xe3\xe3", /* no end */
        "\xcb\xc1",                         /* x34 and x35 */
        "\xe6\x41",                         /* a pair after lr */
    };
    for (size_t i = 0; i < CP_COUNT_OF(damaged); i++) {
        struct cp_registers registers = at_entry();
        registers.value[PC] += 40;
        write_codes(20, damaged[i], strlen(damaged[i]));
        assert_int_equal(unwind(&registers, 20, true), CLRPEEK_CORRUPT);
    }
    static const unsigned needed[] = {FP, LR};
    write_codes(20, "\xe1", 1);
    for (size_t i = 0; i < CP_COUNT_OF(needed); i++) {
        struct cp_registers registers = at_entry();
        registers.value[PC] += 40;
        registers.known &= ~CP_REGISTER_BIT(needed[i]);
        assert_int_equal(unwind(&registers, 20, true), CLRPEEK_CORRUPT);
    }
}

/* ---- The runtime's stubs, as .NET 11 has them ---- */

static struct cp_clr *runtime_with(const uint32_t *code, size_t size)
{
    static struct cp_source source = {.cpu = &cp_cpu_arm64};
    static struct cp_snapshot snapshot = {.memory = {read_space}};
    static struct cp_clr clr = {.runtime = {.source = &source, .snapshot = &snapshot}};
    const struct cp_layout_version *version;
    assert_int_equal(cp_clr_layout_find_version(11, &version, NULL), CLRPEEK_OK);
    assert_int_equal(cp_clr_layout_build(version, "arm64", (struct cp_span){0},
                                         &(struct cp_descriptor){0}, &clr.layout, NULL),
                     CLRPEEK_OK);
    memset(space, 0, sizeof(space));
    memcpy(space + CODE, code, size);
    return &clr;
}

static const uint32_t HIJACK_STUB[] = {
    0xa9b37bfd, 0x910003fd, 0xa90153f3, 0xa9025bf5, 0xa90363f7, 0xa9046bf9, 0xa90573fb,
    0xa90607e0, 0xf9003be2, 0xad0407e0, 0xad050fe2, 0x910003e0, 0x94000ed4, 0xa94607e0,
    0xf9403be2, 0xad4407e0, 0xad450fe2, 0xa94153f3, 0xa9425bf5, 0xa94363f7, 0xa9446bf9,
    0xa94573fb, 0xf94063f0, 0xa8cd7bfd, 0xb4000050, 0xdac1121e, 0xd65f03c0,
};

TEST(the_hijack_stub_is_found_from_each_of_its_instructions_alone)
{
    struct cp_clr *clr = runtime_with(HIJACK_STUB, sizeof(HIJACK_STUB));
    for (uint64_t pc = CODE - 16; pc < CODE + sizeof(HIJACK_STUB) + 16; pc += 4)
        assert_int_equal(cp_clr_stubs_arm64.find_hijack(&memory, pc),
                         pc - CODE < sizeof(HIJACK_STUB) ? CODE : 0);

    /* After the frame is popped. */
    struct cp_registers callee = at_entry();
    callee.value[LR] |= SIGNATURE;
    for (size_t left = 1; left <= 3; left++) {
        struct cp_clr_position caller;
        callee.value[PC] = CODE + sizeof(HIJACK_STUB) - 4 * left;
        assert_true(cp_clr_stubs_arm64.correct_rules(clr, &callee, &caller));
        assert_is_caller(&caller.registers, ENTRY_SP);
    }
}

TEST(the_epilogue_of_a_transition_block_is_acted_out)
{
    static const uint32_t CODE_WORDS[] = {
        0x910203ff,                                                 /* add sp, sp, #128 */
        0xa94153f3, 0xa9425bf5, 0xa94363f7, 0xa9446bf9, 0xa94573fb, /* ldp x19, x20 ... x28 */
        0xa8cb7bfd,                                                 /* ldp fp, lr, [sp], #176 */
        0xd61f0120,                                                 /* br x9 */
    };
    struct cp_clr *clr = runtime_with(CODE_WORDS, sizeof(CODE_WORDS));
    struct instruction stores[6] = {{.lowers_sp = 176, .stored = {FP, LR}, .count = 2}};
    struct cp_registers callee = at_entry();
    for (unsigned i = 0; i < CP_COUNT_OF(stores); i++) {
        if (i > 0)
            stores[i] = (struct instruction){
                .stored = {17 + 2 * i, 18 + 2 * i}, .count = 2, .offset = 16 * i};
        run(&stores[i], callee.value);
    }
    struct cp_clr_position caller;
    assert_false(cp_clr_stubs_arm64.correct_rules(clr, &callee, &caller));
    for (unsigned i = 1; i < CP_COUNT_OF(CODE_WORDS); i++) {
        callee.value[PC] += 4;
        assert_true(cp_clr_stubs_arm64.correct_rules(clr, &callee, &caller));
        assert_is_caller(&caller.registers, ENTRY_SP);
        assert_false(caller.interrupted);
        if (i <= CP_COUNT_OF(stores))
            run_back(&stores[i % CP_COUNT_OF(stores)], callee.value);
    }
}

TEST(a_context_that_is_being_resumed_is_the_caller)
{
    static const uint32_t CODE_WORDS[] = {
        0xa949ce12, 0xa94ad614, 0xa94bde16, 0xa94ce618, 0xa94dee1a, 0xf940761c, /* x18 to x28 */
        0x360000f1, 0xb9400611, 0xd51b4211,                                     /* the flags */
        0xa94f7a1d, 0xa9504610, 0x9100021f, 0xd61f0220, /* fp and lr, x16 and x17, sp, pc */
    };
    struct cp_clr *clr = runtime_with(CODE_WORDS, sizeof(CODE_WORDS));
    struct cp_registers saved = at_entry();
    saved.value[PC] = RETURN_ADDRESS;
    memcpy(space + CONTEXT + 8, saved.value, sizeof(saved.value));
    for (size_t i = 0; i < CP_COUNT_OF(CODE_WORDS); i++) {
        bool has_loaded = i + 2 >= CP_COUNT_OF(CODE_WORDS);
        struct cp_registers callee = at_entry();
        callee.value[PC] = CODE + 4 * i;
        callee.value[SP] -= i + 1 < CP_COUNT_OF(CODE_WORDS) ? 4096 : 0;
        callee.value[FP] += !has_loaded;
        callee.value[16] = has_loaded ? ENTRY_SP : CONTEXT;
        callee.value[17] = has_loaded ? RETURN_ADDRESS : 0;
        struct cp_clr_position caller;
        assert_true(cp_clr_stubs_arm64.correct_rules(clr, &callee, &caller));
        assert_true(caller.interrupted);
        caller.registers.known &= ~CP_REGISTER_BIT(LR);
        assert_is_caller(&caller.registers, ENTRY_SP);
    }
}

TEST(the_link_of_a_fault_is_taken_only_from_a_copy_that_the_handler_has_made)
{
    enum {
        BARRIER = 0x900,
        MADE_UP = ENTRY_SP - 144,
        COPY = MADE_UP - 1024
    };
    static const uint32_t WRAPPER[] = {0xa9407bfd, 0x910243ff};
    struct cp_clr *clr = runtime_with(WRAPPER, sizeof(WRAPPER));
    struct cp_sampling sampling = {.lasting_code = {read_space}};
    clr->runtime.snapshot->sampling = &sampling;
    struct cp_registers saved = at_entry();
    saved.value[PC] = RETURN_ADDRESS - 4;
    memcpy(space + COPY + 8, saved.value, sizeof(saved.value));
    memcpy(space + MADE_UP, &saved.value[FP], 8);
    for (unsigned depth = 0; depth < 8; depth++) {
        struct cp_clr_position callee = {.registers = at_entry(), .depth = depth};
        callee.registers.value[SP] = MADE_UP;
        struct cp_registers faulted = at_entry();
        cp_register_set(&faulted, PC, BARRIER, MADE_UP + 8);
        faulted.value[LR] = BARRIER;
        assert_true(cp_clr_recover_fault(clr, &callee, &faulted));
        assert_int_equal(cp_register_known(&faulted, LR), depth > 4);
        assert_int_equal(faulted.value[LR], depth > 4 ? RETURN_ADDRESS : BARRIER);
    }
    clr->runtime.snapshot->sampling = NULL;
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(codes_give_the_caller_at_every_instruction),
        cmocka_unit_test(an_allocation_that_comes_first_may_be_the_frame_that_osr_takes_over),
        cmocka_unit_test(osr_gets_its_caller_back_from_the_frame_that_it_takes_over),
        cmocka_unit_test(a_further_piece_of_a_function_has_no_prologue_of_its_own),
        cmocka_unit_test(bad_codes_and_missing_registers_are_refused),
        cmocka_unit_test(the_hijack_stub_is_found_from_each_of_its_instructions_alone),
        cmocka_unit_test(the_epilogue_of_a_transition_block_is_acted_out),
        cmocka_unit_test(a_context_that_is_being_resumed_is_the_caller),
        cmocka_unit_test(the_link_of_a_fault_is_taken_only_from_a_copy_that_the_handler_has_made),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
