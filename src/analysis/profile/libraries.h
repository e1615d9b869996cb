/* Whether the native library that we read at an address was there for a sample. One library can
 * replace another in microseconds. */
#pragma once

#include <limits.h>

#include "target/elf_image.h"
#include "target/sampling/sample_view.h"

struct cp_unloadable {
    struct cp_range first_mapping, code;
};

struct cp_sighting {
    uint64_t address, identity;
};

/* Zeroed, but for `view` and `runtime_path`. */
struct cp_libraries {
    struct cp_sample_view *view;
    struct cp_sampler *sampler; /* must be set before the first check */
    const char *runtime_path;
    char executable[PATH_MAX];                  /* empty if unknown */
    CP_VECTOR(struct cp_unloadable) unloadable; /* among the source's regions */
    CP_VECTOR(struct cp_sighting) witnessed;    /* for the sample that was taken last */
};

struct cp_library {
    struct cp_range range;
    bool is_permanent;
    struct cp_range present; /* in nanoseconds; it was there at some moment of this time */
    struct cp_range first_mapping;
    uint64_t identity;
};

enum cp_presence {
    CP_LIBRARY_WAS_THERE,
    CP_LIBRARY_MAY_BE_NEWER,
    CP_LIBRARY_WAS_REPLACED, /* what was read of it is out of date */
};

/* Call it when the source's regions have been read anew. False if memory runs out. */
CP_CHECKED bool cp_libraries_update(struct cp_libraries *libraries);

/* Notes which libraries a stack may be in, while its thread stands still. */
void cp_libraries_witness(struct cp_libraries *libraries, const struct cp_sample *sample);

/* For an image that has been read since the view was last renewed. */
struct cp_library cp_libraries_sight(struct cp_libraries *libraries,
                                     const struct cp_elf_image *image);

/* For the view's sample. */
enum cp_presence cp_libraries_check(struct cp_libraries *libraries, struct cp_library *library);

/* Whether it has the same header and build id, and unless it is permanent the same path. */
bool cp_libraries_look_same(struct cp_libraries *libraries, const struct cp_library *library);

void cp_libraries_deinit(struct cp_libraries *libraries);
