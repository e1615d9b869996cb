#include "base/parallel.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

#include "base/thread.h"

enum {
    MAX_HELPERS = 63
};

struct job {
    atomic_size_t next;
    size_t count;
    void (*work)(void *context, size_t index);
    void *context;
};

unsigned cp_usable_cpus(void)
{
    cpu_set_t cpus;
    /* It fails only where there are more than the set can hold. */
    return sched_getaffinity(0, sizeof(cpus), &cpus) == 0 ? (unsigned)CPU_COUNT(&cpus)
                                                          : CPU_SETSIZE;
}

static void *take_turns(void *argument)
{
    struct job *job = argument;
    for (size_t index; (index = atomic_fetch_add(&job->next, 1)) < job->count;)
        job->work(job->context, index);
    return NULL;
}

void cp_parallel_for(unsigned workers, size_t count, void (*work)(void *context, size_t index),
                     void *context)
{
    struct job job = {0, count, work, context};
    pthread_t helpers[MAX_HELPERS];
    size_t started = 0;
    while (started < MAX_HELPERS && started + 1 < cp_min(workers, count) &&
           cp_thread_start_beside(&helpers[started], take_turns, &job) == 0)
        started++;
    take_turns(&job);
    while (started)
        pthread_join(helpers[--started], NULL);
}
