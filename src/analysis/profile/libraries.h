/* Whether the native library that we read at an address was there for a sample. One library can
 * replace another in microseconds. */
#pragma once

#include "target/elf_image.h"
#include "target/sampling/sample_view.h"

/* Zeroed, but for `view`. */
struct cp_libraries {
    struct cp_sample_view *view;
    struct cp_sampler *sampler; /* must be set before the first check */
    struct cp_map arrivals;     /* since when each file has been mapped, by address */
    struct cp_arena arena;
};

struct cp_library {
    struct cp_range range;
    bool is_permanent;
    struct cp_range present; /* in nanoseconds; it was there at some moment of this time */
    uint64_t arrived_ns;     /* 0 if before we came */
    uint64_t header_hash;
};

enum cp_presence {
    CP_LIBRARY_WAS_THERE,
    CP_LIBRARY_MAY_BE_NEWER,
    CP_LIBRARY_WAS_REPLACED, /* what was read of it is out of date */
};

/* Files that are new among the source's regions arrived at `time_ns`. False if memory runs out. */
CP_CHECKED bool cp_libraries_update(struct cp_libraries *libraries, uint64_t time_ns);

/* For an image that has been read since the view was last renewed. */
struct cp_library cp_libraries_sight(struct cp_libraries *libraries,
                                     const struct cp_elf_image *image);

/* For the view's sample. */
enum cp_presence cp_libraries_check(struct cp_libraries *libraries, struct cp_library *library);

/* Whether its header and build id read as they did. */
bool cp_libraries_look_same(struct cp_libraries *libraries, const struct cp_library *library);

void cp_libraries_deinit(struct cp_libraries *libraries);
