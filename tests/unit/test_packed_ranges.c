#include "unit.h"

#include "target/packed_ranges.h"

enum {
    ROUNDS = 2000,
    WORD = 8,
};

/* Ranges of all sizes and distances about those that a pack can hold, and a few that are odd. */
static void make_random(cp_range_set *set, uint64_t *seed)
{
    uint64_t scale = UINT64_C(1) << next_random(seed) % 18;
    uint64_t at = next_random(seed) % scale * WORD;
    for (uint64_t count = next_random(seed) % 40; count > 0; count--) {
        uint64_t size = next_random(seed) % scale * WORD + (next_random(seed) % 50 == 0);
        assert_true(cp_range_set_add(set, (struct cp_range){at, at + size}));
        at += size + next_random(seed) % scale * WORD;
    }
}

/* It is built of several that interleave, and `model` gets the same ranges. */
static void pack_random(struct cp_packed_ranges *packed, cp_range_set *model, uint64_t *seed)
{
    for (uint64_t count = next_random(seed) % 5; count > 0; count--) {
        CP_AUTO_RANGE_SET cp_range_set plain = {0};
        CP_AUTO_PACKED_RANGES struct cp_packed_ranges more = {0};
        make_random(&plain, seed);
        assert_true(cp_packed_ranges_add(&more, &plain) && cp_packed_ranges_take(packed, &more));
        assert_int_equal(more.count, 0);
        assert_true(cp_range_set_add_all(model, &plain));
    }
    assert_true(cp_range_set_normalise(model));
}

static void assert_next(const cp_range_set *model, size_t *next, struct cp_range range)
{
    assert_true(*next < model->count);
    assert_int_equal(range.start, model->items[*next].start);
    assert_int_equal(range.end, model->items[(*next)++].end);
}

TEST(normalised_packs_hold_the_union_in_order)
{
    for (uint64_t round = 0, seed = 1; round < ROUNDS; round++) {
        CP_AUTO_PACKED_RANGES struct cp_packed_ranges packed = {0};
        CP_AUTO_RANGE_SET cp_range_set model = {0};
        pack_random(&packed, &model, &seed);
        assert_true(cp_packed_ranges_normalise(&packed));
        size_t next = 0;
        CP_FOR_EACH(pack, &packed.packs) {
            for (size_t i = 0; i < pack->count; i++)
                assert_next(&model, &next, cp_range_pack_get(pack, i));
        }
        assert_int_equal(next, model.count);
        assert_int_equal(packed.count, model.count);
        assert_int_equal(packed.bytes, cp_range_set_bytes(&model));
    }
}

TEST(unpacking_adds_to_a_plain_set)
{
    for (uint64_t round = 0, seed = 2; round < ROUNDS; round++) {
        CP_AUTO_PACKED_RANGES struct cp_packed_ranges packed = {0};
        CP_AUTO_RANGE_SET cp_range_set model = {0}, plain = {0};
        make_random(&plain, &seed);
        assert_true(cp_range_set_add_all(&model, &plain));
        pack_random(&packed, &model, &seed);
        assert_true(cp_packed_ranges_unpack(&packed, &plain));
        size_t next = 0;
        CP_FOR_EACH(range, &plain)
            assert_next(&model, &next, *range);
        assert_int_equal(next, model.count);
    }
}

TEST(a_pack_ends_where_its_edges_would_overflow)
{
    const uint64_t last = (uint64_t)UINT16_MAX * WORD;
    for (uint64_t end = last; end <= last + WORD; end += WORD) {
        struct cp_range ranges[] = {{0, WORD}, {last - WORD, end}};
        CP_AUTO_PACKED_RANGES struct cp_packed_ranges packed = {0};
        assert_true(cp_packed_ranges_add(&packed, &(cp_range_set){ranges, 2, 2}));
        assert_int_equal(packed.packs.count, end == last ? 1 : 2);
        const struct cp_range_pack *pack = &packed.packs.items[packed.packs.count - 1];
        assert_int_equal(cp_range_pack_get(pack, pack->count - 1).end, end);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(normalised_packs_hold_the_union_in_order),
        cmocka_unit_test(unpacking_adds_to_a_plain_set),
        cmocka_unit_test(a_pack_ends_where_its_edges_would_overflow),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
