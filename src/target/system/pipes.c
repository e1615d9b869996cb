/* Who has the other end of a pipe. The kernel keeps no list, so this looks through the descriptors
 * of every process that we may see, as lsof does. A descriptor's link in /proc has the permissions
 * with which it was opened. */
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "target/system/system.h"

enum {
    PATIENCE = 500 * CP_MILLISECOND
};

static mode_t access_of(int folder, int32_t number)
{
    char name[sizeof("-2147483648")];
    snprintf(name, sizeof(name), "%d", number);
    struct stat link;
    return fstatat(folder, name, &link, AT_SYMLINK_NOFOLLOW) ? 0
                                                             : link.st_mode & (S_IRUSR | S_IWUSR);
}

static bool has_other_end(int32_t pid, const char *pipe, mode_t ours, cp_ids *numbers)
{
    CP_AUTO_CLOSE int folder = cp_proc_open(pid, "fd", O_RDONLY | O_DIRECTORY);
    if (folder < 0 || !cp_proc_list(folder, numbers))
        return false;
    CP_FOR_EACH(number, numbers) {
        char name[PATH_MAX];
        if (cp_proc_read_descriptor(folder, *number, name, sizeof(name)) &&
            strcmp(name, pipe) == 0 && (access_of(folder, *number) & ~ours))
            return true;
    }
    return false;
}

void cp_pipe_find_peer(int32_t pid, struct clrpeek_descriptor *pipe, struct cp_arena *arena)
{
    CP_AUTO_CLOSE int folder = cp_proc_open(pid, "fd", O_RDONLY | O_DIRECTORY);
    CP_AUTO_CLOSE int all = open("/proc", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    mode_t ours = access_of(folder, pipe->number);
    cp_ids pids = {0}, numbers = {0};
    bool is_listed = ours && cp_proc_list(all, &pids);
    uint64_t deadline = cp_now() + PATIENCE;
    /* What is near a process is likeliest to be as young as it. */
    for (size_t i = pids.count; is_listed && !pipe->peer_pid && i-- && cp_now() < deadline;) {
        int32_t other = pids.items[i];
        if (other > 0 && other != pid && other != getpid() &&
            has_other_end(other, pipe->name, ours, &numbers))
            pipe->peer_pid = other;
    }
    if (is_listed && !pipe->peer_pid && has_other_end(pid, pipe->name, ours, &numbers))
        pipe->peer_pid = pid;
    cp_vector_deinit(&pids);
    cp_vector_deinit(&numbers);
    pipe->peer = pipe->peer_pid ? cp_proc_keep_name(pipe->peer_pid, arena) : NULL;
}
