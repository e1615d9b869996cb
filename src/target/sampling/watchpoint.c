#include "target/sampling/watchpoint.h"

#include <errno.h>
#include <linux/hw_breakpoint.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

#include "arch/host.h"
#include "base/clock.h"

enum {
    STACK_BYTES = CP_PERF_RECORD_MAX - 8, /* the kernel lowers this until the record fits */
    SAMPLE_LEAST =
        STACK_BYTES - 1024, /* a record has room for the most stack, however little there is */
    TRIALS = 8,
    TRIAL_HITS = 8,
    TRIAL_BYTES = 16 << 10,
};

/* With a `leader` it is the logger, which is armed and disarmed with that. */
static int open_event(const struct cp_watchpoint_terms *terms, int leader)
{
    struct perf_event_attr attributes = {
        .size = sizeof(attributes),
        .type = PERF_TYPE_BREAKPOINT,
        .bp_type = HW_BREAKPOINT_W,
        .bp_addr = terms->address,
        .bp_len = HW_BREAKPOINT_LEN_8,
        .sample_period = leader < 0 ? terms->period : 1,
        .sample_type = CP_PERF_SAMPLE_TYPE,
        .read_format = PERF_FORMAT_TOTAL_TIME_RUNNING,
        .sample_regs_user = CP_HOST_CPU->perf_register_mask,
        .sample_stack_user = leader < 0 ? STACK_BYTES : 0,
        .disabled = leader < 0,
        .exclude_kernel = 1,
        .exclude_hv = 1,
        .watermark = 1, /* nobody waits on the ring, and a wake-up costs the thread an interrupt */
        .wakeup_watermark = UINT32_MAX,
        .use_clockid = 1,
        .clockid = CLOCK_MONOTONIC,
    };
    return cp_perf_event_open(&attributes, terms->tid, -1, leader);
}

static size_t mapped_size(const struct cp_watchpoint *watchpoint)
{
    return watchpoint->terms.ring_size + (size_t)getpagesize();
}

static bool map_ring(struct cp_watchpoint *watchpoint)
{
    for (size_t *size = &watchpoint->terms.ring_size; *size >= CP_WATCHPOINT_RING_LEAST;
         *size /= 2) {
        void *start = mmap(NULL, mapped_size(watchpoint), PROT_READ | PROT_WRITE, MAP_SHARED,
                           watchpoint->sampler, 0);
        if (start != MAP_FAILED) {
            watchpoint->ring = start;
            /* A quarter of the ring is left for the log. */
            watchpoint->allowance = (*size - *size / 4) / CP_PERF_RECORD_MAX;
            return true;
        }
    }
    return false;
}

static cp_status open_events(struct cp_watchpoint *watchpoint, struct clrpeek_error *error)
{
    const struct cp_watchpoint_terms *terms = &watchpoint->terms;
    int last = watchpoint->sampler = open_event(terms, -1);
    if (last >= 0 && terms->logs_hits)
        last = watchpoint->logger = open_event(terms, watchpoint->sampler);
    if (last < 0 && errno == ENOSPC)
        return cp_fail(error, CLRPEEK_LIMIT, "the debug registers of thread %d are all in use",
                       terms->tid);
    if (last < 0)
        return cp_fail_errno(error, "perf_event_open");
    if (!map_ring(watchpoint))
        return cp_fail_errno(error, "cannot lock memory for perf_event_open (see `ulimit -l`)");
    if (terms->logs_hits &&
        ioctl(watchpoint->logger, PERF_EVENT_IOC_SET_OUTPUT, watchpoint->sampler) != 0)
        return cp_fail_errno(error, "cannot share a ring of perf_event_open");
    return CLRPEEK_OK;
}

static void release(struct cp_watchpoint *watchpoint)
{
    if (watchpoint->ring)
        munmap(watchpoint->ring, mapped_size(watchpoint));
    /* The logger goes first, since it would be armed for good without its leader. */
    cp_close_variable(&watchpoint->logger);
    cp_close_variable(&watchpoint->sampler);
    *watchpoint = (struct cp_watchpoint){0};
}

cp_status cp_watchpoint_open(struct cp_watchpoint *watchpoint, struct cp_watchpoint_terms terms,
                             struct clrpeek_error *error)
{
    *watchpoint = (struct cp_watchpoint){terms, .sampler = -1, .logger = -1};
    cp_status status = open_events(watchpoint, error);
    if (status)
        release(watchpoint);
    return status;
}

void cp_watchpoint_arm(struct cp_watchpoint *watchpoint)
{
    /* The kernel adds to what is left of the last allowance. */
    uint64_t wanted = watchpoint->samples + watchpoint->allowance;
    uint64_t more = wanted - watchpoint->granted;
    ioctl(watchpoint->sampler, more ? PERF_EVENT_IOC_REFRESH : PERF_EVENT_IOC_ENABLE, more);
    watchpoint->granted = wanted;
}

void cp_watchpoint_disarm(struct cp_watchpoint *watchpoint)
{
    struct {
        uint64_t hits, running_ns;
    } totals;
    ioctl(watchpoint->sampler, PERF_EVENT_IOC_DISABLE, 0);
    if (read(watchpoint->sampler, &totals, sizeof(totals)) == sizeof(totals)) {
        watchpoint->hits = totals.hits - watchpoint->drained_hits;
        watchpoint->running_ns = totals.running_ns - watchpoint->drained_ns;
    }
}

bool cp_watchpoint_is_spent(const struct cp_watchpoint *watchpoint)
{
    uint64_t samples = (watchpoint->drained_hits + watchpoint->hits) / watchpoint->terms.period;
    return watchpoint->granted && cp_max(samples, watchpoint->samples) >= watchpoint->granted;
}

void cp_watchpoint_drain(struct cp_watchpoint *watchpoint, uint8_t spare[CP_PERF_RECORD_MAX],
                         cp_hit_visitor *visit, void *context)
{
    struct perf_event_mmap_page *control = watchpoint->ring;
    struct cp_perf_ring records = {
        {(const uint8_t *)control + control->data_offset, control->data_size},
        control->data_tail,
        __atomic_load_n(&control->data_head, __ATOMIC_ACQUIRE)};
    struct cp_perf_sample found;
    for (struct cp_perf_record record; cp_perf_ring_next(&records, &record);) {
        watchpoint->samples += record.header.size > SAMPLE_LEAST;
        if (cp_perf_read_sample(CP_HOST_CPU, record, spare, &found) && found.sample.registers.known)
            visit(context, &found.sample);
    }
    __atomic_store_n(&control->data_tail, records.end, __ATOMIC_SEQ_CST);
    watchpoint->drained_hits += watchpoint->hits;
    watchpoint->drained_ns += watchpoint->running_ns;
    watchpoint->hits = watchpoint->running_ns = 0;
}

/* The kernel counts a sample before it writes it, so one more than the ring shows may be on its
 * way.
 */
bool cp_watchpoint_renew(struct cp_watchpoint *watchpoint)
{
    uint64_t granted = watchpoint->granted, samples = watchpoint->samples;
    if (samples + watchpoint->allowance == granted)
        return true;
    if (samples + 1 >= granted)
        return false;
    cp_watchpoint_arm(watchpoint);
    const struct perf_event_mmap_page *control = watchpoint->ring;
    uint64_t unread = __atomic_load_n(&control->data_head, __ATOMIC_SEQ_CST) - control->data_tail;
    bool was_in_time = samples + unread / SAMPLE_LEAST + 1 < granted;
    if (!was_in_time)
        watchpoint->granted = samples; /* so it counts as spent */
    return was_in_time;
}

void cp_watchpoint_close(struct cp_watchpoint *watchpoint)
{
    if (watchpoint->ring)
        release(watchpoint);
}

static uint64_t time_clearing(void)
{
    uint8_t bytes[TRIAL_BYTES];
    uint64_t least = UINT64_MAX;
    for (int i = 0; i < TRIALS; i++) {
        uint64_t began = cp_now();
        explicit_bzero(bytes, sizeof(bytes));
        least = cp_min(least, cp_now() - began);
    }
    return least;
}

cp_status cp_watchpoint_measure(bool logs_hits, struct cp_watchpoint_costs *costs,
                                struct clrpeek_error *error)
{
    if (CP_HOST_CPU->watchpoint_hazard)
        return cp_fail(error, CLRPEEK_UNSUPPORTED, "on %s, %s", CP_HOST_CPU->name,
                       CP_HOST_CPU->watchpoint_hazard);
    uint64_t usual_clearing = time_clearing();
    volatile uint64_t word = 0;
    struct cp_watchpoint trial;
    const struct cp_watchpoint_terms terms = {gettid(), (uintptr_t)&word, INT32_MAX,
                                              CP_WATCHPOINT_RING_LEAST, logs_hits};
    cp_status status = cp_watchpoint_open(&trial, terms, error);
    if (status)
        return status;
    cp_watchpoint_arm(&trial);
    costs->slows_copies = time_clearing() > usual_clearing + usual_clearing / 2;
    costs->hit_ns = UINT64_MAX;
    for (int i = 0; i < TRIALS; i++) {
        uint64_t began = cp_now();
        for (int hit = 0; hit < TRIAL_HITS; hit++)
            word = began;
        costs->hit_ns = cp_min(costs->hit_ns, (cp_now() - began) / TRIAL_HITS);
    }
    cp_watchpoint_disarm(&trial);
    uint64_t hits = trial.hits;
    cp_watchpoint_close(&trial);
    return hits ? CLRPEEK_OK
                : cp_fail(error, CLRPEEK_UNSUPPORTED, "they never fire on this machine");
}
