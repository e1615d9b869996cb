/* Any bytes as a ring of perf_event_open. The first byte says where its records start. */
#include "target/sampling/perf_ring.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static uint8_t spare[CP_PERF_RECORD_MAX];
    size = cp_align_down(size, sizeof(uint64_t));
    if (!size)
        return 0;
    uint64_t start = data[0] * sizeof(uint64_t);
    struct cp_perf_ring ring = {{data, size}, start, start + size};
    for (struct cp_perf_record record; cp_perf_ring_next(&ring, &record);) {
        struct cp_perf_sample found;
        struct cp_perf_mapping mapping;
        struct cp_perf_throttle throttle;
        uint64_t lost;
        if (cp_perf_read_sample(record, spare, &found)) {
            if (found.sample.stack.size >= record.header.size)
                abort();
            cp_hash_bytes(found.sample.stack.data, found.sample.stack.size);
        }
        cp_perf_read_mapping(record, &mapping);
        cp_perf_read_loss(record, &lost);
        cp_perf_read_throttle(record, &throttle);
    }
    if (ring.position != ring.end)
        abort();
    return 0;
}
