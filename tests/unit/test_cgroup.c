/* Finding a process's memory limit among cgroups of either version. */
#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "target/cgroup.h"
#include "unit.h"

static char root[] = "/tmp/clrpeek-cgroups-XXXXXX";

/* Whose root folder the next files are made in. */
static const char *owner = "host";

static void write_file(const char *name, const char *text)
{
    char path[PATH_MAX];
    snprintf(path, sizeof(path), "%s/%s/sys/fs/cgroup/%s", root, owner, name);
    for (char *slash = path + strlen(root); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        mkdir(path, 0700);
        *slash = '/';
    }
    FILE *file = fopen(path, "we");
    assert_non_null(file);
    fputs(text, file);
    fclose(file);
}

static int open_root(const char *name)
{
    char path[PATH_MAX];
    snprintf(path, sizeof(path), "%s/%s", root, name);
    return open(path, O_PATH | O_CLOEXEC);
}

static struct cp_cgroup_memory seen(const char *target, const char *membership, const char *by,
                                    const char *own_membership)
{
    CP_AUTO_CLOSE int target_root = open_root(target);
    CP_AUTO_CLOSE int own_root = open_root(by);
    return cp_cgroup_memory_in((struct cp_cgroup_view){membership, target_root},
                               (struct cp_cgroup_view){own_membership, own_root});
}

static void assert_cgroup(const char *membership, uint64_t limit, uint64_t usage)
{
    struct cp_cgroup_memory memory = seen("host", membership, "host", membership);
    assert_int_equal(memory.limit, limit);
    assert_int_equal(memory.usage, usage);
}

static void the_tightest_limit_above_counts(void **state CP_UNUSED)
{
    write_file("pod/memory.max", "5000\n");
    write_file("pod/memory.current", "4000\n");
    write_file("pod/memory.stat", "anon 1\ninactive_file 700\n");
    write_file("pod/app/memory.max", "9000\n");
    write_file("pod/app/inner/memory.max", "max\n");
    write_file("free/memory.max", "max\n");
    assert_cgroup("0::/pod/app/inner\n", 5000, 4000);
    assert_int_equal(seen("host", "0::/pod\n", "host", "0::/\n").reclaimable, 700);
    assert_cgroup("0::/free\n", 0, 0);
    assert_cgroup("", 0, 0);
}

static void version_1_wins_on_a_hybrid_system(void **state CP_UNUSED)
{
    write_file("memory/free/memory.limit_in_bytes", "9223372036854771712\n");
    assert_cgroup("4:memory:/free\n0::/pod\n", 0, 0);

    /* A container sees its own cgroup at the top of the mount, under the host's name for it. */
    write_file("memory/memory.limit_in_bytes", "300\n");
    write_file("memory/memory.usage_in_bytes", "200\n");
    assert_cgroup("5:cpu:/other\n4:memory:/docker/abc\n0::/pod\n", 300, 200);
}

static void a_sidecar_gives_its_neighbours_limit(void **state CP_UNUSED)
{
    const char *app = "4:memory:/docker/app\n", *sidecar = "4:memory:/docker/sidecar\n";
    owner = "sidecar";
    write_file("memory/memory.limit_in_bytes", "64\n");
    write_file("memory.max", "65\n");
    owner = "app";
    write_file("memory/memory.limit_in_bytes", "512\n");
    write_file("memory.max", "513\n");
    owner = "node";
    write_file("memory/docker/app/cgroup.procs", "1\n");
    write_file("memory/docker/app/memory.limit_in_bytes", "512\n");
    write_file("memory/docker/memory.limit_in_bytes", "400\n");

    assert_int_equal(seen("app", app, "sidecar", sidecar).limit, 512);
    assert_int_equal(seen("app", "0::/../app\n", "sidecar", "0::/\n").limit, 513);
    assert_int_equal(seen("unmounted", app, "sidecar", sidecar).limit, 0);
    assert_int_equal(seen("unmounted", sidecar, "sidecar", sidecar).limit, 64);
    assert_int_equal(seen("app", app, "node", "4:memory:/\n").limit, 400);
}

static int remove_entry(const char *path, const struct stat *info CP_UNUSED, int kind CP_UNUSED,
                        struct FTW *position CP_UNUSED)
{
    return remove(path);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_tightest_limit_above_counts),
        cmocka_unit_test(version_1_wins_on_a_hybrid_system),
        cmocka_unit_test(a_sidecar_gives_its_neighbours_limit),
    };
    if (!mkdtemp(root))
        return 1;
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    return nftw(root, remove_entry, 8, FTW_DEPTH | FTW_PHYS) || failures;
}
