/* A heartbeat that feels only the stops of a debugger. It is native, so no collector suspends it,
 * and it tells a stop from a busy machine by the one more time that it had to give up the CPU. */
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

void heart_start(void);
long heart_take_sum_us(void);
long heart_take_longest_us(void);

enum {
    BEAT_US = 200,
    NS_PER_US = 1000,
    US_PER_SECOND = 1000000,
};

static atomic_long beats, sum_us, longest_us;

static long now_us(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * US_PER_SECOND + now.tv_nsec / NS_PER_US;
}

static long sleeps(void)
{
    struct rusage usage;
    getrusage(RUSAGE_THREAD, &usage);
    return usage.ru_nvcsw;
}

/* A stop is taken to be the whole beat that it falls in, so it is at most one beat too long. */
static void *beat(void *unused)
{
    /* Where this is allowed, the wait for a CPU after a stop does not count as part of it. */
    pthread_setschedparam(pthread_self(), SCHED_FIFO, &(struct sched_param){.sched_priority = 1});
    prctl(PR_SET_TIMERSLACK, 1);
    for (long slept = sleeps(), last = now_us();; beats++) {
        usleep(BEAT_US);
        long now_slept = sleeps(), now = now_us();
        /* A stop between those two calls must not have its time and its count in two beats. */
        while (sleeps() != now_slept) {
            now_slept = sleeps();
            now = now_us();
        }
        if (now_slept - slept > 1) {
            sum_us += now - last;
            if (now - last > longest_us)
                longest_us = now - last;
        }
        slept = now_slept;
        last = now;
    }
    return unused;
}

void heart_start(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, beat, NULL);
}

/* Waits for the beat in which the last stop may have ended. */
long heart_take_sum_us(void)
{
    for (long first = beats; beats < first + 2;)
        usleep(BEAT_US);
    return atomic_exchange(&sum_us, 0);
}

long heart_take_longest_us(void)
{
    return atomic_exchange(&longest_us, 0);
}
