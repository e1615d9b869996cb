#include "child.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>

#include "target/elf_image.h"

enum {
    NOBODY = 65534
};

static void assert_refused(pid_t pid, cp_status status, const char *words)
{
    struct cp_source *source;
    struct clrpeek_error error;
    assert_int_equal(cp_source_open_process(pid, &source, &error), status);
    assert_non_null(strstr(error.message, words));
}

TEST(odd_ids_get_their_own_answers)
{
    assert_refused(getpid(), CLRPEEK_INVALID, "itself");
    pid_t pid = spawn_ready(park_two_threads);
    struct cp_source *source = open_process(shared->tid);
    assert_int_equal(source->pid, pid);
    cp_source_close(source);
    kill(pid, SIGKILL);
    assert_int_equal(waitid(P_PID, pid, &(siginfo_t){0}, WEXITED | WNOWAIT), 0);
    assert_refused(pid, CLRPEEK_GONE, "has exited");
    reap(pid);
    assert_refused(pid, CLRPEEK_NOT_FOUND, "no such process");
}

static void leave_main_thread(void)
{
    start_thread(announce_and_park);
    syscall(SYS_exit, 0);
}

TEST(a_process_outlives_its_main_thread)
{
    pid_t pid = spawn_ready(leave_main_thread);
    WAIT_UNTIL(status_of(pid).state == 'Z');
    struct cp_source *source = open_process(pid);
    struct cp_snapshot *snapshot = take(source);
    assert_int_equal(snapshot->threads.count, 1);
    assert_int_equal(snapshot->threads.items[0].tid, shared->tid);
    assert_null(snapshot->threads.items[0].problem);
    cp_snapshot_destroy(snapshot);
    cp_source_close(source);
    end_child(pid);
}

TEST(exports_agree_with_the_loader)
{
    pid_t pid = spawn_ready(park);
    struct cp_source *source = open_process(pid);
    void *function = dlsym(RTLD_DEFAULT, "gnu_get_libc_version");
    Dl_info info;
    assert_true(dladdr(function, &info));
    struct cp_elf_image image;
    struct cp_range symbol;
    assert_true(cp_elf_image_containing(source, (uintptr_t)function, &image));
    assert_int_equal(image.range.start, (uintptr_t)info.dli_fbase);
    assert_true(image.build_id_size > 0);
    assert_true(cp_elf_image_export(source, &image, "gnu_get_libc_version", &symbol));
    assert_int_equal(symbol.start, (uintptr_t)function);
    assert_false(cp_elf_image_export(source, &image, "gnu_get_libc_versio", &symbol));
    assert_true(cp_elf_image_containing(source, image.range.end - 1, &image));
    assert_false(cp_elf_image_containing(source, (uintptr_t)shared, &image));
    cp_source_close(source);
    end_child(pid);
}

static int map_new_file(const char *path, char content)
{
    int fd = open(path, O_RDWR | O_CREAT | O_EXCL, 0644);
    if (write(fd, &content, 1) == 1)
        shared->address = (uintptr_t)mmap(NULL, 1, PROT_READ, MAP_PRIVATE, fd, 0);
    return fd;
}

static int first_byte(int fd)
{
    char byte = 0;
    assert_int_equal(pread(fd, &byte, 1, 0), 1);
    close(fd);
    return byte;
}

/* Opens the file at the shared address. Gives its first byte, or the status. */
static int read_mapped(struct cp_source *source)
{
    int fd;
    bool verified;
    cp_status status = cp_source_open_mapped(source, cp_source_find_region(source, shared->address),
                                             &fd, &verified, NULL);
    return status ? (int)status : first_byte(fd);
}

static void become_ordinary(void)
{
    if (getuid() == 0 && (setgid(NOBODY) != 0 || setuid(NOBODY) != 0))
        _exit(1);
    prctl(PR_SET_DUMPABLE, 1);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
}

static char odd_path[64];

static void map_and_replace(void)
{
    become_ordinary();
    int fd = map_new_file(odd_path, 'a');
    unlink(odd_path);
    close(open(odd_path, O_CREAT | O_WRONLY, 0644));
    if (!shared->go)
        close(fd);
    park();
}

static void read_mapped_as_ordinary_user(void)
{
    become_ordinary();
    _exit(read_mapped(open_process(shared->tid)));
}

TEST(a_replaced_file_is_never_mistaken_for_the_mapped_one)
{
    snprintf(odd_path, sizeof(odd_path), "/tmp/clrpeek %d\nfile", getpid());
    for (int held_open = 0; held_open < 2; held_open++) {
        shared->go = held_open;
        pid_t pid = spawn_ready(map_and_replace);
        shared->tid = pid;
        struct cp_source *source = open_process(pid);
        const struct cp_region *region = cp_source_find_region(source, shared->address);
        int answer = WEXITSTATUS(reap(spawn(read_mapped_as_ordinary_user)));
        unlink(odd_path);
        assert_string_equal(region->path, odd_path);
        assert_int_equal(region->flags, CP_REGION_READ | CP_REGION_DELETED);
        assert_int_equal(answer, held_open ? 'a' : CLRPEEK_CHANGED);
        cp_source_close(source);
        end_child(pid);
    }
}

static void forbid(unsigned call, unsigned error_number)
{
    struct sock_filter code[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | error_number),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){CP_COUNT_OF(code), code});
}

static void live_in_container(void)
{
    close(map_new_file("/tmp/inside", 'c'));
    if (symlink("/tmp/inside", "/tmp/link") == 0)
        park_two_threads();
}

static void start_container(void)
{
    int namespaces = CLONE_NEWPID | CLONE_NEWNS;
    if (unshare(namespaces) == 0 && mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) == 0 &&
        mount("none", "/tmp", "tmpfs", 0, NULL) == 0) {
        shared->container = spawn(live_in_container);
        idle(NULL);
    }
    shared->container = -1;
    park();
}

static void open_paths_on_old_kernel(void)
{
    forbid(SYS_openat2, ENOSYS);
    struct cp_source *source = open_process(shared->container);
    int fd;
    _exit(cp_source_open_path(source, "/tmp/inside", &fd, NULL) ||
          !cp_source_open_path(source, "/tmp/link", &fd, NULL) ||
          !cp_source_open_path(source, "/../tmp/inside", &fd, NULL));
}

TEST(a_container_has_its_own_ids_and_files)
{
    pid_t outer = spawn_ready(start_container);
    WAIT_UNTIL(shared->container);
    require(shared->container > 0, "the right to make pid and mount namespaces");
    struct cp_source *source = open_process(shared->container);
    struct cp_snapshot *snapshot = take(source);
    assert_int_equal(source->namespace_pid, 1);
    assert_int_equal(snapshot->threads.items[0].namespace_tid, 1);
    assert_int_equal(snapshot->threads.items[1].namespace_tid, shared->tid);
    cp_snapshot_destroy(snapshot);

    int fd;
    assert_int_equal(read_mapped(source), 'c');
    assert_int_equal(cp_source_open_path(source, "/../../tmp/link", &fd, NULL), CLRPEEK_OK);
    assert_int_equal(first_byte(fd), 'c');
    assert_int_equal(reap(spawn(open_paths_on_old_kernel)), 0);
    cp_source_close(source);
    end_child(outer);
}

static void try_to_inspect(void)
{
    struct cp_source *source;
    struct cp_snapshot *snapshot;
    cp_status status = cp_source_open_process(shared->tid, &source, &shared->error);
    _exit(status ? status : cp_snapshot_take(source, &snapshot, &shared->error));
}

static void try_as_ordinary_user(void)
{
    become_ordinary();
    try_to_inspect();
}

static void try_under_seccomp(void)
{
    forbid(SYS_ptrace, EPERM);
    try_to_inspect();
}

static void assert_denied(pid_t target, void (*inspector)(void), const char *words)
{
    shared->tid = target;
    assert_int_equal(WEXITSTATUS(reap(spawn(inspector))), CLRPEEK_PERMISSION);
    if (!strstr(shared->error.message, words))
        fail_msg("%s", shared->error.message);
    end_child(target);
}

static void park_undumpable(void)
{
    become_ordinary();
    prctl(PR_SET_DUMPABLE, 0);
    park();
}

TEST(a_denial_names_its_cause)
{
    assert_denied(spawn_ready(park_undumpable), try_as_ordinary_user, "not dumpable, as after");
    assert_denied(spawn_ready(park), try_under_seccomp, "seccomp");

    pid_t pid = spawn_ready(park);
    assert_int_equal(ptrace(PTRACE_SEIZE, pid, NULL, NULL), 0);
    char words[64];
    snprintf(words, sizeof(words), "already traced by process %d;", getpid());
    assert_denied(pid, try_to_inspect, words);
}

TEST(another_user_is_named_as_the_cause)
{
    require(getuid() == 0, "root, to act as two users");
    assert_denied(spawn_ready(park), try_as_ordinary_user, "another user (uid 0)");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CHILD_TEST(odd_ids_get_their_own_answers),
        CHILD_TEST(a_process_outlives_its_main_thread),
        CHILD_TEST(exports_agree_with_the_loader),
        CHILD_TEST(a_replaced_file_is_never_mistaken_for_the_mapped_one),
        CHILD_TEST(a_container_has_its_own_ids_and_files),
        CHILD_TEST(a_denial_names_its_cause),
        CHILD_TEST(another_user_is_named_as_the_cause),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
