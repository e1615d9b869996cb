/* Finding out whether a file's server answers, before the file is touched.
 *
 * A call on a stalled NFS or FUSE mount cannot be given a time limit. Once a FUSE server has taken
 * the request, not even SIGKILL ends the wait (request_wait_answer in fs/fuse/dev.c), and the whole
 * process of the thread that waits cannot exit. So the first call on each such mount is made by a
 * child process, which can be left behind. */
#pragma once

#include <pthread.h>

#include "base/arena.h"
#include "base/vector.h"

/* Zeroed, it has asked no server yet. Any thread may use it. */
struct cp_file_servers {
    pthread_mutex_t lock;
    bool has_mounts;
    CP_VECTOR(struct cp_mount) mounts;
    struct cp_arena arena;
};

/* Whether `path`, as thread `tid` sees it, is on a mount that has not answered for two seconds.
 * Each mount is asked once. */
bool cp_file_server_is_stalled(struct cp_file_servers *servers, int32_t tid, const char *path);

void cp_file_servers_deinit(struct cp_file_servers *servers);
