/* Samples by ptrace, one thread at a time. A thread that has not moved is not stopped again. */
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>

#include "base/clock.h"
#include "target/sampling/sampler.h"
#include "target/tracer.h"

enum {
    STACK_MAX = 1 << 20,
    LINE_MAX_SIZE = 256,
    TIMER_SLACK_NS = 1000,
};

/* What the scheduler has given a thread. While this stays the same, the thread has not run. */
struct usage {
    uint64_t cpu_ns, turns;
};

struct followed {
    int32_t tid;
    int schedstat;
    uint64_t paid_ns; /* of its CPU time, for which samples have been taken */

    /* Its last sample. */
    uint32_t memo;
    uint64_t sp, pc, stack_hash;
    struct cp_range stack;
    struct usage usage_at_rest; /* when it was last seen asleep there */
};

typedef CP_VECTOR(struct followed) followed_threads;

struct stop_sampler {
    struct cp_sampler base;
    struct cp_process *process;
    uint64_t period_ns, last_tick_ns;
    bool wall, has_listed;
    cp_ids listed;
    followed_threads threads, spare; /* by tid */
    size_t next_thread;              /* in the tick that is under way */
    uint64_t tick_periods;           /* that it stands for */
    struct cp_snapshot stopped;
    struct cp_tracer tracer;
    bool holds_thread; /* one that never stopped, which only the tracer's exit lets go */
    uint8_t *stack;
};

/* The work of one tracing thread. */
struct shift {
    struct stop_sampler *sampler;
    uint64_t deadline_ns;
    cp_sample_visitor *visit;
    void *context;
    struct clrpeek_error *error;
    cp_status status;
};

static struct stop_sampler *stopper_of(struct cp_sampler *base)
{
    return CP_CONTAINER_OF(base, struct stop_sampler, base);
}

static int open_thread_file(const struct stop_sampler *sampler, int32_t tid, const char *name)
{
    char path[sizeof("-2147483648/schedstat")];
    snprintf(path, sizeof(path), "%d/%s", tid, name);
    return openat(sampler->process->tasks, path, O_RDONLY | O_CLOEXEC);
}

static bool read_line(int fd, char line[LINE_MAX_SIZE])
{
    ssize_t size = pread(fd, line, LINE_MAX_SIZE - 1, 0);
    line[size > 0 ? size : 0] = '\0';
    return size > 0;
}

static bool read_usage(const struct followed *thread, struct usage *usage)
{
    char line[LINE_MAX_SIZE], *rest;
    if (!read_line(thread->schedstat, line))
        return false;
    usage->cpu_ns = strtoull(line, &rest, 10);
    strtoull(rest, &rest, 10); /* the time spent waiting for a CPU */
    usage->turns = strtoull(rest, NULL, 10);
    return true;
}

/* For a thread that sleeps, the file ends with its sp and pc. Otherwise it says "running". */
static bool find_asleep(const struct stop_sampler *sampler, int32_t tid, uint64_t *sp, uint64_t *pc)
{
    CP_AUTO_CLOSE int fd = open_thread_file(sampler, tid, "syscall");
    char line[LINE_MAX_SIZE];
    const char *last = read_line(fd, line) ? strrchr(line, ' ') : NULL;
    const char *before = last ? memrchr(line, ' ', (size_t)(last - line)) : NULL;
    if (!before)
        return false;
    *sp = strtoull(before, NULL, 16);
    *pc = strtoull(last, NULL, 16);
    return true;
}

static struct cp_span copy_stack(struct stop_sampler *sampler, struct cp_range range)
{
    struct cp_reader reader = cp_reader_over(&sampler->process->source.memory);
    return cp_read_some(&reader, range.start, sampler->stack, cp_range_size(range));
}

/* glibc and musl put a thread's control block at the top of its stack. The main thread's stack, and
 * a signal stack, are copied until the mapping ends. */
static struct cp_range used_stack(const struct cp_cpu *cpu, const struct cp_os_thread *thread)
{
    uint64_t start = thread->registers.value[cpu->sp] - cpu->red_zone;
    return (struct cp_range){start, start + cp_min(thread->thread_pointer - start, STACK_MAX)};
}

static bool has_not_moved(struct stop_sampler *sampler, struct followed *thread, struct usage usage)
{
    if (!thread->memo)
        return false;
    if (usage.turns && memcmp(&usage, &thread->usage_at_rest, sizeof(usage)) == 0)
        return true;
    /* Being stopped made it run too, so look at where it is. */
    uint64_t sp, pc;
    if (!find_asleep(sampler, thread->tid, &sp, &pc) || sp != thread->sp || pc != thread->pc)
        return false;
    struct cp_span stack = copy_stack(sampler, thread->stack);
    if (cp_hash_bytes(stack.data, stack.size) != thread->stack_hash)
        return false;
    thread->usage_at_rest = usage;
    return true;
}

/* CLRPEEK_GONE if the thread has exited. */
static cp_status stop_and_copy(struct stop_sampler *sampler, struct cp_sample *sample,
                               struct clrpeek_error *error)
{
    const struct cp_cpu *cpu = sampler->process->source.cpu;
    cp_status status = cp_tracer_stop_one(&sampler->tracer, sample->tid, error);
    if (!status) {
        const struct cp_os_thread *thread = sampler->stopped.threads.items;
        sample->registers = thread->registers;
        if (cp_register_known(&thread->registers, cpu->sp)) {
            struct cp_range range = used_stack(cpu, thread);
            sample->stack_address = range.start;
            sample->stack = copy_stack(sampler, range);
        }
        sample->time_ns = cp_now();
    }
    sampler->holds_thread |= !cp_tracer_release(&sampler->tracer);
    return status;
}

static cp_status take_sample(struct shift *shift, struct followed *thread, uint64_t weight)
{
    struct stop_sampler *sampler = shift->sampler;
    struct cp_sample sample = {.tid = thread->tid, .weight = weight};
    cp_status status = stop_and_copy(sampler, &sample, shift->error);
    if (status)
        return status == CLRPEEK_GONE ? CLRPEEK_OK : status;
    status = shift->visit(shift->context, &sample, shift->error);

    const struct cp_cpu *cpu = sampler->process->source.cpu;
    thread->memo = sample.memo;
    thread->sp = sample.registers.value[cpu->sp];
    thread->pc = sample.registers.value[cpu->pc];
    thread->stack =
        (struct cp_range){sample.stack_address, sample.stack_address + sample.stack.size};
    thread->stack_hash = cp_hash_bytes(sample.stack.data, sample.stack.size);
    thread->usage_at_rest = (struct usage){0};
    return status;
}

static cp_status sample_thread(struct shift *shift, struct followed *thread, uint64_t periods)
{
    struct stop_sampler *sampler = shift->sampler;
    struct usage usage;
    if (!read_usage(thread, &usage))
        return CLRPEEK_OK; /* it has exited */
    if (sampler->wall) {
        if (!has_not_moved(sampler, thread, usage))
            return take_sample(shift, thread, periods);
        struct cp_sample repeat = {.tid = thread->tid, .weight = periods, .memo = thread->memo};
        return shift->visit(shift->context, &repeat, shift->error);
    }

    /* CPU time is owed until the thread is next found running, as a sleeping stack used none. */
    uint64_t owed = (usage.cpu_ns - thread->paid_ns) / sampler->period_ns, sp, pc;
    if (!owed || find_asleep(sampler, thread->tid, &sp, &pc))
        return CLRPEEK_OK;
    thread->paid_ns += owed * sampler->period_ns;
    return take_sample(shift, thread, owed);
}

static int compare_ids(const void *a, const void *b)
{
    return (*(const int32_t *)a > *(const int32_t *)b) -
           (*(const int32_t *)a < *(const int32_t *)b);
}

static cp_status follow(struct stop_sampler *sampler, int32_t tid, struct clrpeek_error *error)
{
    struct followed thread = {tid, open_thread_file(sampler, tid, "schedstat"), .memo = 0};
    if (thread.schedstat < 0 && errno != ENOENT && errno != ESRCH)
        return cp_fail_errno(error, "cannot read the CPU time of thread %d", tid);
    /* A thread that started after we did owes all of its time. */
    struct usage usage;
    if (!sampler->has_listed && read_usage(&thread, &usage))
        thread.paid_ns = usage.cpu_ns;
    if (thread.schedstat >= 0)
        sampler->spare.items[sampler->spare.count++] = thread;
    return CLRPEEK_OK;
}

/* Merges the kernel's list into ours. */
static cp_status update_threads(struct stop_sampler *sampler, struct clrpeek_error *error)
{
    if (!cp_proc_list(sampler->process->tasks, &sampler->listed))
        return cp_process_fail_gone(sampler->process, error);
    if (!cp_vector_reserve(&sampler->spare, sampler->listed.count))
        return cp_fail_no_memory(error);
    cp_vector_sort(&sampler->listed, compare_ids);

    followed_threads old = sampler->threads;
    size_t next = 0;
    cp_status status = CLRPEEK_OK;
    sampler->spare.count = 0;
    CP_FOR_EACH(tid, &sampler->listed) {
        for (; next < old.count && old.items[next].tid < *tid; next++)
            close(old.items[next].schedstat);
        if (next < old.count && old.items[next].tid == *tid)
            sampler->spare.items[sampler->spare.count++] = old.items[next++];
        else if (!status)
            status = follow(sampler, *tid, error);
    }
    for (; next < old.count; next++)
        close(old.items[next].schedstat);
    sampler->threads = sampler->spare;
    sampler->spare = old;
    sampler->has_listed = true;
    return status;
}

/* A tick that comes late stands for all the periods since the last one. */
static cp_status await_tick(struct shift *shift)
{
    struct stop_sampler *sampler = shift->sampler;
    struct timespec due =
        cp_timespec(cp_min(sampler->last_tick_ns + sampler->period_ns, shift->deadline_ns));
    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &due, NULL);
    sampler->tick_periods = (cp_now() - sampler->last_tick_ns) / sampler->period_ns;
    if (!sampler->tick_periods)
        return CLRPEEK_OK;
    sampler->last_tick_ns += sampler->tick_periods * sampler->period_ns;
    sampler->next_thread = 0;
    return update_threads(sampler, shift->error);
}

static void *work(void *argument)
{
    struct shift *shift = argument;
    struct stop_sampler *sampler = shift->sampler;
    prctl(PR_SET_TIMERSLACK, TIMER_SLACK_NS);
    sampler->holds_thread = false;
    while (!shift->status && !sampler->holds_thread && cp_now() < shift->deadline_ns) {
        shift->status = sampler->next_thread < sampler->threads.count
                            ? sample_thread(shift, &sampler->threads.items[sampler->next_thread++],
                                            sampler->tick_periods)
                            : await_tick(shift);
    }
    return NULL;
}

static cp_status run(struct cp_sampler *base, uint64_t deadline_ns, cp_sample_visitor *visit,
                     void *context, struct clrpeek_error *error)
{
    struct stop_sampler *sampler = stopper_of(base);
    CP_FOR_EACH(thread, &sampler->threads)
        thread->memo = base->forget_memos ? 0 : thread->memo;
    base->forget_memos = false;

    /* The tracer runs none of the embedding program's handlers, and Ctrl-Z waits until it is done:
     * were we suspended during a stop, the target's thread would be too. */
    struct shift shift = {sampler, deadline_ns, visit, context, error, CLRPEEK_OK};
    sigset_t all, former;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &former);
    while (!shift.status && cp_now() < deadline_ns) {
        pthread_t tracer;
        if ((errno = pthread_create(&tracer, NULL, work, &shift)))
            shift.status = cp_fail_errno(error, "cannot start a thread");
        else
            pthread_join(tracer, NULL);
    }
    pthread_sigmask(SIG_SETMASK, &former, NULL);
    return shift.status ? shift.status : cp_process_find_agent(sampler->process, error);
}

static void close_sampler(struct cp_sampler *base)
{
    struct stop_sampler *sampler = stopper_of(base);
    CP_FOR_EACH(thread, &sampler->threads)
        close(thread->schedstat);
    cp_vector_deinit(&sampler->threads);
    cp_vector_deinit(&sampler->spare);
    cp_vector_deinit(&sampler->listed);
    cp_vector_deinit(&sampler->stopped.threads);
    cp_tracer_deinit(&sampler->tracer);
    free(sampler->stack);
    free(sampler);
}

cp_status cp_stop_sampler_open(struct cp_source *source, uint64_t period_ns, bool wall,
                               struct cp_sampler **opened, struct clrpeek_error *error)
{
    struct stop_sampler *sampler = malloc(sizeof(*sampler));
    if (!sampler)
        return cp_fail_no_memory(error);
    *sampler = (struct stop_sampler){
        .base = {.run = run, .close = close_sampler},
        .process = cp_process_of(source),
        .period_ns = period_ns,
        .last_tick_ns = cp_now(),
        .wall = wall,
        .next_thread = SIZE_MAX,
        .tracer = {.process = cp_process_of(source), .snapshot = &sampler->stopped},
        .stack = aligned_alloc((size_t)getpagesize(), STACK_MAX),
    };
    cp_status status = sampler->stack ? update_threads(sampler, error) : cp_fail_no_memory(error);
    if (!status && !sampler->threads.count)
        status =
            cp_fail(error, CLRPEEK_UNSUPPORTED,
                    "this kernel does not tell how long a thread has run (/proc/PID/schedstat)");
    if (status)
        close_sampler(&sampler->base);
    else
        *opened = &sampler->base;
    return status;
}
