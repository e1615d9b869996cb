/* How much memory a live process uses, and how it has marked it, from /proc/PID/smaps. The kernel
 * walks a mapping's page tables to write its record, so reading takes longer the more is in use. */
#pragma once

#include "base/error.h"
#include "base/thread.h"
#include "base/vector.h"

enum cp_mapping_flags {
    CP_MAPPING_READ = 1 << 0,
    CP_MAPPING_DONT_DUMP = 1 << 1,
    CP_MAPPING_DEVICE = 1 << 2,    /* it is not ordinary memory */
    CP_MAPPING_USERFAULT = 1 << 3, /* a program supplies its missing pages, through userfaultfd */
    CP_MAPPING_UNCOUNTED = 1 << 4, /* it may have more pages than `resident` and `swapped` say */
    CP_MAPPING_UNSEEN = 1 << 5,    /* its flags may have changed since they were read */
};

struct cp_mapping_usage {
    struct cp_range range;
    uint64_t resident, swapped;
    unsigned flags;
};

typedef CP_VECTOR(struct cp_mapping_usage) cp_mapping_usages;

struct cp_source;

/* Appends each mapping of a live source. It does not stop the process. */
CP_CHECKED cp_status cp_usage_read_mappings(struct cp_source *source, cp_mapping_usages *mappings,
                                            struct clrpeek_error *error);

/* The same on a thread of its own, for a caller that has other work meanwhile. */
struct cp_usage_reading {
    struct cp_source *source;
    cp_mapping_usages mappings;

    /* Private. */
    bool is_under_way;
    pthread_t thread;
    cp_status status;
    struct clrpeek_error error;
};

/* Start with `source`, and the rest zero. If this is not called, the next does all the work. */
void cp_usage_begin(struct cp_usage_reading *reading);
CP_CHECKED cp_status cp_usage_finish(struct cp_usage_reading *reading, struct clrpeek_error *error);
void cp_usage_reading_deinit(struct cp_usage_reading *reading);

/* A place in smaps, found while the process runs, from which to read on once it is stopped. The
 * kernel writes each record only when it is asked for it, so those that follow are fresh. */
struct cp_usage_bookmark;

/* Puts one after the mappings that lie wholly within `passed`. NULL if that cannot be done. */
struct cp_usage_bookmark *cp_usage_bookmark_open(struct cp_source *source, struct cp_range passed);

/* Gives a mapping for each of the source's regions, which must be fresh, without walking the pages
 * of those that the bookmark passed. They are CP_MAPPING_UNSEEN, with the flags that they had then.
 * It works once. If it fails, `mappings` stays empty. */
CP_CHECKED bool cp_usage_read_around(struct cp_source *source, struct cp_usage_bookmark *bookmark,
                                     cp_mapping_usages *mappings);

/* Accepts NULL. */
void cp_usage_bookmark_close(struct cp_usage_bookmark *bookmark);
