#include "unit.h"

#include "arch/sysv_arguments.h"

/* clang-format off */
#define INTEGER(offset, size) {CP_SYSV_FIELD_SCALAR, offset, size, CP_SYSV_INTEGER}
#define REAL(offset, size) {CP_SYSV_FIELD_SCALAR, offset, size, CP_SYSV_SSE}
#define OBJECT(offset) {CP_SYSV_FIELD_SCALAR, offset, 8, CP_SYSV_OBJECT}
#define INTERIOR(offset) {CP_SYSV_FIELD_SCALAR, offset, 8, CP_SYSV_INTERIOR}
#define EMPTY(offset) {CP_SYSV_FIELD_EMPTY_STRUCT, offset, 0, CP_SYSV_PADDING}
#define VECTOR(offset) {CP_SYSV_FIELD_VECTOR, offset, 0, CP_SYSV_PADDING}
/* clang-format on */

/* A letter for each eightbyte, or none for memory. For the structs without references, these are
 * the registers that .NET 8, 9 and 10 were seen to read when called with marked arguments. */
static const struct example {
    const char *in_net8, *later;
    uint32_t size, field_count;
    struct cp_sysv_field fields[3];
} examples[] = {
    {"ii", "ii", 16, 2, {INTEGER(0, 8), INTEGER(8, 8)}},
    {"si", "si", 12, 3, {REAL(0, 4), REAL(4, 4), INTEGER(8, 4)}},
    {"is", "is", 12, 3, {INTEGER(0, 4), REAL(4, 4), REAL(8, 4)}},
    {"ss", "ss", 12, 3, {REAL(0, 4), REAL(4, 4), REAL(8, 4)}},
    {"so", "so", 16, 2, {REAL(0, 8), OBJECT(8)}},
    {"ri", "ri", 16, 2, {INTERIOR(0), INTEGER(8, 4)}},
    {"", "", 24, 3, {INTEGER(0, 8), INTEGER(8, 8), INTEGER(16, 8)}},
    {"", "", 5, 2, {INTEGER(0, 1), INTEGER(1, 4)}},
    {"", "", 8, 1, {VECTOR(0)}},

    /* Overlaps and padding. */
    {"i", "i", 8, 2, {REAL(0, 8), INTEGER(0, 4)}},
    {"s", "s", 8, 1, {REAL(4, 4)}},
    {"is", "is", 16, 1, {REAL(8, 8)}},
    {"is", "is", 16, 2, {INTEGER(0, 4), REAL(4, 4)}},
    {"ii", "ii", 16, 2, {REAL(0, 4), INTEGER(4, 4)}},
    {"is", "is", 16, 2, {INTEGER(0, 8), REAL(4, 4)}},

    {"", "i", 1, 1, {EMPTY(0)}},
    {"", "ii", 16, 1, {EMPTY(0)}},
    {"", "is", 16, 2, {EMPTY(0), REAL(8, 8)}},
    {"", "si", 16, 2, {REAL(0, 8), EMPTY(8)}},
    {"", "s", 8, 2, {REAL(0, 4), EMPTY(4)}},
    {"", "ss", 12, 3, {REAL(0, 4), EMPTY(4), REAL(8, 4)}},

    /* Damage. */
    {"", "", 8, 1, {INTEGER(8, 8)}},
    {"", "", 8, 1, {INTEGER(0, 0)}},
    {"", "", 8, 1, {EMPTY(16)}},
};

TEST(classifies_structs)
{
    for (const struct example *each = examples; each < examples + CP_COUNT_OF(examples); each++) {
        for (int later = 0; later < 2; later++) {
            struct cp_sysv_shape shape =
                cp_sysv_classify_struct(each->size, each->fields, each->field_count, later);
            char letters[CP_SYSV_EIGHTBYTES_MAX + 1] = "";
            for (uint32_t i = 0; i < shape.eightbyte_count; i++)
                letters[i] = "?sroi"[shape.classes[i]];
            assert_string_equal(letters, later ? each->later : each->in_net8);
            assert_int_equal(cp_sysv_needs_return_buffer(shape), !letters[0]);
        }
    }
}

TEST(hidden_arguments_come_first)
{
    struct cp_sysv_call call =
        cp_sysv_begin_call((bool[CP_SYSV_HIDDEN_COUNT]){[CP_SYSV_THIS] = true,
                                                        [CP_SYSV_INSTANTIATION] = true,
                                                        [CP_SYSV_ASYNC_CONTINUATION] = true});
    assert_memory_equal(call.hidden_register, ((int[]){0, -1, 1, 2}), sizeof(call.hidden_register));
    assert_int_equal(cp_sysv_place_argument(&call, cp_sysv_scalar(CP_SYSV_OBJECT)).registers[0], 3);
}

static void expect_on_stack(struct cp_sysv_call *call, struct cp_sysv_shape shape, uint64_t offset)
{
    struct cp_sysv_location location = cp_sysv_place_argument(call, shape);
    assert_true(location.on_stack);
    assert_int_equal(location.stack_offset, offset);
}

TEST(a_struct_that_does_not_fit_leaves_its_registers_to_others)
{
    const struct cp_sysv_shape split = {16, 2, {CP_SYSV_SSE, CP_SYSV_OBJECT}};
    const struct cp_sysv_shape pair = {16, 2, {CP_SYSV_OBJECT, CP_SYSV_OBJECT}};
    struct cp_sysv_call call =
        cp_sysv_begin_call((bool[CP_SYSV_HIDDEN_COUNT]){[CP_SYSV_RETURN_BUFFER] = true});
    for (uint32_t i = 0; i < 4; i++) {
        struct cp_sysv_location location = cp_sysv_place_argument(&call, split);
        assert_false(location.on_stack);
        assert_int_equal(location.registers[0], i);
        assert_int_equal(location.registers[1], i + 1);
    }
    expect_on_stack(&call, (struct cp_sysv_shape){.size = 17}, 0);
    expect_on_stack(&call, pair, 24);
    assert_int_equal(cp_sysv_place_argument(&call, cp_sysv_scalar(CP_SYSV_OBJECT)).registers[0], 5);
    expect_on_stack(&call, split, 40);
    for (uint32_t i = 4; i < CP_SYSV_SSE_REGISTERS; i++)
        assert_int_equal(cp_sysv_place_argument(&call, cp_sysv_scalar(CP_SYSV_SSE)).registers[0],
                         i);
    expect_on_stack(&call, cp_sysv_scalar(CP_SYSV_SSE), 56);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(classifies_structs),
        cmocka_unit_test(hidden_arguments_come_first),
        cmocka_unit_test(a_struct_that_does_not_fit_leaves_its_registers_to_others),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
