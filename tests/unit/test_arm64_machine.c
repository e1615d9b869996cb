/* Random instructions are acted out on paper and run on the CPU, which must be an arm64. Whatever
 * the machine then claims to know must be so. */
#include "unit.h"

#include <signal.h>
#include <string.h>
#include <sys/mman.h>

#include "arch/arm64_machine.h"

enum {
    ROUNDS = 20000,
    USED = 4, /* registers, from x0 */
    ZERO_REGISTER = 31,
};

struct state {
    uint64_t x[USED], flags;
};

void run_on(struct state *state, const uint32_t *code);

__asm__(".text\n"
        "run_on: mov x9, x0; mov x10, x1; mov x11, lr; ldr x0, [x9, 32]; msr nzcv, x0\n"
        "    ldp x0, x1, [x9]; ldp x2, x3, [x9, 16]; blr x10\n"
        "    stp x0, x1, [x9]; stp x2, x3, [x9, 16]; mrs x0, nzcv; str x0, [x9, 32]; ret x11\n");

static sigjmp_buf if_undefined;

static void skip_undefined(CP_UNUSED int signal)
{
    siglongjmp(if_undefined, 1);
}

static bool runs(struct state *state, const uint32_t *code)
{
    if (sigsetjmp(if_undefined, true))
        return false;
    run_on(state, code);
    return true;
}

static cp_status read_own(CP_UNUSED struct cp_memory *memory, uint64_t address, void *buffer,
                          size_t size, size_t *done)
{
    memcpy(buffer, (const void *)(uintptr_t)address, *done = size);
    return CLRPEEK_OK;
}

/* One that works on general registers, with an immediate or without. */
static uint32_t random_word(uint64_t *seed)
{
    uint32_t word = (uint32_t)next_random(seed);
    bool has_immediate = next_random(seed) % 2;
    word = has_immediate ? (word & ~0x1c000000U) | 0x10000000 : (word & ~0x0e1c0000U) | 0x0a000000;
    if ((word & 0x1f000000) == 0x1b000000)
        word &= ~0x60007000U; /* a multiplication has a fourth register */
    word &= ~0x39cU;
    bool is_comparison = (word & 0x2e000000) == 0x2a000000 && next_random(seed) % 4 == 0;
    return is_comparison ? word | ZERO_REGISTER : word;
}

static uint64_t random_operand(uint64_t *seed)
{
    static const uint64_t EDGES[] = {0, 1, INT32_MAX, 1U << 31, UINT32_MAX, INT64_MAX, UINT64_MAX};
    size_t choice = next_random(seed) % (2 * CP_COUNT_OF(EDGES));
    return choice < CP_COUNT_OF(EDGES) ? EDGES[choice] : next_random(seed);
}

static uint64_t flags_of(const struct cp_arm64_machine *machine)
{
    return (uint64_t)machine->flags.negative << 31 | (uint64_t)machine->flags.zero << 30 |
           (uint64_t)machine->flags.carry << 29 | (uint64_t)machine->flags.overflow << 28;
}

/* Whether the instruction exists, and the machine knows its result. */
static bool compare(const uint32_t *code, uint64_t *seed)
{
    struct cp_memory own = {read_own};
    struct cp_arm64_machine machine;
    cp_arm64_start(&machine, &own, (uintptr_t)code);
    uint64_t bits = next_random(seed);
    machine.flags = (__typeof__(machine.flags)){true, bits & 1, bits & 2, bits & 4, bits & 8};
    struct state state = {.flags = flags_of(&machine)};
    for (size_t i = 0; i < USED; i++)
        machine.registers[i] = cp_arm64_number(state.x[i] = random_operand(seed));
    if (!runs(&state, code))
        return false;
    assert_int_equal(cp_arm64_step(&machine), CP_ARM64_GOES_ON);
    if (machine.flags.are_known && flags_of(&machine) != state.flags)
        fail_msg("the flags differ after %08x", *code);
    bool knows_all = true;
    for (size_t i = 0; i < USED; i++) {
        bool is_known = machine.registers[i].kind == CP_ARM64_NUMBER;
        if (is_known && machine.registers[i].bits != state.x[i])
            fail_msg("x%zu differs after %08x", i, *code);
        knows_all &= is_known;
    }
    return knows_all;
}

TEST(arithmetic_agrees_with_the_cpu)
{
    size_t size = 2 * sizeof(uint32_t) * ROUNDS, known = 0;
    uint32_t(*code)[2] =
        mmap(NULL, size, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    assert_ptr_not_equal(code, MAP_FAILED);
    uint64_t seed = 1;
    for (size_t i = 0; i < ROUNDS; i++) {
        code[i][0] = random_word(&seed);
        code[i][1] = 0xd65f03c0; /* ret */
    }
    __builtin___clear_cache((char *)code, (char *)code + size);
    signal(SIGILL, skip_undefined);
    for (size_t i = 0; i < ROUNDS; i++)
        known += compare(code[i], &seed);
    assert_true(known > ROUNDS / 3);
    munmap(code, size);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(arithmetic_agrees_with_the_cpu)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
