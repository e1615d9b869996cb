/* Monotonic time, in nanoseconds. */
#pragma once

#include <stdint.h>
#include <time.h>

enum {
    CP_MICROSECOND = 1000,
    CP_MILLISECOND = 1000 * CP_MICROSECOND,
    CP_SECOND = 1000 * CP_MILLISECOND,
};

static inline uint64_t cp_now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (uint64_t)time.tv_sec * CP_SECOND + (uint64_t)time.tv_nsec;
}

/* Since 1970. It may jump, so it is only for showing. */
static inline uint64_t cp_wall_clock(void)
{
    struct timespec time;
    clock_gettime(CLOCK_REALTIME, &time);
    return (uint64_t)time.tv_sec * CP_SECOND + (uint64_t)time.tv_nsec;
}

static inline struct timespec cp_timespec(uint64_t nanoseconds)
{
    return (struct timespec){(time_t)(nanoseconds / CP_SECOND), (long)(nanoseconds % CP_SECOND)};
}

static inline void cp_nap(uint64_t nanoseconds)
{
    struct timespec time = cp_timespec(nanoseconds);
    nanosleep(&time, NULL);
}
