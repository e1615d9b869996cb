/* Mono's code on arm64: each instruction of the frames that it builds, and the ways in which GCC
 * reaches its variables. */
#include <dwarf.h>

#include "arch/arm64.h"
#include "mono/operands.h"
#include "mono/unwind/cpu.h"
#include "mono/unwind/program.h"
#include "unit.h"

enum {
    CALL = 0x100, /* a `bl`, which the code under test returns after */
    PROGRAM = 0x200,
    CODE = 0x400,
    DATA = 0x1000,
    CALLER_SP = 0x3000,
    CALLER_FP = CALLER_SP + 0x40,
    JUNK = 0x777,
};

static uint8_t bytes[0x4000];

static cp_status read_bytes(CP_UNUSED struct cp_memory *memory, uint64_t address, void *buffer,
                            size_t size, size_t *done)
{
    *done = address < sizeof(bytes) ? cp_min(size, sizeof(bytes) - address) : 0;
    if (*done)
        memcpy(buffer, bytes + address, *done);
    return *done == size ? CLRPEEK_OK : CLRPEEK_UNMAPPED;
}

static struct cp_memory memory = {read_bytes};

static void put(uint64_t address, uint64_t value, size_t size)
{
    memcpy(bytes + address, &value, size);
}

static bool is_any_code(CP_UNUSED void *context, CP_UNUSED uint64_t address)
{
    return true;
}

/* An instruction, and the state just before it. */
struct line {
    uint32_t word;
    unsigned depth; /* of sp, below the caller's */
    enum {
        IN_CPU, /* the caller's fp and the return address */
        IN_BOTH,
        IN_FRAME,
        FP_LENT, /* and fp is a handler's */
    } record;
};

static struct cp_registers stop_at(const struct line *lines, size_t count, size_t index,
                                   uint64_t size)
{
    memset(bytes, 0, sizeof(bytes));
    put(CALL, 0x94000000, 4);
    for (size_t i = 0; i < count; i++)
        put(CODE + 4 * i, lines[i].word, 4);
    const struct line *line = &lines[index];
    if (line->record != IN_CPU) {
        put(CALLER_SP - size, CALLER_FP, 8);
        put(CALLER_SP - size + 8, CALL + 4, 8);
    }
    struct cp_registers registers = {0};
    bool is_in_cpu = line->record <= IN_BOTH;
    uint64_t own_fp = line->record == FP_LENT ? JUNK : CALLER_SP - size;
    cp_register_set(&registers, 16, size, 0);
    cp_register_set(&registers, CP_ARM64_FP, is_in_cpu ? CALLER_FP : own_fp, 0);
    cp_register_set(&registers, CP_ARM64_LR, is_in_cpu ? CALL + 4 : JUNK, 0);
    cp_register_set(&registers, CP_ARM64_SP, CALLER_SP - line->depth, 0);
    cp_register_set(&registers, CP_ARM64_PC, CODE + 4 * index, 0);
    return registers;
}

/* A method's program describes the frame from instruction `stored` on. A stub, for which that is 0,
 * has none. */
static void assert_each_unwinds(const struct line *lines, size_t count, unsigned size,
                                uint8_t stored)
{
    struct cp_layout layout;
    assert_int_equal(cp_mono_layout_build("6.8.0", "arm64", &layout, NULL), CLRPEEK_OK);
    for (size_t i = 0; i < count; i++) {
        struct cp_mono_position at = {stop_at(lines, count, i, size), .interrupted = true};
        struct cp_layout_reader reader = layout_reader(&layout, &memory);
        const uint8_t program[] = {DW_CFA_def_cfa,
                                   CP_ARM64_SP,
                                   0,
                                   (uint8_t)(DW_CFA_advance_loc + 4 * stored),
                                   DW_CFA_def_cfa_offset,
                                   0x80 | (size & 0x7f),
                                   (uint8_t)(size >> 7),
                                   DW_CFA_offset + CP_ARM64_FP,
                                   (uint8_t)(size / 8),
                                   DW_CFA_offset + CP_ARM64_LR,
                                   (uint8_t)(size / 8 - 1),
                                   DW_CFA_advance_loc + 4,
                                   DW_CFA_def_cfa_register,
                                   CP_ARM64_FP};
        memcpy(bytes + PROGRAM, program, sizeof(program));
        const struct cp_mono_code code = {.range = {CODE, CODE + 4 * count},
                                          .program = {PROGRAM, PROGRAM + sizeof(program)}};
        if (stored)
            cp_mono_unwind(&cp_cpu_arm64, &reader.bytes, &code, true, &at.registers);
        else
            assert_true(cp_mono_cpu_of(&cp_cpu_arm64)
                            ->leave_stub(reader,
                                         &(struct cp_mono_callers){.could_be_code = is_any_code},
                                         &at));
        assert_true(layout_ok(&reader));
        assert_int_equal(at.registers.value[CP_ARM64_PC], CALL + 4);
        assert_int_equal(at.registers.value[CP_ARM64_SP], CALLER_SP);
        assert_int_equal(at.registers.value[CP_ARM64_FP], CALLER_FP);
    }
}

TEST(method_with_a_small_frame)
{
    static const struct line lines[] = {
        {0xa9be7bfd, 0, IN_CPU},    /* stp x29, x30, [sp, #-32]! */
        {0x910003fd, 32, IN_BOTH},  /* mov x29, sp */
        {0x9100023f, 32, IN_FRAME}, /* mov sp, x17 */
        {0x91000610, 96, IN_FRAME}, /* add x16, x16, #1 */
        {0x910003bf, 96, IN_FRAME}, /* mov sp, x29 */
        {0xa8c27bfd, 32, IN_FRAME}, /* ldp x29, x30, [sp], #32 */
        {0xd65f03c0, 0, IN_CPU},    /* ret */
        {0xaa1103e1, 96, IN_FRAME}, /* mov x1, x17 */
    };
    assert_each_unwinds(lines, CP_COUNT_OF(lines), 32, 1);
}

TEST(method_with_a_large_frame)
{
    static const struct line lines[] = {
        {0xd2806410, 0, IN_CPU},     /* movz x16, #800 */
        {0x910003f1, 0, IN_CPU},     /* mov x17, sp */
        {0xcb100231, 0, IN_CPU},     /* sub x17, x17, x16 */
        {0x9100023f, 0, IN_CPU},     /* mov sp, x17 */
        {0xa9007bfd, 800, IN_CPU},   /* stp x29, x30, [sp] */
        {0x910003fd, 800, IN_BOTH},  /* mov x29, sp */
        {0x910003bf, 800, IN_FRAME}, /* mov sp, x29 */
        {0xa9407bfd, 800, IN_FRAME}, /* ldp x29, x30, [sp] */
        {0xd2806410, 800, IN_BOTH},  /* movz x16, #800 */
        {0x910003f1, 800, IN_BOTH},  /* mov x17, sp */
        {0x8b100231, 800, IN_BOTH},  /* add x17, x17, x16 */
        {0x9100023f, 800, IN_BOTH},  /* mov sp, x17 */
        {0xd65f03c0, 0, IN_CPU},     /* ret */
        {0x910003bf, 800, IN_FRAME}, /* mov sp, x29 */
        {0xa9407bfd, 800, IN_FRAME}, /* ldp x29, x30, [sp] */
        {0x910003f1, 800, IN_BOTH},  /* mov x17, sp */
        {0x91040231, 800, IN_BOTH},  /* add x17, x17, #256 */
        {0x91040231, 800, IN_BOTH},  /* add x17, x17, #256 */
        {0x9104823f, 800, IN_BOTH},  /* add sp, x17, #288 */
        {0xf9400610, 0, IN_CPU},     /* ldr x16, [x16, #8] */
        {0xd61f0200, 0, IN_CPU},     /* br x16 */
    };
    assert_each_unwinds(lines, CP_COUNT_OF(lines), 800, 5);
}

TEST(stub_that_calls_a_handler)
{
    static const struct line lines[] = {
        {0xa9aa7bfd, 0, IN_CPU},     /* stp x29, x30, [sp, #-352]! */
        {0x910003fd, 352, IN_BOTH},  /* mov x29, sp */
        {0xf940741d, 352, IN_FRAME}, /* ldr x29, [x0, #232] */
        {0xd63f0020, 352, FP_LENT},  /* blr x1 */
        {0xf9407ffd, 352, FP_LENT},  /* ldr x29, [sp, #248] */
        {0x910003bf, 352, IN_FRAME}, /* mov sp, x29 */
        {0xa8d67bfd, 352, IN_FRAME}, /* ldp x29, x30, [sp], #352 */
        {0xd65f03c0, 0, IN_CPU},     /* ret */
        {0xd2800031, 0, IN_CPU},     /* movz x17, #1 */
        {0xd61f0200, 0, IN_CPU},     /* br x16 */
    };
    assert_each_unwinds(lines, CP_COUNT_OF(lines), 352, 0);
}

TEST(stub_that_moves_sp)
{
    static const struct line lines[] = {
        {0xd10403ff, 0, IN_CPU},     /* sub sp, sp, #256 */
        {0xd10083ff, 256, IN_CPU},   /* sub sp, sp, #32 */
        {0xa9007bfd, 288, IN_CPU},   /* stp x29, x30, [sp] */
        {0x910003fd, 288, IN_BOTH},  /* mov x29, sp */
        {0x9100021f, 288, IN_FRAME}, /* mov sp, x16 */
        {0xd63f0200, 400, IN_FRAME}, /* blr x16 */
        {0x910003bf, 400, IN_FRAME}, /* mov sp, x29 */
        {0xa9407bfd, 288, IN_FRAME}, /* ldp x29, x30, [sp] */
        {0x910483ff, 288, IN_BOTH},  /* add sp, sp, #288 */
        {0xd65f03c0, 0, IN_CPU},     /* ret */
    };
    assert_each_unwinds(lines, CP_COUNT_OF(lines), 288, 0);
}

/* handle_signal_exception(). self_interrupt_thread() starts in much the same way. */
static const struct line HANDLER[] = {
    {0xa9be7bfd, 0, IN_CPU},     /* stp x29, x30, [sp, #-32]! */
    {0x910003fd, 32, IN_BOTH},   /* mov x29, sp */
    {0xd10c83ff, 32, IN_FRAME},  /* sub sp, sp, #800 */
    {0x94000100, 832, IN_FRAME}, /* bl mono_tls_get_jit_tls */
    {0xd2806202, 832, IN_FRAME}, /* movz x2, #784 */
    {0x910003e0, 832, IN_FRAME}, /* mov x0, sp */
    {0x94000100, 832, IN_FRAME}, /* bl memcpy */
    {0x910003e0, 832, IN_FRAME}, /* mov x0, sp */
    {0x94000100, 832, IN_FRAME}, /* bl mono_handle_exception */
    {0xd65f03c0, 832, IN_FRAME}, /* ret */
};

enum {
    COPIED = 7, /* the instruction at which the frame has its copy */
    FRAME_COPY = CALLER_SP - 832,
    THREAD_COPY = DATA + 96,
};

static void put_context(uint64_t context, uint64_t sp)
{
    put(context + 8 * (uint64_t)CP_ARM64_FP, CALLER_FP, 8);
    put(context + 8 * (uint64_t)CP_ARM64_LR, CALL + 4, 8);
    put(context + 8 * (uint64_t)CP_ARM64_SP, sp, 8);
}

static struct cp_registers seeming_caller(uint64_t pc)
{
    struct cp_registers caller = {0};
    cp_register_set(&caller, CP_ARM64_FP, CALLER_FP, 0);
    cp_register_set(&caller, CP_ARM64_SP, CALLER_SP, 0);
    cp_register_set(&caller, CP_ARM64_PC, pc, 0);
    return caller;
}

static struct cp_layout_reader new_reader(void)
{
    static struct cp_layout layout;
    assert_int_equal(cp_mono_layout_build("6.8.0", "arm64", &layout, NULL), CLRPEEK_OK);
    return layout_reader(&layout, &memory);
}

TEST(a_fault_or_an_abort_has_its_own_context_or_none)
{
    const struct cp_mono_cpu *generated = cp_mono_cpu_of(&cp_cpu_arm64);
    const struct cp_registers caller = seeming_caller(CALL + 4);
    struct cp_layout_reader reader = new_reader();
    for (uint64_t lowered = 0; lowered <= 32; lowered += 32) {
        for (size_t i = 0; i < CP_COUNT_OF(HANDLER); i++) {
            struct cp_mono_position at = {stop_at(HANDLER, CP_COUNT_OF(HANDLER), i, 32),
                                          .interrupted = true};
            assert_int_equal(generated->find_fault(reader, DATA, &at, &caller), 0);
            assert_true(generated->is_made_up(reader, &at, &caller, true));

            /* A sample has no thread's record, and an earlier fault may have left this. */
            put_context(FRAME_COPY, CALLER_SP + lowered);
            assert_int_equal(generated->find_fault(reader, 0, &at, &caller),
                             i >= COPIED ? FRAME_COPY : 0);
            if (i == COPIED) {
                at.interrupted = false;
                assert_int_equal(generated->find_fault(reader, 0, &at, &caller), 0);
            }

            put_context(THREAD_COPY, CALLER_SP + lowered);
            assert_int_equal(generated->find_fault(reader, DATA, &at, &caller), THREAD_COPY);
        }
    }
}

TEST(a_frame_with_room_for_a_context_needs_a_true_call)
{
    static const struct {
        uint32_t before, after;
        bool is_made_up;
    } returns[] = {
        {0x94000000, 0xd503201f, false}, /* bl */
        {0xd503201f, 0xd2801168, false}, /* the kernel's return from a signal handler */
        {0xd65f03c0, 0xa9be7bfd, true},  /* the start of a function */
        {0xd63f0020, 0xf9407ffd, true},  /* call_filter */
    };
    const struct cp_mono_cpu *generated = cp_mono_cpu_of(&cp_cpu_arm64);
    struct cp_mono_position at = {.registers = stop_at(HANDLER, CP_COUNT_OF(HANDLER), 9, 32)};
    struct cp_registers caller = seeming_caller(CALL + 4);
    for (size_t i = 0; i < CP_COUNT_OF(returns); i++) {
        put(CALL, returns[i].before, 4);
        put(CALL + 4, returns[i].after, 4);
        put(CALL + 8, 0xd4000001, 4); /* svc #0 */
        assert_int_equal(generated->is_made_up(new_reader(), &at, &caller, false),
                         returns[i].is_made_up);
    }
    caller = seeming_caller(0);
    assert_true(generated->is_made_up(new_reader(), &at, &caller, false));
}

TEST(a_small_frame_is_made_up_only_if_it_never_ends)
{
    struct line lines[] = {
        {0xa9bf7bfd, 0, IN_CPU},    /* stp x29, x30, [sp, #-16]! */
        {0x94000100, 16, IN_FRAME}, /* bl mono_thread_info_yield */
        {0, 16, IN_FRAME},
    };
    static const uint32_t ENDS[] = {0x17ffffff /* b .-4 */, 0x14000000 /* b . */,
                                    0xd65f03c0 /* ret */};
    const struct cp_registers caller = seeming_caller(CALL + 4);
    for (size_t end = 0; end < CP_COUNT_OF(ENDS); end++) {
        lines[2].word = ENDS[end];
        for (size_t i = 0; i < CP_COUNT_OF(lines); i++) {
            struct cp_mono_position at = {stop_at(lines, CP_COUNT_OF(lines), i, 16),
                                          .interrupted = true};
            assert_int_equal(
                cp_mono_cpu_of(&cp_cpu_arm64)->is_made_up(new_reader(), &at, &caller, true),
                end == 0);
        }
    }
}

static bool note_address(void *context, uint64_t address)
{
    uint64_t **next = context;
    *(*next)++ = address;
    return false;
}

TEST(only_addresses_in_use_are_operands)
{
    static const uint32_t words[] = {
        0xb0000013, /* adrp x19, DATA */
        0x91040273, /* add x19, x19, #0x100 */
        0xb9400a61, /* ldr w1, [x19, #8] */
        0xb0000000, /* adrp x0, DATA */
        0xf9400800, /* ldr x0, [x0, #16] */
        0x340000a1, /* cbz w1, .+20 */
        0xf9400c13, /* ldr x19, [x0, #24] */
        0xf9000261, /* str x1, [x19] */
        0xa94053f3, /* ldp x19, x20, [sp] */
        0xd65f03c0, /* ret */
        0x91010260, /* add x0, x19, #0x40 */
        0xd63f0040, /* blr x2 */
        0xf9400001, /* ldr x1, [x0] */
        0xd65f03c0, /* ret */
        0xf9400261, /* ldr x1, [x19] */
    };
    memset(bytes, 0, sizeof(bytes));
    memcpy(bytes + CODE, words, sizeof(words));
    put(DATA + 16, DATA + 0x800, 8);
    const struct cp_elf_image image = {.range = {CODE, CALLER_SP}, .relro = {DATA, DATA + 0x80}};
    uint64_t found[2 * CP_COUNT_OF(words)], *next = found;
    const struct cp_mono_operand_search search = {.cpu = &cp_cpu_arm64,
                                                  .memory = &memory,
                                                  .image = &image,
                                                  .test = note_address,
                                                  .context = &next};
    assert_int_equal(cp_mono_find_operand(&search, (struct cp_range){CODE, CODE}, 0), 0);
    const uint64_t wanted[] = {DATA + 0x108, DATA + 0x800, DATA + 0x818, DATA + 0x140};
    assert_int_equal(next - found, CP_COUNT_OF(wanted));
    assert_memory_equal(found, wanted, sizeof(wanted));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(method_with_a_small_frame),
        cmocka_unit_test(method_with_a_large_frame),
        cmocka_unit_test(stub_that_calls_a_handler),
        cmocka_unit_test(stub_that_moves_sp),
        cmocka_unit_test(a_fault_or_an_abort_has_its_own_context_or_none),
        cmocka_unit_test(a_frame_with_room_for_a_context_needs_a_true_call),
        cmocka_unit_test(a_small_frame_is_made_up_only_if_it_never_ends),
        cmocka_unit_test(only_addresses_in_use_are_operands),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
