#include "target/sampling/descriptors.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/close_range.h>
#include <pthread.h>
#include <semaphore.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "base/thread.h"

enum {
    /* Under a limit of 1,024, these hold the events of 2,000 threads on 64 CPUs. */
    KEEPERS_MAX = 256
};

struct cp_keeper {
    cp_descriptors events; /* in rising order */
    pthread_t thread;
    sem_t asked, answered;
    bool must_end;
    int failure;
    uint64_t lost;
};

int cp_descriptor_ceiling(void)
{
    CP_AUTO_CLOSE int first_free = open("/", O_PATH | O_CLOEXEC);
    struct rlimit limit;
    if (first_free < 0 || getrlimit(RLIMIT_NOFILE, &limit) != 0)
        return 0;
    return (int)((cp_min(limit.rlim_cur, INT_MAX) + (uint64_t)first_free) / 2);
}

static uint64_t count_lost(const cp_descriptors *events)
{
    uint64_t sum = 0;
    CP_FOR_EACH(fd, events) {
        struct {
            uint64_t time_ns, lost;
        } counts;
        sum += read(*fd, &counts, sizeof(counts)) == sizeof(counts) ? counts.lost : 0;
    }
    return sum;
}

static void close_all(const cp_descriptors *events)
{
    CP_FOR_EACH(fd, events)
        close(*fd);
}

static void await(sem_t *semaphore)
{
    while (sem_wait(semaphore) != 0)
        continue;
}

/* Gives this thread a table with only these in it. The result is an errno. */
static int take_table(const cp_descriptors *events)
{
    if (syscall(SYS_close_range, events->items[events->count - 1] + 1, UINT_MAX,
                CLOSE_RANGE_UNSHARE) != 0)
        return errno;
    int next = 0;
    CP_FOR_EACH(fd, events) {
        if (next < *fd)
            syscall(SYS_close_range, next, *fd - 1, 0);
        next = *fd + 1;
    }
    return 0;
}

static void *keep(void *argument)
{
    struct cp_keeper *keeper = argument;
    keeper->failure = take_table(&keeper->events);
    for (;;) {
        sem_post(&keeper->answered);
        await(&keeper->asked);
        if (keeper->must_end)
            break;
        keeper->lost = count_lost(&keeper->events);
    }
    /* A join returns before the kernel has closed a thread's table. */
    if (!keeper->failure)
        close_all(&keeper->events);
    return NULL;
}

static int compare_descriptors(const void *a, const void *b)
{
    return *(const int *)a - *(const int *)b;
}

static cp_status hand_over(struct cp_perf_events *events, struct clrpeek_error *error)
{
    if (events->keepers.count == KEEPERS_MAX)
        return cp_fail(error, CLRPEEK_LIMIT,
                       "perf_event_open needs more descriptors than `ulimit -n` allows");
    bool has_room = cp_vector_reserve(&events->keepers, events->keepers.count + 1);
    struct cp_keeper *keeper = has_room ? calloc(1, sizeof(*keeper)) : NULL;
    if (!keeper)
        return cp_fail_no_memory(error);
    cp_vector_sort(&events->own, compare_descriptors);
    keeper->events = events->own;
    sem_init(&keeper->asked, 0, 0);
    sem_init(&keeper->answered, 0, 0);

    int failure = cp_thread_start(&keeper->thread, keep, keeper);
    if (failure) {
        free(keeper);
    } else {
        await(&keeper->answered);
        failure = keeper->failure;
        close_all(&events->own);
        events->own = (cp_descriptors){0};
        events->keepers.items[events->keepers.count++] = keeper;
    }
    errno = failure;
    return failure ? cp_fail_errno(error, "cannot get more descriptors for perf_event_open")
                   : CLRPEEK_OK;
}

cp_status cp_perf_events_keep(struct cp_perf_events *events, int fd, struct clrpeek_error *error)
{
    if (!cp_vector_push(&events->own, fd)) {
        close(fd);
        return cp_fail_no_memory(error);
    }
    return fd < events->ceiling ? CLRPEEK_OK : hand_over(events, error);
}

uint64_t cp_perf_events_count_lost(struct cp_perf_events *events)
{
    uint64_t sum = count_lost(&events->own);
    CP_FOR_EACH(keeper, &events->keepers) {
        sem_post(&(*keeper)->asked);
        await(&(*keeper)->answered);
        sum += (*keeper)->lost;
    }
    return sum;
}

void cp_perf_events_deinit(struct cp_perf_events *events)
{
    CP_FOR_EACH(each, &events->keepers) {
        struct cp_keeper *keeper = *each;
        keeper->must_end = true;
        sem_post(&keeper->asked);
        pthread_join(keeper->thread, NULL);
        sem_destroy(&keeper->asked);
        sem_destroy(&keeper->answered);
        cp_vector_deinit(&keeper->events);
        free(keeper);
    }
    close_all(&events->own);
    cp_vector_deinit(&events->own);
    cp_vector_deinit(&events->keepers);
}
