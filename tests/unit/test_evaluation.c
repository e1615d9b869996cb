/* The functions are assembled into this program, so the CPU itself gives the right answer. They
 * have the forms of the runtime's own getters. */
#include "unit.h"

#include <string.h>

#include "arch/x86_64.h"

enum {
    HEAPS_MAX = 300
};

typedef uint64_t getter(bool flag);

getter sums_heaps, times_ten, guarded, passes_variable, spins;
int32_t heap_count;
uint64_t heaps[HEAPS_MAX][2], variable = 1234567, other;
void *pointers[HEAPS_MAX];

/* It takes two heaps at a time, and then any that is left. */
__asm__(".text\n"
        "sums_heaps: movslq heap_count(%rip),%rsi; xor %eax,%eax; test %rsi,%rsi; jle 3f\n"
        "    lea pointers(%rip),%rdx; mov %esi,%ecx; and $1,%ecx; and $0x7ffffffe,%esi\n"
        "    xor %edi,%edi; cmp $2,%esi; jb 2f; .byte 0x66,0x66,0x2e,0x0f,0x1f,0x84,0,0,0,0,0\n"
        "1:  mov (%rdx,%rdi,8),%r8; mov 8(%rdx,%rdi,8),%r9; add (%r8),%rax; add 8(%r8),%rax\n"
        "    add (%r9),%rax; add 8(%r9),%rax; add $2,%rdi; cmp %rdi,%rsi; jne 1b\n"
        "2:  test %rcx,%rcx; je 3f; nop; mov (%rdx,%rdi,8),%r8; add (%r8),%rax; add 8(%r8),%rax\n"
        "    inc %rdi\n"
        "3:  ret\n"
        "times_ten: push %rbp; mov %rsp,%rbp; mov variable(%rip),%rax; add %rax,%rax\n"
        "    lea (%rax,%rax,4),%rax; pop %rbp; ret\n"
        "guarded: push %rbp; mov %rsp,%rbp; push %r15; sub $0x138,%rsp; mov %fs:0x28,%rax\n"
        "    mov %rax,-0x30(%rbp); test %dil,%dil; je 1f; mov other(%rip),%rax; ud2\n"
        "1:  lea variable(%rip),%rax; mov (%rax),%rbx; call times_ten; ud2\n"
        "passes_variable: push %rbp; lea variable(%rip),%rsi; mov $0x21c,%edi; call times_ten\n"
        "spins: jmp spins; .skip 256\n");

static cp_status read_own(CP_UNUSED struct cp_memory *memory, uint64_t address, void *buffer,
                          size_t size, size_t *done)
{
    memcpy(buffer, (const void *)(uintptr_t)address, *done = size);
    return CLRPEEK_OK;
}

static struct cp_memory own = {read_own};
static const uint64_t NO[CP_GETTER_ARGUMENTS], YES[CP_GETTER_ARGUMENTS] = {1};

TEST(a_sum_is_what_the_function_returns)
{
    uint64_t seed = 1, result;
    for (size_t i = 0; i < HEAPS_MAX; i++) {
        heaps[i][0] = next_random(&seed);
        heaps[i][1] = next_random(&seed);
        pointers[i] = heaps[i];
    }
    for (heap_count = 0; heap_count <= HEAPS_MAX; heap_count++) {
        assert_true(cp_cpu_x86_64.evaluate_getter(&own, (uintptr_t)sums_heaps, NO, &result));
        assert_int_equal(result, sums_heaps(false));
    }
    assert_true(cp_cpu_x86_64.evaluate_getter(&own, (uintptr_t)times_ten, NO, &result));
    assert_int_equal(result, times_ten(false));
    assert_false(cp_cpu_x86_64.evaluate_getter(&own, (uintptr_t)guarded, NO, &result));
    assert_false(cp_cpu_x86_64.evaluate_getter(&own, (uintptr_t)spins, NO, &result));
}

TEST(the_first_load_follows_the_arguments)
{
    assert_int_equal(cp_cpu_x86_64.find_first_load(&own, (uintptr_t)guarded, NO), &variable);
    assert_int_equal(cp_cpu_x86_64.find_first_load(&own, (uintptr_t)guarded, YES), &other);
    assert_int_equal(cp_cpu_x86_64.find_first_load(&own, (uintptr_t)spins, NO), 0);
}

TEST(the_arguments_of_a_call_are_found)
{
    uint64_t number;
    assert_int_equal(cp_cpu_x86_64.find_passed_variable(&own, (uintptr_t)passes_variable, &number),
                     &variable);
    assert_int_equal(number, 0x21c);
    assert_int_equal(cp_cpu_x86_64.find_passed_variable(&own, (uintptr_t)spins, &number), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_sum_is_what_the_function_returns),
        cmocka_unit_test(the_first_load_follows_the_arguments),
        cmocka_unit_test(the_arguments_of_a_call_are_found),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
