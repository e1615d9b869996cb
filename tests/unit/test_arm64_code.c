/* Reading arm64 code, on any host. The words are GNU as's, for functions that have the forms of
 * the runtime's own. Each is put at address 0, and its data on the next page. */
#include "unit.h"

#include <string.h>

#include "arch/arm64.h"
#include "unwind/code_flow.h"

/* IGCHeap::CollectionCount of the server collector. */
static const uint32_t COUNT[] = {
    0x7100083f, /* cmp w1, #2 */
    0x340000a2, /* cbz w2, .+20 */
    0x540000e1, /* b.ne .+28 */
    0xb0000008, /* adrp x8, data */
    0xb9400900, /* ldr w0, [x8, #8] */
    0xd65f03c0, /* ret */
    0x5400006d, /* b.le .+12 */
    0x2a1f03e0, /* mov w0, wzr */
    0xd65f03c0, /* ret */
    0xb0000008, /* adrp x8, data */
    0x52801509, /* mov w9, #168 */
    0xf9400908, /* ldr x8, [x8, #16] */
    0xf9400108, /* ldr x8, [x8] */
    0x9b292028, /* smaddl x8, w1, w9, x8 */
    0xb8458d00, /* ldr w0, [x8, #88]! */
    0xd65f03c0, /* ret */
};

/* GetTotalAllocatedBytes, which takes two heaps at a time and then any that is left. */
static const uint32_t TOTAL[] = {
    0xb0000009, /* adrp x9, data */
    0xb9401928, /* ldr w8, [x9, #24] */
    0xaa1f03e0, /* mov x0, xzr */
    0xf9400929, /* ldr x9, [x9, #16] */
    0xf27f750e, /* ands x14, x8, #0x7ffffffe */
    0x54000100, /* b.eq .+32 */
    0xa8c1412f, /* ldp x15, x16, [x9], #16 */
    0xf94001ef, /* ldr x15, [x15] */
    0xf9400210, /* ldr x16, [x16] */
    0xf10009ce, /* subs x14, x14, #2 */
    0x8b0f0000, /* add x0, x0, x15 */
    0x8b000200, /* add x0, x16, x0 */
    0x54ffff41, /* b.ne .-24 */
    0x36000088, /* tbz w8, #0, .+16 */
    0xf940012a, /* ldr x10, [x9] */
    0xf940014a, /* ldr x10, [x10] */
    0x8b0a0000, /* add x0, x0, x10 */
    0xd65f03c0, /* ret */
};

/* GetTotalPauseDuration. */
static const uint32_t PAUSE[] = {
    0xb0000008, /* adrp x8, data */
    0xf9400108, /* ldr x8, [x8] */
    0x8b080908, /* add x8, x8, x8, lsl #2 */
    0xd37ff900, /* lsl x0, x8, #1 */
    0xd65f03c0, /* ret */
};

/* GetCompiledMethodCount, whose result passes through its frame. */
static const uint32_t VOLATILE[] = {
    0xd503233f, /* paciasp */
    0xd10083ff, /* sub sp, sp, #32 */
    0xa9017bfd, /* stp x29, x30, [sp, #16] */
    0x910043fd, /* add x29, sp, #16 */
    0x72001c1f, /* tst w0, #0xff */
    0x54000040, /* b.eq .+8 */
    0xd4200020, /* brk #1 */
    0xb0000008, /* adrp x8, data */
    0x91002108, /* add x8, x8, #8 */
    0xc8dffd08, /* ldar x8, [x8] */
    0xf81f83a8, /* stur x8, [x29, #-8] */
    0xf94007e0, /* ldr x0, [sp, #8] */
    0xa9417bfd, /* ldp x29, x30, [sp, #16] */
    0x910083ff, /* add sp, sp, #32 */
    0xd50323bf, /* autiasp */
    0xd65f03c0, /* ret */
};

/* GetTotalAllocatedBytesApproximate, with a stack protector. It reads three other words first. */
static const uint32_t KEEPS[] = {
    0xa9bd7bfd, /* stp x29, x30, [sp, #-48]! */
    0xb0000008, /* adrp x8, data */
    0xf9400109, /* ldr x9, [x8] */
    0xf9000be9, /* str x9, [sp, #16] */
    0xf9400900, /* ldr x0, [x8, #16] */
    0xf9401108, /* ldr x8, [x8, #32] */
    0xf9400009, /* ldr x9, [x0] */
    0xf9400114, /* ldr x20, [x8] */
    0xf9400128, /* ldr x8, [x9] */
    0xd63f0100, /* blr x8 */
};

/* Monitor_GetLockContentionCount. */
static const uint32_t PASSES[] = {
    0xb0000000, /* adrp x0, data */
    0xf9400401, /* ldr x1, [x0, #8] */
    0x91002000, /* add x0, x0, #8 */
    0xd63f0020, /* blr x1 */
    0xd53bd048, /* mrs x8, tpidr_el0 */
    0xf8606908, /* ldr x8, [x8, x0] */
    0xb0000001, /* adrp x1, data */
    0x52804880, /* mov w0, #580 */
    0xf9401021, /* ldr x1, [x1, #32] */
    0x94000010, /* bl .+64 */
};

/* GetMemoryInfo. */
static const uint32_t PREFERS[] = {
    0xb9405bf2, /* ldr w18, [sp, #88] */
    0x34000052, /* cbz w18, .+8 */
    0xf9400252, /* ldr x18, [x18] */
    0xb0000000, /* adrp x0, data */
    0x9e670240, /* fmov d0, x18 */
    0x7e61d800, /* ucvtf d0, d0 */
    0xfd000020, /* str d0, [x1] */
    0xf9400001, /* ldr x1, [x0] */
    0xf9401000, /* ldr x0, [x0, #32] */
    0xf9400000, /* ldr x0, [x0] */
    0xf100001f, /* cmp x0, #0 */
    0x9a800020, /* csel x0, x1, x0, eq */
    0xf9000040, /* str x0, [x2] */
};

/* These are no getters. */
static const uint32_t WRITES[] = {
    0xb0000008, /* adrp x8, data */
    0xf9400100, /* ldr x0, [x8] */
    0xf9000500, /* str x0, [x8, #8] */
    0xd65f03c0, /* ret */
};

static const uint32_t DIVIDES[] = {
    0xb0000008, /* adrp x8, data */
    0xf9400100, /* ldr x0, [x8] */
    0x9ac80800, /* udiv x0, x0, x8 */
    0xd65f03c0, /* ret */
};

static const uint32_t SPINS[] = {
    0x14000000, /* b . */
};

/* It spills a register that it has saved, and points fp into the middle of its frame. */
static const uint32_t FRAME[] = {
    0xd503233f, /* paciasp */
    0xd10103ff, /* sub sp, sp, #64 */
    0xa9027bfd, /* stp x29, x30, [sp, #32] */
    0xf9001bf3, /* str x19, [sp, #48] */
    0x910083fd, /* add x29, sp, #32 */
    0xf90007f3, /* str x19, [sp, #8] */
    0x94000040, /* bl .+256 */
    0xf94007f3, /* ldr x19, [sp, #8] */
    0xa9427bfd, /* ldp x29, x30, [sp, #32] */
    0xf9401bf3, /* ldr x19, [sp, #48] */
    0x910103ff, /* add sp, sp, #64 */
    0xd50323bf, /* autiasp */
    0xd65f03c0, /* ret */
};

/* musl's start of a thread, which runs on into a leaf. */
static const uint32_t THREAD[] = {
    0xa9be7bfd, /* stp x29, x30, [sp, #-32]! */
    0xd63f0020, /* blr x1 */
    0x94000040, /* bl .+256 */
    0x910083ff, /* add sp, sp, #32 */
    0xd65f03c0, /* ret */
};

enum {
    HEAPS_MAX = 9,
    HEAP_WORDS = 64,
};

static struct image {
    uint32_t code[1024];
    uint64_t first, second, heap_list, heap_count, address_of_second;
    uint64_t pointers[HEAPS_MAX], heaps[HEAPS_MAX][HEAP_WORDS];
    uint64_t stack[8];
} image;

#define AT(member) offsetof(struct image, member)
#define LOAD(function) load(function, sizeof(function))

static cp_status read_image(CP_UNUSED struct cp_memory *memory, uint64_t address, void *buffer,
                            size_t size, size_t *done)
{
    *done = cp_fits(address, size, sizeof(image)) ? size : 0;
    if (*done)
        memcpy(buffer, (const char *)&image + address, size);
    return *done == size ? CLRPEEK_OK : CLRPEEK_UNMAPPED;
}

static struct cp_memory *load(const uint32_t *function, size_t size)
{
    static struct cp_memory memory = {read_image};
    image = (struct image){
        .first = 1234567, .heap_list = AT(pointers), .address_of_second = AT(second)};
    memcpy(image.code, function, size);
    for (size_t i = 0; i < HEAPS_MAX; i++) {
        image.pointers[i] = AT(heaps) + i * sizeof(*image.heaps);
        image.heaps[i][0] = UINT64_C(1) << 7 * i;
    }
    return &memory;
}

static const struct cp_cpu *const cpu = &cp_cpu_arm64;
static const uint64_t NO[CP_GETTER_ARGUMENTS], YES[CP_GETTER_ARGUMENTS] = {1};

TEST(the_source_follows_the_arguments)
{
    for (uint64_t generation = 0; generation <= 3; generation++)
        assert_int_equal(cpu->find_getter_source(LOAD(COUNT), 0, (uint64_t[]){0, generation, 0}),
                         generation < 3 ? AT(heaps) + 168 * generation + 88 : 0);
    assert_int_equal(cpu->find_getter_source(LOAD(COUNT), 0, (uint64_t[]){0, 2, 1}), AT(second));
    assert_int_equal(cpu->find_getter_source(LOAD(PAUSE), 0, NO), 0);
}

TEST(sums_and_products_are_worked_out)
{
    struct cp_memory *memory = LOAD(TOTAL);
    uint64_t result;
    for (uint64_t sum = 0; image.heap_count < HEAPS_MAX;
         sum += image.heaps[image.heap_count++][0]) {
        assert_true(cpu->evaluate_getter(memory, 0, NO, &result));
        assert_int_equal(result, sum);
    }
    assert_true(cpu->evaluate_getter(LOAD(PAUSE), 0, NO, &result));
    assert_int_equal(result, 12345670);
}

TEST(what_is_not_understood_has_no_result)
{
    uint64_t result;
    assert_false(cpu->evaluate_getter(LOAD(WRITES), 0, NO, &result));
    assert_false(cpu->evaluate_getter(LOAD(DIVIDES), 0, NO, &result));
    assert_false(cpu->evaluate_getter(LOAD(SPINS), 0, NO, &result));
    assert_false(cpu->evaluate_getter(LOAD(KEEPS), 0, NO, &result));
    assert_int_equal(cpu->find_first_load(LOAD(VOLATILE), 0, YES), 0);
    assert_int_equal(cpu->find_passed_variable(LOAD(KEEPS), 0, &result), 0);
    assert_int_equal(cpu->find_preferred_source(LOAD(COUNT), 0), 0);
}

TEST(a_variable_is_found_past_the_table_of_addresses)
{
    uint64_t number;
    assert_int_equal(cpu->find_first_load(LOAD(VOLATILE), 0, NO), AT(second));
    assert_int_equal(cpu->find_first_load(LOAD(KEEPS), 0, NO), AT(second));
    assert_int_equal(cpu->find_preferred_source(LOAD(PREFERS), 0), AT(second));
    assert_int_equal(cpu->find_passed_variable(LOAD(PASSES), 0, &number), AT(second));
    assert_int_equal(number, 580);
}

static const struct cp_range CODE = {0, sizeof(image.code)};

TEST(the_caller_is_found_from_each_instruction)
{
    /* For each instruction: the frame's size, and whether lr and x19 have to be loaded. */
    static const struct {
        uint64_t size;
        bool loads_lr, loads_x19;
    } EXPECTED[CP_COUNT_OF(FRAME)] = {
        {0, 0, 0},  {0, 0, 0},  {64, 0, 0}, {64, 1, 0}, {64, 1, 1}, {64, 1, 1}, {64, 1, 1},
        {64, 1, 1}, {64, 1, 1}, {64, 0, 1}, {64, 0, 0}, {0, 0, 0},  {0, 0, 0},
    };
    struct cp_reader reader = cp_reader_over(LOAD(FRAME));
    image.stack[5] = 0x0060000000005000; /* signed */
    image.stack[6] = 190;
    for (size_t i = 0; i < CP_COUNT_OF(FRAME); i++) {
        struct cp_frame_shape shape;
        assert_true(
            cp_frame_shape_ahead(cpu, reader.memory, CODE, i * sizeof(*FRAME), true, &shape));
        struct cp_registers registers = {0};
        cp_register_set(&registers, CP_ARM64_SP, sizeof(image) - EXPECTED[i].size, 0);
        cp_register_set(&registers, CP_ARM64_LR, 0x0060000000004000, 0);
        cp_register_set(&registers, CP_X19, 19, 0);
        cp_frame_shape_apply(cpu, &shape, &reader, &registers);
        assert_int_equal(reader.status, CLRPEEK_OK);
        assert_int_equal(registers.value[CP_ARM64_SP], sizeof(image));
        assert_int_equal(registers.value[CP_ARM64_PC], EXPECTED[i].loads_lr ? 0x5000 : 0x4000);
        assert_int_equal(registers.value[CP_X19], EXPECTED[i].loads_x19 ? 190 : 19);
    }
    assert_int_equal(cp_frame_depth_at(cpu, reader.memory, 5 * sizeof(*FRAME), 7 * sizeof(*FRAME)),
                     32);
    assert_true(cp_frame_depth_at(cpu, reader.memory, 6 * sizeof(*FRAME), 7 * sizeof(*FRAME)) < 0);
}

TEST(a_return_with_lr_lost_is_not_this_functions)
{
    struct cp_memory *memory = LOAD(THREAD);
    struct cp_frame_shape shape;
    assert_false(cp_frame_shape_ahead(cpu, memory, CODE, 2 * sizeof(*THREAD), false, &shape));
    assert_true(cpu->runs_thread(memory, 2 * sizeof(*THREAD)));
    assert_false(cpu->runs_thread(memory, 3 * sizeof(*THREAD)));
    assert_true(cp_frame_shape_from_prologue(cpu, memory, 0, 3 * sizeof(*THREAD), &shape));
    assert_int_equal(shape.sp.offset, 32);
    assert_int_equal(shape.saved[CP_ARM64_LR].offset, 8);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_source_follows_the_arguments),
        cmocka_unit_test(sums_and_products_are_worked_out),
        cmocka_unit_test(what_is_not_understood_has_no_result),
        cmocka_unit_test(a_variable_is_found_past_the_table_of_addresses),
        cmocka_unit_test(the_caller_is_found_from_each_instruction),
        cmocka_unit_test(a_return_with_lr_lost_is_not_this_functions),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
