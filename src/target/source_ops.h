/* What each kind of source implements, and what the kinds share. Private to this folder. */
#pragma once

#include "target/os_thread.h"
#include "target/source.h"

struct cp_source_ops {
    /* These may be NULL. */
    void (*expect_assembly)(struct cp_source *source, const struct cp_assembly_record *record);
    struct cp_file_identity (*identify)(struct cp_source *source, const struct cp_region *region);
    const char *(*doubt_assembly)(struct cp_source *source, uint64_t address);
    cp_status (*refresh)(struct cp_source *source, struct clrpeek_error *error);
    bool (*may_have_grown)(struct cp_source *source);
    cp_status (*check_unchanged)(struct cp_source *source, struct clrpeek_error *error);

    cp_status (*open_path)(struct cp_source *source, const char *path, int *fd,
                           struct clrpeek_error *error);
    /* A live target has the first of these, and a core the second. */
    cp_status (*open_mapped)(struct cp_source *source, const struct cp_region *region, int *fd,
                             bool *verified, struct clrpeek_error *error);
    cp_status (*copy_mapped)(struct cp_source *source, const struct cp_region *region,
                             struct cp_file_copy **copy, bool *verified,
                             struct clrpeek_error *error);

    /* Releases what the kind has added to struct cp_source. */
    void (*deinit)(struct cp_source *source);
};

const struct cp_region *cp_regions_find(const cp_regions *regions, uint64_t address);

/* Gives a region the path that the kernel printed for it, less any "(deleted)". Equal paths share
 * one copy. False when memory runs out. */
CP_CHECKED bool cp_source_name_region(struct cp_source *source, struct cp_region *region,
                                      const char *name);
