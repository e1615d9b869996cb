/* Samples one thread at a time, in rounds. Each thread owes a sample for each period of its clock,
 * which is its CPU time or the time that passes, and pays when it is next found. A thread is
 * stopped only if that is the one way to its stack. */
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>

#include "base/clock.h"
#include "base/thread.h"
#include "target/peer.h"
#include "target/sampling/descriptors.h"
#include "target/sampling/sampler.h"
#include "target/sampling/thread_stop.h"
#include "target/sleeper.h"

enum {
    STACK_MAX = 1 << 20,
    LINE_SIZE = 256,
    TIMER_SLACK_NS = 1000,
    /* Time that has been owed for a rival's sake is too old, past this, to charge to a stack. */
    WITHHELD_MAX = 100 * CP_MILLISECOND,
    /* The same for CPU time that was used between our looks, if it is of many periods too. */
    UNSEEN_MAX = 250 * CP_MILLISECOND,
    UNSEEN_PERIODS = 25,
    /* More CPU time than it takes to wake up. */
    WAKING_MAX = 200 * CP_MICROSECOND,
    /* A round that is cut short favours the first threads, so it may go on past the deadline. */
    OVERTIME = CP_SECOND,
};

/* Where a thread was at its last sample. */
struct position {
    uint32_t memo;
    bool was_asleep;
    uint64_t sp, pc, stack_hash;
    struct cp_range stack;
    uint64_t wait_channel;             /* a hash of it; 0 if the thread was running */
    struct cp_schedstat usage_at_rest; /* when it was last seen asleep there */
};

struct followed {
    int32_t tid;
    int schedstat; /* -1 if there is no descriptor to spare */
    bool is_kernel_worker;
    uint64_t paid_ns;  /* of its clock, for which samples have been taken or given up */
    uint64_t withheld; /* periods that it owes only because we gave way to a rival */
    uint64_t sleeps;   /* at our last look, with the stop that followed */
    uint64_t woke_ns;  /* its CPU time at the first look after the last of its own sleeps */
    struct position last;
};

typedef CP_VECTOR(struct followed) followed_threads;

struct stop_sampler {
    struct cp_sampler base;
    struct cp_process *process;
    uint64_t period_ns, last_tick_ns;
    bool wall, has_listed;
    int descriptor_ceiling;
    cp_ids listed;
    followed_threads threads, spare; /* by tid */
    size_t next_thread;              /* in the round that is under way */
    struct cp_dumpers dumpers;
    bool holds_thread; /* one that never stopped, which only the tracer's exit lets go */
    uint8_t *stack;
};

/* One call of run(). */
struct shift {
    struct stop_sampler *sampler;
    uint64_t deadline_ns;
    bool has_awaited_tick;
    cp_sample_visitor *visit;
    void *context;
    struct clrpeek_error *error;
    cp_status status;
};

static struct stop_sampler *stopper_of(struct cp_sampler *base)
{
    return CP_CONTAINER_OF(base, struct stop_sampler, base);
}

static int open_schedstat(const struct stop_sampler *sampler, int32_t tid)
{
    return cp_proc_open_task(sampler->process->tasks, tid, "schedstat");
}

static bool read_usage(const struct stop_sampler *sampler, const struct followed *thread,
                       struct cp_schedstat *usage)
{
    CP_AUTO_CLOSE int opened = thread->schedstat < 0 ? open_schedstat(sampler, thread->tid) : -1;
    return cp_proc_read_schedstat(thread->schedstat < 0 ? opened : thread->schedstat, usage);
}

static cp_status fail_unless_gone(int32_t tid, struct clrpeek_error *error)
{
    return errno == ENOENT || errno == ESRCH
               ? CLRPEEK_OK
               : cp_fail_errno(error, "cannot read the CPU time of thread %d", tid);
}

/* ---- Taking a sample ---- */

static struct cp_span copy_range(struct stop_sampler *sampler, struct cp_range range)
{
    struct cp_reader reader = cp_reader_over(&sampler->process->source.memory);
    return cp_read_some(&reader, range.start, sampler->stack, cp_range_size(range));
}

/* glibc and musl put a thread's control block at the top of its stack. The main thread's stack, and
 * a signal stack, are copied until the mapping ends. */
static void copy_stack(struct shift *shift, struct cp_sample *sample, uint64_t control_block)
{
    struct stop_sampler *sampler = shift->sampler;
    const struct cp_cpu *cpu = sampler->process->source.cpu;
    if (cp_register_known(&sample->registers, cpu->sp)) {
        uint64_t start = sample->registers.value[cpu->sp] - cpu->red_zone;
        sample->stack_address = start;
        sample->stack = copy_range(
            sampler, (struct cp_range){start, start + cp_min(control_block - start, STACK_MAX)});
    }
    sample->time_ns = cp_now();
    if (sampler->base.witness)
        sampler->base.witness(shift->context, sample);
}

/* Pays for all that the thread owes, unless the visitor declines. */
static cp_status hand_in(struct shift *shift, struct followed *thread, struct cp_sample *sample)
{
    sample->is_of_wall_time = shift->sampler->wall;
    cp_status status = shift->visit(shift->context, sample, shift->error);
    if (sample->memo)
        thread->paid_ns += sample->weight * shift->sampler->period_ns;
    return status;
}

static struct position position_of(const struct cp_cpu *cpu, const struct cp_sample *sample)
{
    return (struct position){
        .memo = sample->memo,
        .was_asleep = sample->is_asleep,
        .sp = sample->registers.value[cpu->sp],
        .pc = sample->registers.value[cpu->pc],
        .stack = {sample->stack_address, sample->stack_address + sample->stack.size},
        .stack_hash = cp_hash_bytes(sample->stack.data, sample->stack.size),
    };
}

static void write_off(struct stop_sampler *sampler, struct followed *thread, uint64_t periods,
                      enum cp_loss reason)
{
    thread->paid_ns += periods * sampler->period_ns;
    sampler->base.lost[reason] += periods;
}

static void give_way(struct stop_sampler *sampler, struct followed *thread, uint64_t owed,
                     int32_t rival)
{
    struct cp_proc_status status;
    sampler->base.rival = cp_proc_read_status(rival, &status) ? status.pid : rival;
    if (owed * sampler->period_ns > WITHHELD_MAX)
        write_off(sampler, thread, owed, CP_LOSS_WITHHELD);
    else
        thread->withheld = owed;
}

static bool is_leaving_system_call(const struct stop_sampler *sampler,
                                   const struct cp_thread_stop *stop)
{
    struct cp_source *source = &sampler->process->source;
    return source->cpu->is_leaving_system_call(&source->memory, &stop->thread.registers);
}

/* A thread that has been woken counts as running while it waits for a CPU, and one that runs may go
 * to sleep before it is stopped. Each is caught as it leaves a call that used no CPU. One that has
 * kept its CPU since `usage`, or has worked since it last slept, was at work in that call. */
static bool may_have_been_asleep(const struct stop_sampler *sampler, const struct followed *thread,
                                 const struct cp_thread_stop *stop, struct cp_schedstat usage)
{
    struct cp_schedstat now;
    struct cp_proc_status status;
    if (stop->outcome == CP_STOP_STUCK)
        return cp_proc_read_status(thread->tid, &status) && status.state != 'R';
    if (!is_leaving_system_call(sampler, stop) ||
        (read_usage(sampler, thread, &now) && now.turns == usage.turns))
        return false;
    return usage.cpu_ns - thread->woke_ns < WAKING_MAX ||
           !cp_proc_read_status(thread->tid, &status) || status.sleeps != thread->sleeps;
}

static cp_status sample_by_stopping(struct shift *shift, struct followed *thread, uint64_t owed,
                                    struct cp_schedstat usage, bool was_asleep)
{
    struct stop_sampler *sampler = shift->sampler;
    struct cp_thread_stop stop = {.tracee.tid = thread->tid};
    cp_status status = cp_thread_stop(sampler->process, &sampler->dumpers, &stop, shift->error);
    struct cp_sample sample = {
        .tid = thread->tid, .weight = owed, .registers = stop.thread.registers};
    sample.is_asleep = was_asleep && is_leaving_system_call(sampler, &stop);
    bool counts = (stop.outcome == CP_STOP_DONE || stop.outcome == CP_STOP_STUCK) &&
                  (sampler->wall || !may_have_been_asleep(sampler, thread, &stop, usage));
    if (counts)
        copy_stack(shift, &sample, stop.thread.thread_pointer);
    sampler->holds_thread |= !cp_thread_release(&stop);

    thread->last = (struct position){0};
    if (stop.outcome == CP_STOP_WITHHELD)
        give_way(sampler, thread, owed, stop.rival);
    else if (stop.outcome == CP_STOP_GONE)
        thread->paid_ns += owed * sampler->period_ns;
    if (!counts)
        return status;
    if (!sample.registers.known)
        sample.problem = "a thread could not be stopped, and /proc did not tell where it waits";
    status = hand_in(shift, thread, &sample);
    thread->last = position_of(sampler->process->source.cpu, &sample);
    return status;
}

/* ---- CPU time ---- */

/* It is owed until the thread is next found running, as a sleeping stack used none. */
static cp_status sample_cpu_time(struct shift *shift, struct followed *thread, uint64_t owed,
                                 struct cp_schedstat usage)
{
    struct stop_sampler *sampler = shift->sampler;
    struct cp_proc_status status;
    if (!cp_proc_read_status(thread->tid, &status))
        return fail_unless_gone(thread->tid, shift->error);
    bool may_run = status.state == 'R';
    if (!may_run || status.sleeps != thread->sleeps)
        thread->woke_ns = usage.cpu_ns;
    thread->sleeps = status.sleeps + may_run;

    uint64_t paid_before = thread->paid_ns;
    cp_status result = may_run ? sample_by_stopping(shift, thread, owed, usage, false) : CLRPEEK_OK;
    if (thread->paid_ns == paid_before && !thread->withheld &&
        owed > cp_max(UNSEEN_MAX / sampler->period_ns, UNSEEN_PERIODS))
        write_off(sampler, thread, owed, CP_LOSS_UNSEEN);
    return result;
}

/* ---- Wall time ---- */

static cp_status repeat(struct shift *shift, struct followed *thread, uint64_t owed)
{
    struct cp_sample sample = {.tid = thread->tid, .weight = owed, .memo = thread->last.memo};
    return hand_in(shift, thread, &sample);
}

static bool has_same_stack(struct stop_sampler *sampler, const struct position *last)
{
    struct cp_span stack = copy_range(sampler, last->stack);
    return cp_hash_bytes(stack.data, stack.size) == last->stack_hash;
}

/* The thread has paid unless it ran meanwhile, or unwinding needs its other registers. */
static cp_status sample_sleeper(struct shift *shift, struct followed *thread, uint64_t owed,
                                const struct cp_sleeper *sleeper, bool *has_paid)
{
    struct stop_sampler *sampler = shift->sampler;
    const struct cp_cpu *cpu = sampler->process->source.cpu;
    struct position *last = &thread->last;
    struct cp_schedstat at_rest = sleeper->usage;
    if (last->memo && last->was_asleep && sleeper->sp == last->sp && sleeper->pc == last->pc &&
        has_same_stack(sampler, last)) {
        last->usage_at_rest = at_rest;
        *has_paid = true;
        return repeat(shift, thread, owed);
    }
    struct cp_sample sample = {.tid = thread->tid,
                               .weight = owed,
                               .registers = cp_sleeper_thread(cpu, sleeper).registers,
                               .is_asleep = true,
                               .counts_only_if_whole = true};
    copy_stack(shift, &sample, cp_thread_stack_top(thread->tid));
    if (cp_sleeper_has_run(sampler->process, sleeper))
        return CLRPEEK_OK;
    cp_status status = hand_in(shift, thread, &sample);
    *last = position_of(cpu, &sample);
    last->usage_at_rest = at_rest;
    *has_paid = sample.memo;
    return status;
}

/* The kernel's function in which it waits. CAP_SYS_PTRACE alone may read that, unlike sp and pc. */
static uint64_t hash_wait_channel(const struct stop_sampler *sampler, int32_t tid)
{
    char name[LINE_SIZE];
    bool found = cp_proc_read_task_line(sampler->process->tasks, tid, "wchan", name, sizeof(name));
    return cp_hash_bytes(name, found ? strlen(name) : 0) | 1;
}

static bool is_running(int32_t tid)
{
    struct cp_proc_status status;
    return !cp_proc_read_status(tid, &status) || status.state == 'R';
}

static cp_status sample_wall_time(struct shift *shift, struct followed *thread, uint64_t owed,
                                  struct cp_schedstat usage)
{
    struct stop_sampler *sampler = shift->sampler;
    struct position *last = &thread->last;
    if (last->memo && usage.turns && memcmp(&usage, &last->usage_at_rest, sizeof(usage)) == 0)
        return repeat(shift, thread, owed);

    struct cp_sleeper sleeper;
    if (cp_sleeper_find(sampler->process, thread->tid, &sleeper)) {
        bool has_paid = false;
        cp_status status = sample_sleeper(shift, thread, owed, &sleeper, &has_paid);
        if (status || has_paid)
            return status;
    }

    /* Being stopped made it run too. Had it gone anywhere else to wait, it would have left a return
     * address in its stack or red zone, or be in a signal handler and so wait for something else.
     */
    uint64_t channel = is_running(thread->tid) ? 0 : hash_wait_channel(sampler, thread->tid);
    if (last->memo && channel && channel == last->wait_channel && has_same_stack(sampler, last)) {
        last->usage_at_rest = usage;
        return repeat(shift, thread, owed);
    }
    cp_status status = sample_by_stopping(shift, thread, owed, usage, channel);
    last->wait_channel = channel;
    return status;
}

/* ---- Rounds ---- */

static cp_status sample_thread(struct shift *shift, struct followed *thread)
{
    struct stop_sampler *sampler = shift->sampler;
    struct cp_schedstat usage;
    thread->withheld = 0;
    if (!read_usage(sampler, thread, &usage))
        return fail_unless_gone(thread->tid, shift->error);
    uint64_t clock = sampler->wall ? sampler->last_tick_ns : usage.cpu_ns;
    /* A clock goes back if the thread's id has passed to another. */
    thread->paid_ns = cp_min(thread->paid_ns, clock);
    uint64_t owed = (clock - thread->paid_ns) / sampler->period_ns;
    if (!owed)
        return CLRPEEK_OK;
    if (thread->is_kernel_worker) {
        struct cp_sample sample = {.tid = thread->tid, .time_ns = cp_now(), .weight = owed};
        return hand_in(shift, thread, &sample);
    }
    return (sampler->wall ? sample_wall_time : sample_cpu_time)(shift, thread, owed, usage);
}

static int compare_ids(const void *a, const void *b)
{
    return (*(const int32_t *)a > *(const int32_t *)b) -
           (*(const int32_t *)a < *(const int32_t *)b);
}

static cp_status follow(struct stop_sampler *sampler, int32_t tid, struct clrpeek_error *error)
{
    struct followed thread = {
        .tid = tid,
        .is_kernel_worker = cp_thread_kind_of(sampler->process, tid) == CP_THREAD_KERNEL_WORKER,
        .schedstat = open_schedstat(sampler, tid),
    };
    if (thread.schedstat < 0)
        return fail_unless_gone(tid, error);
    /* A thread that started after we did owes all of its CPU time. */
    struct cp_schedstat usage;
    if (sampler->wall)
        thread.paid_ns = sampler->last_tick_ns;
    else if (!sampler->has_listed && read_usage(sampler, &thread, &usage))
        thread.paid_ns = usage.cpu_ns;
    if (thread.schedstat >= sampler->descriptor_ceiling) {
        close(thread.schedstat);
        thread.schedstat = -1;
    }
    sampler->spare.items[sampler->spare.count++] = thread;
    return CLRPEEK_OK;
}

/* Merges the kernel's list into ours. */
static cp_status update_threads(struct stop_sampler *sampler, struct clrpeek_error *error)
{
    if (!cp_proc_list(sampler->process->tasks, &sampler->listed))
        return errno == ENOMEM ? cp_fail_no_memory(error)
                               : cp_process_fail_gone(sampler->process, error);
    if (!cp_vector_reserve(&sampler->spare, sampler->listed.count))
        return cp_fail_no_memory(error);
    cp_vector_sort(&sampler->listed, compare_ids);

    followed_threads old = sampler->threads;
    size_t next = 0;
    cp_status status = CLRPEEK_OK;
    sampler->spare.count = 0;
    CP_FOR_EACH(tid, &sampler->listed) {
        for (; next < old.count && old.items[next].tid < *tid; next++)
            cp_close_variable(&old.items[next].schedstat);
        if (next < old.count && old.items[next].tid == *tid)
            sampler->spare.items[sampler->spare.count++] = old.items[next++];
        else if (!status)
            status = follow(sampler, *tid, error);
    }
    for (; next < old.count; next++)
        cp_close_variable(&old.items[next].schedstat);
    sampler->threads = sampler->spare;
    sampler->spare = old;
    sampler->has_listed = true;
    return status;
}

/* Each tick comes at another point of its period, or a program that keeps the same beat would
 * always be found at the same point of its own. A late one stands for all periods since the last.
 */
static cp_status await_tick(struct shift *shift)
{
    struct stop_sampler *sampler = shift->sampler;
    uint64_t last = sampler->last_tick_ns, period = sampler->period_ns;
    uint64_t delay = cp_hash_bytes(&last, sizeof(last)) % period;
    struct timespec due = cp_timespec(cp_min(last + period + delay, shift->deadline_ns));
    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &due, NULL);
    shift->has_awaited_tick = true;
    uint64_t periods = (cp_now() - last) / period;
    if (!periods)
        return CLRPEEK_OK;
    cp_status status = update_threads(sampler, shift->error);
    sampler->last_tick_ns += periods * period;
    sampler->next_thread = status ? SIZE_MAX : 0;
    return status;
}

static bool is_in_round(const struct stop_sampler *sampler)
{
    return sampler->next_thread < sampler->threads.count;
}

static bool is_over(const struct shift *shift)
{
    uint64_t late = cp_max(cp_now(), shift->deadline_ns) - shift->deadline_ns;
    return shift->status ||
           (is_in_round(shift->sampler) ? late > OVERTIME : late && shift->has_awaited_tick);
}

static void *work(void *argument)
{
    struct shift *shift = argument;
    struct stop_sampler *sampler = shift->sampler;
    cp_peer_announce();
    prctl(PR_SET_TIMERSLACK, TIMER_SLACK_NS);
    sampler->holds_thread = false;
    while (!sampler->holds_thread && !is_over(shift)) {
        shift->status = is_in_round(sampler)
                            ? sample_thread(shift, &sampler->threads.items[sampler->next_thread++])
                            : await_tick(shift);
    }
    return NULL;
}

static void count_owed(struct stop_sampler *sampler)
{
    uint64_t *owed = sampler->base.owed;
    owed[CP_LOSS_WITHHELD] = owed[CP_LOSS_OVERRUN] = 0;
    for (size_t i = 0; i < sampler->threads.count; i++) {
        const struct followed *thread = &sampler->threads.items[i];
        if (sampler->wall && i >= sampler->next_thread)
            owed[CP_LOSS_OVERRUN] += (sampler->last_tick_ns - thread->paid_ns) / sampler->period_ns;
        else
            owed[CP_LOSS_WITHHELD] += thread->withheld;
    }
}

static cp_status run(struct cp_sampler *base, uint64_t deadline_ns, cp_sample_visitor *visit,
                     void *context, struct clrpeek_error *error)
{
    struct stop_sampler *sampler = stopper_of(base);
    CP_FOR_EACH(thread, &sampler->threads)
        thread->last.memo = base->forget_memos ? 0 : thread->last.memo;
    base->forget_memos = false;

    /* The list of processes stays fresh even while no thread needs stopping. */
    int32_t dumper;
    struct shift shift = {
        sampler,        deadline_ns,
        .visit = visit, .context = context,
        .error = error, .status = cp_dumpers_find(&sampler->dumpers, &dumper, error)};

    /* The tracer runs none of the embedding program's handlers, and Ctrl-Z waits until it is done:
     * were we suspended during a stop, the target's thread would be too. */
    sigset_t all, former;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &former);
    while (!is_over(&shift)) {
        pthread_t tracer;
        if ((errno = cp_thread_start(&tracer, work, &shift)))
            shift.status = cp_fail_errno(error, "cannot start a thread");
        else
            pthread_join(tracer, NULL);
    }
    pthread_sigmask(SIG_SETMASK, &former, NULL);
    count_owed(sampler);
    return shift.status ? shift.status : cp_process_find_agent(sampler->process, error);
}

static void close_sampler(struct cp_sampler *base)
{
    struct stop_sampler *sampler = stopper_of(base);
    CP_FOR_EACH(thread, &sampler->threads)
        cp_close_variable(&thread->schedstat);
    cp_vector_deinit(&sampler->threads);
    cp_vector_deinit(&sampler->spare);
    cp_vector_deinit(&sampler->listed);
    cp_dumpers_deinit(&sampler->dumpers);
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
        .descriptor_ceiling = cp_descriptor_ceiling(),
        .next_thread = SIZE_MAX,
        .dumpers.source = source,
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
