#include "base/destination.h"

#include <clrpeek/output.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <linux/major.h>
#include <stdio.h>
#include <string.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>

enum {
    LINKS_MAX = 40,     /* as in the kernel */
    FOLDER_MODE = 0777, /* less the umask */
    /* Documentation/admin-guide/devices.txt */
    NULL_MINOR = 3,
    FULL_MINOR = 7,
    OWN_TERMINAL_MINOR = 0,
};

static const int LOOK = O_PATH | O_NOFOLLOW | O_CLOEXEC, FOLLOW = O_PATH | O_CLOEXEC;

struct walk {
    const char *path;
    uint64_t flags;
    int32_t target;
    struct cp_destination *at;
    char rest[PATH_MAX]; /* what follows `at->name` */
    int root;
    bool is_abroad; /* `root` is another process's */
    bool has_arrived;
    unsigned links;
    struct clrpeek_error *error;
};

static cp_status fail(const struct walk *walk)
{
    return cp_fail_errno(walk->error, "cannot write %s", walk->path);
}

static cp_status fail_with(const struct walk *walk, int number)
{
    errno = number;
    return fail(walk);
}

static cp_status refuse(const struct walk *walk)
{
    mode_t mode = walk->at->info.st_mode;
    const char *kind = S_ISLNK(mode) ? "link" : S_ISFIFO(mode) ? "pipe" : "device";
    return cp_fail(walk->error, CLRPEEK_PERMISSION,
                   "will not write %s: %s is a %s that the target or another user may have put "
                   "there; %s",
                   walk->path, walk->at->name, kind,
                   S_ISLNK(mode) ? "if it is yours, name the place that it leads to"
                                 : "name a plain file, or /dev/stdout");
}

/* Takes over `fd`, which may be the -1 of a failure. */
static bool replace(int *kept, int fd)
{
    int number = errno;
    cp_close_variable(kept);
    *kept = fd;
    errno = number;
    return fd >= 0;
}

static cp_status enter(const struct walk *walk, int folder, const char *name, int flags)
{
    return replace(&walk->at->folder, openat(folder, name, flags | O_DIRECTORY)) ? CLRPEEK_OK
                                                                                 : fail(walk);
}

static bool look_at(struct cp_destination *at, int fd)
{
    return replace(&at->entry, fd) && fstat(fd, &at->info) == 0;
}

static bool is_at(int fd, const char *path)
{
    struct stat a, b;
    return fstat(fd, &a) == 0 && stat(path, &b) == 0 && cp_is_same_file(&a, &b);
}

static bool is_same_place(int fd, int other)
{
    return is_at(fd, cp_descriptor_path(other).text) && cp_mount_id(fd) == cp_mount_id(other);
}

/* Goes on with `text`, and then with what was left. */
static cp_status divert(struct walk *walk, const char *text)
{
    size_t length = strlen(text), left = strlen(walk->rest);
    if (++walk->links > LINKS_MAX)
        return fail_with(walk, ELOOP);
    if (length + left >= sizeof(walk->rest))
        return fail_with(walk, ENAMETOOLONG);
    memmove(walk->rest + length, walk->rest, left + 1);
    memcpy(walk->rest, text, length);
    return *text == '/' ? enter(walk, walk->root, ".", LOOK) : CLRPEEK_OK;
}

/* As in a shell, these names mean our own descriptors, whatever /dev holds. */
static const char *descriptor_alias(const struct walk *walk)
{
    static const struct {
        const char *name, *meaning;
    } aliases[] = {
        {"stdout", "/proc/self/fd/1"}, {"stderr", "/proc/self/fd/2"}, {"fd", "/proc/self/fd"}};
    for (size_t i = 0; i < CP_COUNT_OF(aliases) && !walk->is_abroad; i++) {
        if (strcmp(walk->at->name, aliases[i].name) == 0 && is_at(walk->at->folder, "/dev"))
            return aliases[i].meaning;
    }
    return NULL;
}

/* Writing to these changes nothing that lasts, whoever made the node. */
static bool is_harmless_device(const struct stat *info)
{
    dev_t device = info->st_rdev;
    return S_ISCHR(info->st_mode) &&
           (device == makedev(MEM_MAJOR, NULL_MINOR) || device == makedev(MEM_MAJOR, FULL_MINOR) ||
            device == makedev(TTYAUX_MAJOR, OWN_TERMINAL_MINOR) ||
            major(device) == UNIX98_PTY_SLAVE_MAJOR);
}

/* Through the "root" or the "cwd" of /proc/PID. */
static cp_status enter_process(struct walk *walk)
{
    int process = walk->at->folder;
    int root = openat(process, "root", FOLLOW);
    if (root < 0)
        return fail(walk);
    if (!is_same_place(root, walk->root)) {
        char target[sizeof("/proc/-2147483648")];
        snprintf(target, sizeof(target), "/proc/%d", walk->target);
        if (!is_at(process, target))
            walk->target = CP_ANY_PROCESS;
        walk->is_abroad = true;
    }
    replace(&walk->root, root);
    return enter(walk, process, walk->at->name, FOLLOW);
}

/* The links of /proc lead to open files, which their text may not name. */
static cp_status follow_in_proc(struct walk *walk, bool is_last)
{
    struct cp_destination *at = walk->at;
    if (walk->is_abroad)
        return refuse(walk);
    if (strcmp(at->name, "root") == 0 || strcmp(at->name, "cwd") == 0)
        return enter_process(walk);
    bool is_ours = is_at(at->folder, "/proc/self/fd") || is_at(at->folder, "/proc/thread-self/fd");
    if (!is_last)
        return is_ours || strcmp(at->name, "self") == 0 || strcmp(at->name, "thread-self") == 0
                   ? enter(walk, at->folder, at->name, FOLLOW)
                   : refuse(walk);

    walk->has_arrived = true;
    at->is_descriptor = is_ours;
    at->is_exposed = !is_ours;
    struct stat link = at->info;
    if (!look_at(at, is_ours ? fcntl((int)strtol(at->name, NULL, 10), F_DUPFD_CLOEXEC, 0)
                             : openat(at->folder, at->name, FOLLOW)))
        return fail(walk);
    /* Another process can hold any file open, also one that it cannot write. */
    if (is_ours || S_ISFIFO(at->info.st_mode) || is_harmless_device(&at->info))
        return CLRPEEK_OK;
    at->info = link;
    return refuse(walk);
}

static cp_status follow(struct walk *walk, bool is_last)
{
    const struct cp_destination *at = walk->at;
    struct statfs system;
    if (fstatfs(at->folder, &system) == 0 && system.f_type == PROC_SUPER_MAGIC)
        return follow_in_proc(walk, is_last);
    /* Our working folder may lie in a container, whose root is then unknown. */
    if (cp_trust_in(walk->target, at->folder, &at->info) < (is_last ? CP_TRUSTED : CP_TOLERATED) ||
        !(walk->is_abroad || cp_is_on_our_mount(at->folder)))
        return refuse(walk);
    char text[PATH_MAX] = "";
    return readlinkat(at->entry, "", text, sizeof(text) - 1) < 0 ? fail(walk) : divert(walk, text);
}

static cp_status pass_folder(struct walk *walk)
{
    struct cp_destination *at = walk->at;
    if (walk->is_abroad && strcmp(at->name, "..") == 0 && is_same_place(at->folder, walk->root))
        return CLRPEEK_OK;
    /* O_DIRECTORY is what makes an automounter act. */
    int next = openat(at->folder, at->name, LOOK | O_DIRECTORY);
    if (next < 0 && errno == ENOENT && walk->flags & CLRPEEK_OUTPUT_MAKE_FOLDERS &&
        (mkdirat(at->folder, at->name, FOLDER_MODE) == 0 || errno == EEXIST))
        next = openat(at->folder, at->name, LOOK | O_DIRECTORY);
    if (next >= 0) {
        replace(&at->folder, next);
        return CLRPEEK_OK;
    }
    if (errno != ENOTDIR || !look_at(at, openat(at->folder, at->name, LOOK)))
        return fail(walk);
    return S_ISLNK(at->info.st_mode) ? follow(walk, false) : fail_with(walk, ENOTDIR);
}

static cp_status arrive(struct walk *walk)
{
    struct cp_destination *at = walk->at;
    replace(&at->entry, -1);
    walk->has_arrived = true;
    if (walk->flags & CLRPEEK_OUTPUT_FIXED_NAME)
        return CLRPEEK_OK;
    if (!look_at(at, openat(at->folder, at->name, LOOK)))
        return errno == ENOENT ? CLRPEEK_OK : fail(walk);
    mode_t mode = at->info.st_mode;
    if (S_ISLNK(mode)) {
        walk->has_arrived = false;
        return follow(walk, true);
    }
    if (S_ISREG(mode) || S_ISDIR(mode) || is_harmless_device(&at->info))
        return CLRPEEK_OK;
    enum cp_trust trust = cp_trust_in(walk->target, at->folder, &at->info);
    at->is_exposed = trust != CP_TRUSTED;
    return trust == CP_UNTRUSTED ? refuse(walk) : CLRPEEK_OK;
}

static cp_status take_step(struct walk *walk)
{
    const char *name = walk->rest + strspn(walk->rest, "/");
    size_t length = strcspn(name, "/");
    if (length > NAME_MAX)
        return fail_with(walk, ENAMETOOLONG);
    /* A path that ends with a slash names a folder. */
    snprintf(walk->at->name, sizeof(walk->at->name), "%.*s", length ? (int)length : 1,
             length ? name : ".");
    memmove(walk->rest, name + length, strlen(name + length) + 1);

    const char *alias = descriptor_alias(walk);
    if (alias)
        return divert(walk, alias);
    return *walk->rest ? pass_folder(walk) : arrive(walk);
}

cp_status cp_destination_find(const char *path, uint64_t flags, int32_t target,
                              struct cp_destination *destination, struct clrpeek_error *error)
{
    struct walk walk = {path, flags, target, destination, .error = error};
    *destination = (struct cp_destination){.folder = -1, .entry = -1};
    walk.root = open("/", FOLLOW);
    cp_status status = walk.root < 0 ? fail(&walk) : CLRPEEK_OK;
    if (!status && *path != '/')
        status = *path ? enter(&walk, AT_FDCWD, ".", LOOK) : fail_with(&walk, ENOENT);
    if (!status)
        status = divert(&walk, path);
    while (!status && !walk.has_arrived)
        status = take_step(&walk);
    cp_close_variable(&walk.root);
    if (status) {
        replace(&destination->folder, -1);
        replace(&destination->entry, -1);
    }
    return status;
}
