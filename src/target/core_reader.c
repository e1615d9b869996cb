#include "target/core_reader.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "base/clock.h"

enum {
    /* rename and unlink set ctime a moment before their other effects show. */
    SETTLING_TIME = 50 * CP_MILLISECOND,
    /* To check the version costs half as much as such a read, so one check serves several. */
    SMALL_READ = 4096,
    UNCHECKED_MAX = 64,
};

/* Of the name that the file has now. */
static uint64_t hash_name(int fd)
{
    char link[sizeof("/proc/self/fd/-2147483648")], name[PATH_MAX];
    snprintf(link, sizeof(link), "/proc/self/fd/%d", fd);
    ssize_t length = readlink(link, name, sizeof(name));
    return length > 0 ? cp_hash_bytes(name, (size_t)length) : 0;
}

cp_status cp_core_reader_open(int fd, const char *path, struct cp_file_watch *watch,
                              struct cp_core_reader **reader, struct clrpeek_error *error)
{
    size_t path_size = strlen(path) + 1;
    struct cp_core_reader *opened = malloc(sizeof(*opened) + path_size);
    if (!opened) {
        close(fd);
        return cp_fail_no_memory(error);
    }
    *opened = (struct cp_core_reader){
        .fd = fd, .watch = watch, .lock = PTHREAD_MUTEX_INITIALIZER, .name_hash = hash_name(fd)};
    memcpy(opened->path, path, path_size);
    if (fstat(fd, &opened->first) != 0) {
        cp_status status = cp_fail_errno(error, "cannot measure %s", path);
        cp_core_reader_close(opened);
        return status;
    }
    opened->latest = opened->first;
    opened->size = (uint64_t)opened->first.st_size;
    *reader = opened;
    return CLRPEEK_OK;
}

/* We keep no bytes to compare, so a new ctime passes only if something else accounts for it. */
static bool accounts_for_touch(struct cp_core_reader *reader)
{
    struct stat now;
    const struct stat *then = &reader->latest;
    if (fstat(reader->fd, &now) != 0 || cp_file_change_between(then, &now) > CP_FILE_TOUCHED)
        return false;
    uint64_t name_hash = hash_name(reader->fd);
    if (now.st_mode == then->st_mode && now.st_uid == then->st_uid && now.st_gid == then->st_gid &&
        now.st_nlink == then->st_nlink && name_hash == reader->name_hash)
        return false;
    reader->latest = now;
    reader->name_hash = name_hash;
    return true;
}

/* The caller holds the lock. */
static bool has_same_bytes(struct cp_core_reader *reader)
{
    struct stat now;
    if (fstat(reader->fd, &now) == 0 && !cp_file_change_between(&reader->latest, &now))
        return true;
    cp_nap(SETTLING_TIME);
    return accounts_for_touch(reader);
}

static void fail_for_good(struct cp_core_reader *reader, const struct clrpeek_error *failure)
{
    pthread_mutex_lock(&reader->lock);
    if (!reader->has_failed) {
        reader->failure = *failure;
        reader->has_failed = true;
        cp_file_watch_add(reader->watch, failure);
    }
    pthread_mutex_unlock(&reader->lock);
}

static void read_version(struct cp_core_reader *reader, uint64_t offset, void *buffer, size_t size)
{
    enum cp_file_change change;
    struct stat now;
    struct clrpeek_error failure;
    reader->unchecked = 0;
    if (!cp_file_read_version(reader->fd, &reader->first, offset, buffer, size, &change, &now)) {
        cp_fail_errno(&failure, "cannot read %s", reader->path);
        fail_for_good(reader, &failure);
        return;
    }
    if (change == CP_FILE_TOUCHED) {
        pthread_mutex_lock(&reader->lock);
        if (!reader->has_failed && has_same_bytes(reader))
            change = CP_FILE_UNCHANGED;
        pthread_mutex_unlock(&reader->lock);
    }
    if (change) {
        cp_fail_changed(&failure, reader->path, change);
        fail_for_good(reader, &failure);
    }
}

static bool read_unchecked(struct cp_core_reader *reader, uint64_t offset, void *buffer,
                           size_t size)
{
    if (size > SMALL_READ || reader->unchecked >= UNCHECKED_MAX ||
        pread(reader->fd, buffer, size, (off_t)offset) != (ssize_t)size)
        return false;
    reader->unchecked++;
    return true;
}

cp_status cp_core_reader_read(struct cp_core_reader *reader, uint64_t offset, void *buffer,
                              size_t size, size_t *done)
{
    *done = 0;
    if (offset >= reader->size)
        return CLRPEEK_TRUNCATED;
    size = cp_min(size, reader->size - offset);
    if (!reader->has_failed && !read_unchecked(reader, offset, buffer, size))
        read_version(reader, offset, buffer, size);
    if (reader->has_failed)
        return CLRPEEK_CHANGED;
    *done = size;
    return CLRPEEK_OK;
}

cp_status cp_core_reader_check(struct cp_core_reader *reader, struct clrpeek_error *error)
{
    if (!reader->has_failed && reader->unchecked)
        read_version(reader, 0, NULL, 0);
    if (!reader->has_failed)
        return CLRPEEK_OK;
    if (error)
        *error = reader->failure;
    return reader->failure.status;
}

void cp_core_reader_close(struct cp_core_reader *reader)
{
    if (!reader)
        return;
    close(reader->fd);
    pthread_mutex_destroy(&reader->lock);
    free(reader);
}
