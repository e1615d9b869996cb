#include "base/file_version.h"

#include <errno.h>
#include <sys/syscall.h>

static bool is_same_time(struct timespec a, struct timespec b)
{
    return a.tv_sec == b.tv_sec && a.tv_nsec == b.tv_nsec;
}

enum cp_file_change cp_file_change_between(const struct stat *then, const struct stat *now)
{
    if (now->st_size < then->st_size)
        return CP_FILE_CUT;
    if (now->st_size > then->st_size || !is_same_time(now->st_mtim, then->st_mtim))
        return CP_FILE_WRITTEN;
    return is_same_time(now->st_ctim, then->st_ctim) ? CP_FILE_UNCHANGED : CP_FILE_TOUCHED;
}

bool cp_file_read_version(int fd, const struct stat *version, uint64_t offset, void *buffer,
                          size_t size, enum cp_file_change *change, struct stat *now)
{
    size_t done = 0;
    while (done < size) {
        ssize_t count = pread(fd, (char *)buffer + done, size - done, (off_t)(offset + done));
        if (count == 0)
            break;
        if (count < 0 && errno != EINTR)
            return false;
        done += count > 0 ? (size_t)count : 0;
    }
    /* glibc's fstat() goes through the lookup of an empty path, which would double its cost. */
    if (syscall(SYS_fstat, fd, now) != 0)
        return false;
    *change = done < size ? CP_FILE_CUT : cp_file_change_between(version, now);
    return true;
}

cp_status cp_fail_changed(struct clrpeek_error *error, const char *path, enum cp_file_change change)
{
    return cp_fail(error, CLRPEEK_CHANGED, "%s was %s while it was being read", path,
                   change == CP_FILE_CUT       ? "cut short"
                   : change == CP_FILE_WRITTEN ? "written to"
                                               : "changed");
}

void cp_file_watch_add(struct cp_file_watch *watch, const struct clrpeek_error *failure)
{
    pthread_mutex_lock(&watch->lock);
    cp_note_gap(&watch->notes, CP_FILE_CHANGED, "%s", failure->message);
    pthread_mutex_unlock(&watch->lock);
}

void cp_file_watch_report(struct cp_file_watch *watch, struct cp_notes *notes)
{
    pthread_mutex_lock(&watch->lock);
    cp_notes_merge(notes, &watch->notes);
    pthread_mutex_unlock(&watch->lock);
}

cp_status cp_file_watch_check(struct cp_file_watch *watch, struct clrpeek_error *error)
{
    cp_status status = CLRPEEK_OK;
    pthread_mutex_lock(&watch->lock);
    if (watch->notes.texts.count)
        status = cp_fail(error, CLRPEEK_CHANGED, "%s", watch->notes.texts.items[0]);
    else if (watch->notes.gaps)
        status = cp_fail_no_memory(error);
    pthread_mutex_unlock(&watch->lock);
    return status;
}

void cp_file_watch_deinit(struct cp_file_watch *watch)
{
    cp_notes_deinit(&watch->notes);
}
