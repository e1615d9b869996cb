/* The folder of captures: what makes way, and what is never touched. */
#include "unit.h"

#include <clrpeek/watch.h>
#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/common.h"

enum {
    UNIT = 1 << 20 /* far above what a file system adds to a file */
};

static char folder[32];
static struct clrpeek_archive *archive;

static enum clrpeek_status open_archive(uint64_t files, uint64_t bytes)
{
    const struct clrpeek_archive_options options = {sizeof(options), .max_files = files, bytes};
    clrpeek_archive_close(archive);
    archive = NULL;
    return clrpeek_archive_open(".", &options, &archive, NULL);
}

/* Random bytes, which no file system can store in less. */
static void write_file(const char *path, size_t units)
{
    FILE *file = fopen(path, "a");
    assert_non_null(file);
    uint64_t seed = 1;
    for (size_t i = 0; i <= units * UNIT / sizeof(seed); i++)
        fwrite(&(uint64_t){next_random(&seed)}, sizeof(seed), 1, file);
    assert_int_equal(fclose(file), 0);
}

static enum clrpeek_status add(const char *name, size_t units)
{
    const char *path;
    uint64_t bytes;
    enum clrpeek_status status = clrpeek_archive_draft(archive, 0, &path, NULL);
    if (status)
        return status;
    write_file(path, units);
    status = clrpeek_archive_keep(archive, name, &bytes, NULL);
    clrpeek_archive_discard(archive);
    return status;
}

static void capture(const char *name, size_t units)
{
    clrpeek_archive_begin_capture(archive);
    assert_int_equal(add(name, units), CLRPEEK_OK);
}

/* Of the files that are named by one letter. */
static void assert_files(const char *expected)
{
    char found['z' - 'a' + 2] = "", *end = found;
    struct stat info;
    for (char name[] = "a"; name[0] <= 'z'; name[0]++) {
        if (lstat(name, &info) == 0)
            *end++ = name[0];
    }
    assert_string_equal(found, expected);
}

TEST(the_oldest_make_way_across_runs)
{
    assert_int_equal(open_archive(3, 0), CLRPEEK_OK);
    capture("c", 0);
    capture("b", 0);
    capture("a", 0);
    assert_null(clrpeek_archive_removed(archive, 0));
    assert_int_equal(open_archive(3, 7 * UNIT / 2), CLRPEEK_OK);
    capture("d", 2);
    assert_files("abd");
    assert_string_equal(clrpeek_archive_removed(archive, 0), "c");
    capture("e", 2);
    assert_files("e");
}

TEST(nothing_makes_way_for_what_cannot_fit)
{
    assert_int_equal(open_archive(2, 5 * UNIT / 2), CLRPEEK_OK);
    capture("a", 1);
    clrpeek_archive_begin_capture(archive);
    const char *path;
    assert_int_equal(clrpeek_archive_draft(archive, UINT64_C(3) * UNIT, &path, NULL),
                     CLRPEEK_LIMIT);
    assert_int_equal(add("b", 3), CLRPEEK_LIMIT);
    assert_files("a");

    capture("c", 1);
    assert_int_equal(add("d", 2), CLRPEEK_LIMIT);
    assert_int_equal(add("e", 0), CLRPEEK_OK);
    assert_int_equal(add("f", 0), CLRPEEK_LIMIT);
    assert_files("ce");
}

TEST(only_its_own_unchanged_files_are_deleted)
{
    write_file("x", 0);
    assert_int_equal(open_archive(4, 0), CLRPEEK_OK);
    capture("a", 0);
    capture("b", 0);
    capture("c", 0);
    capture("d", 0);
    write_file("a", 0);
    assert_int_equal(rename("b", "y"), 0);
    assert_int_equal(unlink("c") || symlink("x", "c"), 0);
    assert_int_equal(open_archive(1, 0), CLRPEEK_OK);
    assert_int_equal(add("x", 0), CLRPEEK_INVALID);
    assert_int_equal(add("../z", 0), CLRPEEK_INVALID);
    capture("e", 0);
    assert_files("acexy");
}

TEST(a_ledger_that_others_may_have_written_is_refused)
{
    write_file("x", 0);
    assert_int_equal(symlink("x", ".watch-ledger"), 0);
    assert_int_not_equal(open_archive(1, 0), CLRPEEK_OK);
    assert_int_equal(unlink(".watch-ledger") || link("x", ".watch-ledger"), 0);
    assert_int_equal(open_archive(1, 0), CLRPEEK_PERMISSION);
    assert_int_equal(unlink("x") || chmod(".watch-ledger", 0666), 0);
    assert_int_equal(open_archive(1, 0), CLRPEEK_PERMISSION);
}

TEST(a_damaged_ledger_and_a_stale_draft_do_no_harm)
{
    write_file("x", 0);
    write_file(".watch-draft", 1);
    write_file(".watch-ledger", 1);
    assert_int_equal(chmod(".watch-ledger", 0600), 0);
    assert_int_equal(open_archive(1, 0), CLRPEEK_OK);
    assert_int_not_equal(access(".watch-draft", F_OK), 0);
    capture("a", 0);
    capture("b", 0);
    assert_files("bx");
    struct clrpeek_archive *second;
    assert_int_equal(clrpeek_archive_open(".", NULL, &second, NULL), CLRPEEK_LIMIT);
}

static int enter_folder(CP_UNUSED void **state)
{
    snprintf(folder, sizeof(folder), "/tmp/clrpeek-archive-XXXXXX");
    return !mkdtemp(folder) || chdir(folder);
}

static int remove_entry(const char *path, CP_UNUSED const struct stat *info, CP_UNUSED int kind,
                        CP_UNUSED struct FTW *place)
{
    return remove(path);
}

static int leave_folder(CP_UNUSED void **state)
{
    clrpeek_archive_close(archive);
    archive = NULL;
    return chdir("/") || nftw(folder, remove_entry, 1, FTW_DEPTH | FTW_PHYS);
}

#define IN_FOLDER(test) cmocka_unit_test_setup_teardown(test, enter_folder, leave_folder)

int main(void)
{
    const struct CMUnitTest tests[] = {
        IN_FOLDER(the_oldest_make_way_across_runs),
        IN_FOLDER(nothing_makes_way_for_what_cannot_fit),
        IN_FOLDER(only_its_own_unchanged_files_are_deleted),
        IN_FOLDER(a_ledger_that_others_may_have_written_is_refused),
        IN_FOLDER(a_damaged_ledger_and_a_stale_draft_do_no_harm),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
