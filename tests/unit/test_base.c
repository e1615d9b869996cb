#include "unit.h"

#include <fcntl.h>

#include "base/bits.h"
#include "base/file.h"
#include "base/notes.h"
#include "base/text.h"
#include "base/thread.h"
#include "base/unicode.h"

TEST(cursor_latches_failure)
{
    static const uint8_t bytes[] = {1, 2, 3};
    struct cp_cursor cursor = cp_cursor_at((struct cp_span){bytes, sizeof(bytes)}, 0);
    assert_int_equal(cp_cursor_u16(&cursor), 0x0201);
    assert_int_equal(cp_cursor_u16(&cursor), 0);
    assert_int_equal(cp_cursor_u8(&cursor), 0);
    assert_true(cursor.failed);
}

TEST(cursor_refuses_a_string_without_an_end)
{
    static const uint8_t bytes[] = {'a', 0, 'b'};
    struct cp_cursor cursor = cp_cursor_at((struct cp_span){bytes, sizeof(bytes)}, 0);
    assert_string_equal(cp_cursor_string(&cursor), "a");
    assert_string_equal(cp_cursor_string(&cursor), "");
    assert_true(cursor.failed);
}

TEST(wide_bit_reads_equal_single_bits)
{
    uint64_t seed = 1;
    uint8_t bytes[257];
    for (size_t i = 0; i < sizeof(bytes); i++)
        bytes[i] = (uint8_t)next_random(&seed);

    struct cp_bits bits = cp_bits_over((struct cp_span){bytes, sizeof(bytes)});
    while (cp_bits_remaining(&bits)) {
        uint32_t count = (uint32_t)cp_min(next_random(&seed) % 33, cp_bits_remaining(&bits));
        uint32_t expected = 0;
        for (uint64_t i = 0, at = bits.position; i < count; i++, at++)
            expected |= (uint32_t)(bytes[at / 8] >> at % 8 & 1) << i;
        assert_int_equal(cp_bits_read(&bits, count), expected);
    }
    assert_false(bits.failed);
    cp_bits_read(&bits, 1);
    assert_true(bits.failed);
}

TEST(map_keeps_every_key)
{
    static char values[5000];
    struct cp_map map = {0};
    for (uint64_t i = 0; i < sizeof(values); i++)
        assert_true(cp_map_put(&map, i << 40, &values[i]));
    for (uint64_t i = 0; i < sizeof(values); i++)
        assert_ptr_equal(cp_map_get(&map, i << 40), &values[i]);
    assert_null(cp_map_get(&map, 1));
    cp_map_deinit(&map);
}

TEST(utf16_fills_a_text_to_its_limit_and_no_further)
{
    static uint16_t units[CP_TEXT_MAX / 2];
    for (size_t i = 0; i < CP_COUNT_OF(units); i++)
        units[i] = u'\u00e9';
    CP_AUTO_TEXT struct cp_text text = {0};
    cp_text_append_utf16(&text, (struct cp_span){(const uint8_t *)units, sizeof(units)});
    assert_false(text.failed);
    assert_int_equal(strlen(text.data), CP_TEXT_MAX);
    cp_text_deinit(&text);
    units[0] = u'\u20ac';
    cp_text_append_utf16(&text, (struct cp_span){(const uint8_t *)units, sizeof(units)});
    assert_true(text.failed);
}

TEST(skipping_counts_an_invalid_byte_as_a_character)
{
    assert_string_equal(cp_utf8_skip("\u20ac\xff\U0001f600z", 3), "z");
    assert_string_equal(cp_utf8_skip("a\xe2\x82", 9), "");
}

TEST(utf16_becomes_utf8)
{
    static const uint16_t units[] = {'a', 0xe9, 0x5834, 0xd83d, 0xde00, 0xdc00, 0xd800, 'z', 0};
    CP_AUTO_TEXT struct cp_text text = {0};
    cp_text_append_utf16(&text, (struct cp_span){(const uint8_t *)units, sizeof(units)});
    assert_string_equal(text.data, "a\u00e9\u5834\U0001f600\ufffd\ufffdz\ufffd");
}

TEST(text_stops_at_its_limit)
{
    CP_AUTO_TEXT struct cp_text text = {0};
    for (size_t i = 0; i < CP_TEXT_MAX; i++)
        cp_text_append(&text, "x");
    assert_false(text.failed);
    cp_text_append(&text, "x");
    assert_true(text.failed);
}

static void count_call(void *calls)
{
    ++*(int *)calls;
}

TEST(a_rewound_arena_keeps_the_old_and_gives_zeros_again)
{
    struct cp_arena arena = {0};
    int old_calls = 0, new_calls = 0;
    const char *old = cp_arena_strdup(&arena, "old");
    assert_true(cp_arena_defer(&arena, count_call, &old_calls));
    for (size_t count = 1; count < 2000; count *= 40) {
        struct cp_arena mark = arena;
        for (size_t i = 0; i < count; i++) {
            uint64_t *word = cp_arena_new(&arena, uint64_t, 1);
            assert_int_equal(*word, 0);
            *word = UINT64_MAX;
        }
        assert_true(cp_arena_defer(&arena, count_call, &new_calls));
        cp_arena_rewind(&arena, &mark);
    }
    assert_int_equal(*cp_arena_new(&arena, uint64_t, 1), 0);
    assert_string_equal(old, "old");
    assert_int_equal(old_calls, 0);
    assert_int_equal(new_calls, 3);
    cp_arena_deinit(&arena);
    assert_int_equal(old_calls, 1);
}

TEST(a_gap_counts_in_its_own_domain_and_is_replayed)
{
    struct cp_notes first = {0}, later = {0};
    struct cp_arena cache = {0};
    assert_null(cp_notes_keep(&first, &cache));
    cp_note_warning(&first, CP_ROOTS_MISSING, "only a warning");
    cp_note_gap_at(&first, CP_HEAP_DAMAGED, 0x10, "a gap");
    const struct cp_kept_notes *kept = cp_notes_keep(&first, &cache);
    cp_notes_deinit(&first);

    cp_notes_replay(&later, kept);
    assert_true(cp_notes_lack(&later, CP_DOMAIN_HEAP));
    assert_false(cp_notes_lack(&later, CP_DOMAIN_ROOTS | CP_DOMAIN_THREADS));
    assert_string_equal(later.diagnostics.items[1]->code, "heap_damaged");
    assert_int_equal(later.diagnostics.items[1]->address, 0x10);
    cp_note_gap(&later, CP_CORE_INCOMPLETE, "anything may be missing");
    assert_true(cp_notes_lack(&later, CP_DOMAIN_THREADS));
    cp_notes_deinit(&later);
    cp_arena_deinit(&cache);
}

static void *fail_to_allocate(CP_UNUSED void *unused)
{
    return cp_allocated(NULL);
}

TEST(a_failed_allocation_raises_only_the_flag_of_its_own_work)
{
    atomic_bool outer = false, inner = false;
    CP_WATCH_ALLOCATIONS(&outer);
    atomic_bool *former = cp_allocations_watch(&inner);
    pthread_t helper;
    assert_int_equal(cp_thread_start(&helper, fail_to_allocate, NULL), 0);
    pthread_join(helper, NULL);
    assert_true(cp_ran_out_of_memory());
    cp_allocations_watch(former);
    assert_false(cp_ran_out_of_memory());
}

TEST(notes_drop_repeats_and_keep_the_gap)
{
    struct cp_notes notes = {0};
    cp_note_warning(&notes, CP_REMARK, "same");
    cp_note_warning(&notes, CP_REMARK, "same");
    assert_int_equal(notes.texts.count, 1);
    assert_false(notes.gaps);
    for (int i = 0; i < 2 * CP_NOTES_MAX; i++)
        cp_note_warning(&notes, CP_REMARK, "note %d", i);
    cp_note_gap(&notes, CP_REMARK, "late");
    assert_int_equal(notes.texts.count, CP_NOTES_MAX + 1);
    assert_true(notes.gaps);
    cp_notes_deinit(&notes);
}

static void raise_many(struct cp_notes *notes, int first, int step)
{
    enum {
        COUNT = 701
    };
    for (int i = 0, at = first; i < COUNT; i++, at = (at + step) % COUNT) {
        if (at == 350)
            cp_note_gap(notes, CP_HEAP_DAMAGED, "the only one");
        else if (at % 2)
            cp_note_warning(notes, CP_LINES_MISSING, "line %03d", at);
        else
            cp_note_gap(notes, CP_NAMES_MISSING, "name %03d", at);
    }
    cp_notes_sort(notes);
}

TEST(the_same_notes_are_kept_in_any_order)
{
    CP_CLEANUP(cp_notes_deinit) struct cp_notes rising = {0}, falling = {0}, mixed = {0};
    raise_many(&rising, 0, 1);
    raise_many(&falling, 700, 700);
    raise_many(&mixed, 5, 333);
    cp_notes_merge(&mixed, &falling);
    assert_int_equal(rising.texts.count, CP_NOTES_MAX + 1);
    assert_int_equal(falling.texts.count, CP_NOTES_MAX + 1);
    assert_int_equal(mixed.texts.count, CP_NOTES_MAX + 1);
    for (size_t i = 0; i <= CP_NOTES_MAX; i++) {
        assert_string_equal(falling.texts.items[i], rising.texts.items[i]);
        assert_string_equal(mixed.texts.items[i], rising.texts.items[i]);
    }
    assert_string_equal(rising.texts.items[CP_NOTES_MAX - 1], "the only one");
    assert_string_equal(rising.diagnostics.items[CP_NOTES_MAX]->code, "limit_reached");
    assert_true(rising.diagnostics.items[CP_NOTES_MAX]->is_gap);
}

TEST(only_regular_files_open)
{
    int fd = -1;
    assert_int_equal(cp_file_open(AT_FDCWD, "/dev/null", &fd, NULL), CLRPEEK_UNSUPPORTED);
    assert_int_equal(cp_file_open(AT_FDCWD, "/proc/self/exe", &fd, NULL), CLRPEEK_OK);
    close(fd);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(cursor_latches_failure),
        cmocka_unit_test(cursor_refuses_a_string_without_an_end),
        cmocka_unit_test(wide_bit_reads_equal_single_bits),
        cmocka_unit_test(map_keeps_every_key),
        cmocka_unit_test(utf16_becomes_utf8),
        cmocka_unit_test(utf16_fills_a_text_to_its_limit_and_no_further),
        cmocka_unit_test(skipping_counts_an_invalid_byte_as_a_character),
        cmocka_unit_test(text_stops_at_its_limit),
        cmocka_unit_test(a_rewound_arena_keeps_the_old_and_gives_zeros_again),
        cmocka_unit_test(a_gap_counts_in_its_own_domain_and_is_replayed),
        cmocka_unit_test(a_failed_allocation_raises_only_the_flag_of_its_own_work),
        cmocka_unit_test(notes_drop_repeats_and_keep_the_gap),
        cmocka_unit_test(the_same_notes_are_kept_in_any_order),
        cmocka_unit_test(only_regular_files_open),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
