/* The instructions are assembled into this program, so the assembler gives their right bytes. */
#include "unit.h"

#include <string.h>

#include "arch/x86_64.h"

enum {
    BASE = 0x10000,
    AMOUNT = 8168,
};

/* Each label follows its instruction, as the pc of a hit does. */
extern const char plain[], near[], far[], behind[], from_r12[], from_r13[], subtracts[], moves[],
    narrow[], indexed[], uses_variable[];
uint64_t variable, neighbour;

__asm__(".text\n.fill 8, 1, 0x90\n"
        "add %rbx,(%rax); plain:\n"
        "add %r9,0x10(%r14); near:\n"
        "add %rbx,0x688(%rax); far:\n"
        "add %rbx,-8(%rax); behind:\n"
        "add %rbx,0x10(%r12); from_r12:\n"
        "add %rbx,(%r13); from_r13:\n"
        "sub %r9,0x10(%r14); subtracts:\n"
        "mov %rbx,0x10(%rax); moves:\n"
        "add %ebx,0x10(%rax); narrow:\n"
        "add %rbx,0x10(%rax,%r12); indexed:\n"
        "uses_variable: mov %rax,%rbx; lea variable(%rip),%rax; ret\n.fill 64, 1, 0x90\n");

static cp_status read_own(CP_UNUSED struct cp_memory *memory, uint64_t address, void *buffer,
                          size_t size, size_t *done)
{
    memcpy(buffer, (const void *)(uintptr_t)address, *done = size);
    return CLRPEEK_OK;
}

static struct cp_memory own = {read_own};

/* 0 if it is no addition to that word. */
static int64_t added_at(const char *pc, int64_t offset)
{
    struct cp_registers registers = {0};
    for (unsigned i = 0; i < CP_RIP; i++)
        cp_register_set(&registers, i, i == CP_RBX || i == CP_R9 ? AMOUNT : BASE, 0);
    cp_register_set(&registers, CP_RIP, (uintptr_t)pc, 0);
    int64_t amount;
    return cp_x86_64_find_addition(&own, &registers, (uint64_t)(BASE + offset), &amount) ? amount
                                                                                         : 0;
}

static void additions_tell_their_amount(CP_UNUSED void **state)
{
    assert_int_equal(added_at(plain, 0), AMOUNT);
    assert_int_equal(added_at(near, 0x10), AMOUNT);
    assert_int_equal(added_at(far, 0x688), AMOUNT);
    assert_int_equal(added_at(behind, -8), AMOUNT);
    assert_int_equal(added_at(from_r12, 0x10), AMOUNT);
    assert_int_equal(added_at(from_r13, 0), AMOUNT);
    assert_int_equal(added_at(subtracts, 0x10), -AMOUNT);
}

static void other_writes_tell_nothing(CP_UNUSED void **state)
{
    assert_int_equal(added_at(near, 0x18), 0);
    assert_int_equal(added_at(moves, 0x10), 0);
    assert_int_equal(added_at(narrow, 0x10), 0);
    assert_int_equal(added_at(indexed, 0x10), 0);
}

static void variable_is_told_from_its_neighbour(CP_UNUSED void **state)
{
    assert_true(cp_x86_64_soon_uses(&own, (uintptr_t)uses_variable, (uintptr_t)&variable));
    assert_false(cp_x86_64_soon_uses(&own, (uintptr_t)uses_variable, (uintptr_t)&neighbour));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(additions_tell_their_amount),
        cmocka_unit_test(other_writes_tell_nothing),
        cmocka_unit_test(variable_is_told_from_its_neighbour),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
