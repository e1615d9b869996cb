#include "target/dump/output.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include "base/file.h"

enum {
    PRIVATE = 0600,
    MEGABYTE = 1 << 20,
};

static cp_status fail_to_write(const struct cp_output *output, struct clrpeek_error *error)
{
    return cp_fail_errno(error, "cannot write %s", output->path);
}

/* In the same folder, so that it can be renamed. NULL, with errno set, on failure. */
static char *choose_draft_name(const char *path)
{
    uint64_t unique;
    char *name;
    int folder = (int)(cp_path_file_name(path) - path);
    if (getrandom(&unique, sizeof(unique), 0) < 0 ||
        asprintf(&name, "%.*s.clrpeek-%016" PRIx64, folder, path, unique) < 0)
        return NULL;
    return name;
}

/* A file without a name vanishes even if we are killed. NFS and some others cannot make one. */
static int create(struct cp_output *output)
{
    CP_AUTO_FREE char *folder = NULL;
    int length = (int)(cp_path_file_name(output->path) - output->path);
    if (asprintf(&folder, "%.*s.", length, output->path) < 0)
        return -1;
    int fd = open(folder, O_TMPFILE | O_WRONLY | O_CLOEXEC, PRIVATE);
    if (fd >= 0 || errno != EOPNOTSUPP)
        return fd;

    char *draft = choose_draft_name(output->path);
    fd = draft ? open(draft, O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, PRIVATE) : -1;
    if (fd >= 0)
        output->draft = draft;
    else
        free(draft);
    return fd;
}

cp_status cp_output_open(struct cp_output *output, const char *path, struct clrpeek_error *error)
{
    *output = (struct cp_output){.path = path, .fd = -1};
    struct stat info;
    if (!*cp_path_file_name(path) || (lstat(path, &info) == 0 && !S_ISREG(info.st_mode)))
        return cp_fail(error, CLRPEEK_INVALID,
                       "cannot write %s: it is a folder, link, pipe or device; name a plain file",
                       path);
    output->fd = create(output);
    return output->fd < 0 ? fail_to_write(output, error) : CLRPEEK_OK;
}

cp_status cp_output_reserve(const struct cp_output *output, uint64_t size, uint64_t needed,
                            struct clrpeek_error *error)
{
    /* The target may need that disk too, so do not find out by filling it. */
    struct statvfs disk;
    if (fstatvfs(output->fd, &disk) == 0 && disk.f_blocks && needed > disk.f_bavail * disk.f_frsize)
        return cp_fail(error, CLRPEEK_LIMIT,
                       "cannot write %s: it needs up to %" PRIu64 " MB, and its disk has %" PRIu64
                       " MB free",
                       output->path, needed / MEGABYTE + 1,
                       (uint64_t)(disk.f_bavail * disk.f_frsize / MEGABYTE));
    return ftruncate(output->fd, (off_t)size) ? fail_to_write(output, error) : CLRPEEK_OK;
}

cp_status cp_output_write(const struct cp_output *output, uint64_t offset, const void *bytes,
                          size_t size, struct clrpeek_error *error)
{
    return cp_file_write_at(output->fd, offset, (struct cp_span){bytes, size})
               ? CLRPEEK_OK
               : fail_to_write(output, error);
}

static bool give_name(struct cp_output *output)
{
    char link[sizeof("/proc/thread-self/fd/-2147483648")];
    snprintf(link, sizeof(link), "/proc/thread-self/fd/%d", output->fd);
    char *draft = choose_draft_name(output->path);
    if (draft && linkat(AT_FDCWD, link, AT_FDCWD, draft, AT_SYMLINK_FOLLOW) == 0)
        output->draft = draft;
    else
        free(draft);
    return output->draft;
}

cp_status cp_output_publish(struct cp_output *output, struct clrpeek_error *error)
{
    /* Some file systems report a full disk only now. */
    if (fdatasync(output->fd) || (!output->draft && !give_name(output)) ||
        rename(output->draft, output->path))
        return fail_to_write(output, error);
    free(output->draft);
    output->draft = NULL;
    return CLRPEEK_OK;
}

void cp_output_close(struct cp_output *output)
{
    if (output->draft)
        unlink(output->draft);
    free(output->draft);
    cp_close_variable(&output->fd);
}
