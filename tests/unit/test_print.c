/* Sinks, the JSON stream, and the profile writers that use them, on made-up records. */
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <zlib.h>

#include "export/export.h"
#include "unit.h"

static void assert_holds(struct cp_sink *sink, const char *expected)
{
    CP_AUTO_FREE char *text = cp_sink_take(sink);
    assert_string_equal(text, expected);
}

TEST(text_stays_text_in_each_medium)
{
    static const char *const expected[] = {
        [CP_MEDIUM_RAW] = "\n\n<\033\xff\xc3\xa9\n\n",
        [CP_MEDIUM_TEXT] = "\n\\n<\\x1b\\xff\xc3\xa9\\n\n",
        [CP_MEDIUM_COLOURED] = "\n\\n<\\x1b\\xff\xc3\xa9\\n\n",
        [CP_MEDIUM_MARKUP] = "\n&#xfffd;&#60;&#xfffd;&#xfffd;\xc3\xa9&#xfffd;\n",
        [CP_MEDIUM_PREFORMATTED] = "\n\\n&#60;\\x1b\\xff\xc3\xa9\\n\n",
    };
    for (enum cp_medium medium = 0; medium < CP_COUNT_OF(expected); medium++) {
        struct cp_sink sink = cp_sink_to_memory(medium);
        cp_print(&sink, "\n%s\n", "\n<\033\xff\xc3\xa9\n");
        assert_holds(&sink, expected[medium]);
    }
}

TEST(text_of_any_length_is_whole)
{
    for (int width = 1; width < 1100; width++) {
        struct cp_sink sink = cp_sink_to_memory(CP_MEDIUM_TEXT);
        cp_print(&sink, "%*s\n", width, "x");
        CP_AUTO_FREE char *text = cp_sink_take(&sink);
        assert_string_equal(text + width - 1, "x\n");
    }
}

TEST(a_long_list_takes_flat_memory)
{
    CP_AUTO_CLOSE int fd = open("/dev/null", O_WRONLY | O_CLOEXEC);
    struct cp_sink sink = cp_sink_to_fd(fd, CP_MEDIUM_RAW);
    cp_json_begin_list(&sink, NULL);
    for (int i = 0; i < 100000; i++)
        cp_json_add_item(&sink, json_string("some twenty letters"));
    cp_json_end_list(&sink);
    assert_in_range(sink.capacity, 1, 128 * 1024);
    assert_int_equal(cp_sink_finish(&sink), 0);
}

TEST(a_failed_write_latches)
{
    CP_AUTO_CLOSE int fd = open("/dev/full", O_WRONLY | O_CLOEXEC);
    struct cp_sink sink = cp_sink_to_fd(fd, CP_MEDIUM_RAW);
    cp_sink_put(&sink, "x");
    assert_int_equal(cp_sink_finish(&sink), ENOSPC);
}

TEST(containers_nest)
{
    struct cp_sink sink = cp_sink_to_memory(CP_MEDIUM_RAW);
    cp_json_begin_object(&sink, NULL, json_object());
    cp_json_add(&sink, "absent", NULL);
    cp_json_begin_list(&sink, "a\"b");
    cp_json_begin_object(&sink, NULL, json_pack("{si}", "n", 1));
    cp_json_begin_list(&sink, "empty");
    cp_json_end_list(&sink);
    cp_json_end_object(&sink);
    cp_json_add_item(&sink, cp_json_text("\xff"));
    cp_json_end_list(&sink);
    cp_json_end_object(&sink);
    assert_holds(&sink, "{\n\"a\\\"b\":[\n{\"n\":1,\n\"empty\":[]},\n\"\\uFFFD\"]}\n");
}

/* ---- Profiles ---- */

static const struct clrpeek_function MAIN = {0, .name = "Main"}, ODD = {1, .name = "a;<b>\n"};
static const struct clrpeek_location IN_MAIN = {0, 7, &MAIN, "C:\\src\\Main.cs"};
static const struct clrpeek_location IN_ODD = {1, .function = &ODD};
static const struct clrpeek_location *const BY_INDEX[] = {&IN_MAIN, &IN_ODD};
static const struct clrpeek_location *const CALL[] = {&IN_ODD, &IN_MAIN};
static const struct clrpeek_profile PROFILE = {
    .samples = 4, .period_ns = 10, .locations = BY_INDEX, .location_count = 2, .is_wall = true};

static void visit(CP_UNUSED void *stacks, clrpeek_sampled_stack_visitor *visitor, void *context)
{
    visitor(context,
            &(struct clrpeek_sampled_stack){NULL, CALL, 2, 3, .owner = &ODD, .weight = 30});
    visitor(context,
            &(struct clrpeek_sampled_stack){NULL, CALL + 1, 1, 1, .owner = &MAIN, .weight = 10});
}

static struct cp_sink written(void (*writer)(struct cp_sink *, const struct cp_recording *))
{
    const struct clrpeek_process process = {.runtime = "mono"};
    struct cp_sink sink = cp_sink_to_memory(CP_MEDIUM_RAW);
    writer(&sink, &(struct cp_recording){&PROFILE, visit, NULL, "Title", &process, "app"});
    return sink;
}

TEST(folded)
{
    struct cp_sink sink = written(cp_write_folded);
    assert_holds(&sink, "Main (Main.cs:7);a:<b>\\n 3\nMain (Main.cs:7) 1\n");
}

TEST(speedscope)
{
    struct cp_sink sink = written(cp_write_speedscope);
    CP_AUTO_FREE char *text = cp_sink_take(&sink);
    json_auto_t *whole = json_loads(text, 0, NULL);
    CP_AUTO_FREE char *profiles = json_dumps(json_object_get(whole, "profiles"), JSON_COMPACT);
    assert_string_equal(profiles, "[{\"type\":\"sampled\",\"unit\":\"nanoseconds\","
                                  "\"name\":\"all threads\",\"startValue\":0,\"endValue\":40,"
                                  "\"samples\":[[0,1],[0]],\"weights\":[30,10]}]");
}

TEST(flame_graph)
{
    struct cp_sink sink = written(cp_write_flame_graph);
    CP_AUTO_FREE char *text = cp_sink_take(&sink);
    assert_non_null(strstr(text, "<title>a;&#60;b&#62;&#xfffd;\n3 samples, 75.00%</title>"));
    assert_non_null(strstr(text, "<title>Main\n4 samples, 100.00%\nMain.cs:7 100%</title>"));
}

TEST(pprof)
{
    struct cp_sink sink = written(cp_write_pprof);
    uint8_t plain[1024];
    z_stream gzip = {.next_in = (uint8_t *)sink.buffer,
                     .avail_in = (uInt)sink.length,
                     .next_out = plain,
                     .avail_out = sizeof(plain)};
    assert_int_equal(inflateInit2(&gzip, MAX_WBITS + 16), Z_OK);
    assert_int_equal(inflate(&gzip, Z_FINISH), Z_STREAM_END);
    /* Field 6, the table of strings. */
    assert_non_null(memmem(plain, gzip.total_out, "\x32\x04wall", 6));
    assert_non_null(memmem(plain, gzip.total_out, "\x32\x04Main", 6));
    inflateEnd(&gzip);
    assert_int_equal(cp_sink_finish(&sink), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(text_stays_text_in_each_medium),
        cmocka_unit_test(text_of_any_length_is_whole),
        cmocka_unit_test(a_long_list_takes_flat_memory),
        cmocka_unit_test(a_failed_write_latches),
        cmocka_unit_test(containers_nest),
        cmocka_unit_test(folded),
        cmocka_unit_test(speedscope),
        cmocka_unit_test(flame_graph),
        cmocka_unit_test(pprof),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
