#include "unit.h"

#include <fcntl.h>

#include "base/bits.h"
#include "base/file.h"
#include "base/notes.h"
#include "base/text.h"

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

TEST(notes_drop_repeats_and_keep_the_gap)
{
    struct cp_notes notes = {0};
    cp_note_warning(&notes, "same");
    cp_note_warning(&notes, "same");
    assert_int_equal(notes.texts.count, 1);
    assert_false(notes.incomplete);
    for (int i = 0; i < 2 * CP_NOTES_MAX; i++)
        cp_note_warning(&notes, "%d", i);
    cp_note_gap(&notes, "late");
    assert_int_equal(notes.texts.count, CP_NOTES_MAX + 1);
    assert_true(notes.incomplete);
    cp_notes_deinit(&notes);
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
        cmocka_unit_test(text_stops_at_its_limit),
        cmocka_unit_test(notes_drop_repeats_and_keep_the_gap),
        cmocka_unit_test(only_regular_files_open),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
