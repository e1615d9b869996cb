/* Whether a link, pipe or device on the way to an output may be someone else's doing.
 *
 * A target with fewer rights than ours can borrow them by putting a link where we will write. The
 * kernel's fs.protected_symlinks covers only sticky folders and other users, and not a volume that
 * is shared with a container's root. So this asks whether the target could write the folder: by its
 * ids and capabilities, and by its mounts. See proc_pid_status(5) and proc_pid_mountinfo(5). */
#pragma once

#include <sys/stat.h>

#include "base/common.h"

/* In place of a target's pid. */
enum {
    CP_NO_TARGET = 0,    /* it is gone or yet to start, and is taken to have our rights */
    CP_ANY_PROCESS = -1, /* it may be able to do anything, and is not us */
};

enum cp_trust {
    CP_UNTRUSTED,
    /* The target can write the folder, but either has all our rights or cannot have made this. */
    CP_TOLERATED,
    CP_TRUSTED, /* the target cannot write the folder */
};

/* Of what `entry` describes, which lies in `folder`. What cannot be found out counts against it. */
enum cp_trust cp_trust_in(int32_t target, int folder, const struct stat *entry);

/* The id of the mount that an open file is on, or -1. */
long cp_mount_id(int fd);

/* False for a folder that was reached through another mount namespace. */
bool cp_is_on_our_mount(int folder);

static inline bool cp_is_same_file(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

/* A path to what a descriptor has open, for calls that take no O_PATH descriptor. */
struct cp_descriptor_path {
    char text[sizeof("/proc/thread-self/fd/-2147483648")];
};

struct cp_descriptor_path cp_descriptor_path(int fd);
