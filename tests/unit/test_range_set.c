#include "unit.h"

#include "target/range_set.h"

enum {
    ROUNDS = 3000
};

/* The model is a bit for each of the addresses below 64. */
static uint64_t add_random(cp_range_set *set, uint64_t *seed)
{
    uint64_t model = 0;
    for (uint64_t count = next_random(seed) % 9; count > 0; count--) {
        uint64_t start = next_random(seed) % 56, size = next_random(seed) % 9;
        assert_true(cp_range_set_add(set, (struct cp_range){start, start + size}));
        model |= ((UINT64_C(1) << size) - 1) << start;
    }
    assert_true(cp_range_set_normalise(set));
    return model;
}

static void assert_same(const cp_range_set *set, uint64_t model)
{
    for (uint64_t address = 0; address < 64; address++)
        assert_int_equal(cp_range_set_has(set, address), model >> address & 1);
    assert_int_equal(cp_range_set_bytes(set), __builtin_popcountll(model));
    assert_int_equal(set->count, __builtin_popcountll(model & ~(model << 1)));
}

TEST(a_set_is_the_union_of_what_was_added_in_any_order)
{
    for (uint64_t round = 0, seed = 1; round < ROUNDS; round++) {
        CP_AUTO_RANGE_SET cp_range_set set = {0};
        uint64_t model = add_random(&set, &seed);
        assert_same(&set, model);
        model |= add_random(&set, &seed);
        assert_same(&set, model);
    }
}

TEST(subtracting_leaves_the_difference)
{
    for (uint64_t round = 0, seed = 2; round < ROUNDS; round++) {
        CP_AUTO_RANGE_SET cp_range_set set = {0}, less = {0};
        uint64_t model = add_random(&set, &seed);
        model &= ~add_random(&less, &seed);
        assert_true(cp_range_set_subtract(&set, &less));
        assert_same(&set, model);
    }
}

TEST(widening_takes_in_each_page_that_is_touched)
{
    for (uint64_t round = 0, seed = 3; round < ROUNDS; round++) {
        CP_AUTO_RANGE_SET cp_range_set set = {0};
        uint64_t model = add_random(&set, &seed), pages = 0;
        for (unsigned page = 0; page < 64; page += 4)
            pages |= model >> page & 0xf ? UINT64_C(0xf) << page : 0;
        cp_range_set_widen(&set, 4);
        assert_same(&set, pages);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_set_is_the_union_of_what_was_added_in_any_order),
        cmocka_unit_test(subtracting_leaves_the_difference),
        cmocka_unit_test(widening_takes_in_each_page_that_is_touched),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
