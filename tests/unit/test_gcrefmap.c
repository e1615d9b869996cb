#include "unit.h"

#include <stdio.h>

#include "coreclr/gcrefmap.h"

enum {
    TEXT_SIZE = 64
};

static void describe(void *context, uint32_t position, enum cp_gcrefmap_kind kind)
{
    char *text = context;
    size_t used = strlen(text);
    snprintf(text + used, TEXT_SIZE - used, "%u%c ", position, "?oimtv"[kind]);
}

static void expect(const char *bytes, size_t size, cp_status status, const char *references)
{
    char text[TEXT_SIZE] = "";
    struct cp_span window = {(const uint8_t *)bytes, size};
    assert_int_equal(cp_gcrefmap_decode(window, describe, text, NULL), status);
    assert_string_equal(text, references);
}

TEST(decodes_each_token)
{
    expect("\x00\x55", 2, CLRPEEK_OK, "");
    expect("\x21", 1, CLRPEEK_OK, "0o 2i ");
    expect("\x47", 1, CLRPEEK_OK, "0m 1o ");
    expect("\x0f", 1, CLRPEEK_OK, "0t ");
    expect("\x17", 1, CLRPEEK_OK, "0v ");
}

TEST(tokens_span_bytes)
{
    expect("\x95\x01", 2, CLRPEEK_OK, "0o 1o 2o 3i ");
    expect("\x80\x80\x01", 3, CLRPEEK_OK, "7o ");
    /* A skip of 4 + 10 / 2 words, whose number takes two groups. */
    expect("\xeb\x08", 2, CLRPEEK_OK, "9o ");
}

TEST(a_bad_map_gives_nothing)
{
    expect("", 0, CLRPEEK_TRUNCATED, "");
    expect("\x95", 1, CLRPEEK_TRUNCATED, "");
    expect("\x7d", 1, CLRPEEK_CORRUPT, "");
    expect("\xff\xff\xff\xff\xff\xff\x7f", 7, CLRPEEK_CORRUPT, "");
}

TEST(finds_each_map_through_the_index)
{
    enum {
        MAPS = 1500,
        STRIDE = 1024
    };
    uint8_t data[2 * sizeof(uint32_t) + (size_t)MAPS * 3];
    uint32_t starts[MAPS + 1] = {2 * sizeof(uint32_t)};
    for (uint32_t i = 0; i < MAPS; i++) {
        memset(data + starts[i], 0x81, i % 3);
        data[starts[i] + i % 3] = 1;
        starts[i + 1] = starts[i] + i % 3 + 1;
    }
    memcpy(data, &starts[0], sizeof(uint32_t));
    memcpy(data + sizeof(uint32_t), &starts[STRIDE], sizeof(uint32_t));

    for (uint32_t i = 0; i < MAPS; i++) {
        struct cp_span map, window = {data, starts[i + 1]};
        assert_int_equal(cp_gcrefmap_find(window, i, &map, NULL), CLRPEEK_OK);
        assert_ptr_equal(map.data, data + starts[i]);
        assert_int_equal(map.size, i % 3 + 1);
        window.size--;
        assert_int_equal(cp_gcrefmap_find(window, i, &map, NULL), CLRPEEK_TRUNCATED);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(decodes_each_token),
        cmocka_unit_test(tokens_span_bytes),
        cmocka_unit_test(a_bad_map_gives_nothing),
        cmocka_unit_test(finds_each_map_through_the_index),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
