/* Where the holder of a lock is, in a target that runs on.
 *
 * The lock says which thread has it, but that thread may have let go by the time its stack is
 * copied. So the stack counts only if the lock is seen to be the thread's while the thread stands
 * still. One that sleeps stands still by itself. One that runs is stopped, alone, for the copy. */
#include <errno.h>
#include <signal.h>

#include "analysis/profile/lock_threads.h"
#include "base/thread.h"
#include "runtime/objects.h"
#include "runtime/waits.h"
#include "target/sampling/thread_stop.h"
#include "target/sleeper.h"

struct cp_sample cp_lock_sample_of(struct cp_lock_look *look, const struct cp_os_thread *thread,
                                   struct cp_memory *memory)
{
    const struct cp_cpu *cpu = look->roster.process->source.cpu;
    uint64_t start = thread->registers.value[cpu->sp] - cpu->red_zone;
    /* The control block is at the top of any stack but the main thread's. */
    uint64_t size = cp_min(thread->thread_pointer - start, CP_LOCK_STACK_MAX);
    struct cp_reader reader = cp_reader_over(memory);
    struct cp_sample sample = {.tid = thread->tid,
                               .registers = thread->registers,
                               .stack_address = start,
                               .stack = cp_read_some(&reader, start, look->stack, size)};
    sample.time_ns = cp_now();
    cp_resolver_witness(look->table->resolver, &sample);
    return sample;
}

uint64_t cp_lock_read_mark(struct cp_runtime *runtime, const struct clrpeek_wait *wait)
{
    static const enum cp_field_id fields[] = {CP_FIELD_LOCK_HOLDER_ID, CP_FIELD_LOCK_HOLDER,
                                              CP_FIELD_RWLOCK_WRITER};
    if (!wait->object)
        return 0;
    if (wait->kind == CLRPEEK_WAIT_MONITOR)
        return runtime->backend->waits->monitor_holder(runtime, wait->object).managed_id;
    struct cp_datum lock = cp_object_at(runtime, wait->object);
    for (size_t i = 0; lock.shape && i < CP_COUNT_OF(fields); i++) {
        uint64_t id;
        if (cp_shape_field(lock.shape, fields[i]) && cp_datum_number(lock, fields[i], &id))
            return (int64_t)id > 0 ? id : 0;
    }
    return 0;
}

struct capture {
    struct cp_lock_look *look;
    const struct cp_lock_thread *waiter;
    const struct clrpeek_wait *wait;
    struct cp_lock_thread *holder;
    uint64_t mark; /* as it was when the holder was named */

    struct cp_sample sample;
    bool is_true, is_asleep;
    cp_status status;
    struct clrpeek_error *error;
};

static bool do_waiters_sleep(const struct cp_roster *roster, const struct clrpeek_location *lock)
{
    CP_FOR_EACH(listed, &roster->threads) {
        const struct cp_lock_thread *thread = cp_lock_thread_of(*listed);
        if (thread->lock == lock &&
            (cp_thread_kind_of(roster->process, thread->listed.tid) != CP_THREAD_ASLEEP ||
             cp_lock_thread_has_run(roster, thread, thread->usage)))
            return false;
    }
    return true;
}

/* A lock that has no mark would have woken one of its waiters if its only holder had let go. */
static bool still_holds(const struct capture *capture)
{
    struct cp_lock_look *look = capture->look;
    struct cp_runtime *runtime = look->side.runtime;
    if (capture->mark) {
        cp_snapshot_forget(runtime->snapshot);
        return cp_lock_read_mark(runtime, capture->wait) == capture->mark &&
               cp_guard_holds(&look->collections, runtime->source);
    }
    return capture->wait->owner_count == 1 && capture->wait->kind != CLRPEEK_WAIT_LOCK &&
           do_waiters_sleep(&look->roster, capture->waiter->lock);
}

/* False if it is awake. */
static bool capture_asleep(struct capture *capture)
{
    struct cp_lock_look *look = capture->look;
    struct cp_lock_thread *holder = capture->holder;
    struct cp_schedstat usage;
    if (!cp_roster_read_usage(&look->roster, &holder->listed, &usage))
        return true;
    struct cp_os_thread thread =
        cp_unstopped_thread(look->roster.process, holder->listed.tid, NULL);
    if (!thread.is_held_in_call)
        return false;
    thread.thread_pointer = cp_roster_thread_pointer(&look->roster, &holder->listed);
    capture->sample = cp_lock_sample_of(look, &thread, &look->roster.process->source.memory);
    capture->is_asleep = !cp_lock_thread_has_run(&look->roster, holder, holder->usage);
    capture->is_true =
        capture->is_asleep ||
        (still_holds(capture) && !cp_lock_thread_has_run(&look->roster, holder, usage));
    return true;
}

static void *stop_holder(void *argument)
{
    struct capture *capture = argument;
    struct cp_lock_look *look = capture->look;
    struct cp_thread_stop stop = {.tracee.tid = capture->holder->listed.tid};
    capture->status = cp_thread_stop(look->roster.process, &look->dumpers, &stop, capture->error);
    look->meter->stops += stop.outcome == CP_STOP_DONE;
    capture->is_true = stop.outcome == CP_STOP_DONE && still_holds(capture);
    if (capture->is_true)
        capture->sample =
            cp_lock_sample_of(look, &stop.thread, &look->roster.process->source.memory);
    /* If this fails, the end of this thread lets go. */
    CP_UNUSED bool is_released = cp_thread_release(&stop);
    return NULL;
}

/* Ctrl-Z waits until it is done: were we suspended during the stop, the holder would be too. */
static void capture_running(struct capture *capture)
{
    struct cp_lock_look *look = capture->look;
    if (!look->stops_left || !still_holds(capture))
        return;
    look->stops_left--;
    sigset_t all, former;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &former);
    pthread_t tracer;
    int failure = cp_thread_start(&tracer, stop_holder, capture);
    if (!failure)
        pthread_join(tracer, NULL);
    pthread_sigmask(SIG_SETMASK, &former, NULL);
    errno = failure;
    if (failure)
        capture->status = cp_fail_errno(capture->error, "cannot start a thread");
}

/* A lock that an ended thread left behind passes for that of whichever thread has its id now; see
 * threads/holders.c. Such a lock is on no stack of that thread's, and nobody ever gets it. */
static bool is_beyond_doubt(const struct capture *capture, uint64_t claim)
{
    const struct clrpeek_wait *wait = capture->wait;
    const struct cp_sample *sample = &capture->sample;
    if (!(wait->flags & CLRPEEK_WAIT_OWNER_UNCERTAIN) || cp_map_get(&capture->look->proven, claim))
        return true;
    /* The frames of one that sleeps can be judged exactly. */
    return !capture->is_asleep &&
           (memmem(sample->stack.data, sample->stack.size, &wait->object, sizeof(wait->object)) ||
            memmem(sample->registers.value, sizeof(sample->registers.value), &wait->object,
                   sizeof(wait->object)));
}

static bool add_frame(struct cp_lock_look *look, const struct clrpeek_wait *wait,
                      const struct clrpeek_location *place, cp_holder_frames *frames)
{
    /* A reader also waits for writers that are only waiting. */
    bool is_behind =
        wait->kind == CLRPEEK_WAIT_READ_LOCK || wait->kind == CLRPEEK_WAIT_UPGRADEABLE_LOCK;
    CP_AUTO_TEXT struct cp_text name = {0};
    cp_text_printf(&name, "%s %s", is_behind ? "behind" : "held by", place->function->name);
    const struct clrpeek_function holder = {.kind = CLRPEEK_FUNCTION_HOLDER,
                                            .name = name.data,
                                            .module = place->function->module,
                                            .origin = place->function->origin,
                                            .flags = place->function->flags};
    const struct clrpeek_location *frame =
        name.data ? cp_places_find(&look->table->places, holder, place->file, place->line) : NULL;
    return frame && cp_vector_push(frames, frame);
}

/* The holder's frames outside the framework, and the call that the innermost of those is in. */
static bool keep_frames(struct cp_lock_look *look, const struct clrpeek_wait *wait,
                        cp_holder_frames *frames)
{
    struct cp_stack_table *table = look->table;
    cp_stack_table_trim_end(table, NULL);
    const struct clrpeek_location *const *places = table->stack.locations.items;
    size_t count = table->stack.locations.count, call = 0;
    for (size_t i = count; i-- > 0;) {
        const struct clrpeek_function *function = places[i]->function;
        if (function->kind != CLRPEEK_FUNCTION_MANAGED ||
            function->origin == CLRPEEK_ORIGIN_FRAMEWORK ||
            function->flags & CLRPEEK_FUNCTION_IS_GENERATED)
            continue;
        if (!add_frame(look, wait, places[i], frames))
            return false;
        call = i ? i - 1 : count;
    }
    return call == count || add_frame(look, wait, places[call], frames);
}

cp_status cp_lock_find_holder(struct cp_lock_look *look, const struct cp_lock_wait *found,
                              struct cp_lock_holding *holding, struct clrpeek_error *error)
{
    const struct clrpeek_wait *wait = found->wait;
    holding->frames.count = 0;
    holding->sleeping_holder = 0;
    holding->claim = 0;
    holding->is_put_off = false;
    if (!wait->owner_count)
        return CLRPEEK_OK;
    /* Readers take turns, and so share the time. */
    const struct clrpeek_thread *owner =
        wait->owners[cp_meter_jitter(CP_SECOND) % wait->owner_count]->thread;
    holding->claim = (uint64_t)found->lock->index << 32 | (uint32_t)owner->tid;
    struct capture capture = {
        look,        found->waiter,
        wait,        cp_lock_thread_of(cp_map_get(&look->roster.by_tid, (uint64_t)owner->tid)),
        found->mark, .error = error};
    if (capture.holder && !capture_asleep(&capture))
        capture_running(&capture);
    if (capture.status || !capture.is_true)
        return capture.status;
    bool is_certain = is_beyond_doubt(&capture, holding->claim);
    struct cp_lock_thread *holder = capture.holder;
    holding->is_put_off = !is_certain && !holder->wants_frames;
    holder->wants_frames = !is_certain;
    if (!is_certain && !capture.is_asleep)
        holder->stopped_at = capture.sample.registers;
    if (is_certain && !cp_map_put(&look->proven, holding->claim, look))
        return cp_fail_no_memory(error);
    holding->sleeping_holder = capture.is_asleep && wait->owner_count == 1 ? owner->tid : 0;
    if (!is_certain)
        return CLRPEEK_OK;
    struct cp_stack_table *table = look->table;
    cp_status status = cp_resolver_resolve(table->resolver, &look->meter->sampler, &capture.sample,
                                           &table->stack, error);
    if (status)
        return status;
    return keep_frames(look, wait, &holding->frames) ? CLRPEEK_OK : cp_fail_no_memory(error);
}
