/* Saved summaries, and the differences between them. */
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

#include "diagnosis/diagnosis.h"
#include "unit.h"

#define TYPE(name, count, bytes) "{'name':'" name "','count':" #count ",'bytes':" #bytes "}"
#define MEMORY(measure, total)                                                                     \
    "'memory':{'measure':'" measure "','total':" #total                                            \
    ",'gc_heap':1,'code':1,'stacks':1,'files':1,'native':" #total "},"

/* Single quotes stand for double ones. */
static cp_status load(const char *members, unsigned bytes, const char *types,
                      const struct clrpeek_summary **summary)
{
    char text[1024];
    int length = snprintf(text, sizeof(text),
                          "{'schema':1,'complete':true,'warnings':[],%s'objects':%u,'bytes':%u,"
                          "'types':[%s]}",
                          members, bytes / 10, bytes, types);
    for (char *quote = text; (quote = strchr(quote, '\''));)
        *quote = '"';
    CP_AUTO_CLOSE int fd = memfd_create("saved", MFD_CLOEXEC);
    assert_int_equal(pwrite(fd, text, (size_t)length, 0), length);
    return clrpeek_summary_load(fd, "saved", NULL, summary, NULL);
}

static const struct clrpeek_summary *side(const char *members, unsigned bytes, const char *types)
{
    const struct clrpeek_summary *summary = NULL;
    assert_int_equal(load(members, bytes, types, &summary), CLRPEEK_OK);
    return summary;
}

/* Frees both sides, which the diff must outlive. */
static const struct clrpeek_diff *compare(const struct clrpeek_summary *before,
                                          const struct clrpeek_summary *after, uint64_t flags)
{
    const struct clrpeek_diff_options options = {sizeof(options), .flags = flags};
    const struct clrpeek_diff *diff = NULL;
    assert_int_equal(clrpeek_diff_compute(before, after, &options, &diff, NULL), CLRPEEK_OK);
    clrpeek_summary_free(before);
    clrpeek_summary_free(after);
    return diff;
}

TEST(types_go_by_name_with_most_growth_first)
{
    const char *before = TYPE("Same", 1, 10) "," TYPE("Gone", 2, 20) "," TYPE("Big", 1, 10);
    const char *after =
        TYPE("Many", 9, 30) "," TYPE("Big", 1, 50) "," TYPE("Same", 1, 10) "," TYPE("Big", 1, 10);
    const struct clrpeek_diff *diff = compare(side("", 40, before), side("", 100, after), 0);
    assert_true(diff->complete && diff->bytes_delta == 60 && diff->count_delta == 6);
    assert_int_equal(diff->type_count, 3);
    assert_string_equal(diff->types[0]->name, "Big");
    assert_true(diff->types[0]->bytes_delta == 50 && diff->types[0]->count == 2);
    assert_string_equal(diff->types[2]->name, "Gone");
    assert_true(diff->types[2]->count_delta == -2 && !diff->types[2]->is_uncertain);
    clrpeek_diff_free(diff);

    diff = compare(side("", 40, before), side("", 100, after), CLRPEEK_DIFF_BY_COUNT);
    assert_string_equal(diff->types[0]->name, "Many");
    clrpeek_diff_free(diff);
}

TEST(a_type_that_a_short_list_lacks_is_uncertain)
{
    const struct clrpeek_diff *diff = compare(
        side("", 60, TYPE("A", 1, 40)), side("", 70, TYPE("A", 1, 45) "," TYPE("B", 1, 25)), 0);
    assert_false(diff->complete);
    assert_string_equal(diff->types[0]->name, "B");
    assert_true(diff->types[0]->is_uncertain && !diff->types[1]->is_uncertain);
    assert_non_null(strstr(diff->diagnostics[0]->text, "old: it was saved with --top"));
    clrpeek_diff_free(diff);
}

TEST(only_memory_in_use_is_memory)
{
    const struct clrpeek_diff *diff =
        compare(side(MEMORY("resident", 10), 0, ""), side(MEMORY("resident", 30), 0, ""), 0);
    assert_true(diff->memory->total == 20 && diff->memory->code == 0 && !diff->mapped);
    clrpeek_diff_free(diff);

    diff = compare(side(MEMORY("mapped", 30), 0, ""), side(MEMORY("mapped", 10), 0, ""), 0);
    assert_true(!diff->memory && diff->mapped->native == -20);
    clrpeek_diff_free(diff);

    const char *const others[] = {MEMORY("mapped", 10), MEMORY("resident", -1), ""};
    for (size_t i = 0; i < CP_COUNT_OF(others); i++) {
        diff = compare(side(MEMORY("resident", 10), 0, ""), side(others[i], 0, ""), 0);
        assert_true(!diff->memory && !diff->mapped);
        clrpeek_diff_free(diff);
    }
}

TEST(amounts_that_could_overflow_are_refused)
{
    const struct clrpeek_summary *summary = NULL;
    const char *huge = TYPE("A", 1, 1152921504606846976) "," TYPE("B", 1, 1);
    assert_int_equal(load("", 0, huge, &summary), CLRPEEK_UNSUPPORTED);
    assert_int_equal(load("", 0, TYPE("A", -1, 1), &summary), CLRPEEK_UNSUPPORTED);
    assert_int_equal(load("", 0, "{", &summary), CLRPEEK_CORRUPT);
    assert_null(summary);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(types_go_by_name_with_most_growth_first),
        cmocka_unit_test(a_type_that_a_short_list_lacks_is_uncertain),
        cmocka_unit_test(only_memory_in_use_is_memory),
        cmocka_unit_test(amounts_that_could_overflow_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
