/* Reading one version of a core's file, which may be far larger than our memory. Nothing of it is
 * kept. Once the file is seen to have changed, every read fails. Private to this folder. */
#pragma once

#include "base/file_version.h"

struct cp_core_reader {
    uint64_t size;

    /* Private. */
    int fd;
    struct cp_file_watch *watch;
    struct stat first; /* the version that was opened */
    _Atomic bool has_failed;
    _Atomic unsigned unchecked; /* reads since the version was last compared */

    pthread_mutex_t lock; /* for the rest */
    struct stat latest;   /* the same bytes, perhaps with other attributes */
    uint64_t name_hash;
    struct clrpeek_error failure;
    char path[];
};

/* Takes over `fd`. A failure to read goes to `watch` too, which is borrowed. */
CP_CHECKED cp_status cp_core_reader_open(int fd, const char *path, struct cp_file_watch *watch,
                                         struct cp_core_reader **reader,
                                         struct clrpeek_error *error);

/* Copies as much of `size` bytes as the file has, or fails and copies none. `*done` is always set.
 * Threads may read at once. */
cp_status cp_core_reader_read(struct cp_core_reader *reader, uint64_t offset, void *buffer,
                              size_t size, size_t *done);

/* Fails if the file has changed under any read so far, or the system could not read it. Nothing
 * that was read is to be believed before this. */
CP_CHECKED cp_status cp_core_reader_check(struct cp_core_reader *reader,
                                          struct clrpeek_error *error);

/* Accepts NULL. */
void cp_core_reader_close(struct cp_core_reader *reader);
