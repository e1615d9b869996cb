#include "base/thread.h"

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
