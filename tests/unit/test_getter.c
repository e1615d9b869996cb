/* The functions are assembled into this program, so the CPU itself gives the right answer. */
#include "unit.h"

#include <string.h>

#include "arch/x86_64.h"

enum {
    ENTRY_SIZE = 0xa8,
    FIELD = 0x58,
};

typedef uint32_t getter(const void *self, int generation, int wants_other);

getter from_table, through_pointer, by_shifts, adds_one, calls_another, never_returns;
uint32_t table[4 * ENTRY_SIZE / sizeof(uint32_t)], other;
void *pointer = table;

__asm__(".text\n"
        "from_table: endbr64; push %rbp; mov %rsp,%rbp; test %edx,%edx; je 1f\n"
        "    mov other(%rip),%eax; jmp 2f\n"
        "1:  xor %eax,%eax; cmp $2,%esi; jg 2f\n"
        "    movslq %esi,%rax; imul $0xa8,%rax,%rax; lea table(%rip),%rcx\n"
        "    mov 0x58(%rax,%rcx,1),%eax\n"
        "2:  pop %rbp; ret\n"
        "through_pointer: cmp $3,%esi; {disp32} jb 1f; xor %eax,%eax; ret\n"
        "1:  mov pointer(%rip),%r8; movslq %esi,%r9; imul $21,%r9,%r9\n"
        "    mov 0x100(%r8,%r9,8),%eax; ret\n"
        "by_shifts: mov %esi,%eax; lea (%rax,%rax,4),%rax; shl $4,%rax; lea table(%rip),%rdx\n"
        "    add %rdx,%rax; mov (%rax),%rax; ret\n"
        "adds_one: mov other(%rip),%eax; add $1,%eax; ret\n"
        "calls_another: call from_table; ret\n"
        "never_returns: jmp never_returns\n");

static cp_status read_own(CP_UNUSED struct cp_memory *memory, uint64_t address, void *buffer,
                          size_t size, size_t *done)
{
    memcpy(buffer, (const void *)(uintptr_t)address, *done = size);
    return CLRPEEK_OK;
}

static const uint32_t *source_of(getter *function, int generation, int wants_other)
{
    struct cp_memory memory = {read_own};
    const uint64_t arguments[CP_GETTER_ARGUMENTS] = {0, (uint64_t)generation,
                                                     (uint64_t)wants_other};
    return (const void *)(uintptr_t)cp_cpu_x86_64.find_getter_source(&memory, (uintptr_t)function,
                                                                     arguments);
}

TEST(the_source_holds_what_the_function_returns)
{
    other = 1;
    for (uint32_t i = 0; i < CP_COUNT_OF(table); i++)
        table[i] = i + 2;
    getter *const functions[] = {from_table, through_pointer, by_shifts};
    for (size_t i = 0; i < CP_COUNT_OF(functions); i++) {
        for (int arguments = 0; arguments < 6; arguments++) {
            const uint32_t *source = source_of(functions[i], arguments / 2, arguments % 2);
            assert_non_null(source);
            assert_int_equal(*source, functions[i](NULL, arguments / 2, arguments % 2));
        }
    }
    assert_ptr_equal(source_of(from_table, 1, 0), (char *)table + ENTRY_SIZE + FIELD);
}

TEST(whatever_is_not_just_loaded_has_no_source)
{
    assert_null(source_of(from_table, 3, 0));
    assert_null(source_of(through_pointer, 3, 0));
    assert_null(source_of(adds_one, 0, 0));
    assert_null(source_of(calls_another, 0, 0));
    assert_null(source_of(never_returns, 0, 0));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_source_holds_what_the_function_returns),
        cmocka_unit_test(whatever_is_not_just_loaded_has_no_source),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
