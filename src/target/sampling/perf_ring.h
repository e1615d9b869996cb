/* The records that the kernel writes to a ring of perf_event_open. */
#pragma once

#include <linux/perf_event.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "target/sampling/sampler.h"

enum {
    CP_PERF_RECORD_MAX = UINT16_MAX + 1,
    /* What an event must ask for, with its CPU's mask of registers. */
    CP_PERF_SAMPLE_TYPE = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID |
                          PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER,
};

/* The C library has no such function. `cpu` is -1 for any, and `leader` -1 for none. */
static inline int cp_perf_event_open(struct perf_event_attr *attributes, int32_t tid, int cpu,
                                     int leader)
{
    return (int)syscall(SYS_perf_event_open, attributes, tid, cpu, leader, PERF_FLAG_FD_CLOEXEC);
}

/* Positions count bytes from the ring's first record, and wrap around in `data`. */
struct cp_perf_ring {
    struct cp_span data; /* a whole number of words */
    uint64_t position, end;
};

struct cp_perf_record {
    struct perf_event_header header;
    struct cp_perf_ring fields;
};

/* False at the end, or at a record that cannot be one; then `position` is at the end. */
bool cp_perf_ring_next(struct cp_perf_ring *ring, struct cp_perf_record *record);

/* Each of these gives false for a record of another type, or one that is cut short. */

struct cp_perf_sample {
    struct cp_sample sample;
    int32_t pid;
    uint64_t event;
};

/* The stack lies in the ring, or in `spare` if it wraps around. */
bool cp_perf_read_sample(const struct cp_cpu *cpu, struct cp_perf_record record,
                         uint8_t spare[CP_PERF_RECORD_MAX], struct cp_perf_sample *found);

/* Of code. */
struct cp_perf_mapping {
    int32_t pid;
    struct cp_range range;
    uint64_t time_ns;
};

bool cp_perf_read_mapping(struct cp_perf_record record, struct cp_perf_mapping *found);

bool cp_perf_read_loss(struct cp_perf_record record, uint64_t *count);

/* The kernel has suspended an event that fires too often, or lets it go on. */
struct cp_perf_throttle {
    bool begins;
    uint64_t time_ns;
};

bool cp_perf_read_throttle(struct cp_perf_record record, struct cp_perf_throttle *found);
