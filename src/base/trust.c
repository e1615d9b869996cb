#include "base/trust.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/capability.h>
#include <stdio.h>
#include <string.h>

enum {
    PROC_PATH_MAX = 64,
    FIELD_MAX = 64,
    UID_COUNT = 4, /* real, effective, saved and file system */
};

/* Each of these lets a process write a folder that is not its own. */
static const uint64_t WRITES_ANYWHERE =
    1 << CAP_CHOWN | 1 << CAP_DAC_OVERRIDE | 1 << CAP_FOWNER | 1 << CAP_SETUID | 1 << CAP_SYS_ADMIN;

struct cp_descriptor_path cp_descriptor_path(int fd)
{
    struct cp_descriptor_path path;
    snprintf(path.text, sizeof(path.text), "/proc/thread-self/fd/%d", fd);
    return path;
}

static void close_stream(FILE **file)
{
    if (*file)
        fclose(*file);
}

static FILE *open_proc(int32_t pid, const char *name)
{
    char path[PROC_PATH_MAX];
    snprintf(path, sizeof(path), "/proc/%d/%s", pid, name);
    return fopen(path, "re");
}

/* What follows `label` on the line that starts with it. */
static bool read_field(int32_t pid, const char *name, const char *label, char value[FIELD_MAX])
{
    CP_CLEANUP(close_stream) FILE *file = open_proc(pid, name);
    CP_AUTO_FREE char *line = NULL;
    for (size_t capacity = 0; file && getline(&line, &capacity, file) > 0;) {
        if (strncmp(line, label, strlen(label)) == 0)
            return snprintf(value, FIELD_MAX, "%s", line + strlen(label)) > 0;
    }
    return false;
}

/* ---- Mounts ---- */

/* It allocates nothing, so a lack of memory cannot make two mounts look different, or alike. */
long cp_mount_id(int fd)
{
    static const char LABEL[] = "\nmnt_id:";
    char path[PROC_PATH_MAX], text[3 * FIELD_MAX] = ""; /* it is the third field */
    snprintf(path, sizeof(path), "/proc/thread-self/fdinfo/%d", fd);
    CP_AUTO_CLOSE int info = open(path, O_RDONLY | O_CLOEXEC);
    const char *found = read(info, text, sizeof(text) - 1) > 0 ? strstr(text, LABEL) : NULL;
    return found ? strtol(found + strlen(LABEL), NULL, 10) : -1;
}

/* A line of mountinfo. The texts point into `line`. */
struct mount {
    char *line;
    size_t capacity;
    long id;
    const char *device;
    const char *source; /* the folder of its file system that it shows */
    const char *point;
    const char *upper; /* where an overlay keeps what is written to it, or NULL */
    bool is_writable;
};

static void mount_deinit(struct mount *mount)
{
    free(mount->line);
}

/* The kernel writes a space as \040. "/" becomes "", so that any two paths can be joined. */
static const char *decode_path(char *path)
{
    char *to = path;
    for (const char *from = path; *from; to++) {
        bool is_escape = *from == '\\' && strspn(from + 1, "01234567") >= 3;
        *to = (char)(is_escape ? (from[1] - '0') << 6 | (from[2] - '0') << 3 | (from[3] - '0')
                               : *from);
        from += is_escape ? strlen("\\000") : 1;
    }
    *to = '\0';
    return strcmp(path, "/") == 0 ? "" : path;
}

static bool next_mount(FILE *file, struct mount *mount)
{
    enum {
        ID,
        PARENT,
        DEVICE,
        SOURCE,
        POINT,
        OPTIONS,
        FIELD_COUNT
    };
    if (!file || getline(&mount->line, &mount->capacity, file) <= 0)
        return false;
    char *fields[FIELD_COUNT], *rest = mount->line;
    for (size_t i = 0; i < FIELD_COUNT; i++) {
        fields[i] = strsep(&rest, " ");
        if (!rest)
            return false;
    }
    mount->id = strtol(fields[ID], NULL, 10);
    mount->device = fields[DEVICE];
    mount->source = decode_path(fields[SOURCE]);
    mount->point = decode_path(fields[POINT]);
    mount->is_writable = strncmp(fields[OPTIONS], "rw", strlen("rw")) == 0;
    char *upper = strstr(rest, ",upperdir=");
    upper = upper ? upper + strlen(",upperdir=") : NULL;
    mount->upper = upper ? decode_path(strsep(&upper, ",\n")) : NULL;
    return true;
}

static bool find_mount(int32_t pid, int fd, struct mount *mount)
{
    long id = cp_mount_id(fd);
    CP_CLEANUP(close_stream) FILE *file = open_proc(pid, "mountinfo");
    while (next_mount(file, mount)) {
        if (mount->id == id)
            return true;
    }
    return false;
}

bool cp_is_on_our_mount(int folder)
{
    /* After a chroot, the mount that holds the root may not be listed. */
    CP_AUTO_CLOSE int root = open("/", O_PATH | O_CLOEXEC);
    CP_CLEANUP(mount_deinit) struct mount mount = {0};
    return cp_mount_id(folder) == cp_mount_id(root) || find_mount(gettid(), folder, &mount);
}

static bool is_within(const char *path, const char *folder)
{
    size_t length = strlen(folder);
    return strncmp(path, folder, length) == 0 && (path[length] == '/' || !path[length]);
}

/* Whether one of the target's writable mounts shows the folder. Only the kernel's lists are read,
 * since a file system of the target's choosing might never answer. */
static bool can_reach(int32_t target, int folder)
{
    char path[PATH_MAX] = "";
    CP_CLEANUP(mount_deinit) struct mount home = {0};
    CP_AUTO_FREE char *inner = NULL; /* its path within its file system */
    if (!(find_mount(gettid(), folder, &home) || find_mount(target, folder, &home)) ||
        readlink(cp_descriptor_path(folder).text, path, sizeof(path) - 1) < 0 ||
        !is_within(path, home.point) ||
        asprintf(&inner, "%s%s", home.source, path + strlen(home.point)) < 0) {
        inner = NULL;
        return true;
    }

    CP_CLEANUP(close_stream) FILE *file = open_proc(target, "mountinfo");
    CP_CLEANUP(mount_deinit) struct mount theirs = {0};
    bool lists_root = false;
    while (next_mount(file, &theirs)) {
        bool shows_it = strcmp(theirs.device, home.device) == 0 && is_within(inner, theirs.source);
        if (theirs.is_writable && (shows_it || (theirs.upper && is_within(path, theirs.upper))))
            return true;
        lists_root |= !*theirs.point;
    }
    return !lists_root || !feof(file);
}

/* ---- Rights ---- */

struct rights {
    uid_t uids[UID_COUNT];
    uint64_t capabilities; /* permitted */
};

static bool read_rights(int32_t pid, struct rights *rights)
{
    char uids[FIELD_MAX], capabilities[FIELD_MAX], *next = uids;
    if (!read_field(pid, "status", "Uid:", uids) ||
        !read_field(pid, "status", "CapPrm:", capabilities))
        return false;
    for (size_t i = 0; i < UID_COUNT; i++)
        rights->uids[i] = (uid_t)strtoul(next, &next, 10);
    rights->capabilities = strtoull(capabilities, NULL, 16);
    return true;
}

static bool has_uid(const struct rights *rights, uid_t uid)
{
    for (size_t i = 0; i < UID_COUNT; i++) {
        if (rights->uids[i] == uid)
            return true;
    }
    return false;
}

static bool can_act_as(const struct rights *rights, uid_t owner)
{
    return has_uid(rights, owner) || rights->capabilities & WRITES_ANYWHERE;
}

/* `name` is a link in /proc/PID. One that this kernel lacks leads to the same for all. */
static bool shares_with_us(int32_t pid, const char *name)
{
    char our_path[PROC_PATH_MAX], their_path[PROC_PATH_MAX];
    snprintf(our_path, sizeof(our_path), "/proc/thread-self/%s", name);
    snprintf(their_path, sizeof(their_path), "/proc/%d/%s", pid, name);
    struct stat ours, theirs;
    return stat(our_path, &ours) != 0 ||
           (stat(their_path, &theirs) == 0 && cp_is_same_file(&ours, &theirs));
}

static bool has_all_our_rights(int32_t pid, const struct rights *theirs)
{
    struct rights ours;
    return read_rights(gettid(), &ours) && !(ours.capabilities & ~theirs->capabilities) &&
           can_act_as(theirs, geteuid()) && shares_with_us(pid, "ns/user") &&
           shares_with_us(pid, "ns/mnt") && shares_with_us(pid, "root");
}

enum cp_trust cp_trust_in(int32_t target, int folder, const struct stat *entry)
{
    struct stat place;
    struct rights rights;
    int32_t pid = target == CP_NO_TARGET ? gettid() : target;
    if (target == CP_ANY_PROCESS || fstat(folder, &place) != 0 || !read_rights(pid, &rights))
        return CP_UNTRUSTED;
    bool is_strangers = entry->st_uid != geteuid() && entry->st_uid != 0;
    if (is_strangers && (place.st_mode & S_IWOTH || target == CP_NO_TARGET))
        return CP_UNTRUSTED;

    /* With an access list, the group's bits stand for any user that it names. */
    bool is_shared = place.st_mode & (S_IWGRP | S_IWOTH);
    bool is_master = can_act_as(&rights, place.st_uid);
    if (!(is_shared || is_master) || !can_reach(pid, folder))
        return CP_TRUSTED;
    bool is_protected =
        place.st_mode & S_ISVTX && !is_master && !can_act_as(&rights, entry->st_uid);
    return is_protected || has_all_our_rights(pid, &rights) ? CP_TOLERATED : CP_UNTRUSTED;
}
