/* Where and when a process has lately mapped code. */
#pragma once

#include "base/memory.h"

enum {
    CP_MAPPING_LOG_SIZE = 1024
};

struct cp_mapping_log {
    uint64_t whole_since_ns; /* earlier mappings may be missing */
    uint64_t latest_ns;
    size_t count; /* of all that were added; the newest overwrite the oldest */
    struct cp_logged_mapping {
        struct cp_range range;
        uint64_t time_ns;
    } entries[CP_MAPPING_LOG_SIZE];
};

enum cp_remapping {
    CP_REMAPPED_NO,
    CP_REMAPPED_YES,
    CP_REMAPPED_PERHAPS,
};

void cp_mapping_log_add(struct cp_mapping_log *log, struct cp_range range, uint64_t time_ns);

/* Whether code was mapped anywhere in `range` during a time, with both of its ends. */
enum cp_remapping cp_mapping_log_find(const struct cp_mapping_log *log, struct cp_range range,
                                      struct cp_range time);
