#include "target/file_servers.h"

#include <fcntl.h>
#include <limits.h>
#include <mntent.h>
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/statfs.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/text.h"
#include "target/procfs.h"
#include "target/root.h"

enum {
    PATIENCE = 2 * CP_SECOND,
    DYING_TIME = 20 * CP_MILLISECOND,
    SHORTEST_NAP = 100 * CP_MICROSECOND,
};

enum answer {
    NOT_ASKED,
    ANSWERS,
    STALLED,
};

struct cp_mount {
    const char *point; /* with no slash at its end, so "" for the root */
    enum answer answer;
};

static bool has_server(const char *type)
{
    static const char *const prefixes[] = {"fuse", "nfs", "cifs",     "smb",   "9p",
                                           "ceph", "afs", "virtiofs", "lustre"};
    for (size_t i = 0; i < CP_COUNT_OF(prefixes); i++) {
        if (cp_starts_with(type, prefixes[i]))
            return true;
    }
    return false;
}

/* If the list is cut short, the later mounts are only not asked. */
static void read_mounts(struct cp_file_servers *servers, int32_t tid)
{
    char text[2 * PATH_MAX];
    snprintf(text, sizeof(text), "/proc/%d/mounts", tid);
    FILE *list = setmntent(text, "re");
    if (!list)
        return;
    for (struct mntent entry; getmntent_r(list, &entry, text, sizeof(text));) {
        bool is_root = strcmp(entry.mnt_dir, "/") == 0;
        struct cp_mount mount = {cp_arena_strdup(&servers->arena, is_root ? "" : entry.mnt_dir),
                                 has_server(entry.mnt_type) ? NOT_ASKED : ANSWERS};
        if (!mount.point || !cp_vector_push(&servers->mounts, mount))
            break;
    }
    endmntent(list);
}

/* Of two mounts at one place, the later covers the earlier. */
static struct cp_mount *mount_of(struct cp_file_servers *servers, const char *path)
{
    struct cp_mount *found = NULL;
    size_t longest = 0;
    CP_FOR_EACH(mount, &servers->mounts) {
        size_t length = strlen(mount->point);
        if (length >= longest && cp_starts_with(path, mount->point) &&
            (path[length] == '/' || !path[length])) {
            found = mount;
            longest = length;
        }
    }
    return found;
}

/* Whoever reads our output must not wait for the child's copy of it. */
static void close_all(void)
{
    struct rlimit limit;
    if (syscall(SYS_close_range, 0, UINT_MAX, 0) == 0 || getrlimit(RLIMIT_NOFILE, &limit) != 0)
        return;
    for (rlim_t fd = 0; fd < limit.rlim_cur; fd++)
        close((int)fd);
}

/* A refusal is an answer too. No client keeps a cache of statfs(). */
static _Noreturn void ask(int32_t tid, const char *point)
{
    close_all();
    int root = cp_proc_open(tid, "root", O_PATH | O_DIRECTORY);
    struct statfs ignored;
    fstatfs(*point ? cp_root_locate(root, point) : root, &ignored);
    syscall(SYS_exit_group, 0);
    __builtin_unreachable();
}

static bool ends_within(pid_t child, uint64_t time_ns)
{
    for (uint64_t began = cp_now(); waitpid(child, NULL, WNOHANG | __WCLONE) == 0;) {
        uint64_t waited = cp_now() - began;
        if (waited > time_ns)
            return false;
        cp_nap(SHORTEST_NAP + waited / 4);
    }
    return true;
}

/* A plain clone runs none of the embedding program's fork handlers, and sends it no SIGCHLD. */
static enum answer ask_in_child(int32_t tid, const char *point)
{
    sigset_t all, former;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &former);
    pid_t child = (pid_t)syscall(SYS_clone, 0, NULL, NULL, NULL, 0);
    if (child == 0)
        ask(tid, point);
    pthread_sigmask(SIG_SETMASK, &former, NULL);
    if (child < 0 || ends_within(child, PATIENCE))
        return ANSWERS;
    kill(child, SIGKILL);
    ends_within(child, DYING_TIME);
    return STALLED;
}

bool cp_file_server_is_stalled(struct cp_file_servers *servers, int32_t tid, const char *path)
{
    pthread_mutex_lock(&servers->lock);
    if (!servers->has_mounts)
        read_mounts(servers, tid);
    servers->has_mounts = true;
    struct cp_mount *mount = mount_of(servers, path);
    if (mount && mount->answer == NOT_ASKED)
        mount->answer = ask_in_child(tid, mount->point);
    bool is_stalled = mount && mount->answer == STALLED;
    pthread_mutex_unlock(&servers->lock);
    return is_stalled;
}

void cp_file_servers_deinit(struct cp_file_servers *servers)
{
    cp_vector_deinit(&servers->mounts);
    cp_arena_deinit(&servers->arena);
}
