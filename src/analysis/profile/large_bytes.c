#include "analysis/profile/large_bytes.h"

enum {
    LOOKS_REMEMBERED = 16,
    UNUSUAL = 4, /* times the mean gain between two looks */
};

/* Large objects keep their recent share. One that is larger than any recent gain may itself have
 * caused the collection, and is then still in the space. */
static uint64_t estimate(const struct cp_large_bytes *large, uint64_t gain, uint64_t used)
{
    double share = large->recent_large < large->recent_all ? large->recent_large / large->recent_all
                                                           : large->recent_large > 0;
    uint64_t usual_gain = cp_min((uint64_t)(large->recent_all * UNUSUAL), gain);
    return (uint64_t)(share * (double)usual_gain) + cp_min(gain - usual_gain, used);
}

uint64_t cp_large_bytes_take(struct cp_large_bytes *large, struct cp_memory *memory, uint64_t taken)
{
    if (!large->space.used)
        return 0;
    struct cp_reader reader = cp_reader_over(memory);
    uint64_t used = cp_read_pointer(&reader, large->space.used);
    uint64_t epoch = cp_read_pointer(&reader, large->space.epoch);
    uint64_t gain = taken - large->taken, bytes = 0;
    if (reader.status)
        return 0;
    if (large->has_looked && epoch == large->epoch && used >= large->used) {
        bytes = used - large->used;
        large->recent_all += ((double)gain - large->recent_all) / LOOKS_REMEMBERED;
        large->recent_large += ((double)bytes - large->recent_large) / LOOKS_REMEMBERED;
    } else if (large->has_looked) {
        bytes = estimate(large, gain, used);
    }
    large->used = used;
    large->epoch = epoch;
    large->taken = taken;
    large->has_looked = true;
    return bytes;
}
