#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

cp_status cp_file_open(int directory, const char *path, int *fd, struct clrpeek_error *error)
{
    CP_AUTO_CLOSE int path_fd = openat(directory, path, O_PATH | O_CLOEXEC);
    if (path_fd < 0)
        return cp_fail_errno(error, "cannot open %s", path);
    return cp_file_reopen(path_fd, path, fd, error);
}

cp_status cp_file_reopen(int path_fd, const char *path, int *fd, struct clrpeek_error *error)
{
    struct stat info;
    if (fstat(path_fd, &info) != 0)
        return cp_fail_errno(error, "cannot open %s", path);
    if (!S_ISREG(info.st_mode))
        return cp_fail(error, CLRPEEK_UNSUPPORTED, "%s is not a regular file", path);

    char link[sizeof("/proc/self/fd/2147483647")];
    snprintf(link, sizeof(link), "/proc/self/fd/%d", path_fd);
    *fd = open(link, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    return *fd < 0 ? cp_fail_errno(error, "cannot open %s", path) : CLRPEEK_OK;
}

bool cp_file_write_at(int fd, uint64_t offset, struct cp_span bytes)
{
    for (size_t done = 0; done < bytes.size;) {
        ssize_t count = pwrite(fd, bytes.data + done, bytes.size - done, (off_t)(offset + done));
        if (count < 0 && errno != EINTR)
            return false;
        done += count > 0 ? (size_t)count : 0;
    }
    return true;
}

const char *cp_path_file_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}
