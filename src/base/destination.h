/* Where the path of an output leads.
 *
 * The path is walked a name at a time, as path_resolution(7) describes, but from descriptors and
 * with each link judged before it is followed. What is judged is thus what is used, whatever is
 * renamed meanwhile. Below /proc/PID/root, links and ".." stay inside that root. */
#pragma once

#include <limits.h>

#include "base/error.h"
#include "base/trust.h"

struct cp_destination {
    int folder; /* O_PATH */
    char name[NAME_MAX + 1];
    int entry;          /* what has that name, with O_PATH; -1 if nothing has */
    struct stat info;   /* of `entry` */
    bool is_descriptor; /* `entry` is a copy of one of ours, as /dev/stdout means */
    bool is_exposed;    /* `entry` is a pipe or device in a folder that the target can write */
};

/* `flags` are enum clrpeek_output_flags. After a success the caller closes both descriptors. */
CP_CHECKED cp_status cp_destination_find(const char *path, uint64_t flags, int32_t target,
                                         struct cp_destination *destination,
                                         struct clrpeek_error *error);
