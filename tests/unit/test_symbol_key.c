/* The examples are those of SSQP_Key_Conventions.md in dotnet/symstore. */
#include "unit.h"

#include "format/symbol_key.h"

static void assert_key(struct cp_symbol_key key, const char *name, const char *id)
{
    assert_string_equal(key.name, name);
    assert_string_equal(key.id, id);
}

static void keys_follow_the_specification(CP_UNUSED void **state)
{
    static const uint8_t guid[] = {0xf6, 0x72, 0x7b, 0x49, 0x0a, 0x39, 0xfc, 0x44,
                                   0x87, 0x8e, 0x5a, 0x2d, 0x63, 0xb6, 0xcc, 0x4b};
    assert_key(cp_portable_pdb_key("Foo.pdb", guid), "foo.pdb",
               "497b72f6390a44fc878e5a2d63b6cc4bFFFFFFFF");
    assert_key(cp_pe_key("Foo.exe", 0x542d574e, 0xc2000), "foo.exe", "542D574Ec2000");
    assert_key(cp_pe_key("Foo.exe", 0xa, 0x2000), "foo.exe", "0000000A2000");
    assert_key(cp_elf_key("foo.so", "180a373d6afbabf0eb1f09be1bc45bd7"), "foo.so",
               "elf-buildid-180a373d6afbabf0eb1f09be1bc45bd700000000");
}

static void a_build_id_of_another_length_has_no_key(CP_UNUSED void **state)
{
    assert_key(cp_elf_key("foo.so", "180a373d"), "", "");
    assert_key(cp_elf_key("foo.so", "180a373d6afbabf0eb1f09be1bc45bd796a7108500"), "", "");
}

static void a_name_that_is_more_than_a_name_has_no_key(CP_UNUSED void **state)
{
    char too_long[NAME_MAX + 2] = "";
    memset(too_long, 'a', NAME_MAX + 1);
    const char *const names[] = {"", ".", "..", "../a", "a/b", "..\\a", "a\r\nHost: b", too_long};
    for (size_t i = 0; i < CP_COUNT_OF(names); i++)
        assert_key(cp_pe_key(names[i], 1, 1), "", "");
    assert_key(cp_pe_key(too_long + 1, 1, 1), too_long + 1, "000000011");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(keys_follow_the_specification),
        cmocka_unit_test(a_build_id_of_another_length_has_no_key),
        cmocka_unit_test(a_name_that_is_more_than_a_name_has_no_key),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
