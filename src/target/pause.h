/* Holding a process still. The tracer is a short-lived thread of ours, because its exit is the only
 * way to let go of a thread that never stopped, and leaves no zombie for anyone to reap. */
#pragma once

#include <pthread.h>
#include <semaphore.h>
#include <signal.h>

#include "target/tracer.h"

struct cp_pause {
    struct cp_tracer tracer;
    bool active;
    _Atomic bool overran; /* the budget ran out, and the tracer let the process go by itself */

    pthread_t thread;
    pid_t thread_id;
    sem_t stopped, may_resume;
    sigset_t caller_mask;
    cp_status status;
    struct clrpeek_error *error;
    bool released_all;
};

/* The tracer has been prepared. On failure the process runs on. */
CP_CHECKED cp_status cp_pause_begin(struct cp_pause *pause, struct clrpeek_error *error);

/* Adds the pause to the source's `stops`. It does nothing unless the pause is active. */
void cp_pause_end(struct cp_pause *pause);
