/* The expected text is what .NET's ToString gives, with the "o" and "c" formats less their zeros.
 */
#include "unit.h"

#include "analysis/values/spelling.h"

static void expect_struct(const char *type, uint64_t first, uint64_t second, const char *expected)
{
    uint64_t words[] = {first, second};
    size_t size = strstr(type, "Time") ? sizeof(first) : sizeof(words);
    struct cp_shape shape = {.name_space = "System", .definition = type};
    CP_AUTO_TEXT struct cp_text text = {0};
    cp_spell_struct(&text, &shape, (struct cp_span){(const uint8_t *)words, size});
    assert_string_equal(text.data ? text.data : "", expected);
}

static void spells_the_extremes_of_structs(void **state CP_UNUSED)
{
    expect_struct("DateTime", 0, 0, "0001-01-01T00:00:00");
    expect_struct("DateTime", 3155378975999999999, 0, "9999-12-31T23:59:59.9999999");
    expect_struct("DateTime", 3155378976000000000, 0, "");
    expect_struct("TimeSpan", UINT64_C(1) << 63, 0, "-10675199.02:48:05.4775808");
    expect_struct("TimeSpan", 1, 0, "00:00:00.0000001");
    expect_struct("Decimal", 0, 0, "0");
    expect_struct("Decimal", 0xffffffff00000000, UINT64_MAX, "79228162514264337593543950335");
    expect_struct("Decimal", 0x801c0000, 1, "-0.0000000000000000000000000001");
    expect_struct("Decimal", 0x001d0000, 1, "");
}

static void expect_enum(bool is_flags, uint64_t bits, const char *expected)
{
    static const struct cp_enumerator names[] = {{"A", 1}, {"B", 2}, {"Top", UINT64_C(1) << 63}};
    struct cp_shape shape = {
        .is_flags = is_flags, .enumerators = names, .enumerator_count = CP_COUNT_OF(names)};
    CP_AUTO_TEXT struct cp_text text = {0};
    cp_spell_enum(&text, &shape, bits);
    assert_string_equal(text.data ? text.data : "", expected);
}

static void names_an_enum_only_if_the_names_add_up(void **state CP_UNUSED)
{
    expect_enum(true, 3 | UINT64_C(1) << 63, "A | B | Top");
    expect_enum(true, 5, "");
    expect_enum(true, 0, "");
    expect_enum(false, 3, "");
    expect_enum(false, 2, "B");
}

static void expect_float(uint64_t bits, size_t size, const char *expected)
{
    CP_AUTO_TEXT struct cp_text text = {0};
    cp_spell_float(&text, bits, size);
    assert_string_equal(text.data, expected);
}

static void floats_keep_the_digits_that_they_need(void **state CP_UNUSED)
{
    expect_float(0x3fd3333333333334, sizeof(double), "0.30000000000000004");
    expect_float(0x3f800001, sizeof(float), "1.0000001");
    expect_float(0xff800000, sizeof(float), "-Infinity");
    expect_float(UINT64_C(1) << 63, sizeof(double), "-0");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(spells_the_extremes_of_structs),
        cmocka_unit_test(names_an_enum_only_if_the_names_add_up),
        cmocka_unit_test(floats_keep_the_digits_that_they_need),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
