#include "base/file_copy.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "base/allocation.h"

enum {
    /* Up to this size, one read costs no more than the few pages that any question needs. */
    SMALL_FILE = 64 * 1024
};

static size_t page_count(const struct cp_file_copy *copy)
{
    return cp_align_up(copy->bytes.size, CP_FILE_PAGE) / CP_FILE_PAGE;
}

static struct cp_span pages_of(const struct cp_file_copy *copy, size_t first, size_t end)
{
    size_t start = first * CP_FILE_PAGE;
    return (struct cp_span){copy->bytes.data + start,
                            cp_min(end * CP_FILE_PAGE, copy->bytes.size) - start};
}

/* Whether the file still has the pages that are loaded, and those just read. Among them are the
 * ones that name the build, so this tells chmod from `cp -p`. */
static bool has_same_pages(const struct cp_file_copy *copy, int fd, size_t first, size_t end)
{
    for (size_t page = 0; page < page_count(copy); page++) {
        if ((page < first || page >= end) && !copy->is_loaded[page])
            continue;
        uint8_t stored[CP_FILE_PAGE];
        struct cp_span ours = pages_of(copy, page, page + 1);
        if (pread(fd, stored, ours.size, (off_t)(page * CP_FILE_PAGE)) != (ssize_t)ours.size ||
            memcmp(stored, ours.data, ours.size) != 0)
            return false;
    }
    return true;
}

static cp_status read_pages(struct cp_file_copy *copy, int fd, size_t first, size_t end,
                            struct clrpeek_error *error)
{
    struct cp_span part = pages_of(copy, first, end);
    /* One call is much cheaper than a fault for each page. Without it, the read faults them in. */
    size_t before = (uintptr_t)part.data % (size_t)getpagesize();
    if (end - first > 1)
        madvise((void *)(part.data - before), part.size + before, MADV_POPULATE_WRITE);

    enum cp_file_change change;
    struct stat now;
    if (!cp_file_read_version(fd, &copy->version, first * CP_FILE_PAGE, (void *)part.data,
                              part.size, &change, &now))
        return cp_fail_errno(error, "cannot read %s", copy->path);
    if (change == CP_FILE_TOUCHED && has_same_pages(copy, fd, first, end))
        copy->version.st_ctim = now.st_ctim;
    else if (change)
        return cp_fail_changed(error, copy->path, change);
    for (size_t page = first; copy->is_loaded && page < end; page++)
        atomic_store_explicit(&copy->is_loaded[page], true, memory_order_release);
    return CLRPEEK_OK;
}

static void give_up(struct cp_file_copy *copy, const struct clrpeek_error *failure)
{
    copy->has_failed = true;
    for (size_t page = 0; page < page_count(copy); page++)
        copy->is_loaded[page] = false;
    cp_file_watch_add(copy->watch, failure);
}

bool cp_file_load_pages(struct cp_file_copy *copy, size_t first, size_t last)
{
    pthread_mutex_lock(&copy->lock);
    for (size_t end; first <= last && !copy->has_failed; first = end + 1) {
        for (end = first; end <= last && !copy->is_loaded[end];)
            end++;
        struct clrpeek_error failure;
        if (end > first && read_pages(copy, copy->fd, first, end, &failure))
            give_up(copy, &failure);
    }
    bool is_loaded = !copy->has_failed;
    pthread_mutex_unlock(&copy->lock);
    return is_loaded;
}

bool cp_file_load_string(struct cp_file_copy *copy, struct cp_span rest)
{
    while (copy && copy->is_loaded && rest.size) {
        size_t offset = (size_t)(rest.data - copy->bytes.data);
        struct cp_span part = cp_file_load_start(copy, rest, CP_FILE_PAGE - offset % CP_FILE_PAGE);
        if (!part.data || memchr(part.data, '\0', part.size))
            return part.data;
        rest = cp_span_from(rest, part.size);
    }
    return true;
}

bool cp_file_copy_has_failed(struct cp_file_copy *copy)
{
    if (!copy)
        return false;
    pthread_mutex_lock(&copy->lock);
    bool has_failed = copy->has_failed;
    pthread_mutex_unlock(&copy->lock);
    return has_failed;
}

/* A program may have a thousand assemblies. Half of our descriptors stay free for other work. */
static int spare_duplicate(int fd)
{
    struct rlimit limit;
    int duplicate = getrlimit(RLIMIT_NOFILE, &limit) == 0 ? fcntl(fd, F_DUPFD_CLOEXEC, 0) : -1;
    if (duplicate < 0 || (rlim_t)duplicate < limit.rlim_cur / 2)
        return duplicate;
    close(duplicate);
    return -1;
}

static cp_status begin(struct cp_file_copy *copy, int fd, struct clrpeek_error *error)
{
    if (fstat(fd, &copy->version) != 0)
        return cp_fail_errno(error, "cannot measure the file");
    size_t size = (size_t)copy->version.st_size;
    if (size == 0)
        return cp_fail(error, CLRPEEK_CORRUPT, "the file is empty");
    void *room = mmap(NULL, size, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (room == MAP_FAILED)
        return cp_fail_errno(error, "cannot make room for the file");
    copy->bytes = (struct cp_span){room, size};

    if (copy->watch && size > SMALL_FILE)
        copy->fd = spare_duplicate(fd);
    if (copy->fd < 0 && size > CP_FILE_WHOLE_MAX)
        return cp_fail(error, CLRPEEK_LIMIT, "%s is too large to be read whole%s", copy->path,
                       copy->watch ? ", and too many files are open; raise `ulimit -n`" : "");
    if (copy->fd < 0)
        return read_pages(copy, fd, 0, page_count(copy), error);

    /* Or else each page that is loaded could take two megabytes. */
    madvise(room, size, MADV_NOHUGEPAGE);
    copy->is_loaded = cp_allocated(calloc(page_count(copy), sizeof(*copy->is_loaded)));
    return copy->is_loaded ? read_pages(copy, fd, 0, 1, error) : cp_fail_no_memory(error);
}

cp_status cp_file_copy_open(int fd, const char *path, struct cp_file_watch *watch,
                            struct cp_file_copy **copy, struct clrpeek_error *error)
{
    size_t path_size = strlen(path) + 1;
    struct cp_file_copy *opened = cp_allocated(malloc(sizeof(*opened) + path_size));
    if (!opened)
        return cp_fail_no_memory(error);
    *opened = (struct cp_file_copy){
        .fd = -1, .holders = 1, .watch = watch, .lock = PTHREAD_MUTEX_INITIALIZER};
    memcpy(opened->path, path, path_size);
    struct clrpeek_error failure;
    cp_status status = begin(opened, fd, &failure);
    if (!status) {
        *copy = opened;
        return CLRPEEK_OK;
    }
    cp_file_copy_close(&opened);
    if (status == CLRPEEK_CHANGED && watch)
        cp_file_watch_add(watch, &failure);
    if (error)
        *error = failure;
    return status;
}

struct cp_file_copy *cp_file_copy_share(struct cp_file_copy *copy)
{
    copy->holders++;
    return copy;
}

void cp_file_copy_close(struct cp_file_copy **copy)
{
    struct cp_file_copy *closed = *copy;
    *copy = NULL;
    if (!closed || --closed->holders)
        return;
    if (closed->bytes.data)
        munmap((void *)closed->bytes.data, closed->bytes.size);
    cp_close_variable(&closed->fd);
    pthread_mutex_destroy(&closed->lock);
    free((void *)closed->is_loaded);
    free(closed);
}
