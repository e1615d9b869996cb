/* Any bytes as a ring of perf_event_open. The first byte says where its records start, and the
 * second on which CPU. */
#include "arch/arm64.h"
#include "arch/x86_64.h"
#include "target/sampling/perf_ring.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static uint8_t spare[CP_PERF_RECORD_MAX];
    size = cp_align_down(size, sizeof(uint64_t));
    if (!size)
        return 0;
    const struct cp_cpu *cpu = data[1] % 2 ? &cp_cpu_arm64 : &cp_cpu_x86_64;
    uint64_t start = data[0] * sizeof(uint64_t);
    struct cp_perf_ring ring = {{data, size}, start, start + size};
    for (struct cp_perf_record record; cp_perf_ring_next(&ring, &record);) {
        struct cp_perf_sample found;
        struct cp_perf_mapping mapping;
        struct cp_perf_throttle throttle;
        uint64_t lost;
        if (cp_perf_read_sample(cpu, record, spare, &found)) {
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
