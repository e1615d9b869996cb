#include "base/thread.h"

#include <sched.h>
#include <signal.h>

#include "base/allocation.h"

struct start {
    void *(*body)(void *);
    void *argument;
    atomic_bool *ran_out;
};

static void *run(void *data)
{
    struct start start = *(struct start *)data;
    free(data);
    cp_allocations_watch(start.ran_out);
    return start.body(start.argument);
}

int cp_thread_start(pthread_t *thread, void *(*body)(void *), void *argument)
{
    struct start *start = malloc(sizeof(*start));
    if (!start)
        return ENOMEM;
    *start = (struct start){body, argument, cp_allocations_flag()};

    sigset_t all, former;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &former);
    int failure = pthread_create(thread, NULL, run, start);
    pthread_sigmask(SIG_SETMASK, &former, NULL);
    if (failure)
        free(start);
    return failure;
}

/* To forbid our CPU moves the thread at once. It is then free to go anywhere again. */
int cp_thread_start_beside(pthread_t *thread, void *(*body)(void *), void *argument)
{
    int failure = cp_thread_start(thread, body, argument);
    int here = sched_getcpu();
    cpu_set_t allowed;
    if (failure || here < 0 || sched_getaffinity(0, sizeof(allowed), &allowed) != 0)
        return failure;
    cpu_set_t others = allowed;
    CPU_CLR(here, &others);
    if (pthread_setaffinity_np(*thread, sizeof(others), &others) == 0)
        pthread_setaffinity_np(*thread, sizeof(allowed), &allowed);
    return 0;
}
