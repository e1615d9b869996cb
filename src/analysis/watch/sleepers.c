#include "analysis/watch/sleepers.h"

#include <linux/futex.h>
#include <sys/syscall.h>

#include "base/compare.h"
#include "target/sleeper.h"

enum {
    LINE_SIZE = 256,

    /* The words of /proc/PID/task/TID/syscall that follow the number of futex(2). */
    ADDRESS = 0,
    OPERATION,
    EXPECTED,
    TIMEOUT,
    SP = CP_SYSTEM_CALL_ARGUMENTS,
};

/* Only the thread's own user may read its call. To others, any thread that has not run looks alike.
 */
static uint64_t place_by_turns(struct cp_process *process, int32_t tid)
{
    CP_AUTO_CLOSE int fd = cp_proc_open_task(process->tasks, tid, "schedstat");
    struct cp_schedstat usage;
    return cp_proc_read_schedstat(fd, &usage) ? usage.turns : 0;
}

static uint64_t find_place(struct cp_process *process, int32_t tid, uint64_t *sp)
{
    char line[LINE_SIZE], *rest;
    *sp = 0;
    if (!cp_proc_read_task_line(process->tasks, tid, "syscall", line, sizeof(line)))
        return place_by_turns(process, tid);
    if (strtol(line, &rest, 10) != SYS_futex)
        return 0;
    uint64_t words[SP + 1];
    for (size_t i = 0; i < CP_COUNT_OF(words); i++)
        words[i] = strtoull(rest, &rest, 16);
    if (words[TIMEOUT])
        return 0;
    *sp = words[SP];
    const uint64_t place[] = {words[ADDRESS], (uint32_t)words[EXPECTED], *sp};
    return cp_hash_bytes(place, sizeof(place)) | 1;
}

static int by_tid(const void *a, const void *b)
{
    const struct cp_dormant *left = a, *right = b;
    return cp_compare_numbers((uint32_t)left->tid, (uint32_t)right->tid);
}

static bool is_harmless(const struct cp_dormant *thread)
{
    for (size_t i = 0; thread->sp && i < CP_HARMLESS_DEPTHS; i++) {
        if (thread->harmless[i] == thread->sp)
            return true;
    }
    return false;
}

enum cp_sign cp_dormancy_sweep(struct cp_dormancy *dormancy, struct cp_process *process,
                               uint64_t now_us, uint64_t hold_us)
{
    struct cp_dormancy before = *dormancy;
    *dormancy = (struct cp_dormancy){0};
    cp_ids tids = {0};
    if (!cp_proc_list(process->tasks, &tids) || !cp_vector_reserve(&dormancy->threads, tids.count))
        tids.count = 0;
    bool has_suspect = false;
    CP_FOR_EACH(tid, &tids) {
        struct cp_dormant thread = {.tid = *tid};
        const struct cp_dormant *known = before.threads.count
                                             ? bsearch(&thread, before.threads.items,
                                                       before.threads.count, sizeof(thread), by_tid)
                                             : NULL;
        thread = known ? *known : thread;
        uint64_t place = find_place(process, *tid, &thread.sp);
        if (place != thread.place) {
            thread.place = place;
            thread.since_us = now_us;
            thread.is_cleared = false;
        }
        has_suspect |= place && now_us - thread.since_us >= hold_us && !thread.is_cleared &&
                       !is_harmless(&thread);
        dormancy->threads.items[dormancy->threads.count++] = thread;
    }
    cp_vector_sort(&dormancy->threads, by_tid);
    cp_vector_deinit(&before.threads);
    cp_vector_deinit(&tids);
    return has_suspect ? CP_SIGN_CLEAR : CP_SIGN_NONE;
}

bool cp_dormant_is_in_place(const struct cp_dormant *thread, struct cp_process *process)
{
    uint64_t sp;
    return thread->place && find_place(process, thread->tid, &sp) == thread->place;
}

static bool is_among(int32_t tid, const int32_t *tids, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (tids[i] == tid)
            return true;
    }
    return false;
}

/* The check has seen a thread at its place only if it is there both before and after. */
void cp_dormancy_clear(struct cp_dormancy *dormancy, struct cp_process *process,
                       const int32_t *waiters, size_t count)
{
    CP_FOR_EACH(thread, &dormancy->threads) {
        uint64_t sp, place = thread->place ? find_place(process, thread->tid, &sp) : 0;
        /* A stop gives each thread some turns. */
        if (place && !thread->sp && !sp)
            thread->place = place;
        if (!place || place != thread->place)
            continue;
        thread->is_cleared = true;
        if (waiters && !is_among(thread->tid, waiters, count) && !is_harmless(thread)) {
            memmove(thread->harmless + 1, thread->harmless,
                    sizeof(thread->harmless) - sizeof(*thread->harmless));
            thread->harmless[0] = thread->sp;
        }
    }
}

bool cp_workers_are_running(struct cp_process *process, const char *name)
{
    cp_ids tids = {0};
    size_t count = 0, running = 0;
    if (!cp_proc_list(process->tasks, &tids))
        tids.count = 0;
    CP_FOR_EACH(tid, &tids) {
        char own[LINE_SIZE];
        if (!cp_proc_read_task_line(process->tasks, *tid, "comm", own, sizeof(own)) ||
            strncmp(own, name, strlen(name)) != 0)
            continue;
        CP_AUTO_CLOSE int fd = cp_proc_open_task(process->tasks, *tid, "stat");
        struct cp_task_stat stat;
        count++;
        running += cp_proc_read_task_stat(fd, &stat) && stat.state == 'R';
    }
    cp_vector_deinit(&tids);
    return 4 * running > count;
}
