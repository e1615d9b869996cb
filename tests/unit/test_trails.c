/* When the outer frames of a thread's last sample may stand for those of its next. */
#include "analysis/profile/trails.h"
#include "arch/x86_64.h"
#include "unit.h"

enum {
    DEPTH = 6,
    BASE = 0x7000,
    /* Of a frame: a variable, its caller's frame pointer, and the return address. */
    WORDS = 3,
    FRAME_SIZE = WORDS * CP_POINTER_SIZE,
};

struct fixture {
    struct cp_trails trails;
    uint64_t words[DEPTH][WORDS];
    size_t copied; /* frames */
};

static void fill(struct fixture *fixture)
{
    fixture->copied = DEPTH;
    for (uint64_t i = 0; i < DEPTH; i++) {
        fixture->words[i][1] = 0x100 + i;
        fixture->words[i][2] = 0x400000 + i;
    }
}

/* Gives the number of frames that did not have to be unwound. The one at `fleeting` has no site. */
static size_t walk(struct fixture *fixture, size_t fleeting)
{
    static const struct cp_cpu cpu = {.pc = CP_RIP, .sp = CP_RSP, .fp = CP_RBP};
    const struct cp_sample sample = {
        .stack_address = BASE,
        .stack = {(const uint8_t *)fixture->words, fixture->copied * FRAME_SIZE}};
    cp_trails_begin(&fixture->trails, &cpu, &sample);
    size_t known = 0;
    for (size_t i = 1; i < DEPTH && !known; i++) {
        uint64_t sp = BASE + i * FRAME_SIZE, pc_slot = sp - CP_POINTER_SIZE;
        const uint64_t *callee = fixture->words[i - 1];
        struct cp_registers registers = {0};
        cp_register_set(&registers, cpu.fp, callee[1], pc_slot - CP_POINTER_SIZE);
        cp_register_set(&registers, cpu.pc, callee[2], pc_slot);
        const struct cp_frame frame = {CLRPEEK_FRAME_MANAGED, .pc = callee[2], .sp = sp,
                                       .registers = &registers};
        const struct cp_trail_frame *rest;
        known = cp_trails_join(&fixture->trails, &frame, &rest);
        if (!known)
            cp_trails_add(&fixture->trails, &frame, i == fleeting ? NULL : &(struct cp_site){0});
        for (size_t j = 0; j < known; j++)
            assert_int_equal(rest[j].pc, fixture->words[i - 1 + j][2]);
    }
    cp_trails_keep(&fixture->trails);
    return known;
}

TEST(only_the_frames_beyond_a_change_are_known)
{
    struct fixture fixture = {0};
    fill(&fixture);
    assert_int_equal(walk(&fixture, 0), 0);
    fixture.words[2][0]++;
    assert_int_equal(walk(&fixture, 0), DEPTH - 1);
    for (size_t word = 1; word < WORDS; word++) {
        fixture.words[2][word]++;
        assert_int_equal(walk(&fixture, 0), DEPTH - 4);
        assert_int_equal(walk(&fixture, 0), DEPTH - 1);
    }
    fixture.words[DEPTH - 2][2]++;
    assert_int_equal(walk(&fixture, 0), 0);
    cp_trails_forget(&fixture.trails);
}

TEST(what_was_not_copied_or_may_not_last_is_not_known)
{
    struct fixture fixture = {0};
    fill(&fixture);
    walk(&fixture, 2);
    assert_int_equal(walk(&fixture, 2), DEPTH - 3);
    fixture.copied = 3;
    assert_int_equal(walk(&fixture, 2), 1);
    cp_trails_forget(&fixture.trails);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_the_frames_beyond_a_change_are_known),
        cmocka_unit_test(what_was_not_copied_or_may_not_last_is_not_known),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
