#include "unit.h"

#include <stdio.h>

#include "arch/arm64_calls.h"
#include "arch/x86_64_calls.h"

/* clang-format off */
#define SCALAR(class, at, bytes) {.class_ = CP_WORD_##class, .offset = (at), .size = (bytes)}
#define INTEGER(at, bytes) SCALAR(INTEGER, at, bytes)
#define REAL(at, bytes) SCALAR(FLOAT, at, bytes)
#define OBJECT(at) SCALAR(OBJECT, at, 8)
#define INTERIOR(at) SCALAR(INTERIOR, at, 8)
#define EMPTY(at) {.kind = CP_PASSED_STRUCT, .offset = (at), .size = 1}
#define VECTOR(at, bytes) \
    {.kind = CP_PASSED_VECTOR, .class_ = CP_WORD_FLOAT, .offset = (at), .size = (bytes)}
#define FIELDS(...) ((const struct cp_passed_type[]){__VA_ARGS__})
#define STRUCT(at, bytes, ...) \
    {.kind = CP_PASSED_STRUCT, .offset = (at), .size = (bytes), .fields = FIELDS(__VA_ARGS__), \
     .field_count = sizeof(FIELDS(__VA_ARGS__)) / sizeof(struct cp_passed_type), .repeat_count = 1}
/* clang-format on */

/* A letter for each eightbyte, or none for memory. For the structs without references, these are
 * the registers that .NET 8, 9 and 10 were seen to read when called with marked arguments. */
static const struct example {
    const char *in_net8, *later;
    uint32_t size, field_count;
    struct cp_passed_type fields[3];
} examples[] = {
    {"ii", "ii", 16, 2, {INTEGER(0, 8), INTEGER(8, 8)}},
    {"si", "si", 12, 3, {REAL(0, 4), REAL(4, 4), INTEGER(8, 4)}},
    {"is", "is", 12, 3, {INTEGER(0, 4), REAL(4, 4), REAL(8, 4)}},
    {"ss", "ss", 12, 3, {REAL(0, 4), REAL(4, 4), REAL(8, 4)}},
    {"so", "so", 16, 2, {REAL(0, 8), OBJECT(8)}},
    {"ri", "ri", 16, 2, {INTERIOR(0), INTEGER(8, 4)}},
    {"", "", 24, 3, {INTEGER(0, 8), INTEGER(8, 8), INTEGER(16, 8)}},
    {"", "", 5, 2, {INTEGER(0, 1), INTEGER(1, 4)}},
    {"", "", 8, 1, {VECTOR(0, 8)}},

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

TEST(classifies_structs_on_x86_64)
{
    for (const struct example *each = examples; each < examples + CP_COUNT_OF(examples); each++) {
        struct cp_passed_type type = {.kind = CP_PASSED_STRUCT,
                                      .size = each->size,
                                      .fields = each->fields,
                                      .field_count = each->field_count,
                                      .repeat_count = 1};
        for (int later = 0; later < 2; later++) {
            struct cp_call_shape shape = cp_call_classify(&cp_calls_x86_64, &type, later);
            char letters[CP_CALL_PARTS_MAX + 1] = "";
            for (uint32_t i = 0; i < shape.part_count; i++)
                letters[i] = "?sroi"[shape.classes[i]];
            assert_string_equal(letters, later ? each->later : each->in_net8);
            assert_int_equal(cp_needs_result_buffer(shape), !letters[0]);
        }
    }
}

/* The places of the next argument: registers, with `o` or `r` for a reference, or a stack offset.
 */
static void expect(const struct cp_call_convention *convention, struct cp_call_state *call,
                   struct cp_passed_type type, const char *expected)
{
    struct cp_call_shape shape = cp_call_classify(convention, &type, true);
    struct cp_call_location location = cp_call_place(convention, call, shape);
    char text[64];
    int used = snprintf(text, sizeof(text), "%s", shape.by_reference ? "&" : "");
    if (location.on_stack)
        snprintf(text + used, sizeof(text) - used, "+%u", (unsigned)location.stack_offset);
    for (uint32_t i = 0; i < shape.part_count && !location.on_stack; i++) {
        enum cp_word_class class_ = shape.classes[i];
        used +=
            snprintf(text + used, sizeof(text) - used, "%s%s%s", i ? " " : "",
                     convention->argument_register(class_, location.registers[i], shape.part_size),
                     (const char *[]){"?", "", "r", "o", ""}[class_]);
    }
    assert_string_equal(text, expected);
}

#define ON_X86_64(call, expected, ...)                                                             \
    expect(&cp_calls_x86_64, call, (struct cp_passed_type)__VA_ARGS__, expected)
#define ON_ARM64(call, expected, ...)                                                              \
    expect(&cp_calls_arm64, call, (struct cp_passed_type)__VA_ARGS__, expected)
#define ALONE (&(struct cp_call_state){0})

TEST(classifies_structs_on_arm64)
{
    ON_ARM64(ALONE, "s0 s1 s2", STRUCT(0, 12, REAL(0, 4), STRUCT(4, 8, REAL(0, 4), REAL(4, 4))));
    ON_ARM64(ALONE, "d0 d1 d2 d3", STRUCT(0, 32, REAL(0, 8)));
    ON_ARM64(ALONE, "q0 q1", STRUCT(0, 32, VECTOR(0, 16), VECTOR(16, 16)));
    ON_ARM64(ALONE, "d0", VECTOR(0, 8));
    ON_ARM64(ALONE, "x0 x1o", STRUCT(0, 16, REAL(0, 8), OBJECT(8)));
    ON_ARM64(ALONE, "x0r x1", STRUCT(0, 16, INTERIOR(0), INTEGER(8, 4)));
    ON_ARM64(ALONE, "x0", EMPTY(0));
    ON_ARM64(ALONE, "&x0r", STRUCT(0, 24, OBJECT(0), OBJECT(8), OBJECT(16)));

    /* Floats that are no homogeneous aggregate. */
    ON_ARM64(ALONE, "&x0r", STRUCT(0, 20, REAL(0, 4)));
    ON_ARM64(ALONE, "x0 x1", STRUCT(0, 16, REAL(0, 8), REAL(8, 4)));
    ON_ARM64(ALONE, "x0 x1", STRUCT(0, 16, REAL(0, 8), VECTOR(8, 8)));
    ON_ARM64(ALONE, "x0 x1", STRUCT(0, 16, REAL(8, 8)));
    ON_ARM64(ALONE, "x0", STRUCT(0, 8, REAL(0, 4), REAL(2, 4)));
    ON_ARM64(ALONE, "x0", STRUCT(0, 8, REAL(0, 4), EMPTY(4)));
    ON_ARM64(ALONE, "&x0r", STRUCT(0, 24, REAL(0, 8), STRUCT(8, 16, REAL(8, 8))));
}

TEST(hidden_arguments_come_first)
{
    const bool all[CP_HIDDEN_COUNT] = {true, true, true, true};
    struct cp_call_state call = cp_call_begin(&cp_calls_x86_64, all);
    assert_memory_equal(call.hidden_register, ((int[]){0, 1, 2, 3}), sizeof(call.hidden_register));
    ON_X86_64(&call, "r8o", OBJECT(0));

    call = cp_call_begin(&cp_calls_x86_64, (bool[CP_HIDDEN_COUNT]){true, false, true, true});
    assert_memory_equal(call.hidden_register, ((int[]){0, -1, 1, 2}), sizeof(call.hidden_register));

    call = cp_call_begin(&cp_calls_arm64, all);
    assert_memory_equal(call.hidden_register, ((int[]){0, 8, 1, 2}), sizeof(call.hidden_register));
    ON_ARM64(&call, "x3o", OBJECT(0));
}

TEST(a_struct_that_does_not_fit_leaves_its_registers_to_others_on_x86_64)
{
    struct cp_call_state call = {.integer_registers = 4, .float_registers = 3};
    ON_X86_64(&call, "xmm3 r8o", STRUCT(0, 16, REAL(0, 8), OBJECT(8)));
    ON_X86_64(&call, "+0", STRUCT(0, 17, INTEGER(0, 1)));
    ON_X86_64(&call, "+24", STRUCT(0, 16, OBJECT(0), OBJECT(8)));
    ON_X86_64(&call, "r9o", OBJECT(0));
    ON_X86_64(&call, "+40", STRUCT(0, 16, REAL(0, 8), OBJECT(8)));
    ON_X86_64(&call, "xmm4", REAL(0, 8));
    call.float_registers = 8;
    ON_X86_64(&call, "+56", REAL(0, 8));
}

TEST(a_struct_that_does_not_fit_ends_its_kind_of_register_on_arm64)
{
    struct cp_call_state call = {.integer_registers = 7, .float_registers = 5};
    ON_ARM64(&call, "+0", STRUCT(0, 16, OBJECT(0), OBJECT(8)));
    ON_ARM64(&call, "+16", OBJECT(0));
    ON_ARM64(&call, "s5", REAL(0, 4));
    ON_ARM64(&call, "+24", STRUCT(0, 12, REAL(0, 4), REAL(4, 4), REAL(8, 4)));
    ON_ARM64(&call, "+40", VECTOR(0, 16));
    ON_ARM64(&call, "&+56", STRUCT(0, 100, INTEGER(0, 1)));
    assert_int_equal(call.stack_size, 64);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(classifies_structs_on_x86_64),
        cmocka_unit_test(classifies_structs_on_arm64),
        cmocka_unit_test(hidden_arguments_come_first),
        cmocka_unit_test(a_struct_that_does_not_fit_leaves_its_registers_to_others_on_x86_64),
        cmocka_unit_test(a_struct_that_does_not_fit_ends_its_kind_of_register_on_arm64),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
