/* The arm64 table, on any host. The instructions are as GNU as and ld make them. */
#include "unit.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>

#include "arch/arm64.h"

enum {
    BASE = 0x10000,
    STEP = CP_ARM64_INSTRUCTION_SIZE,
};

static const uint32_t NOP = 0xd503201f, SVC = 0xd4000001;
static const struct cp_cpu *const cpu = &cp_cpu_arm64;
static uint8_t bytes[1024];

static cp_status read_bytes(CP_UNUSED struct cp_memory *memory, uint64_t address, void *buffer,
                            size_t size, size_t *done)
{
    *done = cp_fits(address - BASE, size, sizeof(bytes)) ? size : 0;
    if (!*done)
        return CLRPEEK_UNMAPPED;
    memcpy(buffer, bytes + (address - BASE), size);
    return CLRPEEK_OK;
}

static struct cp_memory memory = {read_bytes};

#define PUT_CODE(...) put_code((uint32_t[]){__VA_ARGS__}, sizeof((uint32_t[]){__VA_ARGS__}))

static void put_code(const uint32_t *code, size_t size)
{
    memset(bytes, 0, sizeof(bytes));
    memcpy(bytes, code, size);
}

static void put_word(size_t offset, uint64_t word)
{
    memcpy(bytes + offset, &word, sizeof(word));
}

static struct cp_registers stopped_at(uint64_t pc, uint64_t x0, uint64_t x1, uint64_t x8)
{
    uint64_t set[34] = {x0, x1, 100, [8] = x8, [32] = pc}, thread_pointer;
    struct cp_registers registers;
    assert_true(cpu->decode_register_set((struct cp_span){(uint8_t *)set, sizeof(set)}, &registers,
                                         &thread_pointer));
    return registers;
}

TEST(a_thread_is_in_a_call_that_will_be_made_again_or_was_cut_short)
{
    static const struct {
        unsigned index;
        int64_t x0;
        uint64_t number;
        bool is_in, is_leaving;
    } cases[] = {
        {0, 3, 63, false, false},      {1, 3, 63, true, true},  {2, 3, 63, false, true},
        {2, -EINTR, 22, true, true},   {2, 99, 64, true, true}, {2, 100, 64, false, true},
        {3, -EINTR, 22, false, false},
    };
    PUT_CODE(NOP, SVC, NOP, NOP);
    for (size_t i = 0; i < CP_COUNT_OF(cases); i++) {
        struct cp_registers registers =
            stopped_at(BASE + cases[i].index * STEP, (uint64_t)cases[i].x0, 0, cases[i].number);
        assert_int_equal(registers.system_call - 1, cases[i].number);
        assert_int_equal(cpu->is_in_system_call(&memory, &registers), cases[i].is_in);
        assert_int_equal(cpu->is_leaving_system_call(&memory, &registers), cases[i].is_leaving);
    }
}

TEST(a_new_thread_is_told_from_its_creator_and_from_a_fork)
{
    PUT_CODE(SVC, 0xf100001f, 0x54000060, NOP); /* cmp x0, #0; b.eq */
    for (unsigned i = 0; i < 4; i++) {
        uint64_t pc = BASE + i * STEP;
        struct cp_registers child = stopped_at(pc, 0, 0x5000, 220);
        struct cp_registers creator = stopped_at(pc, 77, 0x5000, 220);
        struct cp_registers forked = stopped_at(pc, 0, 0, 220);
        assert_int_equal(cpu->is_new_thread(&memory, &child), i == 1 || i == 2);
        assert_false(cpu->is_new_thread(&memory, &creator) || cpu->is_new_thread(&memory, &forked));
    }
}

TEST(calls_have_their_own_numbers)
{
    const struct pollfd wanted = {.fd = 9, .events = POLLOUT};
    memcpy(bytes, &wanted, sizeof(wanted));
    struct cp_io io = cpu->decode_io(73, (uint64_t[CP_SYSTEM_CALL_ARGUMENTS]){BASE, 1}, &memory);
    assert_true(io.kind == CLRPEEK_IO_WRITE && io.subject == 9);
    io = cpu->decode_io(63, (uint64_t[CP_SYSTEM_CALL_ARGUMENTS]){5}, NULL);
    assert_true(io.kind == CLRPEEK_IO_READ && io.subject == 5);
    /* A result has taken the place of the descriptor. */
    io = cpu->decode_io(207, (uint64_t[CP_SYSTEM_CALL_ARGUMENTS]){(uint64_t)-EINTR}, NULL);
    assert_int_equal(io.kind, CLRPEEK_IO_NONE);
    assert_int_equal(cpu->decode_io(0, (uint64_t[CP_SYSTEM_CALL_ARGUMENTS]){5}, NULL).kind,
                     CLRPEEK_IO_NONE);
}

TEST(only_a_call_precedes_a_return_address)
{
    /* bl; blr x3; blraa x1, x2; blraaz x1; then b; br x3; braa x1, x2; ret */
    PUT_CODE(0x97ffff00, 0xd63f0060, 0xd73f0822, 0xd63f083f, 0x17ffff00, 0xd61f0060, 0xd71f0822,
             0xd65f03c0);
    for (unsigned i = 0; i <= 8; i++)
        assert_int_equal(cpu->follows_call(&memory, BASE + i * STEP), i >= 1 && i <= 4);
    assert_false(cpu->follows_call(&memory, BASE + STEP + 1));
}

TEST(only_the_first_linkage_entry_pushes)
{
    PUT_CODE(0xd503245f, 0xa9bf7bf0, 0xf00000f0, 0xf947fe11, 0x913fe210, 0xd61f0220, NOP,
             /* a plain entry */
             0x90000110, 0xf9400211, 0x91000210, 0xd61f0220,
             /* one with bti c and autia1716 */
             0xd503245f, 0x90000110, 0xf9400611, 0x91002210, 0xd503219f, 0xd61f0220,
             /* a function that starts with bti c */
             0xd503245f, 0xa9bf7bfd);
    static const int expected[] = {0, 0, 16, 16, 16, 16, -1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, -1, -1};
    for (size_t i = 0; i < CP_COUNT_OF(expected); i++) {
        unsigned pushed;
        bool is_in = cpu->is_in_linkage_table(&memory, BASE + i * STEP, &pushed);
        assert_int_equal(is_in ? (int)pushed : -1, expected[i]);
    }
}

TEST(a_linkage_entry_leads_to_what_its_slot_holds)
{
    /* bti c; adrp x16, this page; ldr x17, [x16, #72]; add x16, x16, #72; br x17 */
    PUT_CODE(0xd503245f, 0x90000010, 0xf9402611, 0x91012210, 0xd61f0220);
    put_word(72, 0xffff12345678);
    assert_int_equal(cpu->find_linkage_target(&memory, BASE), 0xffff12345678);
    assert_int_equal(cpu->find_linkage_target(&memory, BASE + STEP), 0xffff12345678);
    assert_int_equal(cpu->find_linkage_target(&memory, BASE + 2 * STEP), 0);
}

TEST(a_leaf_returns_to_lr_without_its_signature)
{
    struct cp_registers registers = stopped_at(BASE, 0, 0, 0);
    registers.value[cpu->sp] = 0x5000;
    registers.value[cpu->lr] = 0x0060ffff0af6088c;
    struct cp_reader reader = cp_reader_over(&memory);
    cpu->unwind_leaf(&reader, &registers);
    assert_int_equal(reader.status, CLRPEEK_OK);
    assert_int_equal(registers.value[cpu->pc], 0xffff0af6088c);
    assert_int_equal(registers.value[cpu->sp], 0x5000);
    /* Its caller cannot be a leaf too. */
    cpu->unwind_leaf(&reader, &registers);
    assert_int_equal(reader.status, CLRPEEK_CORRUPT);
}

TEST(a_signal_frame_has_the_registers_and_the_fault)
{
    PUT_CODE(NOP, 0xd2801168, SVC, NOP);
    for (unsigned i = 0; i < 4; i++)
        assert_int_equal(cpu->is_signal_return(&memory, BASE + i * STEP), i == 1 || i == 2);

    put_word(0, SIGSEGV);
    put_word(8, SEGV_MAPERR);
    put_word(16, 0x1230);
    for (unsigned i = 0; i < cpu->register_count; i++)
        put_word(312 + i * sizeof(uint64_t), 1000 + i);
    put_word(592, 0x46508001);
    struct cp_registers registers = {0};
    cp_register_set(&registers, cpu->sp, BASE, 0);
    struct cp_reader reader = cp_reader_over(&memory);
    cpu->unwind_signal_return(&reader, &registers);
    for (unsigned i = 0; i < cpu->register_count; i++)
        assert_true(cp_register_known(&registers, i) && registers.value[i] == 1000 + i);

    uint64_t context = BASE + cpu->signal_context_offset;
    struct cp_fault fault = cpu->read_fault(&memory, context, 1032);
    assert_true(fault.signal == SIGSEGV && fault.has_address && fault.address == 0x1230);
    assert_int_equal(cpu->read_fault(&memory, context, 1036).signal, 0);
    put_word(8, SI_USER);
    assert_int_equal(cpu->read_fault(&memory, context, 1032).signal, 0);
}

TEST(register_sets_are_written_as_they_were_read)
{
    uint64_t seed = 1, given[CP_VECTOR_SET_MAX / sizeof(uint64_t)], written[CP_COUNT_OF(given)];
    for (size_t i = 0; i < CP_COUNT_OF(given); i++)
        given[i] = next_random(&seed);
    struct cp_registers registers;
    uint64_t pointer;
    struct cp_span set = {(uint8_t *)given, cpu->register_set_size - 1};
    assert_false(cpu->decode_register_set(set, &registers, &pointer));
    set.size = 272;
    assert_true(cpu->decode_register_set(set, &registers, &pointer));
    cpu->encode_register_set(&registers, pointer, written);
    assert_memory_equal(given, written, 33 * 8);

    struct cp_vector_registers vectors = {0};
    cpu->decode_vector_set((struct cp_span){set.data, 528}, &vectors);
    cpu->encode_vector_set(&vectors, written);
    assert_true(vectors.known);
    assert_memory_equal(given, written, 32 * 16);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_thread_is_in_a_call_that_will_be_made_again_or_was_cut_short),
        cmocka_unit_test(a_new_thread_is_told_from_its_creator_and_from_a_fork),
        cmocka_unit_test(calls_have_their_own_numbers),
        cmocka_unit_test(only_a_call_precedes_a_return_address),
        cmocka_unit_test(only_the_first_linkage_entry_pushes),
        cmocka_unit_test(a_linkage_entry_leads_to_what_its_slot_holds),
        cmocka_unit_test(a_leaf_returns_to_lr_without_its_signature),
        cmocka_unit_test(a_signal_frame_has_the_registers_and_the_fault),
        cmocka_unit_test(register_sets_are_written_as_they_were_read),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
