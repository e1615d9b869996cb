#include "base/output.h"

#include <dirent.h>
#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/limits.h>
#include <signal.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/random.h>
#include <sys/xattr.h>

#include "base/text.h"

enum {
    PRIVATE_MODE = 0600,
    PUBLIC_MODE = 0666, /* less the umask */
    GROUP_SHIFT = 3,    /* from the bits of a mode's group to those of the others */
    READER_WAIT_SECONDS = 5,
    READER_POLLS_A_SECOND = 100,
};

static const char ACCESS_LIST[] = "system.posix_acl_access";

cp_status cp_output_fail(const struct cp_output *output, struct clrpeek_error *error)
{
    return cp_fail_errno(error, "cannot write %s", output->path);
}

/* ---- Pipes, devices and descriptors ---- */

/* A pipe in the target's reach may be there only to hold us up. */
static cp_status await_reader(struct cp_output *output, struct clrpeek_error *error)
{
    struct cp_descriptor_path pipe = cp_descriptor_path(output->place.entry);
    for (int polls = 0; polls < READER_WAIT_SECONDS * READER_POLLS_A_SECOND; polls++) {
        output->fd = open(pipe.text, O_WRONLY | O_NONBLOCK | O_CLOEXEC);
        if (output->fd >= 0 && fcntl(output->fd, F_SETFL, 0) == 0)
            return CLRPEEK_OK;
        if (errno != ENXIO)
            return cp_output_fail(output, error);
        usleep(1000 * 1000 / READER_POLLS_A_SECOND);
    }
    return cp_fail(error, CLRPEEK_LIMIT,
                   "cannot write %s: it is a pipe that nobody opened in %d seconds; start its "
                   "reader first",
                   output->path, READER_WAIT_SECONDS);
}

static cp_status open_direct(struct cp_output *output, struct clrpeek_error *error)
{
    struct cp_destination *place = &output->place;
    if (S_ISDIR(place->info.st_mode) || output->flags & CLRPEEK_OUTPUT_PLAIN_FILE)
        return cp_fail(error, CLRPEEK_INVALID, "cannot write %s: it is a %s; name a plain file",
                       output->path,
                       S_ISDIR(place->info.st_mode) ? "folder" : "pipe, device or descriptor");
    output->is_direct = true;
    if (place->is_descriptor) {
        output->fd = place->entry;
        place->entry = -1;
        errno = EBADF;
        return (fcntl(output->fd, F_GETFL) & O_ACCMODE) == O_RDONLY ? cp_output_fail(output, error)
                                                                    : CLRPEEK_OK;
    }
    if (S_ISFIFO(place->info.st_mode) && place->is_exposed)
        return await_reader(output, error);
    output->fd = open(cp_descriptor_path(place->entry).text, O_WRONLY | O_NOCTTY | O_CLOEXEC);
    return output->fd < 0 ? cp_output_fail(output, error) : CLRPEEK_OK;
}

/* ---- The file that is replaced ---- */

static bool is_core(int fd)
{
    Elf64_Ehdr header;
    return pread(fd, &header, sizeof(header), 0) == sizeof(header) &&
           memcmp(header.e_ident, ELFMAG, SELFMAG) == 0 && header.e_type == ET_CORE;
}

/* Why rename(2) would refuse to replace it, or NULL. */
static const char *find_obstacle(const struct cp_destination *place)
{
    struct stat folder;
    uid_t us = geteuid();
    if (cp_mount_id(place->entry) != cp_mount_id(place->folder))
        return "it is mounted there by itself";
    if (faccessat(place->folder, ".", W_OK, AT_EACCESS) != 0)
        return "its folder cannot be written";
    if (fstat(place->folder, &folder) == 0 && folder.st_mode & S_ISVTX && us != 0 &&
        us != folder.st_uid && us != place->info.st_uid)
        return "it is another user's";
    return NULL;
}

static cp_status check_former(struct cp_output *output, struct clrpeek_error *error)
{
    struct cp_destination *place = &output->place;
    int fd = open(cp_descriptor_path(place->entry).text, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    output->read_error = fd < 0 ? errno : 0;
    if (fd < 0 && errno != EACCES)
        return cp_output_fail(output, error);
    if (fd >= 0) {
        close(place->entry);
        place->entry = fd;
    }
    /* A slip of the hand must not cost the only record of a crash. */
    if (!(output->flags & CLRPEEK_OUTPUT_REPLACE_CORE) && is_core(place->entry))
        return cp_fail(error, CLRPEEK_INVALID,
                       "will not write over %s, which is a core; name another file", output->path);
    if (faccessat(place->folder, place->name, W_OK, AT_EACCESS) != 0)
        return cp_output_fail(output, error);
    const char *obstacle = find_obstacle(place);
    if (!obstacle)
        return CLRPEEK_OK;
    return cp_fail(
        error, CLRPEEK_PERMISSION, "cannot replace %s in one step, since %s; name another file%s",
        output->path, obstacle,
        output->flags & CLRPEEK_OUTPUT_PLAIN_FILE ? "" : ", or name /dev/stdout and redirect that");
}

/* The draft may have one of its own, from its folder's default. */
static bool copy_access_list(int from, int to)
{
    CP_AUTO_FREE char *list = malloc(XATTR_SIZE_MAX);
    if (!list)
        return false;
    ssize_t size = getxattr(cp_descriptor_path(from).text, ACCESS_LIST, list, XATTR_SIZE_MAX);
    if (size >= 0)
        return fsetxattr(to, ACCESS_LIST, list, (size_t)size, 0) == 0;
    return errno == EOPNOTSUPP ||
           (errno == ENODATA && (fremovexattr(to, ACCESS_LIST) == 0 || errno == ENODATA));
}

/* Gives the owner that the file should have, or -1. The draft is private until now, so where a step
 * fails, as on FAT, it stays narrower than the former file. */
static uid_t inherit_access(const struct cp_output *output)
{
    struct stat former;
    if (output->place.entry < 0 || fstat(output->place.entry, &former) != 0)
        return (uid_t)-1;
    if (output->flags & CLRPEEK_OUTPUT_PRIVATE) {
        fchmod(output->fd, former.st_mode & PRIVATE_MODE);
        return (uid_t)-1;
    }
    mode_t mode = former.st_mode & ACCESSPERMS;
    /* Under another group, the bits for the group and for the others would mean other people. */
    if (fchown(output->fd, (uid_t)-1, former.st_gid) != 0) {
        mode_t common = mode & mode >> GROUP_SHIFT & S_IRWXO;
        mode = (mode & S_IRWXU) | common << GROUP_SHIFT | common;
    }
    fchmod(output->fd, copy_access_list(output->place.entry, output->fd) ? mode : mode & S_IRWXU);
    return former.st_uid;
}

/* ---- The draft ---- */

static bool choose_draft_name(struct cp_output *output)
{
    uint64_t unique;
    return getrandom(&unique, sizeof(unique), 0) == sizeof(unique) &&
           snprintf(output->draft, sizeof(output->draft), CP_DRAFT_PREFIX "%016" PRIx64, unique) >
               0;
}

static void remove_draft_name(struct cp_output *output)
{
    if (*output->draft)
        unlinkat(output->place.folder, output->draft, 0);
    *output->draft = '\0';
}

static mode_t draft_mode(const struct cp_output *output)
{
    return output->flags & CLRPEEK_OUTPUT_PRIVATE || output->place.entry >= 0 ? PRIVATE_MODE
                                                                              : PUBLIC_MODE;
}

static cp_status create_named(struct cp_output *output, struct clrpeek_error *error)
{
    cp_close_variable(&output->fd);
    output->fd = choose_draft_name(output)
                     ? openat(output->place.folder, output->draft,
                              O_CREAT | O_EXCL | O_RDWR | O_CLOEXEC, draft_mode(output))
                     : -1;
    if (output->fd < 0) {
        *output->draft = '\0';
        return cp_output_fail(output, error);
    }
    flock(output->fd, LOCK_EX | LOCK_NB);
    return CLRPEEK_OK;
}

/* A writer locks its draft before the first byte, and holds the lock for as long as it lives. */
static bool is_abandoned(int folder, const char *name)
{
    struct stat info;
    CP_AUTO_CLOSE int entry = openat(folder, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    if (entry < 0 || fstat(entry, &info) != 0 || !S_ISREG(info.st_mode) ||
        info.st_uid != geteuid() || !info.st_size)
        return false;
    CP_AUTO_CLOSE int fd = open(cp_descriptor_path(entry).text, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    return fd >= 0 && flock(fd, LOCK_SH | LOCK_NB) == 0;
}

void cp_output_remove_abandoned(int folder)
{
    DIR *listing = opendir(cp_descriptor_path(folder).text);
    if (!listing)
        return;
    for (const struct dirent *entry; (entry = readdir(listing));) {
        const char *name = entry->d_name;
        if (cp_starts_with(name, CP_DRAFT_PREFIX) && strlen(name) == CP_DRAFT_SIZE - 1 &&
            !name[strlen(CP_DRAFT_PREFIX) +
                  strspn(name + strlen(CP_DRAFT_PREFIX), "0123456789abcdef")] &&
            is_abandoned(folder, name))
            unlinkat(folder, name, 0);
    }
    closedir(listing);
}

static cp_status create(struct cp_output *output, struct clrpeek_error *error)
{
    int folder = output->place.folder;
    output->fd = openat(folder, ".", O_TMPFILE | O_RDWR | O_CLOEXEC, draft_mode(output));
    if (output->fd >= 0 || errno != EOPNOTSUPP)
        return output->fd < 0 ? cp_output_fail(output, error) : CLRPEEK_OK;

    /* Only a trial, since the work before the first byte may be long, and may end with a kill. */
    output->needs_name = true;
    cp_output_remove_abandoned(folder);
    cp_status status = create_named(output, error);
    if (status)
        return status;
    /* Any descriptor keeps the number free. NFS would rename a file that is removed while open. */
    dup3(folder, output->fd, O_CLOEXEC);
    remove_draft_name(output);
    return CLRPEEK_OK;
}

cp_status cp_output_open(struct cp_output *output, const char *path, uint64_t flags, int32_t target,
                         struct clrpeek_error *error)
{
    *output = (struct cp_output){.path = path, .flags = flags, .fd = -1, .read_error = ENOENT};
    const struct cp_destination *place = &output->place;
    cp_status status = cp_destination_find(path, flags, target, &output->place, error);
    if (!status && place->entry >= 0) {
        if (place->is_descriptor || !S_ISREG(place->info.st_mode))
            return open_direct(output, error);
        status = check_former(output, error);
    }
    return status ? status : create(output, error);
}

cp_status cp_output_begin(struct cp_output *output, struct clrpeek_error *error)
{
    return output->needs_name ? create_named(output, error) : CLRPEEK_OK;
}

static bool link_as(const struct cp_output *output, const char *name)
{
    return linkat(AT_FDCWD, cp_descriptor_path(output->fd).text, output->place.folder, name,
                  AT_SYMLINK_FOLLOW) == 0;
}

/* linkat() replaces nothing, so a name that is taken needs two steps. */
static bool take_name(struct cp_output *output)
{
    const struct cp_destination *place = &output->place;
    if (!output->needs_name) {
        if (link_as(output, place->name))
            return true;
        if (errno != EEXIST || !choose_draft_name(output) || !link_as(output, output->draft))
            return false;
    }
    if (renameat(place->folder, output->draft, place->folder, place->name) != 0)
        return false;
    *output->draft = '\0';
    return true;
}

cp_status cp_output_publish(struct cp_output *output, struct clrpeek_error *error)
{
    if (output->is_direct)
        return CLRPEEK_OK;
    uid_t owner = inherit_access(output);
    /* Some file systems report a full disk only now. */
    if (fsync(output->fd) != 0)
        return cp_output_fail(output, error);

    sigset_t all, former;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &former);
    cp_status status = take_name(output) ? CLRPEEK_OK : cp_output_fail(output, error);
    remove_draft_name(output);
    /* Last, since we may be unable to rename what we have given away. Only root can give it. */
    if (!status && owner != (uid_t)-1) {
        CP_UNUSED int refused = fchown(output->fd, owner, (gid_t)-1);
    }
    pthread_sigmask(SIG_SETMASK, &former, NULL);
    return status;
}

void cp_output_close(struct cp_output *output)
{
    cp_close_variable(&output->fd);
    remove_draft_name(output);
    cp_close_variable(&output->place.entry);
    cp_close_variable(&output->place.folder);
}
