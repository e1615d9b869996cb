/* Each thread's use of the CPUs, from two readings of its `schedstat`; see the kernel's
 * Documentation/scheduler/sched-stats.rst. */
#include <fcntl.h>

#include "base/clock.h"
#include "base/compare.h"
#include "target/process.h"
#include "target/system/system.h"

enum {
    /* The kernel adds to a running thread's time only at each tick. */
    SHORTEST_INTERVAL = 20 * CP_MILLISECOND
};

static int compare_threads(const void *a, const void *b)
{
    const struct cp_thread_times *left = a, *right = b;
    return cp_compare_numbers((uint32_t)left->tid, (uint32_t)right->tid);
}

bool cp_cpu_sample_take(struct cp_source *source, struct cp_cpu_sample *sample)
{
    int tasks = cp_process_of(source)->tasks;
    cp_ids tids = {0};
    bool is_read = cp_proc_list(tasks, &tids);
    sample->threads.count = 0;
    for (size_t i = 0; is_read && i < tids.count; i++) {
        struct cp_thread_times thread = {.tid = tids.items[i]};
        CP_AUTO_CLOSE int fd = cp_proc_open_task(tasks, thread.tid, "schedstat");
        if (!cp_proc_read_schedstat(fd, &thread.times))
            thread.times = (struct cp_schedstat){0};
        is_read = cp_vector_push(&sample->threads, thread);
    }
    cp_vector_deinit(&tids);
    cp_vector_sort(&sample->threads, compare_threads);
    sample->taken_ns = cp_now();
    sample->stopped_ns = source->stops.total_ns;
    sample->stop_count = source->stops.count;
    return is_read && sample->threads.count;
}

void cp_cpu_sample_deinit(struct cp_cpu_sample *sample)
{
    cp_vector_deinit(&sample->threads);
}

const struct cp_schedstat *cp_cpu_sample_find(const struct cp_cpu_sample *sample, int32_t tid)
{
    const struct cp_thread_times key = {.tid = tid};
    const struct cp_thread_times *found =
        sample->threads.count ? bsearch(&key, sample->threads.items, sample->threads.count,
                                        sizeof(key), compare_threads)
                              : NULL;
    return found && found->times.turns ? &found->times : NULL;
}

uint64_t cp_queued_percent(const struct cp_cpu_sample *before, const struct cp_cpu_sample *after)
{
    uint64_t began = before->taken_ns - before->stopped_ns, queued = 0;
    uint64_t ended = after->taken_ns - after->stopped_ns;
    CP_FOR_EACH(thread, &after->threads) {
        const struct cp_schedstat *then = cp_cpu_sample_find(before, thread->tid);
        queued +=
            thread->times.queued_ns - cp_min(thread->times.queued_ns, then ? then->queued_ns : 0);
    }
    return ended > began ? queued * 100 / (ended - began) : 0;
}

static uint32_t percent_of(uint64_t part, uint64_t whole)
{
    return (uint32_t)cp_min((part * 100 + whole / 2) / whole, 100);
}

bool cp_system_set_threads(struct clrpeek_system *system, const struct cp_cpu_sample *before,
                           const struct cp_cpu_sample *after, struct cp_arena *arena)
{
    size_t count = after->threads.count;
    struct clrpeek_thread_use *uses = cp_arena_new(arena, struct clrpeek_thread_use, count);
    const struct clrpeek_thread_use **list = cp_arena_alloc(arena, count, sizeof(*list));
    if (!uses || !list)
        return false;
    uint64_t elapsed = after->taken_ns - before->taken_ns;
    elapsed -= cp_min(elapsed, after->stopped_ns - before->stopped_ns);
    for (size_t i = 0; i < count; i++) {
        const struct cp_thread_times *now = &after->threads.items[i];
        const struct cp_schedstat *then = cp_cpu_sample_find(before, now->tid);
        list[i] = &uses[i];
        uses[i] =
            (struct clrpeek_thread_use){now->tid, .cpu_us = now->times.cpu_ns / CP_MICROSECOND};
        if (!then || elapsed < SHORTEST_INTERVAL || now->times.turns < then->turns)
            continue;
        uint64_t ran = now->times.cpu_ns - then->cpu_ns;
        uses[i].has_shares = true;
        uses[i].cpu_percent = percent_of(ran, elapsed);
        uses[i].runnable_percent =
            percent_of(ran + now->times.queued_ns - then->queued_ns, elapsed);
    }
    system->threads = list;
    system->thread_count = count;
    return true;
}
