/* perf_event_open's software clock. Each thread has an event for each CPU, which the threads that
 * it starts inherit, and all events of a CPU write to one ring. */
#include <errno.h>
#include <linux/perf_event.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/sysinfo.h>

#include "arch/x86_64.h"
#include "base/clock.h"
#include "target/process.h"
#include "target/procfs.h"
#include "target/sampling/sampler.h"

enum {
    RECORD_MAX = UINT16_MAX + 1,
    STACK_BYTES = RECORD_MAX - 8, /* the kernel lowers this until the record fits */
    /* The least is what any user may lock for each CPU. It holds seven samples. */
    RING_LEAST = 512 << 10,
    RING_MOST = 4 << 20,
    RINGS_TOGETHER = 8 << 20,
    LISTING_ROUNDS = 3,
    PINS_MAX = 4096,
};

/* A sample's registers, in the order of their bits in the mask. */
static const uint64_t REGISTER_MASK = 0xff01ff;
static const uint8_t REGISTER_ORDER[] = {CP_RAX, CP_RBX, CP_RCX, CP_RDX, CP_RSI, CP_RDI,
                                         CP_RBP, CP_RSP, CP_RIP, CP_R8,  CP_R9,  CP_R10,
                                         CP_R11, CP_R12, CP_R13, CP_R14, CP_R15};

struct ring {
    CP_VECTOR(int) events;
    size_t waiting;                       /* the event that we wait on */
    struct perf_event_mmap_page *control; /* NULL until the CPU has an event */
    size_t mapped_size;
};

struct clock_sampler {
    struct cp_sampler base;
    struct cp_process *process;
    struct perf_event_attr attributes;
    struct ring *rings; /* by CPU */
    struct pollfd *polls;
    size_t ring_count;

    /* A thread that starts while we attach may inherit events and be given its own too. So each
     * event has a family, the thread it was opened for, and a thread keeps to the first it shows.
     */
    struct cp_map families; /* by event id */
    struct cp_map pins;     /* by tid */
    struct cp_arena arena;

    _Alignas(uint64_t) uint8_t record[RECORD_MAX];
};

static struct clock_sampler *clock_of(struct cp_sampler *base)
{
    return CP_CONTAINER_OF(base, struct clock_sampler, base);
}

static struct perf_event_attr attributes_for(uint64_t period_ns)
{
    return (struct perf_event_attr){
        .size = sizeof(struct perf_event_attr),
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_CPU_CLOCK,
        .sample_period = period_ns,
        .sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_REGS_USER |
                       PERF_SAMPLE_STACK_USER,
        .sample_regs_user = REGISTER_MASK,
        .sample_stack_user = STACK_BYTES,
        .inherit = 1,
        .inherit_thread = 1,
        .exclude_hv = 1,
        .use_clockid = 1,
        .clockid = CLOCK_MONOTONIC,
        /* Code may be freed, so a sample is best read at once. */
        .wakeup_events = 1,
    };
}

/* Gives up what an unprivileged user, or a kernel before 5.13, cannot have. */
static int open_event(struct perf_event_attr *attributes, int32_t tid, int cpu)
{
    for (;;) {
        int fd = (int)syscall(SYS_perf_event_open, attributes, tid, cpu, -1, PERF_FLAG_FD_CLOEXEC);
        if (fd < 0 && errno == EACCES && !attributes->exclude_kernel)
            attributes->exclude_kernel = 1;
        else if (fd < 0 && errno == EINVAL && attributes->inherit_thread)
            attributes->inherit_thread = 0;
        else
            return fd;
    }
}

static bool map_ring(struct ring *ring, int fd, size_t ring_count)
{
    for (size_t size = RING_MOST; size >= RING_LEAST; size /= 2) {
        if (size > RING_LEAST && size * ring_count > RINGS_TOGETHER)
            continue;
        ring->mapped_size = size + (size_t)getpagesize();
        void *start = mmap(NULL, ring->mapped_size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
        if (start != MAP_FAILED) {
            ring->control = start;
            return true;
        }
    }
    return false;
}

static cp_status follow_thread(struct clock_sampler *sampler, int32_t *family,
                               struct clrpeek_error *error)
{
    for (size_t i = 0; i < sampler->ring_count; i++) {
        struct ring *ring = &sampler->rings[i];
        if (!cp_vector_reserve(&ring->events, ring->events.count + 1))
            return cp_fail_no_memory(error);
        int fd = open_event(&sampler->attributes, *family, (int)i);
        if (fd < 0 && (errno == ESRCH || errno == ENODEV))
            continue; /* the thread has exited, or the CPU is offline */
        if (fd < 0)
            return cp_fail_errno(error, "perf_event_open");
        ring->events.items[ring->events.count++] = fd;

        if (!ring->control) {
            if (!map_ring(ring, fd, sampler->ring_count))
                return cp_fail_errno(error, "cannot lock memory for perf_event_open");
            sampler->polls[i].fd = fd;
        } else if (ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, sampler->polls[i].fd) != 0) {
            return cp_fail_errno(error, "cannot share a ring of perf_event_open");
        }
        uint64_t id;
        if (ioctl(fd, PERF_EVENT_IOC_ID, &id) != 0)
            return cp_fail_errno(error, "cannot identify an event of perf_event_open");
        if (!cp_map_put(&sampler->families, id, family))
            return cp_fail_no_memory(error);
    }
    return CLRPEEK_OK;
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

/* False for a sample that is not wanted. */
static bool decode_sample(struct clock_sampler *sampler, struct cp_cursor *fields,
                          struct cp_sample *sample)
{
    int32_t pid = (int32_t)cp_cursor_u32(fields);
    sample->tid = (int32_t)cp_cursor_u32(fields);
    sample->time_ns = cp_cursor_u64(fields);
    if (pid != sampler->process->source.pid ||
        is_duplicate(sampler, sample->tid, cp_cursor_u64(fields)))
        return false;
    if (cp_cursor_u64(fields) == PERF_SAMPLE_REGS_ABI_NONE)
        return true;
    for (size_t i = 0; i < CP_COUNT_OF(REGISTER_ORDER); i++)
        cp_register_set(&sample->registers, REGISTER_ORDER[i], cp_cursor_u64(fields), 0);
    sample->stack_address = sample->registers.value[CP_RSP];
    sample->stack = cp_cursor_take(fields, cp_cursor_u64(fields));
    sample->stack.size = cp_min(sample->stack.size, cp_cursor_u64(fields));
    return true;
}

/* The record at `tail`, copied only if it wraps around. */
static const struct perf_event_header *
record_at(struct clock_sampler *sampler, const struct perf_event_mmap_page *control, uint64_t tail)
{
    const uint8_t *data = (const uint8_t *)control + control->data_offset;
    size_t offset = tail % control->data_size, room = control->data_size - offset;
    const struct perf_event_header *header = (const void *)(data + offset);
    if (header->size <= room)
        return header;
    memcpy(sampler->record, header, room);
    memcpy(sampler->record + room, data, header->size - room);
    return (const void *)sampler->record;
}

static cp_status drain(struct clock_sampler *sampler, struct perf_event_mmap_page *control,
                       cp_sample_visitor *visit, void *context, struct clrpeek_error *error)
{
    uint64_t head = __atomic_load_n(&control->data_head, __ATOMIC_ACQUIRE);
    cp_status status = CLRPEEK_OK;
    while (!status && control->data_tail < head) {
        const struct perf_event_header *header = record_at(sampler, control, control->data_tail);
        struct cp_cursor fields =
            cp_cursor_at((struct cp_span){(const uint8_t *)header, header->size}, sizeof(*header));
        struct cp_sample sample = {
            .weight = 1,
            .in_kernel = (header->misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL,
        };
        if (header->type == PERF_RECORD_SAMPLE && decode_sample(sampler, &fields, &sample))
            status = visit(context, &sample, error);
        if (header->type == PERF_RECORD_LOST) {
            cp_cursor_u64(&fields); /* the event */
            sampler->base.lost += cp_cursor_u64(&fields);
        }
        __atomic_store_n(&control->data_tail, control->data_tail + header->size, __ATOMIC_RELEASE);
    }
    return status;
}

/* An event hangs up when its thread and all of that thread's heirs have exited. Each event of a
 * ring wakes those who wait on it, so the next one takes over. */
static void pass_on_waiting(struct clock_sampler *sampler, size_t index)
{
    struct ring *ring = &sampler->rings[index];
    ring->waiting++;
    sampler->polls[index].fd =
        ring->waiting < ring->events.count ? ring->events.items[ring->waiting] : -1;
}

static cp_status run(struct cp_sampler *base, uint64_t deadline_ns, cp_sample_visitor *visit,
                     void *context, struct clrpeek_error *error)
{
    struct clock_sampler *sampler = clock_of(base);
    cp_status status = CLRPEEK_OK;
    for (uint64_t now; !status && (now = cp_now()) < deadline_ns;) {
        struct timespec wait = cp_timespec(deadline_ns - now);
        if (ppoll(sampler->polls, sampler->ring_count, &wait, NULL) < 0 && errno != EINTR)
            return cp_fail_errno(error, "cannot wait for samples");
        for (size_t i = 0; i < sampler->ring_count && !status; i++) {
            if (sampler->rings[i].control)
                status = drain(sampler, sampler->rings[i].control, visit, context, error);
            if (sampler->polls[i].revents & POLLHUP)
                pass_on_waiting(sampler, i);
        }
    }
    return status ? status : cp_process_find_agent(sampler->process, error);
}

static void close_sampler(struct cp_sampler *base)
{
    struct clock_sampler *sampler = clock_of(base);
    for (size_t i = 0; i < sampler->ring_count; i++) {
        struct ring *ring = &sampler->rings[i];
        if (ring->control)
            munmap(ring->control, ring->mapped_size);
        CP_FOR_EACH(fd, &ring->events)
            close(*fd);
        cp_vector_deinit(&ring->events);
    }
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
    for (size_t i = 0; i < count; i++)
        sampler->polls[i] = (struct pollfd){-1, POLLIN, 0};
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
    sampler->base = (struct cp_sampler){.run = run, .close = close_sampler};
    sampler->process = cp_process_of(source);
    sampler->attributes = attributes_for(period_ns);
    cp_status status =
        make_rings(sampler) ? follow_threads(sampler, error) : cp_fail_no_memory(error);
    if (status) {
        close_sampler(&sampler->base);
        return status;
    }
    if (sampler->attributes.exclude_kernel)
        cp_note_warning(notes, "time in the kernel is left out; counting it needs CAP_PERFMON, or "
                               "kernel.perf_event_paranoid below 2");
    *opened = &sampler->base;
    return CLRPEEK_OK;
}
