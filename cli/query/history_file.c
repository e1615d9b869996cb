#include "query/history_file.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/support.h"

static bool is_ours(int fd, struct stat *info)
{
    return fstat(fd, info) == 0 && info->st_uid == geteuid();
}

/* Closes `parent`. Under sudo, HOME may be another user's, and nothing is made there. */
static int enter(int parent, const char *name, int flags)
{
    struct stat info;
    if (is_ours(parent, &info))
        mkdirat(parent, name, S_IRWXU);
    int folder = openat(parent, name, O_PATH | O_DIRECTORY | O_CLOEXEC | flags);
    close(parent);
    return folder;
}

static int open_folder(void)
{
    const char *state = getenv("XDG_STATE_HOME"), *home = getenv("HOME");
    bool has_state = state && *state == '/';
    if (!has_state && !(home && *home == '/'))
        return -1;
    int folder = open(has_state ? "/" : home, O_PATH | O_DIRECTORY | O_CLOEXEC);
    char *path = format_text("%s", has_state ? state : ".local/state"), *rest = path;
    for (const char *name; folder >= 0 && (name = strtok_r(rest, "/", &rest));)
        folder = enter(folder, name, 0);
    free(path);
    struct stat info;
    if (folder < 0 || is_ours(folder, &info))
        return folder < 0 ? -1 : enter(folder, "clrpeek", O_NOFOLLOW);
    close(folder);
    return -1;
}

int history_file_open(void)
{
    struct stat info;
    int folder = open_folder(), file = -1;
    if (folder < 0)
        return -1;
    if (is_ours(folder, &info) && !(info.st_mode & (S_IWGRP | S_IWOTH)))
        file = openat(folder, "history", O_RDWR | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC,
                      S_IRUSR | S_IWUSR);
    close(folder);
    if (file < 0 || (is_ours(file, &info) && S_ISREG(info.st_mode) && info.st_nlink == 1 &&
                     fchmod(file, S_IRUSR | S_IWUSR) == 0))
        return file;
    close(file);
    return -1;
}
