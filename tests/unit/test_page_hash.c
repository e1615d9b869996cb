#include "unit.h"

#include "base/page_hash.h"

enum {
    PAGE = 4096,
    PAGES = 5,
};

TEST(pages_in_a_row_hash_as_the_library_hashes_each)
{
    static uint8_t bytes[PAGES * PAGE];
    for (uint64_t round = 0, random = 1; round < 20; round++) {
        for (size_t i = 0; i < sizeof(bytes); i++)
            bytes[i] = (uint8_t)next_random(&random);
        uint64_t seed = round ? next_random(&random) : 0, hashes[PAGES];
        cp_page_hash_each(bytes, PAGE, PAGES, seed, hashes);
        for (size_t i = 0; i < PAGES; i++)
            assert_int_equal(hashes[i], XXH3_64bits_withSeed(bytes + i * PAGE, PAGE, seed));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(pages_in_a_row_hash_as_the_library_hashes_each),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
