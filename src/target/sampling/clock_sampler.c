/* perf_event_open's software clock. Each thread has an event for each CPU, which the threads that
 * it starts inherit, and all events of a CPU write to one ring. Waking up costs more than unwinding
 * does, so samples are left to gather there. */
#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/sysinfo.h>

#include "base/clock.h"
#include "target/process.h"
#include "target/procfs.h"
#include "target/sampling/descriptors.h"
#include "target/sampling/perf_ring.h"

enum {
    STACK_BYTES = CP_PERF_RECORD_MAX - 8, /* the kernel lowers this until the record fits */
    MAPPING_RECORD_MAX = PATH_MAX + 256,
    RING_LEAST = 2 * CP_PERF_RECORD_MAX,
    /* What any user may lock for each CPU. It holds seven samples. */
    RING_USUAL = 512 << 10,
    RING_MOST = 4 << 20,
    RINGS_TOGETHER = 8 << 20,
    /* A batch fills at most this part of a ring. The rest is for when we get no CPU. */
    BATCH_PARTS = 3,
    BATCH_LONGEST = 100 * CP_MILLISECOND,
    /* Well within the time in which a reading counts as prompt; see analysis/profile/fleeting.c. */
    BATCH_BRISK = 35 * CP_MILLISECOND,
    LISTING_ROUNDS = 3,
    PINS_MAX = 4096,
};

struct ring {
    int owner; /* an event of our own that never fires, and so outlasts any of the target's threads
                */
    struct perf_event_mmap_page *control; /* NULL for a CPU that is offline */
    uint64_t batch_end;
    uint64_t searched_until; /* for mappings; never behind the samples */
    uint64_t full_at;        /* the head, when it last had no room for a sample */
    uint64_t throttled_ns;
};

struct clock_sampler {
    struct cp_sampler base;
    struct cp_process *process;
    struct perf_event_attr attributes;
    struct ring *rings; /* by CPU */
    struct pollfd *polls;
    size_t ring_count, mapped_size;
    struct cp_perf_events events;
    uint64_t batch_ns; /* 0 if the rings are too small to gather any */

    /* A ring tells of a loss only with its next record, which may never come. So the events are
     * asked too. */
    uint64_t lost_by_rings, lost_so_far;
    bool has_been_full; /* since they were last asked */

    struct cp_mapping_log mappings;

    /* A thread that starts while we attach may inherit events and be given its own too. So each
     * event has a family, the thread it was opened for, and a thread keeps to the first it shows.
     */
    struct cp_map families; /* by event id */
    struct cp_map pins;     /* by tid */
    struct cp_arena arena;

    uint8_t wrapped_stack[CP_PERF_RECORD_MAX];
};

static struct clock_sampler *clock_of(struct cp_sampler *base)
{
    return CP_CONTAINER_OF(base, struct clock_sampler, base);
}

static struct perf_event_attr attributes_for(const struct cp_cpu *cpu, uint64_t period_ns)
{
    return (struct perf_event_attr){
        .size = sizeof(struct perf_event_attr),
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_CPU_CLOCK,
        .sample_period = period_ns,
        .sample_type = CP_PERF_SAMPLE_TYPE,
        .read_format = PERF_FORMAT_LOST,
        .sample_regs_user = cpu->perf_register_mask,
        .sample_stack_user = STACK_BYTES,
        .inherit = 1,
        .inherit_thread = 1,
        .exclude_hv = 1,
        .use_clockid = 1,
        .clockid = CLOCK_MONOTONIC,
        .mmap = 1,
        .mmap2 = 1,
        .sample_id_all = 1,
        .wakeup_events = 1, /* we listen only when in a hurry */
    };
}

/* Gives up what an unprivileged user, or a kernel before 6.0 or 5.13, cannot have. */
static int open_event(struct perf_event_attr *attributes, int32_t tid, size_t cpu)
{
    for (;;) {
        int fd = cp_perf_event_open(attributes, tid, (int)cpu, -1);
        if (fd < 0 && errno == EACCES && !attributes->exclude_kernel)
            attributes->exclude_kernel = 1;
        else if (fd < 0 && errno == EINVAL && attributes->read_format)
            attributes->read_format = 0;
        else if (fd < 0 && errno == EINVAL && attributes->inherit_thread)
            attributes->inherit_thread = 0;
        else
            return fd;
    }
}

static cp_status open_owners(struct clock_sampler *sampler, struct clrpeek_error *error)
{
    struct perf_event_attr attributes = {
        .size = sizeof(attributes),
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_DUMMY,
        .disabled = 1,
        .exclude_kernel = 1,
        .exclude_hv = 1,
        .use_clockid = 1,
        .clockid = sampler->attributes.clockid,
    };
    int ceiling = cp_descriptor_ceiling();
    for (size_t i = 0; i < sampler->ring_count; i++) {
        int fd = sampler->polls[i].fd = sampler->rings[i].owner =
            cp_perf_event_open(&attributes, 0, (int)i, -1);
        if (fd >= ceiling)
            errno = EMFILE;
        if (fd >= ceiling || (fd < 0 && errno != ENODEV))
            return cp_fail_errno(error, "perf_event_open");
    }
    sampler->events.ceiling = ceiling;
    return CLRPEEK_OK;
}

static void unmap_rings(struct clock_sampler *sampler)
{
    for (struct ring *ring = sampler->rings; ring < sampler->rings + sampler->ring_count; ring++) {
        if (ring->control)
            munmap(ring->control, sampler->mapped_size);
        ring->control = NULL;
    }
}

static bool map_rings_of_size(struct clock_sampler *sampler, size_t size)
{
    unmap_rings(sampler);
    sampler->mapped_size = size + (size_t)getpagesize();
    for (struct ring *ring = sampler->rings; ring < sampler->rings + sampler->ring_count; ring++) {
        if (ring->owner < 0)
            continue;
        void *start =
            mmap(NULL, sampler->mapped_size, PROT_READ | PROT_WRITE, MAP_SHARED, ring->owner, 0);
        if (start == MAP_FAILED)
            return false;
        ring->control = start;
    }
    return true;
}

/* All rings draw on one allowance: kernel.perf_event_mlock_kb for each CPU, which the user's
 * processes share, and then our RLIMIT_MEMLOCK (perf_mmap in kernel/events/core.c). Nothing says
 * how much of it is left, so we find the largest size that every CPU can have. */
static cp_status map_rings(struct clock_sampler *sampler, struct clrpeek_error *error)
{
    size_t size = RING_MOST;
    while (size > RING_USUAL && size * sampler->ring_count > RINGS_TOGETHER)
        size /= 2;
    for (; !map_rings_of_size(sampler, size); size /= 2) {
        if (size == RING_LEAST)
            return cp_fail_errno(error, "cannot lock memory for perf_event_open (see `ulimit -l`)");
    }
    uint64_t batch = size / CP_PERF_RECORD_MAX / BATCH_PARTS;
    sampler->batch_ns = cp_min(BATCH_LONGEST, batch * sampler->attributes.sample_period);
    return CLRPEEK_OK;
}

static cp_status follow_thread(struct clock_sampler *sampler, int32_t *family,
                               struct clrpeek_error *error)
{
    cp_status status = CLRPEEK_OK;
    for (size_t i = 0; i < sampler->ring_count && !status; i++) {
        if (!sampler->rings[i].control)
            continue;
        int fd = open_event(&sampler->attributes, *family, i);
        if (fd < 0 && (errno == ESRCH || errno == ENODEV))
            continue; /* the thread has exited, or the CPU is offline */
        if (fd < 0)
            return cp_fail_errno(error, "perf_event_open");
        uint64_t id;
        if (ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, sampler->rings[i].owner) != 0 ||
            ioctl(fd, PERF_EVENT_IOC_ID, &id) != 0) {
            status = cp_fail_errno(error, "cannot share a ring of perf_event_open");
            close(fd);
        } else if (!(status = cp_perf_events_keep(&sampler->events, fd, error)) &&
                   !cp_map_put(&sampler->families, id, family)) {
            status = cp_fail_no_memory(error);
        }
    }
    return status;
}

/* The later rounds find threads whose parent was not yet followed when it started them. */
static cp_status follow_threads(struct clock_sampler *sampler, struct clrpeek_error *error)
{
    CP_CLEANUP(cp_map_deinit) struct cp_map followed = {0};
    cp_ids tids = {0};
    cp_status status = CLRPEEK_OK;
    for (int round = 0; round < LISTING_ROUNDS && !status; round++) {
        if (!cp_proc_list(sampler->process->tasks, &tids))
            status = cp_process_fail_gone(sampler->process, error);
        for (size_t i = 0; i < tids.count && !status; i++) {
            if (cp_map_get(&followed, (uint64_t)tids.items[i]))
                continue;
            int32_t *family = cp_arena_copy(&sampler->arena, &tids.items[i], sizeof(*family));
            status = family && cp_map_put(&followed, (uint64_t)*family, family)
                         ? follow_thread(sampler, family, error)
                         : cp_fail_no_memory(error);
        }
    }
    cp_vector_deinit(&tids);
    return status;
}

static bool is_duplicate(struct clock_sampler *sampler, int32_t tid, uint64_t event)
{
    void *family = cp_map_get(&sampler->families, event);
    const void *pinned = cp_map_get(&sampler->pins, (uint64_t)tid);
    if (pinned || !family)
        return pinned != family;
    if (sampler->pins.count == PINS_MAX)
        cp_map_deinit(&sampler->pins);
    return !cp_map_put(&sampler->pins, (uint64_t)tid, family);
}

/* In the same order as the store to the tail, which check_room() must not overtake. */
static uint64_t head_of(const struct ring *ring)
{
    return ring->control ? __atomic_load_n(&ring->control->data_head, __ATOMIC_SEQ_CST) : 0;
}

static struct cp_perf_ring records_of(const struct ring *ring, uint64_t start, uint64_t end)
{
    const uint8_t *data = (const uint8_t *)ring->control + ring->control->data_offset;
    return (struct cp_perf_ring){{data, ring->control->data_size}, start, end};
}

/* The kernel tells of a loss only later, and not what was lost. */
static void check_room(struct clock_sampler *sampler, struct ring *ring, uint64_t tail)
{
    uint64_t head = head_of(ring), size = ring->control->data_size;
    if (head - tail > size - MAPPING_RECORD_MAX)
        sampler->mappings.whole_since_ns = cp_now();
    if (head - tail > size - CP_PERF_RECORD_MAX) {
        ring->full_at = head;
        sampler->has_been_full = true;
    }
}

static void count_losses(struct clock_sampler *sampler)
{
    bool can_ask = sampler->attributes.read_format;
    uint64_t lost = cp_max(sampler->lost_so_far, sampler->lost_by_rings);
    if (can_ask && sampler->has_been_full)
        lost = cp_max(lost, cp_perf_events_count_lost(&sampler->events));
    sampler->base.lost[CP_LOSS_OVERRUN] += lost - sampler->lost_so_far;
    sampler->lost_so_far = lost;
    sampler->has_been_full = sampler->base.may_have_lost_more = false;
    for (struct ring *ring = sampler->rings; ring < sampler->rings + sampler->ring_count; ring++)
        sampler->base.may_have_lost_more |=
            !can_ask && ring->full_at && ring->full_at == head_of(ring);
}

/* The kernel lets an event go on at its next tick. If that took longer, the thread was not running.
 */
static void count_throttled(struct clock_sampler *sampler, struct ring *ring,
                            struct cp_perf_throttle throttle)
{
    struct timespec tick;
    if (!throttle.begins && ring->throttled_ns && !clock_getres(CLOCK_MONOTONIC_COARSE, &tick))
        sampler->base.lost[CP_LOSS_THROTTLED] +=
            cp_min(throttle.time_ns - ring->throttled_ns, (uint64_t)tick.tv_nsec) /
            sampler->attributes.sample_period;
    ring->throttled_ns = throttle.begins ? throttle.time_ns : 0;
}

static const struct cp_mapping_log *list_mappings(struct cp_sampler *base)
{
    struct clock_sampler *sampler = clock_of(base);
    for (struct ring *ring = sampler->rings; ring < sampler->rings + sampler->ring_count; ring++) {
        if (!ring->control)
            continue;
        struct cp_perf_ring records = records_of(ring, ring->searched_until, head_of(ring));
        struct cp_perf_mapping found;
        for (struct cp_perf_record record; cp_perf_ring_next(&records, &record);) {
            if (cp_perf_read_mapping(record, &found) && found.pid == sampler->process->source.pid)
                cp_mapping_log_add(&sampler->mappings, found.range, found.time_ns);
        }
        ring->searched_until = records.end;
        check_room(sampler, ring, ring->control->data_tail);
    }
    return &sampler->mappings;
}

static cp_status drain(struct clock_sampler *sampler, struct ring *ring, cp_sample_visitor *visit,
                       void *context, struct clrpeek_error *error)
{
    struct cp_perf_ring records = records_of(ring, ring->control->data_tail, ring->batch_end);
    cp_status status = CLRPEEK_OK;
    while (!status && records.position < records.end) {
        uint64_t tail = records.position, lost;
        struct cp_perf_record record;
        struct cp_perf_sample found;
        struct cp_perf_throttle throttle;
        if (cp_perf_ring_next(&records, &record)) {
            if (cp_perf_read_sample(sampler->process->source.cpu, record, sampler->wrapped_stack,
                                    &found) &&
                found.pid == sampler->process->source.pid &&
                !is_duplicate(sampler, found.sample.tid, found.event))
                status = visit(context, &found.sample, error);
            else if (cp_perf_read_loss(record, &lost))
                sampler->lost_by_rings += lost;
            else if (cp_perf_read_throttle(record, &throttle))
                count_throttled(sampler, ring, throttle);
        }
        __atomic_store_n(&ring->control->data_tail, records.position, __ATOMIC_SEQ_CST);
        check_room(sampler, ring, tail);
    }
    return status;
}

static cp_status read_batch(struct clock_sampler *sampler, cp_sample_visitor *visit, void *context,
                            struct clrpeek_error *error)
{
    for (size_t i = 0; i < sampler->ring_count; i++)
        sampler->rings[i].batch_end = head_of(&sampler->rings[i]);
    list_mappings(&sampler->base);
    cp_status status = CLRPEEK_OK;
    for (size_t i = 0; i < sampler->ring_count && !status; i++) {
        if (sampler->rings[i].control)
            status = drain(sampler, &sampler->rings[i], visit, context, error);
    }
    return status;
}

static cp_status await_batch(struct clock_sampler *sampler, uint64_t deadline_ns,
                             struct clrpeek_error *error)
{
    uint64_t now = cp_now(), left = cp_max(deadline_ns, now) - now;
    bool gathers = sampler->batch_ns && now >= sampler->base.hurry_until_ns;
    if (now < sampler->base.brisk_until_ns)
        left = cp_min(left, BATCH_BRISK);
    struct timespec wait =
        cp_timespec(cp_min(left, sampler->batch_ns ? sampler->batch_ns : BATCH_LONGEST));
    size_t count = gathers ? 0 : sampler->ring_count;
    if (ppoll(sampler->polls, count, &wait, NULL) < 0)
        return errno == EINTR ? CLRPEEK_OK : cp_fail_errno(error, "cannot wait for samples");
    for (size_t i = 0; i < count; i++) {
        if (sampler->polls[i].revents & POLLHUP)
            sampler->polls[i].fd = -1; /* the thread of ours that opened it has exited */
    }
    return CLRPEEK_OK;
}

static cp_status run(struct cp_sampler *base, uint64_t deadline_ns, cp_sample_visitor *visit,
                     void *context, struct clrpeek_error *error)
{
    struct clock_sampler *sampler = clock_of(base);
    cp_status status;
    do {
        status = await_batch(sampler, deadline_ns, error);
        if (!status)
            status = read_batch(sampler, visit, context, error);
    } while (!status && cp_now() < deadline_ns);
    count_losses(sampler);
    return status ? status : cp_process_find_agent(sampler->process, error);
}

static void close_sampler(struct cp_sampler *base)
{
    struct clock_sampler *sampler = clock_of(base);
    cp_perf_events_deinit(&sampler->events);
    unmap_rings(sampler);
    for (size_t i = 0; i < sampler->ring_count; i++)
        cp_close_variable(&sampler->rings[i].owner);
    cp_map_deinit(&sampler->families);
    cp_map_deinit(&sampler->pins);
    cp_arena_deinit(&sampler->arena);
    free(sampler);
}

static bool make_rings(struct clock_sampler *sampler)
{
    size_t count = (size_t)get_nprocs_conf();
    sampler->rings = cp_arena_new(&sampler->arena, struct ring, count);
    sampler->polls = cp_arena_new(&sampler->arena, struct pollfd, count);
    if (!sampler->rings || !sampler->polls)
        return false;
    for (size_t i = 0; i < count; i++) {
        sampler->rings[i].owner = -1;
        sampler->polls[i] = (struct pollfd){-1, POLLIN, 0};
    }
    sampler->ring_count = count;
    return true;
}

cp_status cp_clock_sampler_open(struct cp_source *source, uint64_t period_ns,
                                struct cp_notes *notes, struct cp_sampler **opened,
                                struct clrpeek_error *error)
{
    struct clock_sampler *sampler = calloc(1, sizeof(*sampler));
    if (!sampler)
        return cp_fail_no_memory(error);
    sampler->base =
        (struct cp_sampler){.list_mappings = list_mappings, .run = run, .close = close_sampler};
    sampler->process = cp_process_of(source);
    sampler->attributes = attributes_for(source->cpu, period_ns);
    cp_status status = make_rings(sampler) ? open_owners(sampler, error) : cp_fail_no_memory(error);
    if (!status)
        status = map_rings(sampler, error);
    if (!status)
        status = follow_threads(sampler, error);
    if (status) {
        close_sampler(&sampler->base);
        return status;
    }
    sampler->mappings.whole_since_ns = cp_now();
    if (sampler->attributes.exclude_kernel)
        cp_note_warning(notes, CP_SAMPLES_LOST,
                        "time in the kernel is left out; counting it needs CAP_PERFMON, or "
                        "kernel.perf_event_paranoid below 2");
    *opened = &sampler->base;
    return CLRPEEK_OK;
}
