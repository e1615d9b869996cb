/* The ring is written backwards and over its old records, so the newest is always at its head. Its
 * mapping keeps the event alive, with no descriptor. */
#include "target/sampling/switch_log.h"

#include <string.h>
#include <sys/mman.h>

#include "base/clock.h"
#include "target/sampling/perf_ring.h"

enum {
    JUST_NOW = 200 * CP_MICROSECOND
};

/* A ring is a whole number of these, so none wraps around. */
struct record {
    struct perf_event_header header;
    uint64_t time_ns;
};

static size_t mapped_size(void)
{
    return 2 * (size_t)getpagesize();
}

cp_status cp_switch_log_open(struct cp_switch_log *log, int32_t tid, struct clrpeek_error *error)
{
    struct perf_event_attr attributes = {
        .size = sizeof(attributes),
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_DUMMY,
        .sample_type = PERF_SAMPLE_TIME,
        .sample_id_all = 1,
        .context_switch = 1,
        .write_backward = 1,
        .exclude_kernel = 1,
        .exclude_hv = 1,
        .use_clockid = 1,
        .clockid = CLOCK_MONOTONIC,
    };
    CP_AUTO_CLOSE int fd = cp_perf_event_open(&attributes, tid, -1, -1);
    if (fd < 0)
        return cp_fail_errno(error, "perf_event_open");
    void *start = mmap(NULL, mapped_size(), PROT_READ, MAP_SHARED, fd, 0);
    if (start == MAP_FAILED)
        return cp_fail_errno(error, "cannot lock memory for perf_event_open (see `ulimit -l`)");
    log->ring = start;
    return CLRPEEK_OK;
}

static uint64_t head_of(const struct cp_switch_log *log)
{
    return log->ring ? __atomic_load_n(&log->ring->data_head, __ATOMIC_ACQUIRE) : 0;
}

bool cp_switch_log_is_at_work(const struct cp_switch_log *log)
{
    uint64_t head = head_of(log);
    if (!head)
        return true;
    struct record newest;
    const uint8_t *data = (const uint8_t *)log->ring + log->ring->data_offset;
    memcpy(&newest, data + cp_align_down(head % log->ring->data_size, sizeof(newest)),
           sizeof(newest));
    if (!(newest.header.misc & PERF_RECORD_MISC_SWITCH_OUT))
        return true;
    return (newest.header.misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT) &&
           cp_now() - newest.time_ns < JUST_NOW;
}

uint64_t cp_switch_log_count_turns(const struct cp_switch_log *log)
{
    return -head_of(log) / sizeof(struct record) / 2;
}

void cp_switch_log_close(struct cp_switch_log *log)
{
    if (log->ring)
        munmap(log->ring, mapped_size());
    log->ring = NULL;
}
