/* Telling whether an open file still holds what it held.
 *
 * Whoever may write to a file can cut or overwrite it at any time. A mapping, private or not, then
 * raises SIGBUS or shows the new bytes, so files are never mapped. They are read, and each read is
 * followed by a look at the file's version: Linux sets the times before it changes the bytes. */
#pragma once

#include <pthread.h>
#include <sys/stat.h>

#include "base/error.h"
#include "base/notes.h"

enum cp_file_change {
    CP_FILE_UNCHANGED,
    /* Only ctime has moved. chmod, link and rename do that, and so does a writer that puts the
     * time of modification back, as `cp -p` may. */
    CP_FILE_TOUCHED,
    CP_FILE_CUT,
    CP_FILE_WRITTEN,
};

enum cp_file_change cp_file_change_between(const struct stat *then, const struct stat *now);

/* Reads all of the bytes, which lay within the file at `version`. False, with errno set, if the
 * system fails. The bytes count only if `*change` is CP_FILE_UNCHANGED; `*now` is the version after
 * the read. */
CP_CHECKED bool cp_file_read_version(int fd, const struct stat *version, uint64_t offset,
                                     void *buffer, size_t size, enum cp_file_change *change,
                                     struct stat *now);

/* Fails with CLRPEEK_CHANGED, and says what happened to `path`. */
cp_status cp_fail_changed(struct clrpeek_error *error, const char *path,
                          enum cp_file_change change);

/* Gathers the files that failed under their readers, on any thread. Deep in a question that only
 * looks like absence, so whoever labels the answer asks here. A zeroed one is ready for use. */
struct cp_file_watch {
    pthread_mutex_t lock;
    struct cp_notes notes;
};

void cp_file_watch_add(struct cp_file_watch *watch, const struct clrpeek_error *failure);

/* Adds a gap for each file. */
void cp_file_watch_report(struct cp_file_watch *watch, struct cp_notes *notes);

/* Fails, with the first file's message, if there is any. */
CP_CHECKED cp_status cp_file_watch_check(struct cp_file_watch *watch, struct clrpeek_error *error);

void cp_file_watch_deinit(struct cp_file_watch *watch);
