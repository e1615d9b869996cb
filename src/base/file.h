/* Files whose names come from a target, and so may be anything. */
#pragma once

#include "base/cursor.h"
#include "base/error.h"

/* Opens for reading, relative to `directory` (or AT_FDCWD). Anything but a regular file is refused
 * before it is really opened, since opening a device or a FIFO can block or have effects. */
CP_CHECKED cp_status cp_file_open(int directory, const char *path, int *fd,
                                  struct clrpeek_error *error);

/* The same for a descriptor made with O_PATH, which stays the caller's. `path` is for messages. */
CP_CHECKED cp_status cp_file_reopen(int path_fd, const char *path, int *fd,
                                    struct clrpeek_error *error);

/* Writes all of the bytes. False, with errno set, on failure. */
CP_CHECKED bool cp_file_write_at(int fd, uint64_t offset, struct cp_span bytes);

/* What follows the last slash. */
const char *cp_path_file_name(const char *path);
