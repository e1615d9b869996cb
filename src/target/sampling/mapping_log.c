#include "target/sampling/mapping_log.h"

void cp_mapping_log_add(struct cp_mapping_log *log, struct cp_range range, uint64_t time_ns)
{
    struct cp_logged_mapping *entry = &log->entries[log->count++ % CP_MAPPING_LOG_SIZE];
    log->whole_since_ns = cp_max(log->whole_since_ns, entry->time_ns);
    log->latest_ns = cp_max(log->latest_ns, time_ns);
    *entry = (struct cp_logged_mapping){range, time_ns};
}

enum cp_remapping cp_mapping_log_find(const struct cp_mapping_log *log, struct cp_range range,
                                      struct cp_range time)
{
    size_t count = time.start > log->latest_ns ? 0 : cp_min(log->count, CP_MAPPING_LOG_SIZE);
    for (const struct cp_logged_mapping *entry = log->entries; count--; entry++) {
        if (time.start <= entry->time_ns && entry->time_ns <= time.end &&
            entry->range.start < range.end && range.start < entry->range.end)
            return CP_REMAPPED_YES;
    }
    return time.start > log->whole_since_ns ? CP_REMAPPED_NO : CP_REMAPPED_PERHAPS;
}
