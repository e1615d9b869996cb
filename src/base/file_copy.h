/* Our own copy of one version of a file, which is filled a page at a time as it is needed.
 *
 * The copy has a place for every byte, so decoders find their way in it with spans as in any
 * memory. They pass a span through cp_file_load() before they look at its bytes. What was loaded
 * stays valid, whatever happens to the file. Once the file is seen to have changed, every load
 * fails: a search that lost a step must not go on to a wrong name. Threads may load at once. */
#pragma once

#include <stdatomic.h>

#include "base/cursor.h"
#include "base/file_version.h"

enum {
    CP_FILE_PAGE = 4096,
    /* For a file that is loaded whole. Real assemblies stay below a few hundred megabytes. */
    CP_FILE_WHOLE_MAX = 1 << 30,
};

struct cp_file_copy {
    struct cp_span bytes; /* the first page is loaded; so far the others may be zeros */
    struct stat version;

    /* Private. */
    _Atomic bool *is_loaded; /* by page; NULL if all were loaded at the start */
    int fd;
    bool has_failed;
    _Atomic size_t holders;
    struct cp_file_watch *watch;
    pthread_mutex_t lock;
    char path[];
};

/* `fd` stays the caller's, and `path` is for messages. A change, and any later failure, goes to
 * `watch`, which is borrowed. If that is NULL the file is loaded whole, and nothing can fail later.
 */
CP_CHECKED cp_status cp_file_copy_open(int fd, const char *path, struct cp_file_watch *watch,
                                       struct cp_file_copy **copy, struct clrpeek_error *error);

/* Gives `copy` one more holder, who closes it too. */
struct cp_file_copy *cp_file_copy_share(struct cp_file_copy *copy);

/* Accepts NULL, and leaves that. */
void cp_file_copy_close(struct cp_file_copy **copy);

#define CP_AUTO_COPY CP_CLEANUP(cp_file_copy_close)

/* For cp_file_load(). */
bool cp_file_load_pages(struct cp_file_copy *copy, size_t first, size_t last);

/* Gives `part` of the copy, ready to be read. On failure its `data` is NULL. `copy` is NULL for
 * bytes that belong to no file, and need no loading. */
static inline struct cp_span cp_file_load(struct cp_file_copy *copy, struct cp_span part)
{
    if (!copy || !copy->is_loaded || !part.size)
        return part;
    size_t offset = (size_t)(part.data - copy->bytes.data);
    size_t first = offset / CP_FILE_PAGE, last = (offset + part.size - 1) / CP_FILE_PAGE;
    bool is_ready =
        first == last && atomic_load_explicit(&copy->is_loaded[first], memory_order_acquire);
    return is_ready || cp_file_load_pages(copy, first, last) ? part : (struct cp_span){0};
}

/* The same for as much of `size` bytes as `rest` has. */
static inline struct cp_span cp_file_load_start(struct cp_file_copy *copy, struct cp_span rest,
                                                uint64_t size)
{
    return cp_file_load(copy, cp_span_slice(rest, 0, cp_min(rest.size, size)));
}

/* Loads `rest` up to its first NUL. False on failure. */
bool cp_file_load_string(struct cp_file_copy *copy, struct cp_span rest);

/* Whether a load has failed. Accepts NULL. */
bool cp_file_copy_has_failed(struct cp_file_copy *copy);
