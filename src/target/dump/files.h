/* The files behind a process's mappings, and what a core needs to know of each. They are opened
 * before the process stops, and held, since it may end as soon as it resumes. */
#pragma once

#include "target/file_traits.h"
#include "target/source.h"

struct cp_dump_file {
    int fd;       /* -1 if it cannot be opened */
    bool is_held; /* it stays open until the end; else only until the next is asked for */
    bool is_module, is_in_tmpfs;
    struct stat version;                          /* of a module */
    struct cp_range marks[CP_FILE_MARKS_MAX + 1]; /* where a module says which build it is */
    size_t mark_count;

    /* Private. */
    struct cp_region region;
};

struct cp_dump_files {
    struct cp_source *source;
    bool wants_marks;
    uint64_t spare_fds;
    struct cp_map held;
    struct cp_dump_file latest;
    struct cp_arena arena;
};

void cp_dump_files_init(struct cp_dump_files *files, struct cp_source *source, bool wants_marks);

/* Never NULL. A module that has been written to since it was last asked for is examined again. */
const struct cp_dump_file *cp_dump_files_get(struct cp_dump_files *files,
                                             const struct cp_region *region);

/* So that a file which is not held is opened afresh. */
void cp_dump_files_forget_latest(struct cp_dump_files *files);

void cp_dump_files_deinit(struct cp_dump_files *files);

/* The file behind the last region that was asked for. Start with `fd` at -1 and the rest zero. */
struct cp_open_file {
    const struct cp_region *region;
    int fd; /* -1 if it cannot be opened */
};

void cp_open_file_switch(struct cp_open_file *file, struct cp_source *source,
                         const struct cp_region *region);
