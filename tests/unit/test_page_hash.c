#include "unit.h"

#include "arch/page_hash.h"

enum {
    PAGE = 4096
};

TEST(a_page_hashes_as_the_library_hashes_it)
{
    static uint8_t bytes[PAGE];
    for (uint64_t round = 0, random = 1; round < 100; round++) {
        struct cp_page_key key;
        for (size_t i = 0; i < sizeof(key.bytes); i++)
            key.bytes[i] = (uint8_t)next_random(&random);
        for (size_t i = 0; i < sizeof(bytes); i++)
            bytes[i] = (uint8_t)next_random(&random);
        assert_int_equal(cp_page_hash(bytes, PAGE, &key),
                         XXH3_64bits_withSecret(bytes, PAGE, key.bytes, sizeof(key.bytes)));
    }
}

TEST(each_key_gives_other_hashes)
{
    static const uint8_t bytes[PAGE];
    struct cp_page_key one = cp_page_key_make(), other = cp_page_key_make();
    assert_int_not_equal(cp_page_hash(bytes, PAGE, &one), cp_page_hash(bytes, PAGE, &other));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_page_hashes_as_the_library_hashes_it),
        cmocka_unit_test(each_key_gives_other_hashes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
