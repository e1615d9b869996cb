#include "unit.h"

#include "api/options.h"
#include "layout/coreclr_layout.h"

enum {
    SLOTS = 200,
    FIRST_ADDRESS = 0x1000,
};

static cp_status build(unsigned major, const char *descriptor, struct cp_layout *layout,
                       struct clrpeek_error *error)
{
    static const uint64_t pointers[] = {0x111, 0x222};
    uint64_t table[SLOTS];
    for (size_t i = 0; i < SLOTS; i++)
        table[i] = FIRST_ADDRESS + i;
    struct cp_clr_layout_input input = {major,
                                        {(const uint8_t *)table, sizeof(table)},
                                        {(const uint8_t *)descriptor, strlen(descriptor)},
                                        {(const uint8_t *)pointers, sizeof(pointers)}};
    return cp_clr_layout_build(&input, layout, error);
}

TEST(slots_count_from_either_end)
{
    struct cp_layout layout;
    assert_int_equal(build(8, "", &layout, NULL), CLRPEEK_OK);
    assert_int_equal(layout.value[CLR_ThreadStore], FIRST_ADDRESS + 16);
    assert_int_equal(layout.value[CLR_InlinedCallFrameIdentifier], FIRST_ADDRESS + SLOTS - 22);
    assert_false(layout_has(&layout, CLR_SoftwareExceptionFrameIdentifier));
}

TEST(other_major_versions_are_refused_by_number)
{
    struct cp_layout layout;
    struct clrpeek_error error;
    assert_int_equal(build(7, "", &layout, &error), CLRPEEK_UNSUPPORTED);
    assert_int_equal(build(11, "{}", &layout, &error), CLRPEEK_UNSUPPORTED);
    assert_non_null(strstr(error.message, ".NET 11"));
}

TEST(a_descriptor_that_agrees_keeps_the_table)
{
    struct cp_layout layout;
    assert_int_equal(build(10, "{\"types\":{\"Thread\":{\"Id\":[16,\"uint32\"]}}}", &layout, NULL),
                     CLRPEEK_OK);
    assert_int_equal(layout.origin[CLR_Thread_Id], CP_ORIGIN_DESCRIPTOR);
    assert_true(layout_has(&layout, CLR_Thread_StackBase));
}

TEST(a_moved_field_discredits_its_structure_alone)
{
    struct cp_layout layout;
    assert_int_equal(build(10, "{\"types\":{\"Thread\":{\"Id\":24}}}", &layout, NULL), CLRPEEK_OK);
    assert_int_equal(layout.value[CLR_Thread_Id], 24);
    assert_false(layout_has(&layout, CLR_Thread_StackBase));
    assert_true(layout_has(&layout, CLR_MethodTable_BaseSize));
}

TEST(a_moved_global_discredits_the_other_slots)
{
    struct cp_layout layout;
    assert_int_equal(build(10, "{\"globals\":{\"ThreadStore\":[[1],\"pointer\"]}}", &layout, NULL),
                     CLRPEEK_OK);
    assert_int_equal(layout.value[CLR_ThreadStore], 0x222);
    assert_false(layout_has(&layout, CLR_CanonMethodTable));
}

TEST(a_bad_descriptor_is_refused)
{
    static const struct {
        const char *json;
        cp_status status;
    } cases[] = {
        {"{\"types\":", CLRPEEK_CORRUPT},
        {"{\"types\":{\"Thread\":{\"Id\":3}}}", CLRPEEK_CORRUPT},
        {"{\"types\":{\"Thread\":{\"Id\":\"0x100000\"}}}", CLRPEEK_CORRUPT},
        {"{\"types\":{\"MethodTable\":{\"!\":0}}}", CLRPEEK_CORRUPT},
        {"{\"contracts\":{\"Thread\":2}}", CLRPEEK_UNSUPPORTED},
        {"{\"contracts\":{\"Thread\":\"c1\"}}", CLRPEEK_UNSUPPORTED},
    };
    struct cp_layout layout;
    for (size_t i = 0; i < CP_COUNT_OF(cases); i++)
        assert_int_equal(build(10, cases[i].json, &layout, NULL), cases[i].status);
}

TEST(options_of_other_releases)
{
    struct {
        size_t size;
        uint64_t flags, ours, newer;
    } given = {sizeof(given), 1, 5, 0};
    struct {
        size_t size;
        uint64_t flags, ours;
    } copy;
    assert_int_equal(cp_options_copy(&given, &copy, sizeof(copy), 1, NULL), CLRPEEK_OK);
    assert_int_equal(copy.ours, 5);
    assert_int_equal(cp_options_copy(&given, &copy, sizeof(copy), 2, NULL), CLRPEEK_INVALID);
    given.newer = 1;
    assert_int_equal(cp_options_copy(&given, &copy, sizeof(copy), 1, NULL), CLRPEEK_INVALID);
    given.size = sizeof(struct cp_options_head);
    assert_int_equal(cp_options_copy(&given, &copy, sizeof(copy), 1, NULL), CLRPEEK_OK);
    assert_int_equal(copy.ours, 0);
    given.size = 0;
    assert_int_equal(cp_options_copy(&given, &copy, sizeof(copy), 1, NULL), CLRPEEK_INVALID);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(slots_count_from_either_end),
        cmocka_unit_test(other_major_versions_are_refused_by_number),
        cmocka_unit_test(a_descriptor_that_agrees_keeps_the_table),
        cmocka_unit_test(a_moved_field_discredits_its_structure_alone),
        cmocka_unit_test(a_moved_global_discredits_the_other_slots),
        cmocka_unit_test(a_bad_descriptor_is_refused),
        cmocka_unit_test(options_of_other_releases),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
