#include "target/root.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/openat2.h>
#include <sys/syscall.h>

#include "base/file.h"

/* For kernels before 5.6. Following neither links nor ".." is what keeps it inside the root; the
 * paths of mappings hold neither. */
static int locate_without_links(int root, const char *path)
{
    char names[PATH_MAX];
    if (!memccpy(names, path, '\0', sizeof(names))) {
        errno = ENAMETOOLONG;
        return -1;
    }
    int at = fcntl(root, F_DUPFD_CLOEXEC, 0);
    char *rest;
    for (char *name = names; at >= 0 && (name = strtok_r(name, "/", &rest)); name = NULL) {
        CP_AUTO_CLOSE int parent = at;
        if (strcmp(name, "..") == 0) {
            errno = EXDEV;
            return -1;
        }
        at = openat(parent, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    }
    return at;
}

int cp_root_locate(int root, const char *path)
{
    struct open_how how = {.flags = O_PATH | O_CLOEXEC,
                           .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS};
    int fd = (int)syscall(SYS_openat2, root, path, &how, sizeof(how));
    /* Seccomp profiles that predate the call answer EPERM. */
    return fd < 0 && (errno == ENOSYS || errno == EPERM) ? locate_without_links(root, path) : fd;
}

cp_status cp_root_open(int root, const char *path, int *fd, struct clrpeek_error *error)
{
    CP_AUTO_CLOSE int path_fd = cp_root_locate(root, path);
    if (path_fd < 0)
        return cp_fail_errno(error, "cannot open %s", path);
    return cp_file_reopen(path_fd, path, fd, error);
}
